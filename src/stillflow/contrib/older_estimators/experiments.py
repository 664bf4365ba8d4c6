"""`Experiment`, `learn_runner` and `ValidationMonitor`: training with evaluations, for either kind of Estimator."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.spec import Hooks
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunContext, SessionRunValues
from stillflow.api.train.hooks import StepHook
from stillflow.contrib.older_estimators.fitting import Metrics, with_estimator


def _given(**arguments: Any) -> dict[str, Any]:
    """Only the older Estimator knows all of them."""
    return {name: value for name, value in arguments.items() if value is not None}


class ValidationMonitor(StepHook):
    """Every so many steps, evaluates the newest checkpoint if it is new. It may stop training that no longer helps."""

    def __init__(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        eval_steps: int | None = None,
        every_n_steps: int = 100,
        metrics: Metrics = None,
        hooks: Hooks = None,
        early_stopping_rounds: int | None = None,
        early_stopping_metric: str = "loss",
        early_stopping_metric_minimize: bool = True,
        name: str | None = None,
        check_interval_secs: float | None = 5,
    ) -> None:
        if x is None and input_fn is None:
            raise ValueError("A ValidationMonitor needs x or an input_fn.")
        self._arguments = _given(
            x=x,
            y=y,
            input_fn=input_fn,
            batch_size=batch_size,
            steps=eval_steps,
            metrics=metrics,
            hooks=hooks,
            name=name,
        )
        self._period, self._pause, self._patience = every_n_steps, check_interval_secs or 0, early_stopping_rounds
        self._metric, self._sign = early_stopping_metric, 1 if early_stopping_metric_minimize else -1
        self.early_stopped, self._next_step, self._next_time = False, every_n_steps, 0.0
        self.best_step: Any = None
        self.best_value: Any = None
        self.best_metrics: Any = None
        self._seen: str | None = None

    def set_estimator(self, estimator: Any) -> None:
        """Called by `fit` with the Estimator to evaluate."""
        self._estimator = estimator

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if (step := self._step(run_context.session)) < self._next_step:
            return
        self._next_step = step + self._period
        if time.monotonic() >= self._next_time:
            self._next_time = time.monotonic() + self._pause
            if (newest := tf.train.latest_checkpoint(self._estimator.model_dir)) not in (None, self._seen):
                self._seen = newest
                self._judge(step, self._estimator.evaluate(**self._arguments))
        if self.early_stopped:
            run_context.request_stop()

    def _judge(self, step: int, metrics: dict[str, Any]) -> None:
        logs.info("Validation (step %d): %s", step, ", ".join(f"{key} = {value!s}" for key, value in metrics.items()))
        if self._patience is None:
            return
        if self._metric not in metrics:
            raise ValueError(f"early_stopping_metric is {self._metric!r}, but the metrics are {sorted(metrics)}.")
        if self.best_value is None or self._sign * metrics[self._metric] < self._sign * self.best_value:
            self.best_step, self.best_value, self.best_metrics = step, metrics[self._metric], metrics
        self.early_stopped = step - self.best_step >= self._patience


class Experiment:
    """An Estimator with its inputs and its numbers of steps. Its public methods are the schedules that can be run."""

    def __init__(
        self,
        estimator: Any,
        train_input_fn: InputFn,
        eval_input_fn: InputFn,
        eval_metrics: Metrics = None,
        train_steps: int | None = None,
        eval_steps: int | None = 100,
        train_monitors: Hooks = None,
        eval_hooks: Hooks = None,
        local_eval_frequency: int | None = None,
        eval_delay_secs: float = 120,
        continuous_eval_throttle_secs: float = 60,
        min_eval_frequency: int | None = None,
        delay_workers_by_global_step: bool = False,
        export_strategies: None = None,
        train_steps_per_iteration: int | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        if export_strategies:
            raise NotImplementedError("Export strategies are not supported; call export_savedmodel after the run.")
        self.estimator, self.train_steps, self.eval_steps = estimator, train_steps, eval_steps
        self._train_input_fn, self._train_monitors = train_input_fn, list(train_monitors or ())
        self._evaluation = _given(input_fn=eval_input_fn, metrics=eval_metrics, hooks=eval_hooks)
        self._eval_period = 1 if min_eval_frequency is None else min_eval_frequency
        self._local_eval_period, self._check_interval_secs = local_eval_frequency, check_interval_secs
        self._eval_delay_secs, self._throttle_secs = eval_delay_secs, continuous_eval_throttle_secs
        self._steps_per_round = train_steps_per_iteration or (max(train_steps // 10, 1) if train_steps else 1000)

    def extend_train_hooks(self, additional_hooks: Hooks) -> None:
        """Adds hooks to training."""
        self._train_monitors += additional_hooks or ()

    def _train(self, *hooks: Any, **limit: int | None) -> Any:
        listed = with_estimator([*self._train_monitors, *hooks], self.estimator)
        if hasattr(self.estimator, "fit"):
            return self.estimator.fit(input_fn=self._train_input_fn, monitors=listed, **limit)
        return self.estimator.train(self._train_input_fn, listed, **limit)

    def _evaluate(self, **options: Any) -> dict[str, Any]:
        return self.estimator.evaluate(**{"steps": self.eval_steps, **self._evaluation, **options})

    def _is_done(self, metrics: dict[str, Any] | None) -> bool:
        return bool(metrics and self.train_steps and metrics["global_step"] >= self.train_steps)

    def train(self, delay_secs: float | None = None) -> Any:
        """Trains up to `train_steps`."""
        time.sleep(delay_secs or 0)
        return self._train(max_steps=self.train_steps)

    def evaluate(self, delay_secs: float | None = None, name: str | None = None) -> dict[str, Any]:
        """Evaluates once, after a delay."""
        time.sleep(self._eval_delay_secs if delay_secs is None else delay_secs)
        return self._evaluate(name=name or "one_pass")

    def _train_with_validation(self, period: int | None) -> tuple[dict[str, Any], list[bytes]]:
        options = {"eval_steps": self.eval_steps, "check_interval_secs": self._check_interval_secs, **self._evaluation}
        self._train(*[ValidationMonitor(every_n_steps=period, **options)] if period else (), max_steps=self.train_steps)
        return self._evaluate(), []

    def train_and_evaluate(self) -> tuple[dict[str, Any], list[bytes]]:
        """Trains, evaluates new checkpoints on the way, and gives the last metrics and an empty list of exports."""
        return self._train_with_validation(self._eval_period)

    def local_run(self) -> tuple[dict[str, Any], list[bytes]]:
        """The same, every `local_eval_frequency` steps."""
        return self._train_with_validation(self._local_eval_period)

    def continuous_train_and_eval(
        self, continuous_eval_predicate_fn: Callable[[Any], bool] | None = None
    ) -> tuple[dict[str, Any] | None, list[bytes]]:
        """Trains and evaluates by turns, up to `train_steps` or until the predicate rejects the metrics."""
        metrics, goes_on = None, continuous_eval_predicate_fn or (lambda metrics: True)
        while goes_on(metrics) and not self._is_done(metrics):
            self._train(steps=self._steps_per_round)
            metrics = self._evaluate(name="one_pass")
        return metrics, []

    def continuous_eval(self, delay_secs: float | None = None, throttle_delay_secs: float | None = None) -> None:
        """Evaluates the checkpoints that another process writes, up to `train_steps`."""
        metrics, seen, wait = None, None, self._eval_delay_secs if delay_secs is None else delay_secs
        while not self._is_done(metrics):
            time.sleep(wait)
            wait = self._throttle_secs if throttle_delay_secs is None else throttle_delay_secs
            if (newest := tf.train.latest_checkpoint(self.estimator.model_dir)) not in (None, seen):
                metrics, seen = self._evaluate(name="continuous", checkpoint_path=newest), newest

    def test(self) -> dict[str, Any]:
        """One step of training and one of evaluation."""
        self._train(steps=1)
        return self._evaluate(steps=1, name="one_pass")


def run(
    experiment_fn: Callable[..., Experiment],
    output_dir: str | None = None,
    schedule: str | None = None,
    run_config: Any = None,
    hparams: Any = None,
) -> Any:
    """Makes an Experiment from a folder, or from a configuration and hyperparameters, and runs one of its schedules."""
    if (output_dir is None) == (run_config is None):
        raise ValueError("Give either output_dir or run_config, and not both.")
    experiment = experiment_fn(output_dir=output_dir) if run_config is None else experiment_fn(run_config, hparams)
    if not callable(method := getattr(experiment, schedule or "train_and_evaluate", None)):
        raise ValueError(
            f"An Experiment has no schedule {schedule!r}; try 'train_and_evaluate', 'train' or 'evaluate'."
        )
    return method()
