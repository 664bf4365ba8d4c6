"""Convolutions and pooling. Channels that come first are moved last for the op, and back after it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.keras.backend.arithmetic import batch_dot
from stillflow.api.keras.backend.settings import is_channels_first
from stillflow.api.keras.backend.shaping import concatenate
from stillflow.api.keras.backend.variables import int_shape
from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor

Steps = int | Sequence[int]


def _channels_last(x: TensorLike, rank: int, data_format: str | None, apply: Callable[[Any], Tensor]) -> Tensor:
    if not is_channels_first(data_format):
        return apply(x)
    result = apply(tf.transpose(x, (0, *range(2, rank + 2), 1)))
    return tf.transpose(result, (0, rank + 1, *range(1, rank + 1)))


def _mode(padding: str) -> str:
    if padding not in ("same", "valid"):
        raise ValueError(f'padding is "same" or "valid", not {padding!r}.')
    return padding.upper()


def _each_axis(steps: Steps, rank: int) -> tuple[int, ...]:
    listed = (steps,) * rank if isinstance(steps, int) else tuple(steps)
    if len(listed) != rank:
        raise ValueError(f"Expected a stride or size for each of {rank} axes, but got {steps}.")
    return listed


def _with_ends(steps: Steps, rank: int) -> tuple[int, ...]:
    return (1, *_each_axis(steps, rank), 1)


def _convolve(
    rank: int, x: TensorLike, kernel: TensorLike, strides: Steps, padding: str, data_format: str | None, rate: Steps
) -> Tensor:
    arguments = _mode(padding), _each_axis(strides, rank), _each_axis(rate, rank)
    return _channels_last(x, rank, data_format, lambda moved: tf.nn.convolution(moved, kernel, *arguments))


def conv1d(
    x: TensorLike,
    kernel: Tensor,
    strides: Steps = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = 1,
) -> Tensor:
    """A convolution along one axis. With "causal" padding, no output depends on a later input."""
    if padding == "causal":
        pairs = [[0, 0], [0, 0], [0, 0]]
        pairs[1 + is_channels_first(data_format)][0] = _each_axis(dilation_rate, 1)[0] * (int_shape(kernel)[0] - 1)
        x, padding = tf.pad(x, pairs), "valid"
    return _convolve(1, x, kernel, strides, padding, data_format, dilation_rate)


def conv2d(
    x: TensorLike,
    kernel: TensorLike,
    strides: Steps = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = (1, 1),
) -> Tensor:
    """A convolution of images."""
    return _convolve(2, x, kernel, strides, padding, data_format, dilation_rate)


def conv3d(
    x: TensorLike,
    kernel: TensorLike,
    strides: Steps = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = (1, 1, 1),
) -> Tensor:
    """A convolution of volumes."""
    return _convolve(3, x, kernel, strides, padding, data_format, dilation_rate)


def _output_sizes(x: Tensor, sizes: Any, rank: int, data_format: str | None) -> Tensor:
    if is_channels_first(data_format):
        sizes = [sizes[axis] for axis in (0, *range(2, rank + 2), 1)]
    batch = sizes[0]
    if batch is None:
        sizes = [tf.shape(x)[0], *sizes[1:]]
    return tf.stack(list(sizes)) if isinstance(sizes, list | tuple) else sizes


def conv2d_transpose(
    x: TensorLike,
    kernel: TensorLike,
    output_shape: TensorLike,
    strides: Steps = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = (1, 1),
) -> Tensor:
    """The transpose of `conv2d`, which enlarges images."""
    mode, (rate, other_rate) = _mode(padding), _each_axis(dilation_rate, 2)
    if rate != other_rate:
        raise ValueError(f"A transposed convolution needs one dilation rate for both axes, not {dilation_rate}.")

    def apply(images: Tensor) -> Tensor:
        sizes = _output_sizes(images, output_shape, 2, data_format)
        if rate != 1:
            return tf.nn.atrous_conv2d_transpose(images, kernel, sizes, rate, mode)
        return tf.nn.conv2d_transpose(images, kernel, sizes, _with_ends(strides, 2), mode)

    return _channels_last(x, 2, data_format, apply)


def conv3d_transpose(
    x: TensorLike,
    kernel: TensorLike,
    output_shape: TensorLike,
    strides: Steps = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`, which enlarges volumes."""

    def apply(volumes: Tensor) -> Tensor:
        sizes = _output_sizes(volumes, output_shape, 3, data_format)
        return tf.nn.conv3d_transpose(volumes, kernel, sizes, _with_ends(strides, 3), _mode(padding))

    return _channels_last(x, 3, data_format, apply)


