"""Reductions and running totals along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import elementwise
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import AxesLike, DTypeLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _all_axes(x: Any) -> Tensor:
    if not isinstance(x, Tensor):
        return creation.range(0, len(x.shape) if hasattr(x, "as_input_of") else shaping.rank(x))
    with x.graph.as_default():
        if x.extents is None:
            return creation.range(0, shaping.rank(x))
        return constant(np.arange(len(x.extents), dtype=np.int32))


def _reduce(op_type: str, x: Any, axis: Any, keepdims: Any, name: str | None) -> Tensor:
    result = getattr(raw, op_type)(x, _all_axes(x) if axis is None else axis, keep_dims=keepdims, name=name)
    if axis is None and not keepdims:
        result.set_shape(())
    return result


def _log_sum_exp(x: Any, axis: Any, keepdims: Any, name: str | None) -> Tensor:
    x = convert_to_tensor(x)
    with name_scope(name, "ReduceLogSumExp", [x]):
        highest = reduce_max(x, axis, True)
        shift = gathering.where(elementwise.is_finite(highest), highest, creation.zeros_like(highest))
        shift = shaping.stop_gradient(shift)
        result = elementwise.log(reduce_sum(elementwise.exp(elementwise.subtract(x, shift)), axis, keepdims))
        return elementwise.add(result, shift if keepdims else shaping.reshape(shift, shaping.shape(result)))


def _current(
    axis: AxesLike | None, keepdims: bool | None, reduction_indices: AxesLike | None, keep_dims: bool | None
) -> tuple[AxesLike | None, bool | None]:
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    return axis, renamed("keepdims", keepdims, "keep_dims", keep_dims)


def reduce_sum(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Adds up the elements along `axis`, or all of them.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Sum", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_mean(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The mean along `axis`, or of all elements. Integers give a truncated integer, so cast them first.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Mean", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_prod(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Multiplies the elements along `axis`, or all of them.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Prod", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_max(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The largest element along `axis`, or of all. A NaN among them gives NaN, where 1.15 mostly skips it.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Max", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_min(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The smallest element along `axis`, or of all. A NaN among them gives NaN, where 1.15 mostly skips it.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Min", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_all(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Whether every bool along `axis`, or in the whole tensor, is true.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("All", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_any(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Whether some bool along `axis`, or in the whole tensor, is true.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _reduce("Any", input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`log(sum(exp(x)))` along `axis`, or over all elements, without overflow.

    The reduced axes are dropped, or with `keepdims` left with an extent of 1.
    """
    return _log_sum_exp(input_tensor, *_current(axis, keepdims, reduction_indices, keep_dims), name)


def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: AxesLike | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """`sqrt(sum(abs(x) ** 2))` along `axis`, or over all elements."""
    return _reduce("EuclideanNorm", input_tensor, axis, keepdims, name)


def reduce_variance(
    input_tensor: TensorLike, axis: AxesLike | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The mean squared distance from the mean along `axis`, or over all elements. It divides by n, not n - 1."""
    with name_scope(name or "reduce_variance"):
        deviations = input_tensor - reduce_mean(input_tensor, axis, True)
        return reduce_mean(elementwise.square(deviations), axis, keepdims)


def reduce_std(
    input_tensor: TensorLike, axis: AxesLike | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of `reduce_variance`, which divides by n, not n - 1."""
    with name_scope(name or "reduce_std"):
        return elementwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: TensorLike | None = None,
    axis: AxesLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
    reduction_indices: AxesLike | None = None,
    keep_dims: bool | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """How many elements along `axis`, or in all, are not exactly zero, false or the empty string."""
    x = renamed("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        counted = elementwise.cast(elementwise.not_equal(x, creation.zeros([], x.dtype)), dtypes.int64)
        return elementwise.cast(reduce_sum(counted, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def argmax(
    input: TensorLike,
    axis: IntLike | None = None,
    name: str | None = None,
    dimension: IntLike | None = None,
    output_type: DTypeLike = dtypes.int64,
) -> Tensor:
    """The index of the largest element along `axis`, which is dropped. By default that is axis 0, not the last."""
    axis = renamed("axis", axis, "dimension", dimension)
    return raw.ArgMax(input, 0 if axis is None else axis, output_type=output_type, name=name)


def argmin(
    input: TensorLike,
    axis: IntLike | None = None,
    name: str | None = None,
    dimension: IntLike | None = None,
    output_type: DTypeLike = dtypes.int64,
) -> Tensor:
    """The index of the smallest element along `axis`, which is dropped. By default that is axis 0, not the last."""
    axis = renamed("axis", axis, "dimension", dimension)
    return raw.ArgMin(input, 0 if axis is None else axis, output_type=output_type, name=name)


def cumsum(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running sums along `axis`. `exclusive` leaves out the element itself; `reverse` starts at the end."""
    return raw.Cumsum(x, axis, exclusive=exclusive, reverse=reverse, name=name)


def cumprod(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running products along `axis`. `exclusive` leaves out the element itself; `reverse` starts at the end."""
    return raw.Cumprod(x, axis, exclusive=exclusive, reverse=reverse, name=name)


def cumulative_logsumexp(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))` along `axis`. `exclusive` leaves out the element itself; `reverse` starts at the end."""
    return raw.CumulativeLogsumexp(x, axis, exclusive=exclusive, reverse=reverse, name=name)
