"""Reductions and running totals along axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS, INDICES, NUMBERS, DType, int32, int64
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel, op
from stillflow.core.shapes import Shape, is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.arithmetic import divide
from stillflow.ops.elementwise import Formula, conj
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_int, known_value
from stillflow.ops.shape_rules import normal_axis, same_shape, with_rank


def _axes(indices: Array, rank: int) -> tuple[int, ...]:
    return tuple(sorted({normal_axis(axis, rank) for axis in indices.reshape(-1).tolist()}))


def _known_axes(op: Operation) -> tuple[int, ...] | None:
    shape, indices = op.inputs[0].extents, known_value(op.inputs[1])
    return None if shape is None or indices is None else _axes(indices, len(shape))


def _reduced_shape(op: Operation) -> Shape:
    shape, axes = op.inputs[0].extents, _known_axes(op)
    if len(op.inputs[1].extents or ()) > 1:
        raise ValueError("The axes to reduce must be a number or a list of numbers")
    if shape is None:
        return None
    if op.attrs["keep_dims"]:
        return (None,) * len(shape) if axes is None else tuple(1 if i in axes else n for i, n in enumerate(shape))
    return None if axes is None else tuple(n for i, n in enumerate(shape) if i not in axes)


def _reduction_op(type: str, reduce: Kernel, formula: Formula | None, kind: str = "T") -> None:
    """`reduce(xp, x, axes, keepdims)` computes, and `formula(op, grad)` is the input's gradient. None passes none."""
    signature = f"input: {kind}, reduction_indices!: Tidx=int32 -> output: {kind}"
    types = {"Tidx": INDICES} | ({"T": NUMBERS} if kind == "T" else {})

    @op(type, signature, shape=_reduced_shape, types=types, differentiable=formula is not None)
    def definition(xp: Arrays, input: Array, reduction_indices: Array, *, keep_dims: bool = False) -> Array:
        return reduce(xp, input, _axes(reduction_indices, input.ndim), keep_dims)

    if formula:
        definition.gradient(lambda op, grad: [formula(op, to_tensor(grad)), None])


