"""Colour spaces, and changes of contrast, hue and saturation."""

from __future__ import annotations

import math

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.conversion import to_tensor
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.shape_rules import (
    merge_extents,
    same_shape,
)


def _coloured(op: Operation) -> Shape:
    shape = same_shape(op)
    return shape and (*shape[:-1], merge_extents(shape[-1], 3))


def _hue(xp: Arrays, images: Array) -> tuple[Array, Array, Array]:
    """The hue in turns, with each pixel's lowest and highest channel. All keep a last axis."""
    merge(images.shape[-1:], (3,))
    red, green, blue = (images[..., channel : channel + 1] for channel in range(3))
    low, high = xp.minimum(xp.minimum(red, green), blue), xp.maximum(xp.maximum(red, green), blue)
    spread = xp.where(high > low, high - low, 1.0)
    others = xp.where(green == high, (blue - red) / spread + 2, (red - green) / spread + 4)
    hue = xp.where(red == high, (green - blue) / spread, others) / 6
    return xp.where(hue < 0, hue + 1, hue), low, high


def _pure_colour(xp: Arrays, hue: Array) -> Array:
    centres, signs, offsets = np.array([[3, 2, 4], [1, -1, -1], [-1, 2, 2]], hue.dtype)
    return xp.minimum(xp.maximum(xp.abs(hue * 6 - centres) * signs + offsets, 0), 1)


@op("RGBToHSV", "images: T=float32 -> output: T", shape=_coloured, types=dtypes.FLOATS)
def rgb_to_hsv(xp: Arrays, images: Array) -> Array:
    hue, low, high = _hue(xp, images)
    saturation = xp.where(high > 0, (high - low) / xp.where(high > 0, high, 1.0), 0.0)
    return xp.concatenate([hue, saturation, high], images.ndim - 1)


@rgb_to_hsv.gradient
def _(op: Operation, grad: Tensor) -> Tensor:
    def channels(tensor: Tensor) -> list[Tensor]:
        return [tensor[..., channel : channel + 1] for channel in range(3)]

    def only(chosen: Tensor) -> Tensor:
        return raw.Cast(chosen, DstT=images.dtype)

    def reciprocal(x: Tensor) -> Tensor:
        return raw.DivNoNan(raw.OnesLike(x), x)

    images = op.inputs[0]
    (red, green, blue), (by_hue, by_saturation, by_value) = channels(images), channels(to_tensor(grad))
    high, low = channels(op.outputs[0])[2], raw.Minimum(raw.Minimum(red, green), blue)
    # Among equal channels, the first is the highest and the last is the lowest.
    at_high, at_low = only(raw.Equal(images, high)), only(raw.Equal(images, low))
    is_high = raw.Cumprod(1 - at_high, -1, exclusive=True) * at_high
    is_low = raw.Cumprod(1 - at_low, -1, exclusive=True, reverse=True) * at_low
    # Up to a constant, the hue is (the channel after the highest - the one before it) / (6 * spread).
    first, second, third = channels(is_high)
    signs = raw.ConcatV2([third - second, first - third, second - first], -1)
    per_spread, per_high = reciprocal(high - low), reciprocal(high) * only(high > 0)
    offset = raw.Sum(signs * images, -1, keep_dims=True) * per_spread
    hue_slope = (signs - offset * (is_high - is_low)) * per_spread / 6
    return by_hue * hue_slope + by_saturation * (is_high * low * per_high - is_low) * per_high + by_value * is_high


@op("HSVToRGB", "images: T=float32 -> output: T", shape=_coloured, types=dtypes.FLOATS, differentiable=False)
def hsv_to_rgb(xp: Arrays, images: Array) -> Array:
    merge(images.shape[-1:], (3,))
    saturation = images[..., 1:2]
    return (1 - saturation + saturation * _pure_colour(xp, images[..., :1])) * images[..., 2:]


@op("AdjustHue", "images: T=float32, delta: float32 -> output: T", shape=same_shape, types=dtypes.FLOATS)
def adjust_hue(xp: Arrays, images: Array, delta: Array) -> Array:
    hue, low, high = _hue(xp, images)
    turned = hue + xp.cast(delta, images.dtype)
    return low + (high - low) * _pure_colour(xp, turned - xp.floor(turned))


@op("AdjustSaturation", "images: T=float32, scale: float32 -> output: T", shape=same_shape, types=dtypes.FLOATS)
def adjust_saturation(xp: Arrays, images: Array, scale: Array) -> Array:
    hsv = rgb_to_hsv(xp, images)
    saturation = xp.minimum(xp.maximum(hsv[..., 1:2] * xp.cast(scale, images.dtype), 0), 1)
    return hsv_to_rgb(xp, xp.concatenate([hsv[..., :1], saturation, hsv[..., 2:]], images.ndim - 1))


@op(
    "AdjustContrastv2",
    "images: T=float32, contrast_factor: float32 -> output: T",
    shape=same_shape,
    types=dtypes.FLOATS,
)
def adjust_contrast(xp: Arrays, images: Array, contrast_factor: Array) -> Array:
    if images.ndim < 3:
        raise errors.invalid(f"Images end in [height, width, channels], but the shape is {images.shape}.")
    wide = xp.cast(images, np.float32)
    means = xp.sum(wide, (images.ndim - 3, images.ndim - 2), True) / max(math.prod(images.shape[-3:-1]), 1)
    return xp.cast((wide - means) * contrast_factor + means, images.dtype)


@op(
    "AdjustContrast",
    "images: T, contrast_factor: float32, min_value: float32, max_value: float32 -> output: float32",
    shape=same_shape,
)
def legacy_adjust_contrast(
    xp: Arrays, images: Array, contrast_factor: Array, min_value: Array, max_value: Array
) -> Array:
    return xp.maximum(
        xp.minimum(adjust_contrast(xp, xp.cast(images, np.float32), contrast_factor), max_value), min_value
    )
