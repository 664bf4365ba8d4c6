# Written by `python tools/write_stubs.py`.
from stillflow.api.estimator import estimator as _api_estimator_estimator
from stillflow.api.estimator.canned.estimators import (DNNEstimator as DNNEstimator,
    DNNLinearCombinedEstimator as DNNLinearCombinedEstimator, LinearEstimator as LinearEstimator)
from stillflow.api.estimator.canned.logits import (dnn_logit_fn_builder as dnn_logit_fn_builder,
    linear_logit_fn_builder as linear_logit_fn_builder)
from stillflow.api.estimator.early_stopping import (make_early_stopping_hook as make_early_stopping_hook,
    stop_if_higher_hook as stop_if_higher_hook, stop_if_lower_hook as stop_if_lower_hook,
    stop_if_no_decrease_hook as stop_if_no_decrease_hook, stop_if_no_increase_hook as stop_if_no_increase_hook)
from stillflow.api.estimator.evaluation import read_eval_metrics as read_eval_metrics
from stillflow.api.estimator.export.receivers import (build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn,
    build_supervised_input_receiver_fn_from_input_fn as build_supervised_input_receiver_fn_from_input_fn)
from stillflow.api.estimator.extenders import add_metrics as add_metrics, forward_features as forward_features
from stillflow.api.estimator.heads import multiple as _api_estimator_heads_multiple
from stillflow.api.estimator.heads.factories import (binary_classification_head as binary_classification_head,
    logistic_regression_head as logistic_regression_head, multi_class_head as multi_class_head,
    multi_label_head as multi_label_head, poisson_regression_head as poisson_regression_head,
    regression_head as regression_head)
from stillflow.api.estimator.hooks import InMemoryEvaluatorHook as InMemoryEvaluatorHook
from stillflow.api.estimator.spec import call_logit_fn as call_logit_fn
from stillflow.contrib.estimator_wrappers import (TowerOptimizer as TowerOptimizer,
    clip_gradients_by_norm as clip_gradients_by_norm, export_saved_model_for_mode as export_saved_model_for_mode,
    replicate_model_fn as replicate_model_fn)
from typing import Any
def __getattr__(name: str) -> Any: ...
export_all_saved_models = _api_estimator_estimator.Estimator.experimental_export_all_saved_models
multi_head = _api_estimator_heads_multiple.MultiHead
