"""Matrix products and convolutions as one kind of node, with its register tile, packing and blocking chosen."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from stillflow.engines.native.target import CACHE_BYTES, Target
from stillflow.engines.native.trace.nodes import Access, Axis, Contraction
from stillflow.engines.native.trace.traced import Traced

# With this many rows, the waste in the last tile is too small to choose a tile by, so batch sizes share a kernel.
_MANY_ROWS = 96
# Each multiply-add waits this many cycles for the one before it in the same register.
_LATENCY = 4
# How much of a sum is done at a time when the left operand is read across its rows.
_STRIDED_BLOCK = 256


def matmul(xp: Any, a: Traced, b: Traced) -> Traced:
    if a.shape[-1] != b.shape[-2]:
        raise ValueError("the inner extents differ")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = a.stretched(batch + a.shape[-2:]), b.stretched(batch + b.shape[-2:])
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    if depth <= 2 or a.dtype.kind != "f" or (columns == 1 and depth >= 8) or (rows == 1 and b.strides[-2] == 1):
        return xp.sum(a[..., None] * b[..., None, :, :], (a.ndim - 1,))
    swap = [*range(len(batch)), a.ndim - 1, a.ndim - 2]
    if columns < 8 and rows > 2 * columns and a.strides[-2] == 1:
        return matmul(xp, b.permuted(swap), a.permuted(swap)).permuted(swap)
    return contract(xp, a, b[..., None, :, :], a.ndim - 1)


def _merged(axes: Iterable[Axis]) -> list[Axis]:
    result: list[Axis] = []
    for axis in axes:
        if result and result[-1][1:] == (axis.extent * axis.a, axis.extent * axis.b):
            result[-1] = axis._replace(extent=result[-1].extent * axis.extent)
        elif axis.extent != 1:
            result.append(axis)
    return result


@cache
def _best_tile(target: Target, itemsize: int, rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns of the tile that takes the fewest cycles, at two loads and two multiply-adds a cycle."""
    lanes = target.vector_bytes // itemsize
    vectors = -(-columns // lanes)

    def cycles(tile: tuple[int, int]) -> float:
        height, width = tile
        panels = [width] * (vectors // width) + [vectors % width] * (vectors % width > 0)
        # A vector of the right operand comes from further away than a number of the left one.
        step = sum(
            max(height * each / 2, (height + each) / 2, _LATENCY) + 0.15 * each + 0.02 * height for each in panels
        )
        return step * (rows / height if rows >= _MANY_ROWS else -(-rows // height))

    fitting = [
        (height, width)
        for height in range(1, min(rows, 12) + 1)
        for width in range(1, min(vectors, 8) + 1)
        if height * width + min(width, height) + 1 <= target.registers
        and (width <= height or height == 1 or height * width + width < target.registers)
    ]
    height, width = min(fitting, key=cycles)
    return height, min(width * lanes, columns)


def _packed(xp: Any, b: Traced, panel: int) -> Traced:
    """A copy of `b` in which each panel of columns is contiguous: [panel, ..., column in the panel]."""
    lead, (whole, rest) = b.shape[:-1], divmod(b.shape[-1], panel)
    panels = b.view((whole, *lead, panel), (panel * b.strides[-1], *b.strides))
    pieces = [(panels, slice(whole)), (b[..., whole * panel :], (whole, ..., slice(rest)))]
    return xp.assemble((whole + (rest > 0), *lead, panel), pieces)


def contract(xp: Any, a: Traced, b: Traced, kept: int) -> Traced:
    """[*outer, *summed] with [*outer, *summed, columns] gives [*outer, columns]. `b` may have extent 1 in outer axes."""
    a, b = xp.in_memory(a), xp.in_memory(b)
    columns, itemsize = b.shape[-1], a.dtype.itemsize
    b = b[tuple(slice(1) if not stride else slice(None) for stride in b.strides[:kept])]

    def axes(b: Traced) -> tuple[list[Axis], list[Axis]]:
        every = [Axis(*each) for each in zip(a.shape, a.strides, b.stretched((*a.shape, b.shape[-1])).strides)]
        outer = _merged(every[:kept])
        return outer + [Axis(1, 0, 0)] * (not outer or outer[-1].b != 0), _merged(every[kept:]) or [Axis(1, 0, 0)]

    outer, summed = axes(b)
    rows, depth = math.prod(a.shape[:kept]), math.prod(a.shape[kept:])
    tile_rows, panel = _best_tile(xp.target, itemsize, min(outer[-1].extent, _MANY_ROWS), columns)
    panel_stride, reuse = panel, rows // math.prod(b.shape[:kept])
    is_weight = b.node.op in ("variable", "constant")
    if (b.strides[-1] != 1 and columns > 1) or (columns > panel and (reuse >= 8 * tile_rows or is_weight)):
        packed = _packed(xp, b, panel)
        b, panel_stride = packed[0], packed.strides[0]
        outer, summed = axes(b)
    is_strided = abs(summed[-1].a) > 1 and outer[-1].a == 1
    longest = _STRIDED_BLOCK if is_strided else CACHE_BYTES // (panel * itemsize)
    block = 0 if depth <= longest * 1.5 else min(longest, 1024)
    parts = 1
    if block and depth >= 4 * max(rows, columns) and rows * columns * itemsize <= CACHE_BYTES // 2:
        parts = min(xp.threads, depth // block)
    detail = Contraction(tuple(outer), columns, tuple(summed), tile_rows, panel, panel_stride, block, parts)
    args = (Access(a.node, (), a.offset), Access(b.node, (), b.offset))
    node = xp.node("contract", args, a.dtype, parts * rows * columns, detail)
    return xp.sum(Traced(xp, node, (parts, *a.shape[:kept], columns)), (0,))
