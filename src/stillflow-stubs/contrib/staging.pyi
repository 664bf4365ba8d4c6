# Written by `python tools/write_stubs.py`.
from stillflow.api.io.queues import StagingArea as StagingArea
from typing import Any
def __getattr__(name: str) -> Any: ...
