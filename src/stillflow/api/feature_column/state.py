"""Where the variables and tables of columns are kept."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stillflow.api.feature_column.interfaces import Collections, FeatureColumn
from stillflow.api.public import tf
from stillflow.core.kinds import DTypeLike, InitializerLike, ShapeLike
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable


class StateManager:
    """Makes and finds the variables of columns. `make` takes the keywords of `tf.get_variable`."""

    def __init__(self, make: Callable[..., Any] | None = None, trainable: bool = True) -> None:
        self._make, self._trainable = make or tf.get_variable, trainable
        self._variables: dict[tuple[FeatureColumn, str], Any] = {}
        self._resources: dict[tuple[FeatureColumn, str], Any] = {}

    def create_variable(
        self,
        feature_column: FeatureColumn,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        use_resource: bool = True,
        initializer: InitializerLike | None = None,
    ) -> Variable:
        """A new variable of a column's."""
        if (feature_column, name) in self._variables:
            raise ValueError(f"The column {feature_column.name!r} has a variable {name!r} already.")
        options = {"trainable": trainable and self._trainable, "use_resource": use_resource, "initializer": initializer}
        self.add_variable(feature_column, variable := self._make(name=name, shape=shape, dtype=dtype, **options), name)
        return variable

    def add_variable(self, feature_column: FeatureColumn, var: Variable, name: str | None = None) -> None:
        """Keeps a variable that was made elsewhere."""
        self._variables[feature_column, name or var.op.name] = var

    def get_variable(self, feature_column: FeatureColumn, name: str) -> Variable:
        """A variable that the column's `create_state` made."""
        if (feature_column, name) not in self._variables:
            raise ValueError(f"The column {feature_column.name!r} has no variable {name!r}; make it in create_state.")
        return self._variables[feature_column, name]

    def add_resource(self, feature_column: FeatureColumn, name: str, resource: Any) -> None:
        """Keeps a table, or anything else that is no variable."""
        self._resources[feature_column, name] = resource

    def get_resource(self, feature_column: FeatureColumn, name: str) -> Any:
        """What `add_resource` was given."""
        if (feature_column, name) not in self._resources:
            raise ValueError(f"The column {feature_column.name!r} has no resource {name!r}.")
        return self._resources[feature_column, name]


class ScopeState(StateManager):
    """For the older protocol: a variable is made when it is first needed, as the current variable scope would."""

    def __init__(self, collections: Collections, trainable: bool | None) -> None:
        keys = list(dict.fromkeys([*(collections or ()), GraphKeys.GLOBAL_VARIABLES]))

        def make(use_resource: bool, **options: Any) -> Any:
            return tf.get_variable(collections=keys, **options)

        super().__init__(make, trainable is None or trainable)

    def get_variable(self, feature_column: FeatureColumn, name: str) -> Any:
        if (feature_column, name) not in self._variables:
            feature_column.create_state(self)
        return super().get_variable(feature_column, name)


def model_collections(collections: Collections) -> list[str]:
    """The collections that the variables of `input_layer` and `linear_model` join."""
    return list(dict.fromkeys([*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]))
