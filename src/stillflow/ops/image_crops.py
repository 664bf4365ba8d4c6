"""Cutting boxes out of images."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_shape
from stillflow.ops.random_streams import reserve
from stillflow.ops.shape_rules import (
    merge_extents,
    shape_given_by_input,
    with_rank,
)
from stillflow.ops.string_tensors import host_op


class _Samples(NamedTuple):
    """Where the crops lie along one axis of the image. Each array broadcasts to [boxes, height, width, 1]."""

    low: Array
    high: Array
    fraction: Array  # of the way from low to high
    inside: Array
    share: Array  # of the way from the box's first edge to its second


def _samples(xp: Arrays, boxes: Array, axis: int, extent: int, length: int, method: str) -> _Samples:
    first, second = (xp.reshape(boxes[:, column], [boxes.shape[0], 1, 1, 1]) for column in (axis, axis + 2))
    steps, last = np.arange(length, dtype=np.float32).reshape((length,) + (1,) * (2 - axis)), extent - 1
    if length > 1:
        at, share = first * last + (second - first) * last / (length - 1) * steps, steps / np.float32(length - 1)
    else:
        at, share = (first + second) * 0.5 * last, steps + 0.5
    inside = (at >= 0) & (at <= last)
    at = xp.where(inside, xp.floor(at + 0.5) if method == "nearest" else at, 0.0)
    return _Samples(xp.cast(at, np.int64), xp.cast(xp.ceil(at), np.int64), at - xp.floor(at), inside, share)


def _grid(
    xp: Arrays, shape: Sequence[int], boxes: Array, box_ind: Array, size: Sequence[int], method: str
) -> tuple[_Samples, _Samples, list[Array]]:
    """The samples down and across, and the pixel numbers of the top left, top right, bottom left and bottom right."""
    batch, height, width, _ = with_rank(tuple(shape), 4)
    merge(boxes.shape, (box_ind.size, 4))
    if method not in ("bilinear", "nearest") or min(height, width, *size) < 1:
        raise errors.invalid(
            f"Cannot crop {shape} to {size} by {method!r}: use positive sizes, and bilinear or nearest."
        )
    try:
        xp.check((box_ind >= 0) & (box_ind < batch), f"box_index has values outside [0, {batch}).")
    except errors.InvalidArgumentError as error:
        raise errors.OutOfRangeError.of(error.message) from None
    y, x = _samples(xp, boxes, 0, height, size[0], method), _samples(xp, boxes, 1, width, size[1], method)
    top = xp.reshape(xp.cast(box_ind, np.int64), [box_ind.size, 1, 1, 1]) * height
    return y, x, [((top + row) * width + column)[..., 0] for row in y[:2] for column in x[:2]]


def _pixels(xp: Arrays, image: Array, numbers: Sequence[Array]) -> list[Array]:
    flat = xp.reshape(image, [math.prod(image.shape[:3]), image.shape[3]])
    return [xp.cast(xp.take(flat, each, 0), np.float32) for each in numbers]


def _between(low: Array, high: Array, fraction: Array) -> Array:
    return low + (high - low) * fraction


def _crops_shape(op: Operation) -> Shape:
    image, boxes, box_ind, size = op.inputs
    number = merge_extents(with_rank(boxes.extents, 2)[0], with_rank(box_ind.extents, 1)[0])
    return (number, *with_rank(known_shape(size), 2), with_rank(image.extents, 4)[3])


@op(
    "CropAndResize", "image: T, boxes: float32, box_ind: int32, crop_size!: int32 -> crops: float32", shape=_crops_shape
)
def crop_and_resize(
    xp: Arrays,
    image: Array,
    boxes: Array,
    box_ind: Array,
    crop_size: Array,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Array:
    y, x, corners = _grid(xp, image.shape, boxes, box_ind, crop_size.tolist(), method)
    if method == "nearest":
        (crops,) = _pixels(xp, image, corners[:1])
    else:
        a, b, c, d = _pixels(xp, image, corners)
        crops = _between(_between(a, b, x.fraction), _between(c, d, x.fraction), y.fraction)
    return xp.where(y.inside & x.inside, crops, extrapolation_value)


@op(
    "CropAndResizeGradImage",
    "grads: float32, boxes: float32, box_ind: int32, image_size!: int32 -> output: T",
    shape=shape_given_by_input(3),
)
def crop_grad_image(
    xp: Arrays, grads: Array, boxes: Array, box_ind: Array, image_size: Array, *, T: DType, method: str = "bilinear"
) -> Array:
    shape = image_size.tolist()
    y, x, corners = _grid(xp, shape, boxes, box_ind, grads.shape[1:3], method)
    grads, total = xp.where(y.inside & x.inside, grads, 0.0), xp.full((math.prod(shape[:3]), shape[3]), 0, np.float32)
    weights = [down * across for down in (1 - y.fraction, y.fraction) for across in (1 - x.fraction, x.fraction)]
    for numbers, weight in zip(corners, weights):
        rows = xp.reshape(grads * weight, [numbers.size, shape[3]])
        total = xp.scatter(total, xp.reshape(numbers, [numbers.size]), rows, "add")
    return xp.cast(xp.reshape(total, shape), T.numpy)


@op(
    "CropAndResizeGradBoxes",
    "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32",
    shape=lambda op: op.inputs[2].extents,
)
def crop_grad_boxes(
    xp: Arrays, grads: Array, image: Array, boxes: Array, box_ind: Array, *, method: str = "bilinear"
) -> Array:
    y, x, corners = _grid(xp, image.shape, boxes, box_ind, grads.shape[1:3], method)
    grads, (a, b, c, d) = xp.where(y.inside & x.inside, grads, 0.0), _pixels(xp, image, corners)
    down = grads * _between(c - a, d - b, x.fraction) * (image.shape[1] - 1)
    across = grads * _between(b - a, d - c, y.fraction) * (image.shape[2] - 1)
    terms = (down * (1 - y.share), across * (1 - x.share), down * y.share, across * x.share)
    return xp.concatenate([xp.sum(each, (1, 2, 3))[:, None] for each in terms], 1)


@crop_and_resize.gradient
def _crop_gradient(op: Operation, grad: Tensor) -> list[Any]:
    image, boxes, box_ind, _ = op.inputs
    image_grad = None
    if image.dtype.is_floating:
        image_grad = raw.CropAndResizeGradImage(
            grad, boxes, box_ind, shape_argument(image), T=image.dtype, method=op.attrs["method"]
        )
    return [image_grad, raw.CropAndResizeGradBoxes(grad, image, boxes, box_ind), None, None]


def _glimpses_shape(op: Operation) -> Shape:
    batch, _, _, channels = with_rank(op.inputs[0].extents, 4)
    return (
        merge_extents(batch, with_rank(op.inputs[2].extents, 2)[0]),
        *with_rank(known_shape(op.inputs[1]), 2),
        channels,
    )


@host_op(
    "ExtractGlimpse",
    "input: float32, size: int32, offsets: float32 -> glimpse: float32",
    shape=_glimpses_shape,
    differentiable=False,
    stateful=True,
)
def extract_glimpse(
    xp: Arrays,
    input: Array,
    size: Array,
    offsets: Array,
    *,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: str = "uniform",
) -> Array:
    merge(offsets.shape, (len(input), 2))
    extents, shape = np.array(input.shape[1:3], np.float32), (len(input), *size, input.shape[3])
    centres = offsets * extents if normalized else offsets
    corners = ((centres / 2 + extents / 2 if centered else centres) - size.astype(np.float32) / 2).astype(np.int64)
    rows, columns = (
        corners[:, 0, None, None] + np.arange(size[0])[:, None],
        corners[:, 1, None, None] + np.arange(size[1]),
    )
    near_rows, near_columns = rows.clip(0, input.shape[1] - 1), columns.clip(0, input.shape[2] - 1)
    random, pixels = np.random.default_rng(), {"axis": (1, 2), "keepdims": True}
    low, high = input.min(**pixels), input.max(**pixels)
    filler: Any = 0
    if noise == "uniform" or (uniform_noise and not noise):
        filler = random.uniform(low, high, shape)
    elif noise != "zero":
        filler = random.normal(input.mean(**pixels), input.std(**pixels), shape).clip(low, high)
    seen = input[np.arange(len(input))[:, None, None], near_rows, near_columns]
    return np.where(((rows == near_rows) & (columns == near_columns))[..., None], seen, filler).astype(np.float32)


def _words(stream: Array) -> Iterator[int]:
    for first in count(0, 16):
        yield from philox.blocks_at(stream, np.arange(first, first + 16)).reshape(-1).tolist()


def _below(words: Iterator[int], limit: int) -> int:
    """A uniform integer. The lowest words are drawn again, because they would favour some results."""
    biased = (2**32 - 1) % limit + 1 if limit & (limit - 1) else 0
    return next(word for word in words if word >= biased) % limit


def _random_window(
    words: Iterator[int], height: int, width: int, aspects: Sequence[float], areas: Sequence[float]
) -> list[int] | None:
    """One try at [top, left, bottom, right]."""
    least_aspect, most_aspect = np.array(aspects, np.float32)
    aspect = np.float32((next(words) & 0x7FFFFF) / 2**23) * (most_aspect - least_aspect) + least_aspect
    least, most = np.array(areas, np.float32) * width * height
    rows, most_rows = (round(np.sqrt(area / aspect)) for area in (least, most))
    if round(most_rows * aspect) > width:
        most_rows = int((width + 0.5 - 1e-7) / float(aspect))
    most_rows = min(most_rows, height)
    rows = rows + _below(words, most_rows - rows + 1) if rows < most_rows else most_rows
    rows += int(rows * round(rows * aspect) < least)
    rows -= int(rows * round(rows * aspect) > most)
    columns = round(rows * aspect)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top, left = (_below(words, room) if room else 0 for room in (height - rows, width - columns))
    return [top, left, top + rows, left + columns]


_WINDOW_INPUTS, _WINDOW = "image_size: T, bounding_boxes: float32", "begin: T, size: T, bboxes: float32"
_WINDOW_OPTIONS: dict[str, Any] = {
    "shape": lambda op: [(3,), (3,), (1, 1, 4)],
    "stateful": True,
    "types": dtypes.INTEGERS,
}


@host_op(
    "SampleDistortedBoundingBoxV2",
    f"{_WINDOW_INPUTS}, min_object_covered: float32 -> {_WINDOW}",
    differentiable=False,
    **_WINDOW_OPTIONS,
)
def sample_window(
    xp: Arrays,
    image_size: Array,
    bounding_boxes: Array,
    min_object_covered: Array,
    *,
    ctx: Context,
    seed: int = 0,
    seed2: int = 0,
    aspect_ratio_range: Sequence[float] = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> Any:
    (height, width, _), boxes = image_size.tolist(), bounding_boxes.reshape(-1, 4)
    if min(*aspect_ratio_range, *area_range, max_attempts) <= 0 or max(area_range) > 1:
        raise errors.invalid("aspect_ratio_range and max_attempts must be positive, and area_range in (0, 1].")
    if not (len(boxes) or use_image_if_no_bounding_boxes):
        raise errors.invalid("There are no bounding boxes; set use_image_if_no_bounding_boxes to use the whole image.")
    xp.check((boxes >= 0) & (boxes <= 1), "All bounding box coordinates must be in [0.0, 1.0].")
    window, extents = [0, 0, height, width], np.array([height, width] * 2, np.float32)
    objects = (boxes * extents).astype(np.int64) if len(boxes) else np.array([window])
    areas, words = (objects[:, 2:] - objects[:, :2]).prod(1), _words(reserve(xp, ctx, max_attempts))
    objects, areas = objects[areas >= 1], areas[areas >= 1]
    for _ in range(max_attempts):
        tried = _random_window(words, height, width, aspect_ratio_range, area_range)
        if tried:
            covered = (np.minimum(objects[:, 2:], tried[2:]) - np.maximum(objects[:, :2], tried[:2])).clip(0).prod(1)
            if ((covered / areas).astype(np.float32) >= min_object_covered).any():
                window = tried
                break
    top, left, bottom, right = window
    begin, size = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(image_size.dtype)
    return begin, size, np.array([[window]], np.float32) / extents


@host_op("SampleDistortedBoundingBox", f"{_WINDOW_INPUTS} -> {_WINDOW}", differentiable=False, **_WINDOW_OPTIONS)
def legacy_sample_window(
    xp: Arrays,
    *inputs: Array,
    ctx: Context,
    seed: int = 0,
    seed2: int = 0,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Sequence[float] = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> Any:
    attrs = {name: ctx.op.attrs[name] for name in sample_window.keywords if name != "ctx"}
    return sample_window(xp, *inputs, min_object_covered, ctx=ctx, **attrs)
