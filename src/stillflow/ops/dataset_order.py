"""Datasets that pick, repeat, reorder or combine elements without changing them."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.formats import held_files, protos, records, tensor_proto
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context, Resources
from stillflow.ops.datasets import (
    INFINITE,
    UNKNOWN,
    Dataset,
    Element,
    Reading,
    Stream,
    at_least,
    dataset_op,
    flattened,
    stream,
)
from stillflow.ops.elements import random_bits, wait_until
from stillflow.ops.string_tensors import items

_INPUT = "input_dataset: variant"
_AUTOMATIC_PREFETCH = 4
_IDLE_SECONDS = 0.5


def _shuffled(ctx: Context, source: Stream, size: int, bits: Iterator[int]) -> Stream:
    ring: list[Any] = []
    first = held = 0

    def step() -> Any:
        nonlocal first, held
        while held < size and (element := next(source, None)) is not None:
            if len(ring) < size:
                ring.append(element)
                ctx.resources.check_running()
            else:
                ring[(first + held) % size] = element
            held += 1
        if not held:
            return None
        chosen = (first + next(bits) % held) % size
        element, ring[chosen], ring[first] = ring[chosen], ring[first], None
        first, held = (first + 1) % size, held - 1
        return element

    return stream(step)


def _shuffle(ctx: Context, source: Dataset, size: int, seeds: tuple[int, int], reshuffle: bool) -> Dataset:
    at_least(1, buffer_size=size)
    given = seeds
    if seeds == (0, 0):
        seeds = (int.from_bytes(os.urandom(8)), 1)
    epochs = weakref.WeakKeyDictionary[Reading, Iterator[int]]()

    def start(reading: Reading) -> Stream:
        epoch_seeds = epochs.setdefault(reading, random_bits(*given))
        bits = random_bits(*((next(epoch_seeds), next(epoch_seeds)) if reshuffle else seeds))
        return _shuffled(ctx, source.start(reading), size, bits)

    def fused_epochs() -> Callable[[Reading], Stream]:
        bits = random_bits(*seeds)
        return lambda reading: _shuffled(ctx, source.start(reading), size, bits)

    dataset = Dataset(start, source.size)
    dataset.fused_epochs = fused_epochs if reshuffle else None
    return dataset


def _repeat(source: Dataset, count: int, always_fused: bool = False) -> Dataset:
    def start(reading: Reading) -> Stream:
        fuses = always_fused or (reading.fused and count != 1)
        start_epoch = source.fused_epochs() if fuses and source.fused_epochs else source.start
        epoch: Stream = iter(())
        left = count

        def step() -> Any:
            nonlocal epoch, left
            if (element := next(epoch, None)) is None and left:
                epoch, left = start_epoch(reading), left - 1
                return next(epoch)
            return element

        return stream(step)

    size = source.size
    return Dataset(start, 0 if 0 in (count, size) else INFINITE if count < 0 else size * count if size > 0 else size)


_SHUFFLE = f"{_INPUT}, buffer_size: int64, seed: int64, seed2: int64"


@dataset_op("ShuffleDataset", _SHUFFLE, reshuffle_each_iteration=True)
def shuffle(ctx: Context, source: Dataset, size: int, seed: int, seed2: int) -> Dataset:
    reshuffle = ctx.op.attrs["reshuffle_each_iteration"]
    return source.reordered(lambda each: _shuffle(ctx, each, size, (seed, seed2), reshuffle))


@dataset_op("ShuffleAndRepeatDataset", f"{_SHUFFLE}, count: int64")
def shuffle_and_repeat(ctx: Context, source: Dataset, size: int, seed: int, seed2: int, count: int) -> Dataset:
    return source.reordered(lambda each: _repeat(_shuffle(ctx, each, size, (seed, seed2), True), count, True))


@dataset_op("RepeatDataset", f"{_INPUT}, count: int64")
def repeat(ctx: Context, source: Dataset, count: int) -> Dataset:
    return source.reordered(lambda each: _repeat(each, count))


def _slice(ctx: Context, source: Dataset, first: int, stride: int, most: int) -> Dataset:
    """A negative `most` is no limit."""

    def start(reading: Reading) -> Stream:
        elements, to_skip, left = source.start(reading), first, most

        def step() -> Any:
            nonlocal to_skip, left
            if not left:
                return None
            while to_skip:
                ctx.resources.check_running()
                next(elements)
                to_skip -= 1
            element = next(elements)
            to_skip, left = stride - 1, left - 1
            return element

        return stream(step)

    size = source.size if source.size < 0 else len(range(first, source.size, stride))
    return Dataset(start, size if most < 0 or size == UNKNOWN else most if size == INFINITE else min(size, most))


@dataset_op("TakeDataset", f"{_INPUT}, count: int64")
def take(ctx: Context, source: Dataset, count: int) -> Dataset:
    return source if count < 0 else source.reordered(lambda each: _slice(ctx, each, 0, 1, count))


@dataset_op("SkipDataset", f"{_INPUT}, count: int64")
def skip(ctx: Context, source: Dataset, count: int) -> Dataset:
    return (
        source.reordered(lambda each: _slice(ctx, each, max(count, 0), 1, -1 if count > 0 else 0)) if count else source
    )


@dataset_op("ShardDataset", f"{_INPUT}, num_shards: int64, index: int64", require_non_empty=False)
def shard(ctx: Context, source: Dataset, count: int, index: int) -> Dataset:
    if not 0 <= index < count:
        raise errors.invalid(f"The shard's index must be in [0, num_shards), but it is {index} of {count}.")
    return source.reordered(lambda each: _slice(ctx, each, index, count, -1))


@dataset_op("ConcatenateDataset", f"{_INPUT}, another_dataset: variant")
def concatenate(ctx: Context, *parts: Dataset) -> Dataset:
    sizes = [each.size for each in parts]
    size = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)

    def start(reading: Reading) -> Stream:
        return flattened(ctx, map(lambda index: parts[index].start(reading.branch(ctx.op, index)), (0, 1)))  # noqa: C417

    return Dataset(start, size)


@dataset_op("ZipDataset", "input_datasets: N*variant")
def zipped(ctx: Context, parts: list[Dataset]) -> Dataset:
    def start(reading: Reading) -> Stream:
        streams = [each.start(reading.branch(ctx.op, index)) for index, each in enumerate(parts)]
        return stream(lambda: list(chain(*[next(each) for each in streams])))

    return Dataset(start, min((each.size for each in parts if each.size != INFINITE), default=INFINITE))


@dataset_op(
    "DirectedInterleaveDataset", "selector_input_dataset: variant, data_input_datasets: N*variant", experimental=True
)
def choose(ctx: Context, selector: Dataset, parts: list[Dataset]) -> Dataset:
    def start(reading: Reading) -> Stream:
        choices = selector.start(reading)
        streams = {index: each.start(reading.branch(ctx.op, index)) for index, each in enumerate(parts)}

        def step() -> Any:
            while streams:
                ctx.resources.check_running()
                index = int(next(choices)[0])
                if not 0 <= index < len(parts):
                    raise errors.invalid(f"Cannot choose dataset {index} of {len(parts)}.")
                if index in streams and (element := next(streams[index], None)) is not None:
                    return element
                streams.pop(index, None)
            return None

        return stream(step)

    return Dataset(start)


@dataset_op("UniqueDataset", _INPUT, experimental=True)
def unique(ctx: Context, source: Dataset) -> Dataset:
    def start(reading: Reading) -> Stream:
        seen: set[Any] = set()

        def is_new(element: Element) -> bool:
            ctx.resources.check_running()
            count = len(seen)
            seen.add(tuple(items(element[0])))
            return len(seen) > count

        return filter(is_new, source.start(reading))

    return Dataset(start)


@dataset_op("IgnoreErrorsDataset", _INPUT, experimental=True)
def ignore_errors(ctx: Context, source: Dataset) -> Dataset:
    def start(reading: Reading) -> Stream:
        elements = source.start(reading)

        def step() -> Any:
            while True:
                try:
                    return next(elements)
                except errors.OpError:
                    ctx.resources.check_running()

        return stream(step)

    return Dataset(start, source.size)


def _recorded(elements: Stream, add: Callable[[Any], None], finish: Callable[[], None]) -> Stream:
    def step() -> Any:
        element = next(elements, None)
        finish() if element is None else add(element)
        return element

    return stream(step)


def _cached_in_memory(source: Dataset) -> Dataset:
    complete: list[list[Any]] = []

    def start(reading: Reading) -> Stream:
        kept: list[Any] = []
        return (
            iter(complete[0])
            if complete
            else _recorded(source.start(reading), kept.append, lambda: complete.append(kept))
        )

    return Dataset(start, source.size)


def _discard(writer: records.RecordWriter) -> None:
    try:
        writer.close()
    finally:
        held_files.remove(writer.path)


def _cached_in_file(source: Dataset, path: str, width: int) -> Dataset:
    """One record for each tensor. The file gets its name only once it is whole."""

    def start(reading: Reading) -> Stream:
        if os.path.exists(path):
            tensors = map(tensor_proto.proto_to_array, map(protos.TensorProto.FromString, records.read_records(path)))
            return zip(*[tensors] * width)
        writer = records.RecordWriter(f"{path}.{os.urandom(4).hex()}.partial")

        def add(element: Element) -> None:
            for tensor in element:
                writer.write(tensor_proto.array_to_proto(tensor).SerializeToString())

        def finish() -> None:
            writer.close()
            held_files.patiently(os.replace, writer.path, path)
            discard.detach()

        discard = weakref.finalize(add, _discard, writer)
        return _recorded(source.start(reading), add, finish)

    return Dataset(start, source.size)


@dataset_op("CacheDataset", f"{_INPUT}, filename: string")
def cache(ctx: Context, source: Dataset, filename: bytes) -> Dataset:
    if not filename:
        return source.reordered(_cached_in_memory)
    types = ctx.op.attrs["output_types"]
    if any(each.name == "variant" for each in types):
        raise errors.UnimplementedError.of("Sparse tensors and windows can be cached only in memory.")
    return _cached_in_file(source, local_path(filename) + ".cache", len(types))


class _Buffer:
    """Filled by a thread of its own, until the stream ends, its reader is dropped or the session closes."""

    def __init__(self, resources: Resources, size: int) -> None:
        self._resources, self._size, self._stopped = resources, size, False
        self._ready: deque[Any] = deque()
        self._changed = threading.Condition()

    def fill(self, elements: Stream) -> None:
        item: Any = ()
        while item is not None:
            with self._changed:
                while len(self._ready) >= self._size and not (self._stopped or self._resources.closed):
                    self._changed.wait(_IDLE_SECONDS)
            if self._stopped or self._resources.closed:
                return
            try:
                item = next(elements, None)
            except BaseException as error:
                item = error
            with self._changed:
                self._ready.append(item)
                self._changed.notify()

    def take(self) -> Any:
        with self._changed:
            wait_until(self._changed, self._ready.__len__, self._resources)
            self._changed.notify()
            if isinstance(self._ready[0], BaseException):
                raise self._ready.popleft()
            return self._ready.popleft()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()


@dataset_op("PrefetchDataset", f"{_INPUT}, buffer_size: int64", slack_period=0, legacy_autotune=True)
def prefetch(ctx: Context, source: Dataset, size: int) -> Dataset:
    at_least(-1, buffer_size=size)

    def start(reading: Reading) -> Stream:
        buffer = _Buffer(ctx.resources, size if size > 0 else _AUTOMATIC_PREFETCH)
        # Nothing is read before the first request, since tables and variables may be initialized after the iterator.
        waiting = [threading.Thread(None, buffer.fill, "Dataset.prefetch", (source.start(reading),), daemon=True)]

        def step() -> Any:
            if waiting:
                waiting.pop().start()
            return buffer.take()

        weakref.finalize(step, buffer.stop)
        return stream(step)

    return Dataset(start, source.size) if size else source


@dataset_op("OptimizeDataset", f"{_INPUT}, optimizations: string", optimization_configs=())
def optimize(ctx: Context, source: Dataset, optimizations: Array) -> Dataset:
    """Of TensorFlow's default rewrites, only this one changes what comes out."""
    fuses = b"shuffle_and_repeat_fusion" in items(optimizations)
    return Dataset(lambda reading: source.start(reading.branch(ctx.op, fused=fuses)), source.size)


@dataset_op("ModelDataset", _INPUT, algorithm=0, cpu_budget=0)
@dataset_op("MaxIntraOpParallelismDataset", f"{_INPUT}, max_intra_op_parallelism: int64", experimental=True)
@dataset_op("PrivateThreadPoolDataset", f"{_INPUT}, num_threads: int64", experimental=True)
def tune(ctx: Context, source: Dataset, threads: int = 0) -> Dataset:
    return source
