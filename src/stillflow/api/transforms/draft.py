"""A GraphDef while a transform works on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.api.saving.graph_util import node_name, write_constant
from stillflow.api.saving.inference_graphs import ensure_graph_is_valid, values_from_const
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import DType
from stillflow.core.suggestions import did_you_mean
from stillflow.formats import protos
from stillflow.formats.graph_proto import write_attr

Node: TypeAlias = Any  # a NodeDef


def data_inputs(node: Node) -> list[str]:
    """The inputs that are not control inputs."""
    return [text for text in node.input if not text.startswith("^")]


def control_inputs(node: Node) -> list[str]:
    """The inputs that begin with ^."""
    return [text for text in node.input if text.startswith("^")]


def new_node(name: str, op: str, inputs: Iterable[str] = (), **attrs: Any) -> Node:
    """A NodeDef. An attr is a plain value or an AttrValue."""
    node = protos.NodeDef(name=name, op=op, input=inputs)
    for key, value in attrs.items():
        if protos.is_message(value, "AttrValue"):
            node.attr[key].CopyFrom(value)
        else:
            write_attr(node.attr[key], value)
    return node


def attrs_of(node: Node, *names: str) -> dict[str, Any]:
    """Those of these attrs that the node has."""
    return {name: node.attr[name] for name in names if name in node.attr}


def text_attr(node: Node, name: str, default: str) -> str:
    """A string attr, which a file may leave out if it has the default value."""
    return node.attr[name].s.decode(errors="replace") if name in node.attr else default


def is_set(node: Node, name: str) -> bool:
    """Whether a node has this attr, and it is true."""
    return name in node.attr and node.attr[name].b


def is_dense_and_channels_last(node: Node) -> bool:
    """Whether a convolution or a pool does without all that the fused and quantized ones lack."""
    is_dilated = "dilations" in node.attr and max(node.attr["dilations"].list.i, default=1) > 1
    is_padded_by_hand = text_attr(node, "padding", "") == "EXPLICIT"
    return not (is_dilated or is_padded_by_hand) and text_attr(node, "data_format", "NHWC") == "NHWC"


class Draft:
    """A copy of a graph's nodes, by name and in order. `inputs` and `outputs` name the nodes that must stay."""

    def __init__(self, graph_def: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        try:
            ensure_graph_is_valid(graph_def)
        except ValueError as error:
            raise errors.invalid(str(error)) from None
        self._whole = protos.GraphDef()
        self._whole.CopyFrom(graph_def)
        self.nodes: dict[str, Node] = {node.name: node for node in self._whole.node}
        self.inputs, self.outputs = (list(map(node_name, names)) for names in (inputs, outputs))
        self.ends = {*self.inputs, *self.outputs}
        self._reads = Counter(node_name(text) for node in self._whole.node for text in node.input)

    def graph_def(self) -> Any:
        """The graph as it now stands."""
        return protos.GraphDef(node=self.nodes.values(), library=self._whole.library, versions=self._whole.versions)

    def of_type(self, *op_types: str) -> list[Node]:
        """The nodes of these op types."""
        return [node for node in self.nodes.values() if node.op in op_types]

    def source(self, node: Node, index: int) -> Node:
        """The node that gives one of a node's inputs."""
        return self.nodes[node_name(node.input[index])]

    def private_source(self, node: Node, index: int, *op_types: str) -> Node | None:
        """That node, if it has one of these types and nothing else used it at the start, so that it may be changed."""
        found = self.source(node, index)
        return found if found.op in op_types and self._reads[found.name] == 1 and found.name not in self.ends else None

    def constant_input(self, node: Node, index: int) -> np.ndarray | None:
        """The value of an input that is a Const."""
        found = self.source(node, index)
        return values_from_const(found) if found.op == "Const" and found.name not in self.inputs else None

    def free_name(self, name: str) -> str:
        """`name`, or a longer one if that is taken."""
        while name in self.nodes:
            name += "_"
        return name

    def add(self, name: str, op: str, inputs: Iterable[str] = (), **attrs: Any) -> str:
        """Adds a node, and gives its name."""
        name = self.free_name(name)
        self.nodes[name] = new_node(name, op, inputs, **attrs)
        return name

    def add_constant(self, name: str, value: Any, dtype: DType = dtypes.float32, after: Iterable[str] = ()) -> str:
        """Adds a Const. Control inputs, `after`, keep it inside a loop or a branch."""
        name = self.add(name, "Const")
        write_constant(self.nodes[name], value, dtype)
        self.nodes[name].input.extend(after)
        return name

    def become(self, node: Node, op: str, inputs: Iterable[str] = (), **attrs: Any) -> None:
        """Makes a node another op. Its name, device and control inputs stay."""
        changed = new_node(node.name, op, [*inputs, *control_inputs(node)], **attrs)
        changed.device = node.device
        node.CopyFrom(changed)

    def set_value(self, constant: Node, value: Any) -> None:
        """Gives a Const another value of its type."""
        after, device = list(constant.input), constant.device
        write_constant(constant, value, dtypes.as_dtype(constant.attr["dtype"].type))
        constant.input.extend(after)
        constant.device = device

    def redirect(self, replacements: Mapping[str, str]) -> None:
        """Replaces inputs everywhere. A first output goes by its node's bare name."""
        for node in self.nodes.values():
            node.input[:] = [replacements.get(text.removesuffix(":0"), text) for text in node.input]

    def drop(self, names: Iterable[str]) -> None:
        """Removes nodes, and the demands to be placed beside them."""
        for name in list(names):
            del self.nodes[name]
        for node in self.nodes.values():
            if "_class" in node.attr:
                groups = node.attr["_class"].list.s
                groups[:] = [each for each in groups if each.decode().removeprefix("loc:@") in self.nodes]
                if not groups:
                    del node.attr["_class"]

    def drop_abandoned(self) -> None:
        """Removes the nodes that were in use at the start, and no longer are."""
        reads = Counter(node_name(text) for node in self.nodes.values() for text in node.input)
        abandoned = [name for name in self.nodes if self._reads[name] and not reads[name] and name not in self.ends]
        for name in abandoned:
            for source in map(node_name, self.nodes[name].input):
                reads[source] -= 1
                if not reads[source] and source not in self.ends:
                    abandoned.append(source)
        self.drop(abandoned)

    def drop_unneeded(self) -> None:
        """Keeps only the inputs, the outputs, and what they are computed from."""
        if lacking := [name for name in self.outputs if name not in self.nodes]:
            raise errors.invalid(f"The graph has no node {lacking[0]!r}.{did_you_mean(lacking[0], self.nodes)}")
        needed = list(self.ends & self.nodes.keys())
        seen = set(needed)
        for name in needed:
            fresh = set(map(node_name, self.nodes[name].input)) - seen
            seen |= fresh
            needed += fresh
        self.drop(self.nodes.keys() - seen)
