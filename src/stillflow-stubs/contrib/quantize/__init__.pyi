# Written by `python tools/write_stubs.py`.
from stillflow.contrib.quantize.insertion import (create_eval_graph as create_eval_graph,
    create_training_graph as create_training_graph, experimental_create_eval_graph as experimental_create_eval_graph,
    experimental_create_training_graph as experimental_create_training_graph)
from typing import Any
def __getattr__(name: str) -> Any: ...
python: Any
