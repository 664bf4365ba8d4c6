"""Moving blocks of an image between its spatial axes and its batch or channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.array import creation, packing
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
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
    input: Any, paddings: Any, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    result = raw.SpaceToBatchND(input, _square_block(block_size, block_shape), paddings, name=name)
    result.set_shape([None] * 4)
    return result


def batch_to_space(input: Any, crops: Any, block_size: Any, name: str | None = None, block_shape: Any = None) -> Tensor:
    result = raw.BatchToSpaceND(input, _square_block(block_size, block_shape), crops, name=name)
    result.set_shape([None] * 4)
    return result


def space_to_depth(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    return raw.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    return extract_patches(images, renamed("sizes", sizes, "ksizes", ksizes), strides, rates, padding, name)
