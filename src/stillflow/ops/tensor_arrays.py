"""Tensor arrays and stacks. A handle is a plain object that lives for one run, and a flow only orders its uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, shapes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import GRADIENTS, OpDefinition, op
from stillflow.core.shapes import Shape, TensorShape, format_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import element_lists, raw
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import scalars, shape_of_input, with_rank

FLOW = np.float32(0)
UNKNOWN = TensorShape(None)
_HANDLE_SHAPE = (2,)


class Elements:
    """A tensor array during a run. Each element is written once."""

    def __init__(self, dtype: DType, size: int, shape: Shape, grows: bool, clears: bool, uniform: bool) -> None:
        if size < 0:
            raise errors.invalid(f"A TensorArray cannot have the size {size}.")
        self.dtype, self._size, self.shape = dtype, size, shape
        self._grows, self._clears, self._uniform = grows, clears, uniform
        self.values: dict[int, Array] = {}
        # Of every element that was ever written or read: its gradient needs it after the value is gone.
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.gradients: dict[str, Gradients] = {}
        self.closed = False

    @property
    def size(self) -> int:
        return self._size

    def expect(self, shape: Shape) -> None:
        if not shapes.compatible(self.shape, shape):
            raise errors.invalid(
                f"The TensorArray holds the shape {format_shape(self.shape)}, not {format_shape(shape)}."
            )
        self.shape = shapes.merge(self.shape, shape)

    def write(self, xp: Arrays, index: int, value: Array) -> None:
        if index < 0 or (index >= self._size and not self._grows):
            raise errors.invalid(
                f"Tried to write to index {index} of a TensorArray of size {self._size}. To let it grow, pass "
                "dynamic_size=True."
            )
        if index in self.shapes:
            raise errors.invalid(f"Could not write to TensorArray index {index}: it was already written to or read.")
        if value.dtype != self.dtype.numpy:
            raise errors.invalid(f"The TensorArray holds {self.dtype.name}, not {value.dtype}.")
        if value.shape != self.shape and (self._uniform or not shapes.compatible(self.shape, value.shape)):
            self.expect(value.shape)
        self._size = max(self._size, index + 1)
        self.values[index], self.shapes[index] = value, value.shape

    def read(self, xp: Arrays, index: int) -> Array:
        if index not in self.values:
            if index in self.shapes:
                raise errors.invalid(
                    f"Could not read TensorArray index {index} twice: it was cleared. Pass clear_after_read=False."
                )
            self.values[index] = self.zeros(xp, index)
            self.shapes[index] = self.values[index].shape
        return self.values.pop(index) if self._clears else self.values[index]

    def zeros(self, xp: Arrays, index: int) -> Array:
        if not 0 <= index < self._size:
            raise errors.invalid(f"Tried to read from index {index} of a TensorArray of size {self._size}.")
        shape = self.shapes.get(index, self.shape)
        if not shapes.is_static(shape):
            raise errors.invalid(
                f"Could not read TensorArray index {index}: it was never written, and the element shape "
                f"{format_shape(shape)} is not known well enough to give zeros."
            )
        return element_lists.zeros(xp, shape, self.dtype)


class Gradients(Elements):
    """The gradients of a tensor array's elements. Writes add up, and what is not written is zero."""

    def __init__(self, source: Elements) -> None:
        super().__init__(source.dtype, 0, source.shape, False, False, False)
        self._source = source

    @property
    def size(self) -> int:
        return self._source.size

    def write(self, xp: Arrays, index: int, value: Array) -> None:
        self.values[index] = self.values[index] + value if index in self.values else value

    def read(self, xp: Arrays, index: int) -> Array:
        return self.values.pop(index) if index in self.values else self.zeros(xp, index)

    def zeros(self, xp: Arrays, index: int) -> Array:
        return self._source.zeros(xp, index)


class Stack:
    def __init__(self, max_size: int) -> None:
        self.values: list[Array] = []
        self.max_size, self.closed = max_size, False


