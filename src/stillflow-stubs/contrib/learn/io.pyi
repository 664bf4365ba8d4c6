# Written by `python tools/write_stubs.py`.
from stillflow.contrib.older_estimators.arrays import (numpy_input_fn as numpy_input_fn,
    pandas_input_fn as pandas_input_fn)
from typing import Any
def __getattr__(name: str) -> Any: ...
