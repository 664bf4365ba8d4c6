# Written by `python tools/write_stubs.py`.
from stillflow.api.nn.classification import nth_element as nth_element
from stillflow.api.nn.transposed import conv1d_transpose as conv1d_transpose
from typing import Any
def __getattr__(name: str) -> Any: ...
