"""Elementwise arithmetic, rounding and casts."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS, INEXACT, NUMBERS, REALS, DType, string
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import binary_op, kept_where, scalar_like, unary_op
from stillflow.ops.gradient_sums import unbroadcast
from stillflow.ops.shape_rules import broadcast, broadcast_inputs, merged_inputs, same_shape, with_rank

Pair = tuple[Tensor, Tensor]


def _add(xp: Arrays, x: Array, y: Array) -> Array:
    return np.asarray(x + y, object) if x.dtype.kind == "O" else x + y


def _divisor(xp: Arrays, y: Array) -> Array:
    if y.dtype.kind in "iu":
        xp.check(y != 0, "Integer division by zero")
    return y


def divide(xp: Arrays, x: Array, y: Array) -> Array:
    """Integers round towards zero, as in C."""
    return xp.floor_divide(x - xp.fmod(x, _divisor(xp, y)), y) if x.dtype.kind in "iu" else x / y


def _floor_divide(xp: Arrays, x: Array, y: Array) -> Array:
    return xp.floor_divide(x, _divisor(xp, y)) if x.dtype.kind in "iu" else xp.floor(x / y)


def _power(xp: Arrays, x: Array, y: Array) -> Array:
    if y.dtype.kind == "i":
        xp.check(y >= 0, "An integer's negative power is no integer; cast to a float type first")
    return xp.power(x, y)


def _squared_difference(xp: Arrays, x: Array, y: Array) -> Array:
    difference = x - y
    return difference * (xp.conjugate(difference) if x.dtype.kind == "c" else difference)


def _sign(xp: Arrays, x: Array) -> Array:
    return xp.sign(x) if x.dtype.kind in "iuc" else xp.cast(x > 0, x.dtype) - xp.cast(x < 0, x.dtype)


def _quotient_gradients(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Pair:
    scaled = raw.RealDiv(grad, y)
    return scaled, -(scaled * z)


def _safe_quotient_gradients(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Pair:
    scaled = raw.DivNoNan(grad, y)
    return scaled, -(scaled * z)


def _power_gradients(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Pair:
    for_x = grad * y * raw.Pow(x, y - 1)
    if x.dtype.is_integer:
        return for_x, raw.ZerosLike(grad)
    has_logarithm = raw.NotEqual(x, 0) if x.dtype.is_complex else x > 0
    return for_x, grad * z * raw.Log(raw.SelectV2(has_logarithm, x, scalar_like(1, x)))


def _opposed(grad: Tensor) -> Pair:
    return grad, -grad


def _routed(to_first: Tensor, grad: Tensor) -> Pair:
    zero = scalar_like(0, grad)
    return raw.SelectV2(to_first, grad, zero), raw.SelectV2(to_first, zero, grad)


def _remainder(xp: Arrays, x: Array, y: Array) -> Array:
    return xp.fmod(x, _divisor(xp, y))


binary_op("Add", _add, lambda g, x, y, z: (g, g), NUMBERS | {string})
binary_op("AddV2", lambda xp, x, y: x + y, lambda g, x, y, z: (g, g))
binary_op("Sub", lambda xp, x, y: x - y, lambda g, x, y, z: _opposed(g))
binary_op("Mul", lambda xp, x, y: x * y, lambda g, x, y, z: (raw.Mul(g, y), raw.Mul(g, x)))
binary_op("RealDiv", divide, _quotient_gradients)
binary_op("Div", divide, _quotient_gradients)
binary_op("TruncateDiv", divide, None)
binary_op("FloorDiv", _floor_divide, None)
binary_op("FloorMod", lambda xp, x, y: xp.mod(x, _divisor(xp, y)), lambda g, x, y, z: (g, -g * (x // y)), REALS)
binary_op("Mod", _remainder, lambda g, x, y, z: (g, g * raw.Div(z - x, y)), REALS)
binary_op("TruncateMod", _remainder, lambda g, x, y, z: (g, g * raw.Div(z - x, y)), REALS)
binary_op("DivNoNan", lambda xp, x, y: xp.where(y == 0, 0, x / y), _safe_quotient_gradients, INEXACT)
binary_op(
    "MulNoNan",
    lambda xp, x, y: xp.where(y == 0, 0, x * y),
    lambda g, x, y, z: (raw.MulNoNan(g, y), raw.MulNoNan(x, g)),
    INEXACT,
)
binary_op(
    "Xdivy",
    lambda xp, x, y: xp.where(x == 0, 0, x / y),
    lambda g, x, y, z: (g * raw.Xdivy(nonzero_mask(x), y), g * raw.Xdivy(-x, y * y)),
    INEXACT,
)
binary_op("Pow", _power, _power_gradients)
binary_op("SquaredDifference", _squared_difference, lambda g, x, y, z: _opposed(g * 2 * (x - y)))
binary_op("Maximum", lambda xp, x, y: xp.maximum(x, y), lambda g, x, y, z: _routed(x >= y, g), REALS)
binary_op("Minimum", lambda xp, x, y: xp.minimum(x, y), lambda g, x, y, z: _routed(x <= y, g), REALS)

unary_op("Neg", lambda xp, x: -x, lambda g, x, y: -g, NUMBERS)
unary_op("Abs", lambda xp, x: xp.abs(x), lambda g, x, y: g * raw.Sign(x), REALS)
unary_op("Sign", _sign, lambda g, x, y: raw.ZerosLike(x), NUMBERS)
unary_op("Square", lambda xp, x: x * x, lambda g, x, y: g * (x * 2), NUMBERS)
unary_op("Floor", lambda xp, x: xp.floor(x), None, FLOATS)
unary_op("Ceil", lambda xp, x: xp.ceil(x), None, FLOATS)
unary_op("Rint", lambda xp, x: xp.rint(x), None, FLOATS)
unary_op("Round", lambda xp, x: x if x.dtype.kind in "iu" else xp.rint(x), None, NUMBERS)


def nonzero_mask(x: Tensor) -> Tensor:
    return raw.Cast(raw.NotEqual(x, 0), DstT=x.dtype)


@op("AddN", "inputs: N*T -> sum: T", shape=merged_inputs, types=NUMBERS)
def add_n(xp: Arrays, inputs: list[Array]) -> Array:
    if any(each.shape != inputs[0].shape for each in inputs):
        raise errors.invalid(f"The tensors to add must have the same shape, not {[each.shape for each in inputs]}")
    return reduce(operator.add, inputs)


@op("AccumulateNV2", "inputs: N*T -> sum: T", shape=lambda op: merge(op.attrs["shape"].extents, merged_inputs(op)))
def accumulate_n(xp: Arrays, inputs: list[Array], *, shape: TensorShape) -> Array:
    return add_n(xp, inputs)


@add_n.gradient
@accumulate_n.gradient
def _share_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return [grad] * len(op.inputs)


@op("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T", shape=broadcast_inputs, types=REALS)
def clip_by_value(xp: Arrays, t: Array, clip_value_min: Array, clip_value_max: Array) -> Array:
    return xp.maximum(xp.minimum(t, clip_value_max), clip_value_min)


@clip_by_value.gradient
def _clip_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    t, low, high = op.inputs
    masks = ((t >= low) & (t <= high), t < low, t > high)
    return [unbroadcast(kept_where(mask, to_tensor(grad)), each, t) for mask, each in zip(masks, op.inputs)]


@op("Cast", "x: SrcT -> y: DstT", shape=same_shape)
def cast(xp: Arrays, x: Array, *, DstT: DType, Truncate: bool = False) -> Array:
    target = DstT.numpy
    if x.dtype == target:
        return x
    if "O" in (x.dtype.kind, target.kind):
        raise errors.UnimplementedError.of("Cast cannot convert text; use tf.strings.to_number or tf.as_string.")
    if Truncate and DstT.is_floating and x.dtype.kind == "f" and target.itemsize < x.dtype.itemsize:
        raise errors.UnimplementedError.of("Stillflow's Cast rounds to the nearest value; set Truncate to false.")
    return xp.cast(x, target)


@cast.gradient
def _cast_gradient(op: Operation, grad: Any) -> Any:
    source = op.attrs["SrcT"]
    if source not in INEXACT or op.attrs["DstT"] not in INEXACT:
        return [None]
    if isinstance(grad, IndexedSlices):
        return [IndexedSlices(raw.Cast(grad.values, DstT=source), grad.indices, grad.dense_shape)]
    return [raw.Cast(grad, DstT=source)]


def _broadcast_rank(op: Operation) -> Shape:
    lengths = [with_rank(each.extents, 1) for each in op.inputs]
    return max(lengths) if all(map(is_static, lengths)) else (None,)


@op("BroadcastArgs", "s0#: T=int32, s1#: T -> r0: T", shape=_broadcast_rank)
def broadcast_args(xp: Arrays, s0: Array, s1: Array, *, T: DType) -> Array:
    return xp.sizes(broadcast(tuple(s0.tolist()), tuple(s1.tolist())), T.numpy)


@op(
    "BroadcastGradientArgs",
    "s0#: T=int32, s1#: T -> r0: T, r1: T",
    shape=lambda op: [(None,), (None,)],
    differentiable=False,
)
def broadcast_gradient_args(xp: Arrays, s0: Array, s1: Array, *, T: DType) -> tuple[Array, ...]:
    shapes = [tuple(s0.tolist()), tuple(s1.tolist())]
    if len(s0) == len(s1) and shapes[0] == shapes[1]:
        return np.zeros(0, T.numpy), np.zeros(0, T.numpy)
    rank = len(broadcast(*shapes) or ())
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(np.array([axis for axis, n in enumerate(shape) if n == 1], T.numpy) for shape in padded)
