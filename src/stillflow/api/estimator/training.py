"""The hooks and the loop that train one graph."""

from __future__ import annotations

import logging
from typing import Any

from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from stillflow.api.train.hooks import LoggingTensorHook
from stillflow.api.train.saving_hooks import CheckpointSaverHook, CheckpointSaverListener, SummarySaverHook
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.formats import protos

# Each set of fetches is planned, warmed up and compiled by itself, with memory of its own. So the two hooks below
# fetch the loss in every step, rather than something else now and then.


class _LossLoggingHook(LoggingTensorHook):
    def __init__(self, loss: Tensor, period: int) -> None:
        super().__init__({"loss": loss, "step": tf.train.get_global_step()}, period)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._is_due = super().before_run(run_context) is not None
        return SessionRunArgs(self._tensors["loss"])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        shown = [run_values.results, run_context.session.run(self._tensors["step"])] if self._is_due else None
        super().after_run(run_context, run_values._replace(results=shown))


class _SummaryHook(SummarySaverHook):
    """Where the loss is the only summary, it makes that summary itself."""

    def __init__(self, spec: EstimatorSpec, config: RunConfig, loss_summary: Tensor | None) -> None:
        super().__init__(config.save_summary_steps, output_dir=config.model_dir, scaffold=spec.scaffold)
        self._loss, self._loss_summary = spec.loss, loss_summary
        self._tag = None if loss_summary is None else loss_summary.op.name

    def after_create_session(self, session: Any, coord: Any) -> None:
        merged = self._scaffold.summary_op
        self._is_alone = isinstance(merged, Tensor) and list(merged.op.inputs) == [self._loss_summary]

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._request = super().before_run(run_context)
        return SessionRunArgs(self._loss) if self._is_alone else self._request

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._is_alone:
            made = self._request and [
                protos.Summary(value=[{"tag": self._tag, "simple_value": float(run_values.results)}])
            ]
            run_values = run_values._replace(results=made)
        super().after_run(run_context, run_values)


def _provide_saver(spec: EstimatorSpec, config: RunConfig) -> None:
    if spec.scaffold.saver is None and not tf.get_collection(GraphKeys.SAVERS):
        # Hooks may still add variables, so the ops are built when the graph is closed.
        saver = tf.train.Saver(
            sharded=True,
            max_to_keep=config.keep_checkpoint_max,
            keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
            defer_build=True,
            save_relative_paths=True,
        )
        tf.add_to_collection(GraphKeys.SAVERS, saver)


def _chief_hooks(
    spec: EstimatorSpec, config: RunConfig, hooks: list[SessionRunHook], listeners: list[CheckpointSaverListener]
) -> list[SessionRunHook]:
    """The model's own, after one that saves checkpoints unless the program has brought that."""
    chief = list(spec.training_chief_hooks)
    saving = next((hook for hook in hooks + chief if isinstance(hook, CheckpointSaverHook)), None)
    if saving is None and (config.save_checkpoints_secs or config.save_checkpoints_steps):
        period = config.save_checkpoints_secs, config.save_checkpoints_steps
        chief.insert(0, saving := CheckpointSaverHook(config.model_dir, *period, scaffold=spec.scaffold))
    if saving is not None:
        saving._listeners += [each for each in listeners if each not in saving._listeners]
    elif listeners:
        raise ValueError("saving_listeners need checkpoints; set save_checkpoints_steps or _secs in the RunConfig.")
    return chief


def run_training(
    spec: EstimatorSpec, config: RunConfig, hooks: list[SessionRunHook], listeners: list[CheckpointSaverListener]
) -> Any:
    """Runs the train op until a hook or the input stops it, and gives the last loss."""
    has_own = any(each.op.name == "loss" for each in tf.get_collection(GraphKeys.SUMMARIES))
    loss_summary = None if has_own else tf.summary.scalar("loss", spec.loss)
    summarizing = [_SummaryHook(spec, config, loss_summary)] if config.save_summary_steps else []
    tf.add_to_collection(GraphKeys.LOSSES, spec.loss)
    _provide_saver(spec, config)
    hooks = [*hooks, tf.train.NanTensorHook(spec.loss)]
    if config.log_step_count_steps is not None and logs.get_logger().isEnabledFor(logging.INFO):
        hooks.append(_LossLoggingHook(spec.loss, config.log_step_count_steps))
    hooks += spec.training_hooks
    loss = None
    with tf.train.MonitoredTrainingSession(
        config.master,
        checkpoint_dir=config.model_dir,
        scaffold=spec.scaffold,
        hooks=hooks,
        chief_only_hooks=_chief_hooks(spec, config, hooks, listeners) + summarizing,
        save_checkpoint_secs=0,
        save_summaries_steps=0,
        config=config.session_config,
        log_step_count_steps=config.log_step_count_steps,
    ) as session:
        while not session.should_stop():
            _, loss = session.run([spec.train_op, spec.loss])
    if loss is None:
        logs.warning("Training took no step, since the input function gave no batch.")
    return loss
