"""Turns laid-out groups into the lists of kernel calls that the pool runs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from stillflow.engines import profiling
from stillflow.engines.native.codegen.chain_kernel import Slices, write_chain
from stillflow.engines.native.codegen.contraction_kernel import plan_contraction
from stillflow.engines.native.codegen.launch import CHUNKS, HEADER, Address, Launch, abstracted, passed, plan_point
from stillflow.engines.native.codegen.map_kernel import plan_map
from stillflow.engines.native.codegen.sequential_kernels import plan_sequential
from stillflow.engines.native.codegen.size_kernels import write_advance, write_guards
from stillflow.engines.native.lower.stages import Stage
from stillflow.engines.native.passes.chaining import Chain
from stillflow.engines.native.passes.fusion import Group
from stillflow.engines.native.passes.memory import Copy, Layout
from stillflow.engines.native.passes.slice_layout import SliceLayouts
from stillflow.engines.native.runtime.kernels import kernel_for
from stillflow.engines.native.runtime.pool import pool_for
from stillflow.engines.native.runtime.pool_source import MOST_REPEATS, MOST_THREADS, REPEAT_FLAG
from stillflow.engines.native.table import Table
from stillflow.ir.dims import Size, ceil_divide, hint, maximum, minimum
from stillflow.jit.target import CYCLES_WORTH_SHARING, Target

_PAGE = 4096
_CYCLES_PER_CALL = 50
_CYCLES_PER_CHUNK = 30_000
_MOST_CHUNKS_PER_THREAD = 16
# Native code returns to Python after about this much work, so that Ctrl-C is noticed.
_CYCLES_BETWEEN_RETURNS = 400_000_000


class Call(NamedTuple):
    """`cycles` is its usual work. `inner` are the calls that a chain makes for one slice."""

    words: list[Any]
    cycles: float
    stages: list[Stage]
    inner: list[Call]


def _launch(work: Group | Copy, layout: Layout, target: Target, threads: int) -> Launch:
    if isinstance(work, Copy):
        source = Stage("input", (), work.stage.dtype, work.stage.size)
        copy = Stage("copy", (source.whole,), source.dtype, source.size)
        layout.places.update({source: work.source, copy: work.destination})
        return plan_map(target, [copy], [copy])
    if work.stages[0].op == "point":
        return plan_point(Address(work.stages[0].args[0].stage), layout.places[work.stages[0]].base)
    if work.contraction:
        return plan_contraction(target, threads, work.stages, layout.stored)
    return (
        plan_map(target, work.stages, layout.stored)
        if work.fusable
        else plan_sequential(target, threads, work.stages[0])
    )


def _chain_launch(
    chain: Chain, inside: SliceLayouts, arenas: tuple[Size, Size], table: Table, target: Target
) -> tuple[Launch, list[Call]]:
    """Also gives the calls for a slice."""
    lists = [list(_launched(layout, table, target, 1)) for layout in inside.layouts]
    starts = [table.add([*(word for call, _ in calls for word in call.words), 0]) for calls in lists]
    windows = table.add(word for window in inside.windows for word in window)
    numbers = (chain.rows, chain.slices, windows, len(inside.windows), starts[0], starts[-1], *arenas)
    cycles = chain.slices * sum(cycles + _CYCLES_PER_CALL for _, cycles in lists[0])
    return Launch(write_chain, Slices(*map(passed, numbers)), chain.slices, cycles), [call for call, _ in lists[0]]


def _launched(layout: Layout, table: Table, target: Target, threads: int) -> Iterator[tuple[Call, Size]]:
    """Each call with its work. Also adds to the layout's arena one for each thread, if it has chains."""
    groups = (work for work in layout.work if isinstance(work, Group))
    insides = {group: SliceLayouts(group.chain, group.stages, layout) for group in groups if group.chain}
    own_bytes = reduce(maximum, (each.arena.size for inside in insides.values() for each in inside.layouts), 0)
    # Prefetchers run past the end of what a thread uses, and must not take the next one's lines.
    arenas = layout.arena.size, own_bytes + _PAGE
    if insides:
        layout.arena.size += arenas[1] * pool_for(target).most_threads
    for work in layout.work:
        inner: list[Call] = []
        if isinstance(work, Group) and work.chain:
            launch, inner = _chain_launch(work.chain, insides[work], arenas, table, target)
        else:
            launch = _launch(work, layout, target, threads)
        write, description, units, cycles = launch
        leaves: list[Any] = []
        kernel, arguments = kernel_for(target, write, abstracted(description, leaves)), []
        for leaf in leaves:
            if type(leaf) is Address:
                base, offset = layout.places[leaf.stage]
                arguments += [base, offset + leaf.offset * leaf.stage.dtype.itemsize]
            else:
                arguments.append(leaf)
        pieces = min(math.ceil(hint(cycles) / _CYCLES_BETWEEN_RETURNS) or 1, max(hint(units) // threads, 1))
        for piece in range(pieces):
            begin, end, share = units * piece // pieces, units * (piece + 1) // pieces, cycles // pieces
            words = [kernel, begin, end, _chunks(end - begin, share, threads), HEADER + len(arguments), *arguments]
            yield Call(words, hint(share), work.stages if isinstance(work, Group) else [work.stage], inner), share


def _chunks(units: Size, cycles: Size, threads: int) -> Size:
    if threads == 1:
        return 1
    each = minimum(ceil_divide(cycles, threads * _CYCLES_PER_CHUNK), _MOST_CHUNKS_PER_THREAD)
    return minimum(minimum(each * threads, units), cycles // (CYCLES_WORTH_SHARING // 2))


def _size_call(write: Callable[..., None], target: Target) -> tuple[Call, Size]:
    words = [kernel_for(target, write, ()), 0, 1, 1, HEADER]
    return Call(words, 0, [Stage("sizes", (), np.dtype(np.int64), 0)], []), 0


class CallLists:
    """A layout's calls, added to a table. Giving `run` each of `starts` in turn, with the run's arrays, runs them all.

    With a `repeat_flag`, a short list runs many times in one call, while the bool at that base is true. If it
    `advances`, each time first checks the guards, and last moves the table on to the next sizes.
    """

    def __init__(
        self, layout: Layout, table: Table, target: Target, threads: int, repeat_flag: int = 0, advances: bool = False
    ) -> None:
        launched, pool = list(_launched(layout, table, target, threads)), pool_for(target)
        if advances:
            launched = [_size_call(write_guards, target), *launched, _size_call(write_advance, target)]
        self.calls = [call for call, _ in launched]
        lists: list[list[Any]] = []
        cycles, pointing = math.inf, list[Any]()
        for call in self.calls:
            if cycles + call.cycles > _CYCLES_BETWEEN_RETURNS or profiling.active:
                lists.append([pool.current.ctypes.data, 1, 0, 0, *pointing])
                cycles = 0
            lists[-1] += call.words
            if call.stages[0].op == "point":
                pointing += call.words
            if call.words[CHUNKS] not in (0, 1):
                lists[-1][MOST_THREADS] = threads
            cycles += call.cycles
        if repeat_flag and len(lists) == 1:
            work = sum(each + _CYCLES_PER_CALL for _, each in launched)
            lists[0][MOST_REPEATS], lists[0][REPEAT_FLAG] = _CYCLES_BETWEEN_RETURNS // (4 * work), repeat_flag
        self.starts = [table.add([*words, 0]) for words in lists]
        self._pool, self._profile = pool, profiling.active

    @cached_property
    def run(self) -> Callable[..., int]:
        """Once the table is finished."""
        return self._timed(self._pool.run, self._profile) if self._profile else self._pool.run

    def _timed(self, run: Callable[..., int], profile: profiling.Profile) -> Callable[..., int]:
        shares = {start: _shares(call) for start, call in zip(self.starts, self.calls)}

        def timed(start: int, arrays: tuple[np.ndarray, ...]) -> int:
            used, before = time.process_time(), time.perf_counter()
            failed = run(start, arrays)
            seconds, used = time.perf_counter() - before, time.process_time() - used
            for ops, share in shares[max(start, ~start)]:
                profile.add_kernel(ops, seconds * share, used * share)
            return failed

        return timed


def _shares(call: Call) -> list[tuple[list[Any], float]]:
    """A chain's time is divided among its kernels by their estimated work."""
    calls = call.inner or [call]
    total = sum(each.cycles + _CYCLES_PER_CALL for each in calls)
    return [(_ops_behind(each), (each.cycles + _CYCLES_PER_CALL) / total) for each in calls]


def _ops_behind(call: Call) -> list[Any]:
    """A contraction takes nearly all the time of the kernel that it is in."""
    stages = call.stages[:1] if call.stages[0].op == "contract" else call.stages
    return list({stage.origin: None for stage in stages if stage.origin is not None})
