"""Datasets that gather elements into batches and windows, or take batches apart."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array
from stillflow.core import dtypes
from stillflow.ops import sparse_storage
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import CALL, INPUT, at_least, dataset_op
from stillflow.ops.datasets.mapping import Map, mapped
from stillflow.ops.datasets.nodes import (
    Dataset,
    Stream,
    Transformation,
)
from stillflow.ops.datasets.runs import (
    LONGEST_RUN,
    Columns,
    Element,
    Run,
    is_interruption,
    stack,
    tensors,
)
from stillflow.ops.datasets.sources import Listed
from stillflow.ops.elements import padded, row_count
from stillflow.ops.string_tensors import items, scalar

_BATCH = f"{INPUT}, batch_size: int64"
_PADDED = f"{_BATCH}, padded_shapes: N*int64, padding_values: *Toutput_types"


class _Batching(Stream):
    """An error takes the elements before it in its batch along. Fused with a map, it takes the whole batch."""

    saved = ("input", "runs", "failures")

    def open(self) -> None:
        super().open()
        node = self.node
        fuses = type(node) is Batch and type(node.source) is Map and b"map_and_batch_fusion" in self.reading.rewrites
        self._is_fused = fuses or type(node) is MapAndBatch
        self.runs: list[Run] = []
        self.failures: list[Exception] = []

    def read(self, most: int) -> Run:
        node = self.node
        missing = node.batch_size - sum(map(len, self.runs)) - len(self.failures)
        while missing:
            try:
                run = self.input.take(missing)
            except Exception as error:
                if is_interruption(error):
                    raise
                self.failures.append(error)
                missing = missing - 1 if self._is_fused else 0
                continue
            if not run:
                break
            self.runs.append(run)
            missing -= len(run)
        runs, self.runs = self.runs, []
        if self.failures:
            del self.failures[1:]
            raise self.failures.pop()
        return [node.join(runs)] if runs and not (missing and node.drops_remainder) else ()


@dataclass(eq=False)
class Batch(Transformation):
    batch_size: int
    drops_remainder: bool
    stream = _Batching

    def __post_init__(self) -> None:
        at_least(1, batch_size=self.batch_size)
        super().__post_init__()

    def cardinality(self) -> int:
        count, size = self.source.size, self.batch_size
        return count if count < 0 else (count + (size - 1) * (not self.drops_remainder)) // size

    def join(self, runs: list[Run]) -> Element:
        return stack(runs)


@dataset_op("BatchDataset", _BATCH)
@dataset_op("BatchDatasetV2", f"{_BATCH}, drop_remainder: bool", parallel_copy=False)
def batch(ctx: Context, source: Dataset, size: int, drop_remainder: bool = False) -> Dataset:
    return Batch(ctx, source, size, drop_remainder)


class MapAndBatch(Batch):
    """Its source is the map."""


@dataset_op(
    "MapAndBatchDataset",
    f"{CALL}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
    ["f"],
    experimental=True,
    preserve_cardinality=False,
)
def map_and_batch(ctx: Context, source: Dataset, captured: list[Array], size: int, threads: int, drop: bool) -> Dataset:
    return MapAndBatch(ctx, mapped(ctx, source, captured, threads), size, drop)


def _extents(shape: Array) -> list[int | None]:
    return [None if extent < 0 else extent for extent in items(shape)]


@dataclass(eq=False)
class PaddedBatch(Batch):
    extents: list[list[int | None]]
    paddings: list[Array]

    def join(self, runs: list[Run]) -> Element:
        return list(map(padded, map(tensors, zip(*chain.from_iterable(runs))), self.extents, self.paddings))


@dataset_op("PaddedBatchDataset", _PADDED, structure=("output_shapes",))
@dataset_op(
    "PaddedBatchDatasetV2", f"{_PADDED}, drop_remainder: bool", structure=("output_shapes",), parallel_copy=False
)
def padded_batch(
    ctx: Context, source: Dataset, size: int, shapes: list[Array], paddings: list[Array], drop_remainder: bool = False
) -> Dataset:
    return PaddedBatch(ctx, source, size, drop_remainder, list(map(_extents, shapes)), paddings)


@dataclass(eq=False)
class SparseBatch(Batch):
    extents: list[int | None]

    def join(self, runs: list[Run]) -> Element:
        rows = tensors([value for (value,) in chain.from_iterable(runs)])
        present = padded([np.ones(np.shape(row), bool) for row in rows], self.extents, np.array(False))
        parts = (np.argwhere(present), np.concatenate(list(map(np.ravel, rows))), np.array(present.shape, np.int64))
        return [sparse_storage.serialize(NUMPY, *parts, out_type=dtypes.variant)]


@dataset_op("DenseToSparseBatchDataset", f"{_BATCH}, row_shape: int64", experimental=True)
def sparse_batch(ctx: Context, source: Dataset, size: int, row_shape: Array) -> Dataset:
    return SparseBatch(ctx, source, size, False, _extents(row_shape))


class _Unbatching(Stream):
    def read(self, most: int) -> Run:
        while (element := self.input.next()) is not None:
            if row_count(element):
                return Columns(element)
            self.resources.check_running()
        return ()


class Unbatch(Transformation):
    stream = _Unbatching


@dataset_op("UnbatchDataset", INPUT, experimental=True)
def unbatch(ctx: Context, source: Dataset) -> Dataset:
    return Unbatch(ctx, source)


class _Sliding(Stream):
    saved = ("input", "window", "to_skip")

    def open(self) -> None:
        super().open()
        self.window: deque[Any] = deque()
        self.to_skip = 0

    def _take(self, most: int) -> Run:
        """In `window`, an error holds an element's place, and shows only if a window picks it."""
        try:
            return self.input.take(most)
        except Exception as error:
            if is_interruption(error) or type(self.node) is not Window:
                raise
            return [error]

    def read(self, most: int) -> Run:
        node, window = self.node, self.window
        while self.to_skip:
            if not window:
                window.extend(self._take(min(self.to_skip, LONGEST_RUN)))
            if not window:
                return ()
            window.popleft()
            self.to_skip -= 1
        while len(window) < node.span and (run := self._take(node.span - len(window))):
            window.extend(run)
        self.to_skip = node.shift
        if len(window) < (node.span if node.drops_remainder else 1):
            return ()
        picked = list(islice(window, 0, None, node.stride))
        if failure := next((each for each in picked if isinstance(each, Exception)), None):
            raise failure
        return [node.join(picked)]


