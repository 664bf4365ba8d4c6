"""Chooses the block of a product's result that is summed in registers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import Any

from stillflow.engines.native.lower.stages import Axis
from stillflow.ir.dims import Size, hint, is_static
from stillflow.jit.target import Target

# With this many rows, the waste in the last tile is too small to choose a tile by, so batch sizes share a kernel.
_MANY_ROWS = 96
# Beyond this many, only the height follows the rows, so that batch sizes share their packed weights.
_SEVERAL_ROWS = 64
_MANY_COLUMNS = 512
# Each multiply-add waits four cycles for the one before it in the same register, and a tile needs some slack.
_LATENCY = 4.5
# A last panel of another width doubles a kernel's code, so it must gain this much.
_NARROWER_PANEL = 1.04
_TALLEST_TILE = 12
_MOST_POINTERS = 8
_TALLEST_SKIPPING = 6


@cache
def _best_tile(
    target: Target, itemsize: int, rows: int, columns: int, tallest: int, favours_height: bool
) -> tuple[float, int, int]:
    """The best tile's cycles for one row and step (at two products a cycle), rows and columns."""
    lanes = target.vector_bytes // itemsize
    vectors = -(-columns // lanes)

    def cycles(height: int, width: int) -> float:
        panels = [width] * (vectors // width) + [vectors % width] * (vectors % width > 0)
        # Loads cost something even where the ports could hide them, though hardly those of a gathered or listed step.
        loads = 0.15 * vectors + (0 if favours_height else 0.2) * height * len(panels)
        # A step waits for its products, its loads, the second-level cache, or the step before it.
        step = loads + sum(max(height * each / 2, (height + each) / 1.6, 1.2 * each, _LATENCY) for each in panels)
        step *= _NARROWER_PANEL if len(set(panels)) > 1 else 1
        return step / height if rows >= _MANY_ROWS else step * -(-rows // height) / rows

    widths: Sequence[int] = range(1, min(vectors, 10) + 1)
    if _SEVERAL_ROWS < rows < _MANY_ROWS:
        widths = [-(-_best_tile(target, itemsize, _MANY_ROWS, columns, tallest, favours_height)[2] // lanes)]
    return min(
        (cycles(height, width), height, min(width * lanes, columns))
        for height in range(1, min(rows, tallest) + 1)
        for width in widths
        if height * width + (width if height > 1 else 0) < target.registers
    )


def choose_tile(xp: Any, itemsize: int, outer: Sequence[Axis], columns: Size, skips: bool) -> tuple[int, int, int]:
    """How many of the outer axes count as rows, and the tile.

    Rows of one axis need one pointer, if there are sure to be enough of them; others need one each.
    """
    sharing = len(list(takewhile(lambda axis: not axis.b, reversed(outer))))
    if not is_static(columns):
        # The last panel is computed whole, so a few columns get narrow ones.
        columns = xp.target.vector_bytes // itemsize * (2 if hint(columns) < _MANY_COLUMNS else 12)
    choices = []
    # Rows that lie side by side are worth keeping so, since the kernel then gathers them as vectors.
    for axes in {1} if outer[-1].a == 1 and hint(outer[-1].extent) >= 2 * _TALLEST_TILE else {1, sharing}:
        count = math.prod(axis.extent for axis in outer[-axes:])
        rows = min(hint(count), _MANY_ROWS) if is_static(count) or 0 < hint(count) < _MOST_POINTERS else _MANY_ROWS
        # The fewer rows a tile has, the more often they are all zero.
        tallest = _TALLEST_SKIPPING if skips else _TALLEST_TILE if axes == 1 and is_static(count) else _MOST_POINTERS
        cycles, *tile = _best_tile(xp.target, itemsize, rows, columns, tallest, skips or outer[-1].a == 1)
        # The last tile of each run of rows is half empty, on average.
        waste = 1 if is_static(count) else 1 + tile[0] / 2 / max(hint(count), 1)
        choices.append((cycles * waste * (1 if axes == 1 else 1.02), axes, *tile))
    return min(choices)[1:]  # type: ignore[return-value]
