# Written by `python tools/write_stubs.py`.
from stillflow.contrib.forest.graphs import ForestHParams as ForestHParams, RandomForestGraphs as RandomForestGraphs
from typing import Any
def __getattr__(name: str) -> Any: ...
