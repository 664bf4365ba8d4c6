"""Reads a table of values as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import Any

from stillflow.formats.message_files import decode_text

Row = tuple[int, list[str]]

_TRUTHS = {"true": 1, "false": 0}
# A spreadsheet's errors, such as #DIV/0! and #N/A, are cells.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def _is_number(cell: str) -> bool:
    return cell.lower() in _TRUTHS or bool(
        re.fullmatch(r"(?i)[-+\u2212]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf\w*)", cell)
    )


def _rows(text: str, numeric: bool) -> list[Row]:
    """The rows that hold anything, each with its line."""
    # Excel's way to name the separator.
    named = re.match(r'(?i)"?sep=(.)"?\s*\n', text)
    lines = [line for line in text.split("\n") if line.strip() and not _COMMENT.match(line)]
    last = re.sub(r'"[^"]*"', "", lines[-1]).strip() if lines else ""
    separator = named[1] if named else next((each for each in "\t;|, "[: 4 + numeric] if each in last), ",")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row] if numeric else row) for row in reader][bool(named) :]
    rows = [(line, row) for line, row in rows if any(row) and not (numeric and _COMMENT.match(row[0]))]
    return rows


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    filled = sorted({index for _, row in rows for index, cell in enumerate(row) if cell})
    return [(line, row[filled[0] : filled[-1] + 1]) for line, row in rows]


def _number(cell: str, line: int, decimal_comma: bool) -> Any:
    text = cell.replace("\u2212", "-").replace(",", "." if decimal_comma else ",")
    for convert in (int, float, lambda text: _TRUTHS[text.lower()]):
        try:
            return convert(text)
        except (ValueError, KeyError):
            pass
    fix = "Write numbers with a decimal point and no grouping" if "," in cell else "Every cell needs one"
    raise ValueError(f"line {line}: {cell!r} is not a number. {fix}")


def _numbers(rows: list[Row]) -> tuple[list[Row], list[list[Any]]]:
    """The rows above the numbers, and the numbers."""
    start = next((index for index, (_, row) in enumerate(rows) if any(map(_is_number, row))), None)
    if start is None:
        raise ValueError("it holds no numbers")
    body = _without_empty_columns(rows[start:])
    cells = [cell for _, row in body for cell in row]
    with_comma = [cell for cell in cells if "," in cell]
    # 1,234 may be a thousand and more, unless another cell shows that the comma is decimal.
    decimal_comma = not any("." in cell for cell in cells) and not all(map(_GROUPED.fullmatch, with_comma))
    return rows[:start], [[_number(cell, line, decimal_comma) for cell in row] for line, row in body]


def read_table(path: str, numeric: bool) -> tuple[list[list[Any]], int]:
    """The rows of a file, and how many rows of headings were passed over. A table of text has no headings."""
    text = re.sub(r"\r\n?", "\n", decode_text(Path(path).read_bytes()))
    try:
        rows = _rows(text, numeric)
    except csv.Error as error:
        raise ValueError(str(error)) from None
    if not rows:
        raise ValueError("it is empty")
    headings, table = _numbers(rows) if numeric else ([], [row for _, row in rows])
    for (line, _), row in zip(rows[len(headings) :], table):
        if len(row) != len(table[0]):
            raise ValueError(f"line {line} has {len(row)} values, but the first row has {len(table[0])}")
    return table, len(headings)
