"""Hooks that watch, feed and stop a training run."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.platform import logs
from stillflow.api.train import global_step
from stillflow.api.train.hook_protocol import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import FeedDict, Nest, Symbolic

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.train.coordinator import Coordinator

_SECONDS_BETWEEN_LOOKS = 0.5


class StepHook(SessionRunHook):
    """A hook that follows the global step. It reads it in a run of its own, which costs next to nothing."""

    def begin(self) -> None:
        self._global_step_tensor = global_step.get_global_step()
        if self._global_step_tensor is None:
            raise RuntimeError(f"{type(self).__name__} needs a global step; call tf.train.get_or_create_global_step().")

    def _step(self, session: Any) -> int:
        return global_step.global_step(session, self._global_step_tensor)


class StopAtStepHook(StepHook):
    """Stops when the global step reaches `last_step`, or has grown by `num_steps` since the session began."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Give either num_steps or last_step, and not both.")
        self._num_steps: Any = num_steps
        self._last_step: Any = last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None:
            self._last_step = self._step(session) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step(run_context.session) >= self._last_step:
            run_context.request_stop()


class GlobalStepWaiterHook(StepHook):
    """Holds runs back until another thread has brought the global step this far."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        while self._wait_until_step > 0 and self._step(run_context.session) < self._wait_until_step:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        self._wait_until_step = 0


def _tensor_named(item: Any) -> Any:
    """A name may leave out the ":0" of an op's only output."""
    found = get_default_graph().as_graph_element(item)
    if not isinstance(item, str) or ":" in item:
        return found
    if len(found.outputs) != 1:
        raise ValueError(f"{item!r} has {len(found.outputs)} outputs; name one, as in '{item}:0'.")
    return found.outputs[0]


class LoggingTensorHook(SessionRunHook):
    """Logs the values of tensors at the level INFO: every so many runs or seconds, and with `at_end` at the end."""

    def __init__(
        self,
        tensors: Nest,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter must be positive, not {every_n_iter}.")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._tensors = dict(sorted(tensors.items())) if isinstance(tensors, dict) else {each: each for each in tensors}
        self._log_at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        if self._timer:
            self._timer.reset()
        self._iter_count = 0
        self._current_tensors = [_tensor_named(each) for each in self._tensors.values()]

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer and self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._current_tensors) if is_due else None

    def _log(self, values: list[Any]) -> None:
        seconds = self._timer and self._timer.update_last_triggered_step(self._iter_count)[0]
        tagged = dict(zip(self._tensors, values))
        with np.printoptions(suppress=True):
            if self._formatter:
                logs.info(self._formatter(tagged))
            else:
                line = ", ".join(f"{tag} = {value!s}" for tag, value in tagged.items())
                logs.info(line if seconds is None else f"{line} ({seconds:.3f} sec)")

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log(run_values.results)
        self._iter_count += 1

    def end(self, session: Session) -> None:
        if self._log_at_end:
            self._log(session.run(self._current_tensors))


class NanLossDuringTrainingError(RuntimeError):
    """What NanTensorHook raises when the loss is NaN."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises NanLossDuringTrainingError when the loss is NaN, or only stops without `fail_on_nan_loss`."""

    def __init__(self, loss_tensor: Symbolic, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            logs.warning("The loss is NaN, so training stops.")
            run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` as the session ends, and keeps the results as `final_ops_values`."""

    def __init__(self, final_ops: Nest, final_ops_feed_dict: FeedDict | None = None) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self.final_ops_values = None

    def end(self, session: Session) -> None:
        if self._final_ops is not None:
            self.final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)


class FeedFnHook(SessionRunHook):
    """Adds the dict that `feed_fn()` gives to the feeds of each run."""

    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
