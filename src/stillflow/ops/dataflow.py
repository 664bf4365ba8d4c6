"""Switch, Merge and the loop ops. The planner routes their values itself; the kernels say what a live input gives."""

from __future__ import annotations

from functools import reduce

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import roles
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, relax
from stillflow.ops.shape_rules import passed_through, with_rank


def _switch_shapes(op: Operation) -> list[Shape]:
    with_rank(op.inputs[1].extents, 0)
    return passed_through(op)


def _merge_shapes(op: Operation) -> list[Shape]:
    op.outputs[0].handle_data = op.inputs[0].handle_data
    return [reduce(relax, (tensor.extents for tensor in op.inputs)), ()]


def _enter_shape(op: Operation) -> list[Shape]:
    shapes = passed_through(op)
    # A loop variable may change its shape from one iteration to the next.
    return shapes if op.attrs["is_constant"] else [None]


@op("Switch", "data: T, pred: bool -> output_false: T, output_true: T", shape=_switch_shapes, role=roles.SWITCH)
def switch(xp: Arrays, data: Array, pred: Array) -> tuple[Array, Array]:
    return data, data


@op("Merge", "inputs: N*T -> output: T, value_index: int32", shape=_merge_shapes, role=roles.MERGE)
def merge(xp: Arrays, inputs: list[Array]) -> tuple[Array, Array]:
    return inputs[0], np.int32(0)


@op("Enter", "data: T -> output: T", shape=_enter_shape, role=roles.ENTER)
def enter(
    xp: Arrays, data: Array, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Array:
    return data


@op("Exit", "data: T -> output: T", shape=passed_through, role=roles.EXIT)
def leave(xp: Arrays, data: Array) -> Array:
    return data


op("NextIteration", "data: T -> output: T", shape=passed_through, role=roles.NEXT_ITERATION)(leave.kernel)
op(
    "LoopCond",
    "input: bool -> output: bool",
    shape=lambda op: with_rank(op.inputs[0].extents, 0),
    role=roles.LOOP_CONDITION,
    differentiable=False,
)(leave.kernel)
op(
    "RefSwitch",
    "data: ref T, pred: bool -> output_false: ref T, output_true: ref T",
    shape=_switch_shapes,
    role=roles.SWITCH,
)(switch.kernel)
op("RefMerge", "inputs: ref N*T -> output: ref T, value_index: int32", shape=_merge_shapes, role=roles.MERGE)(
    merge.kernel
)
op("RefEnter", "data: ref T -> output: ref T", shape=_enter_shape, role=roles.ENTER)(enter.kernel)
op("RefExit", "data: ref T -> output: ref T", shape=passed_through, role=roles.EXIT)(leave.kernel)
op("RefNextIteration", "data: ref T -> output: ref T", shape=passed_through, role=roles.NEXT_ITERATION)(leave.kernel)


@op("ControlTrigger", "->", role=roles.CONTROL_TRIGGER, differentiable=False)
def control_trigger(xp: Arrays) -> None:
    return None
