"""The devices that a session runs on."""

from __future__ import annotations

from typing import Any

from stillflow.formats import protos

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def session_devices() -> list[Any]:
    return [protos.DeviceAttributes(name=CPU, device_type="CPU")]
