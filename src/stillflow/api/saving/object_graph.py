"""How `tf.train.Checkpoint` finds variables: by the attribute names that lead to them, not by their own names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stillflow.api.layers.base import Layer
from stillflow.api.rnn.cells import MultiRNNCell
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.api.variables.templates import Template
from stillflow.api.variables.variable import Variable
from stillflow.formats import protos

_VALUE = "VARIABLE_VALUE"
# A layer's own lists of weights are not part of its structure.
_BOOKKEEPING = frozenset({"_trainable_weights", "_non_trainable_weights", "_named_weights"})


class Trackable:
    """An object whose attributes are saved with it."""


def is_trackable(value: Any) -> bool:
    return isinstance(value, Trackable | Variable | Optimizer | Layer | Template | list | Mapping)


def _holds_only_plain_values(value: Any) -> bool:
    items = value.values() if isinstance(value, Mapping) else value
    return isinstance(value, list | Mapping) and not any(map(is_trackable, items))


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def _named_parts(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, Layer):
        yield from value._named_weights.items()
    if isinstance(value, MultiRNNCell):
        yield from ((f"cell-{index}", cell) for index, cell in enumerate(value._cells))
    elif isinstance(value, Trackable | Layer):
        yield from (pair for pair in vars(value).items() if pair[0] not in _BOOKKEEPING)
    elif isinstance(value, Template):
        yield from ((each.op.name.removeprefix(f"{value.variable_scope.name}/"), each) for each in value._own_variables)
    elif isinstance(value, Optimizer):
        yield from sorted(((key[0], each) for key, each in value._non_slot_dict.items()), key=lambda pair: pair[0])
    elif isinstance(value, list):
        yield from ((str(index), each) for index, each in enumerate(value))
    elif isinstance(value, Mapping):
        yield from sorted(value.items(), key=lambda pair: str(pair[0]))


def _children(value: Any) -> dict[str, Any]:
    children = {}
    for name, part in _named_parts(value):
        if isinstance(part, PartitionedVariable):
            raise NotImplementedError(f"A Checkpoint cannot hold the partitioned {part.name}; use tf.train.Saver.")
        if is_trackable(part) and not _holds_only_plain_values(part):
            if not isinstance(name, str):
                raise ValueError(f"A dictionary in a Checkpoint needs strings as keys, not {name!r}.")
            children[name] = part
    return children


def describe(root: Any) -> tuple[Any, dict[str, Variable]]:
    """The TrackableObjectGraph of all that `root` leads to, and the variable for each key in it."""
    graph = protos.TrackableObjectGraph()
    objects, paths, numbers = [root], [""], {id(root): 0}

    def number_of(value: Any, path: str) -> int:
        if id(value) not in numbers:
            numbers[id(value)] = len(objects)
            objects.append(value)
            paths.append(path)
        return numbers[id(value)]

    # The list grows as it is walked, so each object is named by its shortest path.
    for index, value in enumerate(objects):
        node = graph.nodes.add()
        for name, child in _children(value).items():
            path = f"{paths[index]}/{_escaped(name)}" if index else _escaped(name)
            node.children.add(node_id=number_of(child, path), local_name=name)
    variables = [(index, value) for index, value in enumerate(objects) if isinstance(value, Variable)]
    for index, optimizer in [pair for pair in enumerate(objects) if isinstance(pair[1], Optimizer)]:
        for name in optimizer.get_slot_names():
            for number, variable in variables:
                if (slot := optimizer.get_slot(variable, name)) is not None:
                    path = f"{paths[number]}/.OPTIMIZER_SLOT/{paths[index]}/{_escaped(name)}"
                    graph.nodes[index].slot_variables.add(
                        original_variable_node_id=number, slot_name=name, slot_variable_node_id=number_of(slot, path)
                    )
    keyed = {}
    for index, (value, path) in enumerate(zip(objects, paths)):
        node = graph.nodes[index] if index < len(graph.nodes) else graph.nodes.add()
        if isinstance(value, Variable):
            key = f"{path}/.ATTRIBUTES/{_VALUE}"
            keyed[key] = value
            node.attributes.add(name=_VALUE, full_name=value.op.name, checkpoint_key=key)
    return graph, keyed


def stored_keys(graph: Any) -> dict[int, str]:
    """The key of each node that is a variable."""
    nodes = enumerate(graph.nodes)
    return {index: each.checkpoint_key for index, node in nodes for each in node.attributes if each.name == _VALUE}


def match(root: Any, graph: Any) -> dict[str, Variable]:
    """The variable for each key of a saved graph that the same attribute names lead to from `root`."""
    found, waiting = {0: root}, [0]
    for index in waiting:
        children = _children(found[index])
        for edge in graph.nodes[index].children:
            if edge.node_id not in found and edge.local_name in children:
                found[edge.node_id] = children[edge.local_name]
                waiting.append(edge.node_id)
    for index in waiting:
        for edge in graph.nodes[index].slot_variables if isinstance(found[index], Optimizer) else ():
            if isinstance(variable := found.get(edge.original_variable_node_id), Variable):
                found[edge.slot_variable_node_id] = found[index].get_slot(variable, edge.slot_name)
    return {key: found[index] for index, key in stored_keys(graph).items() if isinstance(found.get(index), Variable)}
