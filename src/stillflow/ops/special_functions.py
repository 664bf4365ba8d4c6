"""The gamma function and its kin, and Bessel functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import FLOATS
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import Formula, binary_op, scalar_like, unary_op
from stillflow.ops.gradient_sums import unbroadcast
from stillflow.ops.shape_rules import broadcast_inputs, same_shape


def _from_scipy(name: str, *arrays: Array) -> Array:
    import scipy.special

    return np.asarray(getattr(scipy.special, name)(*(each.astype(np.float64) for each in arrays)), arrays[0].dtype)


def _order_op(type: str, compute: Callable[[Array, Array], Array], formula: Formula) -> None:
    binary_op(type, lambda xp, a, x: compute(a, x), formula, FLOATS, "a: T, x: T -> z: T", host=True)


def _igamma_slope(a: Array, x: Array) -> Array:
    """The derivative in `a`, by a five-point difference of whichever tail is the smaller, and so the more exact."""
    order, point = a.astype(np.float64), x.astype(np.float64)
    step = 1e-3 * np.minimum(order, np.sqrt(order))

    def tail(steps: int) -> Array:
        moved = order + steps * step
        return np.where(point < order, _from_scipy("gammainc", moved, point), -_from_scipy("gammaincc", moved, point))

    return ((8 * (tail(1) - tail(-1)) - (tail(2) - tail(-2))) / (12 * step)).astype(a.dtype)


def _igamma_gradients(grad: Tensor, a: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    return grad * raw.IgammaGradA(a, x), grad * raw.Exp((a - 1) * raw.Log(x) - x - raw.Lgamma(a))


unary_op("Lgamma", lambda xp, x: xp.lgamma(x), lambda g, x, y: g * raw.Digamma(x), FLOATS)
unary_op("Digamma", lambda xp, x: xp.digamma(x), lambda g, x, y: g * raw.Polygamma(scalar_like(1, x), x), FLOATS)
_order_op("Igamma", lambda a, x: _from_scipy("gammainc", a, x), _igamma_gradients)
_order_op("Igammac", lambda a, x: _from_scipy("gammaincc", a, x), lambda g, *rest: _igamma_gradients(-g, *rest))
# It has no gradient of its own, and asking for one is an error.
op("IgammaGradA", "a: T, x: T -> z: T", shape=broadcast_inputs, types=FLOATS, host=True)(
    lambda xp, a, x: _igamma_slope(a, x)
)
_order_op(
    "Polygamma", lambda a, x: _from_scipy("polygamma", a, x), lambda g, a, x, z: (None, g * raw.Polygamma(a + 1, x))
)
binary_op(
    "Zeta",
    lambda xp, x, q: _from_scipy("zeta", x, q),
    lambda g, x, q, z: (None, -g * x * raw.Zeta(x + 1, q)),
    FLOATS,
    "x: T, q: T -> z: T",
    host=True,
)


@op("Betainc", "a: T, b: T, x: T -> z: T", shape=broadcast_inputs, types=FLOATS, host=True)
def betainc(xp: Arrays, a: Array, b: Array, x: Array) -> Array:
    return _from_scipy("betainc", a, b, x)


@betainc.gradient
def _betainc_gradient(op: Operation, grad: Tensor) -> list[Any]:
    a, b, x = op.inputs
    log_beta = raw.Lgamma(a) + raw.Lgamma(b) - raw.Lgamma(a + b)
    density = raw.Exp((a - 1) * raw.Log(x) + (b - 1) * raw.Log1p(-x) - log_beta)
    return [None, None, unbroadcast(to_tensor(grad) * density, x, op.outputs[0])]


@op("BesselI0e", "x: T -> y: T", shape=same_shape, types=FLOATS, host=True)
def bessel_i0e(xp: Arrays, x: Array) -> Array:
    return _from_scipy("i0e", x)


@op("BesselI1e", "x: T -> y: T", shape=same_shape, types=FLOATS, host=True)
def bessel_i1e(xp: Arrays, x: Array) -> Array:
    return _from_scipy("i1e", x)


@bessel_i0e.gradient
def _i0e_gradient(op: Operation, grad: Tensor) -> Tensor:
    x = op.inputs[0]
    return to_tensor(grad) * (raw.BesselI1e(x) - raw.Sign(x) * op.outputs[0])


@bessel_i1e.gradient
def _i1e_gradient(op: Operation, grad: Tensor) -> Tensor:
    x, y = op.inputs[0], op.outputs[0]
    slope = raw.BesselI0e(x) - y * raw.Sign(x) - raw.DivNoNan(y, x)
    return to_tensor(grad) * raw.SelectV2(raw.Equal(x, 0), scalar_like(0.5, x), slope)
