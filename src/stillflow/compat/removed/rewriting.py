"""Compiles old code so that it calls `runtime` wherever today's libraries would refuse it. Lines keep their numbers."""

from __future__ import annotations

import ast
import re
import warnings
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any, TypeVar

from stillflow.compat.removed import table
from stillflow.compat.removed.arithmetic import rewrite_arithmetic
from stillflow.compat.removed.old_code import MARK

Node = TypeVar("Node", bound=ast.AST)

_NUMBER_TYPES = ("float", "int", "complex")
_LOGGING = ("debug", "info", "warn", "warning", "error")
_NUMBER_FIELD = re.compile(r"%[-+ #0-9.]*l?[diueEfFgG]")
# These compile a function from its bytecode, and could not follow a call to `runtime`.
_COMPILERS = re.compile(rb"(?m)^\s*(import|from)\s+(numba|taichi)\b")
_USES_ARRAYS = re.compile(rb"numpy|tensorflow|keras|\bnp\.|\btf\.|\.run\(")
_NO_ARRAY = (ast.Constant, ast.JoinedStr, ast.Dict, ast.DictComp, ast.Set, ast.SetComp, ast.Lambda, ast.Tuple, ast.List)
_NO_EFFECT = (ast.Name, ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.expr_context, ast.operator, ast.unaryop)


@cache
def _changed_names() -> set[str]:
    return {f"{row.module}.{row.name}" for row in table.rows() if row.action == "change"}


@cache
def _method_names() -> set[str]:
    return {row.name.partition(".")[2] for row in table.rows() if row.action == "method"}


def _placed(node: Node, original: ast.AST) -> Node:
    """Gives the new nodes in `node` the position of `original`."""
    pending: list[ast.AST] = [node]
    while pending:
        each = pending.pop()
        if not hasattr(each, "lineno"):
            pending += ast.iter_child_nodes(ast.copy_location(each, original))
    return node


def _runtime(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(MARK, ast.Load()), name, ast.Load())


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    original = next(each for each in arguments if hasattr(each, "lineno"))
    return _placed(ast.Call(_runtime(name), list(arguments), []), original)


def _statements(source: str, original: ast.AST) -> list[ast.stmt]:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        ast.copy_location(node, original)
    return tree.body


def _text(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _as_number(node: ast.expr) -> ast.expr:
    return node if isinstance(node, (*_NO_ARRAY, ast.Starred)) else _call("number", node)


def _picks_one_element(target: ast.expr) -> bool:
    if not isinstance(target, ast.Subscript):
        return False
    parts = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
    return not any(isinstance(part, ast.Slice | ast.JoinedStr) or _text(part) for part in parts)


def _mentions_slice(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Name) and each.id == "slice" for each in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    """Guesses from names where a call may be needed; `runtime` then looks at the real objects."""

    def __init__(self, source: bytes) -> None:
        # Programs often get `np` through another module's `import *`.
        self._imported = {"np": "numpy"}
        self._starred: list[str] = []
        self._has_slices, self._has_arrays = b"slice(" in source, b"np." in source or b"numpy" in source
        self._unused: ast.expr | None = None
        self._lists_of_slices: set[str] = set()

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return node

    def visit_Import(self, node: ast.Import) -> ast.AST:
        self._imported.update({each.asname: each.name for each in node.names if each.asname})
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
        module = "" if node.level else node.module or ""
        if node.names[0].name != "*":
            self._imported.update({each.asname or each.name: f"{module}.{each.name}" for each in node.names})
            return node
        self._starred.append(module if module in table.by_module() else "numpy")
        if module not in table.by_module():
            return node
        before, after, forget = _statements(
            f"__before__ = {{**globals()}}; {MARK}.import_all({module!r}, globals(), __before__); del __before__", node
        )
        return [before, node, after, forget]

    def _dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self._unused = node.value
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        dotted = self._dotted(node.func)
        owner, _, name = dotted.rpartition(".")
        # A table's `append` gave a new table. Where the result is dropped, it is a list's, and stays quick.
        is_method = name in _method_names() and not (name == "append" and node is self._unused)
        self.generic_visit(node)
        arguments = node.args
        if not _changed_names().isdisjoint([dotted, *(f"{module}.{dotted}" for module in self._starred)]):
            node.func = _call("changed", node.func)
        elif is_method and isinstance(node.func, ast.Attribute):
            node.func = _call("method", node.func.value, ast.Constant(name))
        elif (name in _NUMBER_TYPES and owner in ("", "numpy")) or owner == "math":
            node.args = [_as_number(each) for each in arguments]
        elif name in _LOGGING and len(arguments) > 1 and _NUMBER_FIELD.search(_text(arguments[0])):
            values = _call("numbers", arguments[0], ast.Tuple(arguments[1:], ast.Load()))
            node.args = [arguments[0], _placed(ast.Starred(values, ast.Load()), node)]
        elif dotted in ("open", "io.open", "codecs.open"):
            for mode in [*arguments[1:2], *(each.value for each in node.keywords if each.arg == "mode")]:
                if isinstance(mode, ast.Constant) and mode.value in ("U", "rU", "Ur", "rbU", "rUb", "rtU"):
                    mode.value = "rb" if "b" in _text(mode) else "r"
        for keyword in node.keywords:
            if keyword.arg == "simple_value":
                keyword.value = _as_number(keyword.value)
        if name == "map" and arguments and self._dotted(arguments[0]) in _changed_names():
            arguments[0] = _call("changed", arguments[0])
        if self._has_slices and name == "append" and _mentions_slice(node):
            self._lists_of_slices.add(owner)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and not isinstance(node.right, ast.Constant):
            is_template = _NUMBER_FIELD.search(_text(node.left))
            if is_template or (isinstance(node.right, ast.Tuple) and not _text(node.left)):
                return ast.copy_location(_call("formatted", node.left, node.right), node)
        return node

    def _as_condition(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            node.values = [self._as_condition(each) for each in node.values]
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = self._as_condition(node.operand)
        return _call("truth", node) if isinstance(node, ast.Name | ast.Subscript | ast.Attribute) else node

    def visit_If(self, node: ast.If | ast.IfExp | ast.Assert) -> ast.AST:
        self.generic_visit(node)
        if self._has_arrays:
            node.test = self._as_condition(node.test)
        return node

    visit_IfExp = visit_Assert = visit_If

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.List([])]) if self._has_arrays:
                return _call("equals_empty_list", left, ast.Constant(isinstance(op, ast.Eq)))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        key = node.slice
        if self._has_slices and (
            key.id in self._lists_of_slices
            if isinstance(key, ast.Name)
            else isinstance(key, ast.List | ast.ListComp | ast.BinOp) and _mentions_slice(key)
        ):
            node.slice = _call("index", key)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        target = node.targets[0]
        if self._has_slices and _mentions_slice(node.value):
            self._lists_of_slices.update(each.id for each in ast.walk(target) if isinstance(each, ast.Name))
        if len(node.targets) > 1 or isinstance(node.value, _NO_ARRAY) or not _picks_one_element(target):
            return node
        store = _Store(node)
        value = store.hold(node.value)
        array, key = store.place(target)
        return store.finish(array, key, value)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.value, _NO_ARRAY) or not _picks_one_element(node.target):
            return node
        store = _Store(node)
        array, key = store.place(node.target, always=True)
        value = store.hold(ast.Subscript(array, key, ast.Load()))
        store.steps.append(ast.AugAssign(ast.Name(value.id, ast.Store()), node.op, node.value))
        return store.finish(array, key, value)


