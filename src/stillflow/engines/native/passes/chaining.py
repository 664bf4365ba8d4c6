"""Finds chains of stages in which each row of the batch depends only on itself.

A thread takes a slice of the rows through a whole chain. So no thread waits for another between the chain's kernels,
and what they hand on stays in one core's cache. A sum over the rows, such as a small weight's gradient, may end a
chain: each slice gives a partial result.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.elementwise import COSTS
from stillflow.engines.native.lower.stages import SOURCES, WHOLE_ARRAY, Product, Stage, Walk
from stillflow.ir.dims import Size, assume_nonnegative, common_divisor, hint, is_static, maximum, minimum
from stillflow.jit.target import CACHE_BYTES, CYCLES_WORTH_SHARING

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
_MOST_ROW_BYTES = 2 * CACHE_BYTES
# Longer slices leave an idle thread too little to take from a slow one.
_LONG_CYCLES = 1e6


class Chain(NamedTuple):
    """Each stage's iterations are `rows` equal runs. Slice s has the rows from s * rows // slices on."""

    stages: list[Stage]
    partials: set[Stage]
    rows: Size
    slices: Size


class _Cut(NamedTuple):
    """A way to cut a stage: into any number of runs that divides `rows`. `local` says which arguments are cut alike."""

    rows: Size
    local: tuple[bool, ...]
    is_partial: bool = False


def is_wide(rows: int, depth: int, columns: int, itemsize: int, threads: int) -> bool:
    """A product's right operand is too large to hold, or has too few rows to pay for every thread's reading it."""
    return columns > rows and (rows < 12 * threads or depth * columns * itemsize > 2 * CACHE_BYTES)


def _stays_in_row(walk: Walk, offset: Size, size: Size) -> bool:
    if not walk or walk[0][0] * walk[0][1] != size:
        return False
    low = high = offset
    for extent, stride in walk[1:]:
        reach = stride * (extent - 1)
        low, high = (low + reach, high) if hint(stride) < 0 else (low, high + reach)
    return assume_nonnegative(low) and assume_nonnegative(walk[0][1] - high - 1)


def _product_cut(stage: Stage, by_sum: bool) -> _Cut:
    product: Product = stage.detail
    axes = product.summed + product.outer if by_sum else product.outer + product.summed
    walks = (
        tuple((axis.extent, axis.a) for axis in axes),
        (*((axis.extent, axis.b) for axis in axes), (product.columns, product.column_stride)),
    )
    local = tuple(_stays_in_row(walk, each.offset, each.stage.size) for walk, each in zip(walks, stage.args))
    return _Cut(axes[0].extent, local, by_sum)


