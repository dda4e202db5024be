"""The source of the user's function, for the checks and proofs that are made of it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from types import FunctionType

from headrace_host.errors import Refusal, missing_module_hint, place_of

Definition = ast.FunctionDef | ast.AsyncFunctionDef
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)
# Each can reach a local variable without naming it.
REFLECTIVE = {
    "locals",
    "vars",
    "eval",
    "exec",
    "breakpoint",
    "_getframe",
    "currentframe",
    "f_locals",
}


class UnprovedError(Exception):
    """The code may use any field, for all that the analysis can tell."""

    def __init__(self, node: ast.AST) -> None:
        self.line: int = getattr(node, "lineno", 0)


def definition_of(function: FunctionType, source: str | None) -> Definition | None:
    code = function.__code__
    for node in ast.walk(ast.parse(source or "")):
        if not isinstance(node, Definition) or node.name != code.co_name:
            continue
        if min(each.lineno for each in (node, *node.decorator_list)) == code.co_firstlineno:
            return node
    return None


def check_imports(definition: Definition, path: str) -> None:
    """An import inside the function would otherwise fail only once there is data."""
    for node in definition.body:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.level == 0:
            names = [node.module or ""]
        for name in (name.partition(".")[0] for name in names):
            from importlib.util import find_spec

            if name not in sys.modules and find_spec(name) is None:
                raise Refusal(
                    f"ModuleNotFoundError: No module named {name!r}",
                    missing_module_hint(name),
                    place_of(path, node.lineno, node.col_offset + 1),
                )


class Body:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.parents = {
            child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)
        }

    def nodes(self) -> Iterator[ast.AST]:
        for statement in self.definition.body:
            for node in ast.walk(statement):
                if (
                    getattr(node, "id", None) in REFLECTIVE
                    or getattr(node, "attr", None) in REFLECTIVE
                ):
                    raise UnprovedError(node)
                yield node

    def is_own(self, node: ast.AST) -> bool:
        """Whether it is the function's, and not that of one defined within it."""
        while not isinstance(node, SCOPES):
            node = self.parents[node]
        return node is self.definition


def rebound_by(node: ast.AST) -> list[str | None]:
    """The names that a node gives another meaning."""
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    names = [getattr(node, field, None) for field in ("name", "asname", "rest")]
    return [*names, node.arg] if isinstance(node, ast.arg) else names
