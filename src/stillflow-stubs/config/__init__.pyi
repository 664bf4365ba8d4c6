# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.configuration import experimental_list_devices as experimental_list_devices
from stillflow.config import experimental as experimental, optimizer as optimizer, threading as threading
from typing import Any
def get_soft_device_placement() -> Any:
    """The hint as it was last set."""
def set_soft_device_placement(enabled: bool) -> None:
    """Remembers the hint."""
