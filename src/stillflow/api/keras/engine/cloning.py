"""Copies of models, with new weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.input_layer import Input, InputLayer
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.model import Model
from stillflow.api.keras.engine.nodes import Node, has_history
from stillflow.api.keras.engine.sequential import Sequential
from stillflow.api.keras.serialization import CustomObjectScope
from stillflow.api.public import tf
from stillflow.api.tracking.containers import is_layer, leaves
from stillflow.core import nest
from stillflow.core.kinds import Nest

Cloner = Callable[[Any], Any]


def share_weights(layer: Layer) -> Layer:
    """As a `clone_function`, makes the clone use the same layers."""
    return layer


def _from_own_config(layer: Layer) -> Layer:
    return type(layer).from_config(layer.get_config())


def _new_inputs(layers: list[Any], tensors: Any) -> list[Any]:
    if tensors is None:
        return [InputLayer.from_config(layer.get_config()).output for layer in layers]
    given = nest.flatten(tensors)
    if len(given) != len(layers):
        raise ValueError(f"The model has {len(layers)} inputs, but input_tensors holds {len(given)}.")
    names = (f"input_wrapper_for_{layer.name}" for layer in layers)
    return [each if has_history(each) else Input(tensor=each, name=name) for each, name in zip(given, names)]


def _clone_graph(model: Any, input_tensors: Any, clone_layer: Cloner) -> Model:
    inputs = _new_inputs(model._input_layers, input_tensors)
    clones: dict[Layer, Any] = {}
    calls: dict[Node, Node] = {}

    def call_clone(node: Node, replace: Callable[[Any], Any]) -> Any:
        layer, tensors = node.outbound_layer, nest.map_structure(replace, node.input_tensors)
        if not node.origins:
            return tensors
        if layer not in clones:
            clones[layer] = clone_layer(layer)
        outputs = clones[layer](tensors, **nest.map_structure(replace, node.arguments or {}))
        calls[node] = clones[layer]._inbound_nodes[-1]
        return outputs

    ends = nest.pack_sequence_as(model._nested_inputs, inputs), model._propagate(inputs, call_clone)
    if isinstance(model, Sequential):
        clone: Model = Sequential(name=model.name)
        clone._init_graph_network(*ends)
    else:
        clone = Model(*ends, name=model.name)
    inside = set(clone._ordered_nodes)
    if added := [node for node in calls.values() if node not in inside]:
        clone._insert_nodes(added, [clones[layer] for layer in model.layers if layer in clones])
    return clone


def clone_model(model: Model, input_tensors: Nest = None, clone_function: Cloner | None = None) -> Model:
    """A model of the same structure, on new inputs or the given ones. `clone_function` makes each layer's copy."""
    clone_layer = _from_own_config if clone_function is None else clone_function
    if not callable(clone_layer):
        raise ValueError(f"clone_function must be callable, not {clone_function!r}.")
    if isinstance(model, Model) and model._is_graph_network:
        return _clone_graph(model, input_tensors, clone_layer)
    if not isinstance(model, Sequential):
        raise ValueError(f"Only a functional or Sequential model can be cloned, not {model!r}.")
    inputs = [] if input_tensors is None else _new_inputs([model], input_tensors)
    return Sequential([*inputs, *map(clone_layer, model.layers)], model.name)


def _renew_layers(model: Any) -> None:
    """Gives a subclassed model unbuilt copies of its layers, and remembers its state."""
    state = dict(vars(model))
    copies = {}
    for name, value in state.items():
        if is_layer(value) and not hasattr(value, "update_state"):
            if getattr(value, "layers", None):
                raise ValueError(f"A subclassed model cannot be reset if it holds a model ({name}); define get_config.")
            copies[name] = _from_own_config(value)
        elif name in model._checkpoint_children() and any(is_layer(leaf) for _, leaf in leaves(value)):
            raise ValueError(
                f"A subclassed model cannot be reset if it holds a list of layers ({name}); define get_config."
            )
    renewed = {id(state[name]): copy for name, copy in copies.items()}
    vars(model).update(copies, _layers=[renewed.get(id(part), part) for part in model._layers])
    vars(model).update(_tracked_children=model._checkpoint_children() | copies, _inbound_nodes=[])
    vars(model)["_original_attributes_cache"] = state.get("_original_attributes_cache") or state
    _forget_building(model)


def _forget_building(model: Any) -> None:
    vars(model).update(built=False, inputs=None, outputs=None, _compilation=None, optimizer=None, predict_function=None)
    vars(model).get("_tracked_children", {}).pop("optimizer", None)


def in_place_subclassed_model_state_restoration(model: Model) -> None:
    """Undoes the `in_place_reset` of `clone_and_build_model`."""
    if state := vars(model).get("_original_attributes_cache"):
        vars(model).clear()
        vars(model).update(state)
    else:
        _forget_building(model)


def _unbuilt_clone(model: Any, input_tensors: Any, in_place_reset: bool) -> Any:
    if model._is_graph_network or isinstance(model, Sequential):
        clone = clone_model(model, input_tensors)
        if not clone._is_graph_network and model._build_input_shape and model.inputs:
            clone._set_inputs(K.placeholder(model._build_input_shape, dtype=model.inputs[0].dtype))
        return clone
    try:
        clone = type(model).from_config(model.get_config())
    except NotImplementedError:
        if not in_place_reset:
            raise ValueError(
                "A subclassed model is cloned by get_config and from_config, or with in_place_reset."
            ) from None
        _renew_layers(clone := model)
    if input_tensors is not None:
        is_single = isinstance(input_tensors, list | tuple) and len(input_tensors) == 1
        clone._set_inputs(input_tensors[0] if is_single else input_tensors)
    return clone


def _cloned_optimizer(optimizer: Any, iterations: Any, config: Any) -> Any:
    wrapper = tf.python.keras.optimizers.TFOptimizer
    if isinstance(optimizer, wrapper):
        return wrapper(optimizer.optimizer, iterations)
    if isinstance(optimizer, list | tuple):
        configs = config or [None] * len(optimizer)
        return [_cloned_optimizer(each, iterations, its_config) for each, its_config in zip(optimizer, configs)]
    clone = type(optimizer).from_config(optimizer.get_config() if config is None else config)
    if iterations is not None:
        clone.iterations = iterations
    return clone


def clone_and_build_model(
    model: Model,
    input_tensors: Nest = None,
    target_tensors: Nest = None,
    custom_objects: Mapping[str, Any] | None = None,
    compile_clone: bool = True,
    in_place_reset: bool = False,
    optimizer_iterations: Any = None,
    optimizer_config: Any = None,
) -> Model:
    """A clone of any kind of model in the default graph, compiled as the original is."""
    optimizer = model.optimizer
    if compile_clone and not optimizer:
        raise ValueError("The model is not compiled, so its clone cannot be; pass compile_clone=False.")
    with CustomObjectScope(custom_objects or {}):
        clone = _unbuilt_clone(model, input_tensors, in_place_reset)
        if compile_clone:
            clone_metrics = tf.python.keras.metrics.clone_metrics
            clone.compile(
                _cloned_optimizer(optimizer, optimizer_iterations, optimizer_config),
                model.loss,
                metrics=clone_metrics(model._compile_metrics),
                loss_weights=model.loss_weights,
                sample_weight_mode=model.sample_weight_mode,
                weighted_metrics=clone_metrics(model._compile_weighted_metrics),
                target_tensors=target_tensors,
            )
    return clone
