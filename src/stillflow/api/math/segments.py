"""Reductions over groups of rows."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import elementwise
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Row i is the sum of the rows of `data` whose id is i, or 0 if there is none. The ids are a sorted vector."""
    return raw.SegmentSum(data, segment_ids, name=name)


def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Row i is the mean of the rows of `data` whose id is i, or 0 if there is none. The ids are a sorted vector."""
    return raw.SegmentMean(data, segment_ids, name=name)


def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Row i is the product of the rows of `data` whose id is i, or 1 if there is none. The ids are a sorted vector."""
    return raw.SegmentProd(data, segment_ids, name=name)


def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Row i is the maximum of the rows of `data` whose id is i, or 0 if there is none. The ids are a sorted vector."""
    return raw.SegmentMax(data, segment_ids, name=name)


def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """Row i is the minimum of the rows of `data` whose id is i, or 0 if there is none. The ids are a sorted vector."""
    return raw.SegmentMin(data, segment_ids, name=name)


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`num_segments` rows: row i is the sum of the slices of `data` whose id is i, or 0.

    The ids have the shape of the first axes of `data`, and come in any order. Negative ones are skipped.
    """
    return raw.UnsortedSegmentSum(data, segment_ids, num_segments, name=name)


def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`num_segments` rows: row i is the product of the slices of `data` whose id is i, or 1.

    The ids have the shape of the first axes of `data`, and come in any order. Negative ones are skipped.
    """
    return raw.UnsortedSegmentProd(data, segment_ids, num_segments, name=name)


def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`num_segments` rows: row i is the maximum of the slices of `data` whose id is i, or the dtype's lowest value.

    The ids have the shape of the first axes of `data`, and come in any order. Negative ones are skipped.
    """
    return raw.UnsortedSegmentMax(data, segment_ids, num_segments, name=name)


def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`num_segments` rows: row i is the minimum of the slices of `data` whose id is i, or the dtype's highest value.

    The ids have the shape of the first axes of `data`, and come in any order. Negative ones are skipped.
    """
    return raw.UnsortedSegmentMin(data, segment_ids, num_segments, name=name)


def _sparse(op_type: str, inputs: list[TensorLike], num_segments: IntLike | None, name: str | None) -> Tensor:
    if num_segments is None:
        return getattr(raw, op_type)(*inputs, name=name)
    return getattr(raw, op_type + "WithNumSegments")(*inputs, num_segments, name=name)


def sparse_segment_sum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: IntLike | None = None,
) -> Tensor:
    """`segment_sum` of the rows of `data` that `indices` picks. `num_segments` fixes the number of rows given back."""
    return _sparse("SparseSegmentSum", [data, indices, segment_ids], num_segments, name)


def sparse_segment_mean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: IntLike | None = None,
) -> Tensor:
    """`segment_mean` of the rows of `data` that `indices` picks. `num_segments` fixes the number of rows given back."""
    return _sparse("SparseSegmentMean", [data, indices, segment_ids], num_segments, name)


def sparse_segment_sqrt_n(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: IntLike | None = None,
) -> Tensor:
    """`sparse_segment_sum`, with each sum divided by the square root of its number of rows."""
    return _sparse("SparseSegmentSqrtN", [data, indices, segment_ids], num_segments, name)


def _sums_and_sizes(data: Any, ids: Any, count: Any) -> tuple[Tensor, Tensor]:
    data, ids = convert_to_tensor(data), convert_to_tensor(ids)
    sizes = unsorted_segment_sum(creation.ones(shaping.shape(ids), data.dtype), ids, count)
    sizes = elementwise.maximum(shaping.reshape(sizes, [count] + [1] * (len(data.shape) - len(ids.shape))), 1)
    return unsorted_segment_sum(data, ids, count), sizes


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`unsorted_segment_sum`, with each sum divided by its number of slices. An empty segment gives 0."""
    with name_scope(name, "UnsortedSegmentMean"):
        sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
        return sums / sizes


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """`unsorted_segment_sum`, with each row divided by `sqrt(n)` for the n slices in it."""
    with name_scope(name, "UnsortedSegmentSqrtN"):
        sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
        return sums / elementwise.sqrt(sizes)
