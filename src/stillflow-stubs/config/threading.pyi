# Written by `python tools/write_stubs.py`.
from typing import Any
def get_inter_op_parallelism_threads() -> Any:
    """The hint as it was last set."""
def get_intra_op_parallelism_threads() -> Any:
    """The hint as it was last set."""
def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Remembers the hint. A session's own ConfigProto is what limits its threads."""
def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Remembers the hint. A session's own ConfigProto is what limits its threads."""
