"""How many floating-point operations an op stands for. The types that count, and their formulas, are 1.15's."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.core.graph import GRAPH_DEF_VERSION, Graph
from stillflow.core.kinds import Message
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, is_static
from stillflow.core.tensor import Tensor

_PER_ELEMENT = {
    **dict.fromkeys(("Reciprocal", "Square", "Log", "Neg", "AssignSub", "AssignAdd", "BiasAdd"), 1),
    **dict.fromkeys(("Add", "Sub", "Mul", "RealDiv", "Pow", "Maximum", "Minimum"), 1),
    **dict.fromkeys(("Greater", "GreaterEqual", "Less", "LessEqual", "Equal", "NotEqual"), 1),
    **{"Rsqrt": 2, "SquaredDifference": 2, "RsqrtGrad": 4, "Softmax": 5},
}
_REGISTERED: dict[tuple[str, str], Callable[[Graph, Any], OpStats]] = {}


class _Sizes:
    """An op's shapes. Asking for one that is not fully known is a ValueError."""

    def __init__(self, op: Operation, seen: Mapping[Tensor, Shape]) -> None:
        self.op, self._seen = op, seen

    def shape(self, index: int | None = None) -> Any:
        tensor = self.op.outputs[0] if index is None else self.op.inputs[index]
        if not is_static(shape := self._seen.get(tensor, tensor.extents)):
            raise ValueError(f"The shape of {tensor.name} is not fully known: {tensor.shape}.")
        return shape

    def size(self, index: int | None = None) -> int:
        return math.prod(self.shape(index))

    def window(self, attr: str) -> int:
        if self.op.attrs["data_format"] != "NHWC":
            raise ValueError(f"Only NHWC is counted for {self.op.type}.")
        return math.prod(self.op.attrs[attr])


def _backward_convolution(sizes: _Sizes, image: int | None, kernel: int | None) -> int:
    return 2 * math.prod(sizes.shape(image)[:-1]) * sizes.size(kernel) // sizes.window("strides")


_FORMULAS: dict[str, Callable[[_Sizes], int]] = {
    **dict.fromkeys(_PER_ELEMENT, lambda s: s.size() * _PER_ELEMENT[s.op.type]),
    **dict.fromkeys(("Sum", "ArgMax", "ArgMin", "BiasAddGrad"), lambda s: s.size(0) - s.size()),
    **dict.fromkeys(("AvgPool", "MaxPool"), lambda s: s.window("ksize") * s.size()),
    **dict.fromkeys(("Conv2D", "Conv3D"), lambda s: 2 * s.size() * math.prod(s.shape(1)[:-1])),
    **dict.fromkeys(("DepthwiseConv2dNative", "Dilation2D"), lambda s: 2 * s.size() * math.prod(s.shape(1)[:2])),
    **dict.fromkeys(
        ("MatMul", "BatchMatMul"),
        lambda s: 2 * s.size() * s.shape(0)[-2 if s.op.attrs.get("transpose_a") or s.op.attrs.get("adj_x") else -1],
    ),
    "Mean": lambda s: s.size(0),
    "L2Loss": lambda s: 3 * s.size(0) - 1,
    "AddN": lambda s: s.size(0) * (len(s.op.inputs) - 1),
    "AvgPoolGrad": lambda s: 2 * s.window("ksize") * s.size(1),
    "MaxPoolGrad": lambda s: (s.window("ksize") + 1) * s.size(1),
    "Conv2DBackpropInput": lambda s: _backward_convolution(s, None, 1),
    "Conv2DBackpropFilter": lambda s: _backward_convolution(s, 0, None),
}


def is_plus_operator(op: Operation) -> bool:
    """Whether it was built by `a + b`. In 1.15 that is an AddV2, which has no count."""
    is_of_today = op.graph.producer == GRAPH_DEF_VERSION
    return op.type == "Add" and is_of_today and bool(re.fullmatch(r"add(_\d+)?", op.name.rpartition("/")[2]))


def float_operations(op: Operation, seen: Mapping[Tensor, Shape]) -> int | None:
    """None for a type that has no count. `seen` has the shapes of a run, which fill in the static ones."""
    if (op.type, "flops") in _REGISTERED:
        return _REGISTERED[op.type, "flops"](op.graph, op.node_def).value
    return _FORMULAS[op.type](_Sizes(op, seen)) if op.type in _FORMULAS and not is_plus_operator(op) else None


class OpStats:
    """One statistic of an op. `value` is None where there is none."""

    def __init__(self, statistic_type: str, value: int | None = None) -> None:
        self.statistic_type, self.value = statistic_type, value

    def __iadd__(self, other: OpStats) -> OpStats:
        if other.statistic_type != self.statistic_type:
            raise ValueError(f"Cannot add {other.statistic_type} to {self.statistic_type}.")
        if other.value is not None:
            self.value = (self.value or 0) + other.value
        return self


class RegisterStatistics:
    """A decorator for `function(graph, node_def)`, which gives the `OpStats` of one op type."""

    def __init__(self, op_type: str, statistic_type: str) -> None:
        self._key = op_type, statistic_type

    def __call__(self, f: Callable[[Graph, Any], OpStats]) -> Callable[[Graph, Any], OpStats]:
        _REGISTERED[self._key] = f
        return f


def get_stats_for_node_def(graph: Graph, node: Message, statistic_type: str) -> OpStats:
    """A statistic, such as "flops", of the op that a NodeDef names."""
    if (node.op, statistic_type) in _REGISTERED:
        return _REGISTERED[node.op, statistic_type](graph, node)
    is_counted = statistic_type == "flops"
    return OpStats(statistic_type, float_operations(graph.get_operation_by_name(node.name), {}) if is_counted else None)
