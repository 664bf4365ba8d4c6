"""The base of tf.layers and of the recurrent cells."""

from __future__ import annotations

import copy
import inspect
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from stillflow.api.array import shaping
from stillflow.api.layers import by_name
from stillflow.api.layers.input_spec import assert_input_compatibility
from stillflow.api.math import elementwise
from stillflow.api.variables import scopes
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, nest
from stillflow.core.composites import is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys, get_collection_ref, name_scope, outermost_graph
from stillflow.core.tensor import Tensor

# Keras's hints about a model's input, which say nothing to a layer that is called on a tensor.
_INPUT_HINTS = ("input_shape", "batch_input_shape", "batch_size", "input_dim", "autocast")


class _Calling(threading.local):
    # The `training` argument of the layer being called, which the layers inside it inherit.
    training: Any = None
    inputs: Any = None


_calling = _Calling()


def to_snake_case(name: str) -> str:
    words = re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z0-9]+)", r"\1_\2", name)).lower()
    return "private" + words if words.startswith("_") else words


@cache
def _parameters(method: Callable[..., Any]) -> tuple[list[str], bool]:
    """The names after `self`, and whether other keywords are taken too."""
    listed = list(inspect.signature(method).parameters.values())[1:]
    return [each.name for each in listed], any(each.kind is each.VAR_KEYWORD for each in listed)


def _add_new_to_collection(key: str, values: list[Any]) -> None:
    if values:
        collection = get_collection_ref(key)
        present = set(map(id, collection))
        collection.extend({id(value): value for value in values if id(value) not in present}.values())


