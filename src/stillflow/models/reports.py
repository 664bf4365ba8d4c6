"""What `stillflow inspect` says of a model or of one tensor, as plain data."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from stillflow.core import registry
from stillflow.core.dtypes import DType
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.shapes import is_static
from stillflow.explore import roles, walking
from stillflow.explore.facts import attr_text, interface_facts, tensor_facts, value_facts
from stillflow.models.example_features import features_of
from stillflow.models.opening import ModelFile, tensor_named


def _sized(name: str, dtype: DType, shape: Any) -> dict[str, Any]:
    count = math.prod(shape) if is_static(shape) else None
    size = count * dtype.numpy.itemsize if count is not None and not dtype.numpy.hasobject else None
    return value_facts(name, dtype, shape) | {"elements": count, "bytes": size}


def _variable(op: Operation) -> dict[str, Any]:
    return _sized(op.name, op.attrs["dtype"], op.attrs["shape"].extents)


def _unsupported(graph: Graph) -> dict[str, list[str]]:
    """The nodes of each op type that has no kernel, those in functions included."""
    found: dict[str, list[str]] = {}
    for op in graph.ops.values():
        if op.definition is None and op.type not in graph.functions:
            found.setdefault(op.type, []).append(op.name)
    for name, function in graph.functions.items():
        for node in function.proto.node_def:
            if node.op not in graph.functions and (node.op in found or not registry.lookup(node.op)):
                found.setdefault(node.op, []).append(f"{name}/{node.name}")
    return dict(sorted(found.items()))


def model_report(file: ModelFile) -> dict[str, Any]:
    graph = file.bare_graph()
    ops = graph.get_operations() if file.meta_graph else []
    signatures, chosen = file.signatures(graph), file.interface(graph)
    fed = [*chosen.inputs.values(), *roles.inputs_for(chosen.outputs.values(), chosen.inputs.values())]
    stored = [_sized(name, each.dtype, each.shape) for name, each in file.stored_tensors().items()]
    constants = [op.attrs["value"] for op in ops if op.type == "Const"]
    unsupported = _unsupported(graph)
    used = {op.type for op in walking.ops_to_run(chosen.outputs.values(), fed)} if unsupported else set()
    return {
        "path": file.path,
        "format": file.kind,
        "checkpoint": file.checkpoint,
        **({"no_graph": file.lack} if file.lack else {}),
        "tags": [tags for tags in file.tag_sets if tags],
        **interface_facts(roles.Roles(graph), chosen, signatures),
        "example_features": {
            tensor.name: [each.facts() for each in features]
            for ends in (chosen, *signatures.values())
            for tensor in ends.inputs.values()
            if (features := features_of(tensor))
        },
        "variables": stored or [_variable(op) for op in ops if op.type in walking.VARIABLE_TYPES],
        "constants": {
            "elements": sum(each.size for each in constants),
            "bytes": sum(each.nbytes for each in constants),
        },
        "op_counts": dict(Counter(op.type for op in ops).most_common()),
        "unsupported_ops": list(unsupported),
        "unsupported_nodes": unsupported,
        "unsupported_in_outputs": [kind for kind in unsupported if kind in used],
    }


def tensor_report(file: ModelFile, name: str) -> dict[str, Any]:
    graph = file.bare_graph()
    keys = {key: t for each in file.signatures(graph).values() for side in each for key, t in side.items()}
    tensor = tensor_named(name, graph, {key: each for key, each in keys.items() if key not in graph.ops})
    op = tensor.op
    return tensor_facts(tensor) | {
        "producer": {
            "name": op.name,
            "op": op.type,
            "inputs": list(map(tensor_facts, op.inputs)),
            "control_inputs": [each.name for each in op.control_inputs],
            "attrs": {key: attr_text(value) for key, value in op.attrs.items()},
        },
        "consumers": [{"name": user.name, "op": user.type} for user in dict.fromkeys(tensor.uses)],
        "required_feeds": list(map(tensor_facts, roles.inputs_for([tensor]))),
        "variables": [_variable(each.op) for each in walking.variables_of(tensor)],
    }
