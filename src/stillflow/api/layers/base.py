"""The base of tf.layers and of the recurrent cells: a Keras layer whose weights live in a variable scope."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.keras.engine import layer as keras
from stillflow.api.keras.engine.calls import has_arg, to_snake_case
from stillflow.api.keras.engine.precision import Policy
from stillflow.api.keras.engine.side_outputs import built_losses
from stillflow.api.keras.engine.weights import is_trainable, parts_of
from stillflow.api.tracking.containers import distinct, leaves
from stillflow.api.tracking.trackable import is_trackable
from stillflow.api.variables import scopes
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.core.graph import Graph
from stillflow.core.kinds import DTypeLike, Identifier, Nest, Reuse, ScopeLike, ShapeLike
from stillflow.core.scopes import GraphKeys, get_collection_ref, name_scope, outermost_graph

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable

# The lists that a Keras layer keeps for itself.
_RECORDS = frozenset(
    ("_trainable_weights", "_non_trainable_weights", "_layers", "_tracked_children", "_updates", "_losses")
) | {"_callable_losses", "_metrics", "_inbound_nodes", "_outbound_nodes"}


def _collect(key: str, values: list[Any]) -> None:
    if values:
        collection = get_collection_ref(key)
        collection += [value for value in distinct(values) if all(value is not each for each in collection)]


def is_trained(weight: Any) -> bool:
    """Whether optimizers find the weight. A custom getter may have made it untrainable, or given a tensor."""
    first = parts_of(weight)[0]
    return any(first is each for each in reversed(outermost_graph().get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)))


class Layer(keras.Layer):
    """Gets its weights with `tf.get_variable`, and puts its losses and updates in the graph's collections."""

    graph = None
    _is_legacy_layer = True
    # Whether layers that are made now do without variable scopes.
    _keras_style = False
    # Set by a Keras layer that takes this one in.
    _use_resource_variables = False
    _scope: Any = None
    _current_scope: Any = None

    # Attributes are not adopted: a variable belongs to the layer that asked for it.
    __setattr__: Any = object.__setattr__
    __delattr__: Any = object.__delattr__

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: DTypeLike | None = None,
        *,
        _scope: ScopeLike | None = None,
        _reuse: Reuse | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, dtype or Policy("infer"), **{"autocast": False} | kwargs)
        self._keras_style, self._reuse = Layer._keras_style, _reuse
        self._refuse_in_keras_style(scope=_scope, reuse=_reuse)
        if _scope:
            with scopes.variable_scope(_scope) as self._scope:
                pass

    def _refuse_in_keras_style(self, **options: Any) -> None:
        for name, value in options.items():
            if self._keras_style and value is not None:
                raise ValueError(f"A layer in Keras's style takes no `{name}`; call one layer twice to share weights.")

    def _init_set_name(self, name: Any, zero_based: bool = False) -> None:
        is_scope = isinstance(name, scopes.VariableScope)
        super()._init_set_name(None if is_scope else name, zero_based)
        self._base_name = name.name if is_scope else name or to_snake_case(type(self).__name__)

    @property
    def scope_name(self) -> str:
        """The name of the variable scope, which the first call settles."""
        if not self._scope:
            raise ValueError(f"The layer {self.name!r} has no scope until it is first called.")
        return self._scope.name

    def _set_scope(self, scope: Any = None) -> None:
        """Fixes the layer's scope for good. Without reuse, an unnamed one is numbered."""
        if self._scope is None:
            wanted = self._base_name if scope is None and self._reuse else scope
            with scopes.variable_scope(wanted, default_name=self._base_name) as self._scope:
                pass

    @contextmanager
    def _inside_scope(self, scope: Any = None) -> Iterator[Any]:
        """Opens the layer's scope, in which a built layer only reuses."""
        self._set_scope(scope)
        with scopes.variable_scope(self._scope, reuse=self.built or self._reuse, auxiliary_name_scope=False) as opened:
            self._current_scope = opened
            yield opened

    def _name_scope(self) -> str:
        return self.name if self._keras_style else self._current_scope.original_name_scope

    def __call__(self, inputs: Nest, *args: Any, **kwargs: Any) -> Nest:
        """Calls the layer inside its variable scope, which `scope=` may name the first time."""
        scope = kwargs.pop("scope", None)
        if self._keras_style:
            self._refuse_in_keras_style(scope=scope)
            return super().__call__(inputs, *args, **kwargs)
        with self._inside_scope(scope) as opened:
            outputs = super().__call__(
                inputs, *args, **kwargs, **({"scope": opened} if has_arg(self.call, "scope") else {})
            )
        _collect(GraphKeys.UPDATE_OPS, self.updates)
        return outputs

    def add_weight(  # type: ignore[override]
        self,
        name: str,
        shape: ShapeLike | None,
        dtype: DTypeLike | None = None,
        initializer: Identifier | None = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Any = None,
        *,
        experimental_autocast: bool = True,
    ) -> Variable:
        """Gets or makes a variable in the layer's scope, whose initializer and partitioner are the defaults."""
        trainable = is_trainable(trainable, synchronization) and self.trainable
        options = {"trainable": trainable, "constraint": constraint, "partitioner": partitioner}
        options |= {
            "synchronization": synchronization,
            "aggregation": aggregation,
            "experimental_autocast": experimental_autocast,
        }
        if self._keras_style:
            return super().add_weight(
                name, shape, dtype, initializer, regularizer, use_resource=use_resource, **options
            )
        graph = outermost_graph()
        newest = graph.version
        with self._inside_scope() as scope, name_scope(self._name_scope()):
            options["use_resource"] = use_resource or self._use_resource_variables or scope.use_resource
            initializer = scope.initializer if initializer is None else initializer
            weight = super().add_weight(name, shape, dtype, initializer, getter=scopes.get_variable, **options)
            first = parts_of(weight)[0]
            # A reused variable was regularized when it was made.
            if regularizer and (first.graph is not graph or first.op.id > newest):
                self._handle_weight_regularization(name, weight, regularizer)
        return weight

    def _add_own_weight(self, weight: Any, trainable: bool) -> None:
        super()._add_own_weight(weight, trainable and is_trained(weight))

    def add_loss(self, losses: Nest, inputs: Nest = None) -> None:
        """Adds losses, to the layer and to the collection of regularization losses."""
        tensors, functions = len(self._losses), len(self._callable_losses)
        super().add_loss(losses, inputs)
        added = self._losses[tensors:] + built_losses(self._callable_losses[functions:])
        _collect(GraphKeys.REGULARIZATION_LOSSES, added)

    def _checkpoint_children(self) -> dict[str, Any]:
        """The named weights, and whatever else the attributes hold."""
        held = {name: value for name, value in vars(self).items() if name not in _RECORDS and is_trackable(value)}
        return super()._checkpoint_children() | held

    def __deepcopy__(self, memo: dict[int, Any]) -> Layer:
        """The copy shares whatever already lives in the graph."""
        twin = memo[id(self)] = object.__new__(type(self))
        for name, value in vars(self).items():
            is_in_graph = any(isinstance(getattr(leaf, "graph", None), Graph) for _, leaf in leaves(value))
            if name in _RECORDS or isinstance(value, scopes.VariableScope) or (is_in_graph and type(value) is list):
                value = copy.copy(value)
            elif not is_in_graph:
                value = copy.deepcopy(value, memo)
            vars(twin)[name] = value
        return twin


def set_keras_style() -> None:
    """Layers that are made from now on own their variables as Keras layers do, without variable scopes."""
    Layer._keras_style = True


@contextmanager
def keras_style_scope() -> Iterator[None]:
    """`set_keras_style` for the layers that are made inside."""
    outer = Layer._keras_style
    set_keras_style()
    try:
        yield
    finally:
        Layer._keras_style = outer
