"""Training with an evaluation, and exports, after each checkpoint."""

from __future__ import annotations

import os
import time
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

from stillflow.api.estimator.arguments import check_positive, hook_list, instances_of
from stillflow.api.estimator.estimator import Estimator
from stillflow.api.estimator.evaluation import Metrics
from stillflow.api.estimator.export.exporters import Exporter
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.run_config import TaskType
from stillflow.api.estimator.spec import Hooks
from stillflow.api.train.hook_protocol import SecondOrStepTimer
from stillflow.api.train.saving_hooks import CheckpointSaverListener
from stillflow.core.scopes import GraphKeys

_TrainFields = namedtuple("_TrainFields", "input_fn max_steps hooks")
_EvalFields = namedtuple("_EvalFields", "input_fn steps name hooks exporters start_delay_secs throttle_secs")
_LEAST_SECONDS_BETWEEN_LOOKS = 0.2


def _check_input_fn(input_fn: InputFn) -> None:
    if not callable(input_fn):
        raise TypeError(f"input_fn must be a function, not what one returns: {input_fn!r}. Wrap the call in a lambda.")


class TrainSpec(_TrainFields):
    """What to train on, and up to which step."""

    def __new__(cls, input_fn: InputFn, max_steps: int | None = None, hooks: Hooks = None) -> TrainSpec:
        _check_input_fn(input_fn)
        check_positive(max_steps=max_steps)
        return super().__new__(cls, input_fn, max_steps, tuple(hook_list(hooks)))


class EvalSpec(_EvalFields):
    """What to evaluate on, how often at most, and what to export afterwards."""

    def __new__(
        cls,
        input_fn: InputFn,
        steps: int | None = 100,
        name: str | None = None,
        hooks: Hooks = None,
        exporters: Exporter | Iterable[Exporter] | None = None,
        start_delay_secs: float = 120,
        throttle_secs: float = 600,
    ) -> EvalSpec:
        _check_input_fn(input_fn)
        check_positive(steps=steps)
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a string, not {name!r}.")
        if min(start_delay_secs, throttle_secs) < 0:
            raise ValueError("start_delay_secs and throttle_secs must be 0 or more.")
        listed = tuple(instances_of(Exporter, [exporters] if isinstance(exporters, Exporter) else exporters))
        names = [each.name for each in listed]
        if len(set(names)) < len(names) or not all(each and isinstance(each, str) for each in names):
            raise ValueError(f"Each exporter needs a name of its own, for its folder; they have {names}.")
        return super().__new__(
            cls, input_fn, steps, name, tuple(hook_list(hooks)), listed, start_delay_secs, throttle_secs
        )


class _Evaluator(CheckpointSaverListener):
    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._timer = SecondOrStepTimer(every_secs=spec.throttle_secs)
        self._has_trained = self._is_final = False
        self.metrics: Metrics | None = None
        self.exports: list[bytes | None] | None = None

    def _evaluate(self, checkpoint: Any) -> None:
        estimator, spec = self._estimator, self._spec
        self.metrics = metrics = estimator.evaluate(
            input_fn=spec.input_fn, steps=spec.steps, hooks=spec.hooks, checkpoint_path=checkpoint, name=spec.name
        )
        self._is_final = self._max_steps is not None and metrics[GraphKeys.GLOBAL_STEP] >= self._max_steps
        self.exports = [
            exporter.export(
                estimator=estimator,
                export_path=os.path.join(estimator.model_dir, "export", exporter.name),
                checkpoint_path=checkpoint,
                eval_result=metrics,
                is_the_final_export=self._is_final,
            )
            for exporter in spec.exporters
        ]

    def after_save(self, session: Any, global_step_value: int) -> None:
        # The first checkpoint is written before any step.
        if self._has_trained and self._timer.should_trigger_for_step(global_step_value):
            self.end(session, global_step_value)
        self._has_trained = True

    def end(self, session: Any, global_step_value: int) -> None:
        if global_step_value != self._timer.last_triggered_step():
            self._timer.update_last_triggered_step(global_step_value)
            self._evaluate(self._estimator.latest_checkpoint())

    def follow_trainer(self) -> None:
        """Evaluates the checkpoints that another process writes, up to the last."""
        seen, next_look = None, time.monotonic() + self._spec.start_delay_secs
        while not self._is_final:
            time.sleep(max(next_look - time.monotonic(), 0))
            next_look = time.monotonic() + max(self._spec.throttle_secs, _LEAST_SECONDS_BETWEEN_LOOKS)
            if (newest := self._estimator.latest_checkpoint()) not in (None, seen):
                self._evaluate(seen := newest)


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[Metrics | None, list[bytes | None] | None]:
    """Trains, evaluates after checkpoints and at the end, and gives the last metrics and exports."""
    for given, kind in ((estimator, Estimator), (train_spec, TrainSpec), (eval_spec, EvalSpec)):
        if not isinstance(given, kind):
            raise TypeError(f"train_and_evaluate needs a tf.estimator.{kind.__name__}, not {given!r}.")
    evaluator, task = _Evaluator(estimator, eval_spec, train_spec.max_steps), estimator.config.task_type
    if task == TaskType.EVALUATOR:
        evaluator.follow_trainer()
    else:
        # A chief leaves evaluation to a process of its own.
        estimator.train(
            input_fn=train_spec.input_fn,
            hooks=list(train_spec.hooks),
            max_steps=train_spec.max_steps,
            saving_listeners=[] if task == TaskType.CHIEF else [evaluator],
        )
    return evaluator.metrics, evaluator.exports
