"""Moving blocks of an image between its spatial axes and its batch or channels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays, Window
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw, sliding
from stillflow.ops.known_values import known_value
from stillflow.ops.padding import padded, pairs_of
from stillflow.ops.shape_rules import (
    with_rank,
)


def _times(extent: int | None, factor: int) -> int | None:
    return None if extent is None else extent * factor


def _divided(extent: int | None, divisor: int) -> Any:
    if divisor < 1 or (extent or 0) % divisor:
        raise ValueError(f"Dimension size must be evenly divisible by {divisor} but is {extent}")
    return extent and extent // divisor


def _to_batch_shape(shape: Any, blocks: Sequence[int], pairs: Any) -> tuple[Any, ...]:
    spatial = [
        _divided(None if extent is None or pair is None else extent + sum(pair), block)
        for extent, block, pair in zip(shape[1:], blocks, pairs)
    ]
    return (_times(shape[0], math.prod(blocks)), *spatial, *shape[1 + len(blocks) :])


def _from_batch_shape(shape: Any, blocks: Sequence[int], pairs: Any) -> tuple[Any, ...]:
    spatial = [
        None if extent is None or pair is None else extent * block - sum(pair)
        for extent, block, pair in zip(shape[1:], blocks, pairs)
    ]
    if any((extent or 0) < 0 for extent in spatial):
        raise ValueError(f"The crops {pairs} are larger than the image")
    return (_divided(shape[0], math.prod(blocks)), *spatial, *shape[1 + len(blocks) :])


def _batch_rule(rule: Callable[..., Shape]) -> Callable[[Operation], Shape]:
    def infer(op: Operation) -> Shape:
        shape, pairs = op.inputs[0].extents, known_value(op.inputs[-1])
        if len(op.inputs) == 2:
            shape, count, blocks = with_rank(shape, 4), 2, np.array([op.attrs["block_size"]] * 2)
        else:
            (count,), blocks = with_rank(op.inputs[1].extents, 1), known_value(op.inputs[1])  # type: ignore[assignment]
        if shape is None or count is None:
            return None
        if len(shape) <= count:
            raise ValueError(f"Blocks of {count} axes need an input of rank {count + 1} or more")
        if blocks is None:
            return (None,) * (count + 1) + shape[count + 1 :]
        return rule(shape, blocks.tolist(), [None] * count if pairs is None else pairs_of(pairs, count))

    return infer


def _blocks_first(count: int) -> list[int]:
    """From [batch, rows, block row, columns, block column, ..., rest] to [*blocks, batch, *spatial, rest]."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]


@op(
    "SpaceToBatchND",
    "input: T, block_shape!: Tblock_shape=int32, paddings#: Tpaddings=int32 -> output: T",
    shape=_batch_rule(_to_batch_shape),
)
def space_to_batch(xp: Arrays, input: Array, block_shape: Array, paddings: Array) -> Array:
    blocks, pairs = block_shape.tolist(), pairs_of(paddings, len(block_shape))
    shape, rest = _to_batch_shape(input.shape, blocks, pairs), input.shape[1 + len(blocks) :]
    whole = padded(xp, input, [[0, 0], *pairs] + [[0, 0]] * len(rest))
    grid = [extent for pair in zip(shape[1:], blocks) for extent in pair]
    cut = xp.reshape(whole, [input.shape[0], *grid, math.prod(rest)])
    return xp.reshape(xp.transpose(cut, _blocks_first(len(blocks))), shape)


@op(
    "BatchToSpaceND",
    "input: T, block_shape!: Tblock_shape=int32, crops#: Tcrops=int32 -> output: T",
    shape=_batch_rule(_from_batch_shape),
)
def batch_to_space(xp: Arrays, input: Array, block_shape: Array, crops: Array) -> Array:
    blocks, pairs, count = block_shape.tolist(), pairs_of(crops, len(block_shape)), len(block_shape)
    whole, kept = (_from_batch_shape(input.shape, blocks, each) for each in ([[0, 0]] * count, pairs))
    cut = xp.reshape(input, [*blocks, whole[0], *input.shape[1 : 1 + count], math.prod(input.shape[1 + count :])])
    joined = xp.reshape(xp.transpose(cut, np.argsort(_blocks_first(count)).tolist()), whole)
    return joined[(slice(None), *(slice(before, before + extent) for (before, _), extent in zip(pairs, kept[1:])))]


@op("SpaceToBatch", "input: T, paddings#: Tpaddings=int32 -> output: T", shape=_batch_rule(_to_batch_shape))
def square_space_to_batch(xp: Arrays, input: Array, paddings: Array, *, block_size: int) -> Array:
    return space_to_batch(xp, input, np.array([block_size] * 2), paddings)


@op("BatchToSpace", "input: T, crops#: Tidx=int32 -> output: T", shape=_batch_rule(_from_batch_shape))
def square_batch_to_space(xp: Arrays, input: Array, crops: Array, *, block_size: int) -> Array:
    return batch_to_space(xp, input, np.array([block_size] * 2), crops)


def _deeper(shape: Any, block: int) -> tuple[Any, ...]:
    return (shape[0], _divided(shape[1], block), _divided(shape[2], block), _times(shape[3], block * block))


