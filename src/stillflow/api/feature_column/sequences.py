"""Columns in which each example is a sequence."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.feature_column import categorical
from stillflow.api.feature_column.builtin import BuiltinCategorical, BuiltinSequence
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.interfaces import FeatureColumn, IdWeightPair, TensorSequenceLengthPair
from stillflow.api.feature_column.numeric import Normalizer, checked_shape
from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.feature_column.state import StateManager


def sequence_length_from_sparse_tensor(sp_tensor: SparseTensor, num_elements: int = 1) -> Tensor:
    """How far each row's entries reach, in steps of `num_elements`."""
    with tf.name_scope("sequence_length") as scope:
        rows, places = sp_tensor.indices[:, 0], sp_tensor.indices[:, 1]
        lengths = tf.cast(tf.ceil(tf.segment_max(places + tf.ones_like(places), rows) / num_elements), tf.int64)
        # Empty rows at the end have no segment.
        uncounted = tf.shape(sp_tensor)[:1] - tf.shape(lengths)[:1]
        return tf.concat([lengths, tf.zeros(uncounted, tf.int64)], 0, scope)


class SequenceCategoricalColumn(BuiltinCategorical, namedtuple("SequenceCategoricalColumn", "categorical_column")):
    """A categorical column whose second axis is time."""

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> Any:
        if isinstance(self.categorical_column, FeatureColumn):
            return self.categorical_column.transform_feature(transformation_cache, state_manager)
        return self.categorical_column._transform_feature(transformation_cache)

    def get_sparse_tensors(self, transformation_cache: Cache, state_manager: StateManager | None) -> IdWeightPair:
        ids, weights = transformation_cache.ids_and_weights(self.categorical_column, state_manager)
        sizes = tf.shape(ids)
        by_step = [sizes[0], sizes[1], tf.reduce_prod(sizes[2:])]
        ids = tf.sparse_reshape(ids, by_step)
        return IdWeightPair(ids, None if weights is None else tf.sparse_reshape(weights, by_step))


_NumericFields = namedtuple("_NumericFields", "key shape default_value dtype normalizer_fn")


class SequenceNumericColumn(BuiltinSequence, _NumericFields):
    """What `sequence_numeric_column` gives."""

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: tf.VarLenFeature(self.dtype)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> SparseTensor:
        values = transformation_cache.get(self.key, state_manager)
        return self.normalizer_fn(values) if self.normalizer_fn else values

    def get_sequence_dense_tensor(
        self, transformation_cache: Cache, state_manager: StateManager | None
    ) -> TensorSequenceLengthPair:
        values = transformation_cache.get(self, state_manager)
        padded = tf.sparse_tensor_to_dense(values, self.default_value)
        steps = tf.reshape(padded, tf.concat([tf.shape(padded)[:1], [-1], self.variable_shape], 0))
        # A matrix has each step's numbers side by side.
        per_step = self.variable_shape.num_elements() if values.shape.ndims == 2 else 1
        return TensorSequenceLengthPair(steps, sequence_length_from_sparse_tensor(values, per_step or 1))


def sequence_numeric_column(
    key: str,
    shape: int | Sequence[int] = (1,),
    default_value: float = 0.0,
    dtype: DType = dtypes.float32,
    normalizer_fn: Normalizer = None,
) -> SequenceNumericColumn:
    """Sequences of numbers from a sparse feature, padded with `default_value`."""
    return SequenceNumericColumn(
        key, checked_shape(key, shape, dtype, normalizer_fn), default_value, dtype, normalizer_fn
    )


def sequence_categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> SequenceCategoricalColumn:
    """Sequences of integers that are ids already."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_identity(**locals()))


def sequence_categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DType = dtypes.string
) -> SequenceCategoricalColumn:
    """Sequences of ids by hashing."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_hash_bucket(**locals()))


def sequence_categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: DType = dtypes.string,
) -> SequenceCategoricalColumn:
    """Sequences of ids by line number."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_vocabulary_file(**locals()))


def sequence_categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Collection[Any],
    dtype: DType | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> SequenceCategoricalColumn:
    """Sequences of ids by place in a list."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_vocabulary_list(**locals()))


def concatenate_context_input(context_input: Tensor, sequence_input: Tensor) -> Tensor:
    """Appends each example's context to every step of its sequence."""
    for tensor in (sequence_input, context_input):
        tf.assert_type(tensor, tf.float32)
    with tf.control_dependencies([tf.assert_rank(sequence_input, 3), tf.assert_rank(context_input, 2)]):
        repeated = tf.tile(context_input[:, None], [1, tf.shape(sequence_input)[1], 1])
    return tf.concat([sequence_input, repeated], 2)
