"""Hooks that know the Estimator which they serve."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from stillflow.api.data.saving import SaveableIterator
from stillflow.api.estimator import evaluation
from stillflow.api.estimator.arguments import check_positive, hook_list
from stillflow.api.estimator.estimator import Estimator
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.estimator.spec import Hooks, ModeKeys
from stillflow.api.public import tf
from stillflow.api.session.session import Session
from stillflow.api.train.hook_protocol import SecondOrStepTimer, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.api.train.hooks import StepHook

if TYPE_CHECKING:
    from stillflow.api.train.coordinator import Coordinator


class InMemoryEvaluatorHook(SessionRunHook):
    """Evaluates the weights under training, without a checkpoint: first, last, and every so many steps."""

    def __init__(
        self,
        estimator: Estimator,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        name: str | None = None,
        every_n_iter: int = 100,
    ) -> None:
        check_positive(steps=steps, every_n_iter=every_n_iter or 0)
        self._estimator, self._input_fn, self._steps = estimator, input_fn, steps
        self._hooks, self._name, self._period = hook_list(hooks), name, every_n_iter

    def begin(self) -> None:
        self._runs, self._graph = 0, tf.Graph()
        with self._graph.as_default():
            spec, input_hooks = self._estimator._build(self._input_fn, ModeKeys.EVAL, None)
            self._evaluation = evaluation.Evaluation.of(spec, input_hooks + self._hooks)
            self._copies = tf.global_variables()
        if spec.scaffold.saver or spec.scaffold.init_fn:
            raise ValueError("InMemoryEvaluatorHook copies variables itself; drop the scaffold's saver and init_fn.")

    def _evaluate(self, session: Session) -> None:
        trained = {each.name: each for each in session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)}
        values = session.run({copy: trained[copy.name] for copy in self._copies if copy.name in trained})

        def load(_: Any, target: Session) -> None:
            for copy, value in values.items():
                copy.load(value, target)

        scaffold = tf.train.Scaffold(init_fn=load, copy_from_scaffold=self._evaluation.scaffold)
        config = self._estimator.config
        with self._graph.as_default():
            built = self._evaluation._replace(scaffold=scaffold)
            metrics = built.run(self._steps, None, config.evaluation_master, config.session_config)
        evaluation.record(self._estimator.eval_dir(self._name), metrics, None)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._evaluate(session)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._runs += 1
        if not self._runs % self._period:
            self._evaluate(run_context.session)

    def end(self, session: Session) -> None:
        self._evaluate(session)


def make_stop_at_checkpoint_step_hook(
    estimator: Estimator, last_step: int, wait_after_file_check_secs: float = 30
) -> SessionRunHook:
    """Stops at `last_step`. Every trainer here writes its own checkpoints, so none waits for another's."""
    return tf.train.StopAtStepHook(last_step=last_step)


class CheckpointInputPipelineHook(StepHook):
    """Saves the position of every iterator as often as the Estimator saves its weights, and resumes from it."""

    _STATE_FILE = "checkpoint_input"

    def __init__(self, estimator: Estimator) -> None:
        config, self._folder = estimator.config, estimator.model_dir
        self._timer = SecondOrStepTimer(config.save_checkpoints_secs, config.save_checkpoints_steps)

    def begin(self) -> None:
        super().begin()
        self._saver = tf.train.Saver([SaveableIterator(handle) for handle in tf.get_collection("iterators")])
        self._has_resumed = False

    def _save(self, session: Session) -> None:
        self._timer.update_last_triggered_step(step := self._step(session))
        prefix = os.path.join(self._folder, "input.ckpt")
        self._saver.save(session, prefix, step, self._STATE_FILE, write_meta_graph=False)

    def before_run(self, run_context: SessionRunContext) -> None:
        # Only by now have all hooks initialized their iterators.
        if self._has_resumed:
            return
        self._has_resumed = True
        if state := tf.train.get_checkpoint_state(self._folder, self._STATE_FILE):
            self._saver.restore(run_context.session, state.model_checkpoint_path)
            self._saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
            self._timer.update_last_triggered_step(self._step(run_context.session))
        else:
            self._save(run_context.session)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(self._step(run_context.session)):
            self._save(run_context.session)

    def end(self, session: Session) -> None:
        if self._has_resumed and self._step(session) != self._timer.last_triggered_step():
            self._save(session)
