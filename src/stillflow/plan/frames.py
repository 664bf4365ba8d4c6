"""Which ops a run needs, and the loop that each is in. Loops are found by their edges, never by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from stillflow.core import errors, roles
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

MOST_NESTED_LOOPS = 64


def _is_replaced(op: Operation, fed: Collection[Tensor]) -> bool:
    return op.role is roles.PLACEHOLDER and op.outputs[0] in fed


def needed_ops(roots: Iterable[Operation], fed: Collection[Tensor] = ()) -> dict[Operation, list[Operation]]:
    """The ops behind `roots`, each after its sources and with them. A back edge is followed, but is no source."""
    done: dict[Operation, list[Operation]] = {}
    open_ops: dict[Operation, list[Operation]] = {}
    waiting = [op for op in roots if not _is_replaced(op, fed)]
    while waiting:
        stack = [waiting.pop()]
        while stack:
            op = stack[-1]
            if op in open_ops:
                done[op] = open_ops.pop(op)
            if op in done:
                stack.pop()
                continue
            sources = [tensor.op for tensor in op.inputs if tensor not in fed]
            if op.role is roles.MERGE:
                waiting += (source for source in sources if source.role is roles.NEXT_ITERATION)
                sources = [source for source in sources if source.role is not roles.NEXT_ITERATION]
            if op.control_inputs:
                sources += (source for source in op.control_inputs if not _is_replaced(source, fed))
            open_ops[op] = sources
            for source in sources:
                if source in open_ops:
                    cycle = list(open_ops)
                    names = " <- ".join(each.name for each in cycle[cycle.index(source) :][:20])
                    raise errors.invalid(f"The graph has a cycle that is not a while loop: {names} <- {source.name}")
                if source not in done:
                    stack.append(source)
    return done


class Frame:
    """The top level, or one loop. `members` are the ops and inner frames that run in it; Enter and Exit run outside."""

    def __init__(self, parent: Frame | None) -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.members: list[Operation | Frame] = []
        self.enters: list[Operation] = []
        self.exits: list[Operation] = []
        self.id = 0
        self._same_as = self

    def resolved(self) -> Frame:
        frame = self
        while frame._same_as is not frame:
            frame._same_as = frame._same_as._same_as
            frame = frame._same_as
        return frame

    def join(self, other: Frame) -> None:
        """Two Enters that meet are in one loop, and so are the loops around them."""
        a, b = self.resolved(), other.resolved()
        while a is not b and a.parent and b.parent:
            b._same_as = a
            a, b = a.parent.resolved(), b.parent.resolved()


def find_frames(needed: dict[Operation, list[Operation]]) -> tuple[Frame, dict[Operation, Frame]]:
    """The top frame, and for each op the frame that its outputs are in."""
    top = Frame(None)
    if not any(op.role is roles.ENTER or op.role is roles.EXIT for op in needed):
        top.members = list(needed)
        return top, dict.fromkeys(needed, top)
    frames: dict[Operation, Frame] = {}
    for op, sources in needed.items():
        frame = frames[sources[0]] if sources else top
        for source in sources[1:]:
            if frames[source].depth != frame.depth:
                message = f"Its inputs '{sources[0].name}' and '{source.name}' are from different while loops."
                raise errors.InvalidArgumentError(None, op, message)
            frame.join(frames[source])
        if op.role is roles.EXIT and frame.parent is None:
            raise errors.InvalidArgumentError(None, op, "This Exit is in no while loop.")
        if op.role is roles.ENTER and frame.depth == MOST_NESTED_LOOPS:
            raise errors.InvalidArgumentError(None, op, f"Loops are nested more than {MOST_NESTED_LOOPS} deep.")
        frames[op] = Frame(frame) if op.role is roles.ENTER else frame.parent or top if op.role is roles.EXIT else frame
    for op in needed:
        if op.role is roles.MERGE:
            for tensor in op.inputs:
                if tensor.op.role is roles.NEXT_ITERATION and tensor.op in frames:
                    frames[op].join(frames[tensor.op])
    for op, sources in needed.items():
        frame = frames[op] = frames[op].resolved()
        if op.role is roles.ENTER and frame.parent:
            outer = frame.parent.resolved()
            outer.members += [op] if frame.enters else [op, frame]
            frame.id = min(frame.id or op.id, op.id)
            frame.enters.append(op)
            continue
        frame.members.append(op)
        if op.role is roles.EXIT:
            frames[sources[0]].exits.append(op)
    return top, frames
