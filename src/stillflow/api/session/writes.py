"""Finds the variables that a plan's steps may write."""

from __future__ import annotations

from collections.abc import Iterable

from stillflow.arrays.cell import Cell
from stillflow.core.attrs import FunctionRef
from stillflow.core.operation import Operation
from stillflow.engines.numpy.interpreter import initial_slots
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Plan, all_steps


def written_cells(plan: Plan, resources: Resources) -> list[Cell]:
    """Those that a writer or a writing function takes, or all the plan's if a cond or a loop may pass one on."""
    steps = [step for step in all_steps(plan.steps) if type(step) is Compute] if plan.handles else []
    verdicts: dict[str, bool] = {}
    writers = [step for step in steps if _writes(step.op) or _calls_a_writer(step.op, verdicts)]
    if not writers:
        return []
    slots = initial_slots(plan, resources)
    taken = {
        slot
        for step in writers
        for slot, tensor in zip(step.inputs, step.op.inputs)
        if tensor.dtype.is_ref or tensor.dtype.name == "resource"
    }
    cells = [slots[slot] for slot in taken]
    if any(each is None for each in cells):
        cells = slots
    return list({each: None for each in cells if type(each) is Cell})


def _writes(op: Operation) -> bool:
    return op.definition is not None and bool(op.definition.writes)


def _called(op: Operation) -> Iterable[str]:
    if op.definition is None:
        yield op.type
    for value in op.attrs.values():
        if type(value) is FunctionRef:
            yield value.name
        elif isinstance(value, list | tuple) and value and type(value[0]) is FunctionRef:
            yield from (each.name for each in value)


def _calls_a_writer(op: Operation, verdicts: dict[str, bool]) -> bool:
    if not op.graph.functions:
        return False
    for name in _called(op):
        if name not in verdicts:
            verdicts[name] = _reaches_a_writer(op, name)
        if verdicts[name]:
            return True
    return False


def _reaches_a_writer(caller: Operation, name: str) -> bool:
    pending, seen = [(caller.graph, name)], {name}
    for graph, name in pending:
        function = graph.functions.get(name) or caller.graph.functions.get(name)
        for op in function.graph.get_operations() if function else ():
            if _writes(op):
                return True
            unseen = set(_called(op)) - seen
            seen |= unseen
            pending += [(op.graph, each) for each in unseen]
    return False
