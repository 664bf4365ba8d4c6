"""Hooks that write checkpoints, summaries and timelines."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from stillflow.api.io import gfile
from stillflow.api.platform import logs, timeline
from stillflow.api.saving import meta_graph_export
from stillflow.api.summary.writer import FileWriter, FileWriterCache
from stillflow.api.train.hook_protocol import SecondOrStepTimer, SessionRunArgs, SessionRunContext, SessionRunValues
from stillflow.api.train.hooks import StepHook
from stillflow.core import scopes
from stillflow.core.graph import Graph
from stillflow.core.kinds import PathLike
from stillflow.core.scopes import GraphKeys
from stillflow.formats import protos

if TYPE_CHECKING:
    from stillflow.api.saving.saver import Saver
    from stillflow.api.session.session import Session
    from stillflow.api.train.coordinator import Coordinator


def record_graph(graph: Graph, saver: Any, folder: Any, writer: Any) -> None:
    """Leaves the graph where people and TensorBoard look for it."""
    meta_graph = meta_graph_export.export_meta_graph(graph=graph, saver_def=saver and saver.saver_def)
    if folder:
        gfile.makedirs(folder)
        # `str` is protobuf's compiled printer, which takes a tenth of the time of `text_format`.
        gfile.atomic_write_string_to_file(
            os.path.join(gfile.local_path(folder), "graph.pbtxt"), str(meta_graph.graph_def)
        )
    if writer:
        writer.add_graph(meta_graph.graph_def)
        writer.add_meta_graph(meta_graph)


def record_status(writer: Any, status: str, step: int | None, checkpoint_path: str | None = None) -> None:
    if writer:
        writer.add_session_log(protos.SessionLog(status=status, checkpoint_path=checkpoint_path), step)


def record_speed(timer: SecondOrStepTimer, step_tensor: Any, step: int, writer: Any) -> None:
    seconds, steps = timer.update_last_triggered_step(step)
    if seconds:
        tag = step_tensor.op.name + "/sec"
        logs.info("%s: %g", tag, steps / seconds)
        if writer:
            writer.add_summary(protos.Summary(value=[{"tag": tag, "simple_value": steps / seconds}]), step)


class _WritingHook(StepHook):
    def __init__(self, every_secs: float | None, every_steps: Any, output_dir: Any, summary_writer: Any = None) -> None:
        self._timer = SecondOrStepTimer(every_secs, every_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)


class CheckpointSaverListener:
    """Code that a CheckpointSaverHook calls around each save. Override what is needed."""

    def begin(self) -> None:
        """Called while ops can still be added to the graph."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """Called before each checkpoint."""

    def after_save(self, session: Session, global_step_value: int) -> Any:
        """A true result stops the training."""

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(_WritingHook):
    """Saves a checkpoint at the start, every `save_secs` or `save_steps`, and at the end.

    It also writes graph.pbtxt.
    """

    def __init__(
        self,
        checkpoint_dir: PathLike,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: list[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("Give either a saver or a scaffold, not both.")
        super().__init__(save_secs, save_steps, checkpoint_dir)
        self._saver, self._scaffold, self._listeners = saver, scaffold, listeners or []
        self._save_path = os.path.join(checkpoint_dir, checkpoint_basename)

    def _get_saver(self) -> Any:
        if self._saver is None and self._scaffold is None:
            if len(savers := scopes.get_collection(GraphKeys.SAVERS)) != 1:
                raise RuntimeError(f"The graph's collection has {len(savers)} savers; pass the hook one as saver=.")
            self._saver = savers[0]
        return self._saver or self._scaffold.saver

    def _save(self, session: Any, step: int) -> bool:
        logs.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._get_saver().save(session, self._save_path, global_step=step)
        record_status(self._summary_writer, "CHECKPOINT", step, self._save_path)
        answers = [listener.after_save(session, step) for listener in self._listeners]
        return any(answers)

    def begin(self) -> None:
        super().begin()
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        record_graph(session.graph, self._get_saver(), self._output_dir, self._summary_writer)
        self._save(session, self._step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Session) -> None:
        if (step := self._step(session)) != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)


class StepCounterHook(_WritingHook):
    """Logs the global steps per second at intervals, and writes them as a summary if it has a folder or a writer."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: PathLike | None = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        super().__init__(every_n_secs, every_n_steps, output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            record_speed(self._timer, self._global_step_tensor, step, self._summary_writer)


class SummarySaverHook(_WritingHook):
    """Runs `summary_op`, or the scaffold's, every `save_steps` or `save_secs`, and writes the result."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: PathLike | None = None,
        summary_writer: FileWriter | None = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Give either a scaffold or a summary_op, and not both.")
        super().__init__(save_secs, save_steps, output_dir, summary_writer)
        self._scaffold, self._summary_op = scaffold, summary_op

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if self._next_step is not None and not self._timer.should_trigger_for_step(self._next_step):
            return None
        ops = self._scaffold.summary_op if self._summary_op is None else self._summary_op
        return SessionRunArgs([] if ops is None else ops if isinstance(ops, list) else [ops])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._next_step is None:
            record_status(self._summary_writer, "START", step)
        if run_values.results is not None:
            self._timer.update_last_triggered_step(step)
            for summary in run_values.results if self._summary_writer else ():
                self._summary_writer.add_summary(summary, step)
        self._next_step = step + 1

    def end(self, session: Session | None = None) -> None:
        if self._summary_writer:
            self._summary_writer.flush()


class ProfilerHook(_WritingHook):
    """Now and then traces a run, and writes its timeline for chrome://tracing."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        super().__init__(save_secs, save_steps, output_dir or ".")
        self._shown = {"show_dataflow": show_dataflow, "show_memory": show_memory}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if self._next_step is None:
            self._timer.update_last_triggered_step(self._step(run_context.session))
        elif self._timer.should_trigger_for_step(self._next_step):
            return SessionRunArgs([], options=protos.RunOptions(trace_level="FULL_TRACE"))
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if run_values.results is not None:
            self._timer.update_last_triggered_step(step)
            trace = timeline.Timeline(run_values.run_metadata.step_stats).generate_chrome_trace_format(**self._shown)
            with gfile.GFile(os.path.join(self._output_dir, f"timeline-{step}.json"), "w") as file:
                file.write(trace)
            self._summary_writer.add_run_metadata(run_values.run_metadata, f"step_{step}")
        self._next_step = step + 1
