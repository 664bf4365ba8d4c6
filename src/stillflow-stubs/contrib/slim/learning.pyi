# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim import gradient_edits as _contrib_slim_gradient_edits, train_ops as _contrib_slim_train_ops
from stillflow.contrib.slim.gradient_edits import (clip_gradient_norms as clip_gradient_norms,
    multiply_gradients as multiply_gradients)
from stillflow.contrib.slim.training import train_step as train_step, train as train
from typing import Any
def __getattr__(name: str) -> Any: ...
add_gradients_summaries = _contrib_slim_gradient_edits.add_grouped_gradients_summaries
create_train_op = _contrib_slim_train_ops.create_slim_train_op
