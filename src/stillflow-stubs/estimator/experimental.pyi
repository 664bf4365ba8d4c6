# Written by `python tools/write_stubs.py`.
from stillflow.api.estimator.canned.logits import (dnn_logit_fn_builder as dnn_logit_fn_builder,
    linear_logit_fn_builder as linear_logit_fn_builder)
from stillflow.api.estimator.early_stopping import (make_early_stopping_hook as make_early_stopping_hook,
    stop_if_higher_hook as stop_if_higher_hook, stop_if_lower_hook as stop_if_lower_hook,
    stop_if_no_decrease_hook as stop_if_no_decrease_hook, stop_if_no_increase_hook as stop_if_no_increase_hook)
from stillflow.api.estimator.export.receivers import (build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn)
from stillflow.api.estimator.hooks import (InMemoryEvaluatorHook as InMemoryEvaluatorHook,
    make_stop_at_checkpoint_step_hook as make_stop_at_checkpoint_step_hook)
from stillflow.api.estimator.spec import call_logit_fn as call_logit_fn
from stillflow.contrib import kmeans_estimator as _contrib_kmeans_estimator
KMeans = _contrib_kmeans_estimator.KMeansClustering
