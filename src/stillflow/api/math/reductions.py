"""Reductions and running totals along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import elementwise
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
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


def _with_old_keywords(called: str, build: Builder) -> Builder:
    def function(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = renamed("axis", axis, "reduction_indices", reduction_indices)
        return build(input_tensor, axis, renamed("keepdims", keepdims, "keep_dims", keep_dims), name)

    return named(function, called)


def _reduction(op_type: str) -> Builder:
    return _with_old_keywords("reduce_" + op_type.lower(), lambda *arguments: _reduce(op_type, *arguments))


reduce_sum = _reduction("Sum")
reduce_mean = _reduction("Mean")
reduce_prod = _reduction("Prod")
reduce_max = _reduction("Max")
reduce_min = _reduction("Min")
reduce_all = _reduction("All")
reduce_any = _reduction("Any")
reduce_logsumexp = _with_old_keywords("reduce_logsumexp", _log_sum_exp)


def reduce_euclidean_norm(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    return _reduce("EuclideanNorm", input_tensor, axis, keepdims, name)


def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name or "reduce_variance"):
        deviations = input_tensor - reduce_mean(input_tensor, axis, True)
        return reduce_mean(elementwise.square(deviations), axis, keepdims)


def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name or "reduce_std"):
        return elementwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    x = renamed("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        counted = elementwise.cast(elementwise.not_equal(x, creation.zeros([], x.dtype)), dtypes.int64)
        return elementwise.cast(reduce_sum(counted, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def _position(op_type: str) -> Builder:
    def function(
        input: Any, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
    ) -> Tensor:
        axis = renamed("axis", axis, "dimension", dimension)
        return getattr(raw, op_type)(input, 0 if axis is None else axis, output_type=output_type, name=name)

    return named(function, op_type.lower())


def _running(op_type: str, called: str) -> Builder:
    def function(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor:
        return getattr(raw, op_type)(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    return named(function, called)


argmax = _position("ArgMax")
argmin = _position("ArgMin")
cumsum = _running("Cumsum", "cumsum")
cumprod = _running("Cumprod", "cumprod")
cumulative_logsumexp = _running("CumulativeLogsumexp", "cumulative_logsumexp")
