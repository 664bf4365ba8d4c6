"""What a program can ask about the machine's devices."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.api.session import devices
from stillflow.core.kinds import Message
from stillflow.engines import selection


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


def list_local_devices(session_config: Message | None = None) -> list[Any]:
    """The devices of this process, with names such as "/device:CPU:0"."""
    found = devices.session_devices(session_config)
    for device in found:
        device.name = device.name[device.name.index("/device:") :]
    return found


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """(name, device_type) of each device, or only of those of the type "CPU" or "GPU"."""
    return [
        PhysicalDevice(device.name.replace("/", "/physical_"), device.device_type)
        for device in list_local_devices()
        if device_type in (None, device.device_type)
    ]


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """GPU memory always grows as it is needed."""
    if device.device_type != "GPU":
        raise ValueError(f"Memory growth is a setting of GPUs, not of {device.name}.")


def gpu_device_name() -> str:
    """The name of the first GPU, or "" if there is none."""
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None) -> bool:
    """Whether the `xla` engine can use a GPU, of at least the given (major, minor) capability if it is CUDA's."""
    for gpu in selection.usable_gpus():
        if "cuda" not in gpu.client.platform_version.lower():
            if not cuda_only:
                return True
        elif tuple(map(int, gpu.compute_capability.split("."))) >= tuple(min_cuda_compute_capability or ()):
            return True
    return False


def is_built_with_cuda() -> bool:
    """Whether a CUDA GPU can be used. Unlike 1.15, that depends on the machine and not on the build."""
    return is_gpu_available(cuda_only=True)
