"""Moments and normalization."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.flow import conditionals
from stillflow.api.math import elementwise, reductions
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import AxesLike, FloatLike, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# TensorFlow raises a smaller epsilon to this, which is cuDNN's least.
_LEAST_EPSILON = 1.001e-5


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Divides NHWC values by `(bias + alpha * s) ** beta`, where s sums the squares within `depth_radius` channels."""
    return raw.LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


def l2_normalize(
    x: TensorLike,
    axis: AxesLike | None = None,
    epsilon: FloatLike = 1e-12,
    name: str | None = None,
    dim: AxesLike | None = None,
) -> Tensor:
    """`x / sqrt(max(sum(x ** 2), epsilon))`, with the sum along `axis`, or by default over all elements."""
    axis = renamed("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        total = reductions.reduce_sum(elementwise.square(x), axis, keepdims=True)
        return elementwise.multiply(x, elementwise.rsqrt(elementwise.maximum(total, epsilon)), name=scope)


def _finished(statistics: list[Tensor], axes: Any, keep: Any, narrow: bool) -> tuple[Tensor, ...]:
    if not keep:
        statistics = [shaping.squeeze(each, axes) for each in statistics]
    return tuple(elementwise.cast(each, dtypes.float16) if narrow else each for each in statistics)


def moments(
    x: TensorLike,
    axes: AxesLike,
    shift: TensorLike | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, ...]:
    """The mean and the variance over `axes`, such as [0, 1, 2] for each channel of NHWC images.

    The variance divides by n. `shift` only ever served accuracy, which two passes give without it.
    """
    keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        narrow = getattr(x, "dtype", None) == dtypes.float16
        wide = elementwise.cast(x, dtypes.float32) if narrow else x
        mean = reductions.reduce_mean(wide, axes, keepdims=True, name="mean")
        squares = elementwise.squared_difference(wide, shaping.stop_gradient(mean))
        return _finished(
            [mean, reductions.reduce_mean(squares, axes, keepdims=True, name="variance")], axes, keep, narrow
        )


def weighted_moments(
    x: TensorLike,
    axes: AxesLike,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, ...]:
    """The mean and the variance over `axes`, where each element counts as often as its broadcast weight says."""
    keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)

    def total(values: Tensor, name: str) -> Tensor:
        return reductions.reduce_sum(values, axes, keepdims=True, name=name)

    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x, weights = convert_to_tensor(x, name="x"), convert_to_tensor(frequency_weights, name="frequency_weights")
        if narrow := x.dtype == dtypes.float16:
            x = elementwise.cast(x, dtypes.float32)
        if weights.dtype != x.dtype:
            weights = elementwise.cast(weights, x.dtype)
        weighted = total(weights * x, "weighted_input_sum")
        share = raw.Reciprocal(total(weights + creation.zeros_like(x), "sum_of_weights"), name="inv_weight_sum")
        mean = elementwise.multiply(weighted, share)
        spread = total(weights * elementwise.squared_difference(x, mean), "weighted_distsq")
        return _finished([mean, elementwise.multiply(spread, share)], axes, keep, narrow)


