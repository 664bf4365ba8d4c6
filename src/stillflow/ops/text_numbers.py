"""Numbers to text and back: AsString, StringToNumber and DecodeCSV."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats import csv_scanner
from stillflow.formats.text_files import csv_fields, parse_number
from stillflow.ops.shape_rules import same_shape
from stillflow.ops.string_tensors import each, host_op, shape_of, shown, vector

_WIDEST = 1 << 16
_PARSED = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64)
_PRINTED = (*_PARSED, dtypes.int8, dtypes.int16, dtypes.complex64, dtypes.complex128, dtypes.bool)


@host_op("AsString", "input: T -> output: string", shape=same_shape, types=_PRINTED)
def as_string(
    xp: Arrays,
    input: Array,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: bytes = b"",
) -> Array:
    kind = input.dtype.kind
    if (scientific and shortest) or (kind not in "fc" and (scientific or shortest or precision >= 0)):
        raise errors.invalid("precision, and one of scientific and shortest, apply only to floating-point numbers.")
    if fill not in (b"", b" ", b"0", b"+", b"-", b"#") or max(width, precision) > _WIDEST:
        raise errors.invalid(f"fill must be one of ' 0+-#', and width and precision at most {_WIDEST}.")
    if kind == "b":
        return each(lambda truth: b"true" if truth else b"false", input)
    letter = b"d" if kind == "i" else b"g" if shortest else b"e" if scientific else b"f"
    form = b"%" + (fill + b"%d" % width) * (width >= 0) + b".%d" % precision * (precision >= 0) + letter
    if kind == "c":
        return each(lambda number: b"(%b,%b)" % (form % number.real, form % number.imag), input)
    return each(form.__mod__, input)


def from_text(text: bytes, dtype: np.dtype[Any], place: str = "The string") -> Any:
    """The scalar of a type that a piece of text spells."""
    if dtype.kind == "O":
        return text
    try:
        return dtype.type(parse_number(text, dtype.kind))
    except (ValueError, OverflowError):
        raise errors.invalid(f"{place} is not a valid {dtype.name}: {shown(text)}.") from None


@lru_cache(256)
def _layout(types: tuple[np.dtype[Any], ...], selected: tuple[int, ...]) -> tuple[Array, list[int], list[Any]]:
    """The scanner's columns, how many rows it needs of reals, ints and texts, and each column's output and row."""
    known = {"O": csv_scanner.TEXT, "f": csv_scanner.REAL, "i4": csv_scanner.INT32, "i8": csv_scanner.INT64}
    columns, counts, places = [], [0, 0, 0], []
    for number, dtype in zip(selected or range(len(types)), types, strict=True):
        output = {"f": 0, "O": 2}.get(dtype.kind, 1)
        columns.append((number, known.get(dtype.kind, known.get(dtype.str[1:], csv_scanner.OTHER)), counts[output]))
        places.append((output, counts[output]))
        counts[output] += 1
    return np.array(columns, np.int64), counts, places


def _scanned(
    records: Array, types: tuple[Any, ...], delimiter: int, quoting: bool, missing: bytes, selected: Sequence[int]
) -> tuple[list[Array], Array | None]:
    """A vector for each column, and the scanner's states unless every field was read."""
    (columns, counts, places), size = _layout(types, tuple(selected)), len(records)
    outputs = np.zeros((counts[0], size)), np.zeros((counts[1], size), np.int64), np.empty((counts[2], size), object)
    states = np.zeros((len(types), size), np.uint8)
    syntax = delimiter, bool(quoting), missing, columns, bool(selected), csv_scanner.POWERS_OF_TEN
    seen = csv_scanner.scan(records, *syntax, *outputs, states, size=states.size)
    values = [outputs[output][row].astype(dtype, copy=False) for (output, row), dtype in zip(places, types)]
    return values, states if seen else None