def _most_partials(stage: Stage) -> int:
    """How many partial results of a product take as much memory as its operands."""
    product: Product = stage.detail
    return hint(product.depth * (stage.size // product.columns + product.columns)) // hint(stage.size)


def _can_lead(stage: Stage, cut: _Cut) -> bool:
    return not cut.is_partial and (stage.op == "product" or (stage.op == "reduce" and cut.local[0]))


class _Search:
    """One chain while it grows. `others` are the stages that were met since the last chain ended, and did not join."""

    def __init__(self, xp: Any, changing: Collection[Stage], uses: Counter[Stage], others: list[Stage]) -> None:
        self._changing, self._uses, self._target, self._threads = changing, uses, xp.target, xp.threads
        self._heads = {math.prod(shape): hint(shape[0] * shape[1]) for shape in xp.scores}
        # No later member may make the rows too long for an earlier one.
        self._fewest_rows, self._has_scores = 0, False
        self.members: dict[Stage, _Cut] = {}
        self.others, self._waiting = others, set[Stage]()
        self._rows: Size = 0
        self.waiting_bytes = 0

    def _cut(self, stage: Stage) -> _Cut | None:
        if stage not in self._changing or stage.op in SOURCES:
            return None
        if stage.op == "product":
            return self._cut_product(stage)
        if stage.op == "assemble" and stage.detail is None:
            places = (each.stage.detail for each in stage.args)
            return _Cut(stage.size, tuple(_stays_in_row(each.walk, each.offset, stage.size) for each in places))
        if stage.op in WHOLE_ARRAY or stage.count == 1:
            return None
        partials = [self.members.get(each.stage) for each in stage.args]
        if stage.op == "add" and all(cut and cut.is_partial for cut in partials):
            is_sum = all(
                x.is_identity and (x.stage.op != "reduce" or x.stage.detail.combine == "add") for x in stage.args
            )
            return _Cut(0, (True, True), True) if is_sum else None
        walks = [each.walk for each in stage.args] + ([stage.detail.walk] if stage.op in ("store", "reduce") else [])
        local = [_stays_in_row(each.walk, each.offset, each.stage.size) for each in stage.args]
        local[0] &= stage.op != "gather"
        is_partial = stage.op == "reduce" and not stage.detail.walk[0][1]
        if is_partial and hint(stage.size) * 4 * self._threads > hint(stage.count):
            return None
        return _Cut(reduce(common_divisor, (walk[0][0] for walk in walks)), tuple(local), is_partial)

    def _cut_product(self, stage: Stage) -> _Cut | None:
        product: Product = stage.detail
        rows, depth, columns = map(hint, (stage.size // product.columns, product.depth, product.columns))
        if abs(hint(product.summed[0].a)) > abs(hint(product.outer[0].a)):
            is_small = depth >= _ROWS_PER_PARTIAL * self._threads and (
                rows * columns <= _ROWS_PER_PARTIAL * (rows + columns)
                or (rows * columns * stage.dtype.itemsize <= CACHE_BYTES and _most_partials(stage) >= 3 * self._threads)
            )
            follows = any(each.stage in self.members for each in stage.args)
            return _product_cut(stage, True) if is_small and follows else None
        itemsize = stage.dtype.itemsize
        weight = 0 if product.outer[0].b else depth * columns * itemsize
        # It needs many rows at a time, and with rows this long the rest of the chain would lose the cache.
        if weight > CACHE_BYTES and (depth + columns) * itemsize * _ROWS_PER_FETCH > 2 * _LIVE_BYTES:
            return None
        # A recurrent layer's weight is used so often that it pays for each thread to read all of it.
        is_recurrent = self._uses[stage.args[1].stage] >= _MANY_USES and rows >= 4 * self._threads
        is_held = weight <= (_LIVE_BYTES if is_recurrent else CACHE_BYTES // 8)
        is_split = not is_held and is_wide(rows, depth, columns, itemsize, self._threads)
        return None if is_split else _product_cut(stage, False)

    def _rows_needed(self, stage: Stage) -> int:
        return self._heads.get(stage.count) or -(-stage.usual_bytes // _MOST_ROW_BYTES)

    def _is_even(self, count: Size, stage: Stage) -> bool:
        rows = hint(count)
        most = -(-rows // self._threads) * self._threads
        return rows >= max(self._rows_needed(stage), 2) and most <= rows * _MOST_IMBALANCE

    def _join(self, stage: Stage, cut: _Cut) -> bool:
        rows = common_divisor(self._rows, cut.rows)
        if not self._is_even(rows, stage) or hint(rows) < self._fewest_rows:
            return False
        self._fewest_rows = max(self._fewest_rows, self._rows_needed(stage))
        self._has_scores |= stage.count in self._heads
        self.members[stage], self._rows = cut, rows
        return True

    def offer(self, stage: Stage) -> bool:
        """Takes the stage, as a member or to be placed around the chain. False if it should start the next chain."""
        cut, members = self._cut(stage), self.members
        leads = bool(cut and _can_lead(stage, cut) and self._is_even(cut.rows, stage))
        waits = any(each.stage in self._waiting for each in stage.args)
        read = [place for place, each in enumerate(stage.args) if each.stage in members]
        # The values' projection may come between attention's scores and their use.
        leads = leads and bool(read or waits or not self._has_scores)
        if cut and not waits and (read or leads):
            # Only a sum of partial results, which has no rows of its own, may read them.
            fits = all(cut.local[at] and members[stage.args[at].stage].is_partial == (not cut.rows) for at in read)
            if fits and self._join(stage, cut):
                return True
        if leads or self.waiting_bytes > _MOST_WAITING_BYTES:
            return False
        self.others.append(stage)
        if read or waits:
            self._waiting.add(stage)
            if stage.op == "product":
                self.waiting_bytes += sum(each.stage.usual_bytes for each in stage.args)
        return True

    def finish(self) -> tuple[list[Stage], Chain | None, list[Stage]]:
        """What runs before the chain, the chain if it is worth having, and what is left for later."""
        if not self.members:
            return self.others, None, []
        first, last = next(iter(self.members)).index, next(reversed(self.members)).index
        everything = sorted([*self.members, *self.others], key=lambda stage: stage.index)
        before: list[Stage] = []
        after: list[Stage] = []
        # For each stage that the chain needs: whether members alone read it, and each only its own rows.
        needed: dict[Stage, bool] = {}
        for stage in reversed(everything):
            if needed.get(stage) and stage not in self.members and stage.op not in ("product", "reduce"):
                cut = self._cut(stage)
                if cut:
                    self._join(stage, cut)
            cut = self.members.get(stage)
            # A weight's gradient waits for the update that it fuses with, unless its operands are large.
            may_wait = stage.op == "product" and sum(x.stage.usual_bytes for x in stage.args) <= 4 * stage.usual_bytes
            if not cut and stage not in needed and (stage.index > first or may_wait):
                after.append(stage)
                continue
            if not cut:
                before.append(stage)
            for place, each in enumerate(stage.args):
                needed[each.stage] = bool(cut and cut.local[place] and needed.get(each.stage, True))
        stages = [stage for stage in everything if stage in self.members]
        partials = {stage for stage, cut in self.members.items() if cut.is_partial}
        slices = self._slices(stages, partials)
        if not slices:
            return [x for x in everything if x.index <= last], None, [x for x in everything if x.index > last]
        return before[::-1], Chain(stages, partials, self._rows, slices), after[::-1]

    def _slices(self, stages: list[Stage], partials: set[Stage]) -> Size:
        """How many, or 0 if the stages are better run one by one."""
        rows, threads = hint(self._rows), self._threads
        kinds = [stage.op in ("product", "reduce") for stage in stages if stage.op != "assemble"]
        kernels = sum(kinds) + (not kinds[0])
        cycles = sum(_cycles(stage) for stage in stages) / self._target.vector_bytes
        if kernels < 2 or cycles < CYCLES_WORTH_SHARING * threads:
            return 0
        most = min(rows, int(cycles / kernels / _CYCLES_PER_KERNEL))
        weights = {
            stage.args[1].stage
            for stage in stages
            if stage.op == "product" and stage not in partials and not stage.detail.outer[0].b
        }
        fewest = _ROWS_PER_SLICE if sum(each.usual_bytes for each in weights) <= CACHE_BYTES else _ROWS_PER_FETCH
        for stage in stages:
            if stage.op == "product":
                batch = stage.detail.depth if stage in partials else stage.size // stage.detail.columns
                most = min(most, hint(batch) // fewest)
        wanted = max(_live_bytes(stages) / _LIVE_BYTES, min(cycles / _LONG_CYCLES, 8 * threads))
        most, rounds = max(most // threads, 1), math.ceil(wanted / threads)
        counts = [each * threads for each in range(max(min(rounds, most) * 2 // 3, 1), min(rounds * 3 // 2, most) + 1)]
        # Equal slices share their kernels.
        slices = min(min(counts, key=lambda count: (rows % count > 0, abs(count - wanted))), rows)
        if slices <= 1 or is_static(self._rows):
            return slices * (slices > 1)
        # As many rows in a slice as there are at the usual size.
        rounds = (self._rows * slices + rows * threads // 2) // (rows * threads)
        return minimum(maximum(rounds, 1) * threads, self._rows)


def _cycles(stage: Stage) -> float:
    """If a vector were one byte wide."""
    if stage.op == "product":
        return stage.usual_bytes * hint(stage.detail.depth) / 2
    return 0 if stage.op == "assemble" else hint(stage.count) * 4 * COSTS.get(stage.op, 1)


def _live_bytes(stages: Sequence[Stage]) -> int:
    """The most that is in use at once."""
    inside, live = set(stages), set[Stage]()
    total = most = 0
    for stage in reversed(stages):
        fresh = {each.stage for each in stage.args if each.stage in inside} - live
        live |= fresh
        total += sum(each.usual_bytes for each in fresh)
        most = max(most, total + stage.usual_bytes * (stage not in live))
        total -= stage.usual_bytes * (stage in live)
    return most


def chained(xp: Any, stages: Sequence[Stage], changing: Collection[Stage], repeats: bool) -> Iterator[Stage | Chain]:
    """The stages in an order that they can run in, with each chain's in one piece."""
    uses = Counter(stage.args[1].stage for stage in stages if stage.op == "product")
    # In a loop that repeats, every weight is a recurrent one.
    uses.update(dict.fromkeys(uses if repeats else (), _MANY_USES))
    search = _Search(xp, changing, uses, [])
    for stage in (*stages, None):
        if stage is None or not search.offer(stage):
            before, chain, after = search.finish()
            yield from before
            yield from [chain] if chain else ()
            search = _Search(xp, changing, uses, after)
            if stage is not None:
                search.offer(stage)
    yield from search.others
