"""Finds chains of nodes in which each row of the batch depends only on itself.

A thread takes a slice of the rows through a whole chain. So no thread waits for another between the chain's kernels,
and what they hand on stays in one core's cache. A sum over the rows, such as a small weight's gradient, may end a
chain: each slice gives a partial result.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from stillflow.engines.native.codegen.elementwise import COSTS
from stillflow.engines.native.target import CACHE_BYTES, CYCLES_WORTH_SHARING, Target
from stillflow.engines.native.trace.nodes import SOURCES, WHOLE_ARRAY, Dims, Node, Product

# A partial product may be as large as this many rows of its operands.
_ROWS_PER_PARTIAL = 32
# With fewer rows than this, a product spends too long fetching its right operand.
_ROWS_PER_SLICE = 48
# The same, where the chain's weights do not stay in the core's cache from slice to slice.
_ROWS_PER_FETCH = 256
# Calling a kernel for less work than this costs too much beside it.
_CYCLES_PER_KERNEL = 1500
_MANY_USES = 8
_MOST_IMBALANCE = 1.1
# The operands of products that wait for the chain's end should still be in the last-level cache then.
_MOST_WAITING_BYTES = 1 << 25
# What a slice should have in use at once, counting arrays that fusion will never store.
_LIVE_BYTES = 4 * CACHE_BYTES
_MOST_ROW_BYTES = CACHE_BYTES
# Longer slices leave an idle thread too little to take from a slow one.
_LONG_CYCLES = 1e6


class Chain(NamedTuple):
    """Each node's iterations are `rows` equal runs. Slice s has the rows from s * rows // slices on."""

    nodes: list[Node]
    partials: set[Node]
    rows: int
    slices: int


class _Cut(NamedTuple):
    """A way to cut a node: into any number of runs that divides `rows`. `local` says which arguments are cut alike."""

    rows: int
    local: tuple[bool, ...]
    is_partial: bool = False


def is_wide(rows: int, depth: int, columns: int, itemsize: int, threads: int) -> bool:
    """A product's right operand is too large to hold, or has too few rows to pay for every thread's reading it."""
    return columns > rows and (rows < 12 * threads or depth * columns * itemsize > 2 * CACHE_BYTES)


def _stays_in_row(dims: Dims, offset: int, size: int) -> bool:
    if not dims or dims[0][0] * dims[0][1] != size:
        return False
    low = high = offset
    for extent, stride in dims[1:]:
        low, high = low + min(stride, 0) * (extent - 1), high + max(stride, 0) * (extent - 1)
    return low >= 0 and high < dims[0][1]


def _product_cut(node: Node, by_sum: bool) -> _Cut:
    product: Product = node.detail
    axes = product.summed + product.outer if by_sum else product.outer + product.summed
    walks = (
        tuple((axis.extent, axis.a) for axis in axes),
        (*((axis.extent, axis.b) for axis in axes), (product.columns, product.column_stride)),
    )
    local = tuple(_stays_in_row(walk, each.offset, each.node.size) for walk, each in zip(walks, node.args))
    return _Cut(axes[0].extent, local, by_sum)


def _can_lead(node: Node, cut: _Cut) -> bool:
    return not cut.is_partial and (node.op == "product" or (node.op == "reduce" and cut.local[0]))


