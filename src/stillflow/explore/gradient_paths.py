"""Why `tf.gradients` gives None."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.api.gradients.registration import get_gradient_function, passes_no_gradient
from stillflow.api.gradients.sums import is_differentiable
from stillflow.core import roles
from stillflow.core.graph import Graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.explore import walking

# These ignore their input's values, so they are seldom the cause that the user is looking for.
_SHAPE_READERS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "VariableShape"})
_MOST_NAMED = 5


class Explanation(str):
    """Text that prints without quotes. `ops` are the operations that it blames."""

    ops: tuple[Operation, ...] = ()

    def __repr__(self) -> str:
        return str(self)


def _explanation(summary: str, causes: Iterable[tuple[Operation, str]] = ()) -> Explanation:
    listed = list(causes)
    lines = [summary]
    for op, cause in listed[:_MOST_NAMED]:
        lines += [f"  '{op.name}' ({op.type}) {cause}", *([f"    built at {op.origin}"] if op.origin else [])]
    lines += [f"  ... and {len(listed) - _MOST_NAMED} more"] * (len(listed) > _MOST_NAMED)
    text = Explanation("\n".join(map(printable, lines)))
    text.ops = tuple(op for op, _ in listed)
    return text


def _stand_in(graph: Graph, tensor: Tensor) -> Tensor:
    kind, attrs = "Placeholder", {"dtype": tensor.dtype.base_dtype, "shape": TensorShape(tensor.extents)}
    if tensor.op.type == "Const":
        kind, attrs = "Const", dict(tensor.op.attrs)
    return graph.add_op(kind, [], [tensor.dtype.base_dtype], graph.unique_name("input"), attrs).outputs[0]


def _inputs_left_out(op: Operation) -> set[int]:
    """The inputs that the op's gradient function gives None for, found on a copy so that the graph stays as it is."""
    if op.role in roles.ROUTING or op.definition is None:
        return set()
    with Graph().as_default() as scratch:
        try:
            inputs = [_stand_in(scratch, tensor) for tensor in op.inputs]
            copy = scratch.add_op(op.type, inputs, [each.dtype for each in op.outputs], "copy", dict(op.attrs))
            function: Any = get_gradient_function(copy)
            given = function(copy, *(_stand_in(scratch, tensor) for tensor in op.outputs))
        except Exception:
            # A gradient that needs the op's surroundings, as a variable's or a loop's does, reaches its inputs.
            return set()
    return {index for index, each in enumerate(given if isinstance(given, list | tuple) else [given]) if each is None}


class _Flow:
    """Follows a tensor's influence on the ops `behind`, as far as a gradient can come back."""

    def __init__(self, x: Tensor, behind: dict[Operation, Any]) -> None:
        self.reached = {x}
        self.stops: dict[Operation, str] = {}
        self._left_out: dict[Any, set[int]] = {}
        uses: dict[Tensor, list[tuple[Operation, int]]] = {}
        for op in behind:
            for index, tensor in enumerate(op.inputs):
                uses.setdefault(tensor, []).append((op, index))
        self.passed: dict[Operation, None] = {}
        pending = [x]
        for tensor in pending:
            for op, index in uses.get(tensor, ()):
                if op in self.passed:
                    continue
                if cause := self._obstacle(op, index):
                    self.stops[op] = cause
                    continue
                self.passed[op] = None
                self.stops.pop(op, None)
                for output in op.outputs:
                    if is_differentiable(output.dtype):
                        self.reached.add(output)
                        pending.append(output)
                    elif output in uses:
                        self.stops[op] = f"gives {output.dtype.name} at {output.name}, which carries no gradient."

    def _obstacle(self, op: Operation, index: int) -> str | None:
        if op.type in _SHAPE_READERS:
            return "uses only the shape of its input."
        if not any(is_differentiable(each.dtype) for each in op.outputs):
            return f"gives {op.outputs[0].dtype.name}, and only floating-point tensors carry a gradient."
        if passes_no_gradient(op):
            return "stops gradients on purpose." if op.type == "StopGradient" else "is not differentiable."
        key = op.type, len(op.inputs), op.attrs.get("_gradient_op_type"), op.attrs.get("is_training")
        if key not in self._left_out:
            # A program's own gradient function may build in the program's graph, so it is never tried.
            self._left_out[key] = set() if key[2] else _inputs_left_out(op)
        return f"has no gradient for its input {op.inputs[index].name}." if index in self._left_out[key] else None


def _lacks_gradient_function(op: Operation) -> bool:
    try:
        return op.role not in roles.ROUTING and get_gradient_function(op) is None
    except LookupError:
        return True


def _tensor(element: walking.Element) -> Tensor:
    if isinstance(element, Operation) and not element.outputs:
        raise ValueError(f"{element.name!r} is an operation without outputs, so it has no gradient. Give a tensor.")
    return element if isinstance(element, Tensor) else element.outputs[0]


def _no_path(y: Tensor, x: Tensor, behind: dict[Operation, Any]) -> Explanation:
    summary = f"No path exists from {x.name} to {y.name}: {y.name} is not computed from it."
    twins = [op for op in behind if op.origin and op.origin == x.op.origin and op.type == x.op.type and op is not x.op]
    if y.op in walking.upstream(x):
        summary += " The path runs the other way; are the two swapped?"
    elif x.op in walking.upstream(y) and x.op not in behind:
        summary += " Only a control dependency joins them, and that carries no gradient."
    elif twins and x.op.type in walking.VARIABLE_TYPES | walking.PLACEHOLDER_TYPES:
        summary += f" It does use {twins[0].name}:0, which the same line built. Was that code run twice?"
    return _explanation(summary)


def why_no_gradient(y: Nest, x: Nest, *, graph: Graph | None = None) -> Explanation:
    """Names the ops that keep the gradient of `y` from reaching `x`, or says that no path exists. It adds no op."""
    y, x = map(_tensor, walking.pair_of(y, x, graph))
    behind = walking.reach([y.op], lambda op: (tensor.op for tensor in op.inputs))
    if x is not y and not any(op in behind for op in x.uses):
        return _no_path(y, x, behind)
    if not is_differentiable(x.dtype):
        return _explanation(f"{x.name} is {x.dtype.base_dtype.name}, and only floating-point tensors have a gradient.")
    flow = _Flow(x, behind)
    if y not in flow.reached:
        stops = flow.stops or {y.op: f"gives {y.dtype.name} at {y.name}, which carries no gradient."}
        causes = sorted(stops.items(), key=lambda stop: stop[0].type in _SHAPE_READERS)
        return _explanation(f"The gradient of {y.name} is blocked on every path to {x.name}:", causes)
    between = walking.reach([y.op], lambda op: (t.op for t in op.inputs if t in flow.reached and op in flow.passed))
    if lacking := [op for op in between if op in flow.passed and _lacks_gradient_function(op)]:
        cause = "has no gradient defined; give it one with tf.custom_gradient or tf.RegisterGradient."
        return _explanation(f"The gradient of {y.name} for {x.name} cannot be built:", ((op, cause) for op in lacking))
    return _explanation(f"Nothing blocks the gradient of {y.name} with respect to {x.name}.")
