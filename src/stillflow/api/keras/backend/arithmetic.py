"""Elementwise functions, reductions and products, under Keras's names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.api.keras.backend.settings import floatx
from stillflow.api.keras.backend.variables import int_shape, is_sparse, ndim
from stillflow.api.public import tf
from stillflow.core.composites import is_tensor
from stillflow.core.kinds import DTypeLike, FloatLike, Symbolic, TensorLike
from stillflow.core.tensor import Tensor

Axes: TypeAlias = int | Sequence[int] | None


def _named(function: Any, name: str, description: str) -> Any:
    # A saved Lambda layer finds its function again by name.
    function.__name__ = function.__qualname__ = name
    function.__doc__ = description
    return function


def _unary(name: str) -> Callable[[TensorLike], Tensor]:
    return _named(lambda x: getattr(tf, name)(x), name, f"`tf.{name}` of each element.")


def _binary(name: str) -> Callable[[TensorLike, TensorLike], Tensor]:
    return _named(lambda x, y: getattr(tf, name)(x, y), name, f"`tf.{name}` of each pair of elements.")


def _reduction(name: str, reducer: str, prepare: Callable[[Any], Any] = lambda x: x) -> Callable[..., Tensor]:
    def reduce(x: TensorLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return getattr(tf.math, reducer)(prepare(x), axis, keepdims)

    return _named(reduce, name, f"`tf.math.{reducer}` along the given axes, or along all.")


def _as_numbers(x: Tensor) -> Tensor:
    return tf.cast(x, floatx()) if x.dtype == tf.bool else x


def _as_truths(x: TensorLike) -> Tensor:
    return tf.cast(x, tf.bool)


square, abs, exp, log, round = map(_unary, ("square", "abs", "exp", "log", "round"))
sign, sin, cos, tanh, sigmoid = map(_unary, ("sign", "sin", "cos", "tanh", "sigmoid"))
equal, not_equal, maximum, minimum = map(_binary, ("equal", "not_equal", "maximum", "minimum"))
greater, greater_equal, less, less_equal = map(_binary, ("greater", "greater_equal", "less", "less_equal"))
max = _reduction("max", "reduce_max")
min = _reduction("min", "reduce_min")
sum = _reduction("sum", "reduce_sum")
prod = _reduction("prod", "reduce_prod")
logsumexp = _reduction("logsumexp", "reduce_logsumexp")
mean = _reduction("mean", "reduce_mean", _as_numbers)
var = _reduction("var", "reduce_variance", _as_numbers)
std = _reduction("std", "reduce_std", _as_numbers)
any = _reduction("any", "reduce_any", _as_truths)
all = _reduction("all", "reduce_all", _as_truths)


def cast(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """`x` with another element type."""
    return tf.cast(x, dtype)


def pow(x: TensorLike, a: TensorLike) -> Tensor:
    """Each element to the power `a`."""
    return tf.pow(x, a)


def clip(x: Symbolic, min_value: FloatLike | None, max_value: FloatLike | None) -> Tensor:
    """`x` held between two bounds, of which None leaves one open."""
    low, high = -np.inf if min_value is None else min_value, np.inf if max_value is None else max_value
    if not (is_tensor(low) or is_tensor(high)) and high < low:
        high = low
    bounds = [each if is_tensor(each) else tf.constant(each, x.dtype.base_dtype) for each in (low, high)]
    return tf.clip_by_value(x, *bounds)


def sqrt(x: Tensor) -> Tensor:
    """The square root, with negative elements taken as zero."""
    return tf.sqrt(clip(x, 0.0, None))


def cumsum(x: TensorLike, axis: int = 0) -> Tensor:
    """Running sums along an axis."""
    return tf.cumsum(x, axis)


def cumprod(x: TensorLike, axis: int = 0) -> Tensor:
    """Running products along an axis."""
    return tf.cumprod(x, axis)


def argmax(x: TensorLike, axis: int = -1) -> Tensor:
    """Where the largest element is along an axis."""
    return tf.argmax(x, axis)


def argmin(x: TensorLike, axis: int = -1) -> Tensor:
    """Where the smallest element is along an axis."""
    return tf.argmin(x, axis)


def _sizes(x: Tensor) -> tuple[Any, ...]:
    at_run_time = tf.unstack(tf.shape(x))
    return tuple(late if known is None else known for known, late in zip(int_shape(x), at_run_time))


def dot(x: Tensor, y: Any) -> Tensor:
    """As `numpy.dot`: sums over the last axis of `x` and the last but one of `y`."""
    if ndim(x) is None or (ndim(x) <= 2 and ndim(y) <= 2):
        return tf.sparse_tensor_dense_matmul(x, y) if is_sparse(x) else tf.matmul(x, y)
    (*rows, depth), (*stacked, inner, columns) = _sizes(x), _sizes(y)
    summed = len(stacked)
    left = tf.reshape(x, [-1, depth])
    right = tf.reshape(tf.transpose(y, [summed, *range(summed), summed + 1]), [inner, -1])
    return tf.reshape(tf.matmul(left, right), (*rows, *stacked, columns))


def batch_dot(x: Tensor, y: Tensor, axes: Axes = None) -> Tensor:
    """A product for each example, summed over `axes[0]` of `x` and `axes[1]` of `y`."""
    ranks = ndim(x), ndim(y)
    first, second = (ranks[0] - 1, ranks[1] - 2) if axes is None else (axes, axes) if isinstance(axes, int) else axes
    gap = ranks[0] - ranks[1]

    def with_trailing_ones(operand: Tensor, count: int) -> Tensor:
        return tf.reshape(operand, tf.concat([tf.shape(operand), [1] * count], 0)) if count > 0 else operand

    x, y = with_trailing_ones(x, -gap), with_trailing_ones(y, gap)
    last = ndim(x) - 1
    if last != 1:
        product = tf.matmul(x, y, adjoint_a=first != last, adjoint_b=second == last)
    else:
        product = tf.reduce_sum(tf.multiply(x if first == second else tf.transpose(x, [1, 0]), y), second)
    if gap:
        start = ranks[0] + ranks[1] - 3 if gap > 0 else ranks[0] - 1
        product = tf.squeeze(product, list(range(start, start + (gap if gap > 0 else -gap))))
    return tf.expand_dims(product, 1) if ndim(product) == 1 else product
