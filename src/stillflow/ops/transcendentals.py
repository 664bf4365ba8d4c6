"""Roots, reciprocals, exponentials and trigonometry."""

from __future__ import annotations

import math

from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS, INEXACT
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel, op
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.arithmetic import nonzero_mask
from stillflow.ops.elementwise import Formula, binary_op, conj, unary_op
from stillflow.ops.shape_rules import merged_inputs, same_shape

_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _fused_op(
    type: str, kernel: Kernel, gradient_type: str, gradient_kernel: Kernel, slope: Formula, conjugates: bool = True
) -> None:
    """An op whose gradient is an op too, `dy` times a function of the result y. `slope(y)` is that function's.

    `conjugates` says whether the gradient op takes the conjugate of y itself, or is given it.
    """

    def build(y: Tensor, dy: Tensor) -> Tensor:
        return getattr(raw, gradient_type)(y, dy)

    forward = op(type, "x: T -> y: T", shape=same_shape, types=INEXACT)(kernel)
    forward.gradient(lambda op, grad: build(op.outputs[0] if conjugates else conj(op.outputs[0]), grad))
    backward = op(gradient_type, "y: T, dy: T -> z: T", shape=merged_inputs, types=INEXACT)(
        lambda xp, y, dy: gradient_kernel(xp, xp.conjugate(y) if conjugates and y.dtype.kind == "c" else y, dy)
    )

    @backward.gradient
    def _(op: Operation, grad: Tensor) -> list[Tensor]:
        (y, dy), grad = op.inputs, to_tensor(grad)
        return [(conj(grad) * dy if conjugates else grad * conj(dy)) * slope(conj(y)), build(conj(y), grad)]


def _arctan2_gradients(grad: Tensor, y: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    scaled = grad / (x * x + y * y)
    return x * scaled, -y * scaled


_fused_op("Reciprocal", lambda xp, x: 1 / x, "ReciprocalGrad", lambda xp, y, dy: -dy * y * y, lambda y: y * -2)
_fused_op("Inv", lambda xp, x: 1 / x, "InvGrad", lambda xp, y, dy: -dy * y * y, lambda y: y * -2)
_fused_op(
    "Sqrt",
    lambda xp, x: xp.sqrt(x),
    "SqrtGrad",
    lambda xp, y, dy: xp.where(dy == 0, dy, dy / (y + y)),
    lambda y: -0.5 / (y * y),
)
_fused_op(
    "Rsqrt", lambda xp, x: 1 / xp.sqrt(x), "RsqrtGrad", lambda xp, y, dy: dy * y * (y * y) / -2, lambda y: y * y * -1.5
)
_fused_op(
    "Tanh", lambda xp, x: xp.tanh(x), "TanhGrad", lambda xp, y, dy: dy * (1 - y * y), lambda y: y * -2, conjugates=False
)
_fused_op(
    "Sigmoid",
    lambda xp, x: xp.sigmoid(x),
    "SigmoidGrad",
    lambda xp, y, dy: dy * y * (1 - y),
    lambda y: 1 - y * 2,
    conjugates=False,
)

unary_op("Exp", lambda xp, x: xp.exp(x), lambda g, x, y: g * y)
unary_op("Expm1", lambda xp, x: xp.expm1(x), lambda g, x, y: g * raw.Exp(x))
unary_op("Log", lambda xp, x: xp.log(x), lambda g, x, y: g / x)
unary_op("Log1p", lambda xp, x: xp.log1p(x), lambda g, x, y: g / (x + 1))
unary_op("Sin", lambda xp, x: xp.sin(x), lambda g, x, y: g * raw.Cos(x))
unary_op("Cos", lambda xp, x: xp.cos(x), lambda g, x, y: -g * raw.Sin(x))
unary_op("Tan", lambda xp, x: xp.tan(x), lambda g, x, y: g * (y * y + 1))
unary_op("Asin", lambda xp, x: xp.arcsin(x), lambda g, x, y: g * raw.Rsqrt(1 - x * x))
unary_op("Acos", lambda xp, x: xp.arccos(x), lambda g, x, y: -g * raw.Rsqrt(1 - x * x))
unary_op("Atan", lambda xp, x: xp.arctan(x), lambda g, x, y: g / (x * x + 1))
unary_op("Sinh", lambda xp, x: xp.sinh(x), lambda g, x, y: g * raw.Cosh(x))
unary_op("Cosh", lambda xp, x: xp.cosh(x), lambda g, x, y: g * raw.Sinh(x))
unary_op("Asinh", lambda xp, x: xp.arcsinh(x), lambda g, x, y: g / raw.Cosh(y))
unary_op("Acosh", lambda xp, x: xp.arccosh(x), lambda g, x, y: g / raw.Sinh(y))
unary_op("Atanh", lambda xp, x: xp.arctanh(x), lambda g, x, y: g / (1 - x * x))
unary_op("Erf", lambda xp, x: xp.erf(x), lambda g, x, y: g * _ERF_SLOPE * raw.Exp(-(x * x)), FLOATS)
unary_op("Erfc", lambda xp, x: xp.erfc(x), lambda g, x, y: g * -_ERF_SLOPE * raw.Exp(-(x * x)), FLOATS)
binary_op("Atan2", lambda xp, y, x: xp.arctan2(y, x), _arctan2_gradients, FLOATS, "y: T, x: T -> z: T")
binary_op(
    "Xlogy",
    lambda xp, x, y: xp.where(x == 0, 0, x * xp.log(y)),
    lambda g, x, y, z: (g * raw.Xlogy(nonzero_mask(x), y), g * raw.Xdivy(x, y)),
    INEXACT,
)
