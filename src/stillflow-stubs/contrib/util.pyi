# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.tensor_util import make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto
from stillflow.ops import known_values as _ops_known_values
from typing import Any
def __getattr__(name: str) -> Any: ...
constant_value = _ops_known_values.get_static_value
