"""Fills a RunMetadata with what its RunOptions ask for."""

from __future__ import annotations

import time
from typing import Any

from stillflow.api.session.devices import CPU
from stillflow.engines.numpy.interpreter import Action, Actions, Interpreter, Slots
from stillflow.engines.selection import Executable
from stillflow.ops.context import Resources
from stillflow.plan.steps import Compute, Plan, Step


def recording(plan: Plan, resources: Resources, options: Any, metadata: Any) -> Executable | None:
    """For a traced run, an executable that times each op. It runs on NumPy, since compiled code has no op borders."""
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
            nodes.add(
                node_name=op.name,
                all_start_micros=start,
                op_end_rel_micros=took,
                all_end_rel_micros=took,
                timeline_label=label,
            )

        return run if isinstance(step, Compute) else action

    return Interpreter(plan, resources, Actions(resources, watcher=timed))
