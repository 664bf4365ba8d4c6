"""The lowered program: stages that each fill one flat buffer, and strided accesses to those buffers.

Reshaping, slicing, transposing and broadcasting make no stage; they only change how the next stage reads.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillflow.ir.dims import Size, by_divisibility, hint, quotient

# (extent, stride in elements), outermost first.
Walk: TypeAlias = tuple[tuple[Size, Size], ...]

SOURCES = frozenset({"input", "variable", "constant", "literal", "iota", "sizes", "empty"})
# These have a kernel to themselves, or, in the case of "assemble", none. All other stages work element by element.
WHOLE_ARRAY = frozenset(
    {"product", "contract", "scatter", "scan", "first_occurrences", "argsort", "select", "assemble", "point"}
)
# These give nothing that a later stage of the same loop could use.
SINKS = frozenset({"store", "reduce", "check"})
# Each reduction, with the elementwise primitive that it repeats.
COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
REDUCERS = {combine: name for name, combine in COMBINERS.items()}
# Up to this many of a row's smallest are kept in order as they are met; for more, the row is sorted.
MOST_SELECTED = 128


def merged(walk: Iterable[tuple[Size, Size]]) -> Walk:
    """The same walk over memory with the fewest dimensions."""
    result: list[tuple[Size, Size]] = []
    for extent, stride in walk:
        if result and result[-1][1] == extent * stride:
            result[-1] = (result[-1][0] * extent, stride)
        elif extent != 1:
            result.append((extent, stride))
    return tuple(result)


def dense_strides(shape: tuple[Size, ...]) -> tuple[Size, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


def refined(walk: Walk, extents: Iterable[Size]) -> tuple[Size, ...] | None:
    """The strides of the same walk when it is cut into `extents`, or None if there are none."""
    strides, rest = [], list(walk)
    for extent in reversed(tuple(extents)):
        if extent == 1:
            strides.append(0)
            continue
        if not rest or (left := quotient(rest[-1][0], extent)) is None:
            return None
        strides.append(rest.pop()[1])
        if left != 1:
            rest.append((left, strides[-1] * extent))
    return None if rest else tuple(reversed(strides))


def nested_extents(edges: Iterable[Size]) -> list[Size] | None:
    """The loops, outermost first, that jump at these iteration counts, or None if no nest of loops does."""
    ordered = sorted(set(edges), key=by_divisibility, reverse=True)
    extents = [quotient(outer, inner) for outer, inner in pairwise(ordered)]
    return None if any(each is None for each in extents) else extents


def cuts(walk: Walk) -> set[Size]:
    """The iteration counts at which a walk jumps."""
    found, count = set(), 1
    for extent, _ in walk[:0:-1]:
        count *= extent
        found.add(count)
    return found


class Access(NamedTuple):
    stage: Stage
    walk: Walk
    offset: Size

    @property
    def is_identity(self) -> bool:
        """It visits the whole buffer in order, so reader and writer can share a loop."""
        return self.walk == ((self.stage.size, 1),) or (not self.walk and self.stage.size == 1)

    @property
    def length(self) -> Size:
        return math.prod(extent for extent, _ in self.walk)


class Placement(NamedTuple):
    """Where a "store" writes each element in its "assemble" buffer."""

    walk: Walk
    offset: Size


class Reduction(NamedTuple):
    """`walk` lead to the result, with stride 0 where it is reduced. Each of `parts` gives a result of its own."""

    combine: str
    walk: Walk
    parts: int = 1


class Axis(NamedTuple):
    """One loop of a contraction, with its stride in each operand."""

    extent: Any
    a: Any
    b: Any


class Product(NamedTuple):
    """result[*outer, column] = the sum over `summed` of a * b. All of the last outer axis shares its b."""

    outer: tuple[Axis, ...]
    summed: tuple[Axis, ...]
    columns: Size
    column_stride: Size

    @property
    def depth(self) -> Size:
        return math.prod(axis.extent for axis in self.summed)


class Contraction(NamedTuple):
    """A tiled product: result[part, *planes, *rows, column] = the sum over `summed` of a * b.

    Columns are contiguous in b within a panel; panels lie `panel_stride` apart. Rows share their b.
    """

    planes: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: Size
    summed: tuple[Axis, ...]
    tile_rows: int
    panel: int
    panel_stride: Size
    block: int  # how much of the sum is done at a time, or 0 for all of it
    parts: int
    by_columns: bool  # threads split the columns, not the rows


class Stage:
    """`size` is the length of its buffer, and `count` the number of its iterations."""

    __slots__ = ("args", "count", "detail", "dtype", "index", "op", "origin", "size", "target")

    def __init__(self, op: str, args: tuple[Access, ...], dtype: np.dtype[Any], size: Size, detail: Any = None) -> None:
        self.op, self.args, self.dtype, self.size, self.detail = op, args, dtype, size, detail
        self.count = args[0].length if op in SINKS else size
        self.index: float = 0  # its place in the order of running
        self.origin: Any = None  # the op whose kernel made it
        self.target: Stage = self  # whose buffer it writes

    @property
    def bytes(self) -> Size:
        return self.size * self.dtype.itemsize

    @property
    def usual_bytes(self) -> int:
        return hint(self.size) * self.dtype.itemsize

    @property
    def whole(self) -> Access:
        return Access(self, merged([(self.size, 1)]), 0)


def ancestors(roots: Iterable[Stage]) -> list[Stage]:
    """The roots and all that they read, in the order of recording."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for access in pending.pop().args:
            if access.stage not in seen:
                seen.add(access.stage)
                pending.append(access.stage)
    return sorted(seen, key=lambda stage: stage.index)
