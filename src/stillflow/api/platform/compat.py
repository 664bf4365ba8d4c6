"""tf.compat: conversions between bytes and text."""

from __future__ import annotations

import numbers
import os
from typing import Any

import numpy as np

integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)
bytes_or_text_types = (bytes, str)


def _require_text(value: Any) -> None:
    if not isinstance(value, bytes | bytearray | str):
        raise TypeError(f"Expected bytes or a string, not {value!r}.")


def as_bytes(bytes_or_text: str | bytes, encoding: str = "utf-8") -> bytes:
    """Encodes a string, and leaves bytes as they are. Anything else is a TypeError."""
    _require_text(bytes_or_text)
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)


def as_text(bytes_or_text: str | bytes, encoding: str = "utf-8") -> str:
    """Decodes bytes, and leaves a string as it is. Anything else is a TypeError."""
    _require_text(bytes_or_text)
    return bytes_or_text if isinstance(bytes_or_text, str) else bytes_or_text.decode(encoding)


def as_str_any(value: object) -> str:
    """`str(value)`, except that bytes are decoded as UTF-8."""
    return as_text(value) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """The string of a path object. Anything else stays as it is."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether TensorFlow 1.15 may emit the ops that were new on a date."""
    return (year, month, day) < (2019, 8, 21)
