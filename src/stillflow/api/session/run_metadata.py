"""Fills a RunMetadata with what its RunOptions ask for."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from stillflow.api.session.devices import CPU
from stillflow.engines.numpy.interpreter import Action, Actions, Interpreter, Slots
from stillflow.engines.selection import Executable
from stillflow.formats.tensor_proto import write_shape
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Plan, Step


def recording(plan: Plan, resources: Resources, options: Any, metadata: Any) -> Executable | None:
    """For a traced run, what times and sizes each op. It runs on NumPy, since compiled code has no op borders."""
    metadata.Clear()
    if options.output_partition_graphs:
        metadata.partition_graphs.add().CopyFrom(resources.graph.as_graph_def())
    if not options.trace_level:
        return None
    nodes = metadata.step_stats.dev_stats.add(device=CPU).node_stats

    def timed(step: Step, action: Action) -> Action:
        op = step.op

        def run(slots: Slots) -> None:
            start = time.time_ns() // 1000
            action(slots)
            took = time.time_ns() // 1000 - start
            label = f"{op.name} = {op.type}({', '.join(each.op.name for each in op.inputs)})"
            node = nodes.add(
                node_name=op.name,
                all_start_micros=start,
                op_end_rel_micros=took,
                all_end_rel_micros=took,
                timeline_label=label,
            )
            for tensor, slot in zip(op.outputs, step.outputs):
                if isinstance(value := slots[slot], np.ndarray | np.generic):
                    described = node.output.add(slot=tensor.value_index).tensor_description
                    described.dtype = int(tensor.dtype.base_dtype)
                    described.allocation_description.requested_bytes = value.nbytes
                    write_shape(described.shape, value.shape)

        return run if isinstance(step, Compute) else action

    return Interpreter(plan, resources, Actions(resources, watcher=timed))
