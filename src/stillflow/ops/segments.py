"""Reductions over groups of rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import check_indices
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import roles
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS, INDICES, NUMBERS, as_dtype
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.jit.scalar import rounded_like, scalar_kernel
from stillflow.ops import raw
from stillflow.ops.arithmetic import divide
from stillflow.ops.elementwise import Formula, kept_where, scalar_like
from stillflow.ops.known_values import known_int
from stillflow.ops.shape_rules import with_rank

_TYPES = {"T": NUMBERS, "Tindices": INDICES}
_COMBINERS = ("add", "maximum", "minimum")


def _combined(xp: Arrays, data: Array, ids: Array, count: int, combine: str) -> Array:
    """Rows with a negative id go to a spare segment, which is dropped."""
    if data.shape[: ids.ndim] != ids.shape:
        raise ValueError(f"The data's shape {list(data.shape)} must start with the segment ids', {list(ids.shape)}")
    if count < 0:
        raise ValueError(f"The number of segments must not be negative, but is {count}")
    row, ids = data.shape[ids.ndim :], xp.reshape(ids, (ids.size,))
    xp.check(ids < count, f"A segment id is out of range [0, {count})")
    kind = as_dtype(data.dtype)
    start = kind.min if combine == "maximum" else kind.max if combine == "minimum" else combine == "multiply"
    totals = xp.full((count + 1, *row), np.array(start, data.dtype).item(), data.dtype)
    return xp.scatter(totals, xp.where(ids < 0, count, ids), xp.reshape(data, (ids.size, *row)), combine)[:count]


def _sizes(xp: Arrays, ids: Array, count: int, like: Array) -> Array:
    """How many rows each segment has, to broadcast against `like`."""
    sizes = _combined(xp, xp.full(ids.shape, 1, np.int32), ids, count, "add")
    return xp.reshape(sizes, (count,) + (1,) * (like.ndim - 1))


def _scaled(xp: Arrays, totals: Array, ids: Array, how: str) -> Array:
    if how not in ("mean", "sqrtn"):
        return totals
    sizes = xp.cast(xp.maximum(_sizes(xp, ids, totals.shape[0], totals), 1), totals.dtype)
    return divide(xp, totals, sizes if how == "mean" else xp.sqrt(sizes))


def _check_sorted(xp: Arrays, ids: Array) -> None:
    with_rank(ids.shape, 1)
    xp.check(ids >= 0, "segment ids must be >= 0")
    xp.check(ids[1:] >= ids[:-1], "segment ids are not increasing; sort them, or use tf.unsorted_segment_sum")


def _implied_count(ids: Array) -> int:
    return int(ids.max(initial=-1)) + 1


def _row(data: Any, number: int, width: int) -> Any:
    return data[number * width : (number + 1) * width]


@scalar_kernel(cost=0.2)
def _reduce_runs(data: Any, picks: Any, ids: Any, width: int, combine: int, totals: Any, sizes: Any) -> None:
    """`combine` is a place in `_COMBINERS`. Segments without rows are left as they are."""
    at = 0
    while at < len(ids):
        segment, taken = ids[at], 1
        total, row = _row(totals, segment, width), _row(data, picks[at], width)
        columns = min(len(row), len(total))
        if at == 0 or ids[at - 1] != segment:
            total[:], sizes[segment] = row, 0
        elif combine == 1:
            for column in range(columns):
                total[column] = row[column] if math.isnan(row[column]) else max(total[column], row[column])
        elif combine == 2:
            for column in range(columns):
                total[column] = row[column] if math.isnan(row[column]) else min(total[column], row[column])
        elif at + 3 < len(ids) and ids[at + 3] == segment:
            # Rows are short, so starting a loop costs as much as running it.
            b, c, d = (
                _row(data, picks[at + 1], width),
                _row(data, picks[at + 2], width),
                _row(data, picks[at + 3], width),
            )
            for column in range(min(columns, len(b), len(c), len(d))):
                half = rounded_like(total, rounded_like(total, total[column] + row[column]) + b[column])
                total[column] = rounded_like(total, rounded_like(total, half + c[column]) + d[column])
            taken = 4
        else:
            for column in range(columns):
                total[column] = rounded_like(total, total[column] + row[column])
        sizes[segment], at = sizes[segment] + taken, at + taken


def _reduced_in_order(xp: Arrays, data: Array, picks: Array | None, ids: Array, how: str) -> Array:
    """On the host, of the rows that `picks` names or else of all. Floats are read where they lie, with no copy."""
    has_own_rows = picks is not None and data.ndim and picks.shape == ids.shape == (ids.size,)
    if has_own_rows and ids.tobytes() == np.arange(ids.size, dtype=ids.dtype).tobytes():
        return xp.take(data, picks, 0)
    _check_sorted(xp, ids)
    count, combine = _implied_count(ids), "add" if how in ("mean", "sqrtn") else how
    is_matched = data.ndim and ids.shape == (data.shape[:1] if picks is None else picks.shape)
    if not (is_matched and data.dtype.char in "fd" and combine in _COMBINERS):
        totals = _combined(xp, data if picks is None else xp.take(data, picks, 0), ids, count, combine)
        if how in ("maximum", "minimum"):
            return xp.where(_sizes(xp, ids, count, totals) > 0, totals, 0)
        return _scaled(xp, totals, ids, how)
    if picks is not None:
        check_indices(picks, len(data))
    numbers = (each.astype(np.int64, copy=False) for each in (np.arange(len(data)) if picks is None else picks, ids))
    totals, sizes = np.zeros((count, math.prod(data.shape[1:])), data.dtype), np.ones(count, np.int64)
    _reduce_runs(data.reshape(-1), *numbers, totals.shape[1], _COMBINERS.index(combine), totals.reshape(-1), sizes)
    if how != combine:
        totals /= (sizes if how == "mean" else np.sqrt(sizes)).astype(data.dtype)[:, None]
    return totals.reshape(count, *data.shape[1:])


def _rows_shape(count: int | None, data: Shape, leading: Shape) -> Shape:
    if count is not None and count < 0:
        raise ValueError(f"The number of segments must not be negative, but is {count}")
    if data is None or leading is None:
        return None
    merge(data[: len(leading)], leading)
    return (count, *data[len(leading) :])


def _per_row(op: Operation, per_segment: Tensor) -> Tensor:
    """For each row of the data, its segment's entry; zero for a dropped row."""
    data, ids = op.inputs[:2]
    if len(op.inputs) == 2:
        return raw.GatherV2(per_segment, ids, 0)
    is_kept = ids >= 0
    if data.extents is None or ids.extents is None:
        ones = raw.Fill(raw.Pack([raw.Rank(data) - raw.Rank(ids)]), 1)
        is_kept = raw.Reshape(is_kept, raw.ConcatV2([raw.Shape(ids), ones], 0))
    else:
        for _ in data.extents[len(ids.extents) :]:
            is_kept = raw.ExpandDims(is_kept, -1)
    return kept_where(is_kept, raw.GatherV2(per_segment, raw.Maximum(ids, 0), 0))


