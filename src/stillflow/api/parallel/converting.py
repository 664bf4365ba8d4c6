"""Rewrites the ops of one iteration, one by one, into ops for a stack of iterations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from stillflow.api.parallel import rules
from stillflow.api.public import tf
from stillflow.core import roles
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops.datasets.batching_rules import Call, copy_of
from stillflow.ops.known_values import known_int

# All rows of a stack have one shape.
_OF_SHAPES = ("Shape", "ShapeN", "Size", "Rank")
Reduction = tuple[Tensor, Callable[[Tensor], Tensor]]


class Body:
    """The ops that some results need, of those built since `index`. `reductions` stand in for sums over iterations."""

    def __init__(
        self, index: Tensor, results: Sequence[Tensor | Operation], reductions: Mapping[Tensor, Reduction]
    ) -> None:
        self._index, self._results, self._reductions = index, results, reductions
        needed = [each if isinstance(each, Operation) else each.op for each in results]
        seen = set[Operation]()
        for op in needed:
            if op.id >= index.op.id and op not in seen:
                seen.add(op)
                needed += [each.op for each in op.inputs] + op.control_inputs
                needed += [reductions[each][0].op for each in op.outputs if each in reductions]
        self.ops = sorted(seen - {index.op}, key=lambda op: op.id)

    def is_plain_dataflow(self) -> bool:
        """Whether it has no loop, branch or tensor array, so that each op can be rewritten alone."""
        return not any(op.role in roles.ROUTING or (op.definition and op.definition.container) for op in self.ops)

    def differentiates_an_outer_loop(self) -> bool:
        """Whether it saves values, for a gradient, in a loop that was built before it."""
        saved = (op.inputs[1].op for op in self.ops if op.type.startswith("StackPush"))
        return any(op.id < self._index.op.id for op in saved)

    def keep_outer_arrays(self) -> None:
        """Lets each iteration read the tensor arrays that were filled before it."""
        for source in (each.op for op in self.ops for each in op.inputs):
            if source.type == "TensorArrayV3" and source.id < self._index.op.id:
                source.attrs["clear_after_read"] = False

    def for_all(self, indices: Tensor) -> list[Tensor | Operation]:
        """The results for each of the indices, stacked."""
        count = tf.size(indices)
        rows, stacks = TensorShape([known_int(count)]), {self._index}
        new: dict[Tensor, Tensor] = {self._index: indices}
        done: dict[Operation, list[Operation]] = {self._index.op: [indices.op]}

        def as_stack(tensor: Tensor) -> Tensor:
            found = new[tensor] if tensor in stacks else rules.repeated(new.get(tensor, tensor), count)
            found.set_shape(rows.concatenate(tensor.shape))
            return found

        for op in self.ops:
            if op.outputs and op.outputs[0] in self._reductions:
                source, reduce = self._reductions[op.outputs[0]]
                new[op.outputs[0]] = reduce(as_stack(source))
                done[op] = [new[op.outputs[0]].op]
                continue
            call = Call(op, [new.get(each, each) for each in op.inputs], [each in stacks for each in op.inputs])
            differs = any(call.stacked) or _differs_each_time(op)
            if not differs and not any(each in done for each in [*(x.op for x in op.inputs), *op.control_inputs]):
                continue
            with tf.control_dependencies([each for before in op.control_inputs for each in done.get(before, [before])]):
                if differs:
                    outputs = rules.by_rule(call, count) or _one_by_one(call, count)
                    done[op] = [each.op for each in outputs]
                else:
                    done[op] = [copy_of(op, call.inputs)]
                    outputs = done[op][0].outputs
            new.update(zip(op.outputs, outputs))
            if differs and op.type not in _OF_SHAPES:
                stacks.update(op.outputs)
                for old in op.outputs:
                    new[old].set_shape(rows.concatenate(old.shape))
        return [
            tf.group(done.get(each, [each])) if isinstance(each, Operation) else as_stack(each)
            for each in self._results
        ]


def _differs_each_time(op: Operation) -> bool:
    return "seed2" in op.attrs or op.type in ("PyFunc", "EagerPyFunc") or bool(op.definition and op.definition.writes)


def _one_by_one(call: Call, count: Tensor) -> list[Tensor]:
    """A loop around one op that has no rule. It gives a stack for each output, or one of zeros for an op with none."""
    kinds = [each.dtype.base_dtype for each in call.op.outputs]

    def row(index: Tensor) -> list[Tensor]:
        copy = copy_of(call.op, [x[index] if is_stack else x for x, is_stack in zip(call.inputs, call.stacked)])
        with tf.control_dependencies([copy]):
            return [tf.identity(each) for each in copy.outputs] or [tf.identity(0)]

    return tf.map_fn(row, tf.range(count), kinds or [tf.int32])
