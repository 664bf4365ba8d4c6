# Written by `python tools/write_stubs.py`.
from stillflow.contrib.predictor.saved_model_predictor import reader as reader
from stillflow.contrib.predictors import SavedModelPredictor as SavedModelPredictor
from typing import Any
def __getattr__(name: str) -> Any: ...
DEFAULT_TAGS: str
