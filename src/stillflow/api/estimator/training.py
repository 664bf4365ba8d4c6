"""The hooks and the loop that train one graph."""

from __future__ import annotations

import logging
from typing import Any

from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec
from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.api.train.saving_hooks import CheckpointSaverHook, CheckpointSaverListener
from stillflow.core.scopes import GraphKeys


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
    if all(each.op.name != "loss" for each in tf.get_collection(GraphKeys.SUMMARIES)):
        tf.summary.scalar("loss", spec.loss)
    tf.add_to_collection(GraphKeys.LOSSES, spec.loss)
    _provide_saver(spec, config)
    hooks = [*hooks, tf.train.NanTensorHook(spec.loss)]
    if config.log_step_count_steps is not None and logs.get_logger().isEnabledFor(logging.INFO):
        shown = {"loss": spec.loss, "step": tf.train.get_global_step()}
        hooks.append(tf.train.LoggingTensorHook(shown, config.log_step_count_steps))
    hooks += spec.training_hooks
    loss = None
    with tf.train.MonitoredTrainingSession(
        config.master,
        checkpoint_dir=config.model_dir,
        scaffold=spec.scaffold,
        hooks=hooks,
        chief_only_hooks=_chief_hooks(spec, config, hooks, listeners),
        save_checkpoint_secs=0,
        save_summaries_steps=config.save_summary_steps,
        config=config.session_config,
        log_step_count_steps=config.log_step_count_steps,
    ) as session:
        while not session.should_stop():
            _, loss = session.run([spec.train_op, spec.loss])
    if loss is None:
        logs.warning("Training took no step, since the input function gave no batch.")
    return loss
