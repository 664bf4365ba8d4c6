"""Picking and placing elements by index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.filling import zeros
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_int, known_shape, known_value
from stillflow.ops.packing import or_zeros
from stillflow.ops.shape_rules import (
    normal_axis,
)
from stillflow.ops.shaping import reshape_like

_FEW_COORDINATES = 2048
_INDEX_TYPES = {"Tindices": dtypes.INDICES}


def _gather_axes(params: Any, indices: Any, axis: Any, batch_dims: int) -> tuple[int, int]:
    """The axis and the number of batch axes, counted from the front, from the two shapes."""
    batch = batch_dims + len(indices) if batch_dims < 0 else batch_dims
    axis = normal_axis(axis, len(params))
    if not 0 <= batch <= min(axis, len(indices)):
        raise ValueError(f"batch_dims ({batch_dims}) cannot exceed the axis ({axis}) or the rank of the indices")
    merge(params[:batch], indices[:batch])
    return axis, batch


def _gathered(op: Operation) -> Shape:
    params, indices = op.inputs[0].extents, op.inputs[1].extents
    axis, batch = 0 if op.type == "Gather" else known_int(op.inputs[2]), op.attrs.get("batch_dims", 0)
    if params is None or indices is None:
        return None
    if axis is None:
        return (None,) * (len(params) - 1 + len(indices[batch:]))
    axis, batch = _gather_axes(params, indices, axis, batch)
    return params[:axis] + indices[batch:] + params[axis + 1 :]


@op(
    "GatherV2",
    "params: Tparams, indices: Tindices, axis!: Taxis -> output: Tparams",
    shape=_gathered,
    types=_INDEX_TYPES,
)
def gather(xp: Arrays, params: Array, indices: Array, axis: Array, *, batch_dims: int = 0) -> Array:
    if not batch_dims:
        return xp.take(params, indices, normal_axis(axis, params.ndim))
    shape = params.shape
    axis, batch = _gather_axes(shape, indices.shape, axis, batch_dims)
    count, outer, extent = math.prod(shape[:batch]), math.prod(shape[batch:axis]), shape[axis]
    xp.check((indices >= 0) & (indices < extent), f"An index is not in [0, {extent}).")
    firsts = xp.reshape(xp.arange(count * outer, indices.dtype), (count, outer, 1)) * extent
    rows = xp.reshape(indices, [count, 1, math.prod(indices.shape[batch:])]) + firsts
    picked = xp.take(xp.reshape(params, [count * outer * extent, *shape[axis + 1 :]]), rows, 0)
    return xp.reshape(picked, shape[:axis] + indices.shape[batch:] + shape[axis + 1 :])


@op("Gather", "params: Tparams, indices: Tindices -> output: Tparams", shape=_gathered, types=_INDEX_TYPES)
def legacy_gather(xp: Arrays, params: Array, indices: Array, *, validate_indices: bool = True) -> Array:
    return xp.take(params, indices, normal_axis(0, params.ndim))


def _as_rows(grad: Any, params: Tensor, indices: Tensor) -> IndexedSlices:
    shape = convert_to_tensor(shape_argument(params), dtypes.int32)
    if indices.extents is not None and len(indices.extents) == 1:
        return IndexedSlices(convert_to_tensor(grad), indices, shape)
    row: Any = params.extents and params.extents[1:]
    if is_static(row) and 0 not in row:
        values = raw.Reshape(grad, [-1, *row])
    else:
        values = raw.Reshape(grad, raw.ConcatV2([raw.Pack([raw.Size(indices)]), shape[1:]], 0))
    return IndexedSlices(values, raw.Reshape(indices, [-1]), shape)


@legacy_gather.gradient
def _legacy_gather_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [_as_rows(grad, *op.inputs), None]


@gather.gradient
def _gather_gradient(op: Operation, grad: Tensor) -> list[Any]:
    params, indices, axis = op.inputs
    if known_int(axis) == 0:
        return [_as_rows(grad, params, indices), None, None]
    # Numbers the slices that the op chooses from, gathers those numbers likewise, and sums the gradient by them.
    shape = raw.Shape(params)
    last = raw.Cast(axis, DstT=dtypes.int32) % raw.Rank(params)
    leading = shape[: last + 1]
    count = raw.Prod(leading, 0)
    numbers = raw.Reshape(raw.Range(0, count, 1), leading)
    chosen = raw.GatherV2(numbers, indices, last, batch_dims=op.attrs["batch_dims"])
    return [reshape_like(raw.UnsortedSegmentSum(grad, chosen, count), params), None, None]


def slices_shape(shape: Shape, indices: Shape) -> Shape:
    """The shape of the slices of a tensor that rows of coordinates stand for."""
    if indices == ():
        raise ValueError("The indices must be at least a vector")
    if shape is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(shape):
        raise ValueError(f"Indices with {indices[-1]} coordinates cannot index a tensor of rank {len(shape)}")
    return indices[:-1] + shape[indices[-1] :]


def few_places(indices: Array, shape: Sequence[int]) -> Array | None:
    """The flat places of a short matrix of valid coordinates, in one call. None for anything else."""
    is_few = type(indices) is np.ndarray and indices.ndim == 2 and 0 < indices.size <= _FEW_COORDINATES
    if is_few and set(map(type, shape)) == {int}:
        with suppress(ValueError):
            return np.ravel_multi_index(tuple(indices.T), shape)
    return None


def row_numbers(xp: Arrays, indices: Array, shape: Sequence[int]) -> tuple[Array, tuple[int, ...]]:
    """Checked coordinates as a vector of row numbers, and `shape` with the indexed axes merged into rows."""
    slices_shape(tuple(shape), indices.shape)
    depth = int(indices.shape[-1])
    if (rows := few_places(indices, shape[:depth])) is not None:
        return rows, (math.prod(shape[:depth]), *shape[depth:])
    coordinates = xp.cast(xp.reshape(indices, [math.prod(indices.shape[:-1]), depth]), np.int64)
    inside = (coordinates >= 0) & (coordinates < xp.sizes(shape[:depth], np.int64))
    xp.check(inside, f"A row of the indices does not index into the shape {list(shape)}.")
    steps = xp.sizes([math.prod(shape[axis + 1 : depth]) for axis in range(depth)], np.int64)
    return xp.sum(coordinates * steps, (1,)), (math.prod(shape[:depth]), *shape[depth:])


@op(
    "GatherNd",
    "params: Tparams, indices: Tindices -> output: Tparams",
    shape=lambda op: slices_shape(op.inputs[0].extents, op.inputs[1].extents),
    types=_INDEX_TYPES,
)
def gather_nd(xp: Arrays, params: Array, indices: Array) -> Array:
    rows, merged = row_numbers(xp, indices, params.shape)
    return xp.take(xp.reshape(params, merged), xp.reshape(rows, indices.shape[:-1]), 0)


@gather_nd.gradient
def _gather_nd_gradient(op: Operation, grad: Tensor) -> list[Any]:
    params, indices = op.inputs
    if indices.extents is not None and indices.extents[1:] == (1,):
        return [_as_rows(grad, params, raw.Reshape(indices, [-1])), None]
    return [raw.ScatterNd(indices, grad, raw.Shape(params, out_type=indices.dtype)), None]


def scatter_slices(xp: Arrays, tensor: Array, indices: Array, updates: Array, combine: str) -> Array:
    merge(updates.shape, slices_shape(tensor.shape, indices.shape))
    rows, merged = row_numbers(xp, indices, tensor.shape)
    changed = xp.scatter(xp.reshape(tensor, merged), rows, xp.reshape(updates, rows.shape + merged[1:]), combine)
    return xp.reshape(changed, tensor.shape)


def scattered_shape(shape: Shape, indices: Tensor, updates: Tensor) -> Shape:
    """`shape`, once it is checked that the updates fit into a tensor of it."""
    if 0 in (shape or ()) and is_static(updates.extents) and 0 not in (updates.extents or ()):
        raise ValueError("An empty tensor has no place for updates")
    merge(updates.extents, slices_shape(shape, indices.extents))
    return shape


@op(
    "ScatterNd",
    "indices: Tindices, updates: T, shape#: Tindices -> output: T",
    shape=lambda op: scattered_shape(known_shape(op.inputs[2]), *op.inputs[:2]),
    types=_INDEX_TYPES,
)
def scatter_nd(xp: Arrays, indices: Array, updates: Array, shape: Array) -> Array:
    combine = "maximum" if updates.dtype.kind == "b" else "add"
    return scatter_slices(xp, zeros(xp, shape.tolist(), updates.dtype), indices, updates, combine)


scatter_nd.gradient(lambda op, grad: [None, raw.GatherNd(grad, op.inputs[0]), None])


def _tensor_scatter(op_type: str, first: str, combine: str, negated: bool = False) -> None:
    @op(
        op_type,
        f"{first}: T, indices: Tindices, updates: T -> output: T",
        shape=lambda op: scattered_shape(op.inputs[0].extents, *op.inputs[1:]),
        types=_INDEX_TYPES,
    )
    def kernel(xp: Arrays, tensor: Array, indices: Array, updates: Array) -> Array:
        return scatter_slices(xp, tensor, indices, -updates if negated else updates, combine)

    @kernel.gradient
    def gradient(op: Operation, grad: Tensor) -> list[Any]:
        _, indices, updates = op.inputs
        picked = raw.GatherNd(grad, indices)
        kept = raw.TensorScatterUpdate(grad, indices, raw.ZerosLike(updates)) if combine == "replace" else grad
        return [kept, None, -picked if negated else picked]


_tensor_scatter("TensorScatterUpdate", "tensor", "replace")
_tensor_scatter("TensorScatterAdd", "tensor", "add")
_tensor_scatter("TensorScatterSub", "tensor", "add", negated=True)
_tensor_scatter("ScatterNdNonAliasingAdd", "input", "add")


def _row_shape(data: Shape, indices: Shape) -> Any:
    """What follows the shape of the indices in that of the data."""
    if data is None or indices is None:
        return None
    merge(data[: len(indices)], indices)
    return data[len(indices) :]


def _stitched_length(indices: Sequence[Any]) -> int:
    return max(int(each.max(initial=-1)) for each in indices) + 1


def _stitched(op: Operation) -> Shape:
    indices, data = op.inputs[: op.attrs["N"]], op.inputs[op.attrs["N"] :]
    row = reduce(merge, (_row_shape(each.extents, where.extents) for each, where in zip(data, indices)))
    known = [known_value(each) for each in indices]
    return None if row is None else (None if any(each is None for each in known) else _stitched_length(known), *row)


_STITCH = "indices!: N*int32, data: N*T -> merged: T"


@op("DynamicStitch", _STITCH, shape=_stitched)
def dynamic_stitch(xp: Arrays, indices: list[Array], data: list[Array]) -> Array:
    row = reduce(merge, (_row_shape(each.shape, where.shape) for each, where in zip(data, indices)))
    rows = xp.concatenate([xp.reshape(each, (where.size, *row)) for each, where in zip(data, indices)], 0)
    places = np.concatenate([each.reshape(-1) for each in indices])
    return xp.scatter(zeros(xp, (_stitched_length([places]), *row), rows.dtype), places, rows, "replace")


@dynamic_stitch.gradient
@op("ParallelDynamicStitch", _STITCH, shape=_stitched)(dynamic_stitch.kernel).gradient
def _stitch_gradient(op: Operation, grad: Tensor) -> list[Any]:
    indices, dense = op.inputs[: op.attrs["N"]], convert_to_tensor(grad)
    return [None] * len(indices) + [raw.GatherV2(dense, each, 0) for each in indices]


def _partitioned(op: Operation) -> list[Shape]:
    row = _row_shape(op.inputs[0].extents, op.inputs[1].extents)
    return [None if row is None else (None, *row)] * len(op.outputs)


@op("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions*T", shape=_partitioned, host=True)
def dynamic_partition(xp: Arrays, data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    rows, owners = data.reshape(partitions.size, *_row_shape(data.shape, partitions.shape)), partitions.reshape(-1)
    xp.check((owners >= 0) & (owners < num_partitions), f"A partition is not in [0, {num_partitions}).")
    return [rows.compress(owners == part, 0) for part in range(num_partitions)]


@dynamic_partition.gradient
def _partition_gradient(op: Operation, *grads: Tensor) -> list[Any]:
    data, partitions = op.inputs
    numbers = raw.Reshape(raw.Range(0, raw.Size(partitions), 1), raw.Shape(partitions))
    places = raw.DynamicPartition(numbers, partitions, num_partitions=len(grads))
    return [reshape_like(raw.DynamicStitch(places, or_zeros(grads, op.outputs)), data), None]
