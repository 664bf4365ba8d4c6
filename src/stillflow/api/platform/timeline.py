"""Turns a traced run's step statistics into a file for chrome://tracing or Perfetto."""

from __future__ import annotations

import json
from typing import Any

from stillflow.core.graph import Graph
from stillflow.core.kinds import Message


class Timeline:
    """Turns the `step_stats` of a traced run into a trace for chrome://tracing or Perfetto."""

    def __init__(self, step_stats: Message, graph: Graph | None = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        """Memory shows only where the statistics record it, which Stillflow's do not."""
        events: list[dict[str, Any]] = []
        spans: dict[str, dict[str, Any]] = {}
        for process, device in enumerate(self._step_stats.dev_stats):
            events.append({"name": "process_name", "ph": "M", "pid": process, "args": {"name": device.device}})
            for node in device.node_stats:
                op_type, _, inputs = node.timeline_label.partition(" = ")[2].removesuffix(")").partition("(")
                sources = inputs.split(", ") if inputs else []
                details = {"name": node.node_name, "op": op_type} | {f"input{i}": s for i, s in enumerate(sources)}
                span = {"pid": process, "tid": node.thread_id, "ts": node.all_start_micros}
                events.append(
                    span | {"ph": "X", "cat": "Op", "name": op_type, "dur": node.all_end_rel_micros, "args": details}
                )
                for source in sources if show_dataflow else ():
                    if source in spans:
                        arrow = {"cat": "DataFlow", "name": source, "id": len(events)}
                        events += [spans[source] | arrow | {"ph": "s"}, span | arrow | {"ph": "t"}]
                spans[node.node_name] = span
        return json.dumps({"traceEvents": events})
