# Written by `python tools/write_stubs.py`.
from stillflow.contrib.older_estimators.experiments import run as run
from typing import Any
def __getattr__(name: str) -> Any: ...
