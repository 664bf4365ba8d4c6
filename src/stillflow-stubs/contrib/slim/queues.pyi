# Written by `python tools/write_stubs.py`.
from typing import Any
def __getattr__(name: str) -> Any: ...
def QueueRunners(session: Any) -> Any:
    """Keeps the graph's queues filled inside the block."""
