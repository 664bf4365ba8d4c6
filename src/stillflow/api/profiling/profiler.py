"""The entry points of `tf.profiler`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from stillflow.api.io import gfile
from stillflow.api.platform.timeline import Timeline
from stillflow.api.profiling import views
from stillflow.api.profiling.measures import Measured, measure
from stillflow.api.profiling.options import TRAINABLE_VARIABLES, Options, ProfileOptionBuilder
from stillflow.core import errors
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import Message
from stillflow.core.origin import printable
from stillflow.formats import protos

ALL_ADVICE: dict[str, dict[str, str]] = {
    f"{subject}Checker": {} for subject in ("ExpensiveOperation", "AcceleratorUtilization", "Job", "Operation")
}
_MOST_ADVISED = 3


class Profiler:
    """Collects traced runs of a graph, and reports on them."""

    def __init__(self, graph: Graph | None = None, op_log: Message | None = None) -> None:
        self.graph, self._op_log = graph or get_default_graph(), op_log
        self._steps: dict[int, Any] = {}

    def add_step(self, step: int, run_meta: Message) -> None:
        """Keeps a copy of the RunMetadata of a run with `trace_level=FULL_TRACE`."""
        self._steps[int(step)] = protos.RunMetadata.FromString(run_meta.SerializeToString())

    def _chosen(self, options: Options) -> dict[int, Any]:
        if (step := options.get("step", -1)) < 0:
            return self._steps
        if step not in self._steps:
            raise errors.invalid(f"No step {step} was added; there are {sorted(self._steps)}.")
        return {step: self._steps[step]}

    def _measured(self, options: Options) -> list[Measured]:
        measured, uncounted = measure(self.graph, self._chosen(options).values(), self._op_log)
        if uncounted and not self._steps and "float_ops" in options.get("select", ()):
            print(f"{uncounted} ops are not counted, since their shapes are not fully known.", file=sys.stderr)
        return measured

    def report(self, view: str, options: Options) -> Message:
        """Writes one of the views "scope", "graph", "op" and "code" where the options say, and gives its message."""
        root = views.arranged(view, self._measured(options), options)
        kind, _, path = (options.get("output") or "stdout").partition(":outfile=")
        if options.get("dump_to_file"):
            kind, path = "file", options["dump_to_file"]
        if kind == "stdout":
            print(views.as_text(root, options), end="")
        elif kind == "file" and path:
            gfile.atomic_write_string_to_file(path, views.as_text(root, options))
        elif kind == "timeline" and path:
            for run in list(self._chosen(options).values())[-1:]:
                trace = Timeline(run.step_stats).generate_chrome_trace_format()
                gfile.atomic_write_string_to_file(f"{path}_{options.get('step', -1)}", trace)
        elif kind != "none":
            raise errors.invalid(f"output is none, stdout, file:outfile=PATH or timeline:outfile=PATH, not {kind!r}.")
        return views.as_message(view, root)

    def profile_name_scope(self, options: Options) -> Message:
        """A GraphNodeProto with a child for each scope."""
        return self.report("scope", options)

    def profile_graph(self, options: Options) -> Message:
        """A GraphNodeProto with a child for each op."""
        return self.report("graph", options)

    def profile_operations(self, options: Options) -> Message:
        """A MultiGraphNodeProto with a level for each op type."""
        return self.report("op", options)

    def profile_python(self, options: Options) -> Message:
        """A MultiGraphNodeProto with a child for each line of the program that built ops."""
        return self.report("code", options)

    def advise(self, options: Mapping[str, Any]) -> Message:
        """An AdviceProto. Its ExpensiveOperationChecker names the slowest op types, ops and lines."""
        advice = protos.AdviceProto()
        for name in options:
            advice.checkers.get_or_create(name)
        if "ExpensiveOperationChecker" in options:
            timing = ProfileOptionBuilder.time_and_memory(min_bytes=0)
            measured = self._measured(timing)
            for view, subject in (("op", "op types"), ("graph", "ops"), ("code", "lines")):
                slowest = views.arranged(view, measured, timing).children[:_MOST_ADVISED]
                listing = ", ".join(
                    f"{each.name} ({views.amount_text('micros', each.own['micros'])})" for each in slowest
                )
                if listing:
                    advice.checkers["ExpensiveOperationChecker"].reports.append(f"The slowest {subject}: {listing}")
        for name in sorted(advice.checkers):
            for report in advice.checkers[name].reports:
                print(printable(report))
        return advice


def _with_run(graph: Graph | None, run_meta: Any, op_log: Any = None) -> Profiler:
    profiler = Profiler(graph, op_log)
    if run_meta is not None and run_meta.step_stats.dev_stats:
        profiler.add_step(0, run_meta)
    return profiler


def profile(
    graph: Graph | None = None,
    run_meta: Message | None = None,
    op_log: Message | None = None,
    cmd: str = "scope",
    options: Options | int = 0,
) -> Message:
    """Reports on a graph, and perhaps one traced run. Without options, it counts the trainable parameters."""
    chosen = options if isinstance(options, dict) else ProfileOptionBuilder.trainable_variables_parameter()
    return _with_run(graph, run_meta, op_log).report(cmd, chosen)


def advise(
    graph: Graph | None = None, run_meta: Message | None = None, options: Mapping[str, Any] | int = 0
) -> Message:
    """Names what took longest in a traced run."""
    return _with_run(graph, run_meta).advise(options if isinstance(options, Mapping) else ALL_ADVICE)


def print_model_analysis(
    graph: Graph,
    run_meta: Message | None = None,
    op_log: Message | None = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Options | int = 0,
) -> Message:
    """`profile`, under its older name."""
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)


def merge_default_with_oplog(
    graph: Graph | None,
    op_log: Message | None = None,
    run_meta: Message | None = None,
    add_trace: bool = True,
    add_trainable_var: bool = True,
) -> Message:
    """An OpLogProto with each op's count of operations, its extra types and the line that built it."""
    log = protos.OpLogProto()
    for each in measure(graph or get_default_graph(), [run_meta] if run_meta else [], op_log)[0]:
        kinds = each.kinds - {each.op.type, *each.devices, *[TRAINABLE_VARIABLES] * (not add_trainable_var)}
        count, origin = each.amounts["float_ops"] // (each.amounts["runs"] or 1), add_trace and each.op.origin
        if kinds or count or origin:
            entry = log.log_entries.add(name=each.op.name, float_ops=count, types=sorted(kinds))
            if origin:
                entry.code_def.traces.add(file=origin.file, lineno=origin.line, function=origin.code.co_name)
    return log


def write_op_log(
    graph: Graph | None,
    log_dir: str,
    op_log: Message | None = None,
    run_meta: Message | None = None,
    add_trace: bool = True,
) -> None:
    """Writes that log to the file tfprof_log in a folder."""
    log = merge_default_with_oplog(graph, op_log, run_meta, add_trace)
    gfile.atomic_write_string_to_file(os.path.join(log_dir, "tfprof_log"), log.SerializeToString())
