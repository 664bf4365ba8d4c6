"""Datasets that begin a pipeline: from tensors, numbers, generators and files."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.formats import records, text_files
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context
from stillflow.ops.datasets import (
    Dataset,
    Element,
    Reading,
    Slices,
    Stream,
    bound,
    dataset_op,
    flattened,
    listed,
    stream,
)
from stillflow.ops.elements import random_bits, row_count
from stillflow.ops.string_tensors import items, scalar
from stillflow.ops.text_numbers import CsvColumns

_SHAPES_ONLY = ("output_shapes",)


@dataset_op("TensorDataset", "components: *Toutput_types", structure=_SHAPES_ONLY)
def from_tensors(ctx: Context, components: list[Array]) -> Dataset:
    return listed([components])


@dataset_op("TensorSliceDataset", "components: *Toutput_types", structure=_SHAPES_ONLY)
def from_slices(ctx: Context, components: list[Array]) -> Dataset:
    return Slices(components, listed(range(row_count(components))))


@dataset_op("SparseTensorSliceDataset", "indices: int64, values: Tvalues, dense_shape: int64", structure=())
def from_sparse_slices(ctx: Context, indices: Array, values: Array, shape: Array) -> Dataset:
    if np.any(np.diff(indices[:, 0]) < 0):
        raise errors.UnimplementedError.of("The sparse tensor's rows must be in order; use tf.sparse.reorder.")

    def row(number: int) -> Element:
        entries = slice(*indices[:, 0].searchsorted([number, number + 1]))
        return indices[entries, 1:], values[entries], shape[1:]

    return Dataset(lambda reading: map(row, range(shape[0])), int(shape[0]))


def _number(value: int) -> Element:
    return (np.array(value, np.int64),)


@dataset_op("RangeDataset", "start: int64, stop: int64, step: int64")
def from_range(ctx: Context, start: int, stop: int, step: int) -> Dataset:
    numbers = range(start, stop, step)
    return Dataset(lambda reading: map(_number, numbers), max(0, -((start - stop) // step)))


@dataset_op("RandomDataset", "seed: int64, seed2: int64", experimental=True)
def from_random_bits(ctx: Context, seed: int, seed2: int) -> Dataset:
    return Dataset(lambda reading: map(_number, random_bits(seed, seed2)), -1)


@dataset_op(
    "GeneratorDataset",
    "init_func_other_args: *Tinit_func_args, next_func_other_args: *Tnext_func_args, "
    "finalize_func_other_args: *Tfinalize_func_args",
    functions=("init_func", "next_func", "finalize_func"),
)
def from_generator(ctx: Context, *captured: list[Array]) -> Dataset:
    def start(reading: Reading) -> Stream:
        attrs = ("init_func", "next_func", "finalize_func")
        begin, advance, finalize = map(partial(bound, ctx, reading=reading), attrs, captured)

        def end(state: Element) -> None:
            with suppress(errors.OpError):
                finalize(state)

        state = begin(())

        def step() -> Element | None:
            try:
                return advance(state)
            except errors.OutOfRangeError:
                return None

        # The stream lets go of its step when it ends or is dropped.
        weakref.finalize(step, end, state).atexit = False
        return stream(step)

    return Dataset(start)


def _from_files(ctx: Context, filenames: Any, read: Callable[[str], Iterator[Any]], parse: Any = None) -> Dataset:
    def elements(name: bytes) -> Stream:
        path = local_path(name)
        return map(partial(parse, path) if parse else lambda record: (scalar(record),), read(path))

    return Dataset(lambda reading: flattened(ctx, map(elements, items(filenames))))


_FILES = "filenames: string, compression_type: string, buffer_size: int64"


@dataset_op("TextLineDataset", _FILES, structure=())
def from_lines(ctx: Context, filenames: Any, compression: bytes, buffer_size: int) -> Dataset:
    return _from_files(ctx, filenames, partial(text_files.lines, compression=compression))


@dataset_op("TFRecordDataset", _FILES, structure=())
def from_records(ctx: Context, filenames: Any, compression: bytes, buffer_size: int) -> Dataset:
    return _from_files(ctx, filenames, partial(records.read_records, compression=compression))


_LAYOUT = "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64"


@dataset_op("FixedLengthRecordDataset", _LAYOUT, structure=())
@dataset_op("FixedLengthRecordDatasetV2", f"{_LAYOUT}, compression_type: string", structure=())
def from_fixed_records(
    ctx: Context, filenames: Any, header: int, size: int, footer: int, buffer_size: int, compression: bytes = b""
) -> Dataset:
    def read(path: str) -> Iterator[bytes]:
        if not compression and size > 0 and os.path.exists(path) and (os.path.getsize(path) - header - footer) % size:
            raise errors.invalid(f"Without its header and footer, {path} is no whole number of {size}-byte records.")
        yield from text_files.fixed_records(path, header, size, footer, compression=compression)

    return _from_files(ctx, filenames, read)


@dataset_op(
    "CSVDataset",
    f"{_FILES}, header: bool, field_delim: string, use_quote_delim: bool, na_value: string, select_cols: int64, "
    "record_defaults: *output_types",
    structure=_SHAPES_ONLY,
    experimental=True,
)
def from_csv(
    ctx: Context,
    filenames: Any,
    compression: bytes,
    buffer_size: int,
    header: bool,
    delimiter: bytes,
    quoting: bool,
    missing: bytes,
    selected: Array,
    defaults: list[Array],
) -> Dataset:
    columns = CsvColumns(defaults, delimiter, quoting, missing, items(selected))
    # In a file of one column, an empty line is a missing value.
    keeps_empty_lines = len(defaults) == 1 and not any(columns.selected)

    def read(path: str) -> Iterator[tuple[int, bytes]]:
        numbered = text_files.csv_records(text_files.whole_lines(path, compression), delimiter, quoting)
        return islice((each for each in numbered if keeps_empty_lines or each[1].strip()), header, None)

    def parse(path: str, numbered: tuple[int, bytes]) -> Element:
        try:
            return [np.array(value, default.dtype) for value, default in zip(columns.parse(numbered[1]), defaults)]
        except errors.InvalidArgumentError as error:
            raise errors.invalid(f"{path}, line {numbered[0]}: {error.message}") from None

    return _from_files(ctx, filenames, read, parse)
