"""Numbers to text and back: AsString, StringToNumber and DecodeCSV."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats.text_files import csv_fields, parse_number
from stillflow.ops.shape_rules import same_shape
from stillflow.ops.string_tensors import each, host_op, items, shown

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


@host_op(
    "StringToNumber",
    "string_tensor: string -> output: out_type=float32",
    shape=same_shape,
    types={"out_type": _PARSED},
)
def string_to_number(xp: Arrays, string_tensor: Array, *, out_type: DType) -> Array:
    return each(lambda text: from_text(text, out_type.numpy), string_tensor, out_type.numpy)


class CsvColumns:
    """Turns records into one value for each column."""

    def __init__(
        self, defaults: Sequence[Array], delimiter: bytes, quoting: bool, missing: bytes, selected: Sequence[int]
    ) -> None:
        self.defaults = [np.asarray(each, object if type(each) is bytes else None) for each in defaults]
        self.delimiter, self.quoting, self.missing, self.selected = delimiter, quoting, missing, selected
        if any(each.size > 1 for each in self.defaults):
            raise errors.invalid("Each of record_defaults must hold one value, or none if the column is required.")

    def parse(self, record: bytes) -> list[Any]:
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
    rows, shape = [columns.parse(record) for record in items(records)], np.shape(records)
    return [
        np.array([row[index] for row in rows], default.dtype).reshape(shape)
        for index, default in enumerate(columns.defaults)
    ]
