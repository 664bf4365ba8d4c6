"""Datasets that begin a pipeline from tensors, numbers and generators."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import dataset_op
from stillflow.ops.datasets.nodes import (
    INFINITE,
    Dataset,
    OneForOne,
    Stream,
)
from stillflow.ops.datasets.runs import (
    Columns,
    Element,
    Run,
)
from stillflow.ops.elements import RandomBits, row_count

_SHAPES_ONLY = ("output_shapes",)


class _Positioned(Stream):
    saved = ("position",)

    def open(self) -> None:
        self.position = 0

    def read(self, most: int) -> Run:
        run = self.node.between(self.position, min(self.position + most, self.node.size))
        self.position += len(run)
        return run


@dataclass(eq=False)
class Listed(Dataset):
    elements: Run
    stream = _Positioned

    def cardinality(self) -> int:
        return len(self.elements)

    def between(self, first: int, past: int) -> Run:
        return self.elements[first:past]


@dataset_op("TensorDataset", "components: *Toutput_types", structure=_SHAPES_ONLY)
def from_tensors(ctx: Context, components: list[Array]) -> Dataset:
    return Listed(ctx, [components])


class _Gathering(Stream):
    def read(self, most: int) -> Run:
        positions = self.input.take(most)
        if len(positions) < 2:
            return [[array[position, ...] for array in self.node.arrays] for position in positions]
        index = np.array(positions)
        return Columns([array.take(index, 0) for array in self.node.arrays])


@dataclass(eq=False)
class Slices(OneForOne):
    """Rows of arrays in memory. The source has only their numbers to shuffle and repeat, so a batch is one gather."""

    arrays: Sequence[Array]
    stream = _Gathering

    def reordered(self, change: Callable[[Dataset], Dataset]) -> Dataset:
        return Slices(self.ctx, change(self.source), self.arrays)


@dataset_op("TensorSliceDataset", "components: *Toutput_types", structure=_SHAPES_ONLY)
def from_slices(ctx: Context, components: list[Array]) -> Dataset:
    return Slices(ctx, Listed(ctx, range(row_count(components))), components)


@dataclass(eq=False)
class SparseSlices(Dataset):
    indices: Array
    values: Array
    dense_shape: Array
    stream = _Positioned

    def cardinality(self) -> int:
        return int(self.dense_shape[0])

    def between(self, first: int, past: int) -> Run:
        starts = self.indices[:, 0].searchsorted(np.arange(first, past + 1))
        rows = map(slice, starts[:-1], starts[1:])
        return [(self.indices[row, 1:], self.values[row], self.dense_shape[1:]) for row in rows]


@dataset_op("SparseTensorSliceDataset", "indices: int64, values: Tvalues, dense_shape: int64", structure=())
def from_sparse_slices(ctx: Context, indices: Array, values: Array, shape: Array) -> Dataset:
    if np.any(np.diff(indices[:, 0]) < 0):
        raise errors.UnimplementedError.of("The sparse tensor's rows must be in order; use tf.sparse.reorder.")
    return SparseSlices(ctx, indices, values, shape)


@dataclass(eq=False)
class Range(Dataset):
    numbers: range
    stream = _Positioned

    def cardinality(self) -> int:
        return max(0, -((self.numbers.start - self.numbers.stop) // self.numbers.step))

    def between(self, first: int, past: int) -> Run:
        return Columns([np.fromiter(self.numbers[first:past], np.int64)])


@dataset_op("RangeDataset", "start: int64, stop: int64, step: int64")
def from_range(ctx: Context, start: int, stop: int, step: int) -> Dataset:
    return Range(ctx, range(start, stop, step))


class _Drawing(Stream):
    saved = ("bits",)

    def open(self) -> None:
        self.bits = RandomBits(*self.node.seeds)

    def read(self, most: int) -> Run:
        return Columns([np.array(self.bits.draw(most), np.int64)])


@dataclass(eq=False)
class Random(Dataset):
    seeds: tuple[int, int]
    stream = _Drawing

    def cardinality(self) -> int:
        return INFINITE


@dataset_op("RandomDataset", "seed: int64, seed2: int64", experimental=True)
def from_random_bits(ctx: Context, seed: int, seed2: int) -> Dataset:
    return Random(ctx, (seed, seed2))


_GENERATOR = ("init_func", "next_func", "finalize_func")


def _finalize(function: Callable[[Element], Any], state: Element) -> None:
    with suppress(errors.OpError):
        function(state)


class _Generating(Stream):
    saved = ()

    def open(self) -> None:
        begin, self._advance, end = map(partial(self.reading.function, self.node.ctx), _GENERATOR, self.node.captured)
        self._state = begin(())
        self._finalize = weakref.finalize(self, _finalize, end, self._state)
        self._finalize.atexit = False

    def read(self, most: int) -> Run:
        try:
            return [self._advance(self._state)]
        except errors.OutOfRangeError:
            self._finalize()
            return ()


@dataclass(eq=False)
class Generated(Dataset):
    captured: list[list[Array]]
    stream = _Generating


@dataset_op(
    "GeneratorDataset",
    "init_func_other_args: *Tinit_func_args, next_func_other_args: *Tnext_func_args, "
    "finalize_func_other_args: *Tfinalize_func_args",
    functions=_GENERATOR,
)
def from_generator(ctx: Context, *captured: list[Array]) -> Dataset:
    return Generated(ctx, list(captured))
