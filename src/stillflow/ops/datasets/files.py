"""Datasets of the lines or records in files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors, forks
from stillflow.formats import records, text_files
from stillflow.formats.paths import local_path
from stillflow.ops.context import Context
from stillflow.ops.datasets.definition import at_least, dataset_op
from stillflow.ops.datasets.nodes import (
    Dataset,
    Stream,
)
from stillflow.ops.datasets.runs import (
    Columns,
    Element,
    Run,
    each_outcome,
    pop_run,
)
from stillflow.ops.string_tensors import items, strings
from stillflow.ops.text_numbers import CsvColumns


class _FileReading(Stream):
    """The position is a count of records, so a compressed file is found again in the same way as a plain one."""

    saved = ("file", "position")

    def open(self) -> None:
        self.file = self.position = 0
        self._records: Iterator[Any] | None = None
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        """An open file shares its offset with the parent's."""
        if self._records is not None and os.path.isfile(local_path(self.node.names[self.file])):
            self._records = None

    def read(self, most: int) -> Run:
        node = self.node
        while self.file < len(node.names):
            path, found = local_path(node.names[self.file]), list[Any]()
            try:
                if self._records is None:
                    self._records = islice(node.records(path), self.position, None)
                found.extend(islice(self._records, most))
            except Exception as error:
                self._next_file()
                if not found:
                    raise
                self.ahead.append(error)
            except BaseException:
                self._records = None
                raise
            else:
                self.position += len(found)
            if found:
                return list(zip(found)) if node.parse is None else self._parsed(path, found)
            self._next_file()
            self.resources.check_running()
        return ()

    def _next_file(self) -> None:
        self.file, self.position, self._records = self.file + 1, 0, None

    def _parsed(self, path: str, found: list[Any]) -> Run:
        # One by one, an error has its place and names its line.
        with suppress(errors.InvalidArgumentError):
            return self.node.parse_all(found)
        outcomes = each_outcome(partial(self.node.parse, path), found)
        self.ahead.extendleft(reversed(outcomes))
        return pop_run(self.ahead, len(found))


@dataclass(eq=False)
class Files(Dataset):
    names: list[bytes]
    records: Callable[[str], Iterator[Any]]
    parse: Callable[[str, Any], Element] | None = None
    parse_all: Callable[[list[Any]], Run] | None = None
    stream = _FileReading


_FILES = "filenames: string, compression_type: string, buffer_size: int64"


@dataset_op("TextLineDataset", _FILES, structure=())
def from_lines(ctx: Context, filenames: Any, compression: bytes, buffer_size: int) -> Dataset:
    return Files(ctx, items(filenames), lambda path: chain.from_iterable(text_files.line_runs(path, compression)))


@dataset_op("TFRecordDataset", _FILES, structure=())
def from_records(ctx: Context, filenames: Any, compression: bytes, buffer_size: int) -> Dataset:
    return Files(ctx, items(filenames), partial(records.read_records, compression=compression))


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

    return Files(ctx, items(filenames), read)


@dataset_op(
    "CSVDataset",
    f"{_FILES}, header: bool, field_delim: string, use_quote_delim: bool, na_value: string, select_cols: int64, "
    "record_defaults: *output_types",
    structure=("output_shapes",),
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
    at_least(1, buffer_size=buffer_size)
    columns = CsvColumns(defaults, delimiter, quoting, missing, items(selected))
    # In a file of one column, an empty line is a missing value.
    keeps_empty_lines = len(defaults) == 1 and not any(columns.selected)

    def read(path: str) -> Iterator[tuple[int, bytes]]:
        numbered = text_files.csv_records(text_files.whole_lines(path, compression), delimiter, quoting)
        rows = (each for each in numbered if keeps_empty_lines or each[1].strip())
        if header and next(rows, None) is None:
            raise errors.invalid(f"{path} is empty, but should begin with a header.")
        return rows

    def parse(path: str, numbered: tuple[int, bytes]) -> Element:
        try:
            return [np.array(value, default.dtype) for value, default in zip(columns.parse(numbered[1]), defaults)]
        except errors.InvalidArgumentError as error:
            raise errors.invalid(f"{path}, line {numbered[0]}: {error.message}") from None

    def parse_all(numbered: list[tuple[int, bytes]]) -> Run:
        return Columns(columns.parse_all(strings([record for _, record in numbered])))

    return Files(ctx, items(filenames), read, parse, parse_all)
