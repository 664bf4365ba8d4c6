"""Stops a run at the first op that makes a NaN or an infinity."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.tensor import Tensor
from stillflow.engines import selection
from stillflow.engines.numpy.interpreter import Action, Slots
from stillflow.plan.steps import Compute, Step

_FINITE, _INFINITE, _NAN = range(3)
_MOST_INPUTS_SHOWN = 8
_GRADIENT_SCOPE = re.compile(r"(?:.*?/)??gradients(?:_\d+)?/(.*)_grad(?:_\d+)?/")


def _array(value: Any) -> np.ndarray:
    return np.asarray(value.value if isinstance(value, Cell) else value)


def _is_inexact(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc" or array.dtype.name == "bfloat16"


def _worst(values: list[Any]) -> int:
    faulty = [array for array in map(_array, values) if _is_inexact(array) and not np.isfinite(array).all()]
    return max((_NAN if np.isnan(array).any() else _INFINITE for array in faulty), default=_FINITE)


def _summary(tensor: Tensor, value: Any, bad: np.ndarray) -> str:
    """`bad` marks the faulty elements of the result."""
    array = _array(value)
    text = f"  input {printable(tensor.name)}: {array.dtype} {array.shape}"
    if array.size <= 6:
        return f"{text} = {' '.join(str(array).split())}"
    if array.dtype.kind != "c" and not array.dtype.hasobject:
        text += f", from {array.min()!s} to {array.max()!s}, {array.size - np.count_nonzero(array)} zeros"
    return text + (f"; {array[bad][0]!s} at that position" if array.shape == bad.shape else "")


def _report(op: Operation, inputs: list[Any], result: np.ndarray, kind: int) -> str:
    bad = np.isnan(result) if kind == _NAN else np.isinf(result)
    first = list(map(int, np.unravel_index(bad.argmax(), bad.shape)))
    where = f" in {bad.sum()} of {bad.size} elements, first at {first}" if bad.ndim else ""
    lines = [f"'{printable(op.name)}' ({op.type}) made {'NaN' if kind == _NAN else 'infinity'}{where}."]
    lines += [_summary(tensor, value, bad) for tensor, value in zip(op.inputs[:_MOST_INPUTS_SHOWN], inputs)]
    if (scope := _GRADIENT_SCOPE.match(op.name)) and (forward := op.graph.ops.get(scope[1])):
        lines.append(forward.describe_origin().replace("in op", "in the gradient of", 1))
    return "\n".join(lines)


def _checked(step: Step, action: Action) -> Action:
    op = step.op
    if not isinstance(step, Compute) or not step.inputs:
        return action
    writes = bool(op.definition and op.definition.writes)

    def run(slots: Slots) -> None:
        given = [slots[slot] for slot in step.inputs]
        # Holding a variable's old value keeps an update from happening in place.
        inputs = [each.value if isinstance(each, Cell) else each for each in given]
        action(slots)
        results = [slots[slot] for slot in step.outputs] + [each for each in given if writes and isinstance(each, Cell)]
        made = _worst(results)
        # What comes out of a file, a queue or a tensor array was not made by the op that takes it out.
        if made > _FINITE and made > _worst(inputs) and not any(_array(each).dtype.hasobject for each in inputs):
            result = _array(next(each for each in results if _worst([each]) == made))
            raise errors.invalid(_report(op, inputs, result, made))

    return run


def check_every_op() -> None:
    selection.watcher = _checked
