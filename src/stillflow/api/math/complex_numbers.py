"""Building complex numbers and taking them apart."""

from __future__ import annotations

from collections.abc import Callable

from stillflow.api.array import creation
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    """`real + imag * 1j`, broadcast: complex64 from float32 parts, and complex128 from float64."""
    real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
    if real.dtype not in _COMPLEX_OF:
        raise TypeError(f"The parts of a complex number must be float32 or float64, not {real.dtype.name}.")
    return raw.Complex(real, imag, Tout=_COMPLEX_OF[real.dtype], name=name)


def _part(op_type: str, of_real: Callable[[Tensor], Tensor], input: TensorLike, name: str | None) -> Tensor:
    with name_scope(name, op_type, [input]) as name:
        x = convert_to_tensor(input, name="input")
        return getattr(raw, op_type)(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else of_real(x)


def real(input: TensorLike, name: str | None = None) -> Tensor:
    """The real part of each complex number. A real tensor comes back as it is."""
    return _part("Real", lambda x: x, input, name)


def imag(input: TensorLike, name: str | None = None) -> Tensor:
    """The imaginary part of each complex number, or zeros for a real tensor."""
    return _part("Imag", creation.zeros_like, input, name)


def angle(input: TensorLike, name: str | None = None) -> Tensor:
    """The phase of each complex number, in radians from -pi to pi. A real tensor gives zeros, negative or not."""
    return _part("Angle", creation.zeros_like, input, name)
