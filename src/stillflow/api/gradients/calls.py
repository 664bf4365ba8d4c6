"""Gradients of library functions: the call is spelled out as ordinary ops, computed again, and differentiated."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from stillflow.api.flow import conditionals, loops
from stillflow.api.gradients import backprop, sums
from stillflow.core import dtypes, roles
from stillflow.core.attrs import FunctionRef
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.formats.graph_proto import FUNCTION_GRADIENTS
from stillflow.ops import raw
from stillflow.plan.frames import needed_ops

# The key in `Graph.attachments` of the Python gradient functions of `Defun`s, by function name.
PYTHON_GRADIENTS = "python_function_gradients"


def _inline(reference: FunctionRef, *arguments: Tensor) -> list[Tensor]:
    graph = get_default_graph()
    function = graph.functions[reference.name]
    tensors = dict(zip(function.inputs, arguments))
    needed = needed_ops((each.op for each in function.outputs), tensors)
    if graph.building.flow_context and any(op.role is roles.ENTER for op in needed):
        raise LookupError(f"The function {reference.name} holds a loop, so it has no gradient inside a cond or a loop.")
    ops = {tensor.op: argument.op for tensor, argument in tensors.items()}
    frame_scope = graph.unique_name("inlined")
    for op in needed:
        # A loop's back edge is not there yet, and the Merge's other input stands in for it.
        stand_in = next((tensors[each] for each in op.inputs if each in tensors), None)
        inputs: list[Any] = [tensors.get(each, stand_in) for each in op.inputs]
        attrs = {name: value for name, value in op.attrs.items() if name != "_class"}
        if op.role is roles.ENTER:
            attrs["frame_name"] = f"{frame_scope}/{attrs['frame_name']}"
        kinds, controls = [each.dtype for each in op.outputs], [ops[each] for each in op.control_inputs]
        ops[op] = graph.add_op(op.type, inputs, kinds, graph.unique_name(op.name), attrs, controls)
        tensors.update(zip(op.outputs, ops[op].outputs))
    for op in needed:
        if op.type == "Merge" and op.inputs[-1].op.type == "NextIteration":
            ops[op].replace_input(len(op.inputs) - 1, tensors[op.inputs[-1]])
    return [tensors[each] for each in function.outputs]


def _truth(tensor: Tensor) -> Tensor:
    return raw.Reshape(raw.Cast(tensor, DstT=dtypes.bool), [])


def _spelled_out(op: Operation, inputs: list[Tensor]) -> Sequence[Tensor]:
    attrs, kind = op.attrs, op.type.removeprefix("Stateless")
    if op.definition is None or kind.endswith("PartitionedCall"):
        return _inline(attrs["f"] if op.definition else FunctionRef(op.type), *inputs)
    if kind == "If":
        true, false = (partial(_inline, attrs[name], *inputs[1:]) for name in ("then_branch", "else_branch"))
        return conditionals.cond(_truth(inputs[0]), true, false, strict=True)
    if kind == "Case":
        return conditionals.switch_case(inputs[0], [partial(_inline, each, *inputs[1:]) for each in attrs["branches"]])
    return loops.while_loop(
        lambda *state: _truth(_inline(attrs["cond"], *state)[0]),
        partial(_inline, attrs["body"]),
        inputs,
        [TensorShape(None)] * len(inputs),
        return_same_structure=True,
    )


def call_gradient(op: Operation, *grads: Any) -> list[Any]:
    name, attachments = op.attrs["f"].name if op.definition and "f" in op.attrs else op.type, op.graph.attachments
    if name in attachments.get(PYTHON_GRADIENTS, {}):
        return attachments[PYTHON_GRADIENTS][name](op, *grads)
    if name in attachments.get(FUNCTION_GRADIENTS, {}):
        given = [raw.ZerosLike(y) if grad is None else raw.Identity(grad) for y, grad in zip(op.outputs, grads)]
        return _inline(FunctionRef(attachments[FUNCTION_GRADIENTS][name]), *op.inputs, *given)
    inputs = [raw.Identity(each) for each in op.inputs]
    pairs = [(y, grad) for y, grad in zip(_spelled_out(op, inputs), grads) if grad is not None]
    pairs = [(y, grad) for y, grad in pairs if sums.is_differentiable(y.dtype)]
    found = backprop.gradients([y for y, _ in pairs], inputs, [grad for _, grad in pairs])
    if op.definition is not None:
        return found
    # The gradient of a `Defun` is one more function in TensorFlow, which has a result for each input.
    return [sums.zeros_for(x) if grad is None and x.dtype.is_floating else grad for x, grad in zip(inputs, found)]
