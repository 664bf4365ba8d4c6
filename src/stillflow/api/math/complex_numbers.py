"""Building complex numbers and taking them apart."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation
from stillflow.api.math.elementwise import Builder, named
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
    if real.dtype not in _COMPLEX_OF:
        raise TypeError(f"The parts of a complex number must be float32 or float64, not {real.dtype.name}.")
    return raw.Complex(real, imag, Tout=_COMPLEX_OF[real.dtype], name=name)


def _part(op_type: str, of_real: Builder) -> Builder:
    def function(input: Any, name: str | None = None) -> Tensor:
        with name_scope(name, op_type, [input]) as name:
            x = convert_to_tensor(input, name="input")
            return getattr(raw, op_type)(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else of_real(x)

    return named(function, op_type.lower())


real = _part("Real", lambda x: x)
imag = _part("Imag", lambda x: creation.zeros_like(x))
angle = _part("Angle", lambda x: creation.zeros_like(x))
