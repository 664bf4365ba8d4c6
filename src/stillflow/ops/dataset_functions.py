"""Datasets that call functions of the graph's library on their elements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.cores import usable_cores
from stillflow.ops.context import Context
from stillflow.ops.dataset_batches import batch
from stillflow.ops.datasets import Dataset, Element, Stream, at_least, bound, dataset_op, flattened, listed, stream
from stillflow.ops.elements import held
from stillflow.ops.string_tensors import only, scalar

_CALL = "input_dataset: variant, other_arguments: *Targuments"
_FOLD = "input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments"
_MAP_HINTS: dict[str, Any] = {"use_inter_op_parallelism": True, "preserve_cardinality": False}


def _mapping(ctx: Context, captured: list[Array]) -> Callable[[Element], Any]:
    """A function that runs out of input ends the dataset, by giving None."""
    function, ends = bound(ctx, "f", captured), not ctx.op.attrs["preserve_cardinality"]

    def apply(element: Element) -> Any:
        try:
            return function(element)
        except errors.OutOfRangeError as error:
            if ends:
                return None
            raise errors.invalid(f"The mapped function ran out of input: {error.message}") from None

    return apply


@dataset_op("MapDataset", _CALL, ["f"], experimental=True, **_MAP_HINTS)
@dataset_op("ParallelMapDataset", f"{_CALL}, num_parallel_calls: int32", ["f"], sloppy=False, **_MAP_HINTS)
def mapped(ctx: Context, source: Dataset, captured: list[Array], threads: int = 1) -> Dataset:
    apply = _mapping(ctx, captured)
    return Dataset(lambda fused: stream(map(apply, source.start(fused)).__next__), source.size)


@dataset_op(
    "MapAndBatchDataset",
    f"{_CALL}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
    ["f"],
    experimental=True,
    preserve_cardinality=False,
)
def map_and_batch(ctx: Context, source: Dataset, captured: list[Array], size: int, threads: int, drop: bool) -> Dataset:
    return batch(ctx, mapped(ctx, source, captured), size, drop)


def _predicate(ctx: Context, captured: list[Array]) -> Callable[[Element], bool]:
    function = bound(ctx, "predicate", captured)

    def holds(element: Element) -> bool:
        ctx.resources.check_running()
        return only(function(element)[0], "predicate's result")

    return holds


@dataset_op("FilterDataset", _CALL, ["predicate"])
def filtered(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    holds = _predicate(ctx, captured)
    return Dataset(lambda fused: filter(holds, source.start(fused)))


@dataset_op("TakeWhileDataset", _CALL, ["predicate"], experimental=True)
def take_while(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    holds = _predicate(ctx, captured)

    def start(fused: bool) -> Stream:
        elements = source.start(fused)
        return stream(lambda: element if holds(element := next(elements)) else None)

    return Dataset(start)


def _opening(ctx: Context, attr: str, captured: list[Array]) -> Callable[[Element], Stream]:
    function = bound(ctx, attr, captured)
    return lambda element: held(function(element)[0]).start(False)


@dataset_op("FlatMapDataset", _CALL, ["f"])
def flat_map(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    opened = _opening(ctx, "f", captured)
    return Dataset(lambda fused: flattened(ctx, map(opened, source.start(fused))))


_CYCLE = f"{_CALL}, cycle_length: int64, block_length: int64"


@dataset_op("InterleaveDataset", _CYCLE, ["f"])
@dataset_op("ParallelInterleaveDatasetV2", f"{_CYCLE}, num_parallel_calls: int64", ["f"], sloppy=False)
@dataset_op(
    "ParallelInterleaveDataset",
    f"{_CYCLE}, sloppy: bool, buffer_output_elements: int64, prefetch_input_elements: int64",
    ["f"],
    experimental=True,
)
def interleave(ctx: Context, source: Dataset, captured: list[Array], cycle: int, block: int, *hints: Any) -> Dataset:
    cycle = usable_cores() if cycle == -1 else cycle
    at_least(1, cycle_length=cycle, block_length=block)
    opened = _opening(ctx, "f", captured)

    def start(fused: bool) -> Stream:
        waiting = map(opened, source.start(fused))
        streams: dict[int, Stream] = {}
        place = taken = 0

        def step() -> Element | None:
            nonlocal place, taken
            while True:
                if place not in streams and (following := next(waiting, None)) is not None:
                    streams[place] = following
                if not streams:
                    return None
                element = next(streams[place], None) if place in streams else None
                taken += 1
                if element is None:
                    streams.pop(place, None)
                if element is None or taken == block:
                    place, taken = (place + 1) % cycle, 0
                if element is not None:
                    return element
                ctx.resources.check_running()

        return stream(step)

    return Dataset(start)


@dataset_op("ScanDataset", _FOLD, ["f"], experimental=True, preserve_cardinality=False)
def scan(ctx: Context, source: Dataset, initial: list[Array], captured: list[Array]) -> Dataset:
    apply = _mapping(ctx, captured)

    def start(fused: bool) -> Stream:
        elements, state = source.start(fused), list(initial)

        def step() -> Element | None:
            results = apply([*state, *next(elements)])
            if results is None:
                return None
            state[:] = results[: len(state)]
            return results[len(state) :]

        return stream(step)

    return Dataset(start, source.size)


@dataset_op("ReduceDataset", f"{_FOLD} -> components: *output_types", ["f"], use_inter_op_parallelism=True)
def reduce(ctx: Context, source: Dataset, state: list[Array], captured: list[Array]) -> Element:
    function = bound(ctx, "f", captured)
    for element in source.start(False):
        ctx.resources.check_running()
        state = function([*state, *element])
    return state


def _grouping_op(op_type: str, *functions: str) -> Any:
    captures = "".join(f", {name}_other_arguments: *T{name}_other_arguments" for name in functions)
    return dataset_op(op_type, f"input_dataset: variant{captures}", functions, experimental=True)


def _key(number: int) -> Array:
    return np.array(number, np.int64)


@_grouping_op("GroupByWindowDataset", "key_func", "reduce_func", "window_size_func")
def group_by_window(ctx: Context, source: Dataset, *captured: list[Array]) -> Dataset:
    key_of, size_of = bound(ctx, "key_func", captured[0]), bound(ctx, "window_size_func", captured[2])
    opened = _opening(ctx, "reduce_func", captured[1])

    def start(fused: bool) -> Stream:
        elements = source.start(fused)
        groups: dict[int, list[Element]] = {}
        sizes: dict[int, int] = {}

        def next_window() -> Stream | None:
            for element in elements:
                ctx.resources.check_running()
                key = only(key_of(element)[0], "key")
                if key not in sizes:
                    at_least(1, window_size=(size := size_of([_key(key)])[0]))
                    sizes[key] = int(size)
                groups.setdefault(key, []).append(element)
                if len(groups[key]) == sizes[key]:
                    break
            else:
                if not groups:
                    return None
                key = min(groups)
            return opened([_key(key), scalar(listed(groups.pop(key)))])

        return flattened(ctx, stream(next_window))

    return Dataset(start)


_REDUCER = ("key_func", "init_func", "reduce_func", "finalize_func")


@_grouping_op("GroupByReducerDataset", *_REDUCER)
def group_by_reducer(ctx: Context, source: Dataset, *captured: list[Array]) -> Dataset:
    key_of, begin, advance, finalize = map(partial(bound, ctx), _REDUCER, captured)

    def reduced(fused: bool) -> Stream:
        states: dict[int, Element] = {}
        for element in source.start(fused):
            ctx.resources.check_running()
            key = only(key_of(element)[0], "key")
            states[key] = advance([*(states[key] if key in states else begin([_key(key)])), *element])
        return map(finalize, [states[key] for key in sorted(states)])

    return Dataset(lambda fused: flattened(ctx, map(reduced, [fused])))
