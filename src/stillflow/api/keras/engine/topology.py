"""The order of a network's layers and nodes. Files of weights rely on it, so it is TensorFlow's."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from stillflow.api.keras.engine.nodes import Node
from stillflow.core import nest


class Topology(NamedTuple):
    """A node's depth is its distance from the outputs."""

    nodes_by_depth: defaultdict[int, list[Node]]
    layers: list[Any]


def ancestry(last: Iterable[Node]) -> tuple[list[Node], list[Node]]:
    """These nodes and all that lead to them: in the order of meeting them, and with each after its parents."""
    met: dict[Node, None] = {}
    finished: dict[Node, None] = {}
    pending = [(node, False) for node in last][::-1]
    while pending:
        node, is_leaving = pending.pop()
        if is_leaving:
            finished[node] = None
        elif node not in met:
            met[node] = None
            pending.append((node, True))
            pending += [(parent, False) for parent in reversed(node.parents)]
        elif node not in finished:
            raise ValueError(f"The layer {node.outbound_layer.name!r} is part of a cycle.")
    return list(met), list(finished)


def _check_connected(nodes: Iterable[Node], inputs: list[Any]) -> None:
    given = set(map(id, inputs))
    for node in nodes:
        if not node.origins and not given.issuperset(map(id, nest.flatten(node.input_tensors))):
            raise ValueError(
                f"Graph disconnected: the outputs need the input {node.outbound_layer.name!r}, which is not among "
                f"the model's inputs, {[each._keras_history.layer.name for each in inputs]}."
            )


def check_names(layers: Iterable[Any]) -> None:
    """Layers are saved and found by name, so no two may share one."""
    for name, count in Counter(layer.name for layer in layers).items():
        if count > 1:
            raise ValueError(f"{count} layers of the model are called {name!r}; give each its own name.")


def map_network(inputs: list[Any], outputs: list[Any]) -> Topology:
    """Finds everything between the inputs and the outputs."""
    met, ordered = ancestry(tensor._keras_history.node for tensor in outputs)
    _check_connected(met, inputs)
    node_depths: dict[Node, int] = {}
    layer_depths: dict[Any, int] = {}
    for node in reversed(ordered):
        # A shared layer, and each earlier call of it, lies as deep as its deepest call so far.
        depth = max(node_depths.get(node, 0), layer_depths.get(node.outbound_layer, 0))
        node_depths[node] = layer_depths[node.outbound_layer] = depth
        for parent in node.parents:
            node_depths[parent] = max(depth + 1, node_depths.get(parent, 0))
    unused = [tensor._keras_history.node for tensor in inputs if tensor._keras_history.layer not in layer_depths]
    nodes_by_depth: defaultdict[int, list[Node]] = defaultdict(list)
    for node, depth in (node_depths | dict.fromkeys(unused, 0)).items():
        nodes_by_depth[depth].append(node)
    layers = sorted(
        dict.fromkeys(node.outbound_layer for node in unused + met), key=lambda layer: -layer_depths.get(layer, 0)
    )
    check_names(layers)
    return Topology(nodes_by_depth, layers)
