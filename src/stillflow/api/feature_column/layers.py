"""Keras layers that take a dict of features."""

from __future__ import annotations

from typing import Any, Self

from stillflow.api.feature_column import dense_input, interfaces, serialization
from stillflow.api.feature_column.cache import Features
from stillflow.api.feature_column.dense_input import ByColumn, Columns
from stillflow.api.feature_column.linear import LinearSum
from stillflow.api.feature_column.state import StateManager
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.model import Model
from stillflow.api.public import tf
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.tensor import Tensor


class _ColumnLayer(Layer):
    _is_feature_layer = True
    _feature_columns: list[Any]

    def _scoped_weight(self, **options: Any) -> Any:
        """A variable scope names and partitions it, so the layer fits into an Estimator's model."""
        return self.add_weight(getter=tf.get_variable, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "feature_columns": serialization.serialize_feature_columns(self._feature_columns),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Self:
        columns: Any = serialization.deserialize_feature_columns(config["feature_columns"], custom_objects)
        return cls(**config | {"feature_columns": columns})


class _JoiningLayer(_ColumnLayer):
    _column_kind: type[interfaces.Column]
    _leading_axes: int

    def __init__(
        self, feature_columns: Columns, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, trainable=trainable, **kwargs)
        self._feature_columns = interfaces.checked_columns(feature_columns, self._column_kind)
        self._state_manager = StateManager(self._scoped_weight, trainable)

    def build(self, input_shape: Nest) -> None:
        dense_input.create_states(self.name, self._feature_columns, self._state_manager)
        self.built = True

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        width = sum(column.variable_shape.num_elements() for column in self._feature_columns)
        return (*input_shape[: self._leading_axes], width)


class DenseFeatures(_JoiningLayer):
    """Joins dense columns into a matrix with a row for each example."""

    _column_kind, _leading_axes = interfaces.DenseColumn, 1

    def call(self, features: Features, cols_to_output_tensors: ByColumn = None) -> Tensor:
        return dense_input.dense_features(features, self._feature_columns, self._state_manager, cols_to_output_tensors)


class SequenceFeatures(_JoiningLayer):
    """Joins sequence columns into a padded tensor, and gives each example's number of steps beside it."""

    _column_kind, _leading_axes = interfaces.SequenceDenseColumn, 2

    def call(self, features: Features) -> tuple[Tensor, Tensor]:
        return dense_input.sequence_features(features, self._feature_columns, self._state_manager)


class LinearModelLayer(_ColumnLayer):
    """A weighted sum of columns, plus a bias."""

    def __init__(
        self,
        feature_columns: Columns,
        units: int = 1,
        sparse_combiner: str = "sum",
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, trainable=trainable, **kwargs)
        self._sum = LinearSum(feature_columns, units, sparse_combiner, trainable, self._scoped_weight)
        self._feature_columns = self._sum.columns

    @property
    def bias(self) -> Any:
        """The bias, once the layer has been called."""
        return self._sum.bias

    def build(self, input_shape: Nest) -> None:
        self._sum.create_variables(self.name)
        self.built = True

    def call(self, features: Features) -> Tensor:
        with tf.name_scope(self.name):
            return self._sum(features)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self._sum.units, "sparse_combiner": self._sum.combiner}


class LinearModel(Model):
    """The same as a model."""

    def __init__(
        self,
        feature_columns: Columns,
        units: int = 1,
        sparse_combiner: str = "sum",
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.layer = LinearModelLayer(feature_columns, units, sparse_combiner, trainable, self.name, **kwargs)

    @property
    def bias(self) -> Any:
        """The bias, once the model has been called."""
        return self.layer.bias

    def call(self, inputs: Features, training: BoolLike | None = None, mask: Nest = None) -> Tensor:
        return self.layer(inputs)
