"""Arithmetic with the result types of NumPy 1, in which a scalar counted by its value beside an array.

So `np.sqrt(2) * float32_array` stayed float32, `uint8_array * 256` widened, and `0.0 + float32_scalar` was a float64.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 2}
_PYTHON_TYPES: dict[type, np.dtype] = {
    int: np.dtype("int64"),
    float: np.dtype("float64"),
    complex: np.dtype("complex128"),
}
_NUMPY_TYPES = (np.ndarray, np.generic)
# Among these nothing has changed.
WIDE = frozenset({int, float, bool, str, np.float64, np.int64})


def _dtype_of(value: Any) -> np.dtype | None:
    if isinstance(value, _NUMPY_TYPES):
        # A subclass of no dimensions, such as a masked value, is more than its number.
        is_plain = value.ndim or type(value) is np.ndarray or isinstance(value, np.generic)
        return value.dtype if is_plain and value.dtype.kind in _RANKS else None
    return None if type(value) is int and not -(2**63) <= value < 2**63 else _PYTHON_TYPES.get(type(value))


def _beside_array(scalar: Any, own: np.dtype, other: np.dtype) -> Any:
    if other.char == "d":
        return scalar
    if _RANKS[own.kind] > _RANKS[other.kind]:
        return own.type(scalar)
    least = np.min_scalar_type(scalar)
    if least.kind == "u" and other.kind == "i":
        least = np.min_scalar_type(-int(scalar) - 1)
    result = np.promote_types(other, least)
    if result == other and type(scalar) in _PYTHON_TYPES:
        return scalar
    return result.type(scalar)


def _promoted(left: Any, right: Any) -> tuple[Any, Any]:
    if type(left) is type(right) and (type(left) is not np.ndarray or (left.ndim and right.ndim)):
        return left, right
    first, second = _dtype_of(left), _dtype_of(right)
    if first is None or second is None:
        return left, right
    left_is_array, right_is_array = getattr(left, "ndim", 0) > 0, getattr(right, "ndim", 0) > 0
    if left_is_array:
        return left, right if right_is_array else _beside_array(right, second, first)
    if right_is_array:
        return _beside_array(left, first, second), right
    if type(left) in _PYTHON_TYPES:
        return first.type(left), right
    return left, second.type(right) if type(right) in _PYTHON_TYPES else right


def _as_before(operate: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def calculate(left: Any, right: Any) -> Any:
        if (type(left) not in WIDE or type(right) not in WIDE) and (
            isinstance(left, _NUMPY_TYPES) or isinstance(right, _NUMPY_TYPES)
        ):
            left, right = _promoted(left, right)
        return operate(left, right)

    return calculate


add, sub, mul, truediv = map(_as_before, (operator.add, operator.sub, operator.mul, operator.truediv))
iadd, isub, imul, itruediv = map(_as_before, (operator.iadd, operator.isub, operator.imul, operator.itruediv))
power, floordiv, lshift = map(_as_before, (operator.pow, operator.floordiv, operator.lshift))
