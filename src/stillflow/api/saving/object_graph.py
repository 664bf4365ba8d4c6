"""How `tf.train.Checkpoint` finds what to save: by the attribute names that lead to it, not by its own name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from stillflow.api.saving import saveables
from stillflow.api.tracking.containers import entries
from stillflow.api.tracking.trackable import Trackable, is_container, is_trackable
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.api.variables.variable import Variable
from stillflow.formats import protos


class Value(NamedTuple):
    """One of the things that an object saves."""

    owner: Trackable
    name: str

    def saveable(self, key: str) -> Any:
        """A variable, a saveable object or a Python state. Ops are built for it only once."""
        source = self.owner._gather_saveables_for_checkpoint().get(self.name, self.owner)
        if not callable(source):
            return source
        made = vars(self.owner).setdefault("_saveables_by_key", {})
        if key not in made:
            made[key] = source(name=key)
        return made[key]


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def _is_worth_a_node(value: Any) -> bool:
    """A container of plain values is not."""
    return any(is_trackable(item) for _, item in entries(value)) if is_container(value) else is_trackable(value)


def _children(value: Any) -> dict[str, Any]:
    named = dict(entries(value)) if is_container(value) else value._checkpoint_children()
    kept = {name: child for name, child in named.items() if _is_worth_a_node(child)}
    if not isinstance(value, list) and (odd := [name for name in kept if not isinstance(name, str)]):
        raise ValueError(f"A dictionary in a Checkpoint needs strings as keys, not {odd[0]!r}.")
    return {str(name): child for name, child in kept.items()}


def _value_names(value: Any) -> Iterator[str]:
    return iter(() if is_container(value) else value._gather_saveables_for_checkpoint())


def _slot(optimizer: Any, variable: Any, name: str) -> Any:
    try:
        return optimizer.get_slot(variable, name)
    except (KeyError, AttributeError):
        # Keras's optimizers raise where those of tf.train give None.
        return None


class _Walk:
    """Numbers all that a root leads to, and names each object by its shortest path."""

    def __init__(self, root: Any) -> None:
        self.objects, self.paths, self._numbers = [root], [""], {id(root): 0}
        self.graph = protos.TrackableObjectGraph()
        self.graph.nodes.add()
        for index, value in enumerate(self.objects):
            for name, child in _children(value).items():
                number = self._number(child, f"{self.paths[index]}/{_escaped(name)}" if index else _escaped(name))
                self.graph.nodes[index].children.add(node_id=number, local_name=name)
        numbered = list(enumerate(self.objects))
        for index, value in numbered:
            if hasattr(value, "get_slot_names"):
                self._add_slots(index, [number for number, each in numbered if isinstance(each, Variable)])

    def _number(self, value: Any, path: str) -> int:
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.objects)
            self.objects.append(value)
            self.paths.append(path)
            self.graph.nodes.add()
        return self._numbers[id(value)]

    def _add_slots(self, index: int, variables: list[int]) -> None:
        for name in self.objects[index].get_slot_names():
            for number in variables:
                if (slot := _slot(self.objects[index], self.objects[number], name)) is not None:
                    path = f"{self.paths[number]}/.OPTIMIZER_SLOT/{self.paths[index]}/{_escaped(name)}"
                    self.graph.nodes[index].slot_variables.add(
                        original_variable_node_id=number, slot_name=name, slot_variable_node_id=self._number(slot, path)
                    )


def list_objects(root_trackable: Trackable) -> list[Any]:
    """All that a checkpoint of this object would hold, nearest first."""
    return _Walk(root_trackable).objects


def describe(root: Any) -> tuple[Any, dict[str, Value]]:
    """The TrackableObjectGraph of all that `root` leads to, and the value for each key in it."""
    walk, keyed = _Walk(root), {}
    for value, path, node in zip(walk.objects, walk.paths, walk.graph.nodes):
        for name in _value_names(value):
            key = f"{path}/.ATTRIBUTES/{_escaped(name)}"
            keyed[key] = Value(value, name)
            full_name = saveables.key_of(value) if isinstance(value, Variable) else ""
            node.attributes.add(name=name, full_name=full_name, checkpoint_key=key)
    return walk.graph, keyed


def required_keys(graph: Any) -> set[str]:
    """The keys that a complete restore uses. Old versions of Keras also wrote each layer's config."""
    attributes = (each for node in graph.nodes for each in node.attributes)
    return {
        each.checkpoint_key for each in attributes if not each.optional_restore and each.name != "OBJECT_CONFIG_JSON"
    }


def match(root: Any, graph: Any) -> dict[str, Value]:
    """The value for each key of a saved graph that the same attribute names lead to from `root`."""
    found, waiting = {0: root}, [0]
    for index in waiting:
        children = _children(found[index])
        for edge in graph.nodes[index].children:
            child = children.get(edge.local_name)
            if child is None and isinstance(found[index], Trackable):
                child = found[index]._child_to_restore(edge.local_name)
            if edge.node_id not in found and child is not None:
                found[edge.node_id] = child
                waiting.append(edge.node_id)
    for index in waiting:
        for edge in graph.nodes[index].slot_variables if hasattr(found[index], "get_slot_names") else ():
            variable = found.get(edge.original_variable_node_id)
            if isinstance(variable, Variable) and (slot := _slot(found[index], variable, edge.slot_name)) is not None:
                found[edge.slot_variable_node_id] = slot
    matched = {}
    for index, value in found.items():
        for stored in graph.nodes[index].attributes:
            # A partitioned variable is saved piece by piece, but can also take the value of a whole one.
            is_whole = isinstance(value, PartitionedVariable) and stored.name == "VARIABLE_VALUE"
            if is_whole or stored.name in _value_names(value):
                matched[stored.checkpoint_key] = Value(value, stored.name)
    return matched
