"""Lookups in a few ops that compile, in place of TensorFlow's long chains of sparse ops that do not.

TensorFlow's ops are still built, since programs fetch them by name and later seeds count them, but nothing runs them.
Where the ids are to be weighted, or have more axes than two, they are used as they are.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.interfaces import Column, IdWeightPair
from stillflow.api.public import tf
from stillflow.api.random import seeds
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor


class PaddedIds(NamedTuple):
    """The ids of a dense feature as a matrix, in which -1 stands for a blank or for an unknown value."""

    ids: Tensor
    # Where the feature is not blank, if it can be. A cross leaves out blanks, but not unknown values.
    present: Tensor | None


@contextmanager
def _beside_tensorflows() -> Iterator[None]:
    with seeds.uncounted(), tf.name_scope("direct"):
        yield


def is_dense_matrix(feature: Tensor | SparseTensor) -> bool:
    """Whether a feature has a fixed number of values for each example, in one row."""
    return isinstance(feature, Tensor) and feature.shape.ndims == 2 and bool(feature.shape[1].value)


def padded_ids(cache: Cache, column: Column) -> PaddedIds | None:
    """A column's ids, if it can give them padded."""
    if column not in cache.padded:
        # A program's subclass may transform in its own way, and a program may supply the result itself.
        is_plain = type(column).__module__.startswith("stillflow.") and not cache.was_given(column)
        cache.padded[column] = column._padded_ids(cache) if is_plain and hasattr(column, "_padded_ids") else None
    return cache.padded[column]


def _standing_for(original: Tensor, result: Tensor) -> Tensor:
    """What later ops build depends on static shapes, so no more may be known of it."""
    return result if result.extents == original.extents else tf.placeholder_with_default(result, original.shape)


def _combined(totals: Tensor, counts: Tensor, combiner: str) -> Tensor:
    if combiner == "sum":
        return totals
    divisors = tf.maximum(tf.cast(counts, totals.dtype), 1)
    return totals / (tf.sqrt(divisors) if combiner == "sqrtn" else divisors)


def _rows(table: Any, ids: Tensor, max_norm: float | None) -> Tensor:
    return tf.nn.embedding_lookup(table, ids, "div", max_norm=max_norm)


# An optimizer updates the rows that were looked up, even with a gradient of zero. So the lookups below stand in for a
# missing id with one that TensorFlow also reads: 0 if an example has no id at all, and otherwise one that is in use.


def _padded_lookup(padded: PaddedIds, table: Any, combiner: str, max_norm: float | None) -> Tensor:
    ids, width = padded.ids, padded.ids.shape[1].value
    if width == 1:
        ids = tf.reshape(ids, [-1])
        if padded.present is None:
            return _rows(table, ids, max_norm)
        rows = _rows(table, tf.maximum(ids, 0), max_norm)
        return tf.where(ids >= 0, rows, tf.zeros_like(rows))
    known = ids >= 0
    rows = _rows(table, tf.where_v2(known, ids, tf.maximum(tf.reduce_max(ids, 1, keepdims=True), 0)), max_norm)
    totals = tf.reduce_sum(tf.where_v2(known[..., None], rows, tf.zeros([], rows.dtype)), 1)
    return _combined(totals, tf.count_nonzero(known, 1, keepdims=True), combiner)


def _sparse_lookup(sparse: SparseTensor, table: Any, combiner: str, max_norm: float | None) -> Tensor:
    # The entry that is added reads row 0 for the examples without entries.
    ids, owners = tf.concat([sparse.values, [-1]], 0), tf.concat([sparse.indices[:, 0], [0]], 0)
    known, example_count = ids >= 0, sparse.dense_shape[0]
    owners = tf.where_v2(known, owners, tf.constant(-1, tf.int64))
    counts = tf.unsorted_segment_sum(tf.ones_like(owners), owners, example_count)
    stand_in = tf.maximum(tf.reduce_max(ids), 0) * tf.cast(tf.reduce_all(counts > 0), ids.dtype)
    rows = _rows(table, tf.where_v2(known, ids, stand_in), max_norm)
    return _combined(tf.unsorted_segment_sum(rows, owners, example_count), counts[:, None], combiner)


def lookup(
    original: Tensor,
    cache: Cache,
    column: Column,
    pair: IdWeightPair,
    table: Any,
    combiner: str,
    max_norm: float | None = None,
) -> Tensor:
    """The values of `original`, which combines the rows of `table` for each example's ids."""
    if pair.weight_tensor is not None or original.shape.ndims != 2:
        return original
    with _beside_tensorflows():
        if padded := padded_ids(cache, column):
            return _standing_for(original, _padded_lookup(padded, table, combiner or "mean", max_norm))
        return _standing_for(original, _sparse_lookup(pair.id_tensor, table, combiner or "mean", max_norm))


def counts(original: Tensor, cache: Cache, column: Column, bucket_count: int) -> Tensor:
    """The values of `original`, which counts each example's ids."""
    with _beside_tensorflows():
        padded = padded_ids(cache, column)
        return _standing_for(original, tf.reduce_sum(tf.one_hot(padded.ids, bucket_count), 1)) if padded else original