@host_op(
    "StringToNumber",
    "string_tensor: string -> output: out_type=float32",
    shape=same_shape,
    types={"out_type": _PARSED},
)
def string_to_number(xp: Arrays, string_tensor: Array, *, out_type: DType) -> Array:
    texts = vector(string_tensor)
    (numbers,), states = _scanned(texts, (out_type.numpy,), csv_scanner.NO_DELIMITER, False, b"", ())
    for at in () if states is None else np.flatnonzero(states):
        numbers[at] = from_text(texts[at], out_type.numpy)
    return numbers.reshape(shape_of(string_tensor))


class CsvColumns:
    """Turns records into one value for each column."""

    def __init__(
        self, defaults: Sequence[Array], delimiter: bytes, quoting: bool, missing: bytes, selected: Sequence[int]
    ) -> None:
        self.defaults = [np.asarray(each, object if type(each) is bytes else None) for each in defaults]
        self.delimiter, self.quoting, self.missing, self.selected = delimiter, quoting, missing, selected
        if any(each.size > 1 for each in self.defaults):
            raise errors.invalid("Each of record_defaults must hold one value, or none if the column is required.")

    def parse_all(self, records: Array) -> list[Array]:
        """A vector for each column, from a vector of records."""
        types = tuple([each.dtype for each in self.defaults])
        if len(self.delimiter) == 1 and types and len(self.selected) in (0, len(types)):
            columns, states = _scanned(records, types, self.delimiter[0], self.quoting, self.missing, self.selected)
        else:
            columns = [np.empty(len(records), each) for each in types]
            states = np.full((1, len(records)), csv_scanner.UNDECIDED)
        if states is not None:
            is_missing, is_left = states == csv_scanner.MISSING, (states == csv_scanner.UNDECIDED).any(0)
            for index in np.flatnonzero(is_missing.any(1)).tolist():
                if self.defaults[index].size:
                    columns[index][is_missing[index]] = self.defaults[index].reshape(1)
                else:
                    is_left |= is_missing[index]
            for row in np.flatnonzero(is_left).tolist():
                for column, value in zip(columns, self.parse(records[row])):
                    column[row] = value
        return columns

    def parse(self, record: bytes) -> list[Any]:
        """One record, however it is written, with an error that names what is wrong in it."""
        fields = csv_fields(record, self.delimiter, self.quoting)
        if self.selected:
            fields = [fields[index] for index in self.selected if index < len(fields)]
        elif not record and len(self.defaults) == 1:
            fields = [b""]
        if len(fields) != len(self.defaults):
            advice = f"field_delim is {shown(self.delimiter)}" if record else "filter out empty lines first"
            raise errors.invalid(
                f"Expect {len(self.defaults)} fields but have {len(fields)} in the record {shown(record)}; {advice}."
            )
        values = []
        for index, (field, default) in enumerate(zip(fields, self.defaults)):
            if field and field != self.missing:
                values.append(from_text(field, default.dtype, f"Field {index}"))
            elif default.size:
                values.append(default.flat[0])
            else:
                raise errors.invalid(f"Field {index} is required but missing in the record {shown(record)}.")
        return values


def _column_shapes(op: Operation) -> list[Shape]:
    if any(len(each.extents or ()) > 1 or ((each.extents or (1,))[0] or 0) > 1 for each in op.inputs[1:]):
        raise ValueError("Each of record_defaults must be a scalar, or a vector of at most one value,")
    return [op.inputs[0].extents] * len(op.outputs)


@host_op("DecodeCSV", "records: string, record_defaults: *OUT_TYPE -> output: *OUT_TYPE", shape=_column_shapes)
def decode_csv(
    xp: Arrays,
    records: Array,
    record_defaults: list[Array],
    *,
    field_delim: bytes = b",",
    use_quote_delim: bool = True,
    na_value: bytes = b"",
    select_cols: Sequence[int] = (),
) -> Any:
    columns = CsvColumns(record_defaults, field_delim, use_quote_delim, na_value, select_cols)
    values, shape = columns.parse_all(vector(records)), shape_of(records)
    return values if len(shape) == 1 else [column.reshape(shape) for column in values]
