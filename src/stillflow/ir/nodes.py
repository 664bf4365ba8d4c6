"""The graph that a trace records: one node for each use of a primitive."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.ir.dims import Size, Sizes

if TYPE_CHECKING:
    from stillflow.core.operation import Operation

# An input's attribute is its place, and a variable's its cell. A constant and a vector of sizes hold `known`.
SOURCES = frozenset({"input", "variable", "constant", "sizes"})


class Node:
    """`rules.py` lists the primitives, with the operands and attributes of each."""

    __slots__ = ("args", "attrs", "dtype", "index", "known", "origin", "primitive", "shape")

    def __init__(
        self, primitive: str, args: tuple[Node, ...], attrs: tuple[Any, ...], dtype: Any, shape: tuple[Size, ...]
    ) -> None:
        self.primitive, self.args, self.attrs, self.dtype, self.shape = primitive, args, attrs, dtype, shape
        # Its place in the order of recording, or -1 for a source.
        self.index = -1
        # Its value wherever the guards hold: an array of its type, or one of objects, which are ints and Dims.
        self.known: Any = None
        # The op whose kernel made it.
        self.origin: Operation | None = None

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    def become_source(self, known: np.ndarray) -> None:
        self.primitive, self.args, self.attrs = "sizes" if known.dtype.hasobject else "constant", (), ()
        self.known, self.index = known, -1


class Graph:
    """`nodes` are all but the sources, in an order that they can run in."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.nodes: list[Node] = []
        # Each is a node, or a value that was settled while tracing. So are the next values of variables, and of
        # inputs, by their place, that are updated where they lie.
        self.outputs: list[Any] = []
        self.writes: dict[Cell | int, Any] = {}
        # The nodes that count although nothing reads them: checks, and writes to addresses.
        self.effects: list[Node] = []
        # For each loop that was unrolled, how many nodes there were at each test of its predicate.
        self.loops: list[list[int]] = []

    @property
    def roots(self) -> list[Node]:
        return [each for each in (*self.outputs, *self.writes.values(), *self.effects) if type(each) is Node]

    @property
    def sources(self) -> list[Node]:
        used = (*(each for node in self.nodes for each in node.args), *self.roots)
        return list(dict.fromkeys(each for each in used if each.primitive in SOURCES))


def ancestors(roots: Iterable[Node], companions: Mapping[Node, Sequence[Node]] | None = None) -> list[Node]:
    """The roots and all that they need, in the order of recording. A node's companions count as needed with it."""
    found, pending = dict[Node, None](), list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found[node] = None
            pending += node.args
            pending += companions.get(node, ()) if companions else ()
    return sorted(found, key=lambda node: node.index)
