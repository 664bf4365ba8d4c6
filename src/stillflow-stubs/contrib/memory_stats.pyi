# Written by `python tools/write_stubs.py`.
from stillflow.contrib.peak_memory import MaxBytesInUse as MaxBytesInUse
from typing import Any
def __getattr__(name: str) -> Any: ...
