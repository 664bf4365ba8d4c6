"""NodeDefs as plain data, checked against their ops' signatures and put in an order in which they can be built."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from stillflow.core import dtypes, registry
from stillflow.core.attrs import to_text
from stillflow.core.dtypes import DType
from stillflow.core.function import Function
from stillflow.core.origin import printable
from stillflow.core.shapes import TensorShape
from stillflow.formats import tensor_proto
from stillflow.formats.graph_proto import attr_from_proto, function_to_proto

# A node's name and the index of one of its outputs.
Port: TypeAlias = tuple[str, int]

MAX_OUTPUTS = 65_536
# Up to this producer, an empty shape on a placeholder meant that nothing is known.
_LAST_SHAPELESS_PRODUCER = 21
_MOST_NAMED = 12


class Node:
    __slots__ = ("attrs", "controls", "definition", "device", "inputs", "name", "outputs", "shapes", "type")

    def __init__(self, name: str, type: str, device: str) -> None:
        self.name, self.type, self.device = name, type, device
        self.definition: registry.OpDefinition | None = None
        self.attrs: dict[str, Any] = {}
        self.inputs: list[Port] = []
        self.controls: list[str] = []
        self.shapes: tuple[TensorShape, ...] = ()
        # For an op without a definition: the types of each output argument, if the file describes the op.
        self.outputs: dict[str, list[DType]] | None = None

    def error(self, problem: object) -> ValueError:
        return ValueError(printable(f"Node '{self.name}' ({self.type}): {str(problem).rstrip('.')}."))


def parse_port(text: str) -> Port:
    name, colon, index = text.partition(":")
    if colon and not (index.isdecimal() and len(index) < 10):
        raise ValueError(f"{text!r} is not a tensor's name, which reads 'node:index'")
    return name, int(index or 0)


def _described_types(arguments: Iterable[Any], attrs: Mapping[str, Any]) -> dict[str, list[DType]]:
    """The types of the tensors of each argument in an OpDef."""
    found = {}
    for each in arguments:
        if each.type_list_attr:
            kinds = list(attrs[each.type_list_attr])
        else:
            count = min(attrs[each.number_attr], MAX_OUTPUTS) if each.number_attr else 1
            kinds = [attrs[each.type_attr] if each.type_attr else each.type] * count
        found[each.name] = [dtypes.as_dtype(kind).as_ref if each.is_ref else dtypes.as_dtype(kind) for kind in kinds]
    return found


class NodeDecoder:
    """Decodes the nodes of one file. `op_defs` are the producer's own descriptions of its ops, if it gave any."""

    def __init__(self, producer: int, functions: Mapping[str, Function], op_defs: Iterable[Any] = ()) -> None:
        self._producer, self._functions = producer, functions
        self._op_defs = {op_def.name: op_def for op_def in op_defs}
        self._definitions: dict[str, registry.OpDefinition | None] = {}
        self._padding = 0

    def decode(self, node_defs: Iterable[Any]) -> dict[str, Node]:
        """Everything but the inputs, which functions and graphs spell differently."""
        nodes: dict[str, Node] = {}
        for node_def in node_defs:
            node = Node(node_def.name, node_def.op, node_def.device)
            if not node.type or not node.name or node.name[0] == "^" or ":" in node.name:
                raise node.error("a node needs an op type, and a name without ':' or '^'")
            if nodes.setdefault(node.name, node) is not node:
                raise node.error("its name is not unique in the GraphDef")
            try:
                self._read_attrs(node, node_def.attr)
                self._apply_definition(node)
            except (TypeError, ValueError) as error:
                raise node.error(error) from None
            except KeyError as error:
                raise node.error(f"it lacks the attr {error}") from None
        return nodes

    def _read_attrs(self, node: Node, attrs: Any) -> None:
        for name in sorted(attrs):
            proto = attrs[name]
            field = proto.WhichOneof("value")
            try:
                if field == "tensor":
                    self._count_padding(proto.tensor)
                # Merely looking up a missing attr on a NodeDef adds it, with no value.
                if field is not None:
                    node.attrs[name] = attr_from_proto(proto)
            except (TypeError, ValueError) as error:
                raise ValueError(f"cannot read the attr '{name}': {error}") from None
        shapes = node.attrs.pop("_output_shapes", ())
        node.shapes = shapes if type(shapes) is tuple and all(type(each) is TensorShape for each in shapes) else ()
        if "_class" in node.attrs:
            node.attrs["_class"] = tuple(map(to_text, node.attrs["_class"]))
        if "_gradient_op_type" in node.attrs:
            node.attrs["_gradient_op_type"] = to_text(node.attrs["_gradient_op_type"])
        if node.type == "Const":
            stored = dtypes.as_dtype(attrs["value"].tensor.dtype) if "value" in attrs else None
            if stored is None or node.attrs.setdefault("dtype", stored) is not stored:
                raise ValueError("it needs a value of its dtype")

    def _count_padding(self, tensor: Any) -> None:
        self._padding += max(tensor_proto.padding_bytes(tensor), 0)
        if self._padding > tensor_proto.MAX_MESSAGE_BYTES:
            raise ValueError(
                f"with it, constants that list only their first values declare {self._padding / 2**30:,.1f} GiB, "
                "and the limit for a graph is 2 GiB"
            )

    def _apply_definition(self, node: Node) -> None:
        if node.type in self._functions:
            node.outputs = _described_types(function_to_proto(self._functions[node.type]).signature.output_arg, {})
            return
        if node.type not in self._definitions:
            self._definitions[node.type] = registry.lookup(node.type)
        definition = node.definition = self._definitions[node.type]
        op_def = self._op_defs.get(node.type)
        if definition is None:
            if op_def is not None:
                node.outputs = _described_types(op_def.output_arg, _defaults(op_def) | node.attrs)
            return
        extra = [name for name in node.attrs if name not in definition.coercions and name[:1] != "_"]
        if extra and op_def is not None:
            # What a later TensorFlow added and left at its default would stop an earlier one from reading our export.
            for name, value in _defaults(op_def).items():
                if name in extra and node.attrs[name] == value:
                    del node.attrs[name]
        node.attrs = definition.complete_attrs(node.attrs)
        if node.type == "Placeholder" and self._producer <= _LAST_SHAPELESS_PRODUCER and node.attrs["shape"].rank == 0:
            node.attrs["shape"] = TensorShape(None)
        for each in definition.inputs + definition.outputs:
            if each.count_attr and not 0 <= node.attrs.get(each.count_attr, 0) <= MAX_OUTPUTS * (
                1 if each in definition.outputs else 256
            ):
                raise ValueError(f"{each.count_attr} = {node.attrs[each.count_attr]} is negative or over the limit")


