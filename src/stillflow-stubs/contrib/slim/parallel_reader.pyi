# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.providers import (ParallelReader as ParallelReader, get_data_files as get_data_files,
    parallel_read as parallel_read, single_pass_read as single_pass_read)
from typing import Any
def __getattr__(name: str) -> Any: ...
