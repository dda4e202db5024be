"""What the source of a function shows: the fields that it can touch, and what it imports."""

from __future__ import annotations

import ast
import sys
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


class WholeRecordNeededError(Exception):
    def __init__(self, node: ast.AST) -> None:
        self.line: int = getattr(node, "lineno", 0)


def definition_of(function: FunctionType, source: str | None) -> Definition | None:
    code = function.__code__
    for node in ast.walk(ast.parse(source or "")):
        if isinstance(node, Definition) and node.name == code.co_name:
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


def touched_fields(definition: Definition, parameter: str) -> list[str]:
    """The top-level keys of the record that the function can read, write or delete.

    Given a dict of only those, it behaves the same, provided that the record is used in no way but
    these: with a constant key, or on its way out as a result.
    """
    return sorted(FieldFinder(definition).find(parameter))


class FieldFinder:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.parents = {
            child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)
        }
        self.keys: set[str] = set()

    def find(self, parameter: str) -> set[str]:
        for statement in self.definition.body:
            for node in ast.walk(statement):
                name = node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)
                if name in REFLECTIVE or parameter in rebound_by(node):
                    raise WholeRecordNeededError(node)
                if isinstance(node, ast.Name) and node.id == parameter:
                    self.follow_use(node)
        return self.keys

    def add_key(self, node: ast.AST | None, use: ast.AST) -> None:
        key = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(key, str) or not key.isprintable() or '"' in key or "\\" in key:
            raise WholeRecordNeededError(use)
        self.keys.add(key)

    def add_keys_of(self, node: ast.AST) -> None:
        if not isinstance(node, ast.Dict):
            raise WholeRecordNeededError(node)
        for key in node.keys:
            self.add_key(key, node)

    def follow_use(self, record: ast.Name) -> None:
        use = self.parents[record]
        call = self.parents[use]
        if isinstance(use, ast.Subscript) and use.value is record:
            self.add_key(use.slice, use)
        elif isinstance(use, ast.Compare) and use.comparators == [record]:
            self.add_key(use.left if isinstance(use.ops[0], (ast.In, ast.NotIn)) else None, use)
        elif isinstance(use, ast.Attribute) and isinstance(call, ast.Call) and call.func is use:
            self.follow_method(use.attr, call)
        else:
            self.follow_result(record, is_record=True)

    def follow_method(self, name: str, call: ast.Call) -> None:
        if name in ("get", "pop", "setdefault") and call.args:
            self.add_key(call.args[0], call)
        elif name == "update":
            for argument in call.args:
                self.add_keys_of(argument)
            for keyword in call.keywords:
                self.add_key(ast.Constant(keyword.arg), call)
        else:
            raise WholeRecordNeededError(call)

    def follow_result(self, node: ast.AST, is_record: bool) -> None:
        """`node` is the record or a copy with more keys, or else a value that holds one."""
        use = self.parents[node]
        if isinstance(use, (ast.Return, ast.Yield)) and self.scope_of(use) is self.definition:
            return
        if isinstance(use, ast.IfExp) and use.test is not node:
            self.follow_result(use, is_record)
        elif isinstance(use, (ast.List, ast.Tuple)):
            self.follow_result(use, is_record=False)
        elif isinstance(use, ast.BinOp) and isinstance(use.op, ast.BitOr) and use.left is node:
            self.add_keys_of(use.right)
            self.follow_result(use, is_record)
        elif isinstance(use, ast.Dict) and node in use.values:
            index = use.values.index(node)
            is_spread = use.keys[index] is None
            if is_spread and is_record:
                for key in use.keys[1:] if index == 0 else [None]:
                    self.add_key(key, use)
            self.follow_result(use, is_record and is_spread)
        else:
            raise WholeRecordNeededError(node)

    def scope_of(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, SCOPES):
            node = self.parents[node]
        return node


def rebound_by(node: ast.AST) -> list[str | None]:
    """The names that a node gives another meaning."""
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    names = [getattr(node, field, None) for field in ("name", "asname", "rest")]
    return [*names, node.arg] if isinstance(node, ast.arg) else names
