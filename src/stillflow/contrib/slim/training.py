"""Training loops: slim's, on a Supervisor, and contrib.training's, on a monitored session."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.platform.timeline import Timeline
from stillflow.api.public import tf
from stillflow.contrib.slim.train_ops import USE_DEFAULT
from stillflow.core.graph import Graph
from stillflow.core.kinds import FeedDict, Message, Runnable, SessionLike
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.train.hook_protocol import SessionRunHook
    from stillflow.api.train.scaffold import Scaffold


def train_step(
    sess: SessionLike, train_op: Runnable, global_step: Tensor, train_step_kwargs: dict[str, Any]
) -> tuple[Any, bool]:
    """The loss of one step, and whether to stop."""

    def should(action: str) -> bool:
        return f"should_{action}" in train_step_kwargs and sess.run(train_step_kwargs[f"should_{action}"])

    if "should_trace" in train_step_kwargs and "logdir" not in train_step_kwargs:
        raise ValueError("train_step_kwargs has should_trace, so it needs a logdir for the traces.")
    start = time.time()
    metadata = tf.RunMetadata() if should("trace") else None
    options = metadata and tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    loss = sess.run(train_op, options=options, run_metadata=metadata)
    step = sess.run(global_step)
    if metadata:
        with tf.gfile.GFile(os.path.join(train_step_kwargs["logdir"], f"tf_trace-{step}.json"), "w") as file:
            file.write(Timeline(metadata.step_stats).generate_chrome_trace_format())
        if writer := train_step_kwargs.get("summary_writer"):
            writer.add_run_metadata(metadata, f"run_metadata-{step}")
    if should("log"):
        tf.logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, time.time() - start)
    return loss, should("stop")


def _step_conditions(step: Any, last: int | None, log_every: int, trace_every: int | None) -> dict[str, Any]:
    with tf.name_scope("train_step"):
        conditions = {"should_stop": tf.greater_equal(step, last) if last else tf.constant(False)}
        for action, period in (("log", log_every), ("trace", trace_every)):
            if period and period > 0:
                conditions[f"should_{action}"] = tf.equal(tf.mod(step, period), 0)
    return conditions


def train(
    train_op: Runnable,
    logdir: str | None,
    train_step_fn: Callable[..., Any] = train_step,
    train_step_kwargs: Any = USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = USE_DEFAULT,
    init_feed_dict: FeedDict | None = None,
    local_init_op: Any = USE_DEFAULT,
    init_fn: Callable[..., Any] | None = None,
    ready_op: Any = USE_DEFAULT,
    summary_op: Any = USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Message | None = None,
    session_wrapper: Callable[..., Any] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Runs `train_op` until `number_of_steps` or the end of the input, and gives the last loss."""
    if train_op is None:
        raise ValueError("train_op is None; make one with slim.learning.create_train_op.")
    if logdir is None and (summary_op is not USE_DEFAULT or saver or trace_every_n_steps):
        raise ValueError("summary_op, saver and trace_every_n_steps need a logdir to write to.")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError(f"number_of_steps must be positive or None, not {number_of_steps}.")
    if sync_optimizer is not None or (startup_delay_steps and not is_chief):
        raise NotImplementedError(
            "sync_optimizer and startup_delay_steps need parameter servers, which Stillflow leaves out."
        )
    with (graph or tf.get_default_graph()).as_default():
        step = tf.train.get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is USE_DEFAULT:
            conditions = _step_conditions(step, number_of_steps, log_every_n_steps, trace_every_n_steps)
            train_step_kwargs = {**conditions, "logdir": logdir}
        # The Supervisor's marker for "make the usual one" is the same as slim's.
        supervisor = tf.train.Supervisor(
            is_chief=is_chief,
            logdir=logdir,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            ready_op=ready_op,
            summary_op=summary_op,
            summary_writer=summary_writer,
            global_step=step,
            saver=saver or tf.train.Saver(),
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            init_fn=init_fn,
        )
    train_step_kwargs = {**train_step_kwargs, "summary_writer": supervisor.summary_writer}
    loss, finished = None, False
    with supervisor.managed_session(master, session_config, start_standard_services=False) as session:
        session = session_wrapper(session) if session_wrapper else session
        services = supervisor.start_standard_services(session) if is_chief and logdir else []
        threads = supervisor.start_queue_runners(session)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while not (finished or supervisor.should_stop()):
                loss, finished = train_step_fn(session, train_op, step, train_step_kwargs)
        supervisor.request_stop()
        # A timed save that is still under way would otherwise become the latest checkpoint.
        for thread in services:
            thread.join()
        if is_chief and logdir:
            supervisor.saver.save(session, supervisor.save_path, global_step=step)
            supervisor.stop(threads, ignore_live_threads=ignore_live_threads)
    return loss


def train_monitored(
    train_op: Runnable,
    logdir: str | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Scaffold | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    chief_only_hooks: Sequence[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: Message | None = None,
    max_wait_secs: float = 7200,
    run_metadata: Message | None = None,
) -> Any:
    """Runs `train_op` in a MonitoredTrainingSession until a hook or the input stops it, and gives its last value."""
    options = {key: value for key, value in locals().items() if key not in ("train_op", "logdir", "run_metadata")}
    if logdir is None and is_chief and (save_summaries_steps or save_checkpoint_secs):
        raise ValueError("Without a logdir, save_summaries_steps and save_checkpoint_secs must be None.")
    loss = None
    with tf.train.MonitoredTrainingSession(checkpoint_dir=logdir, **options) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss


@contextlib.contextmanager
def QueueRunners(session: Session) -> Iterator[None]:
    """Keeps the graph's queues filled inside the block."""
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    try:
        yield
    finally:
        coordinator.request_stop()
        coordinator.join(threads)
