# Written by `python tools/write_stubs.py`.
from stillflow.contrib.framework import arg_scope as arg_scope
from typing import Any
def __getattr__(name: str) -> Any: ...
