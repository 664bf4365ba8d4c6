"""Reads a table of values as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from stillflow.formats.message_files import decode_text

_TRUTHS = {"true": 1, "false": 0}
# A spreadsheet's errors, such as #DIV/0! and #N/A, are cells.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")
_MISSING = re.compile(r"(?i)|#.*|n/?a|<na>|null|none|[-?.]")
_SEPARATORS = "\t;|, "
_MOST_TITLE_LINES = 20
_QUOTED = re.compile(r'"[^"]*"')
# What a Chinese or Japanese keyboard types for digits and punctuation.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    rows: list[list[Any]]
    headings: int  # the rows that were passed over
    has_index: bool  # whether a first column, of row numbers, was


def _is_number(cell: str) -> bool:
    return cell.lower() in _TRUTHS or bool(
        re.fullmatch(r"(?i)[-+\u2212]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf\w*)", cell)
    )


def _separator(lines: list[str]) -> str:
    """Of numbers, it is the last row that shows it, since titles may come first."""
    filled = [line for line in lines if line.strip(_SEPARATORS + "\r\n") and not _COMMENT.match(line)]
    last = _QUOTED.sub('""', filled[-1]).strip(" \r\n") if filled else ""
    return next((each for each in _SEPARATORS if each in last.strip()), "\t" if "\t" in last else ",")


def _separator_in_text(text: str) -> str:
    """Text has punctuation of its own, so a separator is in every row. It includes a space that always follows it."""
    lines = [line for line in re.split(r"[\r\n]", _QUOTED.sub('""', text)) if line.strip()]
    for each in _SEPARATORS.strip(" "):
        if all(each in line for line in lines):
            return each + " " * all(line.count(each) == line.count(each + " ") for line in lines)
    return ","


def _rows(text: str, numeric: bool, between: str = "") -> list[Row]:
    """Every row, even of empty cells, but for blank lines, comments, and bare separators at the end."""
    lines = io.StringIO(text, newline="").readlines()
    # Excel's way to name the separator.
    named = re.match(r'(?i)"?sep=(.)"?\s*[\r\n]', text)
    between = between or (named[1] if named else _separator(lines) if numeric else _separator_in_text(text))
    separator = between[0]
    if numeric:
        # A quote in a comment must not swallow the rows after it.
        lines = ["\n" if _COMMENT.match(line.lstrip()) else line for line in lines]
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=numeric or between != separator, strict=not numeric
    )
    rows, first = [], 1
    try:
        for cells in reader:
            is_blank = (len(cells) < 2 or separator == " ") and not lines[first - 1].strip()
            if not is_blank and not (named and first == 1):
                rows.append(Row(first, [cell.strip() for cell in cells] if numeric else cells))
            first = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {first}: {error}. A cell with a quote is quoted whole, with that quote doubled"
        ) from None
    while rows and not lines[rows[-1].line - 1].replace(separator, "").strip():
        rows.pop()
    return rows


def _without_empty_columns(rows: list[Row], heading: list[str]) -> list[Row]:
    """Drops a spreadsheet's margins. A column that has a name is none, even if all its values are missing."""
    filled = {index for row in rows for index, cell in enumerate(row.cells) if cell}
    if len(heading) == len(rows[0].cells):
        filled |= {index for index, cell in enumerate(heading) if cell}
    kept = slice(min(filled), max(filled) + 1)
    return [Row(line, cells[kept]) for line, cells in rows]


def _counts_from(start: int, cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells, start))


def _is_numbered_heading(rows: list[Row], numeric: bool) -> bool:
    """Whether the first row is the 0,1,2 that pandas writes over unnamed columns."""
    (line, cells), below = rows[0], [row.cells for row in rows[1:]]
    if not below or any(len(row) != len(cells) for row in below):
        return False
    if cells[0] == "" and _counts_from(0, cells[1:]) and all(row[0] for row in below):
        return True
    if not _counts_from(0, cells):
        return False
    is_whole = [[bool(re.fullmatch(r"[-+]?\d+", cell)) for cell in column] for column in zip(*below)]
    # The longer the count, the less else is needed to show that it is no data.
    if len(cells) == 1 or any(map(all if len(cells) > 2 else any, is_whole)):
        raise ValueError(
            f"line {line}, {','.join(cells)[:20]}, may be data or the heading that pandas gives unnamed columns. "
            f"If it is a heading, delete it or pass header=False to to_csv. If it is data, "
            + ("put a line of column names above it" if numeric else "feed the strings as a literal or a .npy file")
        )
    return True


