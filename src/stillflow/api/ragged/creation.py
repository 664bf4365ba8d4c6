"""Ragged constants, placeholders and ranges."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.public import tf
from stillflow.api.ragged.slicing import gathered
from stillflow.api.ragged.tensor import (
    RaggedLike,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
)
from stillflow.api.ragged.value import RaggedTensorValue, is_ragged
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.ops import raw


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _taken_apart(pylist: Any, ragged_rank: int | None, inner_shape: Sequence[int] | None) -> tuple[Any, list[Any], Any]:
    """The flat values, the splits of each ragged axis, and the values' shape if one was asked for."""
    if is_ragged(pylist):
        raise TypeError("Expected nested lists, not a ragged tensor.")
    if not _is_row(pylist):
        return pylist, [], inner_shape
    levels = [list(pylist)]
    while any(map(_is_row, levels[-1])):
        if not all(map(_is_row, levels[-1])):
            raise ValueError("All the values must be nested equally deep.")
        levels.append([item for row in levels[-1] for item in row])
    if ragged_rank is None:
        ragged_rank = max(len(levels) - 1 - len(inner_shape or ()), not levels[-1] and not inner_shape)
    if ragged_rank < 0 or (ragged_rank >= len(levels) and levels[-1]):
        raise ValueError(f"ragged_rank cannot be {ragged_rank} for values that are nested {len(levels)} deep.")
    levels += [[]] * (ragged_rank + 1 - len(levels))
    nested = [np.cumsum([0, *map(len, rows)]) for rows in levels[:ragged_rank]]
    values = levels[ragged_rank]
    if inner_shape is not None and ragged_rank:
        inner_shape = (len(values), *inner_shape)
    if inner_shape is not None and values and np.shape(values) != tuple(inner_shape):
        raise ValueError(f"The inner values have the shape {np.shape(values)[1:]}, which is not inner_shape.")
    return values, nested, inner_shape


def constant(
    pylist: Any,
    dtype: DTypeLike | None = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = dtypes.int64,
) -> Any:
    """From nested lists. By default, every axis but the first is ragged."""
    values, nested, shape = _taken_apart(pylist, ragged_rank, inner_shape)
    with tf.name_scope(name, "RaggedConstant"):
        flat = tf.constant(values, dtype, shape, "values")
        return RaggedTensor.from_nested_row_splits(
            flat, [tf.constant(x, row_splits_dtype) for x in nested], validate=False
        )


def constant_value(
    pylist: Any,
    dtype: DTypeLike | None = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    row_splits_dtype: DTypeLike = "int64",
) -> Any:
    """Like `constant`, but made of NumPy arrays, as a feed is."""
    values, nested, shape = _taken_apart(pylist, ragged_rank, inner_shape)
    found: Any = np.array(values, dtype.as_numpy_dtype if isinstance(dtype, dtypes.DType) else dtype)
    found = found if shape is None else found.reshape(shape)
    for splits in reversed(nested):
        found = RaggedTensorValue(found, splits.astype(tf.as_dtype(row_splits_dtype).numpy))
    return found


def placeholder(
    dtype: DTypeLike, ragged_rank: int, value_shape: ShapeLike | None = None, name: str | None = None
) -> Any:
    """To be fed a RaggedTensorValue. `value_shape` is that of the dense, inner axes."""
    if not ragged_rank:
        return tf.placeholder(dtype, value_shape, name)
    with tf.name_scope(name, "RaggedPlaceholder"):
        flat = tf.placeholder(dtype, TensorShape([None]).concatenate(value_shape), "flat_values")
        nested = [tf.placeholder(tf.int64, [None], f"row_splits_{axis}") for axis in builtins.range(ragged_rank)]
        return RaggedTensor.from_nested_row_splits(flat, nested, validate=False)


def range(
    starts: TensorLike,
    limits: TensorLike | None = None,
    deltas: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = dtypes.int64,
) -> RaggedTensor:
    """One row for each start, limit and step."""
    given = [tf.convert_to_tensor(each, dtype) for each in ((0, starts) if limits is None else (starts, limits))]
    given.append(tf.convert_to_tensor(deltas, dtype))
    widest = max((each.dtype for each in given), key=lambda kind: (kind.is_floating, kind.size))
    splits, values = raw.RaggedRange(*(tf.cast(each, widest) for each in given), Tsplits=row_splits_dtype, name=name)
    return RaggedTensor(values, splits, True)


def boolean_mask(data: RaggedLike, mask: RaggedLike, name: str | None = None) -> Any:
    """Keeps the values that the mask is true for, each in its own row."""
    with tf.name_scope(name, "RaggedMask"):
        values, keeps = convert_to_tensor_or_ragged_tensor(data), convert_to_tensor_or_ragged_tensor(mask, tf.bool)
        if not keeps.shape.rank:
            raise ValueError(f"The mask needs a known rank of at least 1, but its shape is {keeps.shape}.")
        if keeps.shape.rank == 1:
            return gathered(values, tf.where(keeps)[:, 0])
        values, keeps = (each if is_ragged(each) else RaggedTensor.from_tensor(each) for each in (values, keeps))
        splits, message = values.row_splits, "The mask must have the rows of the data."
        with tf.control_dependencies(
            [tf.assert_equal(splits, tf.cast(keeps.row_splits, splits.dtype), message=message)]
        ):
            kept = boolean_mask(values.values, keeps.values)
        if keeps.shape.rank == 2:
            splits = tf.gather(tf.pad(tf.cumsum(tf.cast(keeps.values, splits.dtype)), [[1, 0]]), splits)
        return RaggedTensor(kept, splits, True)
