"""Rewrites old code's arithmetic into calls of `promotion`, in the functions that may see NumPy's values."""

from __future__ import annotations

import ast
from copy import deepcopy
from typing import Any, cast

from stillflow.compat.removed.old_code import MARK

_FUNCTIONS: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "power",
    ast.FloorDiv: "floordiv",
    ast.LShift: "lshift",
}
_IN_PLACE = (ast.Add, ast.Sub, ast.Mult, ast.Div)
_SIGNS_OF_ARRAYS = {"np", "numpy", "cv2", "astype", "run", "eval", "predict", "train_on_batch"}
_NO_NUMBER = (ast.JoinedStr, ast.List, ast.ListComp, ast.Tuple)
_PLAIN = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.AugAssign, ast.operator, ast.unaryop, ast.expr_context)
_GIVE_PYTHON_NUMBERS = ("len", "int", "float", "time")


def _word(node: ast.AST) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _is_no_number(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return _word(node.func) in ("str", "format", "join")
    return isinstance(node, _NO_NUMBER) or (isinstance(node, ast.Constant) and isinstance(node.value, str | bytes))


def _is_python_number(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()) | ast.Subscript(ast.Attribute(attr="shape")):
            return True
        case ast.BinOp():
            return getattr(node, "is_python_number", False)
    return isinstance(node, ast.Call) and _word(node.func) in _GIVE_PYTHON_NUMBERS


def _is_counting(operator: ast.operator, right: ast.expr) -> bool:
    """`i + 1` is too common, and too seldom about an array, to pay for a call."""
    is_step = isinstance(right, ast.Constant) and type(right.value) is int and right.value <= 2
    return is_step and isinstance(operator, ast.Add | ast.Sub)


def _call(name: str, left: ast.expr, right: ast.expr, original: ast.AST) -> ast.expr:
    function: ast.expr = ast.copy_location(ast.Name(MARK, ast.Load()), original)
    for attribute in ("promotion", name):
        function = ast.copy_location(ast.Attribute(function, attribute, ast.Load()), original)
    return ast.copy_location(ast.Call(function, [left, right], []), original)


def _all_wide(node: ast.AST) -> ast.expr | None:
    """For arithmetic on names alone, a test that it may run as written. That is several times quicker than calls."""
    parts = list(ast.walk(node))
    names = sorted({each.id for each in parts if isinstance(each, ast.Name)})
    if not names or not all(isinstance(each, _PLAIN) for each in parts):
        return None
    test = ast.parse(" and ".join(f"{name}.__class__ in {MARK}.promotion.WIDE" for name in names), mode="eval").body
    for each in ast.walk(test):
        ast.copy_location(each, node)
    return test


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._is_numeric, self._is_tested = True, False

    def visit(self, node: ast.AST) -> ast.AST:
        is_arithmetic = self._is_numeric and not self._is_tested and isinstance(node, ast.BinOp | ast.AugAssign)
        if not is_arithmetic or (test := _all_wide(node)) is None:
            return super().visit(node)
        written: Any = deepcopy(node)
        self._is_tested = True
        rewritten: Any = super().visit(node)
        self._is_tested = False
        if not any(isinstance(each, ast.Call) for each in ast.walk(rewritten)):
            return rewritten
        if isinstance(node, ast.BinOp):
            return ast.copy_location(ast.IfExp(test, written, rewritten), node)
        return ast.copy_location(ast.If(test, [written], [rewritten]), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        inner = list(ast.walk(node))
        words = set(map(_word, inner))
        accumulates = any(isinstance(each, ast.AugAssign) and not _is_counting(each.op, each.value) for each in inner)
        # Keras stores the bytecode of a Lambda layer's function, which is better left as it was written.
        outer, self._is_numeric = self._is_numeric, "K" not in words and (accumulates or bool(words & _SIGNS_OF_ARRAYS))
        self.generic_visit(node)
        self._is_numeric = outer
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return self.generic_visit(node) if any(_word(each) in ("np", "numpy") for each in ast.walk(node)) else node

    def visit_Constant(self, node: ast.AST) -> ast.AST:
        return node

    # Patterns must stay literal, and indices are whole numbers of any type.
    visit_MatchValue = visit_MatchMapping = visit_Slice = visit_Constant

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        node.value = cast(ast.expr, self.visit(node.value))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        left, right = node.left, node.right
        if _is_python_number(left) and _is_python_number(right):
            vars(node)["is_python_number"] = True
            return node
        is_exempt = _is_no_number(left) or _is_no_number(right) or _is_counting(node.op, right)
        name = _FUNCTIONS.get(type(node.op))
        return _call(name, left, right, node) if name and self._is_numeric and not is_exempt else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not self._is_numeric or not isinstance(node.op, _IN_PLACE):
            return node
        current: ast.expr
        match node.target:
            case _ if _is_no_number(node.value) or _is_counting(node.op, node.value):
                return node
            case ast.Name(name):
                current = ast.Name(name, ast.Load())
            case ast.Attribute(ast.Name() as owner, name):
                current = ast.Attribute(owner, name, ast.Load())
            case _:
                return node
        value = _call("i" + _FUNCTIONS[type(node.op)], ast.copy_location(current, node.target), node.value, node)
        return ast.copy_location(ast.Assign([node.target], value), node)


def rewrite_arithmetic(tree: ast.Module) -> None:
    """Changes a module's tree in place."""
    _Rewriter().visit(tree)