def separable_conv1d(
    x: TensorLike,
    depthwise_kernel: TensorLike,
    pointwise_kernel: TensorLike,
    strides: Steps = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = 1,
) -> Tensor:
    """A convolution of each channel along one axis, and then a mixing of the channels."""
    steps, rates = _each_axis(strides, 1) * 2, (1, *_each_axis(dilation_rate, 1))

    def apply(sequences: Tensor) -> Tensor:
        rows = tf.expand_dims(sequences, 1)
        depthwise, pointwise = tf.expand_dims(depthwise_kernel, 0), tf.expand_dims(pointwise_kernel, 0)
        return tf.squeeze(separable_conv2d(rows, depthwise, pointwise, steps, padding, "channels_last", rates), [1])

    return _channels_last(x, 1, data_format, apply)


def separable_conv2d(
    x: TensorLike,
    depthwise_kernel: TensorLike,
    pointwise_kernel: TensorLike,
    strides: Steps = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = (1, 1),
) -> Tensor:
    """A convolution of each channel of images, and then a mixing of the channels."""
    arguments = depthwise_kernel, pointwise_kernel, _with_ends(strides, 2), _mode(padding), dilation_rate
    return _channels_last(x, 2, data_format, lambda images: tf.nn.separable_conv2d(images, *arguments))


def depthwise_conv2d(
    x: TensorLike,
    depthwise_kernel: TensorLike,
    strides: Steps = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Steps = (1, 1),
) -> Tensor:
    """A convolution of each channel of images by itself."""
    arguments = depthwise_kernel, _with_ends(strides, 2), _mode(padding), dilation_rate
    return _channels_last(x, 2, data_format, lambda images: tf.nn.depthwise_conv2d(images, *arguments))


def _pool(
    rank: int, x: TensorLike, size: Steps, strides: Steps, padding: str, data_format: str | None, pool_mode: str
) -> Tensor:
    if pool_mode not in ("max", "avg"):
        raise ValueError(f'pool_mode is "max" or "avg", not {pool_mode!r}.')
    pool = getattr(tf.nn, f"{pool_mode}_pool" + "3d" * (rank == 3))
    arguments = _with_ends(size, rank), _with_ends(strides, rank), _mode(padding)
    return _channels_last(x, rank, data_format, lambda moved: pool(moved, *arguments))


def pool2d(
    x: TensorLike,
    pool_size: Steps,
    strides: Steps = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    """The "max" or "avg" of each window of images."""
    return _pool(2, x, pool_size, strides, padding, data_format, pool_mode)


def pool3d(
    x: TensorLike,
    pool_size: Steps,
    strides: Steps = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    """The "max" or "avg" of each window of volumes."""
    return _pool(3, x, pool_size, strides, padding, data_format, pool_mode)


def local_conv(
    inputs: Tensor,
    kernel: Tensor,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    output_shape: Sequence[int],
    data_format: str | None = None,
) -> Tensor:
    """A convolution with other weights at each output position. The kernel is (positions, window, filters)."""
    channels_first, rank = is_channels_first(data_format), len(output_shape)
    _, depth, filters = int_shape(kernel)
    whole, patches = slice(None), []
    for position in itertools.product(*map(range, output_shape)):
        window = [slice(at * step, at * step + size) for at, step, size in zip(position, strides, kernel_size)]
        patch = inputs[(whole, whole, *window) if channels_first else (whole, *window, whole)]
        patches.append(tf.reshape(patch, (1, -1, depth)))
    products = tf.reshape(batch_dot(concatenate(patches, 0), kernel), (*output_shape, -1, filters))
    return tf.transpose(products, [rank, rank + 1, *range(rank)] if channels_first else [rank, *range(rank), rank + 1])


def local_conv1d(
    inputs: Tensor, kernel: Tensor, kernel_size: Sequence[int], strides: Sequence[int], data_format: str | None = None
) -> Tensor:
    """`local_conv` along one axis."""
    return local_conv(inputs, kernel, kernel_size, strides, int_shape(kernel)[:1], data_format)


def local_conv2d(
    inputs: Tensor,
    kernel: Tensor,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    output_shape: Sequence[int],
    data_format: str | None = None,
) -> Tensor:
    """`local_conv` of images."""
    return local_conv(inputs, kernel, kernel_size, strides, output_shape, data_format)
