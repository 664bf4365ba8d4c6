# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.configuration import (get_experimental_options as get_experimental_options,
    set_experimental_options as set_experimental_options)
from typing import Any
def get_jit() -> Any:
    """The hint as it was last set."""
def set_jit(enabled: bool) -> None:
    """Remembers the hint."""
