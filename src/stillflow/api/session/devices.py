"""The devices that a session runs on."""

from __future__ import annotations

import sys
from typing import Any

from stillflow.engines import selection
from stillflow.formats import protos
from stillflow.plan.steps import Compute, Plan, all_steps

_TASK = "/job:localhost/replica:0/task:0"
CPU = f"{_TASK}/device:CPU:0"


def _described(index: int, gpu: Any) -> Any:
    description = f"device: {gpu.local_hardware_id}, name: {gpu.device_kind}"
    if capability := getattr(gpu, "compute_capability", None):
        description += f", compute capability: {capability}"
    return protos.DeviceAttributes(
        name=f"{_TASK}/device:GPU:{index}",
        device_type="GPU",
        memory_limit=(gpu.memory_stats() or {}).get("bytes_limit", 0),
        physical_device_desc=description,
    )


def session_devices(config: Any = None) -> list[Any]:
    gpus = [_described(index, gpu) for index, gpu in enumerate(selection.usable_gpus(config))]
    # Further CPUs are only names for the one host, as in TensorFlow.
    count = max(config.device_count.get("CPU", 1), 1) if config is not None else 1
    cpus = [protos.DeviceAttributes(name=f"{_TASK}/device:CPU:{index}", device_type="CPU") for index in range(count)]
    for number, device in enumerate([*cpus, *gpus], 1):
        device.incarnation = number
    return [*cpus, *gpus]


def log_placement(plan: Plan, config: Any) -> None:
    """Where each op runs once its step is compiled. The device that it asked for plays no part."""
    from stillflow.engines.compiling import host_reason

    compiled = CPU if selection.stays_on_numpy(plan) or not selection.usable_gpus(config) else f"{_TASK}/device:GPU:0"
    for step in all_steps(plan.steps):
        if isinstance(step, Compute):
            print(f"{step.op.name}: ({step.op.type}): {CPU if host_reason(step) else compiled}", file=sys.stderr)
