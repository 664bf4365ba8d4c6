"""What the built-in columns share: each is a named tuple that answers both protocols."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.feature_column import interfaces
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.interfaces import Collections, Column, IdWeightPair, TensorSequenceLengthPair
from stillflow.api.feature_column.state import ScopeState
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class Builtin(interfaces.FeatureColumn, interfaces.ScopedColumn):
    """By default, a column is made from its first field, a key or another column, and is named after it."""

    _suffix = ""
    _fields: Any
    __getitem__: Callable[..., Any]

    @property
    def name(self) -> str:
        """The name of the column's scopes and variables."""
        return (self[0].name if isinstance(self[0], Column) else self[0]) + self._suffix

    @property
    def parents(self) -> list[Any]:
        """The keys and columns that this one reads."""
        return [self[0]]

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        """How `tf.parse_example` gets the features that this column reads."""
        return interfaces.parsing_spec(self[0])

    @property
    def _is_v2_column(self) -> bool:
        return interfaces.is_feature_column_v2(each for each in self.parents if isinstance(each, Column))

    @property
    def _parse_example_spec(self) -> dict[str, Any]:
        return self.parse_example_spec

    def _transform_feature(self, inputs: Cache) -> Any:
        return self.transform_feature(inputs, None)

    def _get_config(self) -> dict[str, Any]:
        from stillflow.api.feature_column.serialization import config_of

        return config_of(self)

    @classmethod
    def _from_config(cls, config: dict[str, Any], custom_objects: Any = None, columns_by_name: Any = None) -> Builtin:
        from stillflow.api.feature_column.serialization import fields_from

        return cls(**fields_from(config, cls._fields, custom_objects, columns_by_name))


class _Shaped(Builtin):
    @property
    def variable_shape(self) -> TensorShape:
        """The shape of one example's tensor."""
        raise self._lacks("variable_shape")

    @property
    def _variable_shape(self) -> TensorShape:
        return self.variable_shape


class BuiltinDense(_Shaped, interfaces.DenseColumn, interfaces.ScopedDenseColumn):
    """A built-in column that gives tensors."""

    def _get_dense_tensor(
        self, inputs: Cache, weight_collections: Collections = None, trainable: bool | None = None
    ) -> Tensor:
        return self.get_dense_tensor(inputs, ScopeState(weight_collections, trainable))


class BuiltinSequence(_Shaped, interfaces.SequenceDenseColumn, interfaces.ScopedSequenceDenseColumn):
    """A built-in column that gives sequences of tensors."""

    def _get_sequence_dense_tensor(
        self, inputs: Cache, weight_collections: Collections = None, trainable: bool | None = None
    ) -> TensorSequenceLengthPair:
        return self.get_sequence_dense_tensor(inputs, ScopeState(weight_collections, trainable))


class BuiltinCategorical(Builtin, interfaces.CategoricalColumn, interfaces.ScopedCategoricalColumn):
    """A built-in column that gives ids."""

    @property
    def num_buckets(self) -> int:
        """The number of different ids."""
        return interfaces.bucket_count(self[0])

    @property
    def _num_buckets(self) -> int:
        return self.num_buckets

    def _get_sparse_tensors(
        self, inputs: Cache, weight_collections: Collections = None, trainable: bool | None = None
    ) -> IdWeightPair:
        return self.get_sparse_tensors(inputs, None)


def check_key(key: object) -> None:
    """A column's key names a feature."""
    if not isinstance(key, str):
        raise ValueError(f"A column's key must be a string, not {key!r}.")


def check_count(role: str, count: int | None) -> None:
    """Sizes and dimensions start at 1."""
    if count is None or count < 1:
        raise ValueError(f"{role} must be 1 or more, not {count}.")


def check_numeric(role: str, dtype: DType | None) -> None:
    """Only real numbers can be cast to floats."""
    if dtype is None or not (dtype.is_integer or dtype.is_floating):
        raise ValueError(f"{role} must have a type of integers or floats, not {dtype!r}.")
