"""Sessions that restore or initialize themselves, start the queue runners, and call hooks around each run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from stillflow.api.platform import logs
from stillflow.api.train import queue_runners, saving_hooks
from stillflow.api.train.coordinator import Coordinator
from stillflow.api.train.hook_protocol import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.api.train.scaffold import Scaffold
from stillflow.api.train.session_manager import SessionManager
from stillflow.core import errors
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import FeedDict, Message, Nest, PathLike
from stillflow.core.scopes import GraphKeys
from stillflow.formats import protos

if TYPE_CHECKING:
    from stillflow.api.session.session import Session

Result = TypeVar("Result")
USE_DEFAULT: Any = object()
_RECOVERABLE = (errors.AbortedError, errors.UnavailableError)


class SessionCreator:
    """What a MonitoredSession gets its session from, at the start and after a failure."""

    def create_session(self) -> Session:
        """A new session that is ready to run the model."""
        raise NotImplementedError(f"{type(self).__name__} must define create_session.")


def _manager_for(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)


class ChiefSessionCreator(SessionCreator):
    """Makes sessions whose variables come from a checkpoint if there is one, and else from the scaffold's `init_op`."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Message | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._checkpoint = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager_for(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            *self._checkpoint,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Makes sessions that do not initialize the model, but wait up to `max_wait_secs` for it to be ready."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Message | None = None,
        max_wait_secs: float = 30 * 60,
    ) -> None:
        self._scaffold, self._arguments = scaffold or Scaffold(), (master, config, max_wait_secs)

    def create_session(self) -> Session:
        return _manager_for(self._scaffold).wait_for_session(*self._arguments)


def _merge_options(options: Any, added: Any) -> None:
    """The higher trace level and the longer timeout win."""
    highest = {name: max(getattr(each, name) for each in (options, added)) for name in ("trace_level", "timeout_in_ms")}
    options.MergeFromString(added.SerializeToString())
    for name, value in highest.items():
        setattr(options, name, value)


class HookedSession:
    """A session whose runs call hooks."""

    def __init__(self, sess: Any, hooks: Sequence[SessionRunHook]) -> None:
        self._sess, self._hooks, self._stop_requested = sess, hooks, False

    @property
    def graph(self) -> Graph:
        """The graph of the session inside."""
        return self._sess.graph

    sess_str = property(lambda self: self._sess.sess_str, doc="The target of the session inside.")

    def should_stop(self) -> bool:
        """Whether it is closed, or a hook has asked to stop."""
        return self._sess is None or self._stop_requested

    def run(
        self,
        fetches: Nest,
        feed_dict: FeedDict | None = None,
        options: Message | None = None,
        run_metadata: Message | None = None,
    ) -> Nest:
        """One run, with what the hooks add to it."""
        if self.should_stop():
            raise RuntimeError("Run called even after should_stop requested; loop `while not sess.should_stop()`.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        options, run_metadata = options or protos.RunOptions(), run_metadata or protos.RunMetadata()
        wanted, feeds = {-1: fetches}, dict(feed_dict or {})
        for index, hook in enumerate(self._hooks):
            if (request := hook.before_run(context)) is None:
                continue
            if request.fetches is not None:
                wanted[index] = request.fetches
            if twice := feeds.keys() & (request.feed_dict or {}).keys():
                raise RuntimeError(f"{type(hook).__name__} feeds a tensor that is fed already: {list(twice)}")
            feeds.update(request.feed_dict or {})
            if request.options:
                _merge_options(options, request.options)
        results = self._sess.run(wanted, feeds, options=options, run_metadata=run_metadata)
        for index, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(results.get(index), options, run_metadata))
        self._stop_requested = context.stop_requested
        return results[-1]

    def close(self) -> None:
        """Closes the session beneath."""
        session, self._sess = self._sess, None
        if session is not None:
            session.close()


