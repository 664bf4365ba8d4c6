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
from stillflow.ops.datasets import (
    Dataset,
    Element,
    Reading,
    Stream,
    at_least,
    bound,
    dataset_op,
    flattened,
    listed,
    stream,
)
from stillflow.ops.elements import held
from stillflow.ops.string_tensors import only, scalar

_CALL = "input_dataset: variant, other_arguments: *Targuments"
_FOLD = "input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments"
_MAP_HINTS: dict[str, Any] = {"use_inter_op_parallelism": True, "preserve_cardinality": False}


def _mapping(ctx: Context, captured: list[Array], reading: Reading) -> Callable[[Element], Any]:
    """A function that runs out of input ends the dataset, by giving None."""
    function, ends = bound(ctx, "f", captured, reading), not ctx.op.attrs["preserve_cardinality"]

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
    def start(reading: Reading) -> Stream:
        return stream(map(_mapping(ctx, captured, reading), source.start(reading)).__next__)

    return Dataset(start, source.size)


@dataset_op(
    "MapAndBatchDataset",
    f"{_CALL}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
    ["f"],
    experimental=True,
    preserve_cardinality=False,
)
def map_and_batch(ctx: Context, source: Dataset, captured: list[Array], size: int, threads: int, drop: bool) -> Dataset:
    return batch(ctx, mapped(ctx, source, captured), size, drop)


def _predicate(ctx: Context, captured: list[Array], reading: Reading) -> Callable[[Element], bool]:
    function = bound(ctx, "predicate", captured, reading)

    def holds(element: Element) -> bool:
        ctx.resources.check_running()
        return only(function(element)[0], "predicate's result")

    return holds


@dataset_op("FilterDataset", _CALL, ["predicate"])
def filtered(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    return Dataset(lambda reading: filter(_predicate(ctx, captured, reading), source.start(reading)))


@dataset_op("TakeWhileDataset", _CALL, ["predicate"], experimental=True)
def take_while(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    def start(reading: Reading) -> Stream:
        holds, elements = _predicate(ctx, captured, reading), source.start(reading)
        return stream(lambda: element if holds(element := next(elements)) else None)

    return Dataset(start)


def _opening(ctx: Context, attr: str, captured: list[Array], reading: Reading) -> Callable[[Element], Stream]:
    function = bound(ctx, attr, captured, reading)
    inner = reading.branch(ctx.op, fused=False)
    return lambda element: held(function(element)[0]).start(inner)


@dataset_op("FlatMapDataset", _CALL, ["f"])
def flat_map(ctx: Context, source: Dataset, captured: list[Array]) -> Dataset:
    return Dataset(lambda reading: flattened(ctx, map(_opening(ctx, "f", captured, reading), source.start(reading))))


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

    def start(reading: Reading) -> Stream:
        waiting = map(_opening(ctx, "f", captured, reading), source.start(reading))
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
    def start(reading: Reading) -> Stream:
        apply = _mapping(ctx, captured, reading)
        elements, state = source.start(reading), list(initial)

        def step() -> Element | None:
            results = apply([*state, *next(elements)])
            if results is None:
                return None
            state[:] = results[: len(state)]
            return results[len(state) :]

        return stream(step)

    return Dataset(start, source.size)


@dataset_op(
    "ReduceDataset", f"{_FOLD} -> components: *output_types", ["f"], differentiable=False, use_inter_op_parallelism=True
)
def reduce(ctx: Context, source: Dataset, state: list[Array], captured: list[Array]) -> Element:
    reading = Reading()
    function = bound(ctx, "f", captured, reading)
    for element in source.start(reading):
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
    def start(reading: Reading) -> Stream:
        key_of = bound(ctx, "key_func", captured[0], reading)
        opened = _opening(ctx, "reduce_func", captured[1], reading)
        size_of = bound(ctx, "window_size_func", captured[2], reading)
        elements = source.start(reading)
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
    def reduced(reading: Reading) -> Stream:
        key_of, begin, advance, finalize = map(partial(bound, ctx, reading=reading), _REDUCER, captured)
        states: dict[int, Element] = {}
        for element in source.start(reading):
            ctx.resources.check_running()
            key = only(key_of(element)[0], "key")
            states[key] = advance([*(states[key] if key in states else begin([_key(key)])), *element])
        return map(finalize, [states[key] for key in sorted(states)])

    return Dataset(lambda reading: flattened(ctx, map(reduced, [reading])))
