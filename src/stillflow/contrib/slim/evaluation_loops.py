"""Evaluates checkpoints: one, or each new one in a folder. Slim's forms add a step count and summaries."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.contrib.slim.train_ops import USE_DEFAULT
from stillflow.core.kinds import FeedDict, Message, Nest, PathLike
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.summary.writer import FileWriter
    from stillflow.api.train.hook_protocol import SessionRunContext, SessionRunHook, SessionRunValues
    from stillflow.api.train.scaffold import Scaffold
    from stillflow.api.variables.variable import Variable


def get_or_create_eval_step() -> Variable:
    """The local int64 variable that counts the runs of an evaluation."""
    found = tf.get_collection(tf.GraphKeys.EVAL_STEP)
    if len(found) > 1:
        raise ValueError("The collection EVAL_STEP holds more than one counter.")
    keys = [tf.GraphKeys.LOCAL_VARIABLES, tf.GraphKeys.EVAL_STEP]
    return (
        found[0]
        if found
        else tf.get_variable("eval_step", [], tf.int64, tf.zeros_initializer(), trainable=False, collections=keys)
    )


class StopAfterNEvalsHook(tf.train.SessionRunHook):
    """Ends an evaluation after `num_evals` runs. With None, it goes on until the input ends."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals, self._log_progress = num_evals, log_progress
        self._completed: Any = None

    def _set_evals_completed_tensor(self, updated_eval_step: Any) -> None:
        self._completed = updated_eval_step

    def before_run(self, run_context: SessionRunContext) -> Any:
        return tf.train.SessionRunArgs(self._completed)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        done, total = run_values.results, self._num_evals
        if self._log_progress and done % max(1, (total or 0) // 10) == 0:
            tf.logging.info("Evaluation [%d/%s]", done, total or "?")
        if total is not None and done >= total:
            run_context.request_stop()


class SummaryAtEndHook(tf.train.SessionRunHook):
    """Writes `summary_op`, or all summaries, once as the session ends."""

    def __init__(
        self,
        log_dir: PathLike | None = None,
        summary_writer: FileWriter | None = None,
        summary_op: Tensor | None = None,
        feed_dict: FeedDict | None = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("Summaries need a log_dir or a summary_writer.")
        self._log_dir, self._writer, self._given, self._feeds = log_dir, summary_writer, summary_op, feed_dict

    def begin(self) -> None:
        self._summary = tf.summary.merge_all() if self._given is None else self._given
        self._step = tf.train.get_or_create_global_step()

    def end(self, session: Session) -> None:
        writer = self._writer or (self._log_dir and tf.summary.FileWriterCache.get(self._log_dir))
        if writer and self._summary is not None:
            writer.add_summary(*session.run([self._summary, self._step], self._feeds))
            writer.flush()


def _evaluate(
    checkpoints: Iterable[str],
    master: str,
    scaffold: Any,
    eval_ops: Any,
    feed_dict: Any,
    final_ops: Any,
    final_ops_feed_dict: Any,
    hooks: Any,
    config: Any,
) -> Any:
    counter = get_or_create_eval_step()
    final = tf.train.FinalOpsHook(final_ops, final_ops_feed_dict)
    hooks = [*(hooks or ()), final]
    if eval_ops is not None:
        count = tf.assign_add(counter, 1)
        eval_ops = [eval_ops, count]
        for hook in hooks:
            if isinstance(hook, StopAfterNEvalsHook):
                hook._set_evals_completed_tensor(count)
    for path in checkpoints:
        creator = tf.train.ChiefSessionCreator(scaffold, master, config, checkpoint_filename_with_path=path)
        with tf.train.MonitoredSession(creator, hooks) as session:
            while eval_ops is not None and not session.should_stop():
                session.run(eval_ops, feed_dict)
    return final.final_ops_values


def evaluate_once(
    checkpoint_path: str,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Nest = None,
    feed_dict: FeedDict | None = None,
    final_ops: Nest = None,
    final_ops_feed_dict: FeedDict | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    config: Message | None = None,
) -> Nest:
    """Restores a checkpoint, runs `eval_ops` until a hook or the input stops it, and gives `final_ops`' values."""
    return _evaluate(
        [checkpoint_path], master, scaffold, eval_ops, feed_dict, final_ops, final_ops_feed_dict, hooks, config
    )


def evaluate_repeatedly(
    checkpoint_dir: str,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Nest = None,
    feed_dict: FeedDict | None = None,
    final_ops: Nest = None,
    final_ops_feed_dict: FeedDict | None = None,
    eval_interval_secs: float = 60,
    hooks: Sequence[SessionRunHook] | None = None,
    config: Message | None = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[..., Any] | None = None,
) -> Nest:
    """`evaluate_once` for each new checkpoint in a folder, until `timeout` or `max_number_of_evaluations`."""
    arriving = tf.train.checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    paths = itertools.islice(arriving, max_number_of_evaluations)
    return _evaluate(paths, master, scaffold, eval_ops, feed_dict, final_ops, final_ops_feed_dict, hooks, config)


def _from_slim(given: dict[str, Any]) -> dict[str, Any]:
    """Translates the arguments that slim's two functions share."""
    summary = tf.summary.merge_all() if given["summary_op"] is USE_DEFAULT else given["summary_op"]
    hooks = [StopAfterNEvalsHook(given["num_evals"]), *(given["hooks"] or ())]
    if summary is not None:
        hooks.insert(1, SummaryAtEndHook(given["logdir"], None, summary, given["summary_op_feed_dict"]))
    restored = given["variables_to_restore"]
    saver = None if restored is None else tf.train.Saver(restored)
    return {
        "master": given["master"],
        "scaffold": tf.train.Scaffold(
            given["initial_op"], given["initial_op_feed_dict"], given.get("init_fn"), saver=saver
        ),
        "eval_ops": given["eval_op"],
        "feed_dict": given["eval_op_feed_dict"],
        "final_ops": given["final_op"],
        "final_ops_feed_dict": given["final_op_feed_dict"],
        "hooks": hooks,
        "config": given["session_config"],
    }


def slim_evaluate_once(
    master: str,
    checkpoint_path: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Nest = None,
    initial_op_feed_dict: FeedDict | None = None,
    eval_op: Nest = None,
    eval_op_feed_dict: FeedDict | None = None,
    final_op: Nest = None,
    final_op_feed_dict: FeedDict | None = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: FeedDict | None = None,
    variables_to_restore: Nest = None,
    session_config: Message | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
) -> Nest:
    """Restores a checkpoint, runs `eval_op` `num_evals` times, writes summaries, and gives the value of `final_op`."""
    return evaluate_once(checkpoint_path, **_from_slim(locals()))


def evaluation_loop(
    master: str,
    checkpoint_dir: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Nest = None,
    initial_op_feed_dict: FeedDict | None = None,
    init_fn: Callable[..., Any] | None = None,
    eval_op: Nest = None,
    eval_op_feed_dict: FeedDict | None = None,
    final_op: Nest = None,
    final_op_feed_dict: FeedDict | None = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: FeedDict | None = None,
    variables_to_restore: Nest = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Message | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[..., Any] | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
) -> Nest:
    """slim's `evaluate_once` for each new checkpoint in a folder, until `timeout` or `max_number_of_evaluations`."""
    return evaluate_repeatedly(
        checkpoint_dir,
        eval_interval_secs=eval_interval_secs,
        max_number_of_evaluations=max_number_of_evaluations,
        timeout=timeout,
        timeout_fn=timeout_fn,
        **_from_slim(locals()),
    )
