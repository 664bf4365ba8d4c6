"""The features of one batch, with each column's transformation built only once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.feature_column.interfaces import Column, FeatureColumn, IdWeightPair, ScopedColumn
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.feature_column.state import StateManager

Features = Mapping[Any, Any]


def _with_last_axis(vector: Tensor | SparseTensor) -> Tensor | SparseTensor:
    if isinstance(vector, SparseTensor):
        return tf.sparse_reshape(vector, [tf.shape(vector)[0], 1])
    return tf.expand_dims(vector, -1)


def _as_rows(key: Any, value: Any) -> Tensor | SparseTensor:
    """A feature of rank 2 or more, whose first axis is the batch."""
    feature = tf.convert_to_tensor_or_sparse_tensor(value)
    rank, complaint = (
        feature.shape.ndims,
        f"The feature {key!r} is a scalar, but needs a batch axis; batch the dataset.",
    )
    if rank is None:
        with tf.control_dependencies([tf.assert_positive(tf.rank(feature), message=complaint)]):
            return tf.cond(tf.equal(1, tf.rank(feature)), lambda: _with_last_axis(feature), lambda: feature)
    if not rank:
        raise ValueError(complaint)
    return _with_last_axis(feature) if rank == 1 else feature


class FeatureTransformationCache:
    """Gives raw features by their keys, and transformed ones by their columns."""

    def __init__(self, features: Features) -> None:
        if not isinstance(features, Mapping):
            raise ValueError(f"features must be a dict from keys to tensors, not {features!r}.")
        self._features = dict(features)
        self._feature_tensors: dict[Any, Any] = {}
        # By column: its vocabulary's table, and its ids as `direct` takes them.
        self.tables: dict[Column, Any] = {}
        self.padded: dict[Column, Any] = {}

    def _speaks_older(self, column: Column) -> bool:
        return not isinstance(column, FeatureColumn)

    def _compute(self, key: Any, state_manager: Any) -> Any:
        if key in self._features:
            return _as_rows(key, self._features[key])
        if isinstance(key, str):
            raise ValueError(f"There is no feature {key!r}; the input has {sorted(map(str, self._features))}.")
        if not isinstance(key, Column):
            raise TypeError(f"A key must be a string or a feature column, not {key!r}.")
        column: Any = key
        if self._speaks_older(column):
            return column._transform_feature(self)
        return column.transform_feature(self, state_manager)

    def get(self, key: Any, state_manager: StateManager | None = None) -> Any:
        """The tensor for a feature's key or for a column."""
        if key not in self._feature_tensors:
            if (computed := self._compute(key, state_manager)) is None:
                raise ValueError(f"The transformation of the column {key.name!r} returned None.")
            self._feature_tensors[key] = computed
        return self._feature_tensors[key]

    def was_given(self, key: Any) -> bool:
        """Whether the features themselves have this key or column."""
        return key in self._features

    def ids_and_weights(self, column: Any, state_manager: StateManager | None) -> IdWeightPair:
        """What a categorical column gives."""
        if self._speaks_older(column):
            return column._get_sparse_tensors(self)
        return column.get_sparse_tensors(self, state_manager)


class LazyBuilder(FeatureTransformationCache):
    """The cache of `input_layer` and `linear_model`, which ask a column of both protocols by the older."""

    def _speaks_older(self, column: Column) -> bool:
        return isinstance(column, ScopedColumn)


def blank_of(feature: Tensor) -> Any:
    """What stands for no value in a dense feature."""
    return "" if feature.dtype == tf.string else -1 if feature.dtype.is_integer else feature.dtype.numpy.type()


def without_blanks(feature: Tensor | SparseTensor, blank: Any = None) -> SparseTensor:
    """A dense feature as a sparse one that leaves out the blanks."""
    if isinstance(feature, SparseTensor):
        return feature
    blank = blank_of(feature) if blank is None else blank
    with tf.name_scope("to_sparse_input"):
        present = tf.where(tf.not_equal(feature, tf.cast(blank, feature.dtype, "ignore_value")), name="indices")
        values = tf.gather_nd(feature, present, "values")
        return SparseTensor(present, values, tf.shape(feature, "dense_shape", tf.int64))
