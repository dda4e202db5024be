"""Imports the user's code, and finds what to call in it."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

from headrace_host.errors import Refusal, is_users, place_of

# The names that are the obvious choice at each stage. The first is also that of a class's method.
USUAL_NAMES = {
    "transform": ("transform", "process"),
    "ingest": ("ingest", "pull"),
    "parse": ("parse",),
    "after": ("after", "notify"),
}
OWN_MODULES = ("headrace", "__main__")


class UserCode:
    def __init__(self, settings: dict[str, Any]) -> None:
        packages = settings.get("packages", {})
        self.path: str = settings["path"]
        self.source: str | None = (
            settings["scripts"][0]["source"] if "scripts" in settings else None
        )
        self.module: ModuleType | None = None
        self.packages_key: str = packages.get("key", "")
        own = packages.get("code") or [os.path.dirname(self.path)]
        self.roots = (self.path, *(os.path.join(folder, "") for folder in own))
        add_to_path(own, packages.get("libraries", []))

    def find(self, name: str, stage: str) -> tuple[str, Any]:
        """The name and the function or class."""
        if self.source is None:
            found = self._import(name.replace(":", "."))
        else:
            found = self.module = run_script(self.path, self.source)
            for part in filter(None, name.split(".")):
                found = self._member(found, part)
        if isinstance(found, ModuleType):
            self.module = found
            chosen = obvious_name(found, stage, self.path)
            name, found = f"{name}.{chosen}".lstrip("."), getattr(found, chosen)
        if not callable(found):
            raise Refusal(f"`{name}` is not a function or a class", place=place_of(self.path, 0))
        self.module = self.module or sys.modules.get(found.__module__)
        return name, found

    def source_of(self, path: str) -> str | None:
        if path == self.path:
            return self.source
        import linecache

        return "".join(linecache.getlines(path)) or None

    def version(self) -> str:
        """Changes with the packages, and with each of the user's files that has been imported."""
        stamps = [self.packages_key]
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or path == self.path or not is_users(path, self.roots):
                continue
            if os.path.isfile(path) and not module.__name__.startswith(OWN_MODULES):
                with open(path, "rb") as file:
                    stamps.append(file.read().decode("latin-1"))
        return "\n".join(stamps)

    def _import(self, name: str) -> Any:
        if not name:
            raise Refusal(
                "say what to call in this package",
                "such as package.module.Class or package.module:function",
                place_of(self.path, 0),
            )
        first, *rest = name.split(".")
        found: Any = import_module(first)
        for part in rest:
            if (
                isinstance(found, ModuleType)
                and not hasattr(found, part)
                and has_module(found, part)
            ):
                import_module(f"{found.__name__}.{part}")
            found = self._member(found, part)
        return found

    def _member(self, owner: Any, name: str) -> Any:
        if hasattr(owner, name):
            return getattr(owner, name)
        known = entry_names(owner, "transform") if isinstance(owner, ModuleType) else []
        raise Refusal(
            f"there is no `{name}` in {getattr(owner, '__name__', 'the code')}",
            f"it has {', '.join(known)}" if known else "",
            place_of(self.path, 0),
        )


def has_module(package: ModuleType, name: str) -> bool:
    from importlib.util import find_spec

    return hasattr(package, "__path__") and find_spec(f"{package.__name__}.{name}") is not None


def add_to_path(own: Sequence[str], libraries: Sequence[str]) -> None:
    """After the standard library, so that a step called select.py or json.py breaks nothing."""
    # A cached copy would go stale if the file were edited within the second.
    sys.dont_write_bytecode = True
    installed = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    first = sys.path.index(installed[0]) if installed else len(sys.path)
    rest, sys.path[first:] = sys.path[first:], own
    for folder in libraries:
        import site

        site.addsitedir(folder)
    sys.path += [path for path in rest if path not in sys.path]


def run_script(path: str, source: str) -> ModuleType:
    name = os.path.splitext(os.path.basename(path))[0]
    if name in sys.stdlib_module_names or name in sys.modules:
        name = f"user_{name}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    return module


def entry_names(module: ModuleType, stage: str) -> list[str]:
    def is_entry(value: Any) -> bool:
        if getattr(value, "__module__", None) != module.__name__ or not callable(value):
            return False
        return not isinstance(value, type) or any(hasattr(value, n) for n in USUAL_NAMES[stage])

    return [name for name, value in vars(module).items() if name[0] != "_" and is_entry(value)]


def names_in(value: Any) -> set[str]:
    if isinstance(value, CodeType):
        return set(value.co_names).union(*map(names_in, value.co_consts))
    if isinstance(value, FunctionType):
        return names_in(value.__code__)
    if isinstance(value, type):
        methods = (each for each in vars(value).values() if isinstance(each, FunctionType))
        return {base.__name__ for base in value.__bases__}.union(*map(names_in, methods))
    return set()


def obvious_name(module: ModuleType, stage: str, path: str) -> str:
    names = entry_names(module, stage)
    usual = [name for name in USUAL_NAMES[stage] if callable(getattr(module, name, None))]
    used = set().union(*(names_in(getattr(module, name)) - {name} for name in names))
    classes = [name for name in names if isinstance(getattr(module, name), type)]
    for choice in ([name for name in usual if name in names], usual, classes, names):
        if len(choice) == 1:
            return choice[0]
    if len(unused := [name for name in names if name not in used]) == 1:
        return unused[0]
    if not names:
        raise Refusal("the code has no function to call", place=place_of(path, 0))
    raise Refusal(
        f"say which function to call: {', '.join(names)}",
        f"such as {os.path.basename(path)}:{names[0]}",
        place_of(path, 0),
    )
