"""Where values enter a graph, and the ops that only pass them on."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, roles
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape, format_shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import passed_through, scalars

UNKNOWN_SHAPE = TensorShape(None)


@op("Const", "-> output: dtype", shape=lambda op: op.attrs["value"].shape, role=roles.CONSTANT, differentiable=False)
def const(xp: Arrays, *, value: Array) -> Array:
    return value


def declared_shape(op: Operation) -> Shape:
    return op.attrs["shape"].extents


@op("Placeholder", "-> output: dtype", shape=declared_shape, host=True, role=roles.PLACEHOLDER, differentiable=False)
def placeholder(xp: Arrays, *, ctx: Context, shape: TensorShape = UNKNOWN_SHAPE) -> Array:
    tensor = ctx.op.outputs[0]
    raise errors.invalid(
        f"You must feed a value for '{ctx.op.name}', a {tensor.dtype.name} placeholder of the shape "
        f"{format_shape(tensor.extents)}: the fetches depend on it. Add '{tensor.name}' to feed_dict."
    )


def _default_shape(op: Operation) -> Shape:
    merge(op.inputs[0].extents, declared_shape(op))
    return declared_shape(op)


@op("PlaceholderWithDefault", "input: dtype -> output: dtype", shape=_default_shape, role=roles.PLACEHOLDER)
def placeholder_with_default(xp: Arrays, input: Array, *, shape: TensorShape) -> Array:
    return input


@op("Identity", "input: T -> output: T", shape=passed_through, role=roles.IDENTITY)
def identity(xp: Arrays, input: Array) -> Array:
    return input


ref_identity = op("RefIdentity", "input: ref T -> output: ref T", shape=passed_through, role=roles.IDENTITY)(
    identity.kernel
)
snapshot = op("Snapshot", "input: T -> output: T", shape=passed_through)(identity.kernel)
op("StopGradient", "input: T -> output: T", shape=passed_through, differentiable=False)(identity.kernel)


@identity.gradient
@ref_identity.gradient
@snapshot.gradient
@placeholder_with_default.gradient
def _pass_gradient(op: Operation, grad: Tensor) -> Tensor:
    return grad


def _each_passed_through(op: Operation) -> list[Shape]:
    for source, output in zip(op.inputs, op.outputs):
        if source.handle_data is not None:
            output.handle_data = source.handle_data
    return [tensor.extents for tensor in op.inputs]


@op("IdentityN", "input: *T -> output: *T", shape=_each_passed_through)
def identity_n(xp: Arrays, input: list[Array]) -> list[Array]:
    return input


@identity_n.gradient
def _pass_gradients(op: Operation, *grads: Tensor) -> list[Tensor]:
    return list(grads)


@op("PreventGradient", "input: T -> output: T", shape=passed_through)
def prevent_gradient(xp: Arrays, input: Array, *, message: str = "") -> Array:
    return input


@prevent_gradient.gradient
def _refuse_gradient(op: Operation, grad: Tensor) -> Any:
    raise LookupError(f"Gradient explicitly disabled. Reason: {op.attrs['message']}")


@op("NoOp", "->", role=roles.NO_OP, differentiable=False)
def no_op(xp: Arrays) -> None:
    return None


@op("Timestamp", "-> ts: float64", shape=scalars, host=True, stateful=True, differentiable=False)
def timestamp(xp: Arrays) -> Array:
    return np.array(time.time())
