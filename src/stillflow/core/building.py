"""What one thread has opened on one graph: name scope, control dependencies, devices, and the current cond or loop."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from stillflow.core.devices import DeviceSpec, merge_devices

if TYPE_CHECKING:
    from stillflow.core.operation import Operation
    from stillflow.core.tensor import Tensor


class Dependencies:
    """One open `control_dependencies` block, and the ops made inside it."""

    __slots__ = ("made", "ops")

    def __init__(self, ops: list[Operation]) -> None:
        self.ops = ops
        self.made: set[Operation] = set()


class Building(threading.local):
    def __init__(self) -> None:
        self.name_scope = ""
        self.dependencies: tuple[Dependencies, ...] = ()
        self.devices: tuple[Any, ...] = ()
        self.colocations: tuple[Operation, ...] = ()
        self.gradient_overrides: dict[str, str] = {}
        self.container = ""
        # If set, its `adopt(op)` is called with every new op.
        self.flow_context: Any = None
        # Whether the ops at the top level are a loop's or a cond's own, which may take values from inside it.
        self.is_wiring = False

    def control_inputs_for(self, inputs: list[Tensor]) -> list[Operation]:
        """The open dependencies that an op does not already have through its inputs."""
        sources = {tensor.op for tensor in inputs}
        needed = (op for block in self.dependencies if block.made.isdisjoint(sources) for op in block.ops)
        return list(dict.fromkeys(op for op in needed if op not in sources))

    def choose_device(self, op: Operation) -> None:
        for device in reversed(self.devices):
            if device is None:
                break
            chosen = device(op) if callable(device) else merge_devices(device, op.device)
            op.device = chosen.to_string() if isinstance(chosen, DeviceSpec) else chosen or ""

    def place(self, op: Operation) -> None:
        self.choose_device(op)
        if self.colocations:
            groups = {group.decode() for other in self.colocations for group in other.colocation_groups()}
            op.attrs["_class"] = tuple(sorted(groups))
            op.device = next((other.device for other in self.colocations if other.device), op.device)


class Setting:
    """Gives fields of a `Building` other values while its `with` block runs."""

    __slots__ = ("building", "fields", "previous", "result")

    def __init__(self, building: Building, result: Any = None, **fields: Any) -> None:
        self.building, self.result, self.fields = building, result, fields

    def __enter__(self) -> Any:
        state = self.building.__dict__
        self.previous = {name: state[name] for name in self.fields}
        state.update(self.fields)
        return self.result

    def __exit__(self, *exception: Any) -> None:
        state = self.building.__dict__
        if len(self.fields) == 1 and self.fields.get("devices", state["devices"]) is not state["devices"]:
            raise RuntimeError("A device scope is left while one inside it is open. Nest them with `with`.")
        state.update(self.previous)
