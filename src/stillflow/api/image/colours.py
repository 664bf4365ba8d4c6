"""The type, colour space, brightness and contrast of images."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array import creation, packing, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.api.image.arguments import checked, require
from stillflow.api.math import elementwise, products, reductions
from stillflow.api.random import sampling
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.kinds import DTypeLike, FloatLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_GREY_FROM_RGB = [0.2989, 0.587, 0.114]
_YIQ_FROM_RGB = [[0.299, 0.59590059, 0.2115], [0.587, -0.27455667, -0.52273617], [0.114, -0.32134392, 0.31119955]]
_RGB_FROM_YIQ = [[1, 1, 1], [0.95598634, -0.27201283, -1.10674021], [0.6208248, -0.64720424, 1.70423049]]
_YUV_FROM_RGB = [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]


def convert_image_dtype(image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None) -> Tensor:
    """Casts and rescales: floats run from 0 to 1, and integers from 0 to their type's largest value.

    `saturate` clips what would overflow an integer type.
    """
    image, dtype = convert_to_tensor(image, name="image"), as_dtype(dtype)
    source = image.dtype
    if not (dtype.is_floating or dtype.is_integer):
        raise AttributeError(f"An image's dtype must be a float or an integer type, not {dtype.name}.")
    if dtype is source:
        return shaping.identity(image, name)
    cast = elementwise.saturate_cast if saturate else elementwise.cast
    with name_scope(name, "convert_image", [image]) as scope:
        if dtype.is_floating:
            if source.is_floating:
                return elementwise.cast(image, dtype, scope)
            return raw.Mul(elementwise.cast(image, dtype), 1 / source.max, name=scope)
        if source.is_floating:
            # The half makes rounding down map 1.0, and nothing far below it, to the largest value.
            return cast(raw.Mul(image, dtype.max + 0.5), dtype, scope)
        if source.max > dtype.max:
            return cast(elementwise.div(image, (source.max + 1) // (dtype.max + 1)), dtype, scope)
        return raw.Mul(cast(image, dtype), (dtype.max + 1) // (source.max + 1), name=scope)


def _in_floats(image: Tensor, change: Callable[[Tensor], Tensor], saturate: bool = True) -> Tensor:
    is_ready = image.dtype in (dtypes.float16, dtypes.float32)
    return convert_image_dtype(
        change(image if is_ready else convert_image_dtype(image, dtypes.float32)), image.dtype, saturate
    )


def per_image_standardization(image: TensorLike) -> Tensor:
    """Shifts and scales each [height, width, channels] image to a mean of 0 and a variance of 1.

    Integers come back as integers, as in 1.15; cast to float first.
    """
    axes = [-1, -2, -3]

    def standardize(image: Tensor) -> Tensor:
        count = reductions.reduce_prod(shaping.shape(image)[-3:])
        mean, spread = reductions.reduce_mean(image, axes, True), reductions.reduce_std(image, axes, True)
        spread = raw.Maximum(spread, raw.Rsqrt(elementwise.cast(count, image.dtype)))
        return elementwise.div(image - mean, spread, scope)

    with name_scope(None, "per_image_standardization", [image]) as scope:
        return _in_floats(checked(image), standardize)


def adjust_brightness(image: TensorLike, delta: FloatLike) -> Tensor:
    """Adds `delta`, on a scale where white is 1, to every value. Integer images are clipped, and floats are not."""
    with name_scope(None, "adjust_brightness", [image, delta]) as scope:
        return _in_floats(
            convert_to_tensor(image, name="image"), lambda x: raw.Add(x, elementwise.cast(delta, x.dtype), name=scope)
        )


def adjust_contrast(images: TensorLike, contrast_factor: FloatLike) -> Tensor:
    """Scales each value's distance from the mean of its channel in its image, for [..., height, width, channels]."""
    with name_scope(None, "adjust_contrast", [images, contrast_factor]) as scope:
        return _in_floats(
            convert_to_tensor(images, name="images"), lambda x: raw.AdjustContrastv2(x, contrast_factor, name=scope)
        )


def adjust_gamma(image: TensorLike, gamma: FloatLike = 1, gain: FloatLike = 1) -> Tensor:
    """`gain * image ** gamma`, on a scale where white is 1. A `gamma` above 1 darkens."""

    def correct(image: Tensor) -> Tensor:
        checks = require(gamma >= 0, "gamma cannot be negative.")
        return gain * image ** (grouping.with_dependencies(checks, gamma) if checks else gamma)

    with name_scope(None, "adjust_gamma", [image, gamma, gain]):
        return _in_floats(convert_to_tensor(image, name="image"), correct)


