"""What a program can ask about the machine's devices."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.api.session import devices
from stillflow.core.devices import DeviceSpec


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


def list_local_devices(session_config: Any = None) -> list[Any]:
    limits = session_config.device_count if session_config else {}
    found = []
    for device in devices.session_devices():
        index = DeviceSpec.from_string(device.name).device_index or 0
        if index < limits.get(device.device_type, index + 1):
            device.name = f"/device:{device.device_type}:{index}"
            found.append(device)
    return found


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [
        PhysicalDevice(device.name.replace("/", "/physical_"), device.device_type)
        for device in list_local_devices()
        if device_type in (None, device.device_type)
    ]


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """A hint for TensorFlow's allocator, which changes no result."""
    if device.device_type != "GPU":
        raise ValueError(f"Memory growth is a setting of GPUs, not of {device.name}.")


def gpu_device_name() -> str:
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Any GPU that Stillflow can use is a CUDA one, newer than those that TensorFlow 1 tells apart."""
    return bool(gpu_device_name())


def is_built_with_cuda() -> bool:
    return is_gpu_available()
