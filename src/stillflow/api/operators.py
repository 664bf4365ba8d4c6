"""What Python's operators build from tensors and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.math import elementwise, products
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# These leave it to their op to convert and name a Python operand.
_DIRECT: dict[str, Callable[..., Tensor]] = {
    "neg": elementwise.negative,
    "abs": elementwise.abs,
    "invert": elementwise.logical_not,
    "lt": elementwise.less,
    "le": elementwise.less_equal,
    "gt": elementwise.greater,
    "ge": elementwise.greater_equal,
}
# These open a scope with the operator's name, and have a reflected form.
_SCOPED: dict[str, Callable[..., Tensor]] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": elementwise.multiply,
    "div": elementwise.div,
    "truediv": elementwise.truediv,
    "floordiv": elementwise.floor_div,
    "mod": elementwise.floormod,
    "pow": elementwise.pow,
    "matmul": products.matmul,
    "and": elementwise.logical_and,
    "or": elementwise.logical_or,
    "xor": elementwise.logical_xor,
}
_ONE_OP = frozenset({"add", "sub", "mul"})


def apply_operator(name: str, a: Any, *others: Any) -> Any:
    """`a` is the tensor or variable whose method `__name__` was called."""
    if not isinstance(a, Tensor):
        a = a.value()
    if name in _DIRECT:
        return _DIRECT[name](a, *others)
    (b,) = others
    if name in _ONE_OP and isinstance(b, Tensor):
        return _SCOPED[name](a, b, name=name)
    if name not in _SCOPED:
        with name_scope(None, name[1:], (a, b)) as scope:
            return _SCOPED[name[1:]](to_tensor(b, a.dtype.base_dtype, "x"), a, name=scope)
    with name_scope(None, name, (a, b)) as scope:
        if name == "mul" and isinstance(b, SparseTensor):
            values = raw.SparseDenseCwiseMul(b.indices, b.values, b.dense_shape, a, name=scope)
            return SparseTensor(b.indices, values, b.dense_shape)
        try:
            b = to_tensor(b, name="y", preferred_dtype=a.dtype.base_dtype)
        except TypeError:
            if hasattr(type(b), f"__r{name}__") and not hasattr(b, "__array__"):
                return NotImplemented
            raise
        return _SCOPED[name](a, b, name=scope)