def adjust_hue(image: TensorLike, delta: FloatLike, name: str | None = None) -> Tensor:
    """Turns the hue of RGB pixels [..., 3] by `delta`, a fraction of the colour circle from -1 to 1."""
    with name_scope(name, "adjust_hue", [image]):
        return _in_floats(convert_to_tensor(image, name="image"), lambda x: raw.AdjustHue(x, delta), False)


def adjust_saturation(image: TensorLike, saturation_factor: FloatLike, name: str | None = None) -> Tensor:
    """Multiplies the saturation of RGB pixels [..., 3] by a factor; 0 gives grey."""
    with name_scope(name, "adjust_saturation", [image]):
        return _in_floats(
            convert_to_tensor(image, name="image"), lambda x: raw.AdjustSaturation(x, saturation_factor), False
        )


def adjust_jpeg_quality(image: TensorLike, jpeg_quality: IntLike, name: str | None = None) -> Tensor:
    """Adds compression artefacts to one image, by a round trip through JPEG at a quality from 0 to 100."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        encoded = raw.EncodeJpegVariableQuality(
            convert_image_dtype(image, dtypes.uint8), convert_to_tensor(jpeg_quality, dtypes.int32)
        )
        return convert_image_dtype(raw.DecodeJpeg(encoded), image.dtype)


def _random_factor(lower: Any, upper: Any, seed: int | None, dtype: DType = dtypes.float32) -> Tensor:
    require(0 <= lower < upper, f"The bounds must satisfy 0 <= lower < upper, but are {lower} and {upper}.")
    return sampling.random_uniform([], lower, upper, dtype, seed)


def _random_delta(max_delta: Any, seed: int | None, limit: float = math.inf) -> Tensor:
    require(0 <= max_delta <= limit, f"max_delta must be in [0, {limit}], not {max_delta}.")
    return sampling.random_uniform([], -max_delta, max_delta, seed=seed)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by a delta from [-max_delta, max_delta), drawn once in each run for the whole batch."""
    return adjust_brightness(image, _random_delta(max_delta, seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by a delta from [-max_delta, max_delta), drawn once in each run. `max_delta` is at most 0.5."""
    return adjust_hue(image, _random_delta(max_delta, seed, 0.5))


def random_contrast(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a factor from [lower, upper), drawn once in each run for the whole batch."""
    return adjust_contrast(image, _random_factor(lower, upper, seed))


def random_saturation(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a factor from [lower, upper), drawn once in each run for the whole batch."""
    return adjust_saturation(image, _random_factor(lower, upper, seed))


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` with a quality from [min_jpeg_quality, max_jpeg_quality), drawn in each run."""
    require(max_jpeg_quality <= 100, f"A JPEG's quality is at most 100, not {max_jpeg_quality}.")
    return adjust_jpeg_quality(image, _random_factor(min_jpeg_quality, max_jpeg_quality, seed, dtypes.int32))


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """The luma [..., 1] of RGB pixels [..., 3], in their dtype."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        grey = products.tensordot(convert_image_dtype(images, dtypes.float32), _GREY_FROM_RGB, [-1, -1])
        return convert_image_dtype(shaping.expand_dims(grey, -1), images.dtype, name=scope)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Repeats the one channel of [..., 1] three times."""
    message = "The last extent of a grey image must be 1."
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        images, checks = convert_to_tensor(images, name="images"), []
        require(images.shape.with_rank_at_least(2)[-1].is_compatible_with(1), message)
        if not is_static(images.extents):
            checks.append(assertions.assert_equal(shaping.shape(images)[-1], 1, message=message))
        images = grouping.with_dependencies(checks, images)
        once = creation.ones(shaping.expand_dims(shaping.rank(images) - 1, 0), dtypes.int32)
        rgb = shaping.tile(images, packing.concat([once, shaping.expand_dims(3, 0)], 0), scope)
        rgb.set_shape(images.shape[:-1].concatenate([3]))
        return rgb


def _conversion(source: str, target: str, matrix: TensorLike) -> Callable[[TensorLike], Tensor]:
    def convert(images: TensorLike) -> Tensor:
        images = convert_to_tensor(images, name="images")
        last = -1 if images.extents is None else len(images.extents) - 1
        return products.tensordot(images, convert_to_tensor(matrix, images.dtype, "kernel"), [[last], [0]])

    docstring = f"Converts float pixels [..., 3] from {source} to {target}, where RGB and Y run from 0 to 1."
    return elementwise.named(convert, f"{source}_to_{target}".lower(), docstring)


rgb_to_yiq = _conversion("RGB", "YIQ", _YIQ_FROM_RGB)
yiq_to_rgb = _conversion("YIQ", "RGB", _RGB_FROM_YIQ)
rgb_to_yuv = _conversion("RGB", "YUV", _YUV_FROM_RGB)
yuv_to_rgb = _conversion("YUV", "RGB", np.linalg.inv(_YUV_FROM_RGB))
