"""Activations, normalization and biases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras.backend.arithmetic import Axes
from stillflow.api.keras.backend.settings import is_channels_first
from stillflow.api.keras.backend.variables import int_shape, ndim
from stillflow.api.public import tf
from stillflow.core.kinds import Symbolic, TensorLike
from stillflow.core.tensor import Tensor


def relu(x: Any, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0) -> Tensor:
    """A rectifier with the slope `alpha` below `threshold`, capped at `max_value`."""
    if alpha != 0 and max_value is None and threshold == 0:
        return tf.nn.leaky_relu(x, alpha)
    shortfall = tf.nn.relu(-x + threshold if threshold != 0 else -x) if alpha != 0 else None
    if threshold == 0 and max_value == 6:
        result = tf.nn.relu6(x)
    else:
        result = x * tf.cast(tf.greater(x, threshold), x.dtype.base_dtype) if threshold != 0 else tf.nn.relu(x)
        if max_value is not None:
            high, low = (tf.constant(each, result.dtype) for each in (max_value, 0.0))
            result = tf.clip_by_value(result, low, high)
    return result if shortfall is None else result - tf.convert_to_tensor(alpha, result.dtype) * shortfall


def elu(x: Any, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    plain = tf.nn.elu(x)
    return plain if alpha == 1 else tf.where(x > 0, plain, alpha * plain)


def softmax(x: TensorLike, axis: int = -1) -> Tensor:
    """Exponentials that sum to 1 along an axis."""
    return tf.nn.softmax(x, axis)


def softplus(x: TensorLike) -> Tensor:
    """`log(1 + exp(x))`."""
    return tf.nn.softplus(x)


def softsign(x: TensorLike) -> Tensor:
    """`x / (1 + abs(x))`."""
    return tf.nn.softsign(x)


def hard_sigmoid(x: Any) -> Tensor:
    """`0.2 * x + 0.5`, held between 0 and 1."""
    slope, middle = (tf.constant(each, x.dtype.base_dtype) for each in (0.2, 0.5))
    return tf.clip_by_value(tf.add(tf.multiply(x, slope), middle), 0.0, 1.0)


def l2_normalize(x: TensorLike, axis: Axes = None) -> Tensor:
    """`x` scaled to unit length along the axes."""
    return tf.nn.l2_normalize(x, axis)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: int) -> Tensor:
    """For each row, whether its target is among the `k` highest predictions."""
    return tf.nn.in_top_k(predictions, targets, k)


def normalize_batch_in_training(
    x: Tensor, gamma: TensorLike, beta: TensorLike, reduction_axes: Sequence[int], epsilon: float = 1e-3
) -> tuple[Tensor, Tensor, Tensor]:
    """`x` normalized by its own statistics, with its mean and variance."""
    rank, axes = ndim(x), list(reduction_axes)
    if rank == 4 and axes == [0, 1, 2]:
        gamma = tf.constant(1.0, x.dtype, [x.shape[3]]) if gamma is None else gamma
        beta = tf.constant(0.0, x.dtype, [x.shape[3]]) if beta is None else beta
        return tf.nn.fused_batch_norm(x, gamma, beta, epsilon=epsilon)
    mean, variance = tf.nn.moments(x, axes)
    operands = [mean, variance, gamma, beta]
    if sorted(axes) != list(range(rank - 1)):
        spread = tf.stack([1 if axis in axes else tf.shape(x)[axis] for axis in range(rank)])
        operands = [None if each is None else tf.reshape(each, spread) for each in operands]
    return tf.nn.batch_normalization(x, *operands[:2], operands[3], operands[2], epsilon), mean, variance


def batch_normalization(
    x: Tensor, mean: Tensor, var: Tensor, beta: Any, gamma: Any, axis: int = -1, epsilon: float = 1e-3
) -> Tensor:
    """`(x - mean) / sqrt(var + epsilon) * gamma + beta`."""
    if ndim(x) != 4 or axis not in (-1, 3, 1, -3):
        return tf.nn.batch_normalization(x, mean, var, beta, gamma, epsilon)

    def vector(operand: Tensor) -> Tensor:
        return tf.reshape(operand, [-1]) if ndim(operand) > 1 else operand

    mean, var = vector(mean), vector(var)
    beta = tf.zeros_like(mean) if beta is None else vector(beta)
    gamma = tf.ones_like(mean) if gamma is None else vector(gamma)
    layout = "NHWC" if axis in (-1, 3) else "NCHW"
    return tf.nn.fused_batch_norm(x, gamma, beta, mean, var, epsilon, layout, is_training=False)[0]


def bias_add(x: Symbolic, bias: Any, data_format: str | None = None) -> Tensor:
    """Adds a bias for each channel, or for each position and channel."""
    channels_first, sizes, rank = is_channels_first(data_format), int_shape(bias), ndim(x)
    if rank is not None and rank < 2:
        raise ValueError(f"A bias is added to a batch, which has at least two axes, unlike the shape {x.shape}.")
    if len(sizes) != 1 and len(sizes) != rank - 1:
        raise ValueError(f"A bias for a tensor of rank {rank} has 1 or {rank - 1} axes, but its shape is {sizes}.")
    if rank not in (3, 4, 5) or (rank, len(sizes), channels_first) == (4, 1, False):
        return tf.nn.bias_add(x, bias)
    *positions, channels = (1,) * (rank - 1 - len(sizes)) + sizes
    return x + tf.reshape(bias, (1, channels, *positions) if channels_first else (1, *positions, channels))
