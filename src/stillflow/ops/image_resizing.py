"""Resizing images. Each method is a set of weighted taps along the width, and another along the height."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import OpDefinition, op
from stillflow.core.shapes import Shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import (
    with_rank,
)

Taps = tuple[Array, Array]  # source positions and their weights, each [outputs, taps]
Method = Callable[[Arrays, int, int, bool, bool], Taps]

_CUBIC_TABLE_STEPS = 1024
# A sum over so short an axis is slower than adding whole images.
_FEW_TAPS = 8
# Positions are worked out in single precision, as in TensorFlow, since a rounding can move one to the next pixel.
_HALF = np.float32(0.5)


def _scale(xp: Arrays, old: int, new: int, align_corners: bool) -> Array:
    corner = int(align_corners and new > 1)
    return xp.sizes(old - corner, np.float32) / xp.sizes(new - corner, np.float32)


def _positions(xp: Arrays, old: int, new: int, align_corners: bool, half_pixel: bool) -> Array:
    steps, scale = xp.arange(new, np.float32), _scale(xp, old, new, align_corners)
    return (steps + _HALF) * scale - _HALF if half_pixel else steps * scale


def _inside(xp: Arrays, positions: Array, extent: int) -> Array:
    return xp.cast(xp.minimum(xp.maximum(positions, 0), extent - 1), np.int32)


def _nearest(xp: Arrays, old: int, new: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = (xp.arange(new, np.float32) + _HALF * half_pixel) * _scale(xp, old, new, align_corners)
    rounded = xp.floor(xp.cast(positions, np.float64) + 0.5 * align_corners)
    return _inside(xp, rounded, old)[:, None], xp.full((new, 1), 1, np.float32)


def linear_taps(xp: Arrays, old: int, new: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(xp, old, new, align_corners, half_pixel)[:, None]
    low, is_second = xp.floor(positions), np.array([False, True])
    weights = xp.where(is_second, positions - low, 1 - (positions - low))
    return _inside(xp, xp.where(is_second, xp.ceil(positions), low), old), weights


def _cubic(xp: Arrays, old: int, new: int, align_corners: bool, half_pixel: bool) -> Taps:
    """Keys's cubic convolution, at distances rounded to the steps of TensorFlow's table."""
    old, new = int(old), int(new)
    positions = _positions(NUMPY, old, new, align_corners, half_pixel)[:, None]
    low, around, a = np.floor(positions), np.arange(-1, 3), -0.5 if half_pixel else -0.75
    x = np.abs(np.rint((positions - low) * _CUBIC_TABLE_STEPS) / _CUBIC_TABLE_STEPS - around)
    weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    sources = _inside(NUMPY, low + around, old)
    if half_pixel:
        weights *= sources == low + around
        weights /= weights.sum(1, keepdims=True)
    return sources, weights.astype(np.float32)


def _area(xp: Arrays, old: int, new: int, align_corners: bool, half_pixel: bool) -> Taps:
    old, new = int(old), int(new)
    scale = _scale(NUMPY, old, new, align_corners) or np.float32(1 / new)
    edges = np.arange(new + 1, dtype=np.float32)[:, None] * scale
    starts, ends = edges[:-1], edges[1:]
    cells = np.floor(starts) + np.arange((np.ceil(ends) - np.floor(starts)).max(), dtype=np.float32)
    return _inside(NUMPY, cells, old), (np.minimum(cells + 1, ends) - np.maximum(cells, starts)).clip(0) / scale


def transposed(taps: Taps, old: int) -> Taps:
    """For each source, the outputs that draw on it. So a gradient is a gather too, and needs no scatter."""
    outputs, columns = np.nonzero(taps[1])
    order = taps[0][outputs, columns].argsort(kind="stable")
    outputs, columns = outputs[order], columns[order]
    sources = taps[0][outputs, columns]
    slots = np.arange(len(sources)) - sources.searchsorted(sources)
    readers, weights = (np.zeros((old, slots.max(initial=0) + 1), dtype) for dtype in (np.int32, np.float32))
    readers[sources, slots], weights[sources, slots] = outputs, taps[1][outputs, columns]
    return readers, weights


def _weighted(xp: Arrays, images: Array, taps: Taps, axis: int) -> Array:
    weights = xp.cast(taps[1], images.dtype)[(..., *[None] * (3 - axis))]
    if taps[0].shape[1] > _FEW_TAPS:
        return xp.sum(xp.take(images, taps[0], axis) * weights, (axis + 1,))
    return reduce(xp.add, (xp.take(images, taps[0][:, tap], axis) * weights[:, tap] for tap in range(taps[0].shape[1])))


@lru_cache(maxsize=512)
def _fixed_taps(method: Method, *arguments: Any) -> Taps:
    return method(NUMPY, *arguments)


def _taps(
    xp: Arrays, method: Method, shape: Sequence[int], size: Sequence[int], align_corners: bool, half_pixel: bool
) -> list[Taps]:
    """For the height and for the width."""
    if len(shape) != 4 or len(size) != 2 or any(extent < 1 for extent in (*shape[1:3], *size)):
        raise errors.invalid(
            f"Cannot resize {shape} to {list(size)}: it takes [batch, height, width, channels], and positive sizes."
        )
    if align_corners and half_pixel:
        raise errors.invalid("half_pixel_centers and align_corners place the pixels differently. Set only one.")
    return [
        _fixed_taps(method, old, new, align_corners, half_pixel)
        if type(old) is type(new) is int
        else method(xp, old, new, align_corners, half_pixel)
        for old, new in zip(shape[1:3], size)
    ]


def resampled(xp: Arrays, images: Array, taps: list[Taps]) -> Array:
    return _weighted(xp, _weighted(xp, images, taps[0], 1), taps[1], 2)


def _spread_back(xp: Arrays, method: Method, grads: Array, shape: Sequence[int], *flags: bool) -> Array:
    taps = _taps(xp, method, shape, grads.shape[1:3], *flags)
    for axis, (each, old) in enumerate(zip(taps, shape[1:3]), 1):
        if type(each[0]) is np.ndarray:
            grads = _weighted(xp, grads, transposed(each, int(old)), axis)
            continue
        # Where the sizes are symbolic, so is the number of outputs that draw on a source.
        order = (axis, *(other for other in range(4) if other != axis))
        rows, weights = xp.transpose(grads, order), xp.cast(each[1], grads.dtype)[..., None, None, None]
        total = xp.full((old, *rows.shape[1:]), 0, grads.dtype)
        for tap in range(each[0].shape[1]):
            total = xp.scatter(total, each[0][:, tap], rows * weights[:, tap], "add")
        grads = xp.transpose(total, np.argsort(order).tolist())
    return grads


def resized_shape(op: Operation) -> Shape:
    batch, _, _, channels = with_rank(op.inputs[0].extents, 4)
    merge(op.inputs[1].extents, (2,))
    return (batch, *with_rank(known_shape(op.inputs[1]), 2), channels)


_TO_FLOATS = "images: T, size#: int32 -> resized_images: float32"


@op("ResizeBilinear", _TO_FLOATS, shape=resized_shape, types=dtypes.REALS)
def resize_bilinear(
    xp: Arrays, images: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    taps = _taps(xp, linear_taps, images.shape, size.tolist(), align_corners, half_pixel_centers)
    for axis in (2, 1):
        sources, weights = taps[axis - 1]
        low, high = (xp.cast(xp.take(images, sources[:, tap], axis), np.float32) for tap in range(2))
        # In this form a flat area keeps its value exactly.
        images = low + (high - low) * weights[(slice(None), 1, *[None] * (3 - axis))]
    return images


@op("ResizeNearestNeighbor", "images: T, size#: int32 -> resized_images: T", shape=resized_shape, types=dtypes.REALS)
def resize_nearest(
    xp: Arrays, images: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    (rows, _), (columns, _) = _taps(xp, _nearest, images.shape, size.tolist(), align_corners, half_pixel_centers)
    return xp.take(xp.take(images, columns[:, 0], 2), rows[:, 0], 1)


@op("ResizeBicubic", _TO_FLOATS, shape=resized_shape, types=dtypes.REALS)
def resize_bicubic(
    xp: Arrays, images: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    return resampled(
        xp,
        xp.cast(images, np.float32),
        _taps(xp, _cubic, images.shape, size.tolist(), align_corners, half_pixel_centers),
    )


@op("ResizeArea", _TO_FLOATS, shape=resized_shape, types=dtypes.REALS)
def resize_area(xp: Arrays, images: Array, size: Array, *, align_corners: bool = False) -> Array:
    return resampled(
        xp, xp.cast(images, np.float32), _taps(xp, _area, images.shape, size.tolist(), align_corners, False)
    )


def _flags(op: Operation) -> dict[str, Any]:
    return {name: op.attrs[name] for name in ("align_corners", "half_pixel_centers")}


def _size_of(images: Tensor) -> Any:
    size = images.extents and images.extents[1:3]
    return size if is_static(size) else raw.Shape(images)[1:3]


@op("ResizeNearestNeighborGrad", "grads: T, size#: int32 -> output: T", shape=resized_shape)
def resize_nearest_grad(
    xp: Arrays, grads: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    return _spread_back(xp, _nearest, grads, (1, *size.tolist(), 1), align_corners, half_pixel_centers)


resize_nearest.gradient(
    lambda op, grad: [raw.ResizeNearestNeighborGrad(grad, _size_of(op.inputs[0]), **_flags(op)), None]
)
resize_nearest_grad.gradient(
    lambda op, grad: [raw.ResizeNearestNeighbor(grad, _size_of(op.inputs[0]), **_flags(op)), None]
)


def _differentiate(forward: OpDefinition, grad_type: str, method: Method) -> None:
    @op(grad_type, "grads: float32, original_image: T -> output: T", shape=lambda op: op.inputs[1].extents)
    def backward(
        xp: Arrays,
        grads: Array,
        original_image: Array,
        *,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> Array:
        spread = _spread_back(xp, method, grads, original_image.shape, align_corners, half_pixel_centers)
        return xp.cast(spread, original_image.dtype)

    @forward.gradient
    def _(op: Operation, grad: Tensor) -> list[Any]:
        images = op.inputs[0]
        return [raw.build(backward, grad, images, **_flags(op)) if images.dtype.is_floating else None, None]

    backward.gradient(lambda op, grad: [raw.build(forward, grad, _size_of(op.inputs[0]), **_flags(op)), None])


_differentiate(resize_bilinear, "ResizeBilinearGrad", linear_taps)
_differentiate(resize_bicubic, "ResizeBicubicGrad", _cubic)
