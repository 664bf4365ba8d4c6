"""Turns a loaded model into one GraphDef that holds its weights and its tables."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from stillflow.api.saving import graph_util
from stillflow.core import dtypes
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.explore import roles, walking
from stillflow.formats import graph_reader, protos
from stillflow.models.confinement import with_called_ops
from stillflow.models.loading import Model, is_table
from stillflow.ops import raw

TABLE_INITIALIZER = "init_all_tables"
# An update gives what it gave before, and changes nothing.
_UPDATES = {
    "Assign": "Identity",
    "AssignAdd": "Add",
    "AssignSub": "Sub",
    **dict.fromkeys(("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"), "NoOp"),
}
_REFERENCE_TYPES = ("RefSwitch", "RefEnter", "RefMerge", "RefExit", "RefNextIteration", "RefIdentity")


class Frozen(NamedTuple):
    graph_def: Any
    variables: int
    dropped_updates: int
    tables: int


def _cut_at(nodes: dict[str, Any], tensor: Tensor, needed: Collection[Operation]) -> None:
    op = tensor.op
    if tensor.value_index or op in needed:
        raise ValueError(
            f"{tensor.name} cannot become a placeholder: only an op's first output can, if no other is used."
        )
    node = nodes[op.name]
    node.CopyFrom(protos.NodeDef(name=op.name, op="Placeholder"))
    node.attr["dtype"].type = int(tensor.dtype.base_dtype)
    node.attr["shape"].shape.CopyFrom(TensorShape(tensor.extents).as_proto())


def _wait_for(node: Any, inputs: list[str]) -> None:
    """Control edges keep a node in the branch or the loop that its inputs had put it in."""
    node.input.extend(dict.fromkeys(f"^{graph_util.node_name(each)}" for each in inputs))


def _drop_state(node: Any) -> None:
    if node.op in _UPDATES:
        inputs, kind = list(node.input), node.attr["T"].type
        node.CopyFrom(protos.NodeDef(name=node.name, op=_UPDATES[node.op]))
        kept = {"NoOp": [], "Identity": inputs[1:2]}.get(node.op, inputs[:2])
        node.input.extend(kept)
        _wait_for(node, [each for each in inputs if each not in kept])
        if kept:
            node.attr["T"].type = kind
    elif node.op in ("IsVariableInitialized", "VarIsInitializedOp"):
        inputs = list(node.input)
        graph_util.write_constant(node, True, dtypes.bool)
        _wait_for(node, inputs)
    # Old tables and queues are references to strings.
    elif node.op in _REFERENCE_TYPES and node.attr["T"].type != int(dtypes.string):
        node.op = node.op.removeprefix("Ref")


def _embed_tables(model: Model, tables: list[Operation], graph_def: Any) -> None:
    fillers = []
    for table in tables:
        suffix = "V2" if table.outputs[0].dtype is dtypes.resource else ""
        kinds = table.attrs["key_dtype"], table.attrs["value_dtype"]
        with model.graph.as_default():
            export = getattr(raw, f"LookupTableExport{suffix}")(table.outputs[0], Tkeys=kinds[0], Tvalues=kinds[1])
        parts = [f"{table.name}/frozen_keys", f"{table.name}/frozen_values"]
        for name, value, kind in zip(parts, model.session.run(list(export)), kinds):
            graph_util.write_constant(graph_def.node.add(name=name), value, kind)
        is_mutable = table.type.startswith("Mutable")
        kind_of_op, attrs = (
            ("LookupTableImport", ("Tin", "Tout")) if is_mutable else ("InitializeTable", ("Tkey", "Tval"))
        )
        filler = graph_def.node.add(
            name=f"{table.name}/frozen_init", op=kind_of_op + suffix, input=[table.name, *parts]
        )
        for attr, kind in zip(attrs, kinds):
            filler.attr[attr].type = int(kind)
        fillers.append(f"^{filler.name}")
    graph_def.node.add(name=TABLE_INITIALIZER, op="NoOp", input=fillers)


def _keep_functions(library: Any, names: Collection[str | None]) -> None:
    kept = protos.GraphDef().library
    kept.function.extend(each for each in library.function if each.signature.name in names)
    library.CopyFrom(kept)


def freeze(model: Model) -> Frozen:
    """Keeps what the model's outputs need, and puts placeholders for those of its inputs that are none."""
    cuts = [tensor for tensor in model.inputs if tensor.op.type not in walking.PLACEHOLDER_TYPES]
    needed = walking.ops_to_run(model.outputs, cuts)
    if model.confinement:
        model.confinement.check(needed, screened=False)
    model.initialize_for(needed)
    source = protos.GraphDef()
    source.CopyFrom(model.file.meta_graph.graph_def)
    nodes = {node.name: node for node in source.node}
    for node in source.node:
        # A colocation would pull in nodes that the outputs do not need.
        node.device = ""
        node.attr.pop("_class", None)
    for tensor in cuts:
        _cut_at(nodes, tensor, needed)
    graph_def = graph_util.convert_variables_to_constants(model.session, source, [t.op.name for t in model.outputs])
    for node in graph_def.node:
        _drop_state(node)
    if tables := [op for op in needed if is_table(op)]:
        _embed_tables(model, tables, graph_def)
    called = {name for op, _ in with_called_ops(needed) for name in roles.functions_of(op)}
    _keep_functions(graph_def.library, called)
    try:
        graph_reader.read_graph(Graph(), graph_def)
    except ValueError as error:
        raise ValueError(
            f"These outputs need a variable itself and not just its value, so they cannot be frozen. {error}"
        ) from None
    variables = sum(op.type in walking.VARIABLE_TYPES for op in needed)
    return Frozen(graph_def, variables, sum(op.type in _UPDATES for op in needed), len(tables))
