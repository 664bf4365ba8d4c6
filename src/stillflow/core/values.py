"""Python and NumPy values as the arrays that constants hold, by TensorFlow's rules."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from stillflow.core import dtypes
from stillflow.core.attrs import to_bytes
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Operators

_INT32 = range(-(2**31), 2**31)
_MOST_DIMENSIONS = 64


class HoldsTensors(TypeError):
    """A list that was to become a constant has a tensor or a variable in it."""


def byte_strings(value: Any) -> np.ndarray:
    """A string tensor: an object array of bytes."""
    given = np.asarray(value, dtype=object)
    items = given.ravel().tolist()
    if list(map(type, items)).count(bytes) == len(items):
        return given.copy()
    return np.fromiter(map(to_bytes, items), object, len(items)).reshape(given.shape)


def _is_array_like(value: Any) -> bool:
    """Whether it has a type and a shape of its own, by any of the protocols that NumPy reads."""
    if isinstance(value, Operators):
        return False
    if any(hasattr(value, name) for name in ("__array__", "__array_interface__", "__array_struct__")):
        return True
    try:
        return not isinstance(value, bytes) and memoryview(value) is not None
    except TypeError:
        return False


def _is_sequence(kind: type) -> bool:
    return (
        hasattr(kind, "__len__")
        and hasattr(kind, "__getitem__")
        and not issubclass(kind, str | bytes | np.generic | Mapping | Operators)
    )


def _leaf_kinds(value: Any) -> dict[str, Any]:
    """For each NumPy kind among the leaves of a nested list, one example."""
    kinds: dict[str, Any] = {}
    level = [value]
    for _ in range(_MOST_DIMENSIONS + 1):
        deeper: list[Any] = []
        for kind, example in dict(zip(map(type, level), level)).items():
            if issubclass(kind, list | tuple | range | TensorShape):
                deeper += (item for each in level if type(each) is kind for item in each)
            elif not issubclass(kind, int | float | np.generic) and _is_array_like(example):
                kinds.update({_kind_of(np.asarray(each)): each for each in level if type(each) is kind})
            elif _is_sequence(kind):
                sequences: list[Any] = [each for each in level if type(each) is kind]
                deeper += (each[index] for each in sequences for index in range(len(each)))
            else:
                kinds[_kind_of(example)] = example
        if not deeper:
            return kinds
        level = deeper
    raise ValueError("The value is nested more deeply than an array can be.")


def _kind_of(leaf: Any) -> str:
    if isinstance(leaf, Operators):
        raise HoldsTensors(f"A constant cannot hold {leaf!r}; use tf.stack or tf.convert_to_tensor.")
    if leaf is None:
        raise ValueError("None values not supported.")
    if isinstance(leaf, Dimension):
        if leaf.value is None:
            raise TypeError("An unknown Dimension cannot become a tensor; use tf.shape(x) instead of x.shape.")
        return "i"
    if isinstance(leaf, str | bytes):
        return "S"
    if not isinstance(leaf, np.ndarray | np.generic | int | float | complex):
        if isinstance(leaf, numbers.Real):
            return "i" if isinstance(leaf, numbers.Integral) else "f"
        raise TypeError(f"A tensor holds numbers, bools or strings, not a {type(leaf).__name__}: {leaf!r:.200}.")
    return {"u": "i", "U": "S", "O": "S", "V": "f"}.get(kind := np.asarray(leaf).dtype.kind, kind)


def _accepted_kinds(dtype: DType) -> str:
    return {"b": "b", "i": "bi", "u": "bi", "c": "bifc", "O": "S"}.get(dtype.numpy.kind, "bif")


def _from_python(value: Any, dtype: DType | None) -> np.ndarray:
    try:
        kinds = _leaf_kinds(value)
    except ValueError as error:
        if isinstance(value, list | tuple) or dtype is not None:
            raise TypeError(f"Failed to convert {value!r:.200} to a tensor: {error}") from None
        raise
    if dtype is None and "S" in kinds:
        dtype = dtypes.string
    if dtype is not None:
        for kind, example in kinds.items():
            if kind not in _accepted_kinds(dtype):
                raise TypeError(
                    f"Expected {dtype.name}, got {example!r:.200} of type '{type(example).__name__}' instead."
                )
    if dtype is dtypes.string:
        return byte_strings(value)
    try:
        array = np.array(value)
        if array.dtype == object:
            array = np.array(value, np.float64 if "f" in kinds else np.int64)
    except ValueError:
        raise ValueError(f"Argument must be a dense tensor, with rows of one length: {value!r:.200}") from None
    if dtype is not None:
        return array.astype(dtype.numpy, copy=False)
    if array.dtype == np.float64:
        return array.astype(np.float32)
    if array.dtype == np.int64 and (not array.size or (int(array.min()) in _INT32 and int(array.max()) in _INT32)):
        return array.astype(np.int32)
    return array


def to_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """A new array. NumPy values are cast to `dtype`; Python values must be of its kind."""
    kind = type(value)
    if kind is float and (dtype is None or dtype is dtypes.float32) and abs(value) < 1e38:
        return np.array(value, np.float32)
    if kind is int and (dtype is None or dtype is dtypes.int32) and value in _INT32:
        return np.array(value, np.int32)
    with np.errstate(all="ignore"):
        if kind is list or kind is tuple or not _is_array_like(value):
            return _from_python(value, dtype)
        array = np.asarray(value)
        if array.dtype.kind in "SUOT":
            return _from_python(array.tolist(), dtype if dtype or array.size else dtypes.string).reshape(array.shape)
        if dtype is dtypes.string:
            raise TypeError(f"Expected string, got an array of {array.dtype} instead.")
        return np.array(array, (dtype or dtypes.as_dtype(array.dtype.newbyteorder("="))).numpy, order="C")


def fit_shape(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`array` in `shape`, with its last value repeated if it is short. One value takes no more memory than one."""
    size = math.prod(shape)
    if array.size == size:
        return array.reshape(shape)
    if array.size > max(size, 1):
        raise ValueError(f"{array.size} values do not fit a shape with room for {size}. Give fewer, or a larger shape.")
    flat = array.reshape(-1) if array.size else np.full(1, b"" if array.dtype == object else 0, array.dtype)
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    return np.pad(flat, (0, size - flat.size), mode="edge").reshape(shape)
