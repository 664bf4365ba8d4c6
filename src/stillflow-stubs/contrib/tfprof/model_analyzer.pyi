# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.api.profiling.context import ProfileContext as ProfileContext
from stillflow.api.profiling.options import (FLOAT_OPS_OPTIONS as FLOAT_OPS_OPTIONS,
    PRINT_ALL_TIMING_MEMORY as PRINT_ALL_TIMING_MEMORY,
    TRAINABLE_VARS_PARAMS_STAT_OPTIONS as TRAINABLE_VARS_PARAMS_STAT_OPTIONS)
from stillflow.api.profiling.profiler import (ALL_ADVICE as ALL_ADVICE, Profiler as Profiler,
    print_model_analysis as print_model_analysis)
from typing import Any
def __getattr__(name: str) -> Any: ...
