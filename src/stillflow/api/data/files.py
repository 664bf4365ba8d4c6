"""Datasets of the records in files."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from stillflow.api.array import shaping
from stillflow.api.data import specs, transformations
from stillflow.api.data.dataset import AUTOTUNE, Dataset, built, flag, integers
from stillflow.api.io.parsing import Features
from stillflow.core import dtypes
from stillflow.core.attrs import to_bytes, to_text
from stillflow.core.conversion import constant, convert_n_to_tensor, convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import IntLike, PathLike, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.formats import paths, text_files

_RECORD = specs.TensorSpec((), dtypes.string)
_BUFFER_BYTES = 256 * 1024


def _text(name: str, value: Any) -> Tensor:
    return convert_to_tensor("" if value is None else value, dtypes.string, name)


def _size(name: str, value: Any, default: int = _BUFFER_BYTES) -> Tensor:
    return convert_to_tensor(default if value is None else value, dtypes.int64, name)


class _RecordDataset(Dataset):
    def __init__(self, filenames: Any, read: Callable[[Tensor], Dataset], num_parallel_reads: Any) -> None:
        if not isinstance(filenames, Dataset):
            names = shaping.reshape(convert_to_tensor(filenames, dtypes.string), [-1], name="flat_filenames")
            filenames = Dataset.from_tensor_slices(names)
        if not _RECORD.is_compatible_with(filenames.element_spec):
            raise TypeError(f"A dataset of file names must give scalar strings, not {filenames.element_spec}.")
        records = (
            filenames.flat_map(read) if num_parallel_reads is None else _in_turns(filenames, read, num_parallel_reads)
        )
        vars(self).update(vars(records))


def _in_turns(filenames: Dataset, read: Callable[[Tensor], Dataset], count: Any) -> Dataset:
    if count == AUTOTUNE:
        return filenames.interleave(read, num_parallel_calls=count)
    return filenames.apply(transformations.parallel_interleave(read, count))


class _DelimitedDataset(_RecordDataset):
    _OP_TYPE: str

    def __init__(
        self,
        filenames: TensorLike | Dataset,
        compression_type: str | Tensor | None = None,
        buffer_size: IntLike | None = None,
        num_parallel_reads: IntLike | None = None,
    ) -> None:
        def read(name: Tensor) -> Dataset:
            compression = _text("compression_type", compression_type)
            return built(self._OP_TYPE, _RECORD, name, compression, _size("buffer_size", buffer_size))

        super().__init__(filenames, read, num_parallel_reads)


class TextLineDataset(_DelimitedDataset):
    """Each line of one or more files, as a scalar string without its ending.

    `compression_type` is "GZIP" or "ZLIB". Unlike in 1.15, a BOM is dropped, any line ending is accepted, and UTF-16 is
    refused.
    """

    _OP_TYPE = "TextLineDataset"


class TFRecordDataset(_DelimitedDataset):
    """Each record of one or more TFRecord files, as a scalar string.

    `compression_type` is "GZIP" or "ZLIB". With `num_parallel_reads`, that many files take turns.
    """

    _OP_TYPE = "TFRecordDataset"


class FixedLengthRecordDataset(_RecordDataset):
    """Each `record_bytes` between the header and the footer of one or more files, as a scalar string."""

    def __init__(
        self,
        filenames: TensorLike | Dataset,
        record_bytes: IntLike,
        header_bytes: IntLike | None = None,
        footer_bytes: IntLike | None = None,
        buffer_size: IntLike | None = None,
        compression_type: str | Tensor | None = None,
        num_parallel_reads: IntLike | None = None,
    ) -> None:
        def read(name: Tensor) -> Dataset:
            header, footer = _size("header_bytes", header_bytes, 0), _size("footer_bytes", footer_bytes, 0)
            sizes = (header, *integers(record_bytes=record_bytes), footer, _size("buffer_size", buffer_size))
            return built(
                "FixedLengthRecordDatasetV2", _RECORD, name, *sizes, _text("compression_type", compression_type)
            )

        super().__init__(filenames, read, num_parallel_reads)


class CsvDataset(Dataset):
    """Each row of CSV files, as a tuple of scalars.

    `record_defaults` has each column's default, or only its dtype. Unlike in 1.15, blank lines are skipped in a file of
    several columns.
    """

    def __init__(
        self,
        filenames: TensorLike,
        record_defaults: Sequence[TensorLike | DType],
        compression_type: str | Tensor | None = None,
        buffer_size: IntLike | None = None,
        header: bool | Tensor = False,
        field_delim: str | Tensor = ",",
        use_quote_delim: bool | Tensor = True,
        na_value: str | Tensor = "",
        select_cols: TensorLike | None = None,
    ) -> None:
        inputs = [_text("filenames", filenames), _text("compression_type", compression_type)]
        given = [constant([], each) if isinstance(each, DType) else each for each in record_defaults]
        defaults = convert_n_to_tensor(given, name="record_defaults")
        inputs += [_size("buffer_size", buffer_size), flag(header=header), _text("field_delim", field_delim)]
        inputs += [flag(use_quote_delim=use_quote_delim), _text("na_value", na_value)]
        inputs += integers(select_cols=[] if select_cols is None else select_cols)
        spec = tuple(specs.TensorSpec((), each.dtype) for each in defaults)
        vars(self).update(vars(built("CSVDataset", spec, *inputs, defaults)))


def _batches(
    records: Dataset, size: int, epochs: Any, shuffle: bool, buffer_size: int, seed: Any, drop: bool
) -> Dataset:
    if shuffle and epochs != 1:
        records = records.apply(transformations.shuffle_and_repeat(buffer_size, epochs, seed))
    else:
        records = records.shuffle(buffer_size, seed) if shuffle else records.repeat(epochs)
    return records.batch(size, drop_remainder=drop or epochs is None)


def _with_label(batches: Dataset, label: str | None) -> Dataset:
    if label is None:
        return batches
    if label not in batches.element_spec:
        raise ValueError(f"The label {label!r} is not among {list(batches.element_spec)}.")
    return batches.map(lambda features: (features, features.pop(label)))


def make_batched_features_dataset(
    file_pattern: TensorLike,
    batch_size: int,
    features: Features,
    reader: Callable[..., Dataset] = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[object] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: IntLike | None = None,
    prefetch_buffer_size: IntLike | None = None,
    reader_num_threads: IntLike | None = None,
    parser_num_threads: IntLike | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Dicts of batched `features` from files of Examples, paired with the feature `label_key` if that is given.

    By default the records are shuffled, and repeat for ever.
    """
    files = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    records = _in_turns(files, lambda name: reader(name, *reader_args or ()), reader_num_threads or 1)
    batches = _batches(records, batch_size, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed, drop_final_batch)
    parsed = batches.apply(transformations.parse_example_dataset(features))
    return _with_label(parsed, label_key).prefetch(prefetch_buffer_size)