def _opened(handle: Any) -> Any:
    """The oldest ops pass their handle as a reference."""
    held = handle.value if type(handle) is Cell else handle
    if not isinstance(held, Elements | Stack) or held.closed:
        raise errors.invalid("The TensorArray or stack is closed, or its handle is not from this run.")
    return held


def _made_shapes(op: Operation) -> list[Shape]:
    shape = op.attrs["element_shape"].extents
    if op.attrs.get("identical_element_shapes") or shapes.is_static(shape):
        op.outputs[0].handle_data = (shape, op.attrs["dtype"])
    return [_HANDLE_SHAPE, with_rank(op.inputs[0].extents, 0)]


def _element_shape(op: Operation) -> Shape:
    known = op.inputs[0].handle_data
    return known[0] if known else op.attrs.get("element_shape", UNKNOWN).extents


def _read_shape(op: Operation) -> Shape:
    with_rank(op.inputs[1].extents, 0)
    return _element_shape(op)


def _gathered_shape(op: Operation) -> Shape:
    count, element = with_rank(op.inputs[1].extents, 1), _element_shape(op)
    return None if element is None else count + element


def _gradient_shapes(op: Operation) -> list[Shape]:
    op.outputs[0].handle_data = op.inputs[0].handle_data
    return [_HANDLE_SHAPE, ()]


def _generations(
    name: str, signature: str, shape: Any = scalars, suffixes: tuple[str, ...] = ("V3", "V2", "")
) -> Callable[[Callable[..., Any]], Any]:
    """Defines an op for each generation of handle. The older ones, whose handles are strings, run on the host."""

    def define(kernel: Callable[..., Any]) -> OpDefinition:
        for suffix in suffixes:
            kind = {"V3": "resource", "V2": "string", "": "ref string"}[suffix]
            op(name + suffix, f"handle: {kind}{signature}", shape=shape, stateful=True, host=suffix != "V3")(kernel)
            GRADIENTS[name + suffix] = None
        return kernel  # type: ignore[return-value]

    return define


@op(
    "TensorArrayV3",
    "size!: int32 -> handle: resource, flow: float32",
    shape=_made_shapes,
    stateful=True,
    differentiable=False,
)
def tensor_array(
    xp: Arrays,
    size: Array,
    *,
    dtype: DType,
    element_shape: TensorShape = UNKNOWN,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
) -> tuple[Elements, Array]:
    return Elements(
        dtype, int(size), element_shape.extents, dynamic_size, clear_after_read, identical_element_shapes
    ), FLOW


@op(
    "TensorArray",
    "size: int32 -> handle: ref string",
    shape=_made_shapes,
    stateful=True,
    host=True,
    differentiable=False,
)
def _oldest_tensor_array(
    xp: Arrays,
    size: Array,
    *,
    ctx: Context,
    dtype: DType,
    element_shape: TensorShape = UNKNOWN,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    tensor_array_name: str = "",
) -> Any:
    elements = Elements(dtype, int(size), element_shape.extents, dynamic_size, clear_after_read, False)
    return ctx.cell(elements) if ctx.op.outputs[0].dtype.is_ref else elements


op(
    "TensorArrayV2", "size: int32 -> handle: string", shape=_made_shapes, stateful=True, host=True, differentiable=False
)(_oldest_tensor_array.kernel)


@op(
    "TensorArrayGradV3",
    "handle: resource, flow_in: float32 -> grad_handle: resource, flow_out: float32",
    shape=_gradient_shapes,
    stateful=True,
    differentiable=False,
)
def gradient_array(xp: Arrays, handle: Any, flow_in: Array, *, source: str) -> tuple[Gradients, Array]:
    elements = _opened(handle)
    if source not in elements.gradients:
        elements.gradients[source] = Gradients(elements)
    return elements.gradients[source], FLOW


def _old_gradient_array(xp: Arrays, handle: Any, flow_in: Array, *, ctx: Context, source: str) -> Any:
    gradients, _ = gradient_array(xp, handle, flow_in, source=source)
    return ctx.cell(gradients) if ctx.op.outputs[0].dtype.is_ref else gradients


