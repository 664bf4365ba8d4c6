"""Building complex numbers and taking them apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import COMPLEX, DType, complex64, float32
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import Formula
from stillflow.ops.gradient_sums import unbroadcast
from stillflow.ops.shape_rules import broadcast_inputs, same_shape


def _part_op(type: str, signature: str, part: Any, direction: Formula) -> None:
    """A real function of a complex x. `direction(x, y)` is where in the plane its result y grows, and how fast."""

    @op(type, signature, shape=same_shape, types=COMPLEX, host=True)
    def definition(xp: Arrays, x: Array, *, Tout: DType = float32) -> Array:
        return np.asarray(part(x), Tout.numpy)

    @definition.gradient
    def _(op: Operation, grad: Tensor) -> Tensor:
        x = op.inputs[0]
        return raw.Cast(grad, DstT=x.dtype) * direction(x, op.outputs[0])


_PART = "input: T=complex64 -> output: Tout"
_part_op("Real", _PART, np.real, lambda x, y: 1)
_part_op("Imag", _PART, np.imag, lambda x, y: 1j)
_part_op("Angle", _PART, np.angle, lambda x, y: 1j / raw.Conj(x))
_part_op("ComplexAbs", "x: T=complex64 -> y: Tout", np.abs, lambda x, y: raw.DivNoNan(x, raw.Cast(y, DstT=x.dtype)))


@op("Complex", "real: T=float32, imag: T -> out: Tout", shape=broadcast_inputs, host=True)
def make_complex(xp: Arrays, real: Array, imag: Array, *, Tout: DType = complex64) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), Tout.numpy)
    result.real, result.imag = real, imag
    return result


@make_complex.gradient
def _complex_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    (real, imag), grad = op.inputs, to_tensor(grad)
    return [
        unbroadcast(raw.Real(grad, Tout=real.dtype), real, imag),
        unbroadcast(raw.Imag(grad, Tout=real.dtype), imag, real),
    ]


@op("Conj", "input: T=complex64 -> output: T", shape=same_shape, types=COMPLEX)
def conjugate(xp: Arrays, input: Array) -> Array:
    return xp.conjugate(input)


conjugate.gradient(lambda op, grad: raw.Conj(grad))