def _mean(xp: Arrays, x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind in "iu":
        return xp.cast(
            divide(xp, xp.sum(xp.cast(x, np.int64), axes, keepdims), xp.sizes(count or 1, np.int64)), x.dtype
        )
    if x.dtype.itemsize == 2:
        return xp.cast(_mean(xp, xp.cast(x, np.float32), axes, keepdims), x.dtype)
    return xp.sum(x, axes, keepdims) / count


def _euclidean_norm(xp: Arrays, x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    squares = xp.sum(x * (xp.conjugate(x) if x.dtype.kind == "c" else x), axes, keepdims)
    return xp.cast(xp.sqrt(xp.cast(squares, np.float64)), x.dtype) if x.dtype.kind in "iu" else xp.sqrt(squares)


def _run_time_axes(op: Operation) -> tuple[Tensor, Tensor]:
    """All of the input's axes, and the reduced ones counted from the front."""
    rank = raw.Rank(op.inputs[0])
    return raw.Range(0, rank, 1), raw.Reshape(raw.Cast(op.inputs[1], DstT=int32), [-1]) % raw.Maximum(rank, 1)


def _realigned(op: Operation, reduced: Tensor) -> Tensor:
    """A tensor of the result's shape, made to broadcast against the input."""
    if op.attrs["keep_dims"] or op.outputs[0].extents == ():
        return reduced
    axes = _known_axes(op)
    if axes is None:
        every, chosen = _run_time_axes(op)
        is_reduced = raw.Any(raw.Equal(raw.ExpandDims(every, 1), chosen), 1)
        return raw.Reshape(reduced, raw.SelectV2(is_reduced, 1, raw.Shape(op.inputs[0])))
    if axes != tuple(range(len(axes))):
        for axis in axes:
            reduced = raw.ExpandDims(reduced, axis)
    return reduced


def _sum_gradient(op: Operation, grad: Tensor) -> Tensor:
    if _known_axes(op) == ():
        return grad
    spread = raw.BroadcastTo(_realigned(op, grad), shape_argument(op.inputs[0]))
    spread.set_shape(op.inputs[0].extents)
    return spread


def _mean_gradient(op: Operation, grad: Tensor) -> Tensor:
    x, axes = op.inputs[0], _known_axes(op)
    extents: Any = None if axes is None or x.extents is None else tuple(x.extents[axis] for axis in axes)
    if is_static(extents):
        return _sum_gradient(op, raw.Div(grad, max(math.prod(extents), 1)))
    count = raw.Size(x) // raw.Maximum(raw.Size(op.outputs[0]), 1)
    return _sum_gradient(op, raw.Div(grad, raw.Cast(count, DstT=grad.dtype)))


def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Equal winners share it."""
    winners = raw.Cast(raw.Equal(op.inputs[0], _realigned(op, op.outputs[0])), DstT=grad.dtype)
    return winners * raw.Div(_realigned(op, grad), raw.Sum(winners, op.inputs[1], keep_dims=True))


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Multiplies the factors before and after each one, since dividing by it would fail at zero."""
    x, axes = op.inputs[0], _known_axes(op)
    if axes is None or x.extents is None:
        every, chosen = _run_time_axes(op)
        order: Any = raw.ConcatV2([raw.ListDiff(every, chosen).out, chosen], 0)
        inverse: Any = raw.InvertPermutation(order)
    else:
        order = [axis for axis in range(len(x.extents)) if axis not in axes] + list(axes)
        inverse = np.argsort(order).tolist()
    moved = raw.Transpose(conj(x), order)
    rows = raw.Reshape(moved, raw.Pack([raw.Maximum(raw.Size(op.outputs[0]), 1), -1]))
    others = raw.Cumprod(rows, 1, exclusive=True) * raw.Cumprod(rows, 1, exclusive=True, reverse=True)
    result = _realigned(op, grad) * raw.Transpose(raw.Reshape(others, shape_argument(moved)), inverse)
    result.set_shape(x.extents)
    return result


_reduction_op("Sum", lambda xp, *args: xp.sum(*args), _sum_gradient)
_reduction_op("Mean", _mean, _mean_gradient)
_reduction_op("Prod", lambda xp, *args: xp.prod(*args), _product_gradient)
_reduction_op("Max", lambda xp, *args: xp.max(*args), _extreme_gradient)
_reduction_op("Min", lambda xp, *args: xp.min(*args), _extreme_gradient)
_reduction_op("Any", lambda xp, *args: xp.max(*args), None, "bool")
_reduction_op("All", lambda xp, *args: xp.min(*args), None, "bool")
_reduction_op("EuclideanNorm", _euclidean_norm, None)


def _position_shape(op: Operation) -> Shape:
    shape, axis = op.inputs[0].extents, known_int(op.inputs[1])
    if shape is None or len(shape) <= 1:
        return shape and ()
    if axis is None:
        return (None,) * (len(shape) - 1)
    axis = normal_axis(axis, len(shape))
    return shape[:axis] + shape[axis + 1 :]


def _position_op(type: str, find: Kernel) -> None:
    signature = "input: T, dimension!: Tidx=int32 -> output: output_type"
    types = {"T": NUMBERS, "Tidx": INDICES, "output_type": INDICES}

    @op(type, signature, shape=_position_shape, types=types, differentiable=False)
    def _(xp: Arrays, input: Array, dimension: Array, *, output_type: DType = int64) -> Array:
        axis = normal_axis(dimension.reshape(()), input.ndim)
        if not input.shape[axis]:
            raise errors.invalid(f"Reduction axis {axis} is empty in shape {list(input.shape)}")
        return xp.cast(find(xp, input, axis), output_type.numpy)


_position_op("ArgMax", lambda xp, x, axis: xp.argmax(x, axis))
_position_op("ArgMin", lambda xp, x, axis: xp.argmin(x, axis))


def _running_op(type: str, scan: Kernel, start: float, formula: Formula, **options: Any) -> None:
    """`formula(grad, x, y, backwards)` is the gradient; `backwards(op_type, t)` scans t the other way."""

    @op(type, "x: T, axis!: Tidx=int32 -> out: T", shape=same_shape, **options)
    def definition(xp: Arrays, x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        with_rank(np.shape(axis), 0)
        axis = normal_axis(axis, x.ndim)
        before = (slice(None),) * axis
        flip = (*before, slice(None, None, -1 if reverse else 1))
        totals = scan(xp, x[flip], axis)
        if exclusive and x.size:
            first = float(np.finfo(x.dtype).min) if start == -math.inf else start
            totals = xp.embed(totals[(*before, slice(-1))], x.shape, (*before, slice(1, None)), first)
        return totals[flip]

    @definition.gradient
    def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
        def backwards(op_type: str, tensor: Tensor) -> Tensor:
            flags = {"exclusive": op.attrs["exclusive"], "reverse": not op.attrs["reverse"]}
            return getattr(raw, op_type)(tensor, op.inputs[1], **flags)

        return [formula(to_tensor(grad), op.inputs[0], op.outputs[0], backwards), None]


def _running_logsumexp_gradient(grad: Tensor, x: Tensor, y: Tensor, backwards: Formula) -> Tensor:
    """Sums the positive and the negative gradients apart, each in the log domain."""

    def share(part: Tensor) -> Tensor:
        logarithms = raw.SelectV2(part > 0, raw.Log(part) - y, to_tensor(x.dtype.min, x.dtype))
        return raw.Exp(backwards("CumulativeLogsumexp", logarithms) + x)

    return share(grad) - share(-grad)


_running_op("Cumsum", lambda xp, x, axis: xp.cumsum(x, axis), 0, lambda g, x, y, back: back("Cumsum", g), types=NUMBERS)
_running_op(
    "Cumprod",
    lambda xp, x, axis: xp.cumprod(x, axis),
    1,
    lambda g, x, y, back: back("Cumsum", g * conj(y)) / conj(x),
    types=NUMBERS,
)
_running_op(
    "CumulativeLogsumexp",
    lambda xp, x, axis: np.logaddexp.accumulate(x, axis),
    -math.inf,
    _running_logsumexp_gradient,
    types=FLOATS,
    host=True,
)
