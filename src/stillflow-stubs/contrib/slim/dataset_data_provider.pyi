# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.providers import DatasetDataProvider as DatasetDataProvider
from typing import Any
def __getattr__(name: str) -> Any: ...
