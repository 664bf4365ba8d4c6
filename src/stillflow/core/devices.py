"""Device strings. They are kept and exported, and never stop a run."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")


class DeviceSpec:
    """The parts of a string such as `/job:worker/task:0/device:GPU:1`."""

    def __init__(
        self,
        job: str | None = None,
        replica: int | str | None = None,
        task: int | str | None = None,
        device_type: str | None = None,
        device_index: int | str | None = None,
    ) -> None:
        self.job = job
        self.replica, self.task, self.device_index = (
            None if n is None else int(n) for n in (replica, task, device_index)
        )
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """The parts of a name such as "/job:worker/task:0/device:GPU:1" or "/cpu:0"."""
        parts: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            key, *rest = part.split(":")
            if key in ("job", "replica", "task") and len(rest) == 1:
                parts[key] = rest[0]
                continue
            if key == "device" and rest:
                key, *rest = rest
            elif key.upper() in ("CPU", "GPU"):
                key = key.upper()
            else:
                raise ValueError(f"Unknown attribute: '{key}' in '{spec}'; a device reads like '/device:GPU:0'.")
            if "device_type" in parts:
                raise ValueError(f"Cannot specify multiple device types: {spec}")
            parts["device_type"] = key
            parts["device_index"] = rest[0] if rest and rest[0] != "*" else None
        return cls(**parts)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Takes all parts from a device's name, and gives the spec."""
        vars(self).update(vars(self.from_string(spec)))
        return self

    def merge_from(self, dev: DeviceSpec) -> None:
        """Takes over the parts that `dev` sets."""
        vars(self).update({field: getattr(dev, field) for field in _FIELDS if getattr(dev, field) is not None})

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A copy with the parts that `dev` sets in place of these."""
        return self.replace(**{field: getattr(dev, field) for field in _FIELDS if getattr(dev, field) is not None})

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A copy with the given parts changed."""
        return type(self)(**(vars(self) | kwargs))

    def to_string(self) -> str:
        """The device's name in its full form, without the parts that are not set."""
        text = "".join(f"/{field}:{getattr(self, field)}" for field in _FIELDS[:3] if getattr(self, field) is not None)
        if self.device_type is not None:
            text += f"/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        return text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())


class FrozenDeviceSpec(DeviceSpec):
    """The DeviceSpec of `compat.v2`, whose methods give a new spec and leave this one as it is."""

    def parse_from_string(self, spec: str) -> DeviceSpec:
        return self.from_string(spec)

    def merge_from(self, dev: DeviceSpec) -> None:
        raise AttributeError("This DeviceSpec cannot change; use make_merged_spec.")


def canonical_name(device: str | DeviceSpec | None) -> str:
    """The full form of a device's name: "/cpu:0" gives "/device:CPU:0", and None gives ""."""
    return (
        ""
        if device is None
        else (device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device)).to_string()
    )


@lru_cache(maxsize=256)
def merge_devices(outer: str, inner: str) -> str:
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
