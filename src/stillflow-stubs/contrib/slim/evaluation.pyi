# Written by `python tools/write_stubs.py`.
from stillflow.api import public as _api_public
from stillflow.api.saving.management import wait_for_new_checkpoint as wait_for_new_checkpoint
from stillflow.contrib.slim import evaluation_loops as _contrib_slim_evaluation_loops
from stillflow.contrib.slim.evaluation_loops import evaluation_loop as evaluation_loop
from typing import Any
def __getattr__(name: str) -> Any: ...
checkpoints_iterator = _api_public.tf.train.checkpoints_iterator
evaluate_once = _contrib_slim_evaluation_loops.slim_evaluate_once
