# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.providers import prefetch_queue as prefetch_queue
from typing import Any
def __getattr__(name: str) -> Any: ...
