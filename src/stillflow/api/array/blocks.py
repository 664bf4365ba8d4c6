"""Moving blocks of an image between its spatial axes and its batch or channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.array import creation, packing
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


def required_space_to_batch_paddings(
    input_shape: TensorLike, block_shape: TensorLike, base_paddings: TensorLike | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Paddings that make each extent a multiple of its block, and the crops that undo the addition."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        extents = convert_to_tensor(input_shape, dtypes.int32, "input_shape")
        blocks = convert_to_tensor(block_shape, dtypes.int32, "block_shape")
        blocks.shape.with_rank(1).assert_is_fully_defined()
        count = int(blocks.shape[0])
        if count == 0:
            return creation.zeros([0, 2], dtypes.int32), creation.zeros([0, 2], dtypes.int32)
        extents.shape.assert_is_compatible_with([count])
        if base_paddings is None:
            base = creation.zeros([count, 2], dtypes.int32)
        else:
            base = convert_to_tensor(base_paddings, dtypes.int32, "base_paddings")
            base.shape.assert_is_compatible_with([count, 2])
        values = [constant_value(each) for each in (extents, blocks, base)]
        if all(value is not None for value in values):
            extents, blocks, base = values
        before, after = base[:, 0], base[:, 1]
        added = (blocks - (extents + before + after) % blocks) % blocks
        after = after + added
        paddings = packing.stack([[before[axis], after[axis]] for axis in range(count)], name="paddings")
        return paddings, packing.stack([[0, added[axis]] for axis in range(count)], name="crops")


def _square_block(block_size: Any, block_shape: Any) -> np.ndarray:
    return np.array([renamed("block_shape", block_shape, "block_size", block_size)] * 2, np.int64)


def space_to_batch(
    input: TensorLike,
    paddings: TensorLike,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    """Pads height and width by [2, 2] `paddings`, then moves each place in a b x b block to a batch entry of its own.
    [n, height, width, c] becomes [n * b * b, padded height / b, padded width / b, c].
    """
    result = raw.SpaceToBatchND(input, _square_block(block_size, block_shape), paddings, name=name)
    result.set_shape([None] * 4)
    return result


def batch_to_space(
    input: TensorLike, crops: TensorLike, block_size: int, name: str | None = None, block_shape: int | None = None
) -> Tensor:
    """Undoes `space_to_batch`: [n * b * b, h, w, c] becomes [n, h * b, w * b, c], less the [2, 2] `crops`."""
    result = raw.BatchToSpaceND(input, _square_block(block_size, block_shape), crops, name=name)
    result.set_shape([None] * 4)
    return result


def space_to_depth(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Moves each b x b block of pixels into the channels: [n, h, w, c] becomes [n, h / b, w / b, c * b * b]."""
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """The pixel shuffle, which undoes `space_to_depth`: [n, h, w, c * b * b] becomes [n, h * b, w * b, c]."""
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def extract_patches(
    images: TensorLike,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Each window of [n, h, w, c] images, flattened: [n, rows, columns, window height * window width * c].

    `sizes`, `strides` and `rates`, the step between a window's pixels, are each [1, down, across, 1].
    """
    return raw.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)


def extract_image_patches(
    images: TensorLike,
    ksizes: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Sequence[int] | None = None,
) -> Tensor:
    """Each window of [n, h, w, c] images, flattened: [n, rows, columns, window height * window width * c].

    `ksizes`, `strides` and `rates`, the step between a window's pixels, are each [1, down, across, 1].
    """
    sizes = renamed("sizes", sizes, "ksizes", ksizes)
    return raw.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)
