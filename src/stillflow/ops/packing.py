"""Joining tensors along an axis, and taking them apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_int, known_value
from stillflow.ops.shape_rules import (
    merge_extents,
    merged_inputs,
    normal_axis,
    with_rank,
)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """Indexes one axis. The Ellipsis keeps a lone string in its array."""
    return (*(slice(None),) * axis, key, ...)


def with_extent(shape: Any, axis: int, *extents: int | None) -> tuple[Any, ...]:
    """`shape` with `extents` in the place of the one at `axis`."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def _packed(op: Operation) -> Shape:
    shape = merged_inputs(op)
    if shape is None:
        return None
    axis = normal_axis(op.attrs["axis"], len(shape) + 1)
    return (*shape[:axis], len(op.inputs), *shape[axis:])


@op("Pack", "values: N*T -> output: T", shape=_packed)
def pack(xp: Arrays, values: list[Array], *, axis: int = 0) -> Array:
    if any(each.shape != values[0].shape for each in values):
        raise errors.invalid(f"Shapes of all inputs must match, but they are {[each.shape for each in values]}.")
    axis = normal_axis(axis, values[0].ndim + 1)
    key = along(axis, None)
    return xp.concatenate([each[key] for each in values], axis)


@pack.gradient
def _pack_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    return raw.Unpack(grad, num=len(op.inputs), axis=op.attrs["axis"])


@op("ParallelConcat", "values: N*T -> output: T", shape=lambda op: op.attrs["shape"].extents)
def parallel_concat(xp: Arrays, values: list[Array], *, shape: TensorShape) -> Array:
    return xp.concatenate(values, 0)


def _unpacked(op: Operation) -> list[Shape]:
    shape = op.inputs[0].extents
    if shape is not None:
        axis = normal_axis(op.attrs["axis"], len(shape))
        merge_extents(shape[axis], len(op.outputs))
        shape = with_extent(shape, axis)
    return [shape] * len(op.outputs)


@op("Unpack", "value: T -> output: num*T", shape=_unpacked)
def unpack(xp: Arrays, value: Array, *, num: int, axis: int = 0) -> list[Array]:
    axis = normal_axis(axis, value.ndim)
    merge_extents(value.shape[axis], num)
    return [value[along(axis, index)] for index in range(num)]


def or_zeros(grads: Sequence[Any], outputs: Sequence[Tensor]) -> list[Any]:
    return [raw.ZerosLike(output) if grad is None else grad for grad, output in zip(grads, outputs)]


@unpack.gradient
def _unpack_gradient(op: Operation, *grads: Tensor) -> Tensor:
    return raw.Pack(or_zeros(grads, op.outputs), axis=op.attrs["axis"])


def _joined(values: Sequence[Tensor], axis_input: Tensor) -> Shape:
    with_rank(axis_input.extents, 0)
    rank = next((len(each.extents) for each in values if each.extents is not None), None)
    axis = known_int(axis_input)
    if rank == 0:
        raise ValueError("Scalars have no axis to join along; tf.stack makes a vector of them.")
    if rank is None or axis is None:
        return None if rank is None else (None,) * rank
    axis = normal_axis(axis, rank)
    shapes = [with_rank(each.extents, rank) for each in values]
    lengths = [shape[axis] for shape in shapes]
    others: Any = reduce(merge, (with_extent(shape, axis, None) for shape in shapes))  # type: ignore[arg-type]
    return with_extent(others, axis, None if None in lengths else sum(lengths))


@op(
    "ConcatV2",
    "values: N*T, axis!: Tidx=int32 -> output: T",
    shape=lambda op: _joined(op.inputs[:-1], op.inputs[-1]),
    types={"Tidx": dtypes.INDICES},
)
def concat(xp: Arrays, values: list[Array], axis: Array) -> Array:
    return xp.concatenate(values, normal_axis(axis, values[0].ndim))


@op("Concat", "concat_dim!: int32, values: N*T -> output: T", shape=lambda op: _joined(op.inputs[1:], op.inputs[0]))
def legacy_concat(xp: Arrays, concat_dim: Array, values: list[Array]) -> Array:
    return concat(xp, values, concat_dim)


def _split_rows(grad: IndexedSlices, values: Sequence[Tensor]) -> list[Any]:
    parts: list[Any] = []
    first = raw.Cast(0, DstT=grad.indices.dtype)
    for value in values:
        shape = raw.Shape(value, out_type=grad.indices.dtype)
        past = first + shape[0]
        is_inside = (grad.indices >= first) & (grad.indices < past)
        if value.op.type in ("StridedSlice", "Slice"):
            # A slice's gradient is dense anyway, and this needs no shape that depends on the data.
            places = raw.Select(is_inside, grad.indices - first, raw.ZerosLike(grad.indices) - 1)
            parts.append(raw.UnsortedSegmentSum(grad.values, places, shape[0]))
        else:
            inside = raw.Where(is_inside)[:, 0]
            rows, indices = (raw.GatherV2(each, inside, 0) for each in (grad.values, grad.indices))
            parts.append(IndexedSlices(rows, indices - first, shape))
        first = past
    return parts