def sufficient_statistics(
    x: TensorLike,
    axes: Sequence[int],
    shift: TensorLike | None = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Over `axes`: the count, the sum and the sum of squares of `x - shift`, and `shift`; for `normalize_moments`."""
    axes, keep = list(set(axes)), bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        extents: list[Any] = [None] if x.extents is None else [x.extents[axis] for axis in axes]
        if None in extents:
            counted = gathering.gather(elementwise.cast(shaping.shape(x), x.dtype), axes)
            count = reductions.reduce_prod(counted, name="count")
        else:
            count = constant(math.prod(extents), x.dtype)
        if shift is None:
            first, second = x, elementwise.square(x)
        else:
            shift = convert_to_tensor(shift, name="shift")
            first, second = elementwise.subtract(x, shift), elementwise.squared_difference(x, shift)
        first = reductions.reduce_sum(first, axes, keepdims=keep, name="mean_ss")
        return count, first, reductions.reduce_sum(second, axes, keepdims=keep, name="var_ss"), shift


def normalize_moments(
    counts: TensorLike, mean_ss: TensorLike, variance_ss: TensorLike, shift: TensorLike | None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from the four results of `sufficient_statistics`."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = raw.Reciprocal(counts, name="divisor")
        first = elementwise.multiply(mean_ss, share, name="mean" if shift is None else "shifted_mean")
        mean = first if shift is None else elementwise.add(first, shift, name="mean")
        second = elementwise.multiply(variance_ss, share)
        return mean, elementwise.subtract(second, elementwise.square(first), name="variance")


def batch_normalization(
    x: Symbolic,
    mean: Symbolic,
    variance: Symbolic,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: FloatLike,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`, broadcast.

    `scale` and `offset` may be None.
    """
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        factor = elementwise.rsqrt(variance + variance_epsilon)
        if scale is not None:
            factor *= scale
        scaled = x * elementwise.cast(factor, x.dtype)
        return scaled + elementwise.cast(-mean * factor if offset is None else offset - mean * factor, x.dtype)


def batch_norm_with_global_normalization(
    t: Symbolic | None = None,
    m: Symbolic | None = None,
    v: Symbolic | None = None,
    beta: TensorLike | None = None,
    gamma: TensorLike | None = None,
    variance_epsilon: FloatLike | None = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Symbolic | None = None,
    mean: Symbolic | None = None,
    variance: Symbolic | None = None,
) -> Tensor:
    """The older form of `batch_normalization`, in which `gamma` applies only with `scale_after_normalization`."""
    t, m, v = renamed("input", input, "t", t), renamed("mean", mean, "m", m), renamed("variance", variance, "v", v)
    if variance_epsilon is None:
        raise TypeError("Give variance_epsilon, the small number that is added to the variance.")
    return batch_normalization(t, m, v, beta, gamma if scale_after_normalization else None, variance_epsilon, name)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike | None = None,
    variance: TensorLike | None = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Batch normalization of 4-D `x` in one op: gives the result, and each channel's mean and variance.

    In training those come from the batch, and the variance that is given back divides by n - 1. Otherwise pass `mean`
    and `variance`. `epsilon` is raised to at least 1.001e-5.
    """
    inputs: list[TensorLike] = [
        convert_to_tensor(each, name=key) for key, each in {"input": x, "scale": scale, "offset": offset}.items()
    ]
    if is_training and (mean is not None or variance is not None):
        raise ValueError("In training the batch gives the mean and the variance: pass neither, or is_training=False.")
    inputs += [constant([]) if each is None else each for each in (mean, variance)]
    epsilon = max(epsilon, _LEAST_EPSILON)
    return raw.FusedBatchNormV3(*inputs, epsilon=epsilon, data_format=data_format, is_training=is_training, name=name)[
        :3
    ]


def _count_nonzero(value: Tensor, dtype: dtypes.DType) -> Tensor:
    with name_scope("count_nonzero", values=[value]):
        nonzero = elementwise.not_equal(value, creation.zeros([], value.dtype))
        return reductions.reduce_sum(elementwise.cast(nonzero, dtype), name="nonzero_count")


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, as a float32 scalar; NaN if there are none."""
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        size = shaping.size(value, out_type=dtypes.int64)
        nonzero = conditionals.cond(
            size <= dtypes.int32.max,
            lambda: elementwise.cast(_count_nonzero(value, dtypes.int32), dtypes.int64),
            lambda: _count_nonzero(value, dtypes.int64),
        )
        with name_scope("counts_to_fraction"):
            fraction = elementwise.cast(size - nonzero, dtypes.float32) / elementwise.cast(size, dtypes.float32)
        return shaping.identity(fraction, "fraction")
