# Written by `python tools/write_stubs.py`.
from stillflow.api.estimator.tpu import (InputPipelineConfig as InputPipelineConfig, RunConfig as RunConfig,
    TPUConfig as TPUConfig, TPUEstimatorSpec as TPUEstimatorSpec, TPUEstimator as TPUEstimator)
from stillflow.contrib.estimator_wrappers import CrossShardOptimizer as CrossShardOptimizer
from typing import Any
def __getattr__(name: str) -> Any: ...
python: Any
