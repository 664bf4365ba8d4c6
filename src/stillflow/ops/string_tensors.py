"""Between string tensors and Python lists of bytes, for the kernels that work on text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.registry import op
from stillflow.jit.scalar import scalar_kernel

_MOST_SHOWN = 80


def host_op(type: str, signature: str, **options: Any) -> Any:
    """`op`, for a kernel that runs on the host."""
    return op(type, signature, host=True, **options)


def items(tensor: Array) -> list[Any]:
    """The elements, flat, as Python values."""
    return [tensor] if type(tensor) is bytes else tensor.ravel().tolist()


def vector(tensor: Array) -> np.ndarray:
    """The elements, flat, as an array."""
    return np.array([tensor], object) if type(tensor) is bytes else tensor.ravel()


def shape_of(tensor: Array) -> tuple[int, ...]:
    return () if type(tensor) is bytes else tensor.shape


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
    values = items(tensor)
    return np.fromiter(map(function, values), dtype, len(values)).reshape(shape_of(tensor))


def shown(value: Any) -> str:
    """A value from the user's data, short and escaped, for a message."""
    if not isinstance(value, bytes):
        return repr(value)
    return repr(value[:_MOST_SHOWN].decode(errors="replace")) + "..." * (len(value) > _MOST_SHOWN)


@scalar_kernel(cost=0.2)
def _number_entries(counts: Any, indices: Any) -> int:
    entry = most = 0
    for row in range(len(counts)):
        most = max(most, counts[row])
        for column in range(counts[row]):
            indices[entry, 0], indices[entry, 1] = row, column
            entry += 1
    return most


def ragged_indices(lengths: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices and dense shape of a sparse matrix whose rows have these lengths."""
    counts = np.asarray(lengths, np.int64)
    indices = np.empty((counts.sum(), 2), np.int64)
    return indices, np.array([len(counts), _number_entries(counts, indices)], np.int64)
