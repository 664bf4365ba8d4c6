"""Flipping, turning, cropping and padding images."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from stillflow.api.array import packing, shaping, slicing
from stillflow.api.flow import conditionals, grouping
from stillflow.api.image.arguments import as_batch, checked, extents_of, height_axis, image_checks, require, static_only
from stillflow.api.math import elementwise
from stillflow.api.random import sampling
from stillflow.core import dtypes
from stillflow.core.composites import is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _reversed(image: Tensor, *directions: int) -> Tensor:
    """0 is up and down, and 1 left and right."""
    return shaping.reverse(image, [height_axis(image) + each for each in directions])


def _swapped(image: Tensor, name: str | None = None) -> Tensor:
    return shaping.transpose(image, [0, 2, 1, 3] if height_axis(image) else [1, 0, 2], name=name or "transpose")


def _shaped_like(image: Tensor, result: Tensor) -> Tensor:
    result.set_shape(image.extents or [None] * 3)
    return result


def _flip(image: Any, direction: int, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        image = checked(image)
        return _shaped_like(image, _reversed(image, direction))


def flip_up_down(image: TensorLike) -> Tensor:
    """Reverses the rows of an image [height, width, channels], or of each in a batch."""
    return _flip(image, 0, "flip_up_down")


def flip_left_right(image: TensorLike) -> Tensor:
    """Reverses the columns of an image [height, width, channels], or of each in a batch."""
    return _flip(image, 1, "flip_left_right")


def _random_flip(image: Any, direction: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]) as scope:
        image = checked(image)
        if not height_axis(image):
            flips = raw.Less(sampling.random_uniform([], 0, 1.0, seed=seed), 0.5)
            return _shaped_like(
                image, conditionals.cond(flips, lambda: _reversed(image, direction), lambda: image, name=scope)
            )
        count = shaping.shape(image)[0]
        chances = shaping.reshape(sampling.random_uniform([count], 0, 1.0, seed=seed), [count, 1, 1, 1])
        flips = elementwise.cast(raw.Round(chances), image.dtype)
        return flips * _reversed(image, direction) + (1 - flips) * image


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """Reverses an image's rows half of the time. Each image of a batch gets a draw of its own."""
    return _random_flip(image, 0, seed, "random_flip_up_down")


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Reverses an image's columns half of the time. Each image of a batch gets a draw of its own."""
    return _random_flip(image, 1, seed, "random_flip_left_right")


def rot90(image: TensorLike, k: IntLike = 1, name: str | None = None) -> Tensor:
    """Turns an image [height, width, channels], or each in a batch, anticlockwise by `k` quarter turns."""
    with name_scope(name, "rot90", [image, k]) as scope:
        image, k = checked(image), convert_to_tensor(k, dtypes.int32, "k")
        k.shape.assert_has_rank(0)
        quarters = raw.FloorMod(k, 4)
        turns = (
            lambda: _swapped(_reversed(image, 1)),
            lambda: _reversed(image, 0, 1),
            lambda: _reversed(_swapped(image), 1),
        )
        cases = [(raw.Equal(quarters, count), turn) for count, turn in enumerate(turns, 1)]
        turned = conditionals.case(cases, lambda: image, exclusive=True, name=scope)
        turned.set_shape([*image.shape[:-3], None, None, image.shape[-1]] if image.extents else [None] * 3)
        return turned


def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    """Swaps the height and the width of an image [height, width, channels], or of each in a batch."""
    with name_scope(name, "transpose", [image]):
        return _swapped(checked(image), name)


def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    """The middle of an image or of each in a batch, with `central_fraction` of its height and of its width."""

    def margin(extent: Any) -> Any:
        if not is_tensor(extent):
            return int((extent - extent * central_fraction) / 2)
        exact = elementwise.cast(extent, dtypes.float64)
        return elementwise.cast((exact - exact * central_fraction) / 2, dtypes.int32)

    with name_scope(None, "central_crop", [image]):
        image = convert_to_tensor(image, name="image")
        require(0 < central_fraction <= 1, f"central_fraction must be in (0, 1], not {central_fraction}.")
        if central_fraction == 1:
            return image
        checked(image)
        require(image.extents is not None, "The image's rank must be known; call image.set_shape([None, None, 3]).")
        first = height_axis(image)
        extents = [image.shape[axis].value or shaping.shape(image)[axis] for axis in (first, first + 1)]
        margins = [margin(extent) for extent in extents]
        sizes = [extent - each * 2 for extent, each in zip(extents, margins)]
        cropped = slicing.slice(
            image, packing.stack([0] * first + [*margins, 0]), packing.stack([-1] * first + [*sizes, -1])
        )
        cropped.set_shape([*image.shape[:first], *static_only(*sizes), image.shape[-1]])
        return cropped


