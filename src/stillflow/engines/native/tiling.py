"""Decides how products and reductions are computed: packing, blocking, and the threads' parts.

This waits until the whole program is known, since it matters how often a weight is used and whether it changes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.zero_skipping import LONGEST_SUM
from stillflow.engines.native.register_tiles import choose_tile
from stillflow.engines.native.slicing import Chain, is_wide
from stillflow.engines.native.target import CACHE_BYTES
from stillflow.engines.native.trace.contractions import contract, operands_of, product_of
from stillflow.engines.native.trace.nodes import REDUCERS, Access, Axis, Contraction, Node, Product
from stillflow.engines.native.trace.traced import Traced

# How much of a sum is done at a time when the left operand is read across its rows.
_STRIDED_BLOCK = 256
_MOST_STREAMING_ROWS = 128
_SHORTEST_STREAMED, _LONGEST_STREAMED = 48, 256
_ELEMENTS_PER_PART = 8192
# With fewer steps or columns than this, listing the steps that are not zero takes longer than it saves.
_FEWEST_SKIPPING = 32


class _Tiled(NamedTuple):
    """A product with its right operand as it will be read. The last `row_axes` outer axes share a tile."""

    b: Access
    guard: tuple[Access, ...]  # where zeros in a are skipped: whether b has an infinity or a NaN, which forbids that
    product: Product
    row_axes: int
    tile_rows: int
    panel: int
    panel_stride: int


def _with_short_last(summed: tuple[Axis, ...], longest: int) -> tuple[Axis, ...]:
    """A sum over several axes is cut only between runs of the last, so a long one is split."""
    extent, a, b = summed[-1]
    length = max(each for each in range(1, longest + 1) if extent % each == 0)
    if len(summed) == 1 or extent <= longest or length < longest // 8:
        return summed
    return (*summed[:-1], Axis(extent // length, a * length, b * length), Axis(length, a, b))


def _packed(xp: Any, b: Traced, panel: int) -> Traced:
    """A copy of `b` in which each panel of columns is contiguous: [panel, ..., column in the panel]."""
    lead, (whole, rest) = b.shape[:-1], divmod(b.shape[-1], panel)
    panels = b.view((whole, *lead, panel), (panel * b.strides[-1], *b.strides))
    pieces = [(panels, slice(whole)), (b[..., whole * panel :], (whole, ..., slice(rest)))]
    return xp.assemble((whole + (rest > 0), *lead, panel), pieces)


def _streaming(detail: Contraction, itemsize: int, threads: int) -> Contraction:
    """Each thread reads a run of the weight's rows, in blocks so short that unpacked rows do not evict each other."""
    ((depth, _, row),) = detail.summed
    parts = max(min(threads, depth // max(2 * detail.rows[0].extent, _LONGEST_STREAMED // 2)), 1)
    longest = min(max(CACHE_BYTES // 2 // (row * itemsize), _SHORTEST_STREAMED), _LONGEST_STREAMED)
    blocks = parts * -(-depth // (parts * longest))
    block = -(-depth // (4 * blocks)) * 4
    return detail._replace(block=block, parts=parts, by_columns=detail.by_columns and parts < threads)


def _is_rectified(node: Node, depth: int = 4) -> bool:
    """Probably: it follows closely from a maximum with zero."""
    if node.op == "maximum" and any(each.node.op == "literal" and each.node.detail == 0 for each in node.args):
        return True
    keeps_zeros = node.op in ("maximum", "minimum", "copy", "store", "assemble")
    return keeps_zeros and depth > 0 and _is_rectified(node.args[-1 if node.op == "assemble" else 0].node, depth - 1)


def _may_skip_zeros(node: Node) -> bool:
    (steps, *others), columns = node.detail.summed, node.detail.columns
    fits = _FEWEST_SKIPPING <= steps.extent <= LONGEST_SUM and columns >= _FEWEST_SKIPPING
    return fits and not others and steps.a == 1 and _is_rectified(node.args[0].node)


def _right_operand(node: Node) -> Any:
    return node.args[1], node.detail.column_stride, tuple(axis.b for axis in node.detail.summed)


class Tiler:
    """Rewrites nodes in place, and numbers them, with those that it adds, in the order of running."""

    def __init__(self, xp: Any, nodes: Sequence[Node], changing: Collection[Node]) -> None:
        self._xp, self._nodes, self._changing = xp, set(nodes), changing
        self._uses = Counter(_right_operand(node) for node in nodes if node.op == "product")
        xp.forget_nodes()

    def run(self, work: Iterable[Node | Chain]) -> list[Chain]:
        chains = []
        for each in work:
            if isinstance(each, Chain):
                chains.append(self._chain(each))
                continue
            self._xp.current_op = each.origin
            if each.op == "product":
                self._product(each)
            elif each.op == "reduce":
                self._reduction(each)
            self._number(each)
        return chains

    def _number(self, node: Node) -> Node:
        self._xp.made += 1
        node.index = self._xp.made
        return node

    def _become(self, node: Node, value: Traced) -> None:
        node.op, node.args, node.detail, node.count = "copy", (value.access,), None, node.size

    def _combine(self, node: Node, parts: Node) -> None:
        """Makes `node` the total of its partial results."""
        name = REDUCERS[node.detail.combine] if node.op == "reduce" else "sum"
        self._xp.current_op = node.origin
        self._become(node, self._xp.reduce(name, Traced(self._xp, parts, (parts.size // node.size, node.size)), (0,)))

    def _reduction(self, node: Node) -> None:
        threads, count = self._xp.threads, node.count
        if math.prod(extent for extent, stride in node.detail.dims[:-1] if stride) >= 2 * threads:
            return
        # Parts also keep each running sum short, which bounds its rounding error.
        parts = min(count // _ELEMENTS_PER_PART, count // node.size // 8, max(4 * threads, count >> 18))
        parts -= parts % threads if parts > threads else 0
        if parts > 1:
            detail = node.detail._replace(parts=parts)
            self._combine(node, self._xp.new_node("reduce", node.args, node.dtype, node.size * parts, detail))

    def _tile(self, node: Node, outer: Sequence[Axis], may_pack: bool = True) -> _Tiled:
        """`outer` are the axes as one call sees them."""
        xp, product = self._xp, node.detail
        (a, b), kept = operands_of(xp, node), len(product.outer)
        is_steady = b.node in self._nodes and b.node not in self._changing
        skips = is_steady and may_pack and _may_skip_zeros(node)
        row_axes, tile_rows, panel = choose_tile(xp, node.dtype.itemsize, outer, product.columns, skips)
        skips = skips and product.depth * panel * node.dtype.itemsize <= 1.5 * CACHE_BYTES
        guard = (xp.dense(xp.max(~xp.isfinite(b), tuple(range(b.ndim)))).access,) if skips else ()
        reads = self._uses[_right_operand(node)] * math.prod(a.shape[:kept]) / math.prod(b.shape[:kept]) / tile_rows
        pays = product.columns > panel and (is_steady or reads >= (3 if b.node.op == "variable" else 8))
        panel_stride = panel
        if may_pack and (pays or product.column_stride != 1):
            packed = _packed(xp, b, panel)
            b, panel_stride = packed[0], packed.strides[0]
        elif product.column_stride != 1:
            b = xp.copied(b)
        summed = product_of(a, b, kept).summed
        strides = b.stretched((*a.shape, b.shape[-1])).strides
        axes = tuple(axis._replace(b=axis.b and stride) for axis, stride in zip(product.outer, strides))
        product = Product(axes, summed, product.columns, 1)
        return _Tiled(Access(b.node, (), b.offset), guard, product, row_axes, tile_rows, panel, panel_stride)

    def _contraction(self, tiled: _Tiled, itemsize: int, threads: int, depth: int) -> Contraction:
        """`depth` is the length of the sum as one call sees it."""
        outer, summed, columns, _ = tiled.product
        rows, is_strided = math.prod(axis.extent for axis in outer), abs(summed[-1].a) > 1 and outer[-1].a == 1
        longest = _STRIDED_BLOCK if is_strided else CACHE_BYTES // (tiled.panel * itemsize)
        block = 0 if depth <= longest * 1.5 else min(longest, 1024) // 4 * 4
        summed, parts = _with_short_last(summed, block) if block else summed, 1
        if block and depth >= 4 * max(rows, columns) and rows * columns * itemsize <= CACHE_BYTES // 2:
            parts = min(threads, depth // block, depth // summed[-1].extent if len(summed) > 1 else depth)
        is_split = is_wide(rows, depth, columns, itemsize, threads)
        return Contraction(
            outer[: -tiled.row_axes],
            outer[-tiled.row_axes :],
            columns,
            summed,
            tiled.tile_rows,
            tiled.panel,
            tiled.panel_stride,
            block,
            parts,
            is_split and columns > (2 * threads - 1) * tiled.panel and not any(axis.b for axis in outer),
        )

    def _is_better_transposed(self, node: Node) -> bool:
        """Packing a large, changing, transposed weight costs more than transposing a few rows there and back."""
        product, uses = node.detail, self._uses[_right_operand(node)]
        if product.column_stride == 1 or len(product.outer) + len(product.summed) > 2:
            return False
        moved = uses * product.outer[0].extent * (product.depth + product.columns)
        return node.args[1].node in self._changing and 2 * moved < product.depth * product.columns

    def _product(self, node: Node) -> None:
        xp = self._xp
        if self._is_better_transposed(node):
            a, b = operands_of(xp, node)
            swapped = contract(xp, b[0].permuted((1, 0)), a.permuted((1, 0))[None], 1)
            if swapped.node.op == "product":
                self._finish_product(swapped.node)
                self._number(swapped.node)
            self._become(node, swapped.permuted((1, 0)))
        else:
            self._finish_product(node)

    def _streams(self, node: Node) -> bool:
        """A large weight that changes, and meets few rows, is better read where it lies than packed at every step."""
        (outer, summed, _, step), weight = node.detail, node.args[1].node
        is_matrix = len(outer) == len(summed) == step == 1 and summed[0].a == 1 and summed[0].b > 0
        is_once = weight.op == "variable" and weight in self._changing and self._uses[_right_operand(node)] == 1
        is_large = weight.bytes > CACHE_BYTES and summed[0].extent >= _LONGEST_STREAMED
        return is_matrix and is_once and is_large and outer[0].extent <= _MOST_STREAMING_ROWS

    def _finish_product(self, node: Node) -> None:
        streams, threads = self._streams(node), self._xp.threads
        tiled = self._tile(node, node.detail.outer, may_pack=not streams)
        detail = self._contraction(tiled, node.dtype.itemsize, threads, tiled.product.depth)
        detail = _streaming(detail, node.dtype.itemsize, threads) if streams else detail
        args = (node.args[0], tiled.b, *tiled.guard)
        if detail.parts == 1:
            node.op, node.args, node.detail = "contract", args, detail
        else:
            self._combine(node, self._xp.new_node("contract", args, node.dtype, detail.parts * node.size, detail))

    def _chain(self, chain: Chain) -> Chain:
        xp, least = self._xp, chain.rows // chain.slices
        tiled: dict[Node, _Tiled] = {}
        for node in chain.nodes:
            # A right operand that all slices share is packed ahead of the chain.
            if node.op == "product" and node not in chain.partials and not node.detail.outer[0].b:
                xp.current_op = node.origin
                tiled[node] = self._tile(node, _shortened(node.detail.outer, least, chain.rows))
        members: list[Node] = []
        parts: dict[Node, Node] = {}
        for node in chain.nodes:
            xp.current_op, is_partial, made = node.origin, node in chain.partials, xp.made
            op, args, detail = node.op, node.args, node.detail
            if op == "product":
                outer = detail.outer if is_partial else _shortened(detail.outer, least, chain.rows)
                each = tiled.get(node) or self._tile(node, outer, may_pack=False)
                members += [each.b.node] * (each.b.node.index > made)
                depth = detail.depth // (chain.slices if is_partial else 1)
                op, args = "contract", (args[0], each.b, *each.guard)
                detail = self._contraction(each, node.dtype.itemsize, 1, depth)
            if is_partial:
                args = tuple(each._replace(node=parts.get(each.node, each.node)) for each in args)
                parts[node] = xp.new_node(op, args, node.dtype, node.size * chain.slices, detail)
                members.append(parts[node])
            else:
                node.op, node.args, node.detail = op, args, detail
                members.append(self._number(node))
        # Nothing outside the chain may take a member for an equal node of its own.
        xp.forget_nodes()
        for node, partial in parts.items():
            self._combine(node, partial)
            self._number(node)
        return chain._replace(nodes=members, partials=set(parts.values()))


def _shortened(axes: Sequence[Axis], taken: int, rows: int) -> tuple[Axis, ...]:
    return (axes[0]._replace(extent=axes[0].extent // rows * taken), *axes[1:])
