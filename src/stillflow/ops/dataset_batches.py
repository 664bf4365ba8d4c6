"""Datasets that gather elements into batches and windows, or take batches apart."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array
from stillflow.core import dtypes
from stillflow.ops import sparse_storage
from stillflow.ops.context import Context
from stillflow.ops.datasets import (
    Dataset,
    Element,
    Reading,
    Slices,
    Stream,
    at_least,
    dataset_op,
    flattened,
    listed,
    stream,
)
from stillflow.ops.elements import padded, row_count, rows, stacked
from stillflow.ops.string_tensors import items, scalar

_BATCH = "input_dataset: variant, batch_size: int64"
_PADDED = f"{_BATCH}, padded_shapes: N*int64, padding_values: *Toutput_types"


def _grouped(source: Dataset, size: int, drop_remainder: bool, join: Callable[[list[Any]], Element]) -> Dataset:
    at_least(1, batch_size=size)

    def start(reading: Reading) -> Stream:
        elements = source.start(reading)

        def step() -> Element | None:
            group = list(islice(elements, size))
            return join(group) if len(group) >= (size if drop_remainder else 1) else None

        return stream(step)

    return Dataset(start, source.size if source.size < 0 else (source.size + (size - 1) * (not drop_remainder)) // size)


def _stack(elements: Any) -> Element:
    return [stacked(column) for column in zip(*elements)]


@dataset_op("BatchDataset", _BATCH)
@dataset_op("BatchDatasetV2", f"{_BATCH}, drop_remainder: bool", parallel_copy=False)
def batch(ctx: Context, source: Dataset, size: int, drop_remainder: bool = False) -> Dataset:
    if not isinstance(source, Slices):
        return _grouped(source, size, drop_remainder, _stack)

    def gather(positions: list[int]) -> Element:
        index = np.array(positions)
        return [array.take(index, 0) for array in source.arrays]

    return _grouped(source.positions, size, drop_remainder, gather)


@dataset_op("PaddedBatchDataset", _PADDED, structure=("output_shapes",))
@dataset_op(
    "PaddedBatchDatasetV2", f"{_PADDED}, drop_remainder: bool", structure=("output_shapes",), parallel_copy=False
)
def padded_batch(
    ctx: Context, source: Dataset, size: int, shapes: list[Array], paddings: list[Array], drop_remainder: bool = False
) -> Dataset:
    extents = [[None if extent < 0 else extent for extent in items(shape)] for shape in shapes]
    return _grouped(source, size, drop_remainder, lambda group: list(map(padded, zip(*group), extents, paddings)))


@dataset_op("DenseToSparseBatchDataset", f"{_BATCH}, row_shape: int64", experimental=True)
def sparse_batch(ctx: Context, source: Dataset, size: int, row_shape: Array) -> Dataset:
    extents = [None if extent < 0 else extent for extent in items(row_shape)]

    def join(group: list[Element]) -> Element:
        present = padded([np.ones(np.shape(value), bool) for (value,) in group], extents, np.array(False))
        values = np.concatenate([np.ravel(value) for (value,) in group])
        parts = (np.argwhere(present), values, np.array(present.shape, np.int64))
        return [sparse_storage.serialize(NUMPY, *parts, out_type=dtypes.variant)]

    return _grouped(source, size, False, join)


@dataset_op("UnbatchDataset", "input_dataset: variant", experimental=True)
def unbatch(ctx: Context, source: Dataset) -> Dataset:
    def split(element: Element) -> Stream:
        row_count(element)
        return zip(*map(rows, element))

    return Dataset(lambda reading: flattened(ctx, map(split, source.start(reading))))


def _windows(
    source: Dataset, size: int, shift: int, stride: int, drop: bool, join: Callable[[Any], Element]
) -> Dataset:
    at_least(1, size=size, shift=shift, stride=stride)
    span = (size - 1) * stride + 1

    def start(reading: Reading) -> Stream:
        elements, to_skip = source.start(reading), 0
        window: deque[Element] = deque()

        def step() -> Element | None:
            nonlocal to_skip
            while to_skip:
                window.popleft() if window else next(elements)
                to_skip -= 1
            window.extend(islice(elements, span - len(window)))
            to_skip = shift
            return join(islice(window, 0, None, stride)) if len(window) >= (span if drop else 1) else None

        return stream(step)

    return Dataset(start, source.size if source.size < 0 else len(range(0, source.size - drop * (span - 1), shift)))


@dataset_op("WindowDataset", "input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool")
def window(ctx: Context, source: Dataset, size: int, shift: int, stride: int, drop_remainder: bool) -> Dataset:
    def as_datasets(elements: Any) -> Element:
        return [scalar(listed([(value,) for value in column])) for column in zip(*elements)]

    return _windows(source, size, shift, stride, drop_remainder, as_datasets)


@dataset_op(
    "SlidingWindowDataset",
    "input_dataset: variant, window_size: int64, window_shift: int64, window_stride: int64",
    experimental=True,
)
def sliding_window(ctx: Context, source: Dataset, size: int, shift: int, stride: int) -> Dataset:
    return _windows(source, size, shift, stride, True, _stack)
