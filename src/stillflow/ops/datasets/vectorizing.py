"""Rewrites a map's function, op by op, into one that takes and gives stacked elements."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import FunctionRef
from stillflow.core.dtypes import DType
from stillflow.core.function import Function
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.datasets.batching_rules import RULES, Call, copy_of
from stillflow.ops.datasets.effects import READ_ONLY, calls_functions
from stillflow.ops.datasets.runs import Columns, stack, tensors
from stillflow.ops.datasets.splitting import needed_ops
from stillflow.ops.string_tensors import host_op

# Decoded files can be far larger than both what goes into the function and what comes out.
_MOST_STACKED_BYTES = 16 << 20
OF_SHAPES = ("Shape", "Size", "Rank")
IMAGE_DECODERS = ("DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage", "ReadFile")
_FLOW = ("Switch", "RefSwitch", "Merge", "RefMerge", "Enter", "RefEnter")


@host_op(
    "MapDefun",
    "arguments: *Targuments, captured_inputs: *Tcaptured -> output: *output_types",
    shape=lambda op: [None if each.extents is None else (None, *each.extents) for each in op.attrs["output_shapes"]],
)
def map_rows(
    xp: Arrays,
    arguments: list[Array],
    captured: list[Array],
    *,
    ctx: Context,
    Tcaptured: Sequence[DType] = (),
    output_shapes: Sequence[TensorShape],
    f: FunctionRef,
    max_intra_op_parallelism: int = 1,
) -> Any:
    function, results, size = ctx.function(f), [], 0
    for row in Columns(arguments):
        results.append(function(*tensors(row), *captured))
        size += sum(getattr(each, "nbytes", 0) for each in results[-1])
        if size > ctx.op.attrs.get("_most_bytes", size):
            raise errors.ResourceExhaustedError.of("The results are too large to stack.")
    if not results:
        shapes = [[0, *(extent or 0 for extent in each.extents or ())] for each in output_shapes]
        return [np.empty(shape, output.dtype.numpy) for shape, output in zip(shapes, ctx.op.outputs)]
    return stack([results])


def _placeholder(like: Tensor, leading: tuple[None, ...] = ()) -> Tensor:
    shape = TensorShape(None if like.extents is None else (*leading, *like.extents))
    return raw.Placeholder(dtype=like.dtype, shape=shape)


def _row_by_row(call: Call, graph: Graph) -> list[Tensor]:
    """For a decoder, which has no rule."""
    op = call.op
    order = sorted(range(len(op.inputs)), key=lambda index: not call.stacked[index])
    with Graph().as_default() as body:
        arguments = [_placeholder(each) for each in op.inputs]
        outputs = copy_of(op, arguments).outputs
    name = f"row_{len(graph.functions)}"
    graph.functions[name] = Function(name, body, [arguments[index] for index in order], outputs, [])
    inputs, count = [call.inputs[index] for index in order], sum(call.stacked)
    results = raw.MapDefun(
        inputs[:count],
        inputs[count:],
        f=FunctionRef(name),
        output_types=[each.dtype for each in op.outputs],
        output_shapes=[TensorShape(each.extents) for each in op.outputs],
    )
    results[0].op.attrs["_most_bytes"] = _MOST_STACKED_BYTES
    return results


def _can_move(op: Operation) -> bool:
    if op.definition is None or op.type in _FLOW or calls_functions(op):
        return False
    has_variants = any(each.dtype is dtypes.variant for each in op.outputs)
    return not has_variants and (not op.definition.stateful or op.type in READ_ONLY)


def vectorized(function: Function, components: int) -> Function | None:
    """None if it would not pay. The first `components` inputs are the element, and the others are captured."""
    ops = needed_ops(function)
    if not (components and function.outputs and all(map(_can_move, ops))):
        return None
    stacked, moved = set(function.inputs[:components]), dict[Operation, list[Operation]]()
    by_rule = by_row = 0
    with Graph().as_default() as graph:
        new = {each: _placeholder(each, (None,) * (each in stacked)) for each in function.inputs}
        for op in ops:
            if not all(each in new for each in op.inputs) or not all(each in moved for each in op.control_inputs):
                return None
            call = Call(op, [new[each] for each in op.inputs], [each in stacked for each in op.inputs])
            with graph.control_dependencies([each for before in op.control_inputs for each in moved[before]]):
                if not any(call.stacked):
                    results: Any = copy_of(op, call.inputs)
                elif op.type in RULES and (results := RULES[op.type](call)) is not None:
                    by_rule += op.type != "Identity"
                elif op.type in IMAGE_DECODERS:
                    results, by_row = _row_by_row(call, graph), by_row + 1
                else:
                    return None
            outputs = results.outputs if isinstance(results, Operation) else results
            moved[op] = [results] if isinstance(results, Operation) else [each.op for each in outputs]
            new.update(zip(op.outputs, outputs, strict=True))
            # All the rows of a stack have one shape.
            if any(call.stacked) and op.type not in OF_SHAPES:
                stacked.update(op.outputs)
        if not by_rule or 2 * by_row > by_rule:
            return None
        count = raw.Slice(raw.Shape(new[function.inputs[0]]), [0], [1])
        outputs = [
            new[each] if each in stacked else raw.BroadcastTo(new[each], raw.ConcatV2([count, raw.Shape(new[each])], 0))
            for each in function.outputs
        ]
    effects = [each for op in function.effects for each in moved[op]]
    return Function(function.name, graph, [new[each] for each in function.inputs], outputs, effects)


def vectorized_if_valid(function: Function, components: int) -> Function | None:
    try:
        return vectorized(function, components)
    except ValueError:
        # A shape rule refuses the stacked form.
        return None


def stacked_op(op: Operation, stacked: Sequence[bool]) -> Function | None:
    """One op as a function, in which the marked inputs are stacks. None if no rule holds."""
    with Graph().as_default() as graph, suppress(ValueError):
        inputs = [_placeholder(each, (None,) * is_stacked) for each, is_stacked in zip(op.inputs, stacked)]
        if op.type in RULES and (outputs := RULES[op.type](Call(op, inputs, list(stacked)))) is not None:
            return Function(op.type, graph, inputs, list(outputs), [])
    return None
