"""Builds a library function by calling a Python function on placeholders."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.core import nest
from stillflow.core.attrs import FunctionRef
from stillflow.core.building import Setting
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType, as_dtype
from stillflow.core.errors import InaccessibleTensorError
from stillflow.core.function import Function
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.registry import lookup
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_NAMED = "the function with an exact name"


class FunctionGraph(Graph):
    """A function's body. A tensor of an outer graph becomes a further argument when an op here uses it."""

    building_function = True

    def __init__(self, outer_graph: Graph) -> None:
        super().__init__()
        self.outer_graph, self.seed = outer_graph, outer_graph.seed
        self.functions, self._collections = outer_graph.functions, outer_graph._collections
        # Each captured tensor of `outer_graph`, with its placeholder here.
        self.captures: dict[Tensor, Tensor] = {}
        self._constants: dict[Tensor, Tensor] = {}

    def _at_top(self) -> Setting:
        return Setting(self.building, name_scope="", dependencies=(), colocations=(), flow_context=None)

    def argument(self, dtype: Any, shape: Any, name: str) -> Tensor:
        with self.as_default(), self._at_top():
            return raw.Placeholder(dtype=as_dtype(dtype).base_dtype, shape=shape, name=name)

    def capture(self, tensor: Tensor) -> Tensor:
        """The tensor as this graph can use it. A constant is copied, and a ref variable is passed by value."""
        if tensor.graph is self:
            return tensor
        if tensor.op.type == "Const":
            if tensor not in self._constants:
                with self._at_top():
                    attrs = {"dtype": tensor.dtype, "value": tensor.op.attrs["value"]}
                    copy = self.add_op("Const", [], [tensor.dtype], self.unique_name("captured_constant"), attrs)
                self._constants[tensor] = copy.outputs[0]
            return self._constants[tensor]
        if getattr(tensor.graph, "outer_graph", None) is self:
            raise InaccessibleTensorError(f"{tensor!r} exists only inside an inner function; return it from there.")
        if isinstance(self.outer_graph, FunctionGraph):
            tensor = self.outer_graph.capture(tensor)
        elif tensor.graph is not self.outer_graph:
            raise ValueError(f"{tensor!r} is from another graph than the one that this function is built in.")
        if tensor not in self.captures:
            self.captures[tensor] = self.argument(tensor.dtype, tensor.shape, "captured")
            self.captures[tensor].handle_data = tensor.handle_data
        return self.captures[tensor]

    def add_op(
        self,
        type: str,
        inputs: list[Tensor],
        dtypes: Sequence[DType],
        name: str,
        attrs: dict[str, Any],
        control_inputs: Sequence[Operation] = (),
        device: str = "",
    ) -> Operation:
        if any(each.is_ref for each in dtypes) and any(t.dtype.is_ref and t.graph is not self for t in inputs):
            raise TypeError(
                f"'{name}' ({type}) would change a variable from inside a function. Create it with use_resource=True."
            )
        return super().add_op(type, [self.capture(t) for t in inputs], dtypes, name, attrs, control_inputs, device)

    def _operation_behind(self, element: Any) -> Operation:
        if isinstance(element, Tensor):
            return self.capture(element).op
        return super()._operation_behind(element)

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> Setting:
        if op is not None and op.graph is not self:
            return Setting(self.building)
        return super().colocate_with(op, ignore_existing)


def _fingerprint(graph: Graph, outputs: list[Tensor]) -> str:
    """Functions are named by content, so that graphs from different programs can be imported side by side."""
    digest = hashlib.blake2b(repr([tensor.name for tensor in outputs]).encode(), digest_size=6)
    for op in graph.get_operations():
        digest.update(repr((op.name, op.type, op.inputs, op.control_inputs)).encode())
        for value in op.attrs.values():
            if isinstance(value, np.ndarray):
                value = (
                    value.shape,
                    value.tolist() if value.dtype == object else hashlib.blake2b(value.tobytes()).digest(),
                )
            digest.update(repr(value).encode())
    return digest.hexdigest()


def trace_function(
    python_function: Callable[..., Any],
    input_dtypes_and_shapes: Iterable[tuple[Any, Any]],
    name: str,
    is_exact: bool = False,
) -> tuple[FunctionRef, list[Tensor], Any]:
    """Adds a function to the default graph's library.

    `python_function` gets one placeholder for each (dtype, shape), and returns a nest of tensors or of values that
    convert to them. The library function takes those arguments and then the captured tensors, and gives the flat nest.
    Its name ends in a fingerprint, unless the name `is_exact` and no other function has it.

    Returns:
        The function, the outer tensors that it captured, and the nest of its output tensors.
    """
    outer = get_default_graph()
    graph = FunctionGraph(outer)
    with graph.as_default():
        inputs = [graph.argument(dtype, shape, f"arg{i}") for i, (dtype, shape) in enumerate(input_dtypes_and_shapes)]
        returned = python_function(*inputs)
        effects = [each for each in nest.flatten(returned) if isinstance(each, Operation)]
        results = nest.map_structure(
            lambda each: each if each is None or isinstance(each, Operation) else raw.Identity(convert_to_tensor(each)),
            returned,
        )
    outputs = [each for each in nest.flatten(results) if isinstance(each, Tensor)]
    unique = f"{re.sub(r'[^A-Za-z0-9_]', '_', name)}_{_fingerprint(graph, outputs)}"
    if is_exact and name not in outer.functions and not lookup(name):
        outer.attachments[_NAMED, name] = unique
    name = name if is_exact and outer.attachments.get((_NAMED, name)) == unique else unique
    outer.functions.setdefault(name, Function(name, graph, inputs + list(graph.captures.values()), outputs, effects))
    return FunctionRef(name), list(graph.captures), results
