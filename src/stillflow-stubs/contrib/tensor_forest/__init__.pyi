# Written by `python tools/write_stubs.py`.
from stillflow.contrib.tensor_forest import tensor_forest as tensor_forest
from typing import Any
def __getattr__(name: str) -> Any: ...
