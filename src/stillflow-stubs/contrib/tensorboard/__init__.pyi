# Written by `python tools/write_stubs.py`.
from stillflow.contrib.tensorboard import plugins as plugins
from typing import Any
def __getattr__(name: str) -> Any: ...
