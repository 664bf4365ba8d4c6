"""`Supervisor`: prepares a session, and saves checkpoints and summaries from threads of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.flow import grouping
from stillflow.api.saving.saver import Saver
from stillflow.api.summary import summaries
from stillflow.api.summary.writer import FileWriter
from stillflow.api.text import table_initializers
from stillflow.api.train import global_step as global_steps
from stillflow.api.train import saving_hooks
from stillflow.api.train.coordinator import Coordinator, LooperThread
from stillflow.api.train.hook_protocol import SecondOrStepTimer
from stillflow.api.train.scaffold import Scaffold
from stillflow.api.train.session_manager import SessionManager
from stillflow.api.variables import listing
from stillflow.core import errors, scopes
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import FeedDict, Message, SessionLike
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.train.queue_runners import QueueRunner


def _chosen(given: Any, key: str, build: Callable[[], Any]) -> Any:
    """What was given or, by default, the first of a collection, which is built if need be."""
    if given is not Supervisor.USE_DEFAULT:
        return given
    listed = scopes.get_collection(key)
    return listed[0] if listed else Scaffold.get_or_default(key, key, build)


def _default_local_init_op() -> Any:
    return grouping.group(listing.local_variables_initializer(), table_initializers.tables_initializer())


def _default_global_step() -> Any:
    try:
        return global_steps.get_global_step()
    except TypeError:
        # A float that happens to be called global_step is no step counter.
        return None


class Supervisor:
    """Initializes or restores a model, and saves checkpoints and summaries to `logdir` from threads.

    It finalizes the graph. Train inside `managed_session`.
    """

    USE_DEFAULT = 0

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: FeedDict | None = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: Any = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Any], Any] | None = None,
        local_init_run_options: Message | None = None,
    ) -> None:
        self._graph = graph = graph or get_default_graph()
        with graph.as_default():
            self.ready_op = _chosen(ready_op, GraphKeys.READY_OP, listing.report_uninitialized_variables)
            self.ready_for_local_init_op = _chosen(
                ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP, lambda: None
            )
            self.init_op = _chosen(init_op, GraphKeys.INIT_OP, listing.global_variables_initializer)
            local_init_op = _chosen(local_init_op, GraphKeys.LOCAL_INIT_OP, _default_local_init_op)
            self.saver = _chosen(saver, GraphKeys.SAVERS, lambda: Saver() if listing.global_variables() else None)
            self.summary_op = _chosen(summary_op, GraphKeys.SUMMARY_OP, summaries.merge_all)
            self.global_step = _chosen(global_step, GraphKeys.GLOBAL_STEP, _default_global_step)
        self.is_chief, self.init_feed_dict, self.coord = is_chief, init_feed_dict, Coordinator()
        self._init_fn, self._stop_grace_secs = init_fn, stop_grace_secs
        self._logdir = logdir if is_chief else None
        self.save_summaries_secs = save_summaries_secs if is_chief else None
        self.save_model_secs = save_model_secs if is_chief else None
        self.save_path = os.path.join(logdir, checkpoint_basename) if self._logdir else None
        if summary_writer is Supervisor.USE_DEFAULT:
            summary_writer = FileWriter(logdir) if self._logdir else None
        self.summary_writer = summary_writer if is_chief else None
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._graph_is_recorded = False
        graph.finalize()

    def _step(self, sess: Any) -> int | None:
        return None if self.global_step is None else global_steps.global_step(sess, self.global_step)

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Message | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """A session with the model restored or initialized.

        By default the services and the queue runners are started.
        """
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
        if self.is_chief:
            waiting, start = (wait_for_checkpoint, max_wait_secs), (self.init_feed_dict, self._init_fn)
            sess = self.session_manager.prepare_session(
                master, self.init_op, self.saver, self._logdir, None, *waiting, config, *start
            )
            if self._logdir or self.summary_writer:
                writer = None if self._graph_is_recorded else self.summary_writer
                saving_hooks.record_graph(self._graph, self.saver, self._logdir, writer)
                self._graph_is_recorded = True
        else:
            sess = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            if self.is_chief:
                self.start_standard_services(sess)
            self.start_queue_runners(sess)
        return sess

    def start_standard_services(self, sess: SessionLike) -> list[LooperThread] | None:
        """Starts and gives the threads that write summaries, the speed and checkpoints.

        Without a `logdir` there are none.
        """
        if not self.is_chief:
            raise RuntimeError("Only the chief writes checkpoints and summaries.")
        if not self._logdir:
            return None
        writer, threads = self.summary_writer, []
        timer = SecondOrStepTimer(every_steps=1)

        def save_summaries() -> None:
            self.summary_computed(sess, sess.run(self.summary_op))

        def save_speed() -> None:
            saving_hooks.record_speed(timer, self.global_step, self._step(sess) or 0, writer)

        def save_model() -> None:
            self.saver.save(sess, self.save_path, global_step=(step := self._step(sess)))
            if step is not None:
                saving_hooks.record_status(writer, "CHECKPOINT", step, self.save_path)

        if self.global_step is not None:
            saving_hooks.record_status(writer, "START", self._step(sess))
        if self.save_summaries_secs and writer:
            services = ((save_summaries, self.summary_op), (save_speed, self.global_step))
            threads += [self.loop(self.save_summaries_secs, save) for save, needed in services if needed is not None]
        if self.save_model_secs and self.saver:
            threads.append(self.loop(self.save_model_secs, save_model))
        return threads

    def start_queue_runners(self, sess: SessionLike, queue_runners: Iterable[QueueRunner] | None = None) -> list[Any]:
        """Starts and gives the threads of the runners, by default all of the graph's."""
        runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        return [thread for each in runners for thread in each.create_threads(sess, self.coord, daemon=True, start=True)]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Starts and gives a thread that calls `target` every `timer_interval_secs` until the supervisor stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(self, threads: Any = None, close_summary_writer: bool = True, ignore_live_threads: bool = False) -> None:
        """Stops the threads and waits for them, raising any exception of theirs. The session stays open."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                saving_hooks.record_status(self.summary_writer, "STOP", None)
                self.summary_writer.close()
                self._graph_is_recorded = False

    def request_stop(self, ex: Any = None) -> None:
        """Asks all threads to stop. `stop` raises `ex`, if one is given."""
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        """Whether any thread has asked to stop."""
        return self.coord.should_stop()

    def stop_on_exception(self) -> Any:
        """A `with` block whose exception goes to `request_stop` instead of being raised."""
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        """Waits until a thread asks to stop."""
        self.coord.wait_for_stop()

    def summary_computed(self, sess: SessionLike, summary: Message | bytes, global_step: int | None = None) -> None:
        """Writes a summary that the program ran itself, by default at the present global step."""
        if not self.summary_writer:
            raise RuntimeError("Writing a summary needs a logdir or a summary_writer.")
        self.summary_writer.add_summary(summary, self._step(sess) if global_step is None else global_step)

    @contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Message | None = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Any]:
        """An error in the block or in a thread stops the threads, and is then raised. The end of input is no error."""
        sess = self.prepare_or_wait_for_session(master, config, start_standard_services=start_standard_services)
        try:
            yield sess
        except Exception as error:
            self.request_stop(error)
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                sess.close()

    # The spellings of before TensorFlow 1.0, which it kept.
    PrepareSession, StartStandardServices = prepare_or_wait_for_session, start_standard_services
    StartQueueRunners, Loop, SummaryComputed = start_queue_runners, loop, summary_computed
    Stop, RequestStop, ShouldStop = stop, request_stop, should_stop
    StopOnException, WaitForStop = stop_on_exception, wait_for_stop


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    master: str = "",
) -> None:
    """Calls `train_step_fn(session, ...)` until the supervisor stops, starting over after an AbortedError."""
    while True:
        try:
            with supervisor.managed_session(master) as sess:
                while not supervisor.should_stop():
                    train_step_fn(sess, *(args or ()), **(kwargs or {}))
            return
        except errors.AbortedError:
            continue
