"""Counting values into bins, and pairs of classes into a table."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import clipping, elementwise, reductions, weighting
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def bincount(
    arr: Any, weights: Any = None, minlength: Any = None, maxlength: Any = None, dtype: Any = dtypes.int32
) -> Tensor:
    with name_scope("bincount", values=[arr]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        has_values = elementwise.cast(reductions.reduce_prod(shaping.shape(arr)) > 0, dtypes.int32)
        size = has_values * (reductions.reduce_max(arr) + 1)
        if minlength is not None:
            size = elementwise.maximum(convert_to_tensor(minlength, dtypes.int32, "minlength"), size)
        if maxlength is not None:
            size = elementwise.minimum(convert_to_tensor(maxlength, dtypes.int32, "maxlength"), size)
        if weights is None:
            return raw.Bincount(arr, size, constant([], dtype))
        return raw.UnsortedSegmentSum(convert_to_tensor(weights, name="weights"), arr, size)


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    with name_scope(name, "histogram_fixed_width", [values, value_range, nbins]) as name:
        return raw.HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Each value's bin. As in TensorFlow, the bins are int32 whatever `dtype` says."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values, name="values")
        value_range = convert_to_tensor(value_range, values.dtype, "value_range")
        fractions = (values - value_range[0]) / (value_range[1] - value_range[0])
        count = elementwise.cast(nbins, fractions.dtype)
        return elementwise.cast(
            clipping.clip_by_value(elementwise.floor(count * fractions), 0, count - 1), dtypes.int32
        )


def bucketize(input: Any, boundaries: Any, name: str | None = None) -> Tensor:
    return raw.Bucketize(input, boundaries=boundaries, name=name)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """The scatter refuses a class that is negative or past `num_classes`."""
    with name_scope(name, "confusion_matrix", [predictions, labels, num_classes, weights]):
        pair = [elementwise.cast(x, dtypes.int64) for x in weighting.remove_squeezable_dimensions(labels, predictions)]
        cells = packing.stack(pair, 1)
        size = reductions.reduce_max(cells) + 1 if num_classes is None else elementwise.cast(num_classes, dtypes.int64)
        counts = creation.ones_like(pair[0], dtype) if weights is None else elementwise.cast(weights, dtype)
        return gathering.scatter_nd(cells, counts, packing.stack([size, size]))
