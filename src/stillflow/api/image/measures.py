"""How alike two images are, and how much one varies."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.array import packing, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.api.image.arguments import height_axis, require
from stillflow.api.image.colours import convert_image_dtype
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# From Wang, Simoncelli and Bovik, "Multiscale structural similarity for image quality assessment" (2003).
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    """All three in float32, once the images are known to have one size."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    sizes = [each.shape.with_rank_at_least(3)[-3:] for each in (a, b)]
    sizes[0].assert_is_compatible_with(sizes[1])
    if not all(size.is_fully_defined() for size in sizes):
        same = assertions.assert_equal(
            shaping.shape(a)[-3:], shaping.shape(b)[-3:], message="The images differ in size."
        )
        a = grouping.with_dependencies([same], a)
    return [convert_image_dtype(each, dtypes.float32) for each in (a, b, elementwise.cast(max_val, a.dtype))]


def psnr(a: TensorLike, b: TensorLike, max_val: FloatLike, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio in decibels: images [..., height, width, channels] give [...].

    `max_val` is the range of the values, such as 1.0 or 255.
    """
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _comparable(a, b, max_val)
        error = reductions.reduce_mean(raw.SquaredDifference(a, b), [-3, -2, -1])
        return (2 * raw.Log(peak) - raw.Log(error)) * (10 / math.log(10))


def _on_batch(images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies what takes a batch of images to any number of leading axes."""
    if images.extents is not None and len(images.extents) == 4:
        return change(images)
    shape = shaping.shape(images)
    changed = change(shaping.reshape(images, packing.concat([[-1], shape[-3:]], 0)))
    return shaping.reshape(changed, packing.concat([shape[:-3], shaping.shape(changed)[1:]], 0))


def _filtered(batch: Tensor, filters: np.ndarray) -> Tensor:
    """Each channel by each of `filters`, which are [height, width, count]."""
    for_channels = shaping.tile(constant(filters[:, :, None], batch.dtype), [1, 1, shaping.shape(batch)[3], 1])
    return raw.DepthwiseConv2dNative(batch, for_channels, strides=[1, 1, 1, 1], padding="VALID")


def _similarities(x: Tensor, y: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float) -> list[Tensor]:
    """For each channel, the mean SSIM, and the mean of its contrast and structure term."""
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    bell /= bell.sum()
    fits = reductions.reduce_all(shaping.shape(x)[-3:-1] >= size)
    x = grouping.with_dependencies(
        require(fits, f"At every scale, the images must be {size} pixels or more each way."), x
    )

    def local_mean(images: Tensor) -> Tensor:
        return _on_batch(images, lambda batch: _filtered(_filtered(batch, bell[:, None, None]), bell[None, :, None]))

    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = 2 * mean_x * mean_y, raw.Square(mean_x) + raw.Square(mean_y)
    c1, c2 = raw.Square(k1 * peak), raw.Square(k2 * peak)
    structure = (2 * local_mean(x * y) - product + c2) / (local_mean(x * x + y * y) - squares + c2)
    return [reductions.reduce_mean(each, [-3, -2]) for each in ((product + c1) / (squares + c1) * structure, structure)]


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: FloatLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity, 1 for equal images: [..., height, width, channels] gives [...].

    `max_val` is the range of the values. The images must be at least `filter_size` pixels each way.
    """
    x, y, peak = _comparable(img1, img2, max_val)
    return reductions.reduce_mean(_similarities(x, y, peak, filter_size, filter_sigma, k1, k2)[0], [-1])


def _halved(batch: Tensor) -> Tensor:
    """A last odd row or column is averaged on its own."""
    return raw.AvgPool(batch, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: FloatLike,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """`ssim` over one scale for each of `power_factors`, each half the size of the one before.

    The smallest must still be `filter_size` pixels each way.
    """
    with name_scope(None, "MS-SSIM", [img1, img2]):
        x, y, peak = _comparable(img1, img2, max_val)
        terms = []
        for scale in range(len(power_factors)):
            if scale:
                x, y = _on_batch(x, _halved), _on_batch(y, _halved)
            whole, structure = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
            terms.append(raw.Relu(whole if scale == len(power_factors) - 1 else structure))
        return reductions.reduce_mean(reductions.reduce_prod(packing.stack(terms, -1) ** power_factors, [-1]), [-1])


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the absolute differences between neighbouring pixels: a scalar for an image, [batch] for a batch."""
    with name_scope(name, "total_variation", [images]):
        images = convert_to_tensor(images)
        axes = [height_axis(images) + axis for axis in range(3)] if images.extents else [-3, -2, -1]
        down, across = (reductions.reduce_sum(abs(each), axes) for each in _differences(images))
        return down + across


def image_gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """`(dy, dx)` in the shape of the NHWC images: each next pixel minus this one, and zero at the far edge."""
    require(image.shape.ndims == 4, f"image_gradients takes [batch, height, width, channels], not {image.shape}.")
    down, across = _differences(image)
    return shaping.pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), shaping.pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: TensorLike) -> Tensor:
    """The Sobel responses of float NHWC images, [batch, height, width, channels, 2], with dy before dx."""
    down = np.outer([-1, 0, 1], [1, 2, 1])
    edges = _filtered(shaping.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"), np.dstack([down, down.T]))
    return shaping.reshape(edges, packing.concat([shaping.shape(image), [2]], 0))