def number(cell: str, line: int, decimal_comma: bool) -> Any:
    """The integer or float in a cell."""
    text = cell.replace("\u2212", "-").replace(",", "." if decimal_comma else ",")
    for convert in (int, float, lambda text: _TRUTHS[text.lower()]):
        try:
            return convert(text)
        except (ValueError, KeyError):
            pass
    fix = "Write numbers with a decimal point and no grouping" if "," in cell else "Write a missing value as nan"
    raise ValueError(f"line {line}: {cell!r} is not a number. {fix}")


def _is_heading(cells: list[str]) -> bool:
    return not any(map(_is_number, cells)) and not all(map(_MISSING.fullmatch, cells))


def _count_headings(rows: list[Row], numeric: bool) -> int:
    """Rows of missing values count as headings only above one."""
    count = start = 0
    if numeric:
        start = next((index for index, row in enumerate(rows) if any(map(_is_number, row.cells))), len(rows))
        if start == len(rows):
            raise ValueError("it holds no numbers")
        count = max((index + 1 for index, row in enumerate(rows[:start]) if _is_heading(row.cells)), default=0)
    has_names = count and sum(map(bool, rows[count - 1].cells)) >= sum(map(bool, rows[start].cells))
    return start + 1 if not has_names and _is_numbered_heading(rows[start:], numeric) else count


def _has_index(heading: list[str], body: list[Row]) -> bool:
    """Whether the first column is the unnamed one in which pandas and R number the rows."""
    if len(heading) < 2 or heading[0] or not all(heading[1:]) or len(heading) != len(body[0].cells):
        return False
    first = [row.cells[0] for row in body]
    return _counts_from(0, heading[1:]) or _counts_from(0, first) or _counts_from(1, first)


def has_decimal_commas(cells: list[str]) -> bool:
    """1,234 may be a thousand and more, unless another cell shows that the comma is decimal."""
    with_comma = [cell for cell in cells if "," in cell]
    return not any("." in cell for cell in cells) and not all(map(_GROUPED.fullmatch, with_comma))


def _numbers(rows: list[Row]) -> list[list[Any]]:
    decimal_comma = has_decimal_commas([cell for row in rows for cell in row.cells])
    return [[number(cell, line, decimal_comma) for cell in cells] for line, cells in rows]


def rows_under_heading(text: str, count_names: Callable[[list[str]], int]) -> list[Row]:
    """The heading, which is the early line with the most known names, and the rows of text below it; or nothing."""
    lines = io.StringIO(text, newline="").readlines()
    tries = [(start, each) for start in range(min(len(lines), _MOST_TITLE_LINES)) for each in ",\t;|"]

    def names_in(start: int, separator: str) -> int:
        pieces = lines[start].split(separator)
        return count_names([piece.strip().strip('"') for piece in pieces])

    start, separator = max(tries, key=lambda each: names_in(*each), default=(0, ""))
    if not separator or not names_in(start, separator):
        return []
    spaced = all(line.count(separator) == line.count(separator + " ") for line in lines[-2:]) and separator in lines[-1]
    rows = _rows("\n" * start + "".join(lines[start:]), False, separator + " " * spaced)
    return [row for row in rows if any(row.cells)]


def read_table(path: str, numeric: bool) -> Table:
    """One row for each row of data in the file. In a table of text, only pandas' numbers are taken for a heading."""
    text = decode_text(Path(path).read_bytes())
    rows = _rows(text.translate(_FULL_WIDTH) if numeric else text, numeric)
    if not rows or (numeric and not any(any(row.cells) for row in rows)):
        raise ValueError("it is empty")
    if numeric:
        rows = _without_empty_columns(rows, [])
    headings = _count_headings(rows, numeric)
    heading, body = rows[headings - 1].cells if headings else [], rows[headings:]
    if has_index := _has_index(heading, body):
        heading, body = heading[1:], [Row(line, cells[1:]) for line, cells in body]
    if numeric:
        for line, cells in body:
            if not any(cells):
                raise ValueError(f"line {line} has only empty cells. Delete it, or write its missing values as nan")
        body = _without_empty_columns(body, heading)
    table = _numbers(body) if numeric else [row.cells for row in body]
    for (line, _), row in zip(body, table):
        if len(row) != len(table[0]):
            raise ValueError(f"line {line} has {len(row)} values, but the first row has {len(table[0])}")
    return Table(table, headings, has_index)