for _type, _kind in (("TensorArrayGrad", "ref string"), ("TensorArrayGradV2", "string")):
    _signature = f"handle: string, flow_in: float32 -> grad_handle: {_kind}"
    op(_type, _signature, shape=_gradient_shapes, stateful=True, host=True, differentiable=False)(_old_gradient_array)

_STORES = ", flow_in: float32 -> flow_out: float32"

# The names in full, by which the family is found: "TensorArrayWriteV3" "TensorArrayReadV3" "TensorArrayScatterV3"
# "TensorArrayGatherV3" "TensorArraySplitV3" "TensorArrayConcatV3" "TensorArraySizeV3" "TensorArrayCloseV3".


@_generations("TensorArrayWrite", ", index!: int32, value: T" + _STORES)
def write(xp: Arrays, handle: Any, index: Array, value: Array, flow_in: Array) -> Array:
    _opened(handle).write(xp, int(index), value)
    return FLOW


@_generations("TensorArrayRead", ", index!: int32, flow_in: float32 -> value: dtype", _read_shape)
def read(xp: Arrays, handle: Any, index: Array, flow_in: Array) -> Array:
    return _opened(handle).read(xp, int(index))


@_generations("TensorArrayScatter", ", indices!: int32, value: T" + _STORES)
def scatter(xp: Arrays, handle: Any, indices: Array, value: Array, flow_in: Array) -> Array:
    elements = _opened(handle)
    for index, row in zip(indices.tolist(), element_lists.rows(value, len(indices))):
        elements.write(xp, index, row)
    if not len(indices) and elements.shape is None:
        elements.shape = value.shape[1:]
    return FLOW


@_generations("TensorArrayGather", ", indices!: int32, flow_in: float32 -> value: dtype", _gathered_shape)
def gather(xp: Arrays, handle: Any, indices: Array, flow_in: Array, *, element_shape: TensorShape = UNKNOWN) -> Array:
    elements = _opened(handle)
    elements.expect(element_shape.extents)
    values = [elements.read(xp, index) for index in indices.tolist()]
    return element_lists.stacked(xp, values, elements.shape, elements.dtype)


@_generations("TensorArrayUnpack", ", value: T" + _STORES, suffixes=("",))
def unpack(xp: Arrays, handle: Any, value: Array, flow_in: Array) -> Array:
    return scatter(xp, handle, np.arange(value.shape[0]), value, flow_in)


@_generations("TensorArrayPack", ", flow_in: float32 -> value: dtype", None, ("",))
def pack(xp: Arrays, handle: Any, flow_in: Array, *, element_shape: TensorShape = UNKNOWN) -> Array:
    return gather(xp, handle, np.arange(_opened(handle).size), flow_in, element_shape=element_shape)


@_generations("TensorArraySplit", ", value: T, lengths!: int64" + _STORES)
def split(xp: Arrays, handle: Any, value: Array, lengths: Array, flow_in: Array) -> Array:
    elements = _opened(handle)
    for index, piece in enumerate(element_lists.pieces(value, lengths)):
        elements.write(xp, index, piece)
    return FLOW


@_generations("TensorArrayConcat", ", flow_in: float32 -> value: dtype, lengths: int64", lambda op: [None, (None,)])
def concat(
    xp: Arrays, handle: Any, flow_in: Array, *, element_shape_except0: TensorShape = UNKNOWN
) -> tuple[Array, Array]:
    elements = _opened(handle)
    values = [elements.read(xp, index) for index in range(elements.size)]
    return element_lists.concatenated(xp, values, element_shape_except0.extents, elements.dtype)


@_generations("TensorArraySize", ", flow_in: float32 -> size: int32")
def size(xp: Arrays, handle: Any, flow_in: Array) -> Array:
    return np.int32(_opened(handle).size)


@_generations("TensorArrayClose", " ->")
def close(xp: Arrays, handle: Any) -> None:
    _opened(handle).closed = True


