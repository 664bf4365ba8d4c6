"""The functions of version 2 that do something else than their namesakes in version 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from stillflow.api.public import tf
from stillflow.core import scopes
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class name_scope(scopes.name_scope):
    """Prefixes the names of the ops made inside."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"A scope's name is a string, not {name!r}.")
        super().__init__(name)


def device(device_name: str | None) -> Any:
    """Places the ops made inside on the named device."""
    if callable(device_name):
        raise RuntimeError("tf.compat.v2.device takes a name; tf.compat.v1.device takes a function too.")
    return tf.device(device_name)


def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = tf.int32,
    name: str | None = None,
) -> Tensor:
    """How often each value occurs."""
    with tf.name_scope(name or "bincount"):
        return tf.bincount(arr, weights, minlength, maxlength, dtype)


def scalar_mul(scalar: TensorLike, x: Any, name: str | None = None) -> Any:
    """A scalar times a tensor or IndexedSlices."""
    with tf.name_scope(name, "scalar_mul", [x]) as scope:
        return tf.scalar_mul(scalar, x, scope)


def decode_raw(
    input_bytes: TensorLike,
    out_type: DTypeLike,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Reads the bytes of each string as numbers, after cutting or padding it to `fixed_length`."""
    if fixed_length is None:
        return tf.decode_raw(input_bytes, out_type, little_endian, name)
    strings = tf.substr(tf.strings.join([input_bytes, b"\0" * fixed_length]), 0, fixed_length)
    values = tf.decode_raw(strings, out_type, little_endian, name)
    values.set_shape(strings.shape.concatenate([fixed_length // values.dtype.size]))
    return values


def _channels_last(data_format: str) -> None:
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', not {data_format!r}.")


def dilation2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Tensor:
    """Greyscale dilation."""
    _channels_last(data_format)
    return tf.nn.dilation2d(input, filters, strides, dilations, padding, name)


def erosion2d(
    value: TensorLike,
    filters: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Tensor:
    """Greyscale erosion."""
    _channels_last(data_format)
    return tf.nn.erosion2d(value, filters, strides, dilations, padding, name)


def _fractional_pool(name_in_v1: str) -> Callable[..., Any]:
    def pool(value, pooling_ratio, pseudo_random=False, overlapping=False, seed=0, name=None):  # type: ignore[no-untyped-def]
        """Pools over regions of uneven size, which are the same in each run if a seed is given."""
        seeds = tf.get_seed(seed) if seed else (0, 0)
        if not isinstance(pooling_ratio, list | tuple):
            pooling_ratio = [pooling_ratio]
        ratios = list(pooling_ratio) if len(pooling_ratio) == 4 else [1, *(list(pooling_ratio) * 2)[:2], 1]
        return getattr(tf.nn, name_in_v1)(value, ratios, pseudo_random, overlapping, bool(seed), *seeds, name)

    return pool


fractional_avg_pool, fractional_max_pool = map(_fractional_pool, ("fractional_avg_pool", "fractional_max_pool"))


def _sparse_reduction(kind: str) -> Callable[..., Any]:
    def reduce(sp_input, axis=None, keepdims=None, output_is_sparse=False, name=None):  # type: ignore[no-untyped-def]
        """Reduces a sparse tensor along some axes, to a dense or a sparse one."""
        with tf.name_scope(name) if name else nullcontext():
            return getattr(tf, f"sparse_reduce_{kind}{'_sparse' * bool(output_is_sparse)}")(sp_input, axis, keepdims)

    return reduce


sparse_reduce_sum, sparse_reduce_max = map(_sparse_reduction, ("sum", "max"))


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int = 0,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of one of the boxes."""
    seeds = tf.get_seed(seed) if seed else (0, 0)
    limits = min_object_covered, aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    return tf.image.sample_distorted_bounding_box(image_size, bounding_boxes, *seeds, *limits, name)


class ResizeMethod:
    """The methods of `resize`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = "bilinear", "nearest", "bicubic", "area"
    LANCZOS3, LANCZOS5, GAUSSIAN, MITCHELLCUBIC = "lanczos3", "lanczos5", "gaussian", "mitchellcubic"


_RESIZING_OPS = {"bilinear": "ResizeBilinear", "nearest": "ResizeNearestNeighbor", "bicubic": "ResizeBicubic"}


def resize_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: str = "bilinear",
    antialias: bool = False,
) -> Tensor:
    """Resizes an image as far as fits without distortion, and pads it with zeros to the target size."""
    with tf.name_scope(None, "resize_image_with_pad", [image]):
        image = tf.convert_to_tensor(image, name="image")
        size = tf.cast(tf.shape(image)[-3:-1], tf.float64)
        target = tf.cast(tf.stack([target_height, target_width]), tf.float64)
        fitted = size / tf.reduce_max(size / target)
        top, left = tf.unstack(tf.maximum(0, tf.cast(tf.floor((target - fitted) / 2), tf.int32)), 2)
        resized = resize(image, tf.cast(tf.floor(fitted), tf.int32), method, antialias=antialias)
        return tf.image.pad_to_bounding_box(resized, top, left, target_height, target_width)


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes one image or a batch, with pixels' centres at half-integer positions."""
    if method == "area":
        return tf.image.resize_images(images, size, tf.image.ResizeMethod.AREA, False, preserve_aspect_ratio, name)
    if method not in vars(ResizeMethod).values():
        raise ValueError(f"The method must be one of tf.compat.v2.image.ResizeMethod, not {method!r}.")
    with tf.name_scope(name, "resize", [images, size]):
        images = tf.convert_to_tensor(images, name="images")
        batch = tf.expand_dims(images, 0) if images.shape.ndims == 3 else images
        if preserve_aspect_ratio:
            # Only its shape is used, so it runs only where that is not known beforehand.
            fitted = tf.image.resize_images(batch, size, tf.image.ResizeMethod.NEAREST_NEIGHBOR, False, True)
            size = fitted.shape[1:3] if fitted.shape[1:3].is_fully_defined() else tf.shape(fitted)[1:3]
        size = tf.convert_to_tensor(size, tf.int32, "size")
        if method == "nearest" or (method in _RESIZING_OPS and not antialias):
            resized = getattr(raw, _RESIZING_OPS[method])(batch, size, half_pixel_centers=True)
        else:
            scale = tf.cast(size, tf.float32) / tf.cast(tf.shape(batch)[1:3], tf.float32)
            kernel = {"bilinear": "triangle", "bicubic": "keyscubic"}.get(method, method)
            resized = raw.ScaleAndTranslate(batch, size, scale, tf.zeros([2]), kernel_type=kernel, antialias=antialias)
        return resized if batch is images else tf.squeeze(resized, [0])
