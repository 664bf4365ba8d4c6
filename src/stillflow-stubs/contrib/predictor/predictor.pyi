# Written by `python tools/write_stubs.py`.
from stillflow.contrib.predictors import Predictor as Predictor
from typing import Any
def __getattr__(name: str) -> Any: ...
