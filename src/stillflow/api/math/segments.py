"""Reductions over groups of rows."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import elementwise
from stillflow.api.math.elementwise import Builder, named
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _sorted(reduction: str) -> Builder:
    def function(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return getattr(raw, "Segment" + reduction)(data, segment_ids, name=name)

    return named(function, "segment_" + reduction.lower())


def _unsorted(reduction: str) -> Builder:
    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return getattr(raw, "UnsortedSegment" + reduction)(data, segment_ids, num_segments, name=name)

    return named(function, "unsorted_segment_" + reduction.lower())


def _sparse(op_type: str, called: str) -> Builder:
    def function(
        data: Any, indices: Any, segment_ids: Any, name: str | None = None, num_segments: Any = None
    ) -> Tensor:
        if num_segments is None:
            return getattr(raw, op_type)(data, indices, segment_ids, name=name)
        return getattr(raw, op_type + "WithNumSegments")(data, indices, segment_ids, num_segments, name=name)

    return named(function, called)


segment_sum, segment_mean, segment_prod, segment_max, segment_min = map(_sorted, ("Sum", "Mean", "Prod", "Max", "Min"))
unsorted_segment_sum = _unsorted("Sum")
unsorted_segment_prod = _unsorted("Prod")
unsorted_segment_max = _unsorted("Max")
unsorted_segment_min = _unsorted("Min")
sparse_segment_sum = _sparse("SparseSegmentSum", "sparse_segment_sum")
sparse_segment_mean = _sparse("SparseSegmentMean", "sparse_segment_mean")
sparse_segment_sqrt_n = _sparse("SparseSegmentSqrtN", "sparse_segment_sqrt_n")


def _sums_and_sizes(data: Any, ids: Any, count: Any) -> tuple[Tensor, Tensor]:
    data, ids = convert_to_tensor(data), convert_to_tensor(ids)
    sizes = unsorted_segment_sum(creation.ones(shaping.shape(ids), data.dtype), ids, count)
    sizes = elementwise.maximum(shaping.reshape(sizes, [count] + [1] * (len(data.shape) - len(ids.shape))), 1)
    return unsorted_segment_sum(data, ids, count), sizes


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "UnsortedSegmentMean"):
        sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
        return sums / sizes


def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "UnsortedSegmentSqrtN"):
        sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
        return sums / elementwise.sqrt(sizes)
