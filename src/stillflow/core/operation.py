"""An operation: one node of a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.core import defaults, late
from stillflow.core.attrs import FunctionRef, to_bytes, to_text
from stillflow.core.kinds import FeedDict, Message
from stillflow.core.origin import Origin, printable
from stillflow.core.private_names import also_private
from stillflow.core.shapes import TensorShape, format_shape
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.core.graph import Graph
    from stillflow.core.registry import OpDefinition
    from stillflow.core.roles import Role


@also_private("graph id inputs outputs control_inputs node_def traceback", _control_flow_context="flow_context")
class Operation:
    """One node of a graph, made by `Graph.add_op`. `definition` is None for a type that Stillflow cannot run."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "attrs",
        "control_inputs",
        "definition",
        "device",
        "flow_context",
        "graph",
        "id",
        "inputs",
        "name",
        "origin",
        "outputs",
        "role",
        "type",
    )

    graph: Graph
    id: int  # creation order, from 1
    name: str
    type: str
    definition: OpDefinition | None
    role: Role | None  # the definition's, if there is one; every walk over the graph asks for it
    inputs: list[Tensor]
    outputs: list[Tensor]
    control_inputs: list[Operation]
    attrs: dict[str, Any]
    device: str
    flow_context: Any  # the cond or loop that the op was built in
    origin: Origin | None

    def values(self) -> tuple[Tensor, ...]:
        """The output tensors, as a tuple."""
        return tuple(self.outputs)

    @property
    def node_def(self) -> Message:
        """The op as a NodeDef. It is a copy, so changing it has no effect."""
        return late.node_to_proto(self)

    @property
    def op_def(self) -> Message:
        """The OpDef of the op's type: its inputs, outputs and attributes."""
        return late.op_def_to_proto(self.definition)

    @property
    def traceback(self) -> list[tuple[str, int, str, str]]:
        """[(file, line, function, source)] of the program's line that built the op.

        Unlike 1.15, only that frame is kept.
        """
        origin = self.origin
        return [(origin.file, origin.line, origin.code.co_name, origin.source)] if origin else []

    @property
    def traceback_with_start_lines(self) -> list[tuple[str, int, str, str, int]]:
        """The traceback, with the line at which each frame's function starts."""
        return [(*frame, self.origin.code.co_firstlineno) for frame in self.traceback if self.origin]

    def get_attr(self, name: str) -> Any:
        """An attr as TensorFlow gives it: strings as bytes, and shapes, tensors and functions as protobufs."""
        name = to_text(name)
        if name not in self.attrs:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'; it has {sorted(self.attrs)}.")
        value = self.attrs[name]
        return [_public_attr(item) for item in value] if type(value) is tuple else _public_attr(value)

    def colocation_groups(self) -> list[bytes]:
        """The groups, such as b"loc:@weights", whose device the op shares. By default, only its own."""
        return [to_bytes(group) for group in self.attrs.get("_class") or [f"loc:@{self.name}"]]

    def run(self, feed_dict: FeedDict | None = None, session: Session | None = None) -> None:
        """Runs the op in `session` or the default one."""
        defaults.session_for(self, session).run(self, feed_dict)

    def replace_input(self, index: int, tensor: Tensor) -> None:
        """Makes the op read `tensor` as its input number `index`."""
        self.inputs[index].uses.remove(self)
        self.inputs[index] = tensor
        tensor.uses.append(self)

    def add_control_inputs(self, ops: Iterable[Operation]) -> None:
        """Makes the op also wait for `ops`."""
        self.control_inputs = list(dict.fromkeys([*self.control_inputs, *ops]))

    def describe_origin(self) -> str:
        """A line for an error message: the op's name and type, and where it was built."""
        where = f", built at {self.origin}" if self.origin else ""
        return f"  in op '{printable(self.name)}' ({printable(self.type)}){where}"

    def describe_inputs(self) -> str:
        """The names and static shapes of the first inputs, for an error message."""
        return ", ".join(f"{printable(each.name)} {format_shape(each.extents)}" for each in self.inputs[:8])

    # TensorFlow's private spellings, which real programs use.
    _update_input = replace_input
    _add_control_inputs = add_control_inputs

    def _add_control_input(self, op: Operation) -> None:
        self.add_control_inputs([op])

    def _set_device(self, device: Any) -> None:
        self.device = device if isinstance(device, str) else device.to_string()

    def _set_attr(self, attr_name: str, attr_value: Any) -> None:
        self.attrs[attr_name] = late.attr_from_proto(attr_value)

    def _get_control_flow_context(self) -> Any:
        return self.flow_context

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)


def _public_attr(value: Any) -> Any:
    if isinstance(value, TensorShape | np.ndarray | FunctionRef):
        proto = late.attr_to_proto(value)
        return getattr(proto, proto.WhichOneof("value"))
    return to_bytes(value) if isinstance(value, str) else value