def _on_gradients(op: Operation, action: str, flow: Tensor, *inputs: Any, **attrs: Any) -> Any:
    """Builds an op of `op`'s generation on the gradients of its array. Each `tf.gradients` call has its own."""
    suffix = op.type[-2:] if op.type[-2] == "V" else ""
    scope = flow.graph.get_name_scope()
    source = scope.rpartition(f"/{op.name}_grad")[0] or scope
    handle = getattr(raw, f"TensorArrayGrad{suffix}")(op.inputs[0], flow, source=source)
    return getattr(raw, f"TensorArray{action}{suffix}")(handle[0] if suffix == "V3" else handle, *inputs, flow, **attrs)


def _gradient_of(name: str) -> Callable[[Callable[..., Any]], None]:
    return lambda function: GRADIENTS.update({name + suffix: function for suffix in ("V3", "V2", "")})


@_gradient_of("TensorArrayRead")
def _read_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [None, None, _on_gradients(op, "Write", op.inputs[2], op.inputs[1], grad)]


@_gradient_of("TensorArrayWrite")
def _write_gradient(op: Operation, flow: Tensor) -> list[Any]:
    return [None, None, _on_gradients(op, "Read", flow, op.inputs[1], dtype=op.attrs["T"]), flow]


@_gradient_of("TensorArrayGather")
def _gather_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [None, None, _on_gradients(op, "Scatter", op.inputs[2], op.inputs[1], grad)]


@_gradient_of("TensorArrayScatter")
def _scatter_gradient(op: Operation, flow: Tensor) -> list[Any]:
    shape = op.inputs[2].shape[1:]
    return [None, None, _on_gradients(op, "Gather", flow, op.inputs[1], dtype=op.attrs["T"], element_shape=shape), flow]


@_gradient_of("TensorArrayConcat")
def _concat_gradient(op: Operation, grad: Tensor, _: Any) -> list[Any]:
    return [None, _on_gradients(op, "Split", op.inputs[1], grad, op.outputs[1])]


@_gradient_of("TensorArraySplit")
def _split_gradient(op: Operation, flow: Tensor) -> list[Any]:
    return [None, _on_gradients(op, "Concat", flow, dtype=op.attrs["T"])[0], None, flow]


GRADIENTS["TensorArrayPack"] = lambda op, grad: [None, _on_gradients(op, "Unpack", op.inputs[1], grad)]
GRADIENTS["TensorArrayUnpack"] = lambda op, flow: [None, _on_gradients(op, "Pack", flow, dtype=op.attrs["T"]), flow]


@op(
    "StackV2",
    "max_size!: int32 -> handle: resource",
    shape=lambda op: _HANDLE_SHAPE,
    stateful=True,
    differentiable=False,
)
def stack(xp: Arrays, max_size: Array, *, elem_type: DType, stack_name: str = "") -> Stack:
    return Stack(int(max_size))


@op("Stack", "-> handle: ref string", shape=lambda op: _HANDLE_SHAPE, stateful=True, host=True, differentiable=False)
def _old_stack(xp: Arrays, *, ctx: Context, elem_type: DType, stack_name: str = "") -> Cell:
    return ctx.cell(Stack(-1))


def _push(xp: Arrays, handle: Any, elem: Array, *, swap_memory: bool = False) -> Array:
    held = _opened(handle)
    if len(held.values) == held.max_size:
        raise errors.invalid(f"The stack is full: its max_size is {held.max_size}.")
    held.values.append(elem)
    return elem


def _pop(xp: Arrays, handle: Any) -> Array:
    values = _opened(handle).values
    if not values:
        raise errors.invalid("The stack is empty.")
    return values.pop()


for _kind, _pushes, _pops, _closes in (
    ("resource", "StackPushV2", "StackPopV2", "StackCloseV2"),
    ("ref string", "StackPush", "StackPop", "StackClose"),
):
    _traits: dict[str, Any] = {"stateful": True, "host": _kind != "resource", "differentiable": False}
    op(_pushes, f"handle: {_kind}, elem: T -> output: T", shape=shape_of_input(1), **_traits)(_push)
    op(_pops, f"handle: {_kind} -> elem: elem_type", **_traits)(_pop)
    op(_closes, f"handle: {_kind} ->", **_traits)(close)