def pad_to_bounding_box(
    image: TensorLike, offset_height: IntLike, offset_width: IntLike, target_height: IntLike, target_width: IntLike
) -> Tensor:
    """Places an image, or each in a batch, at the given offsets on zeros of the target size. It must fit."""
    with name_scope(None, "pad_to_bounding_box", [image]):
        batch, restore = as_batch(image)
        checks = image_checks(batch)
        count, height, width, channels = extents_of(batch)
        right, below = target_width - offset_width - width, target_height - offset_height - height
        for margin in (offset_height, offset_width, right, below):
            checks += require(margin >= 0, "The image, at offsets that are not negative, must fit in the target size.")
        batch = grouping.with_dependencies(checks, batch)
        margins = packing.stack([0, 0, offset_height, below, offset_width, right, 0, 0])
        padded = shaping.pad(batch, shaping.reshape(margins, [4, 2]))
        padded.set_shape(static_only(count, target_height, target_width, channels))
        return restore(padded)


def positive_target(height: Any, width: Any) -> list[Any]:
    return [check for extent in (width, height) for check in require(extent > 0, "The target size must be positive.")]


def crop_to_bounding_box(
    image: TensorLike, offset_height: IntLike, offset_width: IntLike, target_height: IntLike, target_width: IntLike
) -> Tensor:
    """Cuts the target size out of an image, or each in a batch, with the top left corner at the given offsets."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        batch, restore = as_batch(image)
        checks = image_checks(batch)
        count, height, width, channels = extents_of(batch)
        for offset in (offset_width, offset_height):
            checks += require(offset >= 0, "The offsets cannot be negative.")
        checks += positive_target(target_height, target_width)
        checks += require(
            width >= target_width + offset_width, "offset_width + target_width exceeds the image's width."
        )
        checks += require(height >= target_height + offset_height, "offset_height + target_height exceeds its height.")
        batch = grouping.with_dependencies(checks, batch)
        begin, size = (
            packing.stack([0, offset_height, offset_width, 0]),
            packing.stack([-1, target_height, target_width, -1]),
        )
        cropped = slicing.slice(batch, begin, size)
        cropped.set_shape(static_only(count, target_height, target_width, channels))
        return restore(cropped)


def _on_either(op_type: str, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: getattr(raw, op_type)(x, y) if is_tensor(x) or is_tensor(y) else function(x, y)


_larger, _smaller, _equal = _on_either("Maximum", max), _on_either("Minimum", min), _on_either("Equal", operator.eq)


def resize_image_with_crop_or_pad(image: TensorLike, target_height: IntLike, target_width: IntLike) -> Tensor:
    """Crops an image or a batch, or pads it with zeros, evenly on both sides to the target size. Nothing is scaled."""

    def offsets(growth: Any) -> tuple[Any, Any]:
        """For cropping, and for padding."""
        return _larger(-growth // 2, 0), _larger(growth // 2, 0)

    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        batch, restore = as_batch(image)
        checks = image_checks(batch) + positive_target(target_height, target_width)
        batch = grouping.with_dependencies(checks, batch)
        target = [
            grouping.with_dependencies(checks, each) if is_tensor(each) else each
            for each in (target_height, target_width)
        ]
        size = extents_of(batch)[1:3]
        (cut_left, left), (cut_top, top) = offsets(target[1] - size[1]), offsets(target[0] - size[0])
        cropped = crop_to_bounding_box(batch, cut_top, cut_left, *map(_smaller, target, size))
        fitted = pad_to_bounding_box(cropped, top, left, *target)
        reached = zip(extents_of(fitted)[1:3], target)
        checks = [check for pair in reached for check in require(_equal(*pair), "The target size was not reached.")]
        return restore(grouping.with_dependencies(checks, fitted))
