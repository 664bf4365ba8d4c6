# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.providers import Dataset as Dataset
from typing import Any
def __getattr__(name: str) -> Any: ...
