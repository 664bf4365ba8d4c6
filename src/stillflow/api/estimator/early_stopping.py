"""Hooks that end training according to the metrics that evaluations have recorded."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.api.estimator.estimator import Estimator
from stillflow.api.estimator.evaluation import read_eval_metrics
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SecondOrStepTimer, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.api.train.hooks import StepHook

History = Iterator[tuple[int, float]]
Comparison = Callable[[float, float], bool]


class _EarlyStoppingHook(StepHook):
    def __init__(self, should_stop: Callable[[], bool], timer: SecondOrStepTimer) -> None:
        self._should_stop, self._timer = should_stop, timer

    def begin(self) -> None:
        super().begin()
        self._timer.reset()
        # 1.15 expects this flag in the checkpoints of a run with such a hook.
        with tf.variable_scope("signal_early_stopping", reuse=tf.AUTO_REUSE):
            flag = tf.get_variable("STOP", [], tf.bool, tf.constant_initializer(False), trainable=False)
        self._raise_flag = tf.assign(flag, True)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            self._timer.update_last_triggered_step(step)
            if self._should_stop():
                logs.info("Stopping early, at step %d.", step)
                run_context.session.run(self._raise_flag)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that asks `should_stop_fn` now and then. To count in steps, pass `run_every_secs=None` too."""
    if not isinstance(estimator, Estimator) or not callable(should_stop_fn):
        raise TypeError(f"Early stopping needs an Estimator and a function, not {estimator!r} and {should_stop_fn!r}.")
    return _EarlyStoppingHook(should_stop_fn, SecondOrStepTimer(run_every_secs, run_every_steps))


def _watching(
    verdict: Callable[[History], bool],
    estimator: Estimator,
    metric: str,
    folder: str | None,
    first_step: int,
    *period: Any,
) -> SessionRunHook:
    def history() -> History:
        for step, metrics in read_eval_metrics(folder or estimator.eval_dir()).items():
            if metric not in metrics:
                raise KeyError(f"The evaluation at step {step} has no metric {metric!r}, only {sorted(metrics)}.")
            if step >= first_step:
                yield step, metrics[metric]

    return make_early_stopping_hook(estimator, lambda: verdict(history()), *period)


def _crosses(beats: Comparison, threshold: float) -> Callable[[History], bool]:
    return lambda history: any(beats(value, threshold) for _, value in history)


def _stalls(beats: Comparison, patience: int) -> Callable[[History], bool]:
    def verdict(history: History) -> bool:
        record = None
        for step, value in history:
            if record is None or beats(value, record[1]):
                record = step, value
            if step - record[0] >= patience:
                return True
        return False

    return verdict


def stop_if_higher_hook(
    estimator: Estimator,
    metric_name: str,
    threshold: float,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once an evaluation's metric is above the threshold."""
    verdict = _crosses(operator.gt, threshold)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)


def stop_if_lower_hook(
    estimator: Estimator,
    metric_name: str,
    threshold: float,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once an evaluation's metric is below the threshold."""
    verdict = _crosses(operator.lt, threshold)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once the metric's highest value is so many steps old."""
    verdict = _stalls(operator.gt, max_steps_without_increase)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once the metric's lowest value is so many steps old."""
    verdict = _stalls(operator.lt, max_steps_without_decrease)
    return _watching(verdict, estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps)
