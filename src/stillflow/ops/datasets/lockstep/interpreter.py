"""Takes all the elements of a run through one op, and then through the next.

Each random op has a stream of its own, so it gives every element the numbers that a call for that element would.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.function import Function
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops.binding import bind
from stillflow.ops.context import Context, Resources
from stillflow.ops.datasets import batching_rules
from stillflow.ops.datasets.effects import READ_ONLY, calls_functions, is_sampler
from stillflow.ops.datasets.lockstep import parsing_rules  # noqa: F401 (it adds its rules)
from stillflow.ops.datasets.lockstep.rules import RULES, Call
from stillflow.ops.datasets.lockstep.values import Each, Irregular, Same, Stack, Value, joined
from stillflow.ops.datasets.runs import Columns, Run, is_interruption, tensors
from stillflow.ops.datasets.splitting import needed_ops
from stillflow.ops.datasets.vectorizing import OF_SHAPES, stacked_op
from stillflow.ops.random_streams import stream_cell

# Larger values leave the processor's cache between ops.
_MOST_BYTES = 4 << 20
_NEEDS_NO_REWRITING = {*batching_rules.ELEMENTWISE.split(), *batching_rules.BROADCASTING.split()}
# What a rule or a kernel raises for rows that it cannot take.
_REFUSALS = (Irregular, ValueError, IndexError, OverflowError, OSError, MemoryError, errors.OpError)


def _can_run(op: Operation) -> bool:
    definition = op.definition
    if definition is None or calls_functions(op) or op.type.startswith(("Enter", "NextIteration", "Ref")):
        return False
    if op.type.startswith(("Placeholder", "PyFunc", "EagerPyFunc", "Var")) or definition.dataset:
        return False
    is_table = definition.handle and "Table" in op.type
    return not definition.stateful or is_table or is_sampler(op) or op.type in (*READ_ONLY, "AddSparseToTensorsMap")


class Schedule(NamedTuple):
    """A function's ops in order, each with the tensors that nothing reads after it."""

    function: Function
    steps: list[tuple[Operation, list[Tensor]]]

    @staticmethod
    def of(function: Function) -> Schedule | None:
        ops, given = needed_ops(function), set(function.inputs)
        if not all(map(_can_run, ops)):
            return None
        # A Switch is made after the first op that reads it, so the order of creation will not do.
        before = {op: [*(each.op for each in op.inputs if each not in given), *op.control_inputs] for op in ops}
        ops = list(TopologicalSorter(before).static_order())
        last = {each: op for op in ops for each in op.inputs if each not in function.outputs}
        return Schedule(function, [(op, [each for each in set(op.inputs) if last.get(each) is op]) for op in ops])


class _Live(NamedTuple):
    """In a branch, a tensor has a value only for the rows that take it."""

    rows: np.ndarray
    value: Value

    def at(self, rows: np.ndarray) -> Value:
        return self.value if len(rows) == len(self.rows) else self.value.take(self.rows.searchsorted(rows))


