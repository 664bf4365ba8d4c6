"""Columns that turn ids into vectors: embeddings and indicators."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.feature_column import direct, interfaces
from stillflow.api.feature_column.builtin import BuiltinDense, BuiltinSequence, check_count
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.combinations import WeightedCategoricalColumn
from stillflow.api.feature_column.interfaces import Column, IdWeightPair, TensorSequenceLengthPair, bucket_count
from stillflow.api.feature_column.sequences import SequenceCategoricalColumn, sequence_length_from_sparse_tensor
from stillflow.api.feature_column.state import StateManager
from stillflow.api.public import tf
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

Initializer = Callable[..., Tensor]
_EmbeddingFields = namedtuple(
    "_EmbeddingFields",
    "categorical_column dimension combiner initializer ckpt_to_load_from tensor_name_in_ckpt max_norm trainable",
)
_SharedFields = namedtuple(
    "_SharedFields",
    "categorical_column dimension combiner initializer shared_embedding_collection_name ckpt_to_load_from "
    "tensor_name_in_ckpt max_norm trainable",
)


class _Encoding(BuiltinDense, BuiltinSequence):
    """It gives a vector for each example or, over a sequence column, for each step."""

    def _vectors(self, cache: Cache, state: Any) -> tuple[Tensor, IdWeightPair | None]:
        """With the ids, if those are at hand."""
        raise self._lacks("_vectors")

    def get_dense_tensor(self, transformation_cache: Cache, state_manager: StateManager | None) -> Tensor:
        if isinstance(self[0], SequenceCategoricalColumn):
            raise ValueError(f"{self.name!r} is a sequence column; use SequenceFeatures or sequence_input_layer.")
        return self._vectors(transformation_cache, state_manager)[0]

    def get_sequence_dense_tensor(
        self, transformation_cache: Cache, state_manager: StateManager | None
    ) -> TensorSequenceLengthPair:
        if not isinstance(self[0], SequenceCategoricalColumn):
            raise ValueError(f"{self.name!r} has no steps; make it from a sequence_categorical_column_with_* instead.")
        vectors, pair = self._vectors(transformation_cache, state_manager)
        ids, _ = pair or transformation_cache.ids_and_weights(self[0], state_manager)
        return TensorSequenceLengthPair(vectors, sequence_length_from_sparse_tensor(ids))


class IndicatorColumn(_Encoding, namedtuple("IndicatorColumn", "categorical_column")):
    """What `indicator_column` gives."""

    _suffix = "_indicator"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([1, bucket_count(self.categorical_column)])

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> Tensor:
        ids, weights = transformation_cache.ids_and_weights(self.categorical_column, state_manager)
        count = bucket_count(self.categorical_column)
        if weights is None:
            counted = tf.reduce_sum(tf.one_hot(tf.sparse_tensor_to_dense(ids, -1), count, 1.0, 0.0), [-2])
            return direct.counts(counted, transformation_cache, self.categorical_column, count)
        placed = tf.sparse_merge(ids, weights, count)
        # The slice drops unknown values, whose id is -1, and scattering adds up the weights of a repeated one.
        placed = tf.sparse_slice(placed, [0, 0], placed.dense_shape)
        return tf.scatter_nd(placed.indices, placed.values, placed.dense_shape)

    def _vectors(self, cache: Cache, state: Any) -> tuple[Tensor, None]:
        return cache.get(self, state), None


class _Embedding(_Encoding):
    categorical_column: Column
    dimension: int
    combiner: str
    initializer: Initializer
    ckpt_to_load_from: str | None
    tensor_name_in_ckpt: str | None
    max_norm: float | None
    trainable: bool
    _table_name = "embedding_weights"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> Any:
        return transformation_cache.get(self.categorical_column, state_manager)

    def create_state(self, state_manager: StateManager) -> None:
        shape = bucket_count(self.categorical_column), self.dimension
        state_manager.create_variable(
            self, self._table_name, shape, tf.float32, self.trainable, initializer=self.initializer
        )

    def _table(self, state: StateManager) -> Any:
        return state.get_variable(self, self._table_name)

    def _vectors(self, cache: Cache, state: Any) -> tuple[Tensor, IdWeightPair | None]:
        pair, table = cache.ids_and_weights(self.categorical_column, state), self._table(state)
        if self.ckpt_to_load_from is not None:
            tf.train.init_from_checkpoint(self.ckpt_to_load_from, {self.tensor_name_in_ckpt: table})
        name = f"{self.name}_weights"
        vectors = tf.nn.safe_embedding_lookup_sparse(table, *pair, self.combiner, name=name, max_norm=self.max_norm)
        return direct.lookup(vectors, cache, self.categorical_column, pair, table, self.combiner, self.max_norm), pair


class EmbeddingColumn(_Embedding, _EmbeddingFields):
    """What `embedding_column` gives."""

    _suffix = "_embedding"


class SharedEmbeddingColumn(_Embedding, _SharedFields):
    """One of what `shared_embedding_columns` gives. The first to be used in a graph makes the table."""

    _suffix = "_shared_embedding"

    @property
    def _is_v2_column(self) -> bool:
        # This decides when an estimator makes its variables, and so their seeds.
        return False

    @property
    def _var_scope_name(self) -> str:
        return self.shared_embedding_collection_name

    def create_state(self, state_manager: StateManager) -> None:
        made = tf.get_collection(self.shared_embedding_collection_name)
        shape = bucket_count(self.categorical_column), self.dimension
        if not made:
            super().create_state(state_manager)
            tf.add_to_collection(
                self.shared_embedding_collection_name, state_manager.get_variable(self, self._table_name)
            )
        elif len(made) > 1 or made[0].get_shape() != shape:
            raise ValueError(
                f"The collection {self.shared_embedding_collection_name!r} holds {made}, not one table of the shape "
                f"{shape}; give these columns another shared_embedding_collection_name."
            )
        else:
            state_manager.add_variable(self, made[0], self._table_name)

    def _vectors(self, cache: Cache, state: Any) -> tuple[Tensor, None]:
        with tf.name_scope(self.name):
            return super()._vectors(cache, state)[0], None


class LayerSharedEmbeddingColumn(SharedEmbeddingColumn):
    """One of what `shared_embeddings` gives. The table belongs to no layer, and has the name of its collection."""

    @property
    def _is_v2_column(self) -> bool:
        return True

    def create_state(self, state_manager: StateManager) -> None:
        pass

    def _table(self, state: StateManager) -> Any:
        if not (made := tf.get_collection_ref(name := self.shared_embedding_collection_name)):
            shape = bucket_count(self.categorical_column), self.dimension
            made.append(tf.get_variable(name, shape, tf.float32, self.initializer, trainable=self.trainable))
        return made[0]


def indicator_column(categorical_column: Column) -> IndicatorColumn:
    """A vector that counts each id, or adds up its weights."""
    return IndicatorColumn(categorical_column)


def embedding_column(
    categorical_column: Column,
    dimension: int,
    combiner: str = "mean",
    initializer: Initializer | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> EmbeddingColumn:
    """A learned vector for each id. An example's are combined by "mean", "sqrtn" or "sum"."""
    check_count("dimension", dimension)
    if (ckpt_to_load_from is None) != (tensor_name_in_ckpt is None):
        raise ValueError("Give both ckpt_to_load_from and tensor_name_in_ckpt, or neither.")
    if initializer is None:
        initializer = tf.truncated_normal_initializer(0.0, 1 / math.sqrt(dimension))
    if not callable(initializer):
        raise ValueError(f"initializer must be callable, not {initializer!r}; use tf.constant_initializer for values.")
    source = ckpt_to_load_from, tensor_name_in_ckpt
    return EmbeddingColumn(categorical_column, dimension, combiner, initializer, *source, max_norm, trainable)


