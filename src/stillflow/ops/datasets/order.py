"""Datasets that pick, repeat or reorder elements without changing them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import INPUT, at_least, dataset_op
from stillflow.ops.datasets.nodes import (
    INFINITE,
    UNKNOWN,
    Dataset,
    OneForOne,
    Reading,
    State,
    Stream,
    Transformation,
)
from stillflow.ops.datasets.runs import (
    LONGEST_RUN,
    Run,
)
from stillflow.ops.elements import RandomBits
from stillflow.ops.string_tensors import items


class _Shuffling(Stream):
    """The buffer is a ring. Between reads it lacks one element, which comes in just before the next draw."""

    saved = ("input", "ring", "first", "count", "bits", "epoch_seeds", "fixed_seeds")

    def __init__(self, node: Shuffle, reading: Reading, bits: RandomBits | None = None) -> None:
        super().__init__(node, reading)
        self.epoch_seeds = reading.epoch_seeds(node, node.seeds)
        self.fixed_seeds = node.fixed_seeds
        self.bits = bits or RandomBits(*(self.epoch_seeds.draw(2) if node.reshuffles else node.fixed_seeds))
        self.ring: list[Any] = []
        self.first = self.count = 0

    def reopen(self, state: State) -> None:
        self.node.fixed_seeds = state["fixed_seeds"]

    def read(self, most: int) -> Run:
        ring, size = self.ring, self.node.buffer_size
        while len(ring) < size - 1 and (run := self.input.take(min(size - 1 - len(ring), LONGEST_RUN))):
            ring.extend(run)
            self.count += len(run)
            self.resources.check_running()
        first, count, drawn = self.first, self.count, list[Any]()
        if incoming := self.input.take(most):
            ring += [None] * (size - len(ring))
            drawn = list(incoming)
            for index, bits in enumerate(self.bits.draw(len(drawn))):
                ring[first - 1] = drawn[index]
                chosen = (first + bits) % size
                drawn[index], ring[chosen], ring[first] = ring[chosen], ring[first], None
                first = (first + 1) % size
        else:
            drawn = [None] * min(most, count)
            for index, bits in enumerate(self.bits.draw(len(drawn))):
                chosen = (first + bits % count) % size
                drawn[index], ring[chosen], ring[first] = ring[chosen], ring[first], None
                first, count = (first + 1) % size, count - 1
        self.first, self.count = first, count
        return drawn


@dataclass(eq=False)
class Shuffle(OneForOne):
    buffer_size: int
    seeds: tuple[int, int]
    reshuffles: bool = True
    stream = _Shuffling

    def __post_init__(self) -> None:
        at_least(1, buffer_size=self.buffer_size)
        super().__post_init__()
        self.fixed_seeds = self.seeds if any(self.seeds) else (int.from_bytes(os.urandom(8)), 1)


class _Repeating(Stream):
    saved = ("epoch", "left", "bits")

    def open(self) -> None:
        node, source = self.node, self.node.source
        self.epoch: Stream | None = None
        self.left = node.count
        fuses = node.is_fused or (b"shuffle_and_repeat_fusion" in self.reading.rewrites and node.count != 1)
        # Fused with a repeat, a shuffle draws from one sequence through all epochs.
        self.bits = RandomBits(*source.fixed_seeds) if fuses and type(source) is Shuffle and source.reshuffles else None

    def _start_epoch(self) -> Stream:
        source = self.node.source
        return _Shuffling(source, self.reading, self.bits) if self.bits else source.start(self.reading)

    def reopen(self, state: State) -> None:
        self.epoch = state["epoch"] and self._start_epoch()

    def read(self, most: int) -> Run:
        run = self.epoch.take(most) if self.epoch else ()
        if run or not self.left:
            return run
        self.epoch, self.left = self._start_epoch(), self.left - 1
        return self.epoch.take(most)


@dataclass(eq=False)
class Repeat(Transformation):
    count: int
    is_fused: bool = False
    stream = _Repeating

    def cardinality(self) -> int:
        size, count = self.source.size, self.count
        return 0 if 0 in (count, size) else INFINITE if count < 0 else size * count if size > 0 else size


_SHUFFLE = f"{INPUT}, buffer_size: int64, seed: int64, seed2: int64"


@dataset_op("ShuffleDataset", _SHUFFLE, reshuffle_each_iteration=True)
def shuffle(ctx: Context, source: Dataset, size: int, seed: int, seed2: int) -> Dataset:
    reshuffles = ctx.op.attrs["reshuffle_each_iteration"]
    return source.reordered(lambda each: Shuffle(ctx, each, size, (seed, seed2), reshuffles))


@dataset_op("ShuffleAndRepeatDataset", f"{_SHUFFLE}, count: int64")
def shuffle_and_repeat(ctx: Context, source: Dataset, size: int, seed: int, seed2: int, count: int) -> Dataset:
    return source.reordered(lambda each: Repeat(ctx, Shuffle(ctx, each, size, (seed, seed2)), count, True))


@dataset_op("RepeatDataset", f"{INPUT}, count: int64")
def repeat(ctx: Context, source: Dataset, count: int) -> Dataset:
    return source.reordered(lambda each: Repeat(ctx, each, count))


class _Striding(Stream):
    saved = ("input", "to_skip", "left")

    def open(self) -> None:
        super().open()
        self.to_skip, self.left = self.node.first, self.node.most

    def read(self, most: int) -> Run:
        if not self.left:
            if not self.node.is_pure:
                # A generator ends now. Such a stream cannot be saved, so nothing needs the input again.
                del self.input
            return ()
        while self.to_skip:
            self.resources.check_running()
            if not (skipped := self.input.take(min(self.to_skip, LONGEST_RUN))):
                return ()
            self.to_skip -= len(skipped)
        stride, most = self.node.stride, most if self.left < 0 else min(most, self.left)
        run = self.input.take(min((most - 1) * stride + 1, max(most, LONGEST_RUN)))
        picked = run[::stride] if stride > 1 else run
        self.to_skip, self.left = -len(run) % stride, self.left - len(picked)
        return picked


@dataclass(eq=False)
class Stride(Transformation):
    """A negative `most` is no limit."""

    first: int
    stride: int
    most: int
    stream = _Striding

    def cardinality(self) -> int:
        size, most = self.source.size, self.most
        size = size if size < 0 else len(range(self.first, size, self.stride))
        return size if most < 0 or size == UNKNOWN else most if size == INFINITE else min(size, most)


@dataset_op("TakeDataset", f"{INPUT}, count: int64")
def take(ctx: Context, source: Dataset, count: int) -> Dataset:
    return source if count < 0 else source.reordered(lambda each: Stride(ctx, each, 0, 1, count))


@dataset_op("SkipDataset", f"{INPUT}, count: int64")
def skip(ctx: Context, source: Dataset, count: int) -> Dataset:
    first, most = (count, -1) if count > 0 else (0, 0)
    return source.reordered(lambda each: Stride(ctx, each, first, 1, most)) if count else source


@dataset_op("ShardDataset", f"{INPUT}, num_shards: int64, index: int64", require_non_empty=False)
def shard(ctx: Context, source: Dataset, count: int, index: int) -> Dataset:
    if not 0 <= index < count:
        raise errors.invalid(f"The shard's index must be in [0, num_shards), but it is {index} of {count}.")
    return source.reordered(lambda each: Stride(ctx, each, index, count, -1))


class _Deduplicating(Stream):
    saved = ("input", "seen")

    def open(self) -> None:
        super().open()
        self.seen: set[tuple[Any, ...]] = set()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.seen = set(map(tuple, self.seen))

    def read_one(self, soon: int) -> Any:
        while (element := self.input.next(soon)) is not None:
            if (key := tuple(items(element[0]))) not in self.seen:
                self.seen.add(key)
                break
            self.resources.check_running()
        return element


class Unique(Transformation):
    stream = _Deduplicating


@dataset_op("UniqueDataset", INPUT, experimental=True)
def unique(ctx: Context, source: Dataset) -> Dataset:
    return Unique(ctx, source)


class _IgnoringErrors(Stream):
    def read(self, most: int) -> Run:
        while True:
            try:
                return self.input.take(most)
            except (errors.OpError, OSError):
                self.resources.check_running()


class IgnoreErrors(OneForOne):
    stream = _IgnoringErrors


@dataset_op("IgnoreErrorsDataset", INPUT, experimental=True)
def ignore_errors(ctx: Context, source: Dataset) -> Dataset:
    return IgnoreErrors(ctx, source)


@dataclass(eq=False)
class Optimize(OneForOne):
    rewrites: list[bytes]

    def start(self, reading: Reading) -> Stream:
        return self.source.start(reading.branch(self, rewrites=self.rewrites))


@dataset_op("OptimizeDataset", f"{INPUT}, optimizations: string", optimization_configs=())
def optimize(ctx: Context, source: Dataset, optimizations: Array) -> Dataset:
    return Optimize(ctx, source, items(optimizations))


@dataset_op("ModelDataset", INPUT, algorithm=0, cpu_budget=0)
@dataset_op("MaxIntraOpParallelismDataset", f"{INPUT}, max_intra_op_parallelism: int64", experimental=True)
@dataset_op("PrivateThreadPoolDataset", f"{INPUT}, num_threads: int64", experimental=True)
def tune(ctx: Context, source: Dataset, threads: int = 0) -> Dataset:
    return source
