"""Turns laid-out groups into the lists of kernel calls that the pool runs."""

from __future__ import annotations

import ctypes
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stillflow.engines import profiling
from stillflow.engines.native.codegen.chain_kernel import Slices, write_chain
from stillflow.engines.native.codegen.contraction_kernel import plan_contraction
from stillflow.engines.native.codegen.launch import CHUNKS, HEADER, Address, Launch, Passed, abstracted, plan_point
from stillflow.engines.native.codegen.map_kernel import plan_map
from stillflow.engines.native.codegen.sequential_kernels import plan_sequential
from stillflow.engines.native.fusion import Group
from stillflow.engines.native.memory import Copy, Layout
from stillflow.engines.native.runtime.compiler import compiler_for
from stillflow.engines.native.runtime.pool import pool_for
from stillflow.engines.native.runtime.pool_source import MOST_REPEATS, MOST_THREADS, REPEAT_FLAG
from stillflow.engines.native.slice_layout import SliceLayouts
from stillflow.engines.native.slicing import Chain
from stillflow.engines.native.target import CYCLES_WORTH_SHARING, Target
from stillflow.engines.native.trace.nodes import Node

_PAGE = 4096
_CYCLES_PER_CALL = 50
_CYCLES_PER_CHUNK = 30_000
_MOST_CHUNKS_PER_THREAD = 16
# Native code returns to Python after about this much work, so that Ctrl-C is noticed.
_CYCLES_BETWEEN_RETURNS = 4e8


class Inner(NamedTuple):
    """The calls that a chain makes for one slice, and the memory that its words point to."""

    calls: list[Call]
    tables: list[np.ndarray]


class Call(NamedTuple):
    words: list[int]
    cycles: float
    nodes: list[Node]
    inner: Inner | None


def _launch(work: Group | Copy, layout: Layout, target: Target, threads: int) -> Launch:
    if isinstance(work, Copy):
        source = Node("input", (), work.node.dtype, work.node.size)
        copy = Node("copy", (source.whole,), source.dtype, source.size)
        layout.places.update({source: work.source, copy: work.destination})
        return plan_map(target, [copy], [copy])
    if work.nodes[0].op == "point":
        return plan_point(Address(work.nodes[0].args[0].node), layout.places[work.nodes[0]].base)
    if work.contraction:
        return plan_contraction(target, threads, work.nodes, layout.stored)
    return (
        plan_map(target, work.nodes, layout.stored) if work.fusable else plan_sequential(target, threads, work.nodes[0])
    )


def _chain_launch(
    chain: Chain, inside: SliceLayouts, arenas: tuple[int, int], target: Target, shapes_vary: bool
) -> tuple[Launch, Inner]:
    lists = [list(kernel_calls(layout, target, 1, shapes_vary)) for layout in inside.layouts]
    tables = [np.array([*(word for call in calls for word in call.words), 0], np.int64) for calls in lists]
    tables.append(np.array(list(inside.windows), np.int64))
    *starts, windows = (table.ctypes.data for table in tables)
    numbers = (chain.rows, chain.slices, windows, len(inside.windows), starts[0], starts[-1], *arenas)
    cycles = chain.slices * sum(call.cycles + _CYCLES_PER_CALL for call in lists[-1])
    return Launch(write_chain, Slices(*map(Passed, numbers)), chain.slices, cycles), Inner(lists[-1], tables)


