"""Python functions on a dataset's elements, as functions of the graph's library."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.data import specs
from stillflow.api.flow.function_graph import trace_function
from stillflow.core.attrs import FunctionRef
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor


class Traced(NamedTuple):
    function: FunctionRef
    captured: list[Tensor]
    spec: Any  # of its result

    def inner_spec(self) -> Any:
        if not isinstance(self.spec, specs.DatasetSpec):
            raise TypeError(f"The function must return a Dataset, not {self.spec}.")
        return self.spec.element_spec

    def giving_scalar(self, dtype: Any) -> Traced:
        if not specs.TensorSpec((), dtype).is_compatible_with(self.spec):
            raise ValueError(f"The function must return a scalar {dtype.name} tensor, not {self.spec}.")
        return self


def _is_effect(op: Operation) -> bool:
    return not op.outputs and op.flow_context is None and bool(op.definition and op.definition.stateful)


def trace(function: Callable[..., Any], spec: Any, label: str) -> Traced:
    """An element that is a plain tuple is spread over the arguments. Assertions and prints run even if unused."""
    result_spec = None

    def on_tensors(*tensors: Tensor) -> list[Any]:
        nonlocal result_spec
        element = specs.unpacked(spec, tensors)
        result = function(*element) if type(element) is tuple else function(element)
        try:
            result, result_spec = specs.normalized(tuple(result) if isinstance(result, list) else result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"Unsupported return value from the function given to {label}: {error}") from None
        return [*specs.packed(result_spec, result), *filter(_is_effect, get_default_graph().get_operations())]

    reference, captured, _ = trace_function(on_tensors, specs.carriers(spec), f"Dataset_{label}")
    return Traced(reference, captured, result_spec)


def trace_fold(
    function: Callable[..., Any],
    state: Any,
    element: Any,
    label: str,
    state_of: Callable[[Any], Any] = lambda spec: spec,
) -> tuple[Traced, Any]:
    """Traces `function(state, element)` until the state's shapes cover those it returns, and gives that state."""
    while True:
        traced = trace(function, (state, element), label)
        wider = specs.relaxed(state, state_of(traced.spec))
        if wider == state:
            return traced, state
        state = wider


def _ancestors(tensor: Tensor) -> list[Operation]:
    found, pending = {tensor.op}, [tensor.op]
    while pending:
        op = pending.pop()
        if op.type in ("Placeholder", "NextIteration") or (op.definition and op.definition.handle):
            raise ValueError(
                f"A one-shot iterator cannot depend on '{op.name}' ({op.type}), nor on any placeholder, variable, "
                "table or loop. Use make_initializable_iterator()."
            )
        pending += (fresh := {*(each.op for each in op.inputs), *op.control_inputs} - found)
        found |= fresh
    return sorted(found, key=lambda op: op.id)


def copied(tensor: Tensor) -> Tensor:
    """The tensor and all it depends on, built again in the default graph."""
    graph, copies = get_default_graph(), dict[Operation, Operation]()
    for op in _ancestors(tensor):
        copies[op] = graph.add_op(
            op.type,
            [copies[each.op].outputs[each.value_index] for each in op.inputs],
            [each.dtype for each in op.outputs],
            graph.unique_name(op.name),
            {name: value for name, value in op.attrs.items() if name != "_class"},
            [copies[each] for each in op.control_inputs],
        )
    return copies[tensor.op].outputs[tensor.value_index]
