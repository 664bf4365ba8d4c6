"""Lets one variable's initial value depend on others, whatever the order in which they are initialized."""

from __future__ import annotations

from typing import Any

from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.registry import lookup
from stillflow.core.tensor import Tensor

_LEFT_ALONE = frozenset({"IsVariableInitialized", "VarIsInitializedOp", "ReadVariableOp", "VarHandleOp", "If"})


def variables_by_op(graph: Graph) -> dict[Operation, Any]:
    """The graph's global and local variables."""
    return graph.attachments.setdefault("variables by op", {})


def _sources_first(root: Operation) -> list[Operation]:
    order, seen, pending = [], {root}, [(root, iter(root.inputs))]
    while pending:
        op, inputs = pending[-1]
        source = None if op.type in _LEFT_ALONE else next((each.op for each in inputs if each.op not in seen), None)
        if source is None:
            order.append(pending.pop()[0])
        else:
            seen.add(source)
            pending.append((source, iter(source.inputs)))
    return order


def _copy(op: Operation, inputs: list[Tensor], name: str) -> Operation:
    """`op` on other inputs, or itself if it needs a variable and not a value."""
    op_type = "Switch" if op.type == "RefSwitch" else op.type
    definition = lookup(op_type)
    if definition is None or any(each.is_ref for each in definition.inputs):
        return op
    name = op.graph.claim_name(name) if name in op.graph.ops else name
    return op.graph.add_op(op_type, inputs, definition.dtypes_of(definition.outputs, op.attrs), name, dict(op.attrs))


def guarded(initial_value: Tensor, variable_name: str) -> Tensor:
    """A copy of `initial_value` that uses the `initialized_value()` of each ref variable behind it."""
    variables, ops = variables_by_op(initial_value.graph), _sources_first(initial_value.op)
    if not any(op in variables for op in ops) or any(op.type.endswith("NextIteration") for op in ops):
        return initial_value
    replaced: dict[Tensor, Tensor] = {}
    for op in ops:
        if op.type in _LEFT_ALONE:
            continue
        if op in variables:
            # What the initializer assigns is guarded itself, so a chain of any length is safe.
            replaced[op.outputs[0]] = variables[op]._value_or(variables[op].initializer.inputs[1])
        elif any(each in replaced for each in op.inputs):
            copy = _copy(op, [replaced.get(each, each) for each in op.inputs], f"{op.name}_{variable_name}")
            if copy is not op:
                replaced.update(zip(op.outputs, copy.outputs))
    return replaced.get(initial_value, initial_value)
