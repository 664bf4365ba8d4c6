"""Matrix products and convolutions as one kind of node, with its register tile, packing and blocking chosen."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

from stillflow.engines.native.target import CACHE_BYTES, Target
from stillflow.engines.native.trace.nodes import Access, Axis, Contraction
from stillflow.engines.native.trace.traced import Traced

# With this many rows, the waste in the last tile is too small to choose a tile by, so batch sizes share a kernel.
_MANY_ROWS = 96
# Each multiply-add waits four cycles for the one before it in the same register, and a tile needs some slack.
_LATENCY = 4.5
_TALLEST_TILE = 12
_MOST_POINTERS = 8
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
def _best_tile(target: Target, itemsize: int, rows: int, columns: int, tallest: int) -> tuple[float, int, int]:
    """The best tile's cycles for one row and step (at two loads and two products a cycle), rows and columns."""
    lanes = target.vector_bytes // itemsize
    vectors = -(-columns // lanes)

    def cycles(height: int, width: int) -> float:
        panels = [width] * (vectors // width) + [vectors % width] * (vectors % width > 0)
        # A vector of the right operand comes from further away than a number of the left one.
        step = sum(max(height * each / 2, (height + each) / 2, _LATENCY) + 0.15 * each for each in panels)
        return step / height if rows >= _MANY_ROWS else step * -(-rows // height) / rows

    return min(
        (cycles(height, width), height, min(width * lanes, columns))
        for height in range(1, min(rows, tallest) + 1)
        for width in range(1, min(vectors, 10) + 1)
        if height * width + (width if height > 1 else 0) < target.registers
    )


def _tiling(target: Target, itemsize: int, outer: list[Axis], columns: int) -> tuple[int, int, int]:
    """How many of the outer axes count as rows, and the tile. Rows of one axis need one pointer, others one each."""
    sharing = len(list(takewhile(lambda axis: not axis.b, reversed(outer))))
    choices = []
    # Rows that lie side by side are worth keeping so, since the kernel then gathers them as vectors.
    for axes in {1} if outer[-1].a == 1 and outer[-1].extent >= 2 * _TALLEST_TILE else {1, sharing}:
        rows = min(math.prod(axis.extent for axis in outer[-axes:]), _MANY_ROWS)
        cycles, *tile = _best_tile(target, itemsize, rows, columns, _TALLEST_TILE if axes == 1 else _MOST_POINTERS)
        choices.append((cycles * (1 if axes == 1 else 1.02), axes, *tile))
    return min(choices)[1:]  # type: ignore[return-value]


def _with_short_last(summed: list[Axis], longest: int) -> list[Axis]:
    """A sum over several axes is cut only between runs of the last, so a long one is split."""
    extent, a, b = summed[-1]
    length = max(each for each in range(1, longest + 1) if extent % each == 0)
    if len(summed) == 1 or extent <= longest or length < longest // 8:
        return summed
    return [*summed[:-1], Axis(extent // length, a * length, b * length), Axis(length, a, b)]


def _packed(xp: Any, b: Traced, panel: int) -> Traced:
    """A copy of `b` in which each panel of columns is contiguous: [panel, ..., column in the panel]."""
    lead, (whole, rest) = b.shape[:-1], divmod(b.shape[-1], panel)
    panels = b.view((whole, *lead, panel), (panel * b.strides[-1], *b.strides))
    pieces = [(panels, slice(whole)), (b[..., whole * panel :], (whole, ..., slice(rest)))]
    return xp.assemble((whole + (rest > 0), *lead, panel), pieces)


def contract(xp: Any, a: Traced, b: Traced, kept: int) -> Traced:
    """[*outer, *summed] with [*outer, *summed, columns] gives [*outer, columns]. The outer axes of `b` broadcast."""
    a, b = xp.in_memory(a), xp.in_memory(b)
    columns, itemsize = b.shape[-1], a.dtype.itemsize
    b = b[tuple(slice(1) if not stride else slice(None) for stride in b.strides[:kept])]

    def axes(b: Traced) -> tuple[list[Axis], list[Axis]]:
        every = [Axis(*each) for each in zip(a.shape, a.strides, b.stretched((*a.shape, b.shape[-1])).strides)]
        outer = _merged(every[:kept])
        return outer + [Axis(1, 0, 0)] * (not outer or outer[-1].b != 0), _merged(every[kept:]) or [Axis(1, 0, 0)]

    outer, summed = axes(b)
    rows, depth = math.prod(a.shape[:kept]), math.prod(a.shape[kept:])
    row_axes, tile_rows, panel = _tiling(xp.target, itemsize, outer, columns)
    panel_stride, reuse = panel, rows // math.prod(b.shape[:kept])
    is_weight = b.node.op in ("variable", "constant")
    if (b.strides[-1] != 1 and columns > 1) or (columns > panel and (reuse >= 8 * tile_rows or is_weight)):
        packed = _packed(xp, b, panel)
        b, panel_stride = packed[0], packed.strides[0]
        outer, summed = axes(b)
    is_strided = abs(summed[-1].a) > 1 and outer[-1].a == 1
    longest = _STRIDED_BLOCK if is_strided else CACHE_BYTES // (panel * itemsize)
    block = 0 if depth <= longest * 1.5 else min(longest, 1024) // 4 * 4
    parts = 1
    if block and depth >= 4 * max(rows, columns) and rows * columns * itemsize <= CACHE_BYTES // 2:
        parts = min(xp.threads, depth // block)
    summed = _with_short_last(summed, block) if block else summed
    detail = Contraction(
        tuple(outer[:-row_axes]),
        tuple(outer[-row_axes:]),
        columns,
        tuple(summed),
        tile_rows,
        panel,
        panel_stride,
        block,
        parts,
    )
    args = (Access(a.node, (), a.offset), Access(b.node, (), b.offset))
    node = xp.node("contract", args, a.dtype, parts * rows * columns, detail)
    return xp.sum(Traced(xp, node, (parts, *a.shape[:kept], columns)), (0,))
