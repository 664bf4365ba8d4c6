"""Files of lines, of delimited fields and of fixed-length records, and the numbers written in them."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice, repeat
from typing import Any

from stillflow.core import errors
from stillflow.formats.records import open_compressed, read_up_to

_LINES_OF_A_RUN = 256
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@contextmanager
def _opened(path: Any, compression: bytes | str | None) -> Iterator[Iterator[bytes]]:
    with open_compressed(path, compression) as file:
        first = file.readline().removeprefix(codecs.BOM_UTF8)
        if first.startswith(_WIDE_MARKS):
            raise errors.invalid(f"{os.fsdecode(path)} is UTF-16 or UTF-32 text. Save it as UTF-8.")
        # Only in a file with no line feed at all does a carriage return end a line.
        yield chain([first] if first.endswith(b"\n") else first.splitlines(keepends=True), file)


def whole_lines(path: Any, compression: bytes | str | None = None) -> Generator[bytes, None, None]:
    """The lines with their endings, less a byte order mark."""
    with _opened(path, compression) as file_lines:
        yield from file_lines


def _stripped(whole: list[bytes]) -> list[bytes]:
    if whole and whole[0].endswith(b"\n"):
        return b"".join(whole).replace(b"\r", b"").split(b"\n")[: len(whole)]
    return [each.translate(None, b"\r\n") for each in whole]


def line_runs(path: Any, compression: bytes | str | None = None) -> Iterator[list[bytes]]:
    """What `lines` gives, in lists, at no Python call for each line. An error follows the good lines before it."""
    with _opened(path, compression) as file_lines:
        # A pipe's next line may be long in coming.
        length = _LINES_OF_A_RUN if os.path.isfile(path) else 1
        while True:
            run: list[bytes] = []
            try:
                run.extend(islice(file_lines, length))
            except Exception:
                yield _stripped(run)
                raise
            if not run:
                return
            yield _stripped(run)


def lines(path: Any, compression: bytes | str | None = None) -> Generator[bytes, None, None]:
    return (line.translate(None, b"\r\n") for line in whole_lines(path, compression))


def fixed_records(
    path: Any, header: int, size: int, footer: int, hop: int = 0, compression: bytes | str | None = None
) -> Generator[bytes, None, int]:
    """Yields the whole records, which start every `hop` bytes, and returns how many bytes were left over."""
    if size < 1 or min(header, footer, hop) < 0:
        raise errors.invalid("A record must be at least 1 byte long, and the header, footer and hop at least 0.")
    hop = hop or size
    with open_compressed(path, compression) as file:
        read_up_to(file, header)
        window = read_up_to(file, size + footer)
        while len(window) == size + footer:
            yield window[:size]
            window = (window + read_up_to(file, hop))[hop:]
    return len(window) - footer


def parse_number(text: bytes, kind: str) -> Any:
    """An integer (NumPy's kind "i") or a float. Raises ValueError."""
    if b"_" in text:
        raise ValueError(text)
    if kind != "f":
        return int(text)
    return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)


@cache
def _field_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    return re.compile(rb'(?:"((?:[^"]++|"")*+)"|([^"%b]*+))(%b|\Z)' % (re.escape(delimiter), re.escape(delimiter)))


def csv_fields(record: bytes, delimiter: bytes, quoting: bool) -> list[bytes]:
    """A record's fields, with RFC 4180's quoting undone."""
    if len(delimiter) != 1:
        raise errors.invalid(f"field_delim must be one byte, not {delimiter!r}.")
    if not quoting or b'"' not in record:
        return record.split(delimiter) if record else []
    fields, position, pattern = [], 0, _field_pattern(delimiter)
    while match := pattern.match(record, position):
        fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
        if not match[3]:
            return fields
        position = match.end()
    raise errors.invalid(
        f"Field {len(fields)} of the record {record[:80]!r} has a stray quote. Quote the whole field and double the "
        "quotes in it, or pass use_quote_delim=False."
    )


def csv_records(file_lines: Iterable[bytes], delimiter: bytes, quoting: bool) -> Iterator[tuple[int, bytes]]:
    """Each record with the number of its last line. A quoted field may span lines."""
    pending: list[bytes] = []
    quotes = number = 0
    # Outside quotes, a carriage return by itself ends a record too.
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, file_lines, repeat(True))), 1):
        # A quote that opens no field must not swallow the lines after it.
        if quoting and (pending or line.startswith(b'"') or delimiter + b'"' in line):
            quotes += line.count(b'"')
        pending.append(line)
        if quotes % 2 == 0:
            yield number, b"".join(pending).rstrip(b"\r\n")
            pending = []
    if pending:
        yield number, b"".join(pending)