def _common(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first if first is second else np.intersect1d(first, second, assume_unique=True)


def _switch(rows: np.ndarray, data: Value, predicate: Value) -> list[_Live]:
    truths, whole = predicate.packed().stack(), _Live(rows, data)
    if truths.ndim != 1:
        raise Irregular
    return [_Live(side, whole.at(side)) for side in (rows[~truths], rows[truths])]


def _merge(options: list[_Live]) -> list[_Live]:
    taken = {index: each for index, each in enumerate(options) if len(each.rows)}
    if not taken:
        return [options[0]] * 2
    rows, order = np.unique(np.concatenate([each.rows for each in taken.values()]), return_index=True)
    indices = np.repeat(np.array(list(taken), np.int32), [len(each.rows) for each in taken.values()])
    values = [each.value for each in taken.values()]
    value = values[0] if len(values) == 1 else joined(values).take(order)
    return [_Live(rows, value), _Live(rows, Stack(indices[order]))]


class Lockstep:
    """Calling it gives a run's results. It raises an `OpError`, with no number drawn, if any element fails."""

    def __init__(self, schedule: Schedule, resources: Resources, captured: Sequence[Array] = ()) -> None:
        self._function, self._resources, self._captured = schedule.function, resources, captured
        self._steps = [(op, bind(op, NUMPY, resources), dead) for op, dead in schedule.steps]
        self._seeded = [op for op, _ in schedule.steps if is_sampler(op) and (op.attrs["seed"] or op.attrs["seed2"])]

    def __call__(self, runs: Sequence[Run]) -> list[Run]:
        streams = [stream_cell(Context(op, self._resources)) for op in self._seeded]
        positions = [np.array(each.value) for each in streams]
        try:
            with np.errstate(all="ignore"):
                return list(map(self._results, runs))
        except BaseException as error:
            for stream, position in zip(streams, positions):
                stream.replace(position)
            if isinstance(error, errors.OpError) or not isinstance(error, _REFUSALS):
                raise
            raise errors.invalid(str(error)) from error

    def _results(self, run: Run) -> Run:
        everyone = np.arange(len(run))
        given: list[Value] = list(map(Stack, run.arrays) if type(run) is Columns else map(Each, zip(*run)))
        given += [Same(each, len(run)) for each in self._captured]
        live = {tensor: _Live(everyone, value) for tensor, value in zip(self._function.inputs, given, strict=True)}
        reached = dict[Operation, np.ndarray]()
        for op, kernel, dead in self._steps:
            inputs = [live[each] for each in op.inputs]
            if op.type == "Merge":
                outputs = _merge(inputs)
                reached[op] = outputs[0].rows
            else:
                sources = [each.rows for each in inputs] + [reached.get(each, everyone) for each in op.control_inputs]
                reached[op] = rows = reduce(_common, sources) if sources else everyone
                if not len(rows):
                    outputs = [_Live(rows, Same(None, 0))] * len(op.outputs)
                elif op.type == "Switch":
                    outputs = _switch(rows, *(each.at(rows) for each in inputs))
                else:
                    values = self._apply(op, kernel, [each.at(rows) for each in inputs], len(rows))
                    outputs = [_Live(rows, each) for each in values]
            if any(each.value.nbytes > _MOST_BYTES for each in outputs if len(each.rows)):
                raise errors.ResourceExhaustedError.of("The run is too large.")
            live.update(zip(op.outputs, outputs, strict=True))
            for each in dead:
                del live[each]
        if any(len(live[each].rows) < len(run) for each in self._function.outputs):
            raise Irregular
        results = [live[each].value.packed() for each in self._function.outputs]
        if all(isinstance(each, Same | Stack) for each in results):
            return Columns([each.stack() for each in results])
        return list(zip(*(live[each].value.each() for each in self._function.outputs)))

    def _apply(self, op: Operation, kernel: Callable[..., Any], inputs: list[Value], count: int) -> Sequence[Value]:
        def listed(results: Any) -> Sequence[Any]:
            return [results] if len(op.outputs) == 1 else results or ()

        if op.type == "Identity":
            return inputs
        if all(type(each) is Same for each in inputs) and not (is_sampler(op) or op.type == "AddSparseToTensorsMap"):
            return [Same(each, count) for each in listed(kernel(*(each.same for each in inputs)))]
        if op.type in RULES or op.type in batching_rules.RULES:
            packed = [each.packed() for each in inputs]
            for attempt in (self._rewritten, self._by_rule):
                try:
                    if (outputs := attempt(op, kernel, packed)) is not None:
                        return outputs
                except _REFUSALS as error:
                    if is_interruption(error):
                        raise
        results, size = [], 0
        for row in zip(*(each.each() for each in inputs)):
            results.append(listed(kernel(*tensors(row))))
            size += getattr(results[-1][0], "nbytes", 0) if op.outputs else 0
            if size > _MOST_BYTES:
                raise errors.ResourceExhaustedError.of("The run is too large.")
        return list(map(Each, zip(*results)))

    def _by_rule(self, op: Operation, kernel: Callable[..., Any], inputs: list[Value]) -> Sequence[Value] | None:
        return RULES[op.type](Call(Context(op, self._resources), kernel, inputs)) if op.type in RULES else None

    def _rewritten(self, op: Operation, kernel: Callable[..., Any], inputs: list[Value]) -> Sequence[Value] | None:
        """By the rule that vectorizes the op in a graph, where all rows have the same shapes."""
        if op.type in _NEEDS_NO_REWRITING or not all(isinstance(each, Same | Stack) for each in inputs):
            return None
        stacked = tuple(type(each) is Stack for each in inputs)
        if not (function := self._resources.get(("stacked", op, stacked), lambda: stacked_op(op, stacked))):
            return None
        results = self._resources.runner(function)(*(x.stack() if y else x.same for x, y in zip(inputs, stacked)))
        return [Same(each, inputs[0].count) if op.type in OF_SHAPES else Stack(each) for each in results]
