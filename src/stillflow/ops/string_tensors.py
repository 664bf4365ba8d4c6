"""Between string tensors and Python lists of bytes, for the kernels that work on text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.registry import op

_MOST_SHOWN = 80


def host_op(type: str, signature: str, **options: Any) -> Any:
    """`op`, for a kernel that runs on the host."""
    return op(type, signature, host=True, **options)


def items(tensor: Array) -> list[Any]:
    """The elements, flat, as Python values."""
    return [tensor] if type(tensor) is bytes else tensor.ravel().tolist()


def only(tensor: Array, role: str) -> Any:
    """The value of a scalar."""
    if type(tensor) is bytes:
        return tensor
    if tensor.ndim:
        raise errors.invalid(f"The {role} must be a scalar, but its shape is {list(tensor.shape)}.")
    return tensor.item()


def scalar(value: Any) -> np.ndarray:
    """A string, resource or variant scalar."""
    tensor = np.empty((), object)
    tensor[()] = value
    return tensor


def strings(values: Sequence[bytes], shape: Any = -1) -> np.ndarray:
    return np.array(values, object).reshape(shape)


def each(function: Callable[[Any], Any], tensor: Array, dtype: Any = object) -> np.ndarray:
    shape = () if type(tensor) is bytes else tensor.shape
    return np.array([function(item) for item in items(tensor)], dtype).reshape(shape)


def shown(value: Any) -> str:
    """A value from the user's data, short and escaped, for a message."""
    if not isinstance(value, bytes):
        return repr(value)
    return repr(value[:_MOST_SHOWN].decode(errors="replace")) + "..." * (len(value) > _MOST_SHOWN)


def ragged_indices(lengths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The indices and dense shape of a sparse matrix whose rows have these lengths."""
    counts = np.array(lengths, np.int64)
    indices = np.empty((counts.sum(), 2), np.int64)
    indices[:, 0] = np.arange(len(counts)).repeat(counts)
    indices[:, 1] = np.arange(len(indices)) - (counts.cumsum() - counts).repeat(counts)
    return indices, np.array([len(counts), max(lengths, default=0)], np.int64)
