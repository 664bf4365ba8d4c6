"""The part of a layer that owns weights and inner layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras import constraints, initializers, regularizers
from stillflow.api.keras.engine.precision import AutoCastVariable
from stillflow.api.tracking.containers import distinct, has_weights, layers_in, leaves
from stillflow.api.tracking.module import Module
from stillflow.api.tracking.trackable import NoDependency, is_container
from stillflow.api.variables import settings
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.variable import ResourceVariable, Variable, _Updated
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, Identifier, ShapeLike
from stillflow.core.scopes import name_scope


def make_variable(
    name: str | None,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: Identifier | None = None,
    use_resource: bool | None = None,
    partitioner: Callable[..., Any] | None = None,
    **options: Any,
) -> Variable:
    """A resource variable that no variable scope knows of. `options` go to `tf.Variable`."""
    if partitioner is not None:
        raise ValueError("Keras layers do not partition their weights; use a layer of tf.layers for that.")
    if callable(initializer):
        fill = initializer() if isinstance(initializer, type) else initializer
        options.update(dtype=dtypes.as_dtype(dtype).base_dtype, initial_value=lambda: fill(shape, dtype=dtype))
    else:
        options.update(initial_value=initializer, dtype=dtype)
    return Variable(name=name, shape=shape, use_resource=use_resource is None or use_resource, **options)


def is_trainable(trainable: bool | None, synchronization: VariableSynchronization) -> bool:
    """A weight is trainable by default, unless it is synchronized on reading."""
    if trainable and synchronization == VariableSynchronization.ON_READ:
        raise ValueError("A variable that is synchronized ON_READ cannot be trainable.")
    return settings.is_trainable(trainable, synchronization)


def parts_of(weight: Any) -> list[Any]:
    """The pieces of a partitioned variable, or else the weight itself."""
    return list(weight) if isinstance(weight, PartitionedVariable) else [weight]


def _penalty(scope: str, regularizer: Callable[[Any], Any], weight: Any) -> Any:
    with name_scope(scope + "/Regularizer"):
        return regularizer(weight)


def _holds(values: list[Any], value: Any) -> bool:
    return any(each is value for each in values)


class WeightOwner(Module):
    """Collects the variables and layers that are assigned to it. Names that its class defines are left alone."""

    _trainable = True
    _dtype: str | None = None
    # Under a mixed policy, the layer computes in another type than that of its weights.
    _casts_weights = False
    _mixed_dtype: str | None = None
    _compute_dtype = property(lambda self: self._mixed_dtype if self._casts_weights else self._dtype)
    _is_graph_network = False
    add_loss: Callable[..., None]

    # Made on first use, since subclasses often assign attributes before they call `__init__`.
    _trainable_weights = cached_property(lambda self: list[Any]())
    _non_trainable_weights = cached_property(lambda self: list[Any]())
    _layers = cached_property(lambda self: list[Any]())  # with the containers that layers may yet be put in

    def __setattr__(self, name: str, value: Any) -> None:
        plain = value.value if isinstance(value, NoDependency) else value
        if hasattr(type(self), name) or self._is_graph_network or not self._tracks_assignments:
            if isinstance(slot := getattr(type(self), name, None), property) and slot.fset is None:
                raise AttributeError(f"{name} is a read-only property of {type(self).__name__}; choose another name.")
            # Programs often keep their inner layers under this very name, which TensorFlow saves one level down.
            if name == "_layers" and self._tracks_assignments and not self._is_graph_network and is_container(value):
                self._track_trackable([value], name, overwrite=True)
            object.__setattr__(self, name, plain)
            return
        replaced = vars(self).get(name)
        super().__setattr__(name, value)
        self._disown(replaced)
        # NoDependency keeps a layer or a variable out of checkpoints, but it is still trained.
        if plain is value or not is_container(plain):
            self._adopt(plain)

    def __delattr__(self, name: str) -> None:
        removed = vars(self).get(name)
        super().__delattr__(name)
        self._disown(removed)

    def _adopt(self, value: Any) -> None:
        if (has_weights(value) or is_container(value)) and not _holds(self._layers, value):
            self._layers.append(value)
        for _, leaf in leaves(value):
            if hasattr(type(leaf), "_use_resource_variables"):
                leaf._use_resource_variables = True
            elif isinstance(leaf, Variable) and not isinstance(leaf, _Updated):
                self._add_own_weight(leaf, leaf.trainable)

    def _disown(self, value: Any) -> None:
        if value is not None and not _holds(list(vars(self).values()), value):
            for held in (self._layers, self._trainable_weights, self._non_trainable_weights):
                held[:] = [each for each in held if each is not value]

    def _add_own_weight(self, weight: Any, trainable: bool) -> None:
        if not _holds(self._trainable_weights, weight) and not _holds(self._non_trainable_weights, weight):
            (self._trainable_weights if trainable else self._non_trainable_weights).append(weight)
            for part in parts_of(weight):
                if isinstance(part, Variable):
                    K.track_variable(part)

    def _gather_children_attribute(self, attribute: str) -> list[Any]:
        return [each for layer in layers_in(self._layers) for each in getattr(layer, attribute)]

    @property
    def dtype(self) -> str | None:
        """The type of the layer's weights. Unless it was given, it is that of the first input."""
        return self._dtype

    @property
    def trainable(self) -> bool:
        """Whether training changes the layer. Setting it sets it for the inner layers too."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = value
        for layer in layers_in(self._layers):
            layer.trainable = value

    def _get_trainable_state(self) -> dict[Any, bool]:
        inner = (pair for layer in layers_in(self._layers) for pair in layer._get_trainable_state().items())
        return {self: self.trainable, **dict(inner)}

    def _set_trainable_state(self, trainable_state: dict[Any, bool]) -> None:
        if self in trainable_state:
            self.trainable = trainable_state[self]
        for layer in layers_in(self._layers):
            layer._set_trainable_state(trainable_state)

    def add_weight(
        self,
        name: str | None = None,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        initializer: Identifier | None = None,
        regularizer: Identifier | None = None,
        trainable: bool | None = None,
        constraint: Identifier | None = None,
        partitioner: Callable[..., Any] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        *,
        getter: Callable[..., Any] = make_variable,
        collections: Sequence[str] | None = None,
        experimental_autocast: bool = True,
    ) -> Any:
        """Makes a variable that belongs to the layer: Glorot-uniform by default, or zeros if it holds no floats."""
        dtype = dtypes.as_dtype(dtype or self.dtype or K.floatx())
        self._dtype = self._dtype or dtype.base_dtype.name
        trainable = is_trainable(trainable, synchronization)
        if initializer is None:
            if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
                raise ValueError(
                    f"The weight {name!r} of {self.name} needs an initializer, as its type is {dtype.name}."
                )
            initializer = "glorot_uniform" if dtype.is_floating else "zeros"
        weight = getter(
            name=name,
            shape=() if shape is None else shape,
            dtype=dtype,
            initializer=initializers.get(initializer),
            constraint=constraints.get(constraint),
            trainable=trainable,
            partitioner=partitioner,
            use_resource=use_resource,
            collections=collections,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        if self._casts_weights and experimental_autocast and type(weight) is ResourceVariable and dtype.is_floating:
            weight.__class__ = AutoCastVariable
        self._track_weight(name, weight)
        if regularizer is not None:
            self._handle_weight_regularization(weight.name.partition(":")[0], weight, regularizers.get(regularizer))
        self._add_own_weight(weight, trainable)
        return weight

    def _track_weight(self, name: str | None, weight: Any) -> None:
        if name is not None and isinstance(weight, Variable | PartitionedVariable):
            self._track_trackable(weight, name, overwrite=True)

    def _handle_weight_regularization(self, name: str, variable: Any, regularizer: Callable[[Any], Any]) -> None:
        for part in parts_of(variable):
            self.add_loss(partial(_penalty, name, regularizer, part))

    def add_variable(self, *args: Any, **kwargs: Any) -> Variable:
        """Another name for `add_weight`."""
        return self.add_weight(*args, **kwargs)

    @property
    def trainable_weights(self) -> list[Any]:
        """The weights that training changes: the layer's own, then those of its inner layers."""
        return self._trainable_weights + self._gather_children_attribute("trainable_weights") if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        """The other weights."""
        if self.trainable:
            return self._non_trainable_weights + self._gather_children_attribute("non_trainable_weights")
        return self._trainable_weights + self._non_trainable_weights + self._gather_children_attribute("weights")

    @property
    def weights(self) -> list[Any]:
        """All weights, the trainable ones first."""
        return self.trainable_weights + self.non_trainable_weights

    variables = property(lambda self: self.weights)
    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(
        lambda self: self.non_trainable_weights, doc="Another name for `non_trainable_weights`."
    )
    _unique_trainable_weights = property(lambda self: distinct(self.trainable_weights))

    def get_weights(self) -> list[np.ndarray]:
        """The values of `weights` in Keras's session."""
        return K.batch_get_value(self.weights)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Sets `weights` to these arrays, or none of them if one does not fit."""
        own = self.weights
        if len(own) != len(weights):
            hint = "" if own else " A layer has no weights until it is built."
            raise ValueError(f"The layer {self.name!r} has {len(own)} weights, but {len(weights)} were given.{hint}")
        for weight, value in zip(own, weights):
            if not weight.shape.is_compatible_with(np.shape(value)):
                raise ValueError(f"The weight {weight.name} has the shape {weight.shape}, not {np.shape(value)}.")
        if own:
            K.batch_set_value(list(zip(own, weights)))
