# Written by `python tools/write_stubs.py`.
from stillflow.api.profiling.context import ProfileContext as ProfileContext
from stillflow.contrib.tfprof import model_analyzer as model_analyzer, tfprof_logger as tfprof_logger
from typing import Any
def __getattr__(name: str) -> Any: ...
