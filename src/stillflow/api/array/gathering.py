"""Picking and placing elements by index or by mask."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array import creation, packing, shaping
from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value
from stillflow.ops.shape_rules import normal_axis


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: IntLike | None = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`, whose place in the shape is taken by the shape of `indices`.

    The first `batch_dims` axes of both are paired. Indices are always checked, whatever `validate_indices` says.
    """
    axis = batch_dims if axis is None else axis
    if hasattr(params, "sparse_read") and constant_value(axis) == 0 and not batch_dims:
        return params.sparse_read(indices, name=name)
    return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    """`gather` for each batch entry: all axes of `indices` but the last are paired with the first ones of `params`."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices, params = convert_to_tensor(indices, name="indices"), convert_to_tensor(params, name="params")
        if not indices.extents:
            raise ValueError("batch_gather needs indices of a known rank, 1 or more; call set_shape on them.")
        return gather(params, indices, batch_dims=len(indices.extents) - 1)


def gather_nd(params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: IntLike = 0) -> Tensor:
    """The elements or slices of `params` whose coordinates lie along the last axis of `indices`.

    Indices of shape [..., k] give [..., *params.shape[batch_dims + k:]].
    """
    batch_dims = operator.index(np.reshape(constant_value(batch_dims), ()))
    if batch_dims == 0:
        if hasattr(params, "gather_nd"):
            return params.gather_nd(indices, name=name)
        return raw.GatherNd(params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        indices, params = convert_to_tensor(indices, name="indices"), convert_to_tensor(params, name="params")
        if batch_dims < 0 or any(t.extents is not None and batch_dims >= len(t.extents) for t in (indices, params)):
            raise ValueError(f"batch_dims must be at least 0 and below the ranks of both inputs, not {batch_dims}.")
        # Each index gains its own position in the batch as leading coordinates.
        shape = shaping.shape(indices, out_type=indices.dtype)
        column = packing.concat([shape[:-1], [1]], 0)
        axes = creation.range(shaping.rank(indices))
        coordinates = []
        for axis in range(batch_dims):
            along_axis = 1 - 2 * raw.Cast(raw.Equal(axes, axis), DstT=dtypes.int32)
            coordinates.append(raw.BroadcastTo(raw.Reshape(creation.range(shape[axis]), along_axis), column))
            coordinates[-1].set_shape(indices.shape[:-1].concatenate([1]))
        return raw.GatherNd(params, packing.concat([*coordinates, indices], -1))


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates along the last axis of `indices`. Repeats add up."""
    return raw.ScatterNd(indices, updates, shape, name=name)


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """Deals the slices of `data` into `num_partitions` tensors by their numbers in `partitions`, in order."""
    return raw.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None) -> Tensor:
    """Merges tensors so that row `indices[m][i]` of the result is `data[m][i]`. The last of equal indices wins."""
    return raw.DynamicStitch(indices, data, name=name)


def _where(op_type: str, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("tf.where takes both x and y, to choose between them, or neither, to list coordinates.")
    if x is not None:
        return getattr(raw, op_type)(condition, x, y, name=name)
    with name_scope(name, "Where", [condition]) as scope:
        return raw.Where(convert_to_tensor(condition, name="condition"), name=scope)


def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; without them, the int64 coordinates [count, rank] of what is true.

    Nothing is broadcast, except that a scalar condition picks a whole tensor and a vector picks rows. See `where_v2`.
    """
    return _where("Select", condition, x, y, name)


def where_v2(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere, all three broadcast as in NumPy.

    Without `x` and `y`, the int64 coordinates [count, rank] of what is true.
    """
    return _where("SelectV2", condition, x, y, name)


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """`tensor[mask]`: the slices where `mask` is true. The axes that it covers, from `axis` on, become one."""
    with name_scope(name, values=[tensor, mask]):
        tensor, mask = convert_to_tensor(tensor, name="tensor"), convert_to_tensor(mask, name="mask")
        if not mask.extents:
            raise ValueError("The mask's rank must be known, and 1 or more; mask.set_shape([None]) is enough.")
        first = axis or 0
        static, past = tensor.shape, first + len(mask.extents)
        static[first:past].assert_is_compatible_with(mask.shape)
        count = raw.Prod(shaping.shape(tensor)[first:past], [0])
        merged = packing.concat([shaping.shape(tensor)[:first], [count], shaping.shape(tensor)[past:]], 0)
        rows = shaping.reshape(tensor, merged)
        rows.set_shape(static[:first].concatenate([static[first:past].num_elements()]).concatenate(static[past:]))
        return gather(rows, shaping.squeeze(where(shaping.reshape(mask, [-1])), [1]), axis=first)


def sparse_mask(a: IndexedSlices, mask_indices: TensorLike, name: str | None = None) -> IndexedSlices:
    """`a` without the rows whose indices are among `mask_indices`."""
    with name_scope(name, "sparse_mask", [a, mask_indices]) as scope:
        kept, positions = raw.ListDiff(a.indices, mask_indices)
        return IndexedSlices(gather(a.values, positions, name=scope), kept, a.dense_shape)


def repeat(input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None) -> Tensor:
    """As `np.repeat`: repeats each slice along `axis` by one count or by its own. With no axis it flattens first."""
    if axis is None:
        input, axis = shaping.reshape(input, [-1]), 0
    with name_scope(name, "Repeat", [input, repeats]):
        data = convert_to_tensor(input, name="data")
        counts = convert_to_tensor(repeats, name="repeats", preferred_dtype=dtypes.int32)
        if not counts.dtype.is_integer:
            raise TypeError(f"repeats must be integers, not {counts.dtype.name}.")
        counts.shape.with_rank_at_most(1)
        data = packing.stack([data]) if data.extents == () else data
        if data.extents is not None:
            axis = normal_axis(axis, len(data.extents))
        length = shaping.shape(data)[axis]
        each = raw.BroadcastTo(raw.Cast(counts, DstT=dtypes.int32), [length])
        ends = shaping.expand_dims(raw.Cumsum(each, 0), 0)
        positions = shaping.expand_dims(creation.range(raw.Sum(each, 0)), 0)
        return gather(data, raw.UpperBound(ends, positions)[0], axis=axis)


def unique(x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A vector's distinct values `y`, in order of first appearance, and `idx` such that `y[idx]` is `x`."""
    return raw.Unique(x, out_idx=out_idx, name=name)


def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`unique`'s `y` and `idx`, and `count`: how often each of `y` occurs."""
    return raw.UniqueWithCounts(x, out_idx=out_idx, name=name)


def setdiff1d(
    x: TensorLike, y: TensorLike, index_dtype: DTypeLike = dtypes.int32, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The elements of the vector `x` that are not in `y`, with order and repeats kept, and their positions in `x`."""
    return raw.ListDiff(x, y, out_idx=index_dtype, name=name)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each of `values` would be inserted in its row of `sorted_sequence`, along the last axis.

    `side` puts it to the "left" or "right" of equal elements. The result has the shape of `values`.
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    widths = [shaping.shape(each)[-1] for each in (sorted_sequence, values)]
    matrices = [shaping.reshape(each, [-1, width]) for each, width in zip((sorted_sequence, values), widths)]
    found = (raw.LowerBound if side == "left" else raw.UpperBound)(*matrices, out_type=out_type, name=name)
    return shaping.reshape(found, shaping.shape(values))