@dataclass(eq=False)
class Window(Transformation):
    length: int
    shift: int
    stride: int
    drops_remainder: bool
    stream = _Sliding

    def __post_init__(self) -> None:
        at_least(1, size=self.length, shift=self.shift, stride=self.stride)
        self.span = (self.length - 1) * self.stride + 1
        super().__post_init__()

    def cardinality(self) -> int:
        size = self.source.size
        return size if size < 0 else len(range(0, size - self.drops_remainder * (self.span - 1), self.shift))

    def join(self, run: Run) -> Element:
        return [scalar(Listed(self.ctx, tuple(zip(column)))) for column in zip(*run)]


class StackedWindow(Window):
    def join(self, run: Run) -> Element:
        return stack([run])


@dataset_op("WindowDataset", f"{INPUT}, size: int64, shift: int64, stride: int64, drop_remainder: bool")
def window(ctx: Context, source: Dataset, size: int, shift: int, stride: int, drop_remainder: bool) -> Dataset:
    return Window(ctx, source, size, shift, stride, drop_remainder)


@dataset_op(
    "SlidingWindowDataset", f"{INPUT}, window_size: int64, window_shift: int64, window_stride: int64", experimental=True
)
def sliding_window(ctx: Context, source: Dataset, size: int, shift: int, stride: int) -> Dataset:
    return StackedWindow(ctx, source, size, shift, stride, True)
