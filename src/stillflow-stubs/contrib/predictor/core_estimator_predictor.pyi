# Written by `python tools/write_stubs.py`.
from stillflow.contrib.predictors import CoreEstimatorPredictor as CoreEstimatorPredictor
from typing import Any
def __getattr__(name: str) -> Any: ...
