"""Joins dense columns into the input of a network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stillflow.api.feature_column import interfaces
from stillflow.api.feature_column.cache import Features, FeatureTransformationCache, LazyBuilder
from stillflow.api.feature_column.interfaces import Collections, Column, checked_columns
from stillflow.api.feature_column.state import StateManager, model_collections
from stillflow.api.public import tf
from stillflow.api.variables.scopes import pure_variable_scope
from stillflow.api.variables.templates import Template
from stillflow.core.tensor import Tensor

Columns = Column | Iterable[Column]
ByColumn = dict[Any, Any] | None


def check_batch_sizes(tensors: Mapping[Any, Tensor]) -> None:
    """The columns' tensors must have equally many rows, as far as that is known."""
    sizes = {column.name: each.extents[0] for column, each in tensors.items() if each.extents and each.extents[0]}
    if len(set(sizes.values())) > 1:
        raise ValueError(f"All features must have the same batch size, but the columns have {sizes} rows.")


def flat_rows(column: Column, tensor: Tensor, leading: int = 1) -> Tensor:
    """A column's tensor with one axis after the batch's, or after the batch's and time's."""
    sizes = tf.shape(tensor)
    return tf.reshape(
        tensor, [*(sizes[axis] for axis in range(leading)), interfaces.dense_shape(column).num_elements()]
    )


def _joined(parts: dict[Any, Tensor], axis: int, noted: ByColumn = None) -> Tensor:
    if noted is not None:
        noted.update(parts)
    check_batch_sizes(parts)
    return tf.concat(list(parts.values()), axis)


def _joined_sequences(parts: dict[Any, Tensor], lengths: dict[Any, Tensor]) -> tuple[Tensor, Tensor]:
    check_batch_sizes(lengths)
    length, *others = lengths.values()
    if others:
        with tf.name_scope("assert_all_equal"):
            with tf.control_dependencies([tf.assert_equal(length, other) for other in others]):
                length = tf.identity(length)
    return _joined(parts, -1), length


def create_states(name: str, columns: Iterable[Any], state: StateManager) -> None:
    """Makes the variables of each column, under `name` and the column's own."""
    for column in columns:
        with pure_variable_scope(name), pure_variable_scope(column.name):
            column.create_state(state)


def dense_features(features: Features, columns: list[Any], state: StateManager, noted: ByColumn = None) -> Tensor:
    """The input from columns of the newer protocol, whose variables exist."""
    cache, parts = FeatureTransformationCache(features), {}
    for column in columns:
        with tf.name_scope(column.name):
            parts[column] = flat_rows(column, column.get_dense_tensor(cache, state))
    return _joined(parts, -1, noted)


def sequence_features(features: Features, columns: list[Any], state: StateManager) -> tuple[Tensor, Tensor]:
    """The same for sequence columns, with the lengths."""
    cache, parts, lengths = FeatureTransformationCache(features), {}, {}
    for column in columns:
        with tf.name_scope(column.name):
            steps, lengths[column] = column.get_sequence_dense_tensor(cache, state)
            parts[column] = flat_rows(column, steps, leading=2)
    return _joined_sequences(parts, lengths)


def _input_in_this_scope(
    features: Features,
    feature_columns: Columns,
    weight_collections: Collections,
    trainable: bool,
    cols_to_vars: ByColumn,
    cols_to_output_tensors: ByColumn = None,
) -> Tensor:
    cache, collections, parts = LazyBuilder(features), model_collections(weight_collections), {}
    for column in checked_columns(feature_columns, interfaces.ScopedDenseColumn):
        with tf.variable_scope(None, column._var_scope_name) as scope:
            tensor = column._get_dense_tensor(cache, weight_collections=collections, trainable=trainable)
            parts[column] = flat_rows(column, tensor)
        if cols_to_vars is not None:
            cols_to_vars[column] = scope.global_variables()
    return _joined(parts, 1, cols_to_output_tensors)


def input_layer(
    features: Features,
    feature_columns: Columns,
    weight_collections: Collections = None,
    trainable: bool = True,
    cols_to_vars: ByColumn = None,
    cols_to_output_tensors: ByColumn = None,
) -> Tensor:
    """A float32 matrix with a row for each example: the columns side by side, in the order of their names."""
    with tf.variable_scope(None, "input_layer", list(features.values())):
        return _input_in_this_scope(**locals())


class InputLayer(Template):
    """`input_layer` as an object, whose calls share their variables."""

    def __init__(
        self,
        feature_columns: Columns,
        weight_collections: Collections = None,
        trainable: bool = True,
        cols_to_vars: ByColumn = None,
        name: str = "feature_column_input_layer",
        create_scope_now: bool = True,
    ) -> None:
        settings = feature_columns, weight_collections, trainable, cols_to_vars
        super().__init__(name, lambda features: _input_in_this_scope(features, *settings), create_scope_now)


def sequence_input_layer(
    features: Features, feature_columns: Columns, weight_collections: Collections = None, trainable: bool = True
) -> tuple[Tensor, Tensor]:
    """A padded tensor of shape [examples, steps, numbers], and each example's number of steps."""
    cache, parts, lengths = LazyBuilder(features), {}, {}
    with tf.variable_scope(None, "sequence_input_layer", list(features.values())):
        for column in checked_columns(feature_columns, interfaces.ScopedSequenceDenseColumn):
            with tf.variable_scope(None, column._var_scope_name):
                steps, lengths[column] = column._get_sequence_dense_tensor(cache, weight_collections, trainable)
                parts[column] = flat_rows(column, steps, leading=2)
        return _joined_sequences(parts, lengths)


def transform_features(
    features: Features, feature_columns: Columns, state_manager: StateManager | None = None
) -> dict[Any, Any]:
    """What each column makes of the features, before any variable is used."""
    cache, results = FeatureTransformationCache(features), {}
    with tf.name_scope(None, "transform_features", list(features.values())):
        for column in checked_columns(feature_columns, Column):
            with tf.name_scope(column.name):
                results[column] = cache.get(column, state_manager)
    return results


def make_parse_example_spec(feature_columns: Iterable[Column]) -> dict[str, Any]:
    """The `features` argument of `tf.parse_example` that these columns need."""
    spec: dict[str, Any] = {}
    for column in feature_columns:
        if not isinstance(column, Column):
            raise ValueError(f"feature_columns must hold feature columns, but has {column!r}.")
        for key, feature in interfaces.parsing_spec(column).items():
            if spec.setdefault(key, feature) != feature:
                raise ValueError(f"The columns disagree about the feature {key!r}: {spec[key]} and {feature}.")
    return spec
