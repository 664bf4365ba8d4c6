"""What is known of each op, from the graph and from traced runs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from stillflow.api.profiling.operation_counts import float_operations
from stillflow.api.profiling.options import TRAINABLE_VARIABLES
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.shapes import Shape, is_static
from stillflow.core.tensor import Tensor

# Each measure as the options name it, and its field in the result.
FIELDS = {
    "params": "parameters",
    "float_ops": "float_ops",
    "bytes": "requested_bytes",
    "peak_bytes": "peak_bytes",
    "residual_bytes": "residual_bytes",
    "output_bytes": "output_bytes",
    "micros": "exec_micros",
    "accelerator_micros": "accelerator_exec_micros",
    "cpu_micros": "cpu_exec_micros",
}


class Measured(NamedTuple):
    """One op. `amounts` has the measures of `FIELDS`, "runs", and an "occurrence" of 1."""

    op: Operation
    shape: Shape
    input_shapes: list[Shape]
    kinds: set[str]
    devices: set[str]
    amounts: Counter[str]


class _Runs:
    """The sums over some traced runs."""

    def __init__(self, graph: Graph, runs: Iterable[Any]) -> None:
        self.sums: dict[Operation, Counter[str]] = defaultdict(Counter)
        self.devices: dict[Operation, set[str]] = defaultdict(set)
        self.shapes: dict[Tensor, Shape] = {}
        self.steps = Counter[Operation]()
        for run in runs:
            nodes = ((each.device, node) for each in run.step_stats.dev_stats for node in each.node_stats)
            stats = [(device, graph.ops[node.node_name], node) for device, node in nodes if node.node_name in graph.ops]
            self.steps.update({op for _, op, _ in stats})
            for device, op, node in stats:
                self.devices[op].add(device.lower())
                self._add(op, node)

    def _add(self, op: Operation, node: Any) -> None:
        described = {each.slot: each.tensor_description for each in node.output}
        size = sum(each.allocation_description.requested_bytes for each in described.values())
        self.sums[op].update(runs=1, micros=node.all_end_rel_micros, bytes=size)
        for tensor in op.outputs:
            if tensor.value_index in described:
                self.shapes[tensor] = tuple(each.size for each in described[tensor.value_index].shape.dim)

    def means(self, op: Operation) -> Counter[str]:
        found = Counter({name: total // self.steps[op] for name, total in self.sums.get(op, {}).items()})
        # An op's memory is that of its outputs.
        found.update(dict.fromkeys(("peak_bytes", "residual_bytes", "output_bytes"), found["bytes"]))
        found["cpu_micros"] = found["micros"]
        return found


def measure(graph: Graph, runs: Iterable[Any], op_log: Any) -> tuple[list[Measured], int]:
    """Each op, and how many have no count of operations since a shape is unknown. Runs are averaged."""
    traced, found, uncounted = _Runs(graph, runs), [], 0
    logged = {entry.name: entry for entry in op_log.log_entries} if op_log else {}
    trainable = {variable.op for variable in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    for op in graph.get_operations():
        amounts, entry, devices = traced.means(op), logged.get(op.name), traced.devices.get(op, set())
        try:
            count = (entry and entry.float_ops) or float_operations(op, traced.shapes) or 0
        except ValueError:
            count, uncounted = 0, uncounted + 1
        shapes = [traced.shapes.get(each, each.extents) for each in op.outputs[:1] + op.inputs]
        shape: Any = op.attrs["shape"].extents if op.type == "VarHandleOp" else shapes[0] if op.outputs else None
        amounts.update(float_ops=count * (amounts["runs"] or 1), occurrence=1)
        amounts["params"] = math.prod(shape) if shape is not None and is_static(shape) else 0
        kinds = {op.type, *devices, *(entry.types if entry else ()), *[TRAINABLE_VARIABLES] * (op in trainable)}
        found.append(Measured(op, shape, shapes[bool(op.outputs) :], kinds, devices, amounts))
    return found, uncounted