class _Store:
    """`array[key] = value` in a `try`, which costs nothing until it fails. Each part is evaluated once, in order."""

    def __init__(self, original: ast.stmt) -> None:
        self._original = original
        self._held: list[str] = []
        self.steps: list[ast.stmt] = []

    def hold(self, node: ast.expr) -> ast.Name:
        self._held.append(name := f"__stillflow_{len(self._held)}__")
        self.steps.append(ast.Assign([ast.Name(name, ast.Store())], node))
        return ast.Name(name, ast.Load())

    def place(self, target: Any, always: bool = False) -> list[ast.expr]:
        parts = [target.value, target.slice]
        is_plain = not always and all(isinstance(each, _NO_EFFECT) for part in parts for each in ast.walk(part))
        return parts if is_plain else [self.hold(part) for part in parts]

    def finish(self, array: ast.expr, key: ast.expr, value: ast.expr) -> list[ast.stmt]:
        retried = ast.If(ast.Call(_runtime("stored"), [array, key, value], []), [ast.Pass()], [ast.Raise()])
        assignment = ast.Assign([ast.Subscript(array, key, ast.Store())], value)
        attempt = ast.Try([assignment], [ast.ExceptHandler(_runtime("REFUSALS"), None, [retried])], [], [])
        forget = ast.Delete([ast.Name(name, ast.Del()) for name in self._held])
        return [_placed(step, self._original) for step in (*self.steps, attempt, forget)]


def _rewritten(source: bytes, file: str) -> ast.Module:
    tree = ast.parse(source, file)
    if file.endswith("_pb2.py"):
        from stillflow.compat.removed.old_protoc import rebuilt

        return rebuilt(tree)
    _Rewriter(source).visit(tree)
    if _USES_ARRAYS.search(source):
        rewrite_arithmetic(tree)
    start = int(ast.get_docstring(tree, clean=False) is not None)
    while start < len(tree.body) and getattr(tree.body[start], "module", None) == "__future__":
        start += 1
    if start < len(tree.body):
        tree.body[start:start] = _statements(f"from {__package__} import runtime as {MARK}", tree.body[start])
    return tree


def compile_old(source: bytes | str, file: str) -> CodeType:
    """Compiles a module of old code."""
    data = source.encode() if isinstance(source, str) else source
    # Python 3.7 had no word against `x is 1` or "\d".
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        # If this fails, the source is wrong, which is reported below, or is nested too deeply to take the additions.
        with suppress(SyntaxError, RecursionError, ValueError):
            if not _COMPILERS.search(data):
                return compile(_rewritten(data, file), file, "exec", dont_inherit=True)
        return compile(source, file, "exec", dont_inherit=True)
