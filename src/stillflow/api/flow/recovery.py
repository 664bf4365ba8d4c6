"""Gives contexts to conds and loops that came from a file or were wired by hand, by their structure alone."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from stillflow.api.flow.contexts import Cond, Context, Loop, cond_of, encloses, home_of, loop_of
from stillflow.core import roles
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.plan.frames import Frame, find_frames, needed_ops

# Set on a LoopCond whose MetaGraph says `back_prop=False`.
NO_BACK_PROP = "no_back_prop"


def _shared_outer(a: Context | None, b: Context | None) -> Context | None:
    while a is not None and not encloses(a, b):
        a = a.outer
    return a


def _deepest(op: Operation) -> Any:
    contexts = [op.flow_context, *map(home_of, op.inputs), *(each.flow_context for each in op.control_inputs)]
    return max(contexts, key=lambda context: context.depth if context else 0)


def _without_identities(tensor: Tensor) -> Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def _known_loop(frame: Frame) -> Loop | None:
    """An Enter that has its loop is in it; any other is still in the context of its input, or further out."""
    for op in frame.enters:
        if isinstance(op.flow_context, Loop) and op.flow_context.name == op.attrs["frame_name"]:
            return op.flow_context
    return None


def recover_contexts(roots: Iterable[Operation]) -> None:
    """Sets the context of every op behind `roots`. Ops that were built in one keep it."""
    needed = needed_ops(roots)
    _, frames = find_frames(needed)
    loops: dict[Frame, Loop] = {}
    for op in needed:
        if op.role is roles.ENTER:
            frame, attrs = frames[op], op.attrs
            if frame not in loops:
                outer = _deepest(op)
                loops[frame] = _known_loop(frame) or Loop(
                    op.graph, outer, attrs["frame_name"], attrs["parallel_iterations"]
                )
            op.flow_context = loops[frame]
        elif op.role is roles.EXIT:
            op.flow_context = op.inputs[0].op.flow_context.loop.outer
        elif op.role is roles.MERGE:
            op.flow_context = reduce(
                _shared_outer, (home_of(t) for t in op.inputs if t.op.role is not roles.NEXT_ITERATION)
            )
        elif op.role is roles.CONTROL_TRIGGER:
            op.flow_context = loop_of(_deepest(op))
        elif not cond_of(op):
            _place(op, _deepest(op))


def _place(op: Operation, context: Any) -> None:
    op.flow_context, loop = context, loop_of(context)
    if op.role is roles.LOOP_CONDITION and loop:
        loop.predicate = op.outputs[0]
        loop.back_prop &= NO_BACK_PROP not in vars(op)
    elif op.type.startswith("StackPop") and loop:
        loop.is_gradient = True
    elif op.role is roles.SWITCH and op.inputs[1].op.role is not roles.LOOP_CONDITION:
        conds = op.graph.attachments.setdefault("recovered_conds", {})
        key = (context, _without_identities(op.inputs[1]))
        if key not in conds:
            conds[key] = Cond(op.graph, context, op.inputs[1])
        vars(op)["cond"] = conds[key]
