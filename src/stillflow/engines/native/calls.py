"""Turns laid-out groups into the lists of kernel calls that the pool runs."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stillflow.engines.native.codegen.contraction_kernel import plan_contraction
from stillflow.engines.native.codegen.launch import Address, Launch, abstracted
from stillflow.engines.native.codegen.map_kernel import plan_map
from stillflow.engines.native.codegen.sequential_kernels import plan_sequential
from stillflow.engines.native.fusion import Group
from stillflow.engines.native.memory import Copy, Layout
from stillflow.engines.native.runtime.compiler import compiler_for
from stillflow.engines.native.runtime.pool import pool_for
from stillflow.engines.native.runtime.pool_source import HEADER
from stillflow.engines.native.target import Target
from stillflow.engines.native.trace.nodes import Node

# Less work than this is done sooner by one thread than shared.
_CYCLES_WORTH_SHARING = 3000
_CYCLES_PER_CHUNK = 30_000
_MOST_CHUNKS_PER_THREAD = 16
# Native code returns to Python after about this much work, so that Ctrl-C is noticed.
_CYCLES_BETWEEN_RETURNS = 4e8


class Call(NamedTuple):
    words: list[int]
    cycles: float
    nodes: list[Node]


def _launch(work: Group | Copy, layout: Layout, target: Target, threads: int) -> Launch:
    if isinstance(work, Copy):
        source = Node("input", (), work.node.dtype, work.node.size)
        copy = Node("copy", (source.whole,), source.dtype, source.size)
        layout.places.update({source: work.source, copy: work.destination})
        return plan_map(target, [copy], [copy])
    if work.contraction:
        return plan_contraction(target, threads, work.nodes, layout.stored)
    return (
        plan_map(target, work.nodes, layout.stored) if work.fusable else plan_sequential(target, threads, work.nodes[0])
    )


def kernel_calls(layout: Layout, target: Target, threads: int) -> Iterator[Call]:
    compiler = compiler_for(target)
    for work in layout.work:
        write, description, units, cycles = _launch(work, layout, target, threads)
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
                min(each * threads, end - begin, max(int(2 * share / _CYCLES_WORTH_SHARING), 1)) if threads > 1 else 1
            )
            words = [kernel, begin, end, chunks, HEADER + len(arguments), *arguments]
            yield Call(words, share, work.nodes if isinstance(work, Group) else [work.node])


class CallLists:
    """Calls in native memory. Running each of `starts` in turn runs them all."""

    def __init__(
        self, calls: list[Call], target: Target, threads: int, cycles_each: float = _CYCLES_BETWEEN_RETURNS
    ) -> None:
        self.calls = calls
        lists: list[list[int]] = []
        cycles = math.inf
        for call in calls:
            if cycles + call.cycles > cycles_each:
                lists.append([pool_for(target).current.ctypes.data, 1])
                cycles = 0
            lists[-1] += call.words
            if call.words[3] > 1:
                lists[-1][1] = threads
            cycles += call.cycles
        self._memory = [np.array([*words, 0], np.int64) for words in lists]
        self.starts = [ctypes.c_void_p(each.ctypes.data) for each in self._memory]
