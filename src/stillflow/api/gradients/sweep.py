"""One backward pass over a graph. A loop is a single node of it, whose body gets a pass of its own.

A tensor's gradient lives in the counterpart of the tensor's context: the gradient loop for a loop, and for a branch one
that is taken under the same condition.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import nullcontext
from typing import Any

from stillflow.api.flow import grouping
from stillflow.api.flow.contexts import (
    Branch,
    Cond,
    Context,
    Loop,
    cond_of,
    encloses,
    home_of,
    inside,
    is_invariant,
    loop_of,
)
from stillflow.api.flow.recovery import recover_contexts
from stillflow.api.gradients import sums
from stillflow.api.gradients.op_counts import gradient_op_count, loop_op_count, replay_op_count
from stillflow.api.gradients.registration import get_gradient_function
from stillflow.api.gradients.sums import Gradient
from stillflow.api.gradients.tape import Tape
from stillflow.api.random import seeds
from stillflow.core import dtypes, roles
from stillflow.core.building import Setting
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.shapes import compatible, format_shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _between(ys: Iterable[Tensor], xs: Iterable[Tensor], stops: Collection[Operation]) -> dict[Tensor, None]:
    """The tensors on a path of differentiable types from `xs` to `ys`.

    The path may cross a StopGradient: as in 1.15, a loop variable behind one passes on zeros, not None.
    """
    pending = [x for x in xs if sums.is_differentiable(x.dtype)]
    reached, seen = set(pending), set(stops)
    while pending:
        for op in pending.pop().uses:
            if op not in seen:
                seen.add(op)
                outputs = [tensor for tensor in op.outputs if sums.is_differentiable(tensor.dtype)]
                reached.update(outputs)
                pending += outputs
    pending = [y for y in ys if y in reached]
    between, walked = dict.fromkeys(pending), set(stops)
    while pending:
        op = pending.pop().op
        if op not in walked:
            walked.add(op)
            inputs = [tensor for tensor in op.inputs if tensor in reached]
            between.update(dict.fromkeys(inputs))
            pending += inputs
    return between


def _is_loop_variable(op: Operation) -> bool:
    return op.role is roles.MERGE and any(t.op.role is roles.ENTER and not is_invariant(t.op) for t in op.inputs)


class Sweep:
    def __init__(
        self, graph: Graph, ys: list[Tensor], xs: list[Tensor], stops: set[Operation], gate: bool, colocate: bool
    ) -> None:
        self._graph, self._stops, self._gate, self._colocate = graph, stops, gate, colocate
        self._here: Context | None = graph.building.flow_context
        self._wanted = set(xs)
        self._active = _between(ys, xs, stops)
        self._grads: dict[Tensor, list[Gradient]] = {}
        self._replayed: set[Tensor] = set()
        self._counterparts: dict[Context, Context] = {}
        # The active loop variables and invariants of each loop.
        self._entries: dict[Loop, list[Tensor]] = {}
        routed = [tensor for tensor in self._active if tensor.op.role in roles.ROUTING]
        if routed:
            recover_contexts(y.op for y in ys)
        for tensor in sorted(routed, key=lambda tensor: tensor.op.id):
            if is_invariant(tensor.op) or _is_loop_variable(tensor.op):
                self._entries.setdefault(tensor.op.flow_context, []).append(tensor)
        for tensor in (*ys, *(x for x in xs if x in self._active)):
            if not self._is_open(loop_of(home_of(tensor))):
                raise ValueError(f"{tensor.name} is inside a while loop, so tf.gradients must be called in its body.")

    def _is_open(self, context: Context | None) -> bool:
        return encloses(context, self._here)

    def _counterpart(self, context: Any) -> Any:
        if self._is_open(context):
            return self._here
        if context not in self._counterparts:
            outer = self._counterpart(context.outer)
            cond = context.cond if outer is context.outer else Cond(self._graph, outer, context.cond.predicate)
            self._counterparts.update(zip(context.cond.branches, cond.branches))
        return self._counterparts[context]

    def beside(self, tensor: Tensor) -> Any:
        """Builds where the tensor's gradient lives."""
        return self._within(home_of(tensor))

    def _within(self, context: Context | None) -> Any:
        counterpart = self._counterpart(context)
        return nullcontext() if counterpart is self._graph.building.flow_context else inside(self._graph, counterpart)

    def seed(self, tensor: Tensor, grad: Gradient) -> None:
        self._grads.setdefault(tensor, []).append(grad)

    def total(self, tensor: Tensor) -> Gradient | None:
        grads = self._grads.get(tensor)
        if grads and len(grads) > 1:
            with self.beside(tensor), self._placing_sum(tensor, grads):
                grads[:] = [sums.add_up(grads)]
        return grads[0] if grads else None

    def _placing_sum(self, tensor: Tensor, grads: list[Gradient]) -> Any:
        """With colocation, terms from one device are added there, and any others beside the tensor."""
        if not self._colocate:
            return nullcontext()
        return self._graph.colocate_with(grads[0] if len({each.device for each in grads}) == 1 else tensor, True)

    def _node(self, tensor: Tensor) -> Operation | Loop:
        op = tensor.op
        return op.inputs[0].op.flow_context if op.role is roles.EXIT else op

    def _feeders(self, node: Operation | Loop) -> list[Tensor]:
        if isinstance(node, Loop):
            inputs = [_entry(tensor).inputs[0] for tensor in self._entries.get(node, ())]
        elif node in self._stops or (node.role in roles.ROUTING and self._is_edge_of_body(node)):
            return []
        else:
            inputs = node.inputs
        return [tensor for tensor in inputs if tensor in self._active]

    def _is_edge_of_body(self, op: Operation) -> bool:
        return (is_invariant(op) or _is_loop_variable(op)) and not self._is_open(op.flow_context)

    def run(self, roots: Iterable[Tensor]) -> None:
        """Passes the gradients of `roots` back, as far as the edge of the loop body that they are in."""
        nodes = list(dict.fromkeys(self._node(tensor) for tensor in roots if tensor in self._active))
        waits = dict.fromkeys(nodes, 0)
        feeders: dict[Operation | Loop, list[Operation | Loop]] = {}
        for node in nodes:
            feeders[node] = [self._node(tensor) for tensor in self._feeders(node)]
            for feeder in feeders[node]:
                if feeder not in waits:
                    nodes.append(feeder)
                waits[feeder] = waits.get(feeder, 0) + 1
        ready = [node for node in nodes if not waits[node]]
        for node in ready:
            if feeders[node]:
                if isinstance(node, Loop):
                    self._reverse_loop(node)
                else:
                    self._reverse_op(node)
            for feeder in feeders.pop(node):
                waits[feeder] -= 1
                if not waits[feeder]:
                    ready.append(feeder)

    def _reverse_op(self, op: Operation) -> None:
        grads = [self.total(tensor) for tensor in op.outputs]
        if all(grad is None for grad in grads):
            return
        graph = self._graph
        before, count = seeds.counted_ops(graph), gradient_op_count(op, grads, self._gate)
        with Setting(graph.building, name_scope=graph.unique_name(f"{op.name}_grad")):
            if op.role in roles.ROUTING:
                self._route(op, grads)
            elif self._colocate:
                with graph.colocate_with(op):
                    self._apply_gradient_function(op, grads)
            else:
                self._apply_gradient_function(op, grads)
        if count is not None:
            if not self._is_open(loop_of(op.flow_context)):
                count += replay_op_count(op, self._replayed)
            seeds.recount(graph, before + count)
        for tensor in op.outputs:
            if tensor not in self._wanted:
                self._grads.pop(tensor, None)

    def _apply_gradient_function(self, op: Operation, grads: list[Any]) -> None:
        function = get_gradient_function(op)
        if function is None:
            return
        with self._within(op.flow_context):
            for index, tensor in enumerate(op.outputs):
                if grads[index] is None and (tensor.dtype.is_floating or tensor.dtype.is_complex):
                    grads[index] = sums.zeros_for(tensor)
            given = function(op, *grads)
            given = given if isinstance(given, list | tuple) else [given]
            if len(given) != len(op.inputs):
                raise ValueError(
                    f"The gradient function of '{op.name}' ({op.type}) gave {len(given)} gradients for "
                    f"{len(op.inputs)} inputs. Give None for an input that has none."
                )
            found = [(t, _checked(g, t, op)) for t, g in zip(op.inputs, given) if g is not None and t in self._active]
            if self._gate and len(found) > 1:
                found = list(zip([tensor for tensor, _ in found], grouping.tuple([grad for _, grad in found])))
        for tensor, grad in found:
            self._deliver(tensor, grad, op.flow_context)

    def _route(self, op: Operation, grads: list[Any]) -> None:
        if _is_loop_variable(op):
            raise ValueError(
                f"A gradient taken inside a while loop cannot pass through the loop variable '{op.name}' to its first "
                "value or an earlier iteration. Differentiate with respect to the body's argument, or after the loop."
            )
        if op.role is roles.MERGE:
            self._reverse_merge(op, grads[0])
            return
        for tensor, grad in zip(op.outputs, grads):
            if grad is not None:
                self._deliver(op.inputs[0], grad, home_of(tensor))

    def _reverse_merge(self, op: Operation, grad: Gradient) -> None:
        homes = [home_of(tensor) for tensor in op.inputs]
        exclusive = len(homes) == 2 and isinstance(homes[0], Branch) and homes[0].opposite is homes[1]
        for index, (tensor, home) in enumerate(zip(op.inputs, homes)):
            if tensor not in self._active:
                continue
            with self._within(home):
                if exclusive:
                    part = sums.moved_to(self._counterpart(home), grad)
                else:
                    part = raw.Select(raw.Equal(op.outputs[1], index), grad, raw.ZerosLike(grad))
            self.seed(tensor, part)

    def _deliver(self, tensor: Tensor, grad: Gradient, context: Context | None) -> None:
        """Adds a term made in `context` to a tensor's gradient. It is zero when a branch on the way is not taken."""
        while isinstance(context, Branch) and not encloses(context, home_of(tensor)) and not self._is_open(context):
            grad = self._or_zero(tensor, grad, context)
            context = context.outer
        self.seed(tensor, grad)

    def _or_zero(self, tensor: Tensor, grad: Any, branch: Branch) -> Gradient:
        with self._within(branch):
            if isinstance(grad, IndexedSlices):
                grad = IndexedSlices(grad.values, convert_to_tensor(grad.indices))
            grad = sums.moved_to(self._counterpart(branch), grad)
        with self._within(branch.opposite):
            zeros: Any = sums.zeros_for(tensor, grad.dtype)
            if isinstance(grad, IndexedSlices):
                zeros = sums.as_slices(zeros, grad.indices.dtype)
        first, second = (zeros, grad) if branch.truth else (grad, zeros)
        with self._within(branch.outer):
            if isinstance(grad, Tensor):
                return raw.Merge([first, second], name="cond_grad")[0]
            return IndexedSlices(
                raw.Merge([first.values, second.values], name="cond_grad")[0],
                raw.Merge([first.indices, second.indices], name="cond_grad")[0],
                sums.value_shape(tensor),
            )

    def _reverse_loop(self, loop: Loop) -> None:
        entries = self._entries[loop]
        variables = {tensor: _exits(tensor) for tensor in entries if not is_invariant(tensor.op)}
        if not loop.back_prop or not any(final in self._grads for finals in variables.values() for final in finals):
            return
        if loop.is_gradient:
            raise TypeError(
                "Second-order gradients of a while loop are not supported, as in TensorFlow 1. Unroll the loop."
            )
        before = seeds.counted_ops(self._graph)
        zeros = sum(not any(final in self._grads for final in finals) for finals in variables.values())
        with Setting(self._graph.building, dependencies=()):
            tape = Tape(loop, self._counterpart)
            backward = self._counterparts[loop] = tape.backward
            carried = {}
            for merged, finals in variables.items():
                with self._within(loop.outer):
                    terms = [grad for final in finals for grad in self._grads.get(final, ())]
                    # An unused variable gets an Exit of its own, since a frozen graph has dropped the first.
                    last = sums.add_up(terms) if terms else sums.zeros_for(loop.leave(loop.switch(merged)[0]))
                    carried[merged] = backward.carry(convert_to_tensor(last), sums.value_extents(merged), "b_exit")
            following = {merged: _following(merged) for merged in variables}
            for merged, tensor in following.items():
                self.seed(tensor, carried[merged].current)
            seeds.recount(self._graph, before)
            self.run(following.values())
            totals = {tensor: self.total(tensor) for tensor in entries}
            summed = [grad for tensor, grad in totals.items() if tensor not in variables and grad is not None]
            after = seeds.counted_ops(self._graph) + loop_op_count(loop, len(variables), zeros, summed, self._gate)
            results = {merged: carried[merged].final for merged in variables}
            for tensor, grad in totals.items():
                with backward.opened():
                    if tensor in variables:
                        grad = sums.zeros_for(tensor) if grad is None else convert_to_tensor(grad)
                        backward.repeat(carried[tensor].merged, grad)
                    elif grad is not None:
                        results[tensor] = self._sum_of_iterations(tensor.op.inputs[0], grad, loop)
            tape.finish(backward.exits)
        seeds.recount(self._graph, after)
        for tensor, grad in results.items():
            source = _entry(tensor).inputs[0]
            if source in self._active:
                self._deliver(source, _checked(grad, source, tensor.op), loop.outer)

    def _sum_of_iterations(self, source: Tensor, grad: Any, loop: Loop) -> Any:
        """The gradient of a loop invariant. Call it with the gradient loop open."""
        backward, extents = self._counterpart(loop), sums.value_extents(source)
        if isinstance(grad, Tensor):
            with self._within(loop.outer):
                zeros = sums.zeros_for(source, grad.dtype)
            total = backward.carry(zeros, extents, "b_acc")
            add = raw.AddN if grad.dtype is dtypes.variant else lambda terms: raw.Add(*terms)
            backward.repeat(total.merged, add([total.current, grad]))
            return total.final
        with self._within(loop.outer):
            shape = sums.value_shape(source)
            no_rows = raw.Fill(raw.ConcatV2([[0], shape[1:]], 0), constant(0, grad.dtype))
            no_indices = constant([], grad.indices.dtype)
        rows = backward.carry(no_rows, extents and (None, *extents[1:]), "b_acc")
        indices = backward.carry(no_indices, (None,), "b_acc")
        for total, part in ((rows, grad.values), (indices, grad.indices)):
            backward.repeat(total.merged, raw.ConcatV2([total.current, part], 0))
        return IndexedSlices(rows.final, indices.final, shape)


