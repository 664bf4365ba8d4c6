"""How an elementwise op is defined in one line: its kernel, then its gradient as a formula."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from stillflow.core.conversion import constant, to_tensor
from stillflow.core.dtypes import INEXACT, NUMBERS, DType
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel, OpDefinition, op
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.gradient_sums import unbroadcast
from stillflow.ops.shape_rules import broadcast_inputs, same_shape

Formula = Callable[..., Any]


def conj(x: Tensor) -> Tensor:
    return raw.Conj(x) if x.dtype.is_complex else x


def scalar_like(value: float, x: Tensor) -> Tensor:
    return constant(value, x.dtype)


def kept_where(condition: Tensor, x: Tensor) -> Tensor:
    """`x` where the condition holds and zero elsewhere, also in place of a NaN."""
    return raw.SelectV2(condition, x, scalar_like(0, x))


def unary_op(type: str, kernel: Kernel, formula: Formula | None, types: Collection[DType] = INEXACT) -> OpDefinition:
    """`formula(grad, x, y)` is the gradient of x, where y is the result. None passes no gradient."""
    definition = op(type, "x: T -> y: T", shape=same_shape, types=types, differentiable=formula is not None)(kernel)
    if formula is not None:
        definition.gradient(lambda op, grad: formula(to_tensor(grad), conj(op.inputs[0]), conj(op.outputs[0])))
    return definition


def binary_op(
    type: str,
    kernel: Kernel,
    formula: Formula | None,
    types: Collection[DType] = NUMBERS,
    signature: str = "x: T, y: T -> z: T",
    host: bool = False,
) -> OpDefinition:
    """`formula(grad, x, y, z)` gives the gradients of x and y in the shape of the result z. Either may be None."""
    defined = op(type, signature, shape=broadcast_inputs, types=types, host=host, differentiable=formula is not None)
    definition = defined(kernel)
    if formula is not None:

        @definition.gradient
        def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
            x, y = op.inputs
            for_x, for_y = formula(to_tensor(grad), conj(x), conj(y), conj(op.outputs[0]))
            return [
                None if for_x is None else unbroadcast(for_x, x, y),
                None if for_y is None else unbroadcast(for_y, y, x),
            ]

    return definition
