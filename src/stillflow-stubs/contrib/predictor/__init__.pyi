# Written by `python tools/write_stubs.py`.
from stillflow.contrib import predictors as _contrib_predictors
from stillflow.contrib.predictor import (core_estimator_predictor as core_estimator_predictor, predictor as predictor,
    saved_model_predictor as saved_model_predictor)
from typing import Any
def __getattr__(name: str) -> Any: ...
from_estimator = _contrib_predictors.CoreEstimatorPredictor
from_saved_model = _contrib_predictors.SavedModelPredictor