def _narrowest_type(fields: Sequence[bytes]) -> DType:
    for dtype in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64) if fields else ():
        try:
            numbers = [text_files.parse_number(field, dtype.numpy.kind) for field in fields]
        except ValueError:
            continue
        if not any(abs(number) > float(dtype.max) for number in numbers):
            return dtype
    return dtypes.string


def make_csv_dataset(
    file_pattern: PathLike | Sequence[PathLike],
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[TensorLike | DType] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: IntLike | None = None,
    prefetch_buffer_size: IntLike | None = None,
    num_parallel_reads: IntLike | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Dicts of batched columns from CSV files, paired with the column `label_name` if that is given.

    Names come from the header and types from the first rows, unless given. By default it shuffles, and repeats for
    ever.
    """
    files = paths.glob(file_pattern)
    if not files:
        raise ValueError(f"No files match {file_pattern}.")

    def rows(path: str) -> Iterator[list[bytes]]:
        syntax = (to_bytes(field_delim), use_quote_delim)
        records = text_files.csv_records(text_files.whole_lines(path, compression_type), *syntax)
        return (text_files.csv_fields(record, *syntax) for _, record in records if record.strip())

    if column_names is None:
        headers = {tuple(next(rows(path), ())) for path in files} if header else set()
        if len(headers) != 1 or () in headers:
            raise ValueError("Give column_names, or files that all begin with the same header.")
        column_names = [to_text(name) for name in headers.pop()]
    names = list(column_names)
    wanted = range(len(names)) if select_columns is None else select_columns
    if len(set(names)) < len(names) or any(each not in names and each not in range(len(names)) for each in wanted):
        raise ValueError(f"The columns {names} must have different names, and include all of select_columns.")
    selected = sorted({names.index(each) if isinstance(each, str) else each for each in wanted})
    if column_defaults is None:
        body = chain.from_iterable(islice(rows(path), header, None) for path in files)
        sample = list(islice(body, num_rows_for_inference))
        if uneven := [row for row in sample if len(row) != len(names)]:
            raise ValueError(f"The row {uneven[0]!r:.200} does not have the columns {names}; check field_delim.")
        absent = (b"", to_bytes(na_value))
        types = [_narrowest_type([row[index] for row in sample if row[index] not in absent]) for index in selected]
        column_defaults = [constant(["" if each is dtypes.string else 0], each) for each in types]
    if len(column_defaults) != len(selected):
        raise ValueError(f"column_defaults has {len(column_defaults)} entries for {len(selected)} columns.")

    def read(name: Tensor) -> Dataset:
        columns = None if select_columns is None else selected
        syntax = (header, field_delim, use_quote_delim, na_value, columns)
        parsed = CsvDataset(name, column_defaults, compression_type, None, *syntax)
        return parsed.apply(transformations.ignore_errors()) if ignore_errors else parsed

    ordered = Dataset.from_tensor_slices(files)
    records = _in_turns(
        ordered.shuffle(len(files), shuffle_seed) if shuffle else ordered, read, num_parallel_reads or 1
    )
    batches = _batches(records, batch_size, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed, False)
    named = batches.map(lambda *columns: OrderedDict(zip([names[index] for index in selected], columns)))
    return _with_label(named, label_name).prefetch(prefetch_buffer_size)
