# Written by `python tools/write_stubs.py`.
from stillflow.api import public as _api_public
from stillflow.api.saving.management import wait_for_new_checkpoint as wait_for_new_checkpoint
from stillflow.contrib.bucketing import bucket_by_sequence_length as bucket_by_sequence_length, bucket as bucket
from stillflow.contrib.hparams import HParams as HParams, parse_values as parse_values
from stillflow.contrib.slim import training as _contrib_slim_training
from stillflow.contrib.slim.evaluation_loops import (StopAfterNEvalsHook as StopAfterNEvalsHook,
    SummaryAtEndHook as SummaryAtEndHook, evaluate_once as evaluate_once, evaluate_repeatedly as evaluate_repeatedly,
    get_or_create_eval_step as get_or_create_eval_step)
from stillflow.contrib.slim.gradient_edits import (add_gradients_summaries as add_gradients_summaries,
    clip_gradient_norms_fn as clip_gradient_norms_fn, clip_gradient_norms as clip_gradient_norms,
    multiply_gradients as multiply_gradients)
from stillflow.contrib.slim.train_ops import create_train_op as create_train_op
from typing import Any
def __getattr__(name: str) -> Any: ...
checkpoints_iterator = _api_public.tf.train.checkpoints_iterator
train = _contrib_slim_training.train_monitored