def _wider(shape: Any, block: int) -> tuple[Any, ...]:
    return (shape[0], _times(shape[1], block), _times(shape[2], block), _divided(shape[3], block * block))


def _depth_rule(rule: Callable[[Any, int], Any]) -> Callable[[Operation], Shape]:
    def infer(op: Operation) -> Shape:
        layout, block = op.attrs["data_format"], op.attrs["block_size"]
        if block < 2:
            raise ValueError(f"block_size must be at least 2, not {block}")
        shape = sliding.to_channels_last(with_rank(op.inputs[0].extents, 4), layout)
        return sliding.from_channels_last(rule(shape, block), layout)

    return infer


@op("SpaceToDepth", "input: T -> output: T", shape=_depth_rule(_deeper))
def space_to_depth(xp: Arrays, input: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    images = sliding.channels_last(xp, input, data_format)
    batch, rows, columns, _ = shape = _deeper(images.shape, block_size)
    cut = xp.reshape(images, [batch, rows, block_size, columns, block_size * images.shape[3]])
    return sliding.in_format(xp, xp.reshape(xp.transpose(cut, (0, 1, 3, 2, 4)), shape), data_format)


@op("DepthToSpace", "input: T -> output: T", shape=_depth_rule(_wider))
def depth_to_space(xp: Arrays, input: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    images = sliding.channels_last(xp, input, data_format)
    shape = _wider(images.shape, block_size)
    cut = xp.reshape(images, [*images.shape[:3], block_size, block_size * shape[3]])
    return sliding.in_format(xp, xp.reshape(xp.transpose(cut, (0, 1, 3, 2, 4)), shape), data_format)


def _undone_by(inverse: str) -> Callable[[Operation, Tensor], list[Any]]:
    def gradient(op: Operation, grad: Tensor) -> list[Any]:
        attrs = {name: op.attrs[name] for name in ("block_size", "data_format") if name in op.attrs}
        return [getattr(raw, inverse)(grad, *op.inputs[1:], **attrs)] + [None] * len(op.inputs[1:])

    return gradient


for _one, _other in (
    (space_to_batch, batch_to_space),
    (square_space_to_batch, square_batch_to_space),
    (space_to_depth, depth_to_space),
):
    _one.gradient(_undone_by(_other.type))
    _other.gradient(_undone_by(_one.type))


def _patch_window(extents: Any, ksizes: Any, strides: Any, rates: Any, padding: str) -> Window:
    layout = "NHWC" if len(extents) == 2 else "NDHWC"
    return sliding.window_over(extents, sliding.spatial(ksizes, layout, "ksizes"), strides, padding, layout, rates)


def _patches_shape(op: Operation) -> Shape:
    ksizes = op.attrs["ksizes"]
    batch, *extents, channels = with_rank(op.inputs[0].extents, 4 if op.type == "ExtractImagePatches" else 5)
    counts: Any = [None] * len(extents)
    if None not in extents:
        window = _patch_window(tuple(extents), ksizes, op.attrs["strides"], op.attrs.get("rates"), op.attrs["padding"])
        counts = window.output_extents(extents)
    return (batch, *counts, _times(channels, math.prod(ksizes)))


@op("ExtractImagePatches", "images: T -> patches: T", shape=_patches_shape)
def extract_image_patches(
    xp: Arrays, images: Array, *, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str
) -> Array:
    window = _patch_window(images.shape[1:-1], ksizes, strides, rates, padding)
    counts, whole = window.output_extents(images.shape[1:-1]), padded(xp, images, [(0, 0), *window.padding, (0, 0)])

    def key(tap: Sequence[int]) -> tuple[slice, ...]:
        axes = zip(tap, window.dilations, window.strides, counts)
        return (slice(None), *(slice(at * gap, at * gap + count * step, step) for at, gap, step, count in axes))

    return xp.concatenate([whole[key(tap)] for tap in np.ndindex(window.size)], images.ndim - 1)


@op("ExtractVolumePatches", "input: T -> patches: T", shape=_patches_shape)
def extract_volume_patches(
    xp: Arrays, input: Array, *, ksizes: Sequence[int], strides: Sequence[int], padding: str
) -> Array:
    return extract_image_patches(xp, input, ksizes=ksizes, strides=strides, rates=(1,) * 5, padding=padding)


@extract_image_patches.gradient
@extract_volume_patches.gradient
def _patches_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Cuts the same patches from an image of pixel numbers, and sums by them. Padding has the number -1."""
    shape = raw.Shape(op.inputs[0])
    count = raw.Prod(shape[1:-1], 0)
    numbers = raw.Reshape(raw.Range(1, count + 1, 1), raw.ConcatV2([[1], shape[1:-1], [1]], 0))
    attrs = {name: op.attrs[name] for name in ("ksizes", "strides", "rates", "padding") if name in op.attrs}
    sources = raw.Reshape(getattr(raw, op.type)(numbers, **attrs), [-1]) - 1
    by_pixel = raw.Transpose(raw.Reshape(grad, [shape[0], raw.Size(sources), shape[-1]]), [1, 0, 2])
    return raw.Reshape(raw.Transpose(raw.UnsortedSegmentSum(by_pixel, sources, count), [1, 0, 2]), shape)
