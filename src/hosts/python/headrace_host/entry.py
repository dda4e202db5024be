"""The function or method to call, and what its signature asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from headrace import Context

from headrace_host.errors import Refusal, place_of
from headrace_host.loading import USUAL_NAMES
from headrace_host.values import settled

CONTEXT_NAMES = ("context", "ctx")
VARIADIC = 0x04
FRAME_NAMES = {
    "pyarrow": {"Table": "pyarrow", "RecordBatch": "batch"},
    "polars": {"DataFrame": "polars", "LazyFrame": "lazy"},
    "pandas": {"DataFrame": "pandas"},
}
SHORT_NAMES = {"pa": "pyarrow", "pl": "polars", "pd": "pandas"}
DICT_NAMES = ("dict", "Dict", "Mapping", "MutableMapping")


class Entry:
    def __init__(self, found: Any, stage: str, context: Context) -> None:
        self.instance: Any = None
        if isinstance(found, type):
            self.instance = found()
            found = method_of(self.instance, stage, context)
        self.function, self.skipped = innermost(found)
        code = self.function.__code__
        self.place = place_of(code.co_filename, code.co_firstlineno)
        self.parameters = code.co_varnames[self.skipped : code.co_argcount]
        self.optional = len(self.function.__defaults__ or ())
        self.is_wrapped = self.function is not getattr(found, "__func__", found)
        self.call: Callable[..., Any] = found

    @property
    def takes_context(self) -> bool:
        """A second parameter with a default of its own is left alone, unless its name asks."""
        return len(self.parameters) - self.optional > 1 or any(
            name in CONTEXT_NAMES for name in self.parameters[1:2]
        )

    def check_parameters(self, example: str, least: int) -> None:
        has_enough = len(self.parameters) >= least or self.function.__code__.co_flags & VARIADIC
        if not has_enough or len(self.parameters) - self.optional > 2:
            raise Refusal(
                f"`{self.function.__name__}` has {len(self.parameters)} parameters",
                f"write it as def {self.function.__name__}({example}), where `context` is optional",
                self.place,
            )

    def form(self) -> tuple[str, bool]:
        """Text, bytes, dict or a kind of frame; and whether it takes all its inputs in a dict."""
        name = self.parameters[0] if self.parameters else ""
        annotation = raw_annotation(self.function, name)
        outer, *inner = [self._classify(part) for part in self._parts(annotation)] or [""]
        frames = [kind for kind in inner if kind not in ("", "text", "bytes", "dict", "unknown")]
        if outer == "dict" and frames:
            return frames[0], True
        is_bare_method = outer == "" and self.instance is not None
        if is_bare_method or (outer in ("", "dict") and name == "inputs"):
            return "pyarrow", True
        if outer == "unknown":
            raise Refusal(
                f"cannot tell what to give for `{name}: {spelling(annotation)}`",
                "annotate it as str, bytes, dict, pyarrow.Table, or a Polars or pandas DataFrame",
                self.place,
            )
        return outer or "text", False

    def _parts(self, annotation: Any) -> Iterator[Any]:
        """The type, and then its arguments. What cannot be evaluated is its dotted name."""
        annotation = getattr(annotation, "__forward_arg__", annotation)
        annotation = getattr(annotation, "__value__", annotation)
        if isinstance(annotation, str):
            try:
                value = eval(annotation, self.function.__globals__)
                yield from [value] if isinstance(value, str) else self._parts(value)
            except Exception:
                words = "".join(c if c.isalnum() or c in "._" else " " for c in annotation).split()
                yield from (word for word in words if word not in ("Optional", "None"))
        elif hasattr(annotation, "__args__"):
            origin = getattr(annotation, "__origin__", None)
            if isinstance(origin, type) and origin.__name__ not in ("Union", "UnionType"):
                yield origin
            for argument in annotation.__args__:
                yield from self._parts(argument)
        elif annotation is not None and annotation is not type(None):
            yield getattr(annotation, "__origin__", annotation)

    def _classify(self, part: Any) -> str:
        if isinstance(part, type) and issubclass(part, dict):
            return "dict"
        dotted = spelling(part).split(".")
        library, name = SHORT_NAMES.get(dotted[0], dotted[0]), dotted[-1]
        if name in DICT_NAMES:
            return "dict"
        simple = {"str": "text", "bytes": "bytes", "Any": "", "object": ""}
        return simple.get(name, FRAME_NAMES.get(library, {}).get(name, "unknown"))


def spelling(annotation: Any) -> str:
    if isinstance(annotation, type):
        return f"{annotation.__module__}.{annotation.__name__}".removeprefix("builtins.")
    return str(annotation)


def raw_annotation(function: FunctionType, name: str) -> Any:
    try:
        return function.__annotations__.get(name)
    except NameError:
        # From 3.14 on they are evaluated only now, and may name what only a type checker imports.
        library = __import__("annotationlib")
        return library.get_annotations(function, format=library.Format.STRING).get(name)


def method_of(instance: Any, stage: str, context: Context) -> Any:
    for name in ("initialise", "initialize"):
        if initialise := getattr(instance, name, None):
            function, skipped = innermost(initialise)
            settled(initialise(*[context][: function.__code__.co_argcount - skipped]))
            break
    for name in (*USUAL_NAMES[stage], "__call__"):
        if hasattr(type(instance), name) and (name != "__call__" or callable(instance)):
            return getattr(instance, name)
    raise Refusal(f"the class {type(instance).__name__} has no method `{USUAL_NAMES[stage][0]}`")


def innermost(callee: Any) -> tuple[FunctionType, int]:
    """The function whose signature counts, and how many of its parameters are bound already."""
    if isinstance(callee, (MethodType, partial)):
        is_method = isinstance(callee, MethodType)
        function, skipped = innermost(getattr(callee, "__func__" if is_method else "func"))
        return function, skipped + len(getattr(callee, "args", [None]))
    if hasattr(callee, "__wrapped__"):
        return innermost(callee.__wrapped__)
    if isinstance(callee, FunctionType):
        return callee, 0
    if isinstance(type(callee).__call__, FunctionType):
        return innermost(callee.__call__)
    raise Refusal(f"{callee!r} is not written in Python", "call it from a function of your own")
