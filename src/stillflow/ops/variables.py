"""Variables, and the ops that read and assign them. A ref and a resource variable are the same cell at run time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, roles
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape, compatible, format_shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import merged_inputs, same_shape, scalars
from stillflow.ops.sources import declared_shape


def held_shape(variable: Tensor) -> Shape:
    """The static shape of a variable's value, given its reference or its handle."""
    if variable.dtype.base_dtype is not dtypes.resource:
        return variable.extents
    return variable.handle_data[0] if variable.handle_data else None


def _handle_shape(op: Operation) -> Shape:
    op.outputs[0].handle_data = (declared_shape(op), op.attrs["dtype"])
    return ()


@op("VariableV2", "-> ref: ref dtype", shape=declared_shape, handle=True, role=roles.VARIABLE, differentiable=False)
def variable(xp: Arrays, *, ctx: Context, shape: TensorShape, container: str = "", shared_name: str = "") -> Cell:
    return ctx.shared("variable", ctx.cell)


# The legacy op cannot tell a scalar from an unknown shape.
op(
    "Variable",
    "-> ref: ref dtype",
    shape=lambda op: declared_shape(op) or None,
    handle=True,
    role=roles.VARIABLE,
    differentiable=False,
)(variable.kernel)


@op("VarHandleOp", "-> resource: resource", shape=_handle_shape, handle=True, role=roles.VARIABLE, differentiable=False)
def variable_handle(
    xp: Arrays, *, ctx: Context, dtype: DType, shape: TensorShape, container: str = "", shared_name: str = ""
) -> Cell:
    return ctx.shared("variable", ctx.cell)


@op("TemporaryVariable", "-> ref: ref dtype", shape=declared_shape, stateful=True, host=True, differentiable=False)
def temporary_variable(xp: Arrays, *, ctx: Context, dtype: DType, shape: TensorShape, var_name: str = "") -> Cell:
    return ctx.cell(np.zeros(shape.as_list(), dtype.numpy))


@op("DestroyTemporaryVariable", "ref: ref T -> value: T", shape=same_shape, stateful=True)
def destroy_temporary_variable(xp: Arrays, ref: Cell, *, var_name: str) -> Array:
    return xp.read(ref)


@op("DestroyResourceOp", "resource: resource ->", host=True, writes=("resource",), differentiable=False)
def destroy_resource(xp: Arrays, resource: Any, *, ignore_lookup_error: bool = True) -> None:
    if not isinstance(resource, Cell):
        raise errors.UnimplementedError.of("Only a variable can be destroyed; close the session to free the rest.")
    if resource.value is None and not ignore_lookup_error:
        raise errors.NotFoundError.of(f"The variable {resource.name} has no value to destroy.")
    resource.replace(None)


@op("IsVariableInitialized", "ref: ref dtype -> is_initialized: bool", shape=scalars, host=True, differentiable=False)
def is_initialized(xp: Arrays, ref: Cell) -> Array:
    return np.bool_(ref.value is not None)


op(
    "VarIsInitializedOp",
    "resource: resource -> is_initialized: bool",
    shape=scalars,
    host=True,
    stateful=True,
    differentiable=False,
)(is_initialized.kernel)


def read_as(xp: Arrays, resource: Cell, dtype: DType) -> Array:
    value = xp.read(resource)
    if value.dtype != dtype.numpy:
        raise errors.invalid(f"The variable {resource.name} holds {value.dtype}, but is read as {dtype.name}.")
    return value


@op("ReadVariableOp", "resource: resource -> value: dtype", shape=lambda op: held_shape(op.inputs[0]), stateful=True)
def read_variable(xp: Arrays, resource: Cell, *, dtype: DType) -> Array:
    return read_as(xp, resource, dtype)


@read_variable.gradient
def _(op: Operation, grad: Tensor) -> Tensor:
    return grad


def _rank_of_held(op: Operation) -> Shape:
    shape = held_shape(op.inputs[0])
    return (None if shape is None else len(shape),)


@op("VariableShape", "input: resource -> output: out_type", shape=_rank_of_held, stateful=True, differentiable=False)
def variable_shape(xp: Arrays, input: Cell, *, out_type: DType = dtypes.int32) -> Array:
    return np.array(xp.read(input).shape, out_type.numpy)


def check_same_shape(cell: Cell, expected: Shape, given: tuple[int, ...]) -> None:
    if expected != given and not compatible(expected, given):
        raise errors.invalid(
            f"The variable {cell.name} has the shape {format_shape(expected)}, but the value for it has "
            f"{format_shape(given)}. Reshape the value to match."
        )


def _assigned_shape(op: Operation) -> Shape:
    return merged_inputs(op) if op.attrs["validate_shape"] else op.inputs[1].extents


def _checked_against_handle(op: Operation) -> None:
    handle, value = op.inputs
    merge(held_shape(handle), value.extents)
    if handle.handle_data and handle.handle_data[1] is not value.dtype.base_dtype:
        raise ValueError(f"The variable holds {handle.handle_data[1].name}, not {value.dtype.name},")


_REF_UPDATE = "ref: ref T, value: T -> output_ref: ref T"
_ON_REF: dict[str, Any] = {"writes": ("ref",), "differentiable": False}


@op("Assign", _REF_UPDATE, shape=_assigned_shape, **_ON_REF)
def assign(
    xp: Arrays, ref: Cell, value: Array, *, ctx: Context, validate_shape: bool = True, use_locking: bool = True
) -> Cell:
    if validate_shape:
        check_same_shape(ref, ctx.op.inputs[0].extents, value.shape)
    xp.write(ref, value)
    return ref


def _on_resource(op_type: str) -> Callable[..., Any]:
    signature = "resource: resource, value: dtype ->"
    return op(op_type, signature, shape=_checked_against_handle, writes=("resource",), differentiable=False)


@_on_resource("AssignVariableOp")
def assign_variable(xp: Arrays, resource: Cell, value: Array) -> None:
    xp.write(resource, value)


def _define_step(ref_type: str, resource_type: str, primitive: str) -> None:
    @_on_resource(resource_type)
    def step(xp: Arrays, variable: Cell, value: Array) -> None:
        old = xp.read(variable)
        check_same_shape(variable, old.shape, value.shape)
        xp.write(variable, getattr(xp, primitive)(old, value))

    @op(ref_type, _REF_UPDATE, shape=merged_inputs, types=dtypes.NUMBERS, **_ON_REF)
    def _(xp: Arrays, ref: Cell, value: Array, *, use_locking: bool = False) -> Cell:
        step.kernel(xp, ref, value)
        return ref


_define_step("AssignAdd", "AssignAddVariableOp", "add")
_define_step("AssignSub", "AssignSubVariableOp", "subtract")


@op("CountUpTo", "ref: ref T -> output: T", shape=scalars, types=dtypes.INDICES, host=True, **_ON_REF)
def count_up_to(xp: Arrays, ref: Cell, *, limit: int) -> Array:
    count = xp.read(ref)
    if count >= limit:
        raise errors.OutOfRangeError.of(f"Reached limit of {limit}")
    xp.write(ref, count + 1)
    return count


op(
    "ResourceCountUpTo",
    "resource: resource -> output: T",
    shape=scalars,
    host=True,
    writes=("resource",),
    differentiable=False,
)(count_up_to.kernel)
