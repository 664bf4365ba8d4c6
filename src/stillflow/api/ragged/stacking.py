"""Putting tensors of unequal sizes together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.public import tf
from stillflow.api.ragged.tensor import RaggedLike, RaggedTensor, convert_to_tensor_or_ragged_tensor
from stillflow.api.ragged.value import is_ragged
from stillflow.core.kinds import TensorLike


def _as_rows(value: Any) -> RaggedTensor:
    return value if is_ragged(value) else RaggedTensor.from_tensor(value)


def _with_same_rows(parts: Sequence[RaggedTensor]) -> Any:
    first, *others = (tf.cast(each.row_splits, tf.int64) for each in parts)
    message = "The rows must have equal lengths up to the axis."
    return tf.control_dependencies([tf.assert_equal(first, each, message=message) for each in others])


def _stacked(parts: list[Any], axis: int, rank: int) -> Any:
    if axis == rank and not any(map(is_ragged, parts)):
        return tf.stack(parts, axis)
    if axis == 0:
        lengths = [each.nrows(tf.int64) if is_ragged(each) else tf.shape(each, out_type=tf.int64)[0] for each in parts]
        rows = tf.concat(parts if rank == 1 else [_as_rows(each) for each in parts], 0)
        return RaggedTensor.from_row_lengths(rows, tf.stack(lengths), validate=False)
    parts = [_as_rows(each) for each in parts]
    if axis == 1:
        # Row by row, the parts take turns.
        count = parts[0].nrows(tf.int64)
        lengths = tf.reshape(tf.stack([tf.cast(each.row_lengths(), tf.int64) for each in parts], 1), [-1])
        rows = RaggedTensor.from_row_lengths(tf.concat(parts, 1).values, lengths, validate=False)
        return RaggedTensor.from_row_splits(rows, tf.range(count + 1) * len(parts), validate=False)
    with _with_same_rows(parts):
        return parts[0].with_values(_stacked([each.values for each in parts], axis - 1, rank - 1))


def stack(values: Sequence[RaggedLike], axis: int = 0, name: str | None = None) -> Any:
    """Like `tf.stack`, for tensors or ragged tensors of one rank whose sizes from `axis` on may differ.

    As in 1.15, along the last two axes of the result, tensors that are all dense must have one shape.
    """
    with tf.name_scope(name, "RaggedConcat"):
        given = values if isinstance(values, list | tuple) else [values]
        parts = [convert_to_tensor_or_ragged_tensor(each) for each in given]
        ranks = {each.shape.rank for each in parts} - {None}
        if len(ranks) != 1:
            raise ValueError(
                f"Give tensors of one known rank, not of the shapes {[str(each.shape) for each in parts]}."
            )
        (rank,) = ranks
        if axis not in range(-rank - 1, rank + 1):
            raise ValueError(f"axis must be from {-rank - 1} to {rank}, not {axis}.")
        axis %= rank + 1
        is_dense = len(parts) > 1 and axis == rank - 1 and not any(map(is_ragged, parts))
        return tf.stack(parts, axis) if is_dense else _stacked(parts, axis, rank)


def stack_dynamic_partitions(
    data: RaggedLike, partitions: RaggedLike, num_partitions: TensorLike, name: str | None = None
) -> RaggedTensor:
    """Row i holds, in order, the slices of `data` whose number in `partitions` is i."""
    with tf.name_scope(name, "SegmentStack"):
        slices, numbers = map(convert_to_tensor_or_ragged_tensor, (data, partitions))
        if len(numbers.shape) > 1:
            rows = _as_rows(slices), _as_rows(numbers)
            with _with_same_rows(rows):
                return stack_dynamic_partitions(rows[0].values, rows[1].values, num_partitions)
        if numbers.shape.rank == 0:
            slices, numbers = stack([slices]) if is_ragged(slices) else slices[None], numbers[None]
        numbers.shape.assert_is_compatible_with(slices.shape[:1])
        order = tf.argsort(numbers, stable=True)
        row_ids, count = tf.cast(tf.gather(numbers, order), tf.int64), tf.cast(num_partitions, tf.int64)
        return RaggedTensor.from_value_rowids(tf.gather(slices, order), row_ids, count)
