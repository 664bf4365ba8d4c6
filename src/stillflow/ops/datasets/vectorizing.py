"""Rewrites a map's function, op by op, into one that takes and gives stacked elements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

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
from stillflow.ops.datasets.runs import LONGEST_RUN, Columns, Outcome, Run, is_interruption, stack, tensors
from stillflow.ops.datasets.splitting import before_decoding, before_fixed_shapes, needed_ops
from stillflow.ops.string_tensors import host_op

_SHORTEST_RUN = 8
# Decoded files can be far larger than both what goes into the function and what comes out.
_MOST_STACKED_BYTES = 16 << 20
_FAILURES_FORGIVEN = 2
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
    """For an op with no rule, such as a decoder."""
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
                elif op.outputs:
                    results, by_row = _row_by_row(call, graph), by_row + 1
                else:
                    return None
            outputs = results.outputs if isinstance(results, Operation) else results
            moved[op] = [results] if isinstance(results, Operation) else [each.op for each in outputs]
            new.update(zip(op.outputs, outputs, strict=True))
            # All the rows of a stack have one shape.
            if any(call.stacked) and op.type not in ("Shape", "Size", "Rank"):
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


def _vectorized_if_valid(function: Function, components: int) -> Function | None:
    try:
        return vectorized(function, components)
    except ValueError:
        # A shape rule refuses the stacked form.
        return None


class _Form(NamedTuple):
    """A way to map a run: what to call for its stack, if anything, then for each element, and then for their stack."""

    head: Function | None
    middle: Function | None
    tail: Function


def _forms(function: Function, components: int) -> list[_Form]:
    """The better first."""
    whole = _vectorized_if_valid(function, components)
    forms = [_Form(None, None, whole)] if whole else []
    halves = before_fixed_shapes(function, components)
    if halves and (tail := _vectorized_if_valid(halves.tail, len(halves.head.outputs))):
        parsing = before_decoding(halves.head, components)
        if parsing and (head := _vectorized_if_valid(parsing.head, components)):
            forms.append(_Form(head, parsing.tail, tail))
        forms.append(_Form(None, halves.head, tail))
    return forms


class Vectorized:
    """Maps a whole run at once. Where that fails it gives None, and the caller finds the error's place one by one."""

    def __init__(self, ctx: Context, function: Function, captured: list[Array]) -> None:
        self.resources, self._function, self._captured = ctx.resources, function, captured
        self._longest = LONGEST_RUN
        # A form that fails more often than it works is given up.
        self._credits: dict[_Form, int] = defaultdict(lambda: _FAILURES_FORGIVEN)

    def _stacked_results(self, form: _Form, run: Run) -> Columns:
        if form.head:
            run = Columns(self.resources.runner(form.head)(*stack([run]), *self._captured))
        if form.middle:
            call = self.resources.runner(form.middle)
            run = [call(*tensors(element), *self._captured) for element in run]
        return Columns(self.resources.runner(form.tail)(*stack([run]), *self._captured))

    def __call__(self, run: Run) -> list[Outcome] | None:
        if len(run) < _SHORTEST_RUN:
            return None
        function, longest = self._function, self._longest
        components = len(function.inputs) - len(self._captured)
        forms = self.resources.get(("vectorized", function), lambda: _forms(function, components))
        if (form := next((each for each in forms if self._credits[each] >= 0), None)) is None:
            return None
        try:
            pieces = (run[start : start + longest] for start in range(0, len(run), longest))
            outcomes: list[Outcome] = [self._stacked_results(form, piece) for piece in pieces]
        except errors.OpError as error:
            if is_interruption(error):
                raise
            if isinstance(error, errors.ResourceExhaustedError) and min(len(run), longest) >= 2 * _SHORTEST_RUN:
                self._longest = min(len(run), longest) // 2
                return self(run)
            self._credits[form] -= 1
            return None
        self._credits[form] += 1
        return outcomes
