"""Adds the nodes and functions of a GraphDef to a graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from stillflow.core import dtypes, shapes
from stillflow.core.dtypes import DType
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.suggestions import did_you_mean
from stillflow.core.tensor import Tensor
from stillflow.formats.graph_proto import FUNCTION_GRADIENTS, MIN_CONSUMER, function_to_proto
from stillflow.formats.nodes import MAX_OUTPUTS, Node, NodeDecoder, Port, back_edges, in_build_order, parse_port

# The index under which `mapped` holds a replacement for a control input.
CONTROL = -1
_COLOCATION = "loc:@"
_RESULT_TYPE_ATTRS = ("out_type", "output_type", "Tout", "dtype", "T")


class _Builder:
    """Builds decoded nodes. `mapped` gives tensors to use in place of some ports."""

    def __init__(self, graph: Graph, nodes: dict[str, Node], prefix: str, mapped: Mapping[Port, Tensor]) -> None:
        self.graph, self.nodes, self.prefix, self.mapped = graph, nodes, prefix, mapped
        self.names = self._free_names()
        self.ops: dict[str, Operation] = {}
        self._frames: dict[str, str] = {}

    def _free_names(self) -> dict[str, str]:
        """A name that the graph has, as an op or as a scope, gets the first free suffix."""
        taken = set()
        for name in self.graph.ops:
            while name.startswith(self.prefix) and name and name not in taken:
                taken.add(name)
                name = name.rpartition("/")[0]
        names = {}
        for name in self.nodes:
            free, count = name, 0
            while self.prefix + free in taken or (count and free in self.nodes):
                count += 1
                free = f"{name}_{count}"
            names[name] = self.prefix + free
            taken.add(names[name])
        return names

    def build(self) -> dict[str, Operation]:
        """Adds every node or, if one is wrong, none."""
        try:
            for node in in_build_order(self.nodes):
                self._add(node)
            for node in self.nodes.values():
                for index in back_edges(node, self.nodes):
                    self.ops[node.name].replace_input(index, self.tensor(node, node.inputs[index]))
        except BaseException:
            self._undo()
            raise
        for name in self.names.values():
            if self.graph.claim_name(name, mark_as_used=False) == name:
                self.graph.claim_name(name)
        return self.ops

    def _undo(self) -> None:
        made = set(self.ops.values())
        for tensor in {tensor for op in made for tensor in op.inputs}:
            tensor.uses[:] = [op for op in tensor.uses if op not in made]
        for op in made:
            del self.graph.ops[op.name]

    def _source(self, node: Node, name: str) -> Operation:
        if name not in self.ops:
            raise node.error(f"its input '{name}' is not in the GraphDef.{did_you_mean(name, self.nodes)}")
        return self.ops[name]

    def tensor(self, node: Node, port: Port) -> Tensor:
        if port in self.mapped:
            return self.mapped[port]
        outputs = self._source(node, port[0]).outputs
        if port[1] >= len(outputs):
            raise node.error(f"it reads output {port[1]} of '{port[0]}', which has {len(outputs)}")
        return outputs[port[1]]

    def _add(self, node: Node) -> None:
        late = back_edges(node, self.nodes)
        ports = node.inputs
        if late:  # Another input stands in until the loop's body is there.
            stand_in = next(port for index, port in enumerate(ports) if index not in late)
            ports = [stand_in if index in late else port for index, port in enumerate(ports)]
        inputs = [self.tensor(node, port) for port in ports]
        controls = [
            self.mapped[name, CONTROL].op if (name, CONTROL) in self.mapped else self._source(node, name)
            for name in dict.fromkeys(node.controls)
        ]
        self._rename_attrs(node)
        kinds = _checked_outputs(node, inputs) if node.definition else self._unknown_outputs(node)
        try:
            op = self.graph.add_op(node.type, inputs, kinds, self.names[node.name], node.attrs, controls, node.device)
        except (TypeError, IndexError, ArithmeticError) as error:
            raise node.error(f"its inputs or attrs are not valid ({error})") from error
        self.ops[node.name] = op
        if late:
            op.outputs[0].extents = None
        for tensor, shape in zip(op.outputs, node.shapes):
            if shapes.compatible(tensor.extents, shape.extents):
                tensor.extents = shapes.merge(tensor.extents, shape.extents)

    def _rename_attrs(self, node: Node) -> None:
        attrs = node.attrs
        if "_class" in attrs:
            others = (self.names.get(group.removeprefix(_COLOCATION)) for group in attrs.pop("_class"))
            if groups := tuple(_COLOCATION + name for name in others if name):
                attrs["_class"] = groups
        if node.type in ("Enter", "RefEnter") and isinstance(frame := attrs.get("frame_name"), str):
            if frame not in self._frames:
                is_copy = self.names[node.name] != self.prefix + node.name
                name = self.prefix + frame
                claimed = self.graph.claim_name(name)
                self._frames[frame] = claimed if is_copy else name
            attrs["frame_name"] = self._frames[frame]

    @cached_property
    def _readers(self) -> dict[str, dict[int, DType | None]]:
        """For each output of an op of unknown type, the type that the ops which read it expect."""
        found: dict[str, dict[int, DType | None]] = {name: {} for name, n in self.nodes.items() if not n.definition}
        for node in self.nodes.values():
            if any(name in found for name, _ in node.inputs):
                expected = dict(enumerate(_expected_inputs(node) or ()))
                for position, (name, index) in enumerate(node.inputs):
                    if name in found and not getattr(found[name].get(index), "is_ref", False):
                        found[name][index] = expected.get(position) or found[name].get(index)
        return found

    def _unknown_outputs(self, node: Node) -> list[DType]:
        if node.outputs is not None:
            return [kind for kinds in node.outputs.values() for kind in kinds]
        read = self._readers[node.name]
        count = min(max(len(node.shapes), max(read, default=0) + 1), MAX_OUTPUTS)
        kinds = (node.attrs.get(name) for name in _RESULT_TYPE_ATTRS)
        guess = next((kind for kind in kinds if isinstance(kind, DType)), dtypes.float32)
        return [read.get(index) or guess for index in range(count)]


def _expected_inputs(node: Node) -> list[DType] | None:
    try:
        return node.definition.dtypes_of(node.definition.inputs, node.attrs) if node.definition else None
    except KeyError:
        return None


def _infer_attrs(node: Node, inputs: Sequence[Tensor]) -> None:
    """Old and hand-made files leave out attrs that follow from the inputs."""
    arguments, attrs, start = node.definition.inputs if node.definition else (), node.attrs, 0
    for each in arguments:
        rest = len(inputs) - len(arguments) + 1
        if each.count_attr:
            count = attrs.setdefault(each.count_attr, rest)
        else:
            count = len(attrs.get(each.type_attr or "", range(rest))) if each.mixed else 1
        kinds = tuple(tensor.dtype.base_dtype for tensor in inputs[start : start + count])
        if each.type_attr and (kinds or each.mixed):
            attrs.setdefault(each.type_attr, kinds if each.mixed else kinds[0])
        start += count


def _checked_outputs(node: Node, inputs: Sequence[Tensor]) -> list[DType]:
    definition = node.definition
    assert definition is not None
    if not definition.coercions.keys() <= node.attrs.keys():
        _infer_attrs(node, inputs)
        if missing := [name for name in definition.coercions if name not in node.attrs]:
            raise node.error(f"it lacks the attr {', '.join(map(repr, missing))}")
    expected = definition.dtypes_of(definition.inputs, node.attrs)
    if len(expected) != len(inputs):
        raise node.error(f"it has {len(inputs)} inputs, but needs {len(expected)}")
    for index, (kind, tensor) in enumerate(zip(expected, inputs)):
        if kind is not tensor.dtype and kind is not tensor.dtype.base_dtype:
            frozen = ". If the graph was frozen, build it for inference first, so that it updates no variable"
            advice = frozen if kind.base_dtype is tensor.dtype else ""
            raise node.error(
                f"input {index} is {tensor.dtype.name} from {tensor.name}, but must be {kind.name}{advice}"
            )
    return definition.dtypes_of(definition.outputs, node.attrs)


class LibraryFunction(Function):
    """A function from a file. Its body is built when it is first needed, since most in a library never are."""

    def __init__(self, proto: Any, library: dict[str, Function], decoder: NodeDecoder) -> None:
        self.name, self.proto = proto.signature.name, proto
        self._library, self._decoder = library, decoder

    def __getattr__(self, name: str) -> Any:
        if name not in ("graph", "inputs", "outputs", "effects"):
            raise AttributeError(name)
        try:
            body = self._build()
        except ValueError as error:
            raise ValueError(f"In the function {self.name!r}: {error}") from None
        # Threads that raced to build it all get the first one's.
        self.graph, self.inputs, self.outputs, self.effects = vars(self).setdefault("_body", body)
        return getattr(self, name)

    def _build(self) -> tuple[Graph, list[Tensor], list[Tensor], list[Operation]]:
        proto, graph = self.proto, Graph()
        graph.functions = self._library
        mapped: dict[Port, Tensor] = {}
        inputs = []
        for each in proto.signature.input_arg:
            if not each.type:
                raise ValueError("it is a template over types, which is not supported.")
            kind = dtypes.as_dtype(each.type)
            attrs = {"dtype": kind, "shape": shapes.TensorShape(None)}
            inputs += graph.add_op("Placeholder", [], [kind], graph.claim_name(each.name), attrs).outputs
            mapped[each.name, 0] = mapped[each.name, CONTROL] = inputs[-1]
        nodes = self._decoder.decode(proto.node_def)
        for node, node_def in zip(nodes.values(), proto.node_def):
            node.controls = [text[1:] for text in node_def.input if text[:1] == "^"]
            node.inputs = [_function_port(text, nodes) for text in node_def.input if text[:1] != "^"]
        builder = _Builder(graph, nodes, "", mapped)
        ops, result = builder.build(), Node("results", "function", "")
        ports = [_function_port(proto.ret.get(each.name, ""), nodes) for each in proto.signature.output_arg]
        effects = [ops[name] for name in sorted(proto.control_ret.values()) if name in ops]
        return graph, inputs, [builder.tensor(result, port) for port in ports], effects


def _function_port(text: str, nodes: Mapping[str, Node]) -> Port:
    """Reads `parameter` or `node:argument:index`."""
    name, argument, index = [*text.split(":", 2), "", ""][:3]
    node = nodes.get(name)
    if node is None or not argument:
        return name, 0
    if node.outputs is not None:
        counts = {each: len(kinds) for each, kinds in node.outputs.items()}
    elif node.definition is not None:
        outputs = node.definition.outputs
        counts = dict(zip((each.name for each in outputs), node.definition.counts(outputs, node.attrs)))
    else:
        counts = {argument: 0}
    if argument not in counts:
        raise node.error(f"it has no output named {argument!r}")
    return name, sum(list(counts.values())[: list(counts).index(argument)]) + int(index or 0)


def _new_functions(graph: Graph, library: Any, known: dict[str, Function], decoder: NodeDecoder) -> None:
    for proto in library.function:
        held = known.get(proto.signature.name)
        if held is None:
            # A copy, so that neither later edits nor the rest of the GraphDef stay attached.
            copy = type(proto).FromString(proto.SerializeToString())
            known[proto.signature.name] = LibraryFunction(copy, graph.functions, decoder)
        elif function_to_proto(held) != proto:
            raise ValueError(f"The graph already has a different function named {proto.signature.name!r}.")


def read_graph(
    graph: Graph,
    graph_def: Any,
    prefix: str = "",
    mapped: Mapping[Port, Tensor] | None = None,
    op_defs: Iterable[Any] = (),
) -> dict[str, Operation]:
    """Adds a GraphDef's nodes, named `prefix + name`, and returns the ops by their names in the GraphDef."""
    producer = graph_def.versions.producer or graph_def.version
    functions = dict(graph.functions)
    decoder = NodeDecoder(producer, functions, op_defs)
    _new_functions(graph, graph_def.library, functions, decoder)
    nodes = decoder.decode(graph_def.node)
    for node, node_def in zip(nodes.values(), graph_def.node):
        try:
            for text in node_def.input:
                if text[:1] == "^":
                    node.controls.append(text[1:])
                else:
                    node.inputs.append(parse_port(text))
        except ValueError as error:
            raise node.error(error) from None
    added = functions.keys() - graph.functions.keys()
    graph.functions.update(functions)
    try:
        ops = _Builder(graph, nodes, prefix, mapped or {}).build()
    except BaseException:
        for name in added:
            del graph.functions[name]
        raise
    for each in graph_def.library.gradient:
        graph.attachments.setdefault(FUNCTION_GRADIENTS, {})[each.function_name] = each.gradient_func
    # TensorFlow refuses retired op types in a graph that claims a later producer.
    graph.producer = min(graph.producer, producer)
    graph.attachments[MIN_CONSUMER] = max(graph.attachments.get(MIN_CONSUMER, 0), graph_def.versions.min_consumer)
    return ops
