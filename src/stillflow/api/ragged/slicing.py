"""Indexing and slicing a ragged tensor."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf
from stillflow.api.ragged.tensor import RaggedTensor
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_ALL = slice(None)


def _is_all(key: Any) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def gathered(values: Tensor | RaggedTensor, indices: Tensor) -> Any:
    """The rows that a vector of indices names."""
    if not isinstance(values, RaggedTensor):
        return tf.gather(values, indices)
    rank, nested = values.ragged_rank, list(values.nested_row_splits)
    nested, flat = raw.RaggedGather(nested, values.flat_values, indices, OUTPUT_RAGGED_RANK=rank)
    return RaggedTensor.from_nested_row_splits(flat, nested, validate=False)


def _within_rows(ragged: RaggedTensor, key: slice) -> RaggedTensor:
    starts, lengths, kind = ragged.row_splits[:-1], ragged.row_lengths(), ragged.row_splits.dtype
    step = tf.cast(1 if key.step is None else key.step, kind)
    # Going backwards, a slice runs from the last value to just before the first.
    back = tf.cast(step < 0, kind)

    def place(given: Any, default: Tensor) -> Tensor:
        if given is None:
            return starts + default - back
        given = tf.cast(given, kind)
        return starts + tf.minimum(tf.maximum(given + tf.cast(given < 0, kind) * lengths, -back), lengths - back)

    ends = place(key.start, back * lengths), place(key.stop, (1 - back) * lengths)
    splits, indices = raw.RaggedRange(*ends, step, Tsplits=kind)
    return RaggedTensor(gathered(ragged.values, indices), splits, True)


def _inner(ragged: RaggedTensor, keys: list[Any]) -> RaggedTensor:
    """`keys` are for the axes from the second on."""
    if not keys:
        return ragged
    first, *rest = keys
    if first is None:
        rows = _inner(ragged, rest)
        return RaggedTensor(rows, tf.range(rows.nrows() + 1), True)
    if not isinstance(first, slice):
        raise ValueError("A ragged axis cannot be indexed, since a row may be too short. Slice it, as in rows[:, :1].")
    rows = ragged if _is_all(first) else _within_rows(ragged, first)
    return rows.with_values(rows.values[(_ALL, *rest)]) if rest else rows


def sliced(ragged: RaggedTensor, keys: list[Any]) -> Any:
    """`ragged[keys]`."""
    if (gap := next((at for at, each in enumerate(keys) if each is ...), None)) is not None:
        used = sum(each is not None for each in keys) - 1
        keys[gap : gap + 1] = [_ALL] * (len(ragged.shape) - used)
    if not keys:
        return ragged
    first, *rest = keys
    if first is None:
        rows = sliced(ragged, rest)
        return RaggedTensor.from_row_starts(rows, tf.zeros([1], ragged.row_splits.dtype), validate=False)
    if isinstance(first, slice):
        return _inner(ragged if _is_all(first) else gathered(ragged, tf.range(ragged.nrows())[first]), rest)
    row = gathered(ragged.values, tf.range(ragged.row_splits[:-1][first], ragged.row_splits[1:][first]))
    return row[tuple(rest)] if rest else row
