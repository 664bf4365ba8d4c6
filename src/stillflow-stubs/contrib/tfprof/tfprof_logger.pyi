# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.api.profiling.profiler import write_op_log as write_op_log
from typing import Any
def __getattr__(name: str) -> Any: ...
