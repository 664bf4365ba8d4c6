"""`import_graph_def` and `write_graph`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from stillflow.core.attrs import to_text
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import GRAPH_DEF_VERSION, Graph, get_default_graph
from stillflow.core.kinds import Message, PathLike
from stillflow.core.scopes import name_scope
from stillflow.core.suggestions import did_you_mean
from stillflow.core.tensor import Tensor
from stillflow.formats import damage, graph_reader, message_files, protos
from stillflow.formats.nodes import Port, parse_port


def _port(text: str) -> Port:
    return (text[1:], graph_reader.CONTROL) if text.startswith("^") else parse_port(text)


def _check_names(graph_def: Any, keys: Iterable[str], wanted: Iterable[str]) -> None:
    names = {node.name for node in graph_def.node}
    # A scoped export reads inputs that no node of its own makes.
    absent = [key for key in keys if _port(key)[0] not in names]
    read = {_port(text) for node in graph_def.node for text in node.input} if absent else set()
    if absent := [key for key in absent if _port(key) not in read]:
        raise ValueError(
            f"input_map has keys that are not found in graph_def: [{', '.join(absent)}]."
            + did_you_mean(_port(absent[0])[0], names, ":0")
        )
    for element in wanted:
        if (name := parse_port(element)[0]) not in names:
            hint = did_you_mean(name, names, element[len(name) :])
            raise ValueError(f"Requested return element {element!r} not found in graph_def.{hint}")


def _check_versions(versions: Any) -> None:
    if versions.producer < 0 or versions.min_consumer > GRAPH_DEF_VERSION:
        raise ValueError(
            f"The GraphDef has the version {versions.producer}, and needs a reader of version {versions.min_consumer}; "
            f"this one is {GRAPH_DEF_VERSION}. The file is damaged, or from a much later TensorFlow."
        )


def _colocated_names(node: Any) -> list[str]:
    return [to_text(each).removeprefix("loc:@") for each in node.attr["_class"].list.s] if "_class" in node.attr else []


def _colocations(graph_def: Any) -> dict[str, list[str]]:
    names = {node.name for node in graph_def.node}
    found = {node.name: others for node in graph_def.node if (others := _colocated_names(node))}
    for name, others in found.items():
        if absent := [each for each in others if each not in names]:
            raise ValueError(
                f"The node {name!r} is colocated with {absent[0]!r}, which is not in the GraphDef. Delete its `_class` "
                "attr, or open the file with stillflow.load."
            )
    return found


def import_graph_def(
    graph_def: Message,
    input_map: Mapping[Any, Any] | None = None,
    return_elements: Iterable[Any] | None = None,
    name: str | None = None,
    op_dict: object = None,
    producer_op_list: Message | None = None,
) -> list[Any] | None:
    """Adds a GraphDef's nodes to the default graph. As in TensorFlow, the retired `op_dict` has no effect."""
    graph_def = protos.adopt(graph_def, protos.GraphDef)
    input_map = {} if input_map is None else input_map
    if not isinstance(input_map, Mapping) or not all(isinstance(key, str | bytes) for key in input_map):
        raise TypeError("input_map must be a dictionary from names in graph_def, such as 'x:0', to tensors.")
    wanted = [] if return_elements is None else list(return_elements)
    if isinstance(return_elements, str | bytes) or not all(isinstance(each, str | bytes) for each in wanted):
        raise TypeError("return_elements must be a list of names.")
    wanted, given = [to_text(each) for each in wanted], {to_text(key): value for key, value in input_map.items()}
    _check_names(graph_def, given, wanted)
    _check_versions(graph_def.versions)
    colocations = _colocations(graph_def)
    with name_scope(name, "import", given.values()) as prefix:
        graph = get_default_graph()
        if not all(isinstance(value, Tensor) for value in given.values()):
            if not prefix:
                raise ValueError("With name='', the values of input_map must be tensors; use tf.convert_to_tensor.")
            with name_scope("_inputs"):
                given = {key: convert_to_tensor(value) for key, value in given.items()}
    mapped = {_port(key): tensor for key, tensor in given.items()}
    ops = graph_reader.read_graph(graph, graph_def, prefix, mapped, producer_op_list.op if producer_op_list else ())
    for node, others in colocations.items():
        if node not in others:
            ops[node].device = next((ops[each].device for each in others if ops[each].device), "")

    def output(text: str) -> Tensor:
        node, index = parse_port(text)
        if index >= len(ops[node].outputs):
            raise ValueError(f"{text!r} is not in graph_def: {node!r} has {len(ops[node].outputs)} outputs.")
        return mapped.get((node, index), ops[node].outputs[index])

    for key in given:
        if _port(key)[0] in ops and not key.startswith("^"):
            output(key)
    return None if return_elements is None else [output(each) if ":" in each else ops[each] for each in wanted]


def write_graph(graph_or_graph_def: Graph | Message, logdir: PathLike, name: str, as_text: bool = True) -> str:
    """Writes a graph or a message to the file `name` in `logdir`, as text by default, and gives the path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = os.path.join(os.fsdecode(logdir), os.fsdecode(name))
    with damage.os_errors(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    message_files.write_message(path, message, as_text)
    return path