def _defaults(op_def: Any) -> dict[str, Any]:
    given = (attr for attr in op_def.attr if attr.default_value.WhichOneof("value") not in (None, "tensor"))
    return {attr.name: attr_from_proto(attr.default_value) for attr in given}


def back_edges(node: Node, nodes: Mapping[str, Node]) -> list[int]:
    """The inputs of a loop's Merge that come from the end of the loop's body."""
    if not node.type.endswith("Merge"):
        return []
    sources = [nodes.get(name) for name, _ in node.inputs]
    found = [index for index, source in enumerate(sources) if source and source.type.endswith("NextIteration")]
    return found if len(found) < len(sources) else []


def in_build_order(nodes: Mapping[str, Node]) -> list[Node]:
    """Each node after its inputs, back edges aside, and otherwise in the file's order."""
    listed = list(nodes.values())
    needs: dict[str, set[str]] = {}
    waiting: dict[str, list[int]] = {}
    for position, node in enumerate(listed):
        late = back_edges(node, nodes)
        sources = [name for index, (name, _) in enumerate(node.inputs) if index not in late] + node.controls
        needs[node.name] = {name for name in sources if name in nodes}
        for name in needs[node.name]:
            waiting.setdefault(name, []).append(position)
    ready = [position for position, node in enumerate(listed) if not needs[node.name]]
    order = []
    while ready:
        order.append(node := listed[heapq.heappop(ready)])
        for position in waiting.get(node.name, ()):
            still = needs[listed[position].name]
            still.discard(node.name)
            if not still:
                heapq.heappush(ready, position)
    if len(order) < len(listed):
        raise ValueError(printable(f"The graph has a cycle that is not a loop: {_cycle(needs)}."))
    return order


def _cycle(needs: Mapping[str, set[str]]) -> str:
    path: dict[str, None] = {}
    name = next(name for name, still in needs.items() if still)
    while name not in path:
        path[name] = None
        name = min(needs[name])
    cycle = [name, *reversed(list(path)[list(path).index(name) :])]
    if len(cycle) > _MOST_NAMED:
        cycle[_MOST_NAMED - 1 : -1] = [f"({len(cycle) - _MOST_NAMED} more)"]
    return " -> ".join(cycle)
