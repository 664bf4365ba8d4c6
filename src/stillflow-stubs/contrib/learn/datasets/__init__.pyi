# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.contrib.learn.datasets import base as base, mnist as mnist
from typing import Any
def __getattr__(name: str) -> Any: ...