def _concat_gradient(grad: Any, values: Sequence[Tensor], axis_input: Tensor, joined: Shape) -> list[Any]:
    """Rows stay rows, because optimizers treat a sparse gradient differently."""
    axis: Any = known_int(axis_input)
    if axis is not None and joined is not None:
        axis = normal_axis(axis, len(joined))
    if axis is None:
        axis = raw.Cast(axis_input, DstT=dtypes.int32)
    elif isinstance(grad, IndexedSlices) and axis == 0:
        return _split_rows(grad, values)
    lengths = [
        raw.Shape(each)[axis]
        if isinstance(axis, Tensor) or not each.extents or each.extents[axis] is None
        else each.extents[axis]
        for each in values
    ]
    sizes = convert_to_tensor(lengths, dtypes.int32)
    if isinstance(grad, IndexedSlices) and isinstance(axis, int) and axis > 0:
        parts = raw.SplitV(grad.values, sizes, axis, num_split=len(values))
        return [IndexedSlices(part, grad.indices, raw.Shape(each)) for part, each in zip(parts, values)]
    parts = raw.SplitV(grad, sizes, axis, num_split=len(values))
    for part, each in zip(parts, values):
        part.set_shape(each.extents)
    return parts


concat.gradient(lambda op, grad: [*_concat_gradient(grad, op.inputs[:-1], op.inputs[-1], op.outputs[0].extents), None])
legacy_concat.gradient(
    lambda op, grad: [None, *_concat_gradient(grad, op.inputs[1:], op.inputs[0], op.outputs[0].extents)]
)


@op(
    "ConcatOffset",
    "concat_dim!: int32, shape#: N*int32 -> offset: N*int32",
    shape=lambda op: [each.extents for each in op.inputs[1:]],
    differentiable=False,
)
def concat_offset(xp: Arrays, concat_dim: Array, shape: list[Array]) -> list[Array]:
    axis = normal_axis(concat_dim, len(shape[0]))
    others = [with_extent(each.tolist(), axis, 0) for each in shape]
    if any(each != others[0] for each in others):
        raise errors.invalid(f"The shapes {[each.tolist() for each in shape]} may differ only along axis {axis}.")
    starts = accumulate((each.tolist()[axis] for each in shape[:-1]), initial=0)
    return [xp.sizes([start * (at == axis) for at in range(len(shape[0]))], np.int32) for start in starts]


def _equal_sizes(extent: int | None, count: int) -> list[Any]:
    if count < 1 or (extent or 0) % count:
        raise ValueError(f"Dimension size must be evenly divisible by {count} but is {extent}")
    return [extent and extent // count] * count


def _given_sizes(extent: int | None, sizes: list[int]) -> list[Any]:
    """One size may be -1, for the rest."""
    rest = None if extent is None else extent - sum(size for size in sizes if size >= 0)
    if (
        sizes.count(-1) > 1
        or any(size < -1 for size in sizes)
        or (rest is not None and (rest < 0 if -1 in sizes else rest != 0))
    ):
        raise ValueError(f"The sizes {sizes} must add up to the extent {extent}; one may be -1 for the rest")
    return [rest if size == -1 else size for size in sizes]


def _part_shapes(op: Operation, value: Tensor, axis_input: Tensor, sizes: Callable[[Any], list[Any]]) -> list[Shape]:
    shape, axis = value.extents, known_int(axis_input)
    if shape is None or axis is None:
        return [None if shape is None else (None,) * len(shape)] * len(op.outputs)
    axis = normal_axis(axis, len(shape))
    return [with_extent(shape, axis, size) for size in sizes(shape[axis])]


def _split_shapes(op: Operation) -> list[Shape]:
    return _part_shapes(op, op.inputs[1], op.inputs[0], lambda extent: _equal_sizes(extent, len(op.outputs)))


def _split_v_shapes(op: Operation) -> list[Shape]:
    merge(op.inputs[1].extents, (len(op.outputs),))
    given = known_value(op.inputs[1])

    def sizes(extent: int | None) -> list[Any]:
        return [None] * len(op.outputs) if given is None else _given_sizes(extent, given.tolist())

    return _part_shapes(op, op.inputs[0], op.inputs[2], sizes)


def _cut(value: Array, axis: int, sizes: list[int]) -> list[Array]:
    return [value[along(axis, slice(*ends))] for ends in pairwise(accumulate(sizes, initial=0))]


@op("Split", "split_dim!: int32, value: T -> output: num_split*T", shape=_split_shapes)
def split(xp: Arrays, split_dim: Array, value: Array, *, num_split: int) -> list[Array]:
    axis = normal_axis(split_dim, value.ndim)
    return _cut(value, axis, _equal_sizes(value.shape[axis], num_split))


@op("SplitV", "value: T, size_splits#: Tlen=int64, split_dim!: int32 -> output: num_split*T", shape=_split_v_shapes)
def split_v(xp: Arrays, value: Array, size_splits: Array, split_dim: Array, *, num_split: int) -> list[Array]:
    merge(size_splits.shape, (num_split,))
    axis = normal_axis(split_dim, value.ndim)
    return _cut(value, axis, _given_sizes(value.shape[axis], size_splits.tolist()))


def _rejoined(op: Operation, grads: Sequence[Any], axis: Tensor) -> Any:
    return raw.ConcatV2(or_zeros(grads, op.outputs), axis) if len(grads) > 1 else grads[0]


split.gradient(lambda op, *grads: [None, _rejoined(op, grads, op.inputs[0])])
split_v.gradient(lambda op, *grads: [_rejoined(op, grads, op.inputs[2]), None, None])
