# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.configuration import (get_memory_growth as get_memory_growth,
    get_visible_devices as get_visible_devices, list_logical_devices as list_logical_devices,
    set_visible_devices as set_visible_devices)
from stillflow.api.platform.hardware import (list_physical_devices as list_physical_devices,
    set_memory_growth as set_memory_growth)
