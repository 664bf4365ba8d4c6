"""The feature columns of `tf.contrib.layers`: those of `tf.feature_column`, with older arguments and defaults."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from stillflow.api.feature_column import categorical, combinations, encodings, numeric
from stillflow.api.feature_column.builtin import check_count
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.dense_input import make_parse_example_spec
from stillflow.api.feature_column.interfaces import Column, bucket_count, is_categorical
from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.dtypes import DType
from stillflow.core.tensor import Tensor

Made = TypeVar("Made", bound=Column)

SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY = 0xDECAFCAFFE
_GOLDEN_RATIO = 0x9E3779B97F4A7800 - 2**64


def _older(column: Made, kind: str, **more: Any) -> Made:
    """Marks a column as one of these. They line up by `kind`, and then by what they are made from."""
    source = column[0]  # type: ignore[index]
    inner = getattr(source, "older_order", (column.name,))
    vars(column).update(more, older_order=(kind, *inner), column_name=column.name)
    if is_categorical(column):
        vars(column)["length"] = bucket_count(column)
    return column


def are_older(columns: Iterable[Column]) -> bool:
    """Whether all of them come from this module."""
    return all(hasattr(column, "older_order") for column in columns)


def real_valued_column(
    column_name: str,
    dimension: int = 1,
    default_value: Any = None,
    dtype: DType = dtypes.float32,
    normalizer: numeric.Normalizer = None,
) -> numeric.NumericColumn:
    """A feature of `dimension` numbers."""
    column = numeric.numeric_column(column_name, dimension, default_value, dtype, normalizer)
    return _older(column, "RealValued", dimension=dimension)


def bucketized_column(source_column: numeric.NumericColumn, boundaries: Sequence[float]) -> numeric.BucketizedColumn:
    """The range that each number falls into."""
    return _older(numeric.bucketized_column(source_column, list(dict.fromkeys(boundaries))), "Bucketized")


class _RemainderColumn(categorical.KeyedColumn, namedtuple("_RemainderColumn", "key bucket_size dtype")):
    @property
    def num_buckets(self) -> int:
        return self.bucket_size

    def _ids(self, values: Tensor, cache: Cache) -> Tensor:
        return tf.cast(values, tf.int64) % self.bucket_size


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: DType = dtypes.int64
) -> Column:
    """Integers as ids, modulo `bucket_size`."""
    check_count("bucket_size", bucket_size)
    return _older(_RemainderColumn(column_name, bucket_size, dtype), "SparseIntegerized", combiner=combiner)


def sparse_column_with_hash_bucket(
    column_name: str, hash_bucket_size: int, combiner: str = "sum", dtype: DType = dtypes.string, hash_keys: None = None
) -> Column:
    """Ids by hashing."""
    if hash_keys is not None:
        raise NotImplementedError("hash_keys is not supported; hash the feature with string_to_hash_bucket_strong.")
    column = categorical.categorical_column_with_hash_bucket(column_name, int(hash_bucket_size), dtype)
    return _older(column, "SparseHashed", combiner=combiner)


def sparse_column_with_keys(
    column_name: str, keys: Iterable[Any], default_value: int = -1, combiner: str = "sum", dtype: DType = dtypes.string
) -> Column:
    """Ids by place in a list."""
    column = categorical.categorical_column_with_vocabulary_list(column_name, list(keys), dtype, default_value)
    return _older(column, "SparseKeys", combiner=combiner)


def sparse_column_with_vocabulary_file(
    column_name: str,
    vocabulary_file: str,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    combiner: str = "sum",
    dtype: DType = dtypes.string,
) -> Column:
    """Ids by line number."""
    column = categorical.categorical_column_with_vocabulary_file(
        column_name, vocabulary_file, vocab_size, num_oov_buckets, None if num_oov_buckets else default_value, dtype
    )
    return _older(column, "SparseVocabulary", combiner=combiner)


def weighted_sparse_column(sparse_id_column: Column, weight_column_name: str, dtype: DType = dtypes.float32) -> Column:
    """Gives each id the weight that another feature has at the same place."""
    column = combinations.weighted_categorical_column(sparse_id_column, weight_column_name, dtype)
    return _older(column, "Weighted", combiner=getattr(sparse_id_column, "combiner", "sum"))


class _CrossedColumn(combinations.CrossedColumn):
    """It crosses the features themselves that sparse columns read, and not their ids."""

    @property
    def name(self) -> str:
        return "_X_".join(column.name for column in self.keys)

    def _factors(self) -> Iterator[Any]:
        return (each.key if isinstance(each, categorical.KeyedColumn) else each for each in super()._factors())


def _padded_codes(values: Tensor | SparseTensor) -> tuple[Tensor, Tensor]:
    """A matrix of the integers, or of the strings' fingerprints, and where it has any."""
    if isinstance(values, SparseTensor):
        parts = _padded_codes(values.values)
        codes, present = (tf.scatter_nd(values.indices, tf.cast(x, tf.int64), values.dense_shape) for x in parts)
        return codes, present > 0
    if values.dtype == tf.string:
        prints = tf.bitcast(tf.fingerprint(tf.reshape(values, [-1])), tf.int64)
        values = tf.reshape(prints, tf.shape(values))
    return tf.cast(values, tf.int64), tf.ones_like(values, tf.bool)


