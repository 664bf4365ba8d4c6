"""Datasets whose function gives a dataset for each element, or for each group of them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core.cores import usable_cores
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import CALL, INPUT, at_least, dataset_op
from stillflow.ops.datasets.filtering import Judge
from stillflow.ops.datasets.mapping import Calling
from stillflow.ops.datasets.nodes import (
    Dataset,
    Encode,
    State,
    Stream,
)
from stillflow.ops.datasets.prefetching import ReadAhead
from stillflow.ops.datasets.runs import (
    Element,
    Run,
    is_interruption,
)
from stillflow.ops.datasets.sources import Listed
from stillflow.ops.datasets.workers import AUTOTUNE, Workers, threads_for
from stillflow.ops.elements import held
from stillflow.ops.string_tensors import only, scalar

_ELEMENTS_AHEAD = 32
_KEYS_AHEAD = 256


class _Interleaving(Stream):
    """Each place of the cycle has an inner stream, and the arguments from which the function makes it again."""

    saved = ("input", "arguments", "inner", "place", "taken")

    def open(self) -> None:
        super().open()
        node = self.node
        self._function = self.reading.function(node.ctx, "f", node.captured)
        self._workers = Workers(node.ctx, node.threads) if node.threads and node.is_pure else None
        self.arguments: list[Any] = [None] * node.cycle
        self.inner: list[Any] = [None] * node.cycle
        self.place = self.taken = 0

    def _start(self, arguments: Element) -> Stream:
        node = self.node
        dataset = held(self._function(arguments)[0]) if len(arguments) else Listed(node.ctx, ())
        if not (self._workers and dataset.is_pure):
            return dataset.start(self.reading.inner(node))
        size = 2 * max(node.block, _ELEMENTS_AHEAD // 2)
        return ReadAhead(node, dataset.start(self.reading.inner(node)), size, self._workers, size // 2)

    def reopen(self, state: State) -> None:
        self.inner = [None if each is None else self._start(each) for each in state["arguments"]]

    def read(self, most: int) -> Run:
        return self._read_block(most) if self.node.cycle == 1 else super().read(most)

    def read_one(self, soon: int) -> Any:
        run = self._read_block(1)
        return run[0] if run else None

    def _read_block(self, most: int) -> Run:
        inner = self.inner
        while True:
            place = self.place
            try:
                if inner[place] is None and (arguments := self.input.next()) is not None:
                    inner[place], self.arguments[place] = self._start(arguments), arguments
                if inner[place] is None and not any(inner):
                    return ()
                run = inner[place].take(most) if inner[place] else ()
            except Exception as error:
                if self.node.counts_errors and not is_interruption(error):
                    if inner[place] is None:
                        inner[place], self.arguments[place] = self._start(()), ()
                    self._advance(1)
                raise
            self._advance(len(run))
            if run:
                return run
            inner[place] = self.arguments[place] = None
            self.resources.check_running()

    def _advance(self, count: int) -> None:
        self.taken += count
        if not count or self.taken >= self.node.block:
            self.place, self.taken = (self.place + 1) % self.node.cycle, 0


@dataclass(eq=False)
class Interleave(Calling):
    cycle: int = 1
    block: int = 1
    threads: int = 0
    # In parallel_interleave, an error takes an element's place in the cycle.
    counts_errors: bool = False
    stream = _Interleaving


@dataset_op("FlatMapDataset", CALL, ["f"])
def flat_map(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    return Interleave(ctx, source, captured)


_CYCLE = f"{CALL}, cycle_length: int64, block_length: int64"


@dataset_op("InterleaveDataset", _CYCLE, ["f"])
@dataset_op("ParallelInterleaveDatasetV2", f"{_CYCLE}, num_parallel_calls: int64", ["f"], sloppy=False)
def interleave(
    ctx: Context, source: Dataset, captured: list[Array], cycle: int, block: int, threads: int | None = None
) -> Interleave:
    cycle = usable_cores() if cycle == AUTOTUNE else cycle
    at_least(1, cycle_length=cycle, block_length=block)
    is_parallel = threads is not None and cycle > 1
    return Interleave(ctx, source, captured, cycle, block, min(threads_for(threads or 0), cycle) if is_parallel else 0)


@dataset_op(
    "ParallelInterleaveDataset",
    f"{_CYCLE}, sloppy: bool, buffer_output_elements: int64, prefetch_input_elements: int64",
    ["f"],
    experimental=True,
)
def parallel_interleave(
    ctx: Context, source: Dataset, captured: list[Array], cycle: int, block: int, *hints: Any
) -> Dataset:
    return replace(interleave(ctx, source, captured, cycle, block, AUTOTUNE), counts_errors=True)


def _grouping_op(op_type: str, *functions: str) -> Any:
    captures = "".join(f", {name}_other_arguments: *T{name}_other_arguments" for name in functions)
    return dataset_op(op_type, f"{INPUT}{captures}", functions, experimental=True)


def _key(number: int) -> Array:
    return np.array(number, np.int64)


_WINDOW = ("key_func", "reduce_func", "window_size_func")


class _GroupingByWindow(Stream):
    saved = ("input", "groups", "sizes", "arguments", "inner")

    def open(self) -> None:
        super().open()
        node = self.node
        self._keys = Judge(node, self.reading, _WINDOW[0], node.captured[0])
        self._reduce, self._size_of = map(partial(self.reading.function, node.ctx), _WINDOW[1:], node.captured[1:])
        # Elements that have been read, each with its key.
        self._keyed: deque[tuple[Element, int]] = deque()
        self.groups: dict[int, list[Element]] = {}
        self.sizes: dict[int, int] = {}
        self.arguments: Element | None = None
        self.inner: Stream | None = None

    def _start(self, arguments: Element) -> Stream:
        return held(self._reduce(arguments)[0]).start(self.reading.inner(self.node))

    def reopen(self, state: State) -> None:
        self.inner = state["inner"] and self._start(state["arguments"])

    def save(self, encode: Encode) -> State:
        """The keys are worked out again."""
        self.input.give_back([element for element, _ in self._keyed])
        self._keyed.clear()
        return super().save(encode)

    def _full_group(self) -> int | None:
        groups, sizes = self.groups, self.sizes
        while True:
            if not self._keyed:
                self._keyed.extend(zip(*self._keys.read(self.input, _KEYS_AHEAD)))
                if not self._keyed:
                    return min(groups, default=None)
            element, key = self._keyed.popleft()
            if key not in sizes:
                at_least(1, window_size=(size := self._size_of([_key(key)])[0]))
                sizes[key] = int(size)
            groups.setdefault(key, []).append(element)
            if len(groups[key]) == sizes[key]:
                return key

    def read(self, most: int) -> Run:
        while not (run := self.inner.take(most) if self.inner else ()):
            if (key := self._full_group()) is None:
                break
            arguments = [_key(key), scalar(Listed(self.node.ctx, tuple(self.groups.pop(key))))]
            self.inner, self.arguments = self._start(arguments), arguments
        return run


class GroupByWindow(Calling):
    stream = _GroupingByWindow


@_grouping_op("GroupByWindowDataset", *_WINDOW)
def group_by_window(ctx: Context, source: Dataset, *captured: list[Array]) -> Dataset:
    return GroupByWindow(ctx, source, list(captured))


_REDUCER = ("key_func", "init_func", "reduce_func", "finalize_func")


class _GroupingByReducer(Stream):
    saved = ("input", "states", "keys_left")

    def open(self) -> None:
        super().open()
        functions = map(partial(self.reading.function, self.node.ctx), _REDUCER, self.node.captured)
        self._key_of, self._begin, self._advance, self._finalize = functions
        self.states: dict[int, Element] = {}
        self.keys_left: list[int] | None = None

    def read_one(self, soon: int) -> Any:
        states = self.states
        while self.keys_left is None:
            self.resources.check_running()
            if (element := self.input.next(_ELEMENTS_AHEAD)) is None:
                self.keys_left = sorted(states, reverse=True)
            else:
                key = only(self._key_of(element)[0], "key")
                states[key] = self._advance([*(states[key] if key in states else self._begin([_key(key)])), *element])
        return self._finalize(states.pop(self.keys_left.pop())) if self.keys_left else None


class GroupByReducer(Calling):
    stream = _GroupingByReducer


@_grouping_op("GroupByReducerDataset", *_REDUCER)
def group_by_reducer(ctx: Context, source: Dataset, *captured: list[Array]) -> Dataset:
    return GroupByReducer(ctx, source, list(captured))
