"""Two ways to say which values make a row: the splits, and each value's row."""

from __future__ import annotations

from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.tensor import Tensor


def as_partition(partition: TensorLike) -> Tensor:
    """An integer vector; Python numbers become int64."""
    tensor = tf.convert_to_tensor(partition, preferred_dtype=tf.int64)
    if tensor.dtype not in dtypes.INDICES:
        raise ValueError(f"Rows are described by int32 or int64, not by {tensor.dtype.name}.")
    tensor.set_shape([None])
    return tensor


def row_splits_to_segment_ids(splits: TensorLike, name: str | None = None, out_type: DTypeLike | None = None) -> Tensor:
    """Each value's row."""
    with tf.name_scope(name, "RaggedSplitsToSegmentIds", [splits]):
        splits = as_partition(splits)
        ids = tf.searchsorted(splits[1:], tf.range(splits[-1]), "right", tf.as_dtype(out_type or splits.dtype))
        ids.set_shape([None])
        return ids


def segment_ids_to_row_splits(
    segment_ids: TensorLike,
    num_segments: TensorLike | None = None,
    out_type: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes `row_splits_to_segment_ids`."""
    with tf.name_scope(name, "SegmentIdsToRaggedSplits", [segment_ids]):
        ids = as_partition(segment_ids)
        count = tf.maximum(tf.reduce_max(ids), -1) + 1 if num_segments is None else tf.cast(num_segments, ids.dtype)
        return tf.searchsorted(ids, tf.range(count + 1), out_type=tf.as_dtype(out_type or ids.dtype))
