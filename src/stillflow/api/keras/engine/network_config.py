"""A functional network as plain data, and back. A tensor is written as [layer name, node index, tensor index]."""

from __future__ import annotations

import copy
import json
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.nodes import Node, has_history
from stillflow.api.keras.engine.shapes import map_structure_with_atomic
from stillflow.api.keras.serialization import Config
from stillflow.core import nest
from stillflow.core.tensor import Tensor


def _listed(tensors: Any) -> Any:
    return tensors if nest.is_nested(tensors) else [tensors]


def own_nodes(network: Any) -> dict[Any, list[Node]]:
    """Each layer's calls within this network, oldest first. It may have had others elsewhere."""
    inside = set(network._ordered_nodes)
    return {layer: [node for node in layer._inbound_nodes if node in inside] for layer in network.layers}


def describe(network: Any, config_of: Callable[[Any], Config] = lambda layer: layer.get_config()) -> Config:
    """The config of a functional network."""
    nodes = own_nodes(network)
    # An inner network's first node is its own source, which it gets again when it is rebuilt.
    numbers = {node: number for layer in nodes for number, node in enumerate(nodes[layer], layer._is_graph_network)}

    def address(origin: Any) -> list[Any]:
        return [origin.layer.name, numbers[origin.node], origin.tensor_index]

    def plain(value: Any) -> Any:
        if has_history(value):
            return address(value._keras_history)
        value = K.get_value(value) if isinstance(value, Tensor) else value
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    def call_of(node: Node) -> Any:
        options = nest.map_structure(plain, node.arguments or {})
        try:
            json.dumps(options)
        except TypeError:
            warnings.warn(f"The config leaves out the arguments {options} of {node.outbound_layer.name}.", stacklevel=2)
            options = {}
        return nest.pack_sequence_as(_listed(node.input_tensors), [[*address(each), options] for each in node.origins])

    def ends(tensors: Any, origins: list[Any]) -> Any:
        return nest.pack_sequence_as(_listed(tensors), [address(each) for each in origins])

    layers = [
        {
            "name": layer.name,
            "class_name": type(layer).__name__,
            "config": config_of(layer),
            "inbound_nodes": [call_of(node) for node in calls if node.origins],
        }
        for layer, calls in nodes.items()
    ]
    return copy.deepcopy(
        {
            "name": network.name,
            "layers": layers,
            "input_layers": ends(network._nested_inputs, network._input_coordinates),
            "output_layers": ends(network._nested_outputs, network._output_coordinates),
        }
    )


def _is_address(value: Any) -> bool:
    if not isinstance(value, list | tuple) or len(value) not in (3, 4):
        return False
    return isinstance(value[0], str) and isinstance(value[1], int) and isinstance(value[2], int)


class _NotYet(Exception):
    """A tensor's layer has not had that call yet."""


class _Call(NamedTuple):
    inputs: Any
    options: dict[str, Any]


class _Rebuilder:
    def __init__(self, layers: dict[str, Any]) -> None:
        self.layers = layers
        # By the config's numbering. A layer that is reused has other nodes too.
        self.nodes: dict[str, list[Node]] = {
            name: [node for node in layer._inbound_nodes[:1] if not node.origins] for name, layer in layers.items()
        }

    def tensors(self, described: Any, options: dict[str, Any] | None = None) -> Any:
        """Replaces the addresses in a structure by tensors. The arguments that come with them go to `options`."""

        def find(value: Any) -> Any:
            if not _is_address(value):
                return value
            name, node_index, tensor_index, *arguments = value
            if name not in self.nodes:
                raise ValueError(f"The model's config refers to a layer {name!r}, which it does not list.")
            if node_index >= len(self.nodes[name]):
                raise _NotYet(f"call {node_index} of the layer {name!r}")
            outputs = nest.flatten(self.nodes[name][node_index].output_tensors)
            if tensor_index >= len(outputs):
                raise ValueError(f"The model's config refers to output {tensor_index} of {name!r}, which has fewer.")
            if arguments and options is not None:
                options.update(self.tensors(arguments[0]))
            return outputs[tensor_index]

        return map_structure_with_atomic(lambda value: _is_address(value) or not nest.is_nested(value), find, described)

    def prepare(self, described: Any) -> _Call:
        options: dict[str, Any] = {}
        inputs = self.tensors(described, options)
        is_single = not isinstance(inputs, dict) and len(nest.flatten(inputs)) == 1
        return _Call(nest.flatten(inputs)[0] if is_single else inputs, options)

    def call_all(self, waiting: dict[str, deque[Any]]) -> None:
        """Goes round the layers, making each call whose inputs exist by then."""
        while waiting := {name: calls for name, calls in waiting.items() if calls}:
            count, lacking = sum(map(len, waiting.values())), None
            for name, calls in waiting.items():
                while calls:
                    try:
                        call = self.prepare(calls[0])
                    except _NotYet as error:
                        lacking = error
                        break
                    calls.popleft()
                    self.layers[name](call.inputs, **call.options)
                    self.nodes[name].append(self.layers[name]._inbound_nodes[-1])
            if count == sum(map(len, waiting.values())):
                raise ValueError(f"The model's config needs {lacking}, which it never makes.")


def rebuild(kind: Callable[..., Any], config: Config, make_layer: Callable[[Config], Any]) -> Any:
    """The network that a config describes. `make_layer` gives the layer for each entry."""
    if missing := [key for key in ("layers", "input_layers", "output_layers") if key not in config]:
        raise ValueError(f"This is not the config of a functional model: it has no {missing[0]!r}.")
    rebuilder = _Rebuilder({entry["name"]: make_layer(entry) for entry in config["layers"]})
    rebuilder.call_all({entry["name"]: deque(entry["inbound_nodes"]) for entry in config["layers"]})
    try:
        inputs, outputs = rebuilder.tensors(config["input_layers"]), rebuilder.tensors(config["output_layers"])
    except _NotYet as error:
        raise ValueError(f"The model's config needs {error}, which it never makes.") from None
    network = kind(inputs=inputs, outputs=outputs, name=config.get("name"))
    inside = set(network._ordered_nodes)
    if rest := [node for nodes in rebuilder.nodes.values() for node in nodes if node.origins and node not in inside]:
        network._insert_nodes(rest, list(rebuilder.layers.values()))
    return network
