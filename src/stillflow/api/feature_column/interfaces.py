"""The two protocols that a column may follow.

`input_layer` and `linear_model` speak the older one, whose methods are private and make variables as they go. The Keras
layers speak the newer one, in which a state manager holds the variables. Libraries define columns of either kind.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from stillflow.api.feature_column.cache import FeatureTransformationCache
    from stillflow.api.feature_column.state import StateManager
    from stillflow.core.composites import SparseTensor
    from stillflow.core.shapes import TensorShape
    from stillflow.core.tensor import Tensor

Collections = Iterable[str] | None


class IdWeightPair(NamedTuple):
    """The categories of each example, and their weights if they are not all 1."""

    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None


class TensorSequenceLengthPair(NamedTuple):
    """Padded sequences, and the length of each."""

    dense_tensor: Tensor
    sequence_length: Tensor


class Column:
    """A column of either protocol."""

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...

    def __lt__(self, other: object) -> bool:
        # Columns are keys of feature dicts, which get sorted.
        return str(self) < str(other)

    def __gt__(self, other: object) -> bool:
        return str(self) > str(other)

    def _lacks(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} must define {method}.")


class ScopedColumn(Column):
    """The older protocol. A subclass has `name` and `_parse_example_spec`."""

    @property
    def _var_scope_name(self) -> str:
        return self.name

    def _transform_feature(self, inputs: FeatureTransformationCache) -> Any:
        raise self._lacks("_transform_feature")


class ScopedDenseColumn(ScopedColumn):
    """It also has `_variable_shape` and `_get_dense_tensor`."""


class ScopedCategoricalColumn(ScopedColumn):
    """It also has `_num_buckets` and `_get_sparse_tensors`."""

    IdWeightPair = IdWeightPair


class ScopedSequenceDenseColumn(ScopedColumn):
    """It also has `_variable_shape` and `_get_sequence_dense_tensor`."""

    TensorSequenceLengthPair = TensorSequenceLengthPair


class FeatureColumn(Column):
    """The newer protocol. A subclass has `name`, `parents` and `parse_example_spec`."""

    @property
    def _is_v2_column(self) -> bool:
        return True

    def create_state(self, state_manager: StateManager) -> None:
        """Makes the column's variables, if it has any."""

    def transform_feature(
        self, transformation_cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Any:
        """What the column computes from its parents, once for all its users."""
        raise self._lacks("transform_feature")


class DenseColumn(FeatureColumn):
    """A column that gives each example a tensor of `variable_shape`."""

    def get_dense_tensor(
        self, transformation_cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Tensor:
        """The tensors of a batch."""
        return transformation_cache.get(self, state_manager)


class CategoricalColumn(FeatureColumn):
    """A column that gives each example some ids below `num_buckets`."""

    IdWeightPair = IdWeightPair

    def get_sparse_tensors(
        self, transformation_cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Any:
        """The ids of a batch, and their weights."""
        return IdWeightPair(transformation_cache.get(self, state_manager), None)


class SequenceDenseColumn(FeatureColumn):
    """A column that gives each example a sequence of tensors of `variable_shape`."""

    TensorSequenceLengthPair = TensorSequenceLengthPair

    def get_sequence_dense_tensor(
        self, transformation_cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Any:
        """The padded sequences of a batch, and their lengths."""
        raise self._lacks("get_sequence_dense_tensor")


def is_feature_column_v2(feature_columns: Iterable[Any]) -> bool:
    """Whether all these columns, and all that they are made from, follow the newer protocol."""
    return all(isinstance(column, FeatureColumn) and column._is_v2_column for column in feature_columns)


def _either(column: Any, attribute: str) -> Any:
    return getattr(column, attribute if isinstance(column, FeatureColumn) else "_" + attribute)


def bucket_count(column: Column) -> int:
    """A categorical column's number of ids, by whichever protocol it follows."""
    return _either(column, "num_buckets")


def dense_shape(column: Column) -> TensorShape:
    """A dense column's shape for one example, by whichever protocol it follows."""
    return _either(column, "variable_shape")


def parsing_spec(column: Column) -> dict[str, Any]:
    """The features that a column reads from an Example, by whichever protocol it follows."""
    return _either(column, "parse_example_spec")


def is_categorical(column: object) -> bool:
    """Whether a column gives ids."""
    return isinstance(column, CategoricalColumn | ScopedCategoricalColumn)


def checked_columns(feature_columns: Any, *kinds: type[Column]) -> list[Any]:
    """One column or several, as a list in the order of their names. Each must be of one of the kinds."""
    if isinstance(feature_columns, dict):
        raise ValueError("feature_columns must be a list of columns, not a dict; pass its values.")
    by_name: dict[str, Column] = {}
    for column in [feature_columns] if isinstance(feature_columns, Column) else feature_columns:
        if not isinstance(column, Column):
            raise ValueError(f"feature_columns must hold feature columns, but has {column!r}.")
        if not isinstance(column, kinds):
            advice = " Wrap it in embedding_column or indicator_column." if is_categorical(column) else ""
            raise ValueError(f"This layer cannot take the {type(column).__name__} {column.name!r}.{advice}")
        if column.name in by_name:
            raise ValueError(f"Two columns are named {column.name!r}. To use a feature twice, give it a second key.")
        by_name[column.name] = column
    if not by_name:
        raise ValueError("feature_columns is empty; give at least one column.")
    return [by_name[name] for name in sorted(by_name)]
