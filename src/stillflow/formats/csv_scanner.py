"""Reads the fields of many CSV records at once. What is rare or wrong is only marked, for `text_files` to decide."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.jit.scalar import scalar_kernel

# What a column holds.
TEXT, REAL, INT32, INT64, OTHER = range(5)
# What became of a field that was not read.
MISSING, UNDECIDED = 1, 2
NO_DELIMITER = -1

_QUOTE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO = b'" +-.0'
_MOST_EXPONENT = 250
_FULL = 10**17


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """The nearest float, and what that lacks."""
    top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    numerator, denominator = (top / bottom).as_integer_ratio()
    return top / bottom, (top * denominator - numerator * bottom) / (bottom * denominator)


POWERS_OF_TEN = np.array([_power_of_ten(each) for each in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1)])


def _halves(x: float) -> tuple[float, float]:
    spread = x * 134217729.0
    high = spread - (spread - x)
    return high, x - high


def _scaled(digits: int, fraction: float, power: float, lack: float) -> tuple[float, bool]:
    """The product in twice a float's precision (Dekker, 1971), and whether that settles how it rounds."""
    whole = float(digits)
    product = whole * power
    (a, b), (c, d) = _halves(whole), _halves(power)
    error = a * c - product + a * d + b * c + b * d + (whole * lack + (digits - int(whole) + fraction) * power)
    doubt = product * 1e-28
    return product + error, product + (error - doubt) == product + (error + doubt)


def _sign(text: bytes, at: int, end: int) -> tuple[int, int]:
    if at < end and text[at] in (_PLUS, _MINUS):
        return -1 if text[at] == _MINUS else 1, at + 1
    return 1, at


def _decimal(text: bytes, is_real: bool, powers: Any) -> tuple[int, float, bool]:
    """As an int or as a float, and whether it could be read."""
    at, end = 0, len(text)
    while at < end and text[at] == _SPACE:
        at += 1
    while at < end and text[end - 1] in b" \r\n":
        end -= 1
    sign, at = _sign(text, at, end)
    digits = exponent = count = 0
    fraction, weight, has_point = 0.0, 1.0, False
    while at < end:
        digit = text[at] - _ZERO
        if 0 <= digit <= 9:
            count += 1
            if digits < _FULL:
                digits, exponent = 10 * digits + digit, exponent - has_point
            else:
                weight *= 0.1
                fraction, exponent = fraction + digit * weight, exponent + 1 - has_point
        elif text[at] == _POINT and is_real and not has_point:
            has_point = True
        else:
            break
        at += 1
    if is_real and at + 1 < end and text[at] in b"eE":
        direction, at = _sign(text, at + 1, end)
        written, count = 0, count if at < end else 0
        while at < end and 0 <= text[at] - _ZERO <= 9 and written < 1000:
            written, at = 10 * written + text[at] - _ZERO, at + 1
        exponent += direction * written
    if at < end or count == 0 or abs(exponent) > (_MOST_EXPONENT if is_real else 0):
        return 0, 0.0, False
    if not is_real:
        return sign * digits, 0.0, True
    row = exponent + _MOST_EXPONENT
    value, is_settled = _scaled(digits, fraction, powers[row, 0], powers[row, 1])
    return 0, sign * value, is_settled


def _field(record: bytes, start: int, delimiter: int, quoting: bool) -> tuple[bytes, int]:
    """Its text, and where the next starts. That is -1 after a doubled or stray quote."""
    is_quoted = quoting and start < len(record) and record[start] == _QUOTE
    stop, mark, quote = start + is_quoted, _QUOTE if is_quoted else delimiter, _QUOTE if quoting else -1
    while stop < len(record) and record[stop] != mark and record[stop] != quote:
        stop += 1
    end = stop + is_quoted
    is_sound = end == len(record) or (end < len(record) and record[end] == delimiter)
    return record[start + is_quoted : stop], end + 1 if is_sound else -1


@scalar_kernel(cost=2, byte_cost=0.2)
def scan(
    records: Any,
    delimiter: int,
    quoting: bool,
    missing: bytes,
    columns: Any,
    skips_others: bool,
    powers: Any,
    reals: Any,
    ints: Any,
    texts: Any,
    states: Any,
) -> int:
    """`columns` has each one's number in a record, its kind, and its row in the output of that kind.

    `states` is [column, record]. Returns the union of the states.
    """
    seen = 0
    for row in range(len(records)):
        record = records[row]
        at = number = column = 0
        while 0 <= at <= len(record):
            text, at = _field(record, at, delimiter, quoting)
            if column < len(columns) and columns[column, 0] == number:
                kind, slot, state = columns[column, 1], columns[column, 2], 0
                if len(text) == 0 or text == missing:
                    state = MISSING
                elif kind == TEXT:
                    texts[slot, row] = text
                else:
                    whole, real, is_read = _decimal(text, kind == REAL, powers)
                    if not is_read or kind == OTHER or (kind == INT32 and abs(whole) >= 1 << 31):
                        state = UNDECIDED
                    elif kind == REAL:
                        reals[slot, row] = real
                    else:
                        ints[slot, row] = whole
                states[column, row], seen, column = state, seen | state, column + 1
            number += 1
        if at < 0 or column < len(columns) or (len(record) == 0 if skips_others else number > column):
            states[0, row], seen = UNDECIDED, seen | UNDECIDED
    return seen
