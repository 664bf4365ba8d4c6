"""Counting values into bins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import REALS, DType, int32
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_int
from stillflow.ops.shape_rules import same_shape


def _bins_shape(count: Tensor, least: int) -> Shape:
    if (known := known_int(count)) is not None and known < least:
        raise ValueError(f"The number of bins must be {least} or more, not {known},")
    return (known,)


def _histogram_shape(op: Operation) -> Shape:
    merge(op.inputs[1].extents, (2,))
    return _bins_shape(op.inputs[2], 1)


@op(
    "Bincount",
    "arr: int32, size: int32, weights: T -> bins: T",
    shape=lambda op: _bins_shape(op.inputs[1], 0),
    host=True,
)
def bincount(xp: Arrays, arr: Array, size: Array, weights: Array) -> Array:
    """No weights means ones. Values past the last bin are left out."""
    if size < 0 or (arr < 0).any():
        raise errors.invalid("The values to count, and the number of bins, must not be negative.")
    inside = arr < size
    bins = np.zeros(int(size), weights.dtype)
    # `ufunc.at` is fast only where it need not convert.
    np.add.at(bins, arr[inside], weights[inside] if weights.size else bins.dtype.type(1))
    return bins


@op(
    "HistogramFixedWidth",
    "values: T, value_range: T, nbins!: int32 -> out: dtype",
    shape=_histogram_shape,
    types=REALS,
)
def histogram(xp: Arrays, values: Array, value_range: Array, nbins: Array, *, dtype: DType = int32) -> Array:
    count = int(nbins)
    if count <= 0 or value_range.shape != (2,):
        raise errors.invalid("A histogram needs a positive number of bins, and a value_range of two numbers.")
    low, high = value_range[0], value_range[1]
    xp.check(low < high, "value_range[0] must be less than value_range[1]")
    offsets = xp.cast(xp.maximum(xp.reshape(values, (values.size,)), low) - low, np.float64)
    bins = xp.cast(xp.minimum(offsets / (xp.cast(high - low, np.float64) / count), count - 1), np.int32)
    return xp.scatter(xp.full((count,), 0, dtype.numpy), bins, xp.full(bins.shape, 1, dtype.numpy), "add")


@op("Bucketize", "input: T -> output: int32", shape=same_shape, types=REALS, host=True, differentiable=False)
def bucketize(xp: Arrays, input: Array, *, boundaries: Sequence[float]) -> Array:
    if list(boundaries) != sorted(boundaries):
        raise errors.invalid(f"The boundaries must be sorted: {list(boundaries)}")
    return np.searchsorted(boundaries, input, "right").astype(np.int32)
