"""An op's attrs as plain values.

In `Operation.attrs` a value is an int, float, bool, str, bytes, DType, TensorShape, read-only ndarray or
FunctionRef, or a tuple of one of these. Its Python type alone decides how it is stored in a file.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stillflow.core.dtypes import as_dtype
from stillflow.core.shapes import as_shape


class FunctionRef(NamedTuple):
    """An attr that names a function in the graph's library."""

    name: str
    attrs: tuple[tuple[str, Any], ...] = ()


def to_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {value!r}")
    return value


def to_bytes(value: Any) -> bytes:
    return bytes(value) if isinstance(value, bytes | bytearray) else to_text(value).encode("utf-8", "surrogateescape")


def _to_int(value: Any) -> int:
    return int(value) if isinstance(value, float | np.floating) else operator.index(value)


def _to_float(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise TypeError(f"expected a number, not {value!r}")
    # Files hold float attrs in single precision, and a graph must not change by being saved.
    return float(np.float32(float(value)))


def _to_bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"expected a bool, not {value!r}")
    return bool(value)


_COERCIONS: dict[str, Callable[[Any], Any]] = {
    "int": _to_int,
    "float": _to_float,
    "bool": _to_bool,
    "str": to_text,
    "bytes": to_bytes,
    "DType": lambda value: as_dtype(value).base_dtype,
    "TensorShape": as_shape,
    "Array": lambda value: value,
    "FunctionRef": lambda value: value.reference() if hasattr(value, "reference") else value,
}


def coercion_for(annotation: str) -> Callable[[Any], Any]:
    """What turns a user's value into the attr that a kernel's annotation, such as `Sequence[int]`, declares."""
    if not annotation.startswith("Sequence["):
        return _COERCIONS[annotation]
    each = _COERCIONS[annotation[len("Sequence[") : -1]]

    def coerce(values: Any) -> tuple[Any, ...]:
        if isinstance(values, str | bytes):
            raise TypeError(f"expected a list, not {values!r}")
        return tuple(map(each, values))

    return coerce
