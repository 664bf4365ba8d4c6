"""Finds the device that the xla engine runs on. JAX is imported only if it is asked for or may have a GPU."""

from __future__ import annotations

import functools
import os
import pkgutil
import platform
import sys
from importlib.util import find_spec
from typing import Any

from stillflow.core import errors

# NVIDIA's driver on Linux and under WSL, and AMD's.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def _require_jax(purpose: str) -> None:
    if find_spec("jax") is None:
        raise ImportError(f"{purpose} needs JAX. Install it with: pip install 'stillflow[xla]'", name="jax")


def load_jax(purpose: str) -> Any:
    _require_jax(purpose)
    import jax

    return jax


def require_collectives() -> None:
    """Raises unless workers can reach each other from this machine."""
    purpose = "Training on several workers"
    if sys.platform == "win32":
        raise NotImplementedError(f"{purpose} cannot work on Windows, where JAX has no collectives. Use WSL.")
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        raise NotImplementedError(f"{purpose} needs JAX, which is not made for Intel Macs or an Intel Python.")
    _require_jax(purpose)


def has_plugin(kind: str) -> bool:
    """Whether JAX's plugin for "cuda" or "rocm" is installed."""
    plugins = find_spec("jax_plugins")
    return bool(plugins and any(kind in each.name for each in pkgutil.iter_modules(plugins.submodule_search_locations)))


@functools.cache
def _may_have_gpus() -> bool:
    return any(map(os.path.exists, _DRIVER_FILES)) and all(map(find_spec, ("jax", "jax_plugins")))


def local_devices(config: Any = None) -> list[Any]:
    """Starts JAX's runtime, unless the program has. GPU memory is then taken as it is needed, not all at once."""
    jax = load_jax("The xla engine")
    settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if config is not None and 0 < config.gpu_options.per_process_gpu_memory_fraction <= 1:
        settings["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(config.gpu_options.per_process_gpu_memory_fraction)
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        return jax.local_devices()
    finally:
        for name in added:
            os.environ.pop(name, None)


def gpus(config: Any = None) -> list[Any]:
    """The GPUs that a session with this config sees, in the order of their names."""
    most = config.device_count.get("GPU") if config is not None else None
    if most == 0 or not _may_have_gpus() or os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return []
    found = [device for device in local_devices(config) if device.platform == "gpu"]
    listed = config.gpu_options.visible_device_list if config is not None else ""
    # A worker of a job has been given its one GPU already.
    if found and listed and load_jax("A GPU").process_count() == 1:
        by_number = {str(device.local_hardware_id): device for device in found}
        wanted = [each.strip() for each in listed.split(",")]
        if not by_number.keys() >= set(wanted):
            raise errors.invalid(
                f"visible_device_list is {listed!r}, but this process has GPUs {', '.join(by_number)}."
            )
        found = [by_number[each] for each in wanted]
    return found[:most]


def device_for(config: Any) -> Any:
    """All of a session's compiled code runs on one device, whatever its ops ask for."""
    local_devices(config)
    return (gpus(config) or load_jax("The xla engine").local_devices(backend="cpu"))[0]
