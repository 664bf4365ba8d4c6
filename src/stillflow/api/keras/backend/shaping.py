"""Rearranging, repeating, padding and resizing tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.keras.backend.settings import is_channels_first
from stillflow.api.keras.backend.variables import int_shape, is_sparse, ndim, to_dense
from stillflow.api.public import tf
from stillflow.core.kinds import DTypeLike, FloatLike, TensorLike
from stillflow.core.tensor import Tensor


def zeros_like(x: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Zeros in the shape of `x`."""
    return tf.zeros_like(x, dtype, name)


def ones_like(x: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Ones in the shape of `x`."""
    return tf.ones_like(x, dtype, name)


def identity(x: TensorLike, name: str | None = None) -> Tensor:
    """A new tensor with the value of `x`."""
    return tf.identity(x, name)


def transpose(x: TensorLike) -> Tensor:
    """`x` with its axes in reverse order."""
    return tf.transpose(x)


def permute_dimensions(x: TensorLike, pattern: Sequence[int]) -> Tensor:
    """`x` with its axes in the order of `pattern`."""
    return tf.transpose(x, pattern)


def gather(reference: TensorLike, indices: TensorLike) -> Tensor:
    """The rows of `reference` at `indices`."""
    return tf.gather(reference, indices)


def concatenate(tensors: Sequence[Any], axis: int = -1) -> Tensor:
    """The tensors joined along an axis. The result is sparse if they all are."""
    if axis < 0:
        axis %= ndim(tensors[0]) or 1
    if all(map(is_sparse, tensors)):
        return tf.sparse_concat(axis, tensors)
    return tf.concat([to_dense(each) for each in tensors], axis)


def stack(x: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """The tensors joined along a new axis."""
    return tf.stack(x, axis)


def reshape(x: TensorLike, shape: TensorLike) -> Tensor:
    """The same elements in another shape."""
    return tf.reshape(x, shape)


def flatten(x: TensorLike) -> Tensor:
    """All elements as one vector."""
    return tf.reshape(x, [-1])


def batch_flatten(x: TensorLike) -> Tensor:
    """Each example as one row."""
    return tf.reshape(x, tf.stack([-1, tf.reduce_prod(tf.shape(x)[1:])]))


def expand_dims(x: TensorLike, axis: int = -1) -> Tensor:
    """`x` with a new axis of size 1."""
    return tf.expand_dims(x, axis)


def squeeze(x: TensorLike, axis: int) -> Tensor:
    """`x` without an axis of size 1."""
    return tf.squeeze(x, [axis])


def reverse(x: TensorLike, axes: int | Sequence[int]) -> Tensor:
    """`x` flipped along one axis or several."""
    return tf.reverse(x, [axes] if isinstance(axes, int) else axes)


def tile(x: TensorLike, n: TensorLike) -> Tensor:
    """`n[i]` copies of `x` along each axis `i`."""
    return tf.tile(x, [n] if isinstance(n, int) else n)


def repeat(x: Tensor, n: TensorLike) -> Tensor:
    """From (examples, features) to (examples, n, features)."""
    if ndim(x) != 2:
        raise ValueError(f"repeat takes a matrix, not a tensor of shape {x.shape}.")
    return tf.tile(tf.expand_dims(x, 1), tf.stack([1, n, 1]))


def repeat_elements(x: Tensor, rep: int, axis: int) -> Tensor:
    """As `numpy.repeat`: each slice along `axis`, `rep` times in a row."""
    sizes = x.shape.as_list()
    if sizes[axis] is not None:
        return concatenate([piece for piece in tf.split(x, sizes[axis], axis) for _ in range(rep)], axis)
    axis %= len(sizes)
    factors = [rep if each == axis else 1 for each in range(len(sizes))]
    before = tf.shape(x)
    copies = tf.tile(tf.expand_dims(x, axis + 1), [1, *factors])
    repeated = tf.reshape(copies, before * tf.constant(factors))
    repeated.set_shape(sizes)
    return repeated


def arange(
    start: FloatLike, stop: TensorLike | None = None, step: TensorLike = 1, dtype: DTypeLike = "int32"
) -> Tensor:
    """Evenly spaced numbers. With one argument they run from zero up to it."""
    if stop is None and isinstance(start, int | float) and start < 0:
        start = 0
    numbers = tf.range(start, stop, step, name="arange")
    return numbers if dtype == "int32" else tf.cast(numbers, dtype)


def one_hot(indices: TensorLike, num_classes: int) -> Tensor:
    """A new last axis that is 1 at each index and 0 elsewhere."""
    return tf.one_hot(indices, num_classes, axis=-1)


def _padded(x: TensorLike, padding: Sequence[Sequence[int]], rank: int, data_format: str | None) -> Tensor:
    if np.shape(padding) != (rank, 2):
        raise ValueError(f"The padding needs a (before, after) pair for each of {rank} axes, but is {padding}.")
    pairs = [list(pair) for pair in padding]
    return tf.pad(x, [[0, 0], [0, 0], *pairs] if is_channels_first(data_format) else [[0, 0], *pairs, [0, 0]])


def temporal_padding(x: TensorLike, padding: Sequence[int] = (1, 1)) -> Tensor:
    """Zeros before and after the steps of a batch of sequences."""
    return _padded(x, [padding], 1, "channels_last")


def spatial_2d_padding(
    x: TensorLike, padding: Sequence[Sequence[int]] = ((1, 1), (1, 1)), data_format: str | None = None
) -> Tensor:
    """Zeros around a batch of images."""
    return _padded(x, padding, 2, data_format)


def spatial_3d_padding(
    x: TensorLike, padding: Sequence[Sequence[int]] = ((1, 1), (1, 1), (1, 1)), data_format: str | None = None
) -> Tensor:
    """Zeros around a batch of volumes."""
    return _padded(x, padding, 3, data_format)


def resize_images(
    x: Tensor, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> Tensor:
    """Images enlarged by whole factors, by "nearest" or "bilinear" interpolation."""
    if interpolation not in ("nearest", "bilinear"):
        raise ValueError(f'interpolation is "nearest" or "bilinear", not {interpolation!r}.')
    channels_first = is_channels_first(data_format)
    area = slice(2, 4) if channels_first else slice(1, 3)
    factors = np.array([height_factor, width_factor], np.int32)
    static: list[int | None] = [None] * 4
    static[area] = [size and size * int(factor) for size, factor in zip(int_shape(x)[area], factors)]
    size = tf.shape(x)[area] * tf.constant(factors)
    if channels_first:
        x = tf.transpose(x, [0, 2, 3, 1])
    with tf.name_scope("resize"):
        resize = tf.image.resize_nearest_neighbor if interpolation == "nearest" else tf.image.resize_bilinear
        x = resize(x, size, half_pixel_centers=True)
    if channels_first:
        x = tf.transpose(x, [0, 3, 1, 2])
    x.set_shape(static)
    return x


def resize_volumes(x: Tensor, depth_factor: int, height_factor: int, width_factor: int, data_format: str) -> Tensor:
    """Volumes enlarged by repeating their cells."""
    for axis, factor in enumerate((depth_factor, height_factor, width_factor), 1 + is_channels_first(data_format)):
        x = repeat_elements(x, factor, axis)
    return x
