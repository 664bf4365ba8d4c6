"""Joining and cutting the elements of tensor arrays and tensor lists."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Shape, format_shape, is_static


def zeros(xp: Arrays, shape: Any, dtype: DType) -> Array:
    return np.full(shape, b"", object) if dtype.numpy.hasobject else xp.full(shape, 0, dtype.numpy)


def _no_elements(xp: Arrays, rest: Shape, dtype: DType) -> Array:
    if rest is None or not is_static(rest):
        raise errors.UnimplementedError.of(
            f"There are no elements, and their shape {format_shape(rest)} is not fully known. Give an element_shape."
        )
    return zeros(xp, (0, *rest), dtype)


def _joined(xp: Arrays, parts: list[Array]) -> Array:
    for index, part in enumerate(parts):
        if part.shape[1:] != parts[0].shape[1:]:
            raise errors.invalid(
                f"The elements have inconsistent shapes: {parts[0].shape[1:]} at 0, but {part.shape[1:]} at {index}."
            )
    return xp.concatenate(parts, 0)


def stacked(xp: Arrays, elements: list[Array], element_shape: Shape, dtype: DType) -> Array:
    return _joined(xp, [each[None] for each in elements]) if elements else _no_elements(xp, element_shape, dtype)


def concatenated(xp: Arrays, elements: list[Array], row_shape: Shape, dtype: DType) -> tuple[Array, Array]:
    """The rows of all elements, and how many each had."""
    if any(each.ndim == 0 for each in elements):
        raise errors.invalid("Scalars cannot be concatenated. Did you mean to stack them?")
    joined = _joined(xp, elements) if elements else _no_elements(xp, row_shape, dtype)
    return joined, np.array([each.shape[0] for each in elements], np.int64)


def rows(value: Array, count: int | None = None) -> list[Array]:
    if value.ndim == 0 or count not in (None, value.shape[0]):
        raise errors.invalid(f"A tensor of shape {value.shape} cannot be cut into {count or 'its'} rows.")
    return [value[index, ...] for index in range(value.shape[0])]


def pieces(value: Array, lengths: Array) -> list[Array]:
    if value.ndim == 0 or lengths.ndim != 1 or (lengths < 0).any() or lengths.sum() != value.shape[0]:
        raise errors.invalid(f"The lengths {lengths} do not add up to the first extent of the shape {value.shape}.")
    return [value[end - length : end] for length, end in zip(lengths.tolist(), accumulate(lengths.tolist()))]
