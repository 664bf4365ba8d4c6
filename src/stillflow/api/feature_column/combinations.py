"""Categorical columns made from more than one feature: weighted ids, and crosses."""

from __future__ import annotations

import functools
import math
from collections import namedtuple
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.feature_column.builtin import BuiltinCategorical, check_count, check_numeric
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.cache import without_blanks
from stillflow.api.feature_column.categorical import HashedCategoricalColumn
from stillflow.api.feature_column.direct import PaddedIds, is_dense_matrix, padded_ids
from stillflow.api.feature_column.interfaces import Column, IdWeightPair, is_categorical, parsing_spec
from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor

if TYPE_CHECKING:
    from stillflow.api.feature_column.state import StateManager

_WeightedFields = namedtuple("_WeightedFields", "categorical_column weight_feature_key dtype")


class WeightedCategoricalColumn(BuiltinCategorical, _WeightedFields):
    """What `weighted_categorical_column` gives."""

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def parents(self) -> list[Any]:
        return [self.categorical_column, self.weight_feature_key]

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        if self.weight_feature_key in (spec := parsing_spec(self.categorical_column)):
            raise ValueError(f"The feature {self.weight_feature_key!r} cannot be both the values and their weights.")
        return spec | {self.weight_feature_key: tf.VarLenFeature(self.dtype)}

    def transform_feature(
        self, transformation_cache: Cache, state_manager: StateManager | None
    ) -> tuple[SparseTensor, SparseTensor]:
        weights = transformation_cache.get(self.weight_feature_key, state_manager)
        if weights.dtype.base_dtype != self.dtype:
            raise ValueError(
                f"The weights {self.weight_feature_key!r} are {weights.dtype.name}, not {self.dtype.name}."
            )
        weights = without_blanks(weights, 0.0)
        weights = weights if weights.dtype.is_floating else tf.cast(weights, tf.float32)
        return transformation_cache.get(self.categorical_column, state_manager), weights

    def get_sparse_tensors(self, transformation_cache: Cache, state_manager: StateManager | None) -> IdWeightPair:
        return IdWeightPair(*transformation_cache.get(self, state_manager))


class CrossedColumn(BuiltinCategorical, namedtuple("CrossedColumn", "keys hash_bucket_size hash_key")):
    """What `crossed_column` gives."""

    def _factors(self) -> Iterator[Any]:
        for key in self.keys:
            yield from key._factors() if isinstance(key, CrossedColumn) else [key]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(each if isinstance(each, str) else each.name for each in self._factors()))

    @property
    def parents(self) -> list[Any]:
        return list(self.keys)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {}
        for key in self.keys:
            spec |= {key: tf.VarLenFeature(tf.string)} if isinstance(key, str) else parsing_spec(key)
        return spec

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _values(self, cache: Cache, state_manager: Any) -> Iterator[Any]:
        for factor in self._factors():
            values, weights = (
                (cache.get(factor), None) if isinstance(factor, str) else cache.ids_and_weights(factor, state_manager)
            )
            if weights is not None:
                raise ValueError(f"A cross cannot use weights; cross the column that {factor.name!r} is made from.")
            yield values

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> SparseTensor:
        inputs = list(self._values(transformation_cache, state_manager))
        return tf.sparse.cross_hashed(inputs, self.hash_bucket_size, self.hash_key)

    def _padded_ids(self, cache: Cache) -> PaddedIds | None:
        factors = list(self._factors())
        columns: list[Any] = [padded_ids(cache, each) for each in factors if not isinstance(each, str)]
        features = [cache.get(each) for each in factors if isinstance(each, str)]
        if not (all(columns) and all(map(is_dense_matrix, features))):
            return None
        # A cross hashes its sparse inputs first, as which the columns would come.
        inputs = [each.ids for each in columns] + features
        width = math.prod(each.shape[1].value for each in inputs)
        masks = [each.present for each in columns if each.present is not None]
        if masks and width > 1:
            return None
        ids = tf.reshape(tf.sparse.cross_hashed(inputs, self.hash_bucket_size, self.hash_key).values, [-1, width])
        if not masks:
            return PaddedIds(ids, None)
        present = functools.reduce(tf.logical_and, masks)
        return PaddedIds(tf.where_v2(present, ids, tf.constant(-1, tf.int64)), present)


def weighted_categorical_column(
    categorical_column: Column, weight_feature_key: str, dtype: dtypes.DType = dtypes.float32
) -> WeightedCategoricalColumn:
    """Gives each id the weight that another feature has at the same place."""
    check_numeric(f"The weights {weight_feature_key!r}", dtype)
    return WeightedCategoricalColumn(categorical_column, weight_feature_key, dtype)


def crossed_column(keys: Sequence[str | Column], hash_bucket_size: int, hash_key: int | None = None) -> CrossedColumn:
    """An id for each combination of the values of several features or categorical columns."""
    check_count("hash_bucket_size", hash_bucket_size)
    if len(keys or ()) < 2:
        raise ValueError(f"A cross needs two keys or more, not {keys!r}.")
    for key in keys:
        if isinstance(key, HashedCategoricalColumn):
            raise ValueError(f"Hashing twice only adds collisions; cross the feature's key, {key.key!r}, instead.")
        if not isinstance(key, str) and not is_categorical(key):
            raise ValueError(f"A cross takes the keys of features and categorical columns, not {key!r}.")
    return CrossedColumn(tuple(keys), hash_bucket_size, hash_key)