class Layer:
    """Subclasses make their variables in `build` and their ops in `call`, both inside the layer's variable scope."""

    def __init__(self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any) -> None:
        scope, self._reuse = kwargs.pop("_scope", None), kwargs.pop("_reuse", None)
        self.activity_regularizer = kwargs.pop("activity_regularizer", None)
        if unknown := sorted(set(kwargs).difference(_INPUT_HINTS)):
            raise TypeError(f"{type(self).__name__} has no argument called {unknown[0]!r}.")
        self.trainable = trainable
        self.built = self.stateful = False
        self.input_spec: Any = None
        self._dtype = dtypes.as_dtype(dtype).name if dtype else None
        self._trainable_weights: list[Any] = []
        self._non_trainable_weights: list[Any] = []
        self._named_weights: dict[str, Any] = {}
        self._updates: list[tuple[Any, bool]] = []  # each with whether it depends on a call's inputs
        self._losses: list[tuple[Any, bool]] = []
        self._weight_losses: list[Callable[[], Any]] = []
        self._init_set_name(name)
        self._scope: Any = None
        self._current_scope: Any = None
        if scope:
            with scopes.variable_scope(scope) as self._scope:
                pass

    def _init_set_name(self, name: Any) -> None:
        if name and isinstance(name, str):
            self._name = self._base_name = name
            return
        kind = to_snake_case(type(self).__name__)
        counts = get_default_graph().attachments.setdefault("layer_counts", Counter())
        counts[kind] += 1
        self._name, self._base_name = f"{kind}_{counts[kind]}", name.name if name else kind

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        return self._dtype

    @property
    def graph(self) -> Graph | None:
        """Always None, as in TensorFlow 1.15: a layer belongs to no graph."""
        return None

    @property
    def scope_name(self) -> str:
        if not self._scope:
            raise ValueError(f"The layer {self.name!r} has no scope until it is first called.")
        return self._scope.name

    @property
    def trainable_weights(self) -> list[Any]:
        return list(self._trainable_weights) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        return ([] if self.trainable else self._trainable_weights) + self._non_trainable_weights

    @property
    def weights(self) -> list[Any]:
        return self.trainable_weights + self.non_trainable_weights

    variables = property(lambda self: self.weights)
    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f"The layer {self.name!r} has no variables until it is first called.")
        return sum(weight.shape.num_elements() for weight in self.weights)

    @property
    def updates(self) -> list[Any]:
        return [update for update, _ in self._updates] if self.trainable or self.stateful else []

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        for update in nest.flatten(updates):
            made = update() if callable(update) else update
            op = made if isinstance(made, Operation) else convert_to_tensor(made).op
            self._updates.append((op, _depends_on(op, _calling.inputs if _calling.inputs is not None else inputs)))

    def get_updates_for(self, inputs: Any) -> list[Any]:
        return _computed_from(self._updates, inputs) if self.updates else []

    @property
    def losses(self) -> list[Any]:
        return [loss for loss, _ in self._losses] + self._build_weight_losses(self._weight_losses)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        given = [loss for loss in nest.flatten(losses) if loss is not None]
        functions = [loss for loss in given if callable(loss)]
        tensors = [_as_loss(loss) for loss in given if not callable(loss)]
        self._losses += [(loss, inputs is not None) for loss in tensors]
        self._weight_losses += functions
        _add_new_to_collection(GraphKeys.REGULARIZATION_LOSSES, tensors + self._build_weight_losses(functions))

    @staticmethod
    def _build_weight_losses(functions: Iterable[Callable[[], Any]]) -> list[Any]:
        return [_as_loss(loss) for function in functions if (loss := function()) is not None]

    def get_losses_for(self, inputs: Any) -> list[Any]:
        found = _computed_from(self._losses, inputs)
        return found + self._build_weight_losses(self._weight_losses) if inputs is None else found

    def _set_scope(self, scope: Any = None) -> None:
        """Fixes the layer's scope for good. Without reuse, an unnamed one is numbered."""
        if self._scope is None:
            if self._reuse and scope is None:
                scope = self._base_name
            with scopes.variable_scope(scope, default_name=self._base_name) as self._scope:
                pass

    def _open_scope(self) -> Any:
        return scopes.variable_scope(self._scope, reuse=self.built or self._reuse, auxiliary_name_scope=False)

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        partitioner: Any = None,
    ) -> Any:
        if synchronization == VariableSynchronization.ON_READ and trainable:
            raise ValueError("A variable that is synchronized ON_READ cannot be trainable.")
        if trainable is None:
            trainable = synchronization != VariableSynchronization.ON_READ
        trainable = trainable and self.trainable
        dtype = dtypes.as_dtype(dtype or self.dtype or dtypes.float32)
        self._dtype = self._dtype or dtype.base_dtype.name
        graph = outermost_graph()
        known, known_trainable = map(
            graph.get_collection_ref, (GraphKeys.GLOBAL_VARIABLES, GraphKeys.TRAINABLE_VARIABLES)
        )
        count, trainable_count = len(known), len(known_trainable)
        self._set_scope()
        with self._open_scope() as scope, name_scope(scope.original_name_scope):
            self._current_scope = scope
            weight = scopes.get_variable(
                name,
                shape=() if shape is None else shape,
                dtype=dtype,
                initializer=by_name.initializer(initializer),
                trainable=trainable,
                constraint=constraint,
                partitioner=partitioner,
                use_resource=use_resource or scope.use_resource,
                synchronization=synchronization,
                aggregation=aggregation,
            )
            parts = list(weight) if isinstance(weight, PartitionedVariable) else [weight]
            # A reused variable was regularized when it was made.
            if regularizer and (_is_among(parts[0], known[count:]) or not _is_among(parts[0], known)):
                self.add_loss([partial(_regularize, name, regularizer, part) for part in parts])
        # A custom getter may have made the variable untrainable.
        trains = trainable and (
            _is_among(parts[0], known_trainable[trainable_count:]) or _is_among(parts[0], known_trainable)
        )
        (self._trainable_weights if trains else self._non_trainable_weights).append(weight)
        self._named_weights[name] = weight
        return weight

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.add_weight(*args, **kwargs)

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape.")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "dtype": self.dtype}

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        self._set_scope(kwargs.pop("scope", None))
        names, takes_any = _parameters(type(self).call)
        outer_training = _calling.training
        training = dict(zip(names[1:], args), **kwargs).get("training", outer_training)
        if "training" not in names and not takes_any:
            kwargs.pop("training", None)
        elif training is not None and "training" not in names[1 : 1 + len(args)]:
            kwargs["training"] = training
        with self._open_scope() as scope:
            self._current_scope = scope
            if "scope" in names:
                kwargs["scope"] = scope
            if any(isinstance(each, np.ndarray | float | int) for each in nest.flatten(inputs)):
                inputs = nest.map_structure(_convert_number, inputs)
            assert_input_compatibility(self.input_spec, inputs, self.name)
            outer_inputs, _calling.inputs, _calling.training = _calling.inputs, inputs, training
            try:
                with name_scope(scope.original_name_scope):
                    self._maybe_build(inputs)
                    outputs = self.call(inputs, *args, **kwargs)
                    if outputs is None:
                        raise ValueError(f"The `call` of the layer {self.name!r} returned None, not tensors.")
                    self._regularize_activity(inputs, outputs)
            finally:
                _calling.inputs, _calling.training = outer_inputs, outer_training
        _add_new_to_collection(GraphKeys.UPDATE_OPS, self.updates)
        return outputs

    def _maybe_build(self, inputs: Any) -> None:
        if self.built:
            return
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and isinstance(getattr(leaves[0], "dtype", None), dtypes.DType):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(hasattr(each, "shape") for each in leaves)
        self.build(nest.map_structure(lambda each: each.shape, inputs) if has_shapes else None)
        self.built = True

    def _regularize_activity(self, inputs: Any, outputs: Any) -> None:
        if self.activity_regularizer:
            with name_scope("ActivityRegularizer"):
                for output in nest.flatten(outputs):
                    loss = self.activity_regularizer(output)
                    self.add_loss(loss / elementwise.cast(shaping.shape(output)[0], loss.dtype), inputs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Layer:
        """The copy shares whatever already lives in the graph."""
        duplicate = memo[id(self)] = object.__new__(type(self))
        for key, value in vars(self).items():
            if isinstance(value, scopes.VariableScope) or key == "_weight_losses" or _is_in_graph(value):
                vars(duplicate)[key] = copy.copy(value) if isinstance(value, list | scopes.VariableScope) else value
            else:
                vars(duplicate)[key] = copy.deepcopy(value, memo)
        return duplicate


def _is_in_graph(value: Any) -> bool:
    return any(isinstance(getattr(each, "graph", None), Graph) for each in nest.flatten(value))


def _is_among(value: Any, values: list[Any]) -> bool:
    return any(value is each for each in values)


def _convert_number(value: Any) -> Any:
    return convert_to_tensor(value) if isinstance(value, np.ndarray | float | int) else value


def _as_loss(value: Any) -> Any:
    return value if is_tensor(value) else convert_to_tensor(value, dtypes.float32)


def _regularize(name: str, regularizer: Callable[[Any], Any], weight: Any) -> Any:
    with name_scope(name + "/Regularizer"):
        return regularizer(weight)


def _depends_on(value: Tensor | Operation, inputs: Any) -> bool:
    """Whether data or control edges lead from any of the inputs to the value."""
    sources = {each for each in nest.flatten(inputs) if isinstance(each, Tensor)}
    sources |= {each.op.outputs[0] for each in nest.flatten(inputs) if isinstance(each, Variable)}
    if not sources or value in sources:
        return bool(sources)
    # What was built before the inputs cannot depend on them, which spares a walk through the whole model.
    first = min(each.op.id for each in sources)
    pending = [value if isinstance(value, Operation) else value.op]
    seen = set(pending)
    while pending:
        op = pending.pop()
        if not sources.isdisjoint(op.inputs):
            return True
        earlier = {each for each in (*(t.op for t in op.inputs), *op.control_inputs) if each.id > first} - seen
        pending += earlier
        seen |= earlier
    return False


def _computed_from(entries: list[tuple[Any, bool]], inputs: Any) -> list[Any]:
    if inputs is None:
        return [value for value, is_conditional in entries if not is_conditional]
    return [value for value, is_conditional in entries if is_conditional and _depends_on(value, inputs)]
