# Written by `python tools/write_stubs.py`.
from stillflow.contrib.summary import summary as summary
from typing import Any
def __getattr__(name: str) -> Any: ...
