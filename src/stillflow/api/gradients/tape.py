"""The loop that runs another backwards, and the stacks that bring it the forward values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from stillflow.api.flow.contexts import Context, Loop, cond_of, home_of, inside, is_invariant, loop_of
from stillflow.core.conversion import constant
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_value

_MEASURES = frozenset({"Shape", "ShapeN", "Size", "Rank"})


class _Ordered(NamedTuple):
    """Ops that must finish within their iteration, if the gradient turns out to need `witness`."""

    witness: Operation
    forward: list[Operation]
    backward: Operation


def _source(tensor: Tensor) -> Tensor:
    """The earliest tensor that is sure to have the same value and static shape."""
    while is_invariant(tensor.op) or cond_of(tensor.op) or tensor.op.type == "Identity":
        earlier = tensor.op.inputs[0]
        if earlier.extents != tensor.extents or earlier.dtype is not tensor.dtype:
            break
        tensor = earlier
    return tensor


class Tape:
    """Counts the iterations of `forward`, and makes `backward`, which takes as many.

    TensorFlow overlaps iterations, so control edges keep each push and pop within its own.
    """

    def __init__(self, forward: Loop, counterpart: Callable[[Context | None], Any]) -> None:
        self.forward, self._counterpart = forward, counterpart
        graph = self._graph = forward.graph
        self._first_id = graph.version
        outer = counterpart(forward.outer)
        around: Any = loop_of(outer) and outer.loop.replay
        self._around: Tape | None = around if around and around.forward is loop_of(forward.outer) else None
        # Nested loops share their stacks across the iterations of the outermost.
        self._stack_home: Context | None = self._around._stack_home if self._around else forward.outer
        self._recalled: dict[Any, Tensor] = {}
        self._ordered: list[_Ordered] = []
        self.backward = Loop(graph, outer, graph.unique_name("while_context"), forward.parallel_iterations)
        self.backward.is_gradient, self.backward.replay = True, self
        self._count_down(self._count_up())

    def _count_up(self) -> Tensor:
        forward = self.forward
        with inside(self._graph, forward.outer):
            start = constant(0, name="f_count")
        if self._around:
            start.op.add_control_inputs([self._around._iteration.op])
        count = forward.carry(start, (), "f_count")
        self._iteration: Tensor = count.current
        if forward.pivot is None:
            forward.pivot = count.current
        with inside(self._graph, forward):
            self._forward_step = forward.repeat(count.merged, raw.Add(count.current, 1))
        return count.final

    def _count_down(self, iterations: Tensor) -> None:
        loop = self.backward
        merged = loop.pivot = loop.header_pivot = loop.merge(loop.enter(iterations, (), "b_count"))
        with inside(self._graph, loop):
            loop.predicate = raw.LoopCond(raw.Greater(merged, 0), name="b_count")
            last, current = loop.switch(merged)
            loop.pivot = loop.identity(current)
            self._backward_step = loop.repeat(merged, raw.Sub(loop.pivot, 1))
        done = loop.leave(last, "b_count")
        if self._around:
            self._around._ordered.append(_Ordered(loop.predicate.op, [], done.op))

    def takes(self, op: Operation) -> bool:
        """Moves an op that measures forward values into the forward loop, so that only its result is kept."""
        if op.type not in _MEASURES:
            return False
        sources = [_source(tensor) for tensor in op.inputs]
        home = home_of(sources[0])
        if loop_of(home) is not self.forward:
            return bool(self._around and self._around.takes(op))
        if any(home_of(tensor) is not home for tensor in sources):
            return False
        for index, tensor in enumerate(sources):
            op.replace_input(index, tensor)
        op.control_inputs = []
        home.adopt(op)
        return True

    def recall(self, tensor: Tensor) -> Tensor:
        """A tensor that has, in a backward iteration, the value that this one had in the matching forward iteration."""
        if is_invariant(tensor.op):
            return tensor.op.inputs[0]
        source = _source(tensor)
        if source is not tensor:
            return source
        op = tensor.op
        key = (op.type, op.inputs[tensor.value_index], tensor.dtype) if op.type in _MEASURES else tensor
        if key not in self._recalled:
            value = known_value(tensor)
            with inside(self._graph, self.backward):
                self._recalled[key] = self._stacked(tensor) if value is None else constant(value, tensor.dtype)
        return self._recalled[key]

    def _stacked(self, tensor: Tensor) -> Tensor:
        graph, home, dtype = self._graph, home_of(tensor), tensor.dtype.base_dtype
        with inside(graph, self._stack_home):
            stack = raw.StackV2(-1, elem_type=dtype, name="f_acc")
        with inside(graph, home):
            push = raw.StackPushV2(stack, tensor, swap_memory=self.forward.swap_memory).op
        with inside(graph, self._counterpart(home)):
            popped = raw.StackPopV2(stack, elem_type=dtype)
        push.add_control_inputs([self._iteration.op])
        popped.op.add_control_inputs([self.backward.pivot.op])
        popped.extents, popped.handle_data = tensor.extents, tensor.handle_data
        self._ordered.append(_Ordered(popped.op, [push], popped.op))
        return popped

    def finish(self, results: Iterable[Tensor]) -> None:
        """Ties in the pushes and pops that `results` need. The others never run."""
        pending = [tensor.op for tensor in results]
        needed = set(pending)
        while pending:
            op = pending.pop()
            for source in (*(tensor.op for tensor in op.inputs), *op.control_inputs):
                if source.id > self._first_id and source not in needed:
                    needed.add(source)
                    pending.append(source)
        kept = [each for each in self._ordered if each.witness in needed]
        for loop, step, ops, name in (
            (self.forward, self._forward_step, [op for each in kept for op in each.forward], "f_sync"),
            (self.backward, self._backward_step, [each.backward for each in kept], "b_sync"),
        ):
            with inside(self._graph, loop):
                trigger = raw.ControlTrigger(name=name)
            trigger.add_control_inputs(ops)
            step.add_control_inputs([trigger])