class _FirstCrossedColumn(_CrossedColumn):
    """A cross without a hash key, which mixes values in the way that TensorFlow first did."""

    def _padded_ids(self, cache: Cache) -> None:
        return None

    def transform_feature(self, transformation_cache: Cache, state_manager: Any) -> SparseTensor:
        mixed, present = tf.constant([[SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY]], tf.int64), tf.constant([[True]])
        factors = self._values(transformation_cache, state_manager)
        for factor in sorted(factors, key=lambda each: not isinstance(each, SparseTensor)):
            (codes, given), so_far = _padded_codes(factor), mixed[..., None]
            stirred = codes[:, None] + _GOLDEN_RATIO + so_far * 1024 + so_far // 16
            mixed, present = tf.bitwise.bitwise_xor(so_far, stirred), present[..., None] & given[:, None]
            sizes = tf.shape(mixed)
            mixed, present = (tf.reshape(each, [sizes[0], sizes[1] * sizes[2]]) for each in (mixed, present))
        count, places = self.hash_bucket_size, tf.where(present)
        # The remainder of the bits as an integer without a sign.
        buckets = (mixed % count + tf.cast(mixed < 0, tf.int64) * (2**64 % count)) % count
        return SparseTensor(places, tf.gather_nd(buckets, places), tf.shape(buckets, out_type=tf.int64))


def crossed_column(
    columns: Iterable[Column],
    hash_bucket_size: int,
    combiner: str = "sum",
    ckpt_to_load_from: None = None,
    tensor_name_in_ckpt: None = None,
    hash_key: int | None = None,
) -> Column:
    """An id for each combination of the ids of several columns."""
    if ckpt_to_load_from or tensor_name_in_ckpt:
        raise NotImplementedError("A cross cannot load its own weights; use tf.train.init_from_checkpoint.")
    factors = tuple(sorted(columns, key=lambda column: column.name))
    if len(factors) < 2 or not all(map(is_categorical, factors)):
        raise TypeError(f"A cross needs two or more sparse, bucketized or crossed columns, not {factors}.")
    check_count("hash_bucket_size", hash_bucket_size)
    kind = _CrossedColumn if hash_key else _FirstCrossedColumn
    return _older(kind(factors, int(hash_bucket_size), hash_key), "Crossed", combiner=combiner)


class _OneHotColumn(encodings.IndicatorColumn):
    _suffix = "_one_hot"


def one_hot_column(sparse_id_column: Column) -> Column:
    """A vector that counts each id."""
    return _older(_OneHotColumn(sparse_id_column), "OneHot")


class _EmbeddingColumn(encodings.EmbeddingColumn):
    _table_name = "weights"


def embedding_column(
    sparse_id_column: Column,
    dimension: int,
    combiner: str = "mean",
    initializer: encodings.Initializer | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> Column:
    """A learned vector for each id. The more ids there are, the smaller the vectors start."""
    initializer = initializer or tf.truncated_normal_initializer(0.0, 1 / math.sqrt(bucket_count(sparse_id_column)))
    column = encodings.embedding_column(
        sparse_id_column, dimension, combiner, initializer, ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable
    )
    return _older(_EmbeddingColumn(*column), "Embedding")


def infer_real_valued_columns(features: Tensor | Mapping[str, Tensor]) -> list[numeric.NumericColumn]:
    """A column for each tensor of numbers. A lone tensor has the key ""."""
    named = features if isinstance(features, Mapping) else {"": features}
    return [
        real_valued_column(key, each.shape[1:].num_elements() or 1, None, each.dtype) for key, each in named.items()
    ]


def create_feature_spec_for_parsing(feature_columns: Iterable[Column] | Mapping[Any, Column]) -> dict[str, Any]:
    """The `features` argument of `tf.parse_example` that these columns need."""
    return make_parse_example_spec(
        feature_columns.values() if isinstance(feature_columns, Mapping) else feature_columns
    )
