"""Comparisons, logic, and choosing between values."""

from __future__ import annotations

import contextlib

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS, NUMBERS, REALS
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel, op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import binary_op, scalar_like
from stillflow.ops.gradient_sums import unbroadcast
from stillflow.ops.shape_rules import broadcast, broadcast_inputs, merge_extents, merged_inputs, same_shape

_COMPARISON = "x: T, y: T -> z: bool"
_CONNECTIVE = "x: bool, y: bool -> z: bool"
_CHOICE = "condition: bool, t: T, e: T -> output: T"


def _equality_shape(op: Operation) -> Shape:
    if op.attrs["incompatible_shape_error"]:
        return broadcast_inputs(op)
    with contextlib.suppress(ValueError):
        shape = broadcast_inputs(op)
        return None if shape is None or None in shape else shape
    return ()


def _equality_op(type: str, compare: Kernel, if_incompatible: bool) -> None:
    @op(type, _COMPARISON, shape=_equality_shape, differentiable=False)
    def _(xp: Arrays, x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
        if not incompatible_shape_error:
            try:
                broadcast(x.shape, y.shape)
            except ValueError:
                return xp.full((), if_incompatible, bool)
        return compare(xp, x, y)


def _predicate_op(type: str, kernel: Kernel) -> None:
    op(type, "x: T -> y: bool", shape=same_shape, types=FLOATS, differentiable=False)(kernel)


_equality_op("Equal", lambda xp, x, y: xp.equal(x, y), False)
_equality_op("NotEqual", lambda xp, x, y: xp.not_equal(x, y), True)
binary_op("Less", lambda xp, x, y: x < y, None, REALS, _COMPARISON)
binary_op("LessEqual", lambda xp, x, y: x <= y, None, REALS, _COMPARISON)
binary_op("Greater", lambda xp, x, y: x > y, None, REALS, _COMPARISON)
binary_op("GreaterEqual", lambda xp, x, y: x >= y, None, REALS, _COMPARISON)
binary_op("LogicalAnd", lambda xp, x, y: x & y, None, (), _CONNECTIVE)
binary_op("LogicalOr", lambda xp, x, y: x | y, None, (), _CONNECTIVE)
op("LogicalNot", "x: bool -> y: bool", shape=same_shape, differentiable=False)(lambda xp, x: xp.invert(x))
_predicate_op("IsNan", lambda xp, x: xp.isnan(x))
_predicate_op("IsInf", lambda xp, x: xp.isinf(x))
_predicate_op("IsFinite", lambda xp, x: xp.isfinite(x))


@op("ApproximateEqual", _COMPARISON, shape=merged_inputs, types=NUMBERS, differentiable=False)
def approximate_equal(xp: Arrays, x: Array, y: Array, *, tolerance: float = 1e-5) -> Array:
    return xp.abs(x - y) <= tolerance


@op("CheckNumerics", "tensor: T -> output: T", shape=same_shape, types=FLOATS)
def check_numerics(xp: Arrays, tensor: Array, *, message: str) -> Array:
    xp.check(~xp.isnan(tensor), f"{message} : Tensor had NaN values")
    xp.check(~xp.isinf(tensor), f"{message} : Tensor had Inf values")
    return tensor


@check_numerics.gradient
def _check_gradient(op: Operation, grad: Tensor) -> Tensor:
    return raw.CheckNumerics(grad, message=f"The gradient is not finite. {op.attrs['message']}")


def _chosen_shape(condition: Shape, t: Shape, e: Shape) -> Shape:
    """The condition is a scalar, has the values' shape, or has one entry for each of their rows."""
    shape = merge(t, e)
    if not condition or (len(condition) == 1 and shape is None):
        return shape
    if len(condition) == 1 and shape:
        return (merge_extents(condition[0], shape[0]), *shape[1:])
    return merge(shape, condition)


@op("Select", _CHOICE, shape=lambda op: _chosen_shape(*(each.extents for each in op.inputs)))
def select(xp: Arrays, condition: Array, t: Array, e: Array) -> Array:
    if t.shape != e.shape or condition.shape not in ((), t.shape, t.shape[:1]):
        raise errors.invalid(
            f"tf.where does not broadcast: the condition has shape {condition.shape}, and the values "
            f"{t.shape} and {e.shape}. Give them one shape, or use tf.where_v2."
        )
    if 0 < condition.ndim < t.ndim:
        condition = xp.reshape(condition, condition.shape + (1,) * (t.ndim - 1))
    return xp.where(condition, t, e)


@select.gradient
def _select_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    condition, grad = op.inputs[0], to_tensor(grad)
    zeros = raw.ZerosLike(grad)
    return [None, raw.Select(condition, grad, zeros), raw.Select(condition, zeros, grad)]


@op("SelectV2", _CHOICE, shape=broadcast_inputs)
def select_v2(xp: Arrays, condition: Array, t: Array, e: Array) -> Array:
    return xp.where(condition, t, e)


@select_v2.gradient
def _select_v2_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    (condition, t, e), output, grad = op.inputs, op.outputs[0], to_tensor(grad)
    zero = scalar_like(0, grad)
    return [
        None,
        unbroadcast(raw.SelectV2(condition, grad, zero), t, output),
        unbroadcast(raw.SelectV2(condition, zero, grad), e, output),
    ]