def kernel_calls(layout: Layout, target: Target, threads: int, shapes_vary: bool) -> Iterator[Call]:
    """Also adds to the layout's arena one for each thread, if it has chains."""
    compiler, groups = compiler_for(target), (work for work in layout.work if isinstance(work, Group))
    insides = {group: SliceLayouts(group.chain, group.nodes, layout) for group in groups if group.chain}
    own_bytes = max((each.arena.size for inside in insides.values() for each in inside.layouts), default=0)
    # Prefetchers run past the end of what a thread uses, and must not take the next one's lines.
    own_bytes += _PAGE * bool(insides)
    arenas = layout.arena.append(own_bytes * pool_for(target).most_threads), own_bytes
    for work in layout.work:
        inner = None
        if isinstance(work, Group) and work.chain:
            launch, inner = _chain_launch(work.chain, insides[work], arenas, target, shapes_vary)
        else:
            launch = _launch(work, layout, target, threads)
        write, description, units, cycles, loosen = launch
        if shapes_vary and loosen and not compiler.has(write, abstracted(description, [])):
            description = loosen(description)
        leaves: list[Any] = []
        kernel, arguments = compiler.kernel(write, abstracted(description, leaves)), []
        for leaf in leaves:
            if type(leaf) is Address:
                base, offset = layout.places[leaf.node]
                arguments += [base, offset + leaf.offset * leaf.node.dtype.itemsize]
            else:
                arguments.append(leaf)
        pieces = min(math.ceil(cycles / _CYCLES_BETWEEN_RETURNS) or 1, max(units // threads, 1))
        for piece in range(pieces):
            begin, end, share = units * piece // pieces, units * (piece + 1) // pieces, cycles / pieces
            each = min(math.ceil(share / threads / _CYCLES_PER_CHUNK), _MOST_CHUNKS_PER_THREAD)
            chunks = (
                min(each * threads, end - begin, max(int(2 * share / CYCLES_WORTH_SHARING), 1)) if threads > 1 else 1
            )
            words = [kernel, begin, end, chunks, HEADER + len(arguments), *arguments]
            yield Call(words, share, work.nodes if isinstance(work, Group) else [work.node], inner)


class CallLists:
    """Calls in native memory. Giving `run` each of `starts` in turn, with the run's arrays, runs them all."""

    def __init__(self, calls: list[Call], target: Target, threads: int) -> None:
        self.calls, pool = calls, pool_for(target)
        lists: list[list[int]] = []
        cycles, pointing = math.inf, list[int]()
        for call in calls:
            if cycles + call.cycles > _CYCLES_BETWEEN_RETURNS or profiling.active:
                lists.append([pool.current.ctypes.data, 1, 0, 0, *pointing])
                cycles = 0
            lists[-1] += call.words
            if call.nodes[0].op == "point":
                pointing += call.words
            if call.words[CHUNKS] > 1:
                lists[-1][MOST_THREADS] = threads
            cycles += call.cycles
        self._memory = [np.array([*words, 0], np.int64) for words in lists]
        self.starts = [ctypes.c_void_p(each.ctypes.data) for each in self._memory]
        self.run = self._timed(pool.run, profiling.active) if profiling.active else pool.run

    def repeat_while(self, base: int) -> None:
        """Lets a short list run many times in one call, while the bool at `base` is true."""
        if len(self._memory) == 1:
            cycles = sum(call.cycles + _CYCLES_PER_CALL for call in self.calls)
            self._memory[0][[MOST_REPEATS, REPEAT_FLAG]] = _CYCLES_BETWEEN_RETURNS // (4 * cycles), base

    def _timed(self, run: Callable[..., int], profile: profiling.Profile) -> Callable[..., int]:
        shares = {start.value: _shares(call) for start, call in zip(self.starts, self.calls)}

        def timed(start: ctypes.c_void_p, arrays: tuple[np.ndarray, ...]) -> int:
            before = time.perf_counter()
            failed = run(start, arrays)
            seconds = time.perf_counter() - before
            for ops, share in shares[start.value]:
                profile.add_kernel(ops, seconds * share)
            return failed

        return timed


def _shares(call: Call) -> list[tuple[list[Any], float]]:
    """A chain's time is divided among its kernels by their estimated work."""
    calls = call.inner.calls if call.inner else [call]
    total = sum(each.cycles + _CYCLES_PER_CALL for each in calls)
    return [(_ops_behind(each), (each.cycles + _CYCLES_PER_CALL) / total) for each in calls]


def _ops_behind(call: Call) -> list[Any]:
    """A contraction takes nearly all the time of the kernel that it is in."""
    nodes = call.nodes[:1] if call.nodes[0].op == "contract" else call.nodes
    return list({node.origin: None for node in nodes if node.origin is not None})
