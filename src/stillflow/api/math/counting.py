"""Counting values into bins, and pairs of classes into a table."""

from __future__ import annotations

from collections.abc import Sequence

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import clipping, elementwise, reductions, weighting
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: IntLike | None = None,
    maxlength: IntLike | None = None,
    dtype: DTypeLike = dtypes.int32,
) -> Tensor:
    """A vector whose element i counts the i's in the int32 tensor `arr`, or adds up their `weights`.

    Its length is `max(arr) + 1`, kept between `minlength` and `maxlength`.
    """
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
    values: TensorLike,
    value_range: TensorLike,
    nbins: IntLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Counts the values in `nbins` equal bins over [low, high]. Those outside go to the first or the last bin."""
    with name_scope(name, "histogram_fixed_width", [values, value_range, nbins]) as name:
        return raw.HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: IntLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Each value's bin in `histogram_fixed_width`. As in TensorFlow, the bins are int32 whatever `dtype` says."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values, name="values")
        value_range = convert_to_tensor(value_range, values.dtype, "value_range")
        fractions = (values - value_range[0]) / (value_range[1] - value_range[0])
        count = elementwise.cast(nbins, fractions.dtype)
        return elementwise.cast(
            clipping.clip_by_value(elementwise.floor(count * fractions), 0, count - 1), dtypes.int32
        )


def bucketize(input: TensorLike, boundaries: Sequence[float], name: str | None = None) -> Tensor:
    """For each element, how many of the sorted `boundaries` are at or below it, as int32."""
    return raw.Bucketize(input, boundaries=boundaries, name=name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: IntLike | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    weights: TensorLike | None = None,
) -> Tensor:
    """[classes, classes] counts, or sums of `weights`, with a row for each label and a column for each prediction.

    Both are vectors of class ids. One that is negative or past `num_classes` fails the run.
    """
    with name_scope(name, "confusion_matrix", [predictions, labels, num_classes, weights]):
        pair = [elementwise.cast(x, dtypes.int64) for x in weighting.remove_squeezable_dimensions(labels, predictions)]
        cells = packing.stack(pair, 1)
        size = reductions.reduce_max(cells) + 1 if num_classes is None else elementwise.cast(num_classes, dtypes.int64)
        counts = creation.ones_like(pair[0], dtype) if weights is None else elementwise.cast(weights, dtype)
        return gathering.scatter_nd(cells, counts, packing.stack([size, size]))
