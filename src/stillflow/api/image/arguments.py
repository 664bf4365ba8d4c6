"""Checks on an image argument, which is [height, width, channels] or a batch of such."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import packing, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.core.composites import is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor


def require(holds: Any, message: str) -> list[Any]:
    """Raises now if the condition is a Python value; otherwise gives the op that checks it."""
    if is_tensor(holds):
        return [assertions.Assert(holds, [message])]
    if not holds:
        raise ValueError(message)
    return []


def image_checks(image: Tensor) -> list[Any]:
    if image.extents is not None and (len(image.extents) < 3 or 0 in image.extents):
        raise ValueError(f"An image is [height, width, channels] with no extent of 0, but the shape is {image.shape}.")
    if is_static(image.extents):
        return []
    return [
        assertions.assert_positive(shaping.shape(image), ["An image cannot have an extent of 0."]),
        assertions.assert_greater_equal(shaping.rank(image), 3, message="An image is [height, width, channels]."),
    ]


def checked(image: Any) -> Tensor:
    image = convert_to_tensor(image, name="image")
    return grouping.with_dependencies(image_checks(image), image)


def height_axis(image: Tensor) -> int:
    """1 for a batch; 0 for one image, which a tensor of unknown rank is taken to be."""
    if image.extents is not None and len(image.extents) not in (3, 4):
        raise ValueError(f"An image has 3 dimensions and a batch of them 4, but the shape is {image.shape}.")
    return 0 if image.extents is None else len(image.extents) - 3


def as_batch(image: Any, role: str = "image") -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A batch, and what gives a result the rank that `image` had."""
    image = convert_to_tensor(image, name=role)
    if height_axis(image):
        return image, lambda result: result
    batch = shaping.expand_dims(image, 0)
    batch.set_shape([None] * 4)
    return batch, lambda result: shaping.squeeze(result, [0])


def extents_of(batch: Tensor) -> list[Any]:
    """Each is an int if it is static, or else a tensor."""
    static = batch.shape.as_list()
    if None not in static:
        return static
    return [found if known is None else known for known, found in zip(static, packing.unstack(shaping.shape(batch), 4))]


def static_only(*extents: Any) -> list[Any]:
    return [None if is_tensor(extent) else extent for extent in extents]