def _alike(op: Operation, reduction: str, data: Tensor) -> Tensor:
    """Reduces other data over the op's segments."""
    family = "Segment" if len(op.inputs) == 2 else "UnsortedSegment"
    return getattr(raw, family + reduction)(data, *op.inputs[1:])


def _mean_gradient(op: Operation, grad: Tensor) -> Tensor:
    return _per_row(op, grad) / _per_row(op, _alike(op, "Sum", raw.OnesLike(op.inputs[0])))


def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    wins = raw.Equal(op.inputs[0], _per_row(op, op.outputs[0]))
    winners = raw.Maximum(_alike(op, "Sum", raw.Cast(wins, DstT=grad.dtype)), 1)
    return kept_where(wins, _per_row(op, grad / winners))


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    """A zero's gradient is the product of the others, if it is its segment's only zero."""
    is_zero = raw.Equal(op.inputs[0], 0)
    nonzero = raw.SelectV2(is_zero, scalar_like(1, grad), op.inputs[0])
    is_alone = raw.Equal(_alike(op, "Sum", raw.Cast(is_zero, DstT=grad.dtype)), 1)
    for_zeros = _per_row(op, kept_where(is_alone, grad * _alike(op, "Prod", nonzero)))
    return raw.SelectV2(is_zero, for_zeros, _per_row(op, grad * op.outputs[0]) / nonzero)


