"""Ops that run functions of the graph's library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.attrs import FunctionRef
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape
from stillflow.ops.context import Context


def _declared_shapes(op: Operation) -> list[Shape]:
    return [shape.extents for shape in op.attrs["output_shapes"]]


def _loop_shapes(op: Operation) -> list[Shape]:
    for source, output in zip(op.inputs, op.outputs):
        output.handle_data = source.handle_data
    return _declared_shapes(op) or [tensor.extents for tensor in op.inputs]


def _is_true(value: Array) -> bool:
    """A scalar is true unless it is zero or empty text; any other tensor unless it has no elements."""
    return bool(value.size if value.ndim else value.item())


def _call(
    xp: Arrays,
    args: list[Array],
    *,
    ctx: Context,
    f: FunctionRef,
    config: bytes = b"",
    config_proto: bytes = b"",
    executor_type: str = "",
) -> list[Array]:
    return ctx.function(f)(*args)


def _if(
    xp: Arrays,
    cond: Array,
    input: list[Array],
    *,
    ctx: Context,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
    output_shapes: Sequence[TensorShape] = (),
) -> list[Array]:
    return ctx.function(then_branch if _is_true(cond) else else_branch)(*input)


def _while(
    xp: Arrays,
    input: list[Array],
    *,
    ctx: Context,
    cond: FunctionRef,
    body: FunctionRef,
    output_shapes: Sequence[TensorShape] = (),
    parallel_iterations: int = 10,
) -> list[Array]:
    goes_on, iterate = ctx.function(cond), ctx.function(body)
    while _is_true(goes_on(*input)[0]):
        input = iterate(*input)
        ctx.resources.check_running()
    return input


_CALLS: dict[str, Any] = {"host": True, "stateful": True}

for _type in ("PartitionedCall", "StatefulPartitionedCall"):
    op(_type, "args: *Tin -> output: *Tout", **_CALLS)(_call)
for _type in ("If", "StatelessIf"):
    op(_type, "cond: Tcond, input: *Tin -> output: *Tout", shape=_declared_shapes, **_CALLS)(_if)
for _type in ("While", "StatelessWhile"):
    op(_type, "input: *T -> output: *T", shape=_loop_shapes, **_CALLS)(_while)


@op("Case", "branch_index: int32, input: *Tin -> output: *Tout", shape=_declared_shapes, **_CALLS)
def case(
    xp: Arrays,
    branch_index: Array,
    input: list[Array],
    *,
    ctx: Context,
    branches: Sequence[FunctionRef],
    output_shapes: Sequence[TensorShape] = (),
) -> list[Array]:
    return ctx.function(branches[int(branch_index) if 0 <= branch_index < len(branches) else -1])(*input)
