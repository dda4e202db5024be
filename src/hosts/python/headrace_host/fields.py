"""The fast path of a `dict` function."""

from __future__ import annotations

import ast

from headrace_host.analysis import Body, Definition, UnprovedError, rebound_by


def touched_fields(definition: Definition, parameter: str) -> list[str]:
    """The top-level keys of the record that the function can read, write or delete.

    Given a dict of only those, it behaves the same, provided that the record is used in no way but
    these: with a constant key, or on its way out as a result.
    """
    return sorted(FieldFinder(definition).find(parameter))


class FieldFinder(Body):
    def find(self, parameter: str) -> set[str]:
        self.keys: set[str] = set()
        for node in self.nodes():
            if parameter in rebound_by(node):
                raise UnprovedError(node)
            if isinstance(node, ast.Name) and node.id == parameter:
                self.follow_use(node)
        return self.keys

    def add_key(self, node: ast.AST | None, use: ast.AST) -> None:
        key = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(key, str) or not key.isprintable() or '"' in key or "\\" in key:
            raise UnprovedError(use)
        self.keys.add(key)

    def add_keys_of(self, node: ast.AST) -> None:
        if not isinstance(node, ast.Dict):
            raise UnprovedError(node)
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
            raise UnprovedError(call)

    def follow_result(self, node: ast.AST, is_record: bool) -> None:
        """`node` is the record or a copy with more keys, or else a value that holds one."""
        use = self.parents[node]
        if isinstance(use, (ast.Return, ast.Yield)) and self.is_own(use):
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
            raise UnprovedError(node)
