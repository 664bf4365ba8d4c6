# Written by `python tools/write_stubs.py`.
from stillflow.contrib.tensorboard.plugins import projector as projector
from typing import Any
def __getattr__(name: str) -> Any: ...