class _Search:
    """One chain while it grows. `others` are the nodes that were met since the last chain ended, and did not join."""

    def __init__(
        self, changing: Collection[Node], uses: Counter[Node], target: Target, threads: int, others: list[Node]
    ) -> None:
        self._changing, self._uses, self._target, self._threads = changing, uses, target, threads
        self.members: dict[Node, _Cut] = {}
        self.others, self._waiting = others, set[Node]()
        self._rows = self.waiting_bytes = 0

    def _cut(self, node: Node) -> _Cut | None:
        if node not in self._changing or node.op in SOURCES:
            return None
        if node.op == "product":
            return self._cut_product(node)
        if node.op == "assemble":
            places = (each.node.detail for each in node.args)
            return _Cut(node.size, tuple(_stays_in_row(each.dims, each.offset, node.size) for each in places))
        if node.op in WHOLE_ARRAY or node.count == 1:
            return None
        partials = [self.members.get(each.node) for each in node.args]
        if node.op == "add" and all(cut and cut.is_partial for cut in partials):
            is_sum = all(x.is_identity and (x.node.op != "reduce" or x.node.detail.combine == "add") for x in node.args)
            return _Cut(0, (True, True), True) if is_sum else None
        walks = [each.dims for each in node.args] + ([node.detail.dims] if node.op in ("store", "reduce") else [])
        local = [_stays_in_row(each.dims, each.offset, each.node.size) for each in node.args]
        local[0] &= node.op != "gather"
        is_partial = node.op == "reduce" and not node.detail.dims[0][1]
        if is_partial and node.size * 4 * self._threads > node.count:
            return None
        return _Cut(math.gcd(*(dims[0][0] for dims in walks)), tuple(local), is_partial)

    def _cut_product(self, node: Node) -> _Cut | None:
        product: Product = node.detail
        rows, depth, columns = node.size // product.columns, product.depth, product.columns
        if abs(product.summed[0].a) > abs(product.outer[0].a):
            is_small = node.size <= _ROWS_PER_PARTIAL * (rows + columns) and depth >= _ROWS_PER_PARTIAL * self._threads
            follows = any(each.node in self.members for each in node.args)
            return _product_cut(node, True) if is_small and follows else None
        itemsize = node.dtype.itemsize
        weight = 0 if product.outer[0].b else depth * columns * itemsize
        # It needs many rows at a time, and with rows this long the rest of the chain would lose the cache.
        if weight > CACHE_BYTES and (depth + columns) * itemsize * _ROWS_PER_FETCH > 2 * _LIVE_BYTES:
            return None
        # A recurrent layer's weight is used so often that it pays for each thread to read all of it.
        is_recurrent = self._uses[node.args[1].node] >= _MANY_USES and rows >= 4 * self._threads
        is_held = weight <= (_LIVE_BYTES if is_recurrent else CACHE_BYTES // 8)
        is_split = not is_held and is_wide(rows, depth, columns, itemsize, self._threads)
        return None if is_split else _product_cut(node, False)

    def _is_even(self, rows: int, node: Node) -> bool:
        most = -(-rows // self._threads) * self._threads
        return rows > 1 and most <= rows * _MOST_IMBALANCE and node.bytes <= rows * _MOST_ROW_BYTES

    def _join(self, node: Node, cut: _Cut) -> bool:
        rows = math.gcd(self._rows, cut.rows)
        if not self._is_even(rows, node):
            return False
        self.members[node], self._rows = cut, rows
        return True

    def offer(self, node: Node) -> bool:
        """Takes the node, as a member or to be placed around the chain. False if it should start the next chain."""
        cut, members = self._cut(node), self.members
        leads = bool(cut and _can_lead(node, cut) and self._is_even(cut.rows, node))
        waits = any(each.node in self._waiting for each in node.args)
        read = [place for place, each in enumerate(node.args) if each.node in members]
        if cut and not waits and (read or leads):
            # Only a sum of partial results, which has no rows of its own, may read them.
            fits = all(cut.local[at] and members[node.args[at].node].is_partial == (not cut.rows) for at in read)
            if fits and self._join(node, cut):
                return True
        if leads or self.waiting_bytes > _MOST_WAITING_BYTES:
            return False
        self.others.append(node)
        if read or waits:
            self._waiting.add(node)
            if node.op == "product":
                self.waiting_bytes += sum(each.node.bytes for each in node.args)
        return True

    def finish(self) -> tuple[list[Node], Chain | None, list[Node]]:
        """What runs before the chain, the chain if it is worth having, and what is left for later."""
        if not self.members:
            return self.others, None, []
        first, last = next(iter(self.members)).index, next(reversed(self.members)).index
        everything = sorted([*self.members, *self.others], key=lambda node: node.index)
        before: list[Node] = []
        after: list[Node] = []
        # For each node that the chain needs: whether members alone read it, and each only its own rows.
        needed: dict[Node, bool] = {}
        for node in reversed(everything):
            if needed.get(node) and node not in self.members and node.op not in ("product", "reduce"):
                cut = self._cut(node)
                if cut:
                    self._join(node, cut)
            cut = self.members.get(node)
            # A weight's gradient waits for the update that it fuses with, unless its operands are large.
            may_wait = node.op == "product" and sum(each.node.size for each in node.args) <= 4 * node.size
            if not cut and node not in needed and (node.index > first or may_wait):
                after.append(node)
                continue
            if not cut:
                before.append(node)
            for place, each in enumerate(node.args):
                needed[each.node] = bool(cut and cut.local[place] and needed.get(each.node, True))
        nodes = [node for node in everything if node in self.members]
        partials = {node for node, cut in self.members.items() if cut.is_partial}
        slices = self._slices(nodes, partials)
        if not slices:
            return [x for x in everything if x.index <= last], None, [x for x in everything if x.index > last]
        return before[::-1], Chain(nodes, partials, self._rows, slices), after[::-1]

    def _slices(self, nodes: list[Node], partials: set[Node]) -> int:
        """How many, or 0 if the nodes are better run one by one."""
        rows, threads = self._rows, self._threads
        kinds = [node.op in ("product", "reduce") for node in nodes if node.op != "assemble"]
        kernels = sum(kinds) + (not kinds[0])
        cycles = sum(_cycles(node) for node in nodes) / self._target.vector_bytes
        if kernels < 2 or cycles < CYCLES_WORTH_SHARING * threads:
            return 0
        most = min(rows, int(cycles / kernels / _CYCLES_PER_KERNEL))
        weights = {
            node.args[1].node
            for node in nodes
            if node.op == "product" and node not in partials and not node.detail.outer[0].b
        }
        fewest = _ROWS_PER_SLICE if sum(each.bytes for each in weights) <= CACHE_BYTES else _ROWS_PER_FETCH
        for node in nodes:
            if node.op == "product":
                batch = node.detail.depth if node in partials else node.size // node.detail.columns
                most = min(most, batch // fewest)
        wanted = max(_live_bytes(nodes) / _LIVE_BYTES, min(cycles / _LONG_CYCLES, 8 * threads))
        most, turns = max(most // threads, 1), math.ceil(wanted / threads)
        counts = [each * threads for each in range(max(min(turns, most) * 2 // 3, 1), min(turns * 3 // 2, most) + 1)]
        # Equal slices share their kernels.
        slices = min(min(counts, key=lambda count: (rows % count > 0, abs(count - wanted))), rows)
        return slices if slices > 1 else 0


def _cycles(node: Node) -> float:
    """If a vector were one byte wide."""
    if node.op == "product":
        return node.bytes * node.detail.depth / 2
    return 0 if node.op == "assemble" else node.count * 4 * COSTS.get(node.op, 1)


def _live_bytes(nodes: Sequence[Node]) -> int:
    """The most that is in use at once."""
    inside, live = set(nodes), set[Node]()
    total = most = 0
    for node in reversed(nodes):
        fresh = {each.node for each in node.args if each.node in inside} - live
        live |= fresh
        total += sum(each.bytes for each in fresh)
        most = max(most, total + node.bytes * (node not in live))
        total -= node.bytes * (node in live)
    return most


def chained(nodes: Sequence[Node], changing: Collection[Node], target: Target, threads: int) -> Iterator[Node | Chain]:
    """The nodes in an order that they can run in, with each chain's in one piece."""
    uses = Counter(node.args[1].node for node in nodes if node.op == "product")
    search = _Search(changing, uses, target, threads, [])
    for node in (*nodes, None):
        if node is None or not search.offer(node):
            before, chain, after = search.finish()
            yield from before
            yield from [chain] if chain else ()
            search = _Search(changing, uses, target, threads, after)
            if node is not None:
                search.offer(node)
    yield from search.others
