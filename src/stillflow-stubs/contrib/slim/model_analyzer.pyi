# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.model_sizes import (analyze_ops as analyze_ops, analyze_vars as analyze_vars,
    tensor_description as tensor_description)
from typing import Any
def __getattr__(name: str) -> Any: ...