def shared_embedding_columns(
    categorical_columns: Sequence[Column],
    dimension: int,
    combiner: str = "mean",
    initializer: Initializer | None = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> list[SharedEmbeddingColumn]:
    """An embedding column for each of several columns that have the same ids, all with one table."""
    plain = [each[0] if isinstance(each, WeightedCategoricalColumn) else each for each in categorical_columns]
    if not all(map(interfaces.is_categorical, plain)) or len({(type(x), bucket_count(x)) for x in plain}) != 1:
        raise ValueError(f"Only categorical columns of one kind and size can share an embedding, not {plain}.")
    source = ckpt_to_load_from, tensor_name_in_ckpt
    settings = embedding_column(plain[0], dimension, combiner, initializer, *source, max_norm, trainable)._asdict()
    joined = "_".join([*sorted(each.name for each in categorical_columns), "shared_embedding"])
    settings["shared_embedding_collection_name"] = shared_embedding_collection_name or joined
    return [SharedEmbeddingColumn(**settings | {"categorical_column": each}) for each in categorical_columns]


def shared_embeddings(*args: Any, **kwargs: Any) -> list[LayerSharedEmbeddingColumn]:
    """`shared_embedding_columns` as TensorFlow 2 has it, for Keras layers."""
    return [LayerSharedEmbeddingColumn(*each) for each in shared_embedding_columns(*args, **kwargs)]
