"""A chain's nodes for one slice of its rows, fused and laid out as a small program of their own."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.engines.native.fusion import fuse
from stillflow.engines.native.memory import ARENA, Layout, Place
from stillflow.engines.native.slicing import Chain
from stillflow.engines.native.trace.nodes import SOURCES, Access, Dims, Node, merged


class Window(NamedTuple):
    """One of a slice's base addresses: a base of the program, moved by so many bytes for each earlier row and slice."""

    base: int
    row_bytes: int
    slice_bytes: int


class SliceLayouts:
    """`layouts` are for the shorter slices and for those with a row more. A slice's arena is its thread's own."""

    def __init__(self, chain: Chain, nodes: list[Node], outer: Layout) -> None:
        self.windows: dict[Window, int] = {}
        least = chain.rows // chain.slices
        self.layouts = [
            _Slice(chain, taken, outer, self.windows).layout(nodes)
            for taken in sorted({least, -(-chain.rows // chain.slices)})
        ]


class _Slice:
    def __init__(self, chain: Chain, taken: int, outer: Layout, windows: dict[Window, int]) -> None:
        self._rows, self._slices, self._partials = chain.rows, chain.slices, chain.partials
        self._taken, self._outer, self._windows = taken, outer, windows
        self._copies: dict[Node, Node] = {}
        self._outside: dict[tuple[Node, int], Node] = {}
        self._places: dict[Node, Place] = {}

    def layout(self, nodes: list[Node]) -> Layout:
        inside = set(nodes)
        for node in nodes:
            copy = self._copies[node] = self._copy(node)
            copy.index, copy.origin = node.index, node.origin
            if node in self._outer.stored and node.size:
                moves = (0, node.size // self._slices) if node in self._partials else (node.size // self._rows, 0)
                self._place(copy, node, *moves)
        for node in nodes:
            if node.op == "store":
                step = _row_stride(node.detail.dims, self._rows)
                is_inside = node.target in inside
                self._copies[node].target = self._copies[node.target] if is_inside else self._source(node.target, step)
        return Layout(fuse(list(self._copies.values())), self._places, {}, 0)

    def _place(self, copy: Node, node: Node, row_step: int, slice_step: int) -> None:
        base, offset = self._outer.places[node]
        window = Window(base, row_step * node.dtype.itemsize, slice_step * node.dtype.itemsize)
        self._places[copy] = Place(self._windows.setdefault(window, ARENA + 1 + len(self._windows)), offset)

    def _source(self, node: Node, step: int) -> Node:
        if node in self._copies or node.op == "literal":
            return self._copies.get(node, node)
        if (node, step) not in self._outside:
            stand_in = Node(node.op if node.op in SOURCES else "input", (), node.dtype, node.size)
            self._outside[node, step] = stand_in
            self._place(stand_in, node, step, 0)
        return self._outside[node, step]

    def _dims(self, dims: Dims) -> Dims:
        (extent, stride), *others = dims
        return merged([(extent // self._rows * self._taken, stride), *others])

    def _copy(self, node: Node) -> Node:
        is_partial = node in self._partials
        size = node.size // self._slices if is_partial else node.size // self._rows * self._taken
        detail: Any = node.detail
        if node.op == "contract":
            field = "summed" if is_partial else "planes" if detail.planes else "rows"
            first, *others = getattr(detail, field)
            run = first.extent // self._rows
            detail = detail._replace(**{field: (first._replace(extent=run * self._taken), *others)})
            args = [
                each._replace(node=self._source(each.node, run * step))
                for each, step in zip(node.args, (*first[1:], 0))
            ]
        elif node.op == "assemble" or (is_partial and node.op == "add"):
            args = [each._replace(node=self._copies[each.node]) for each in node.args if each.node in self._copies]
        else:
            args = [
                Access(self._source(x.node, _row_stride(x.dims, self._rows)), self._dims(x.dims), x.offset)
                for x in node.args
            ]
            if node.op in ("store", "reduce"):
                detail = detail._replace(dims=self._dims(detail.dims))
        return Node(node.op, tuple(args), node.dtype, size, detail)


def _row_stride(dims: Dims, rows: int) -> int:
    return dims[0][0] // rows * dims[0][1]
