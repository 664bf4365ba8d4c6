"""Cuts a map's function into a head and a tail, so that each can run in its own way."""

from __future__ import annotations

from typing import NamedTuple

from stillflow.core import shapes
from stillflow.core.function import Function
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops.datasets.effects import calls_functions, is_ordered


class Halves(NamedTuple):
    """The tail takes the head's results as its element. Both take the captured inputs, and keep the graph."""

    head: Function
    tail: Function


def _walk_back(function: Function, fed: set[Tensor]) -> tuple[list[Operation], set[Tensor]]:
    """The ops that a call runs if these tensors are given, and which of the tensors it uses."""
    used = fed.intersection(function.outputs)
    found = {*(each.op for each in function.outputs if each not in fed), *function.effects}
    pending = list(found)
    while pending:
        op = pending.pop()
        used |= fed.intersection(op.inputs)
        pending += (fresh := {*(each.op for each in op.inputs if each not in fed), *op.control_inputs} - found)
        found |= fresh
    return sorted(found, key=lambda op: op.id), used


def needed_ops(function: Function) -> list[Operation]:
    return _walk_back(function, set(function.inputs))[0]


def _from_the_element(function: Function, components: int) -> set[Tensor]:
    pending, ops = function.inputs[:components], set(needed_ops(function))
    found = set(pending)
    while pending:
        pending += (fresh := {each for op in pending.pop().uses if op in ops for each in op.outputs} - found)
        found |= fresh
    return found


def _cut_before(function: Function, components: int, first: int) -> Halves | None:
    """`first` is the id of the tail's first op."""
    early = [op for op in needed_ops(function) if op.id < first]
    # Only a graph that was built here says which of its tensors lie in a branch or a loop.
    if function.proto is not None and any(op.type in ("Switch", "Enter") for op in early):
        return None
    element, captured = function.inputs[:components], function.inputs[components:]
    known = {each for each in _from_the_element(function, components) if each.op.id < first} | set(element)
    effects = [op for op in function.effects if op.id >= first]
    tail = Function(function.name, function.graph, [], function.outputs, effects)
    passed = sorted(_walk_back(tail, known)[1], key=lambda each: (each.op.id, each.value_index))
    if not passed or any(each.op.flow_context is not None or each.op.type == "Switch" for each in passed):
        return None
    tail.inputs = [*passed, *captured]
    checks = [op for op in function.effects if op.id < first]
    return Halves(Function(function.name, function.graph, function.inputs, passed, checks), tail)


def before_effects(function: Function, components: int) -> Halves | None:
    """The head is the decoding that comes before the first op whose order matters."""
    ops = needed_ops(function)
    first = min((op.id for op in ops if is_ordered(op) or calls_functions(op)), default=0)
    decodes = any(op.id < first and op.type.startswith("Decode") for op in ops)
    return _cut_before(function, components, first) if decodes else None


def before_decoding(function: Function, components: int) -> Halves | None:
    """The head is the parsing that comes before the first decoder."""
    first = min((op.id for op in needed_ops(function) if op.type.startswith("Decode")), default=None)
    return None if first is None else _cut_before(function, components, first)


def before_fixed_shapes(function: Function, components: int) -> Halves | None:
    """In the tail, all elements have the same shapes, as images have once they are resized."""
    varying = [each for each in _from_the_element(function, components) if not shapes.is_static(each.extents)]
    last = max((op.id for each in varying for op in (each.op, *each.uses)), default=None)
    return None if last is None else _cut_before(function, components, last + 1)
