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
from stillflow.core.shapes import Shape, TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import element_lists, raw
from stillflow.ops.containers import Container, Elements, Gradients, Stack
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import scalars, shape_of_input, with_rank

FLOW = np.float32(0)
UNKNOWN = TensorShape(None)
_HANDLE_SHAPE = (2,)


def _opened(handle: Any) -> Any:
    """The oldest ops pass their handle as a reference."""
    held = handle.value if type(handle) is Cell else handle
    if not isinstance(held, Container) or held.closed:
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
            op(name + suffix, f"handle: {kind}{signature}", shape=shape, container=True, host=suffix != "V3")(kernel)
            GRADIENTS[name + suffix] = None
        return kernel  # type: ignore[return-value]

    return define


@op(
    "TensorArrayV3",
    "size!: int32 -> handle: resource, flow: float32",
    shape=_made_shapes,
    container=True,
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
    container=True,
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
    "TensorArrayV2",
    "size: int32 -> handle: string",
    shape=_made_shapes,
    container=True,
    host=True,
    differentiable=False,
)(_oldest_tensor_array.kernel)


@op(
    "TensorArrayGradV3",
    "handle: resource, flow_in: float32 -> grad_handle: resource, flow_out: float32",
    shape=_gradient_shapes,
    container=True,
    differentiable=False,
)
def gradient_array(xp: Arrays, handle: Any, flow_in: Array, *, source: str) -> tuple[Gradients, Array]:
    return _opened(handle).gradient(source), FLOW


def _old_gradient_array(xp: Arrays, handle: Any, flow_in: Array, *, ctx: Context, source: str) -> Any:
    gradients, _ = gradient_array(xp, handle, flow_in, source=source)
    return ctx.cell(gradients) if ctx.op.outputs[0].dtype.is_ref else gradients


for _type, _kind in (("TensorArrayGrad", "ref string"), ("TensorArrayGradV2", "string")):
    _signature = f"handle: string, flow_in: float32 -> grad_handle: {_kind}"
    op(_type, _signature, shape=_gradient_shapes, container=True, host=True, differentiable=False)(_old_gradient_array)

_STORES = ", flow_in: float32 -> flow_out: float32"


@_generations("TensorArrayWrite", ", index!: int32, value: T" + _STORES)
def write(xp: Arrays, handle: Any, index: Array, value: Array, flow_in: Array) -> Array:
    _opened(handle).write(xp, index, value)
    return FLOW


@_generations("TensorArrayRead", ", index!: int32, flow_in: float32 -> value: dtype", _read_shape)
def read(xp: Arrays, handle: Any, index: Array, flow_in: Array) -> Array:
    return _opened(handle).read(xp, index)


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
    return _opened(handle).length(xp)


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
    # An array that grows may have had more elements written after these.
    rows = _on_gradients(op, "Concat", flow, dtype=op.attrs["T"])[0]
    return [None, rows[: raw.Shape(op.inputs[1])[0]], None, flow]


GRADIENTS["TensorArrayPack"] = lambda op, grad: [None, _on_gradients(op, "Unpack", op.inputs[1], grad)]
GRADIENTS["TensorArrayUnpack"] = lambda op, flow: [None, _on_gradients(op, "Pack", flow, dtype=op.attrs["T"]), flow]


@op(
    "StackV2",
    "max_size!: int32 -> handle: resource",
    shape=lambda op: _HANDLE_SHAPE,
    container=True,
    differentiable=False,
)
def stack(xp: Arrays, max_size: Array, *, elem_type: DType, stack_name: str = "") -> Stack:
    return Stack(int(max_size))


@op("Stack", "-> handle: ref string", shape=lambda op: _HANDLE_SHAPE, container=True, host=True, differentiable=False)
def _old_stack(xp: Arrays, *, ctx: Context, elem_type: DType, stack_name: str = "") -> Cell:
    return ctx.cell(Stack(-1))


def _push(xp: Arrays, handle: Any, elem: Array, *, swap_memory: bool = False) -> Array:
    _opened(handle).push(xp, elem)
    return elem


def _pop(xp: Arrays, handle: Any) -> Array:
    return _opened(handle).pop(xp)


for _kind, _pushes, _pops, _closes in (
    ("resource", "StackPushV2", "StackPopV2", "StackCloseV2"),
    ("ref string", "StackPush", "StackPop", "StackClose"),
):
    _traits: dict[str, Any] = {"container": True, "host": _kind != "resource", "differentiable": _kind == "resource"}
    op(_pushes, f"handle: {_kind}, elem: T -> output: T", shape=shape_of_input(1), **_traits)(_push)
    op(_pops, f"handle: {_kind} -> elem: elem_type", **_traits)(_pop)
    op(_closes, f"handle: {_kind} ->", **_traits)(close)
