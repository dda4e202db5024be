"""The fast path of a function on rows that only reads and sets columns by name."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from typing import Any

from headrace_host.analysis import Body, Definition, UnprovedError, rebound_by

# The functions of Polars that select no column but those that their arguments name.
PLAIN_FUNCTIONS = {
    *("when", "coalesce", "concat_str", "struct", "date", "datetime", "duration"),
    *(f"{name}_horizontal" for name in ("sum", "min", "max", "mean", "all", "any")),
}


def named_columns(
    definition: Definition, parameters: Sequence[str], scope: dict[str, Any]
) -> list[str]:
    """Every name that the function could give a column.

    Given a frame of only those columns, it returns that frame with the same columns set.
    `scope` holds its globals.
    """
    return sorted(ColumnFinder(definition, parameters, scope).find())


def is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


class ColumnFinder(Body):
    def __init__(
        self, definition: Definition, parameters: Sequence[str], scope: dict[str, Any]
    ) -> None:
        super().__init__(definition)
        self.parameter = parameters[0]
        self.context = parameters[1:2]
        self.scope = scope

    def find(self) -> set[str]:
        names = set()
        for node in self.nodes():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.add(node.value)
            elif isinstance(node, ast.keyword) and node.arg:
                names.add(node.arg)
            elif not self.is_allowed(node):
                raise UnprovedError(node)
        return names

    def is_allowed(self, node: ast.AST) -> bool:
        if isinstance(node, (ast.Yield, ast.YieldFrom)):
            return False
        if isinstance(node, ast.Return) and self.is_own(node):
            return node.value is None or self.is_frame(node.value)
        if isinstance(node, ast.Name) and node.id in self.context:
            # The whole frame is among its inputs.
            return getattr(self.parents[node], "attr", None) in ("properties", "secrets", "log")
        if self.parameter in rebound_by(node):
            assignment = self.parents[node]
            return isinstance(assignment, ast.Assign) and self.is_frame(assignment.value)
        return not self.is_frame(node) or self.is_allowed_use(node)

    def is_allowed_use(self, frame: ast.AST) -> bool:
        use = self.parents[frame]
        if isinstance(use, ast.Subscript):
            return is_text(use.slice) and not isinstance(use.ctx, ast.Del)
        if isinstance(use, ast.Assign):
            return [getattr(target, "id", None) for target in use.targets] == [self.parameter]
        if isinstance(use, ast.Attribute):
            call = self.parents[use]
            return isinstance(call, ast.Call) and call.func is use and self.is_frame(call)
        return isinstance(use, ast.Return) and self.is_own(use)

    def is_frame(self, node: ast.AST) -> bool:
        """The function's frame, perhaps with columns set."""
        match node:
            case ast.Name(id=name):
                return name == self.parameter
            case ast.Call(func=ast.Attribute(value=frame, attr="with_columns")):
                return self.is_frame(frame) and all(map(self.is_named, arguments_of(node)))
            case ast.Call(func=ast.Attribute(value=frame, attr="append_column"), args=[name, _]):
                return self.is_frame(frame) and is_text(name)
        return False

    def is_named(self, node: ast.AST) -> bool:
        """A Polars expression that spells out the columns that it reads."""
        match node:
            case ast.Constant(value=value):
                return value != "*" and not str(value).startswith("^")
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.List() | ast.Tuple():
                parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
                return all(map(self.is_named, parts))
            case ast.Subscript(value=frame):
                return self.is_frame(frame)
            case ast.Attribute(value=owner):
                return self.is_named(owner)
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if self.is_polars(owner):
                given = arguments_of(node)
                is_plain = name in PLAIN_FUNCTIONS or (name == "col" and all(map(is_text, given)))
                return name == "lit" or (is_plain and all(map(self.is_named, given)))
            case ast.Call(func=ast.Attribute(value=owner, attr=name)):
                takes_values = name in ("cast", "map_elements", "map_batches")
                return self.is_named(owner) and (
                    takes_values or all(map(self.is_named, arguments_of(node)))
                )
        return self.is_number(node, set())

    def bindings(self, name: str) -> list[ast.AST]:
        return [node for node in ast.walk(self.definition) if name in rebound_by(node)]

    def is_polars(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name) or self.bindings(node.id):
            return False
        return self.scope.get(node.id, False) is sys.modules.get("polars")

    def is_number(self, node: ast.AST, followed: set[str]) -> bool:
        match node:
            case ast.Constant(value=value):
                return isinstance(value, (int, float))
            case ast.BinOp(left=left, right=right):
                return self.is_number(left, followed) and self.is_number(right, followed)
            case ast.Call(func=ast.Name(id="int" | "float" as name)):
                return name not in self.scope and not self.bindings(name)
            case ast.Name(id=name) if name not in followed:
                assignments = [self.parents.get(binding) for binding in self.bindings(name)]
                if not assignments:
                    return isinstance(self.scope.get(name), (int, float))
                return all(
                    isinstance(each, ast.Assign) and self.is_number(each.value, {*followed, name})
                    for each in assignments
                )
        return False