def _entry(tensor: Tensor) -> Operation:
    """The Enter behind a loop variable or an invariant."""
    op = tensor.op
    return op if op.role is roles.ENTER else next(each.op for each in op.inputs if each.op.role is roles.ENTER)


def _following(merged: Tensor) -> Tensor:
    return next(each.op.inputs[0] for each in merged.op.inputs if each.op.role is roles.NEXT_ITERATION)


def _exits(merged: Tensor) -> list[Tensor]:
    switches = (op for op in merged.uses if op.role is roles.SWITCH and not cond_of(op))
    return [op.outputs[0] for switch in switches for op in switch.outputs[0].uses if op.role is roles.EXIT]


def _checked(grad: Any, tensor: Tensor, op: Operation) -> Gradient:
    if isinstance(grad, IndexedSlices):
        return grad
    if tensor.dtype is dtypes.resource:
        return convert_to_tensor(grad)
    grad = grad if isinstance(grad, Tensor) else convert_to_tensor(grad, preferred_dtype=tensor.dtype.base_dtype)
    if grad.extents != tensor.extents:
        if not compatible(grad.extents, tensor.extents):
            raise ValueError(
                f"The gradient function of '{op.name}' ({op.type}) gave the shape {format_shape(grad.extents)} for "
                f"the input {tensor.name}, whose shape is {format_shape(tensor.extents)}."
            )
        grad.extents = merge(grad.extents, tensor.extents)
    return grad
