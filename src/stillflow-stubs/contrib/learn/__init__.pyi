# Written by `python tools/write_stubs.py`.
from stillflow.api.platform import modes as _api_platform_modes
from stillflow.contrib.learn import (datasets as datasets, io as io, learn_runner as learn_runner, monitors as monitors,
    preprocessing as preprocessing)
from stillflow.contrib.older_estimators import fitting as _contrib_older_estimators_fitting
from stillflow.contrib.older_estimators.arrays import (infer_real_valued_columns_from_input_fn as infer_real_valued_columns_from_input_fn,
    infer_real_valued_columns_from_input as infer_real_valued_columns_from_input)
from stillflow.contrib.older_estimators.canned import (DNNClassifier as DNNClassifier,
    DNNLinearCombinedClassifier as DNNLinearCombinedClassifier,
    DNNLinearCombinedRegressor as DNNLinearCombinedRegressor, DNNRegressor as DNNRegressor,
    LinearClassifier as LinearClassifier, LinearRegressor as LinearRegressor)
from stillflow.contrib.older_estimators.experiments import Experiment as Experiment
from stillflow.contrib.older_estimators.fitting import Estimator as Estimator, SKCompat as SKCompat
from stillflow.contrib.older_estimators.specs import (InputFnOps as InputFnOps, MetricSpec as MetricSpec,
    ModelFnOps as ModelFnOps, NotFittedError as NotFittedError, PredictionKey as PredictionKey, RunConfig as RunConfig,
    build_parsing_serving_input_fn as build_parsing_serving_input_fn)
from typing import Any
def __getattr__(name: str) -> Any: ...
BaseEstimator = _contrib_older_estimators_fitting.Estimator
ModeKeys = _api_platform_modes.LearnModeKeys
python: Any
