"""Cyclic convolutions along one, two or three axes, given by their spectra."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.api.array import shaping
from stillflow.api.flow import assertions
from stillflow.api.math import complex_numbers, elementwise, reductions
from stillflow.api.math.linear_operators import broadcasting
from stillflow.api.math.linear_operators.base import Hint, LinearOperator, commuting_hints, implied, operand, oriented
from stillflow.api.math.linear_operators.matrices import Diagonalized
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _Circulant(Diagonalized):
    block_depth: int

    def __init__(
        self,
        spectrum: TensorLike,
        input_output_dtype: DTypeLike = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        self.spectrum = spectrum = operand(spectrum, "spectrum", self.block_depth)
        is_self_adjoint = implied(
            is_self_adjoint, "is_self_adjoint", "the spectrum is real", not self.spectrum.dtype.is_complex
        )
        is_square = implied(is_square, "is_square", "the operator is circulant")
        super().__init__(
            input_output_dtype, [spectrum], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    @property
    def block_shape(self) -> TensorShape:
        """The extents of the axes that are convolved."""
        return self.spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Tensor:
        """`block_shape` at run time."""
        return shaping.shape(self.spectrum)[-self.block_depth :]

    def _shape(self) -> TensorShape:
        size = math.prod(self.block_shape.as_list()) if self.block_shape.is_fully_defined() else None
        return self.spectrum.shape[: -self.block_depth].concatenate([size, size])

    def _shape_tensor(self) -> Tensor:
        size = reductions.reduce_prod(self.block_shape_tensor())
        return broadcasting.joined(shaping.shape(self.spectrum)[: -self.block_depth], [size, size])

    def _complex(self, x: Any) -> Tensor:
        is_double = self.spectrum.dtype.base_dtype in (dtypes.float64, dtypes.complex128)
        return elementwise.cast(x, dtypes.complex128 if is_double else dtypes.complex64)

    def _transform(self, kind: str, x: Tensor) -> Tensor:
        return getattr(raw, kind + ("", "2D", "3D")[self.block_depth - 1])(x)

    def _flat(self, blocks: Tensor) -> Tensor:
        return raw.Reshape(
            blocks, broadcasting.joined(shaping.shape(blocks)[: -self.block_depth], self.shape_tensor()[-1:])
        )

    def _eigenvalues(self) -> Tensor:
        return self._flat(self._complex(self.spectrum))

    def _filtered(self, x: Tensor, gains: Tensor, adjoint: bool) -> Tensor:
        columns = shaping.matrix_transpose(self._complex(x))
        blocks = raw.Reshape(columns, broadcasting.joined(shaping.shape(columns)[:-1], self.block_shape_tensor()))
        gains = shaping.expand_dims(elementwise.conj(gains) if adjoint else gains, -1 - self.block_depth)
        filtered = self._flat(self._transform("IFFT", gains * self._transform("FFT", blocks)))
        result = elementwise.cast(shaping.matrix_transpose(filtered), self.dtype)
        result.set_shape(broadcasting.common_shape([self.batch_shape, x.shape[:-2]]).concatenate(x.shape[-2:]))
        return result

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(oriented(x, adjoint_arg), self._complex(self.spectrum), adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(oriented(rhs, adjoint_arg), 1 / self._complex(self.spectrum), adjoint)

    def _trace(self) -> Tensor:
        return elementwise.cast(reductions.reduce_sum(self._eigenvalues(), -1), self.dtype)

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """What the operator convolves with."""
        with self._name_scope(name):
            return elementwise.cast(self._transform("IFFT", self._complex(self.spectrum)), self.dtype)

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Operation:
        """Checks that the kernel is real."""
        with self._name_scope(name):
            imaginary = abs(complex_numbers.imag(self.convolution_kernel()))
            size = elementwise.cast(self.domain_dimension_tensor(), imaginary.dtype)
            bound = size * np.finfo(imaginary.dtype.numpy).eps
            return assertions.assert_less(imaginary, bound, message="The spectrum is not Hermitian.")

    def _adjoint(self) -> LinearOperator:
        return type(self)(elementwise.conj(self.spectrum), self.dtype, **self._hints())

    def _inverse(self) -> LinearOperator:
        return type(self)(1 / self.spectrum, self.dtype, **self._hints())

    def _times(self, other: LinearOperator) -> LinearOperator | None:
        if type(other) is not type(self) or self.block_depth > 1:
            return None
        return type(self)(self.spectrum * other.spectrum, self.dtype, **commuting_hints(self, other))


class LinearOperatorCirculant(_Circulant):
    """Each column is the one before it, shifted down cyclically."""

    block_depth = 1


class LinearOperatorCirculant2D(_Circulant):
    """A cyclic convolution of flattened images."""

    block_depth = 2


class LinearOperatorCirculant3D(_Circulant):
    """A cyclic convolution of flattened volumes."""

    block_depth = 3
