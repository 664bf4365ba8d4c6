"""`tf.config`. Stillflow places ops and shares out threads by itself, so these are hints that are only remembered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stillflow.api.platform import hardware
from stillflow.api.platform.hardware import PhysicalDevice

_hints: dict[str, Any] = {}


class LogicalDevice(NamedTuple):
    """A device that ops can name."""

    name: str
    device_type: str


def _getter(name: str, default: Any) -> Callable[[], Any]:
    def get() -> Any:
        """The hint as it was last set."""
        return _hints.get(name, default)

    return get


def _switch(name: str) -> Callable[[bool], None]:
    def set_to(enabled: bool) -> None:
        """Remembers the hint."""
        _hints[name] = enabled

    return set_to


def _count(name: str) -> Callable[[int], None]:
    def set_to(num_threads: int) -> None:
        """Remembers the hint. A session's own ConfigProto is what limits its threads."""
        _hints[name] = num_threads

    return set_to


get_jit, set_jit = _getter("jit", False), _switch("jit")
get_soft_device_placement, set_soft_device_placement = _getter("soft", False), _switch("soft")
get_log_device_placement, set_log_device_placement = _getter("log", False), _switch("log")
get_inter_op_parallelism_threads, set_inter_op_parallelism_threads = _getter("inter", 0), _count("inter")
get_intra_op_parallelism_threads, set_intra_op_parallelism_threads = _getter("intra", 0), _count("intra")


def get_experimental_options() -> dict[str, Any]:
    """The options for TensorFlow's graph optimizer that were set."""
    return dict(_hints.get("optimizer", {}))


def set_experimental_options(options: dict[str, Any]) -> None:
    """Remembers options for TensorFlow's graph optimizer."""
    _hints["optimizer"] = get_experimental_options() | options


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices of a kind, or all."""
    return [
        LogicalDevice(f"/job:localhost/replica:0/task:0{device.name}", device.device_type)
        for device in hardware.list_local_devices()
        if device_type in (None, device.device_type)
    ]


def experimental_list_devices() -> list[str]:
    """The names of all devices."""
    return [device.name for device in list_logical_devices()]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """Every device is visible."""
    return hardware.list_physical_devices(device_type)


def set_visible_devices(devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None) -> None:
    """Accepts a choice that keeps the first GPU, which is the only one in use."""
    chosen = [devices] if isinstance(devices, PhysicalDevice) else devices
    if device_type in (None, "GPU") and not set(hardware.list_physical_devices("GPU")[:1]) <= set(chosen):
        raise NotImplementedError("A GPU cannot be hidden once the program runs; set CUDA_VISIBLE_DEVICES before it.")


def get_memory_growth(device: PhysicalDevice) -> bool:
    """GPU memory always grows as it is needed."""
    hardware.set_memory_growth(device, True)
    return True