def _unsorted_op(type: str, combine: str, formula: Formula, role: roles.Role | None = None) -> None:
    @op(
        type,
        "data: T, segment_ids: Tindices, num_segments#: Tnumsegments=int32 -> output: T",
        shape=lambda op: _rows_shape(known_int(op.inputs[2]), op.inputs[0].extents, op.inputs[1].extents),
        types=_TYPES,
        role=role,
    )
    def definition(xp: Arrays, data: Array, segment_ids: Array, num_segments: Array) -> Array:
        return _combined(xp, data, segment_ids, num_segments.item(), combine)

    definition.gradient(lambda op, grad: [formula(op, to_tensor(grad)), None, None])


def _sorted_op(type: str, how: str, formula: Formula) -> None:
    @op(
        type,
        "data: T, segment_ids: Tindices -> output: T",
        shape=lambda op: _rows_shape(None, op.inputs[0].extents, (None,)),
        types=_TYPES,
        host=True,
    )
    def definition(xp: Arrays, data: Array, segment_ids: Array) -> Array:
        return _reduced_in_order(xp, data, None, segment_ids, how)

    definition.gradient(lambda op, grad: [formula(op, to_tensor(grad)), None])


_unsorted_op("UnsortedSegmentSum", "add", _per_row, roles.SEGMENT_SUM)
_unsorted_op("UnsortedSegmentProd", "multiply", _product_gradient)
_unsorted_op("UnsortedSegmentMax", "maximum", _extreme_gradient)
_unsorted_op("UnsortedSegmentMin", "minimum", _extreme_gradient)
_sorted_op("SegmentSum", "add", _per_row)
_sorted_op("SegmentMean", "mean", _mean_gradient)
_sorted_op("SegmentProd", "multiply", _product_gradient)
_sorted_op("SegmentMax", "maximum", _extreme_gradient)
_sorted_op("SegmentMin", "minimum", _extreme_gradient)


def _picked_rows_shape(op: Operation) -> Shape:
    merge(with_rank(op.inputs[1].extents, 1), op.inputs[2].extents)
    return _rows_shape(known_int(op.inputs[3]) if len(op.inputs) > 3 else None, op.inputs[0].extents, (None,))


def _sparse_op(type: str, counted_type: str, gradient_type: str | None, how: str) -> None:
    """The ops that reduce the rows which `indices` picks: with an implied number of segments, a given one, and back."""
    picks = "indices: Tidx=int32, segment_ids: int32"
    options: dict[str, Any] = {"shape": _picked_rows_shape, "types": NUMBERS if how == "add" else FLOATS}

    @op(counted_type, f"data: T, {picks}, num_segments#: Tnumsegments=int32 -> output: T", **options)
    def counted(xp: Arrays, data: Array, indices: Array, segment_ids: Array, num_segments: Array) -> Array:
        _check_sorted(xp, segment_ids)
        totals = _combined(xp, xp.take(data, indices, 0), segment_ids, num_segments.item(), "add")
        return _scaled(xp, totals, segment_ids, how)

    @op(type, f"data: T, {picks} -> output: T", host=True, **options)
    def implied(xp: Arrays, data: Array, indices: Array, segment_ids: Array) -> Array:
        return _reduced_in_order(xp, data, indices, segment_ids, how)

    @counted.gradient
    @implied.gradient
    def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
        data, indices, ids = op.inputs[:3]
        rows = (data.extents or (None,))[0] or raw.Shape(data)[0]
        if gradient_type:
            found = getattr(raw, gradient_type)(grad, indices, ids, rows)
        else:
            found = raw.UnsortedSegmentSum(raw.GatherV2(grad, ids, 0), indices, rows)
        return [found] + [None] * (len(op.inputs) - 1)

    if gradient_type:

        @op(gradient_type, f"grad: T, {picks}, output_dim0#: int32 -> output: T", **options)
        def backward(xp: Arrays, grad: Array, indices: Array, segment_ids: Array, output_dim0: Array) -> Array:
            xp.check(indices >= 0, "An index is negative")
            shares = xp.take(_scaled(xp, grad, segment_ids, how), segment_ids, 0)
            return _combined(xp, shares, indices, output_dim0.item(), "add")

        @backward.gradient
        def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
            return [getattr(raw, counted_type)(grad, *op.inputs[1:3], raw.Shape(op.inputs[0])[0]), None, None, None]


_sparse_op("SparseSegmentSum", "SparseSegmentSumWithNumSegments", None, "add")
_sparse_op("SparseSegmentMean", "SparseSegmentMeanWithNumSegments", "SparseSegmentMeanGrad", "mean")
_sparse_op("SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments", "SparseSegmentSqrtNGrad", "sqrtn")
