"""The recorded program: nodes that each fill one flat buffer, and strided accesses to those buffers.

Reshaping, slicing, transposing and broadcasting make no node; they only change how the next node reads.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# (extent, stride in elements), outermost first.
Dims: TypeAlias = tuple[tuple[int, int], ...]

SOURCES = frozenset({"input", "variable", "constant", "literal", "iota"})
# These have a kernel to themselves, or, in the case of "assemble", none. All other nodes work element by element.
WHOLE_ARRAY = frozenset(
    {"product", "contract", "scatter", "scan", "first_occurrences", "argsort", "select", "assemble", "point"}
)
# These give nothing that a later node of the same loop could use.
SINKS = frozenset({"store", "reduce", "check"})
# Each reduction, with the elementwise primitive that it repeats.
COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
REDUCERS = {combine: name for name, combine in COMBINERS.items()}


def merged(dims: Iterable[tuple[int, int]]) -> Dims:
    """The same walk over memory with the fewest dimensions."""
    result: list[tuple[int, int]] = []
    for extent, stride in dims:
        if result and result[-1][1] == extent * stride:
            result[-1] = (result[-1][0] * extent, stride)
        elif extent != 1:
            result.append((extent, stride))
    return tuple(result)


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


def refined(dims: Dims, extents: Iterable[int]) -> tuple[int, ...] | None:
    """The strides of the same walk when it is cut into `extents`, or None if there are none."""
    strides, rest = [], list(dims)
    for extent in reversed(tuple(extents)):
        if extent == 1:
            strides.append(0)
            continue
        have, stride = rest.pop()
        if have % extent:
            return None
        strides.append(stride)
        if have != extent:
            rest.append((have // extent, stride * extent))
    return tuple(reversed(strides))


def cuts(dims: Dims) -> set[int]:
    """The iteration counts at which a walk jumps."""
    found, count = set(), 1
    for extent, _ in dims[:0:-1]:
        count *= extent
        found.add(count)
    return found


class Access(NamedTuple):
    node: Node
    dims: Dims
    offset: int

    @property
    def is_identity(self) -> bool:
        """It visits the whole buffer in order, so reader and writer can share a loop."""
        return self.dims == ((self.node.size, 1),) or (not self.dims and self.node.size == 1)

    @property
    def length(self) -> int:
        return math.prod(extent for extent, _ in self.dims)


class Placement(NamedTuple):
    """Where a "store" writes each element in its "assemble" buffer."""

    dims: Dims
    offset: int


class Reduction(NamedTuple):
    """`dims` lead to the result, with stride 0 where it is reduced. Each of `parts` gives a result of its own."""

    combine: str
    dims: Dims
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
    columns: int
    column_stride: int

    @property
    def depth(self) -> int:
        return math.prod(axis.extent for axis in self.summed)


class Contraction(NamedTuple):
    """A tiled product: result[part, *planes, *rows, column] = the sum over `summed` of a * b.

    Columns are contiguous in b within a panel; panels lie `panel_stride` apart. Rows share their b.
    """

    planes: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: int
    summed: tuple[Axis, ...]
    tile_rows: int
    panel: int
    panel_stride: int
    block: int  # how much of the sum is done at a time, or 0 for all of it
    parts: int
    by_columns: bool  # threads split the columns, not the rows


class Node:
    """`size` is the length of its buffer, and `count` the number of its iterations."""

    __slots__ = ("args", "count", "detail", "dtype", "index", "known", "op", "origin", "size", "target")

    def __init__(self, op: str, args: tuple[Access, ...], dtype: np.dtype[Any], size: int, detail: Any = None) -> None:
        self.op, self.args, self.dtype, self.size, self.detail = op, args, dtype, size, detail
        self.count = args[0].length if op in SINKS else size
        self.index: float = 0  # its place in the order of running
        self.known: np.ndarray | None = None  # its value, if the program is specialised to that
        self.origin: Any = None  # the op whose kernel made it
        self.target: Node = self  # whose buffer it writes

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def whole(self) -> Access:
        return Access(self, merged([(self.size, 1)]), 0)


def ancestors(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they read, in the order of recording."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for access in pending.pop().args:
            if access.node not in seen:
                seen.add(access.node)
                pending.append(access.node)
    return sorted(seen, key=lambda node: node.index)
