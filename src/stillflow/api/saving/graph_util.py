"""`tf.graph_util`: pruning and freezing GraphDefs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from stillflow.core import dtypes
from stillflow.core.attrs import to_text
from stillflow.core.dtypes import DType
from stillflow.core.graph import Graph
from stillflow.core.kinds import Message, SessionLike
from stillflow.core.shapes import TensorShape
from stillflow.core.suggestions import did_you_mean
from stillflow.formats import protos, tensor_proto
from stillflow.ops import raw

_VARIABLE_TYPES = ("Variable", "VariableV2", "VarHandleOp")
_PASSING_TYPES = ("Identity", "Switch", "Merge", "Enter", "Exit", "NextIteration")
_STATE_TYPES = {"Assign", "AssignAdd", "AssignSub", "Queue", "ScatterAdd", "ScatterSub", "ScatterUpdate"}


def node_name(reference: str) -> str:
    """The node behind an input such as `^a` or `a:1`."""
    return reference.removeprefix("^").partition(":")[0]


def write_constant(node: Any, value: Any, dtype: DType) -> None:
    """Makes a node a constant, keeping only its name."""
    node.CopyFrom(protos.NodeDef(name=node.name, op="Const"))
    node.attr["dtype"].type = int(dtype)
    tensor_proto.write_tensor(node.attr["value"].tensor, np.asarray(value, dtype.numpy), dtype)


def _needs(node: Any) -> list[str]:
    colocated = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [*map(node_name, node.input), *(to_text(group).removeprefix("loc:@") for group in colocated)]


def extract_sub_graph(graph_def: Message, dest_nodes: Iterable[str]) -> Message:
    """A new GraphDef with only the nodes that those named in `dest_nodes` need."""
    graph_def = protos.adopt(graph_def, protos.GraphDef)
    if isinstance(dest_nodes, str):
        raise TypeError(f"dest_nodes must be a list of names, such as [{dest_nodes!r}].")
    nodes, waiting = {node.name: node for node in graph_def.node}, list(dest_nodes)
    for name in waiting:
        if name not in nodes:
            hint = did_you_mean(node_name(name), nodes) if isinstance(name, str) else ""
            raise AssertionError(f"{name} is not in graph. Give full names of ops, without ':0'.{hint}")
    kept = set()
    while waiting:
        if (name := waiting.pop()) in nodes and name not in kept:
            kept.add(name)
            waiting += _needs(nodes[name])
    listed = [node for node in graph_def.node if node.name in kept]
    return protos.GraphDef(node=listed, library=graph_def.library, versions=graph_def.versions)


def _variable_values(sess: Any, names: Iterable[str]) -> dict[str, Any]:
    fetches = {}
    for name in names:
        tensor = fetches[name] = sess.graph.get_tensor_by_name(f"{name}:0")
        if tensor.dtype is dtypes.resource:
            reads = (op for op in tensor.uses if op.type == "ReadVariableOp" and not op.control_inputs)
            read = next(reads, None)
            fetches[name] = read.outputs[0] if read else raw.ReadVariableOp(tensor, dtype=tensor.op.attrs["dtype"])
    return sess.run(fetches)


def _retype(node: Any, op_type: str, **types: int) -> None:
    node.op = op_type
    for name in [name for name in node.attr if name != "_class"]:
        del node.attr[name]
    for name, kind in types.items():
        node.attr[name].type = kind


def _use_values_for_handles(graph_def: Any, handles: Mapping[str, DType]) -> None:
    """Rewrites what reads the frozen resource variables, through any loops and conds."""
    readers: dict[str, list[Any]] = {}
    for node in graph_def.node:
        for reference in node.input[: None if node.op == "Merge" else 1]:
            if not reference.startswith("^"):
                readers.setdefault(node_name(reference), []).append(node)
    waiting = list(handles.items())
    while waiting:
        name, dtype = waiting.pop()
        for node in readers.pop(name, ()):
            if node.op in _PASSING_TYPES:
                node.attr["T"].type = int(dtype)
                node.attr.pop("_output_shapes", None)
                waiting.append((node.name, dtype))
            elif node.op == "ReadVariableOp":
                _retype(node, "Identity", T=int(dtype))
            elif node.op == "VariableShape":
                _retype(node, "Shape", T=int(dtype), out_type=node.attr["out_type"].type or int(dtypes.int32))
            elif node.op == "ResourceGatherNd":
                _retype(node, "GatherNd", Tparams=int(dtype), Tindices=node.attr["Tindices"].type)
            elif node.op == "ResourceGather":
                index_type, batch_dims = node.attr["Tindices"].type, node.attr["batch_dims"].i
                write_constant(graph_def.node.add(name=f"{node.name}/axis"), batch_dims, dtypes.as_dtype(index_type))
                _retype(node, "GatherV2", Tparams=int(dtype), Tindices=index_type, Taxis=index_type)
                node.attr["batch_dims"].i = batch_dims
                node.input.insert(2, f"{node.name}/axis")


def convert_variables_to_constants(
    sess: SessionLike,
    input_graph_def: Message,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Message:
    """Freezes a graph: a GraphDef of what the outputs need, with the variables' values in `sess` as constants.

    The names are those of ops, without ":0". The two lists limit which variables are replaced.
    """
    frozen = extract_sub_graph(input_graph_def, output_node_names)
    variables = {
        node.name: node
        for node in frozen.node
        if node.op in _VARIABLE_TYPES
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    }
    kinds = {name: dtypes.as_dtype(node.attr["dtype"].type) for name, node in variables.items()}
    _use_values_for_handles(frozen, {name: kinds[name] for name, node in variables.items() if node.op == "VarHandleOp"})
    for name, value in _variable_values(sess, variables).items():
        write_constant(variables[name], value, kinds[name])
    _drop_references(frozen, set(variables))
    return frozen


def _drop_references(graph_def: Any, constants: set[str]) -> None:
    """A cond or loop that took a variable by reference now takes its value."""
    for node in graph_def.node:
        if node.op in ("RefSwitch", "RefEnter", "RefIdentity") and node_name(node.input[0]) in constants:
            node.op = node.op.removeprefix("Ref")
            constants.add(node.name)


def remove_training_nodes(input_graph: Message, protected_nodes: Collection[str] | None = None) -> Message:
    """Splices out CheckNumerics nodes, and Identity nodes that carry no control edge."""
    result = protos.GraphDef()
    result.CopyFrom(protos.adopt(input_graph, protos.GraphDef))
    free = [node for node in result.node if node.name not in (protected_nodes or ()) and node.input]
    checks = {node.name: node.input[0] for node in free if node.op == "CheckNumerics"}
    for node in result.node:
        node.input[:] = [text for text in node.input if not (text[:1] == "^" and text[1:] in checks)]
    awaited = {text[1:] for node in result.node for text in node.input if text[:1] == "^"}
    plain = (node for node in free if node.op == "Identity" and len(node.input) == 1 and node.name not in awaited)
    sources = checks | {node.name: node.input[0] for node in plain}

    def source_of(text: str) -> str:
        passed = []
        while (name := text.removesuffix(":0")) in sources:
            passed.append(name)
            text = sources[name]
            if len(passed) > len(sources):
                raise ValueError(f"The graph has a cycle through {name!r}.")
        sources.update(dict.fromkeys(passed, text))
        return text

    kept = [node for node in result.node if node.name not in sources]
    for node in kept:
        node.input[:] = list(map(source_of, node.input))
    rest = {name: part for name in ("library", "versions") if (part := getattr(result, name)).ByteSize()}
    return protos.GraphDef(node=kept, **rest)


def must_run_on_cpu(node: Message, pin_variables_on_cpu: bool = False) -> bool:
    """Whether 1.15 would keep this op or NodeDef on the CPU, as it does int32 and string constants."""
    node = getattr(node, "node_def", node)
    if pin_variables_on_cpu and node.op in _STATE_TYPES | {"TruncatedNormal", "Variable", "VariableV2"}:
        return True
    attr = {"Const": "dtype", "DynamicStitch": "T", "ParallelDynamicStitch": "T", "Cast": "SrcT"}.get(node.op)
    kind = attr and node.attr[attr].type
    return kind == int(dtypes.int32) or (node.op == "Const" and kind == int(dtypes.string))


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The static shape of the named tensor, or of the named op's first output."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
