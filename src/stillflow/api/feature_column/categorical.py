"""Columns that turn words or integers into ids."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.feature_column.builtin import BuiltinCategorical, check_count, check_key
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.cache import blank_of, without_blanks
from stillflow.api.feature_column.direct import PaddedIds, is_dense_matrix
from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.dtypes import DType
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.feature_column.state import StateManager


def _check_discrete(key: str, dtype: DType) -> None:
    check_key(key)
    if dtype != tf.string and not dtype.is_integer:
        raise ValueError(f"The categorical column {key!r} takes strings or integers, not {dtype.name}.")


class KeyedColumn(BuiltinCategorical):
    """A column that gives each value of one feature an id. Empty strings and -1 are no values."""

    key: str
    dtype: DType

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: tf.VarLenFeature(self.dtype)}

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> SparseTensor:
        feature = without_blanks(transformation_cache.get(self.key, state_manager))
        _check_discrete(self.key, feature.dtype)
        if feature.dtype.is_integer != self.dtype.is_integer:
            raise ValueError(
                f"The column {self.key!r} is for {self.dtype.name}, but its feature is {feature.dtype.name}."
            )
        ids = self._ids(feature.values, transformation_cache)
        if state_manager is not None and self in transformation_cache.tables:
            state_manager.add_resource(self, f"{self.key}_lookup", transformation_cache.tables[self])
        return SparseTensor(feature.indices, ids, feature.dense_shape)

    def _ids(self, values: Tensor, cache: Cache) -> Tensor:
        raise self._lacks("_ids")

    def _ids_among_blanks(self, values: Tensor, present: Tensor, cache: Cache) -> Tensor:
        return tf.where_v2(present, self._ids(values, cache), tf.constant(-1, tf.int64))

    def _padded_ids(self, cache: Cache) -> PaddedIds | None:
        if not is_dense_matrix(values := cache.get(self.key)):
            return None
        present = tf.not_equal(values, tf.cast(blank_of(values), values.dtype))
        return PaddedIds(self._ids_among_blanks(values, present, cache), present)


class HashedCategoricalColumn(KeyedColumn, namedtuple("HashedCategoricalColumn", "key hash_bucket_size dtype")):
    """What `categorical_column_with_hash_bucket` gives."""

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _ids(self, values: Tensor, cache: Cache) -> Tensor:
        words = tf.as_string(values) if values.dtype.is_integer else values
        return tf.string_to_hash_bucket_fast(words, self.hash_bucket_size, name="lookup")


class _VocabularyColumn(KeyedColumn):
    def _table(self, dtype: DType, name: str) -> Any:
        raise self._lacks("_table")

    def _ids(self, values: Tensor, cache: Cache) -> Tensor:
        words = tf.cast(values, tf.int64) if values.dtype.is_integer else values
        if self not in cache.tables:
            cache.tables[self] = self._table(words.dtype, f"{self.key}_lookup")
        return cache.tables[self].lookup(words)


_FileFields = namedtuple("_FileFields", "key vocabulary_file vocabulary_size num_oov_buckets dtype default_value")
_ListFields = namedtuple("_ListFields", "key vocabulary_list dtype default_value num_oov_buckets")


class VocabularyFileCategoricalColumn(_VocabularyColumn, _FileFields):
    """What `categorical_column_with_vocabulary_file` gives."""

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets

    def _table(self, dtype: DType, name: str) -> Any:
        return tf.contrib.lookup.index_table_from_file(
            self.vocabulary_file,
            self.num_oov_buckets,
            self.vocabulary_size,
            self.default_value,
            key_dtype=dtype,
            name=name,
        )


class VocabularyListCategoricalColumn(_VocabularyColumn, _ListFields):
    """What `categorical_column_with_vocabulary_list` gives."""

    @property
    def num_buckets(self) -> int:
        return len(self.vocabulary_list) + self.num_oov_buckets

    def _ids_among_blanks(self, values: Tensor, present: Tensor, cache: Cache) -> Tensor:
        if self.default_value == -1 and not self.num_oov_buckets and {"", b"", -1}.isdisjoint(self.vocabulary_list):
            return self._ids(values, cache)
        return super()._ids_among_blanks(values, present, cache)

    def _table(self, dtype: DType, name: str) -> Any:
        return tf.python.ops.lookup_ops.index_table_from_tensor(
            self.vocabulary_list, self.num_oov_buckets, self.default_value, dtype=dtype, name=name
        )


class IdentityCategoricalColumn(
    KeyedColumn, namedtuple("IdentityCategoricalColumn", "key number_buckets default_value")
):
    """What `categorical_column_with_identity` gives."""

    dtype = dtypes.int64

    @property
    def num_buckets(self) -> int:
        return self.number_buckets

    def _ids_among_blanks(self, values: Tensor, present: Tensor, cache: Cache) -> Tensor:
        return super()._ids_among_blanks(values * tf.cast(present, values.dtype), present, cache)

    def _ids(self, values: Tensor, cache: Cache) -> Tensor:
        ids = tf.cast(values, tf.int64, "values")
        count, zero = tf.cast(self.num_buckets, tf.int64, "num_buckets"), tf.cast(0, tf.int64, "zero")
        if self.default_value is not None:
            is_outside = tf.logical_or(ids < zero, ids >= count, "out_of_range")
            defaults = tf.fill(tf.shape(ids), tf.cast(self.default_value, tf.int64), "default_values")
            return tf.where_v2(is_outside, defaults, ids)
        rule = f"The ids of the column {self.key!r} must be from 0 to below num_buckets, unless it has a default_value."
        checks = [
            tf.assert_less(ids, count, (ids, count), message=rule, name="assert_less_than_num_buckets"),
            tf.assert_greater_equal(ids, zero, (ids,), message=rule, name="assert_greater_or_equal_0"),
        ]
        with tf.control_dependencies(checks):
            return tf.identity(ids)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DType = dtypes.string
) -> HashedCategoricalColumn:
    """Ids by hashing, which needs no vocabulary but lets values collide."""
    _check_discrete(key, dtype)
    check_count(f"The hash_bucket_size of {key!r}", hash_bucket_size)
    return HashedCategoricalColumn(key, hash_bucket_size, dtype)


def _check_unknown_words(key: str, bucket_count: int | None, has_default: bool) -> None:
    if bucket_count and (has_default or bucket_count < 0):
        raise ValueError(f"For unknown values, give {key!r} either a default_value or num_oov_buckets above 0.")


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: DType = dtypes.string,
) -> VocabularyFileCategoricalColumn:
    """Ids by line number. Unknown values are hashed into further buckets, or get `default_value`, or are dropped."""
    _check_discrete(key, dtype)
    _check_unknown_words(key, num_oov_buckets, default_value is not None)
    if not vocabulary_file or (vocabulary_size is None and not tf.gfile.Exists(vocabulary_file)):
        raise ValueError(f"The vocabulary_file of {key!r}, {vocabulary_file!r}, does not exist.")
    if vocabulary_size is None:
        with tf.gfile.GFile(vocabulary_file, "rb") as lines:
            vocabulary_size = sum(1 for _ in lines)
    check_count(f"The vocabulary_size of {key!r}", vocabulary_size)
    default = -1 if default_value is None else default_value
    return VocabularyFileCategoricalColumn(key, vocabulary_file, vocabulary_size, num_oov_buckets or 0, dtype, default)


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Collection[Any],
    dtype: DType | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyListCategoricalColumn:
    """Ids by place in a list. Unknown values are hashed into further buckets, or get `default_value`."""
    words = () if vocabulary_list is None else tuple(vocabulary_list)
    if not words or len(set(words)) < len(words):
        raise ValueError(f"The vocabulary_list of {key!r} must have at least one value, and none twice: {words!r:.300}")
    found = tf.as_dtype(np.array(words).dtype)
    for each in (found, dtype := dtype or found):
        _check_discrete(key, each)
    if dtype.is_integer != found.is_integer:
        raise ValueError(f"The column {key!r} is for {dtype.name}, but its vocabulary_list holds {found.name}.")
    _check_unknown_words(key, num_oov_buckets, default_value != -1)
    return VocabularyListCategoricalColumn(key, words, dtype, default_value, num_oov_buckets)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityCategoricalColumn:
    """Integers that are ids already. One out of range is an error, unless there is a `default_value`."""
    check_key(key)
    check_count(f"The num_buckets of {key!r}", num_buckets)
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(f"The default_value of {key!r} must be from 0 to {num_buckets - 1}, not {default_value}.")
    return IdentityCategoricalColumn(key, num_buckets, default_value)