class MonitoredSession:
    """After an AbortedError or an UnavailableError, it starts again from the last checkpoint."""

    _recovers = True

    class StepContext:
        def __init__(self, session: Any, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session, self.run_with_hooks = session, run_with_hooks_fn

        def request_stop(self) -> None:
            raise StopIteration("The step function asked to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Sequence[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._graph = get_default_graph()
        self._was_finalized = self._graph.finalized
        self._creator, self._hooks = session_creator or ChiefSessionCreator(), list(hooks or ())
        self._grace_secs = stop_grace_period_secs
        self._session: Any = None
        for hook in self._hooks:
            hook.begin()
        self._open()

    def _open(self) -> None:
        with self._graph.as_default():
            while self._session is None:
                try:
                    self._session = self._creator.create_session()
                except _RECOVERABLE as error:
                    if not self._recovers:
                        raise
                    logs.info("Trying again to create the session after this error: %s", error)
            self._hooked = HookedSession(self._session, self._hooks)
            # An input thread's OutOfRangeError is not a clean stop here: it must reach the training loop.
            self._coord = Coordinator(clean_stop_exception_types=[])
            if self._graph.get_collection(GraphKeys.QUEUE_RUNNERS):
                queue_runners.start_queue_runners(self._session, self._coord)
            for hook in self._hooks:
                hook.after_create_session(self._session, self._coord)

    def _shut(self) -> None:
        self._session = None
        self._coord.request_stop()
        try:
            self._coord.join(stop_grace_period_secs=self._grace_secs, ignore_live_threads=True)
        finally:
            self._hooked.close()

    def _tf_sess(self) -> Any:
        return self._session

    # Programs unwrap TensorFlow's four layers with `sess._sess._sess._sess._sess`, or with a loop.
    @property
    def _sess(self) -> Any:
        return _Layer(self, 3)

    @property
    def graph(self) -> Graph | None:
        """The session's graph, or None once it is closed."""
        return None if self._session is None else self._session.graph

    def _recovering(self, action: Callable[[], Result]) -> Result:
        while True:
            try:
                return action()
            except _RECOVERABLE as error:
                if not self._recovers:
                    raise
                logs.info("Starting a new session after this error: %s", error)
                self._coord.clear_stop()
                self._shut()
                self._open()

    def _run_with_hooks(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        try:
            return self._hooked.run(fetches, feed_dict, options, run_metadata)
        except errors.OpError:
            # What stopped an input thread explains more than the closed queue that it left.
            self._coord.raise_requested_exception()
            raise

    def run(
        self,
        fetches: Nest,
        feed_dict: FeedDict | None = None,
        options: Message | None = None,
        run_metadata: Message | None = None,
    ) -> Nest:
        """`Session.run` with the hooks' fetches and feeds added.

        After an AbortedError or UnavailableError, it tries again in a new session.
        """
        return self._recovering(lambda: self._run_with_hooks(fetches, feed_dict, options, run_metadata))

    def run_step_fn(self, step_fn: Callable[[Any], Result]) -> Result:
        """Calls `step_fn(step_context)`, which may run with the hooks or without them, and gives its result."""
        if len(inspect.signature(step_fn).parameters) != 1:
            raise ValueError("step_fn takes exactly one argument, the step context.")
        return self._recovering(lambda: step_fn(self.StepContext(self._session, self._run_with_hooks)))

    def should_stop(self) -> bool:
        """An input thread's error also stops the loop, and is raised on closing."""
        if self._session is None or self._hooked.should_stop():
            return True
        if self._recovers and self._coord.should_stop():
            with suppress(Exception):
                self._recovering(lambda: self._coord.raise_requested_exception())
        return self._coord.should_stop()

    def _close(self, cleanly: bool) -> None:
        if self._session is None:
            raise RuntimeError("Session is already closed.")
        try:
            for hook in self._hooks if cleanly else ():
                hook.end(self._session)
        finally:
            self._graph.finalized = self._was_finalized
            self._shut()

    def close(self) -> None:
        """Ends the hooks, stops the queue runners, and closes the session."""
        self._close(cleanly=True)

    def __enter__(self) -> MonitoredSession:
        return self

    def __exit__(self, exception_type: Any, exception_value: Any, traceback: Any) -> bool:
        cleanly = exception_type in (None, errors.OutOfRangeError, StopIteration)
        self._close(cleanly)
        return cleanly


class _Layer:
    def __init__(self, owner: MonitoredSession, depth: int) -> None:
        self._sess = _Layer(owner, depth - 1) if depth > 1 else owner._tf_sess()
        self.run, self.graph = owner.run, owner.graph


class SingularMonitoredSession(MonitoredSession):
    """Does not recover, and gives access to the session beneath it."""

    _recovers = False

    def __init__(
        self,
        hooks: Sequence[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Message | None = None,
        checkpoint_dir: PathLike | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: PathLike | None = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session:
        """The plain Session inside, whose runs call no hooks."""
        return self._session


def _period(secs: Any, steps: Any, default: dict[str, int]) -> dict[str, Any]:
    """A saving hook's keywords. They are empty if it is switched off."""
    if secs is USE_DEFAULT and steps is USE_DEFAULT:
        return default
    given = {"save_secs": secs, "save_steps": steps}
    return {name: value for name, value in given.items() if value is not USE_DEFAULT and value and value > 0}


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: PathLike | None = None,
    scaffold: Scaffold | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    chief_only_hooks: Sequence[SessionRunHook] | None = None,
    save_checkpoint_secs: Any = USE_DEFAULT,
    save_summaries_steps: Any = USE_DEFAULT,
    save_summaries_secs: Any = USE_DEFAULT,
    config: Message | None = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: Any = USE_DEFAULT,
    summary_dir: PathLike | None = None,
) -> MonitoredSession:
    """A MonitoredSession that restores from `checkpoint_dir` or initializes, and saves there as it trains.

    By default the chief writes a checkpoint every 600 seconds, and summaries and the speed every 100 steps. It needs a
    global step for that.
    """
    scaffold = scaffold or Scaffold()
    if not is_chief:
        return MonitoredSession(
            WorkerSessionCreator(scaffold, master, config, max_wait_secs), hooks, stop_grace_period_secs
        )
    first, summary_dir = list(chief_only_hooks or ()), summary_dir or checkpoint_dir
    if summary_dir and (log_step_count_steps or 0) > 0:
        first.append(saving_hooks.StepCounterHook(log_step_count_steps, output_dir=summary_dir))
    if summary_dir and (period := _period(save_summaries_secs, save_summaries_steps, {"save_steps": 100})):
        first.append(saving_hooks.SummarySaverHook(output_dir=summary_dir, scaffold=scaffold, **period))
    if checkpoint_dir and (period := _period(save_checkpoint_secs, save_checkpoint_steps, {"save_secs": 600})):
        first.append(saving_hooks.CheckpointSaverHook(checkpoint_dir, scaffold=scaffold, **period))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*first, *(hooks or ())], stop_grace_period_secs)
