"""Operators that are given by their entries: full, triangular, Toeplitz and Householder matrices."""

from __future__ import annotations

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.flow import assertions
from stillflow.api.math import complex_numbers, elementwise, linalg, products, reductions
from stillflow.api.math.linear_operators import broadcasting
from stillflow.api.math.linear_operators.base import Hint, LinearOperator, implied, operand, oriented
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class LinearOperatorFullMatrix(LinearOperator):
    """Any matrices."""

    def __init__(
        self,
        matrix: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = matrix = operand(matrix, f"{name}/matrix", 2)
        if not (self._matrix.dtype.is_floating or self._matrix.dtype.is_complex):
            raise TypeError(f"The matrix must hold real or complex floats, not {self._matrix.dtype.name}.")
        super().__init__(
            self._matrix.dtype, [matrix], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self._matrix.shape

    def _to_dense(self) -> Tensor:
        return convert_to_tensor(self._matrix)


class WithEigenvalues(LinearOperator):
    """An operator whose eigenvalues are at hand, as a triangular one's are on its diagonal."""

    def _eigenvalues(self) -> Tensor:
        return self._diag_part()

    def _determinant(self) -> Tensor:
        return elementwise.cast(reductions.reduce_prod(self._eigenvalues(), -1), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return elementwise.cast(reductions.reduce_sum(elementwise.log(abs(self._eigenvalues())), -1), self.dtype)

    def _assert_non_singular(self) -> Operation:
        return assertions.assert_positive(abs(self._eigenvalues()), message=f"{self.name} is singular.")


class Diagonalized(WithEigenvalues):
    """An operator that is diagonal in an orthogonal basis, so that its eigenvalues tell all."""

    def _assert_positive_definite(self) -> Operation:
        real = complex_numbers.real(self._eigenvalues())
        return assertions.assert_positive(real, message=f"{self.name} is not positive definite.")

    def _assert_self_adjoint(self) -> Operation:
        imaginary = complex_numbers.imag(self._eigenvalues())
        return assertions.assert_equal(imaginary, raw.ZerosLike(imaginary), message=f"{self.name} is not self-adjoint.")


class LinearOperatorLowerTriangular(WithEigenvalues):
    """What lies above the diagonal is ignored."""

    def __init__(
        self,
        tril: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        self._tril = operand(tril, f"{name}/tril", 2)
        is_square = implied(is_square, "is_square", "only square triangles are supported")
        super().__init__(
            self._tril.dtype, [self._tril], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self._tril.shape

    def _to_dense(self) -> Tensor:
        return raw.MatrixBandPart(self._tril, -1, 0)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = oriented(rhs, adjoint_arg)
        return broadcasting.matrix_triangular_solve_with_broadcast(self._tril, rhs, adjoint=adjoint)


class LinearOperatorToeplitz(LinearOperator):
    """Each diagonal is constant. The main one is taken from `col`."""

    def __init__(
        self,
        col: TensorLike,
        row: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self.col, self.row = operand(col, f"{name}/col", 1), operand(row, f"{name}/row", 1)
        if not self.col.shape[-1].is_compatible_with(self.row.shape[-1]):
            raise ValueError(f"col and row must be equally long, not {self.col.shape} and {self.row.shape}.")
        is_square = implied(is_square, "is_square", "only square Toeplitz matrices are supported")
        super().__init__(
            self.row.dtype,
            [self.row, self.col],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _shape(self) -> TensorShape:
        shape = broadcasting.common_shape([self.col.shape, self.row.shape])
        return shape.concatenate(shape[-1:])

    def _to_dense(self) -> Tensor:
        col, row = self.col + raw.ZerosLike(self.row), self.row + raw.ZerosLike(self.col)
        size = shaping.shape(col)[-1]
        places = raw.Range(0, size, 1)
        diagonals = raw.ConcatV2([row[..., :0:-1], col], -1)
        dense = gathering.gather(diagonals, places[:, None] - places + size - 1, axis=-1)
        dense.set_shape(self.shape)
        return dense


class LinearOperatorHouseholder(LinearOperator):
    """The reflection that turns `reflection_axis` round."""

    def __init__(
        self,
        reflection_axis: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        self.reflection_axis = axis = operand(reflection_axis, f"{name}/reflection_axis", 1)
        if is_positive_definite:
            raise ValueError("is_positive_definite cannot be True: a reflection has the eigenvalue -1.")
        for hint, called in ((is_self_adjoint, "is_self_adjoint"), (is_square, "is_square")):
            implied(hint, called, "a reflection is its own adjoint")
        super().__init__(axis.dtype, [axis], is_non_singular, True, False, True, name)

    def _shape(self) -> TensorShape:
        return self.reflection_axis.shape.concatenate(self.reflection_axis.shape[-1:])

    def _shape_tensor(self) -> Tensor:
        shape = shaping.shape(self.reflection_axis)
        return broadcasting.joined(shape, shape[-1:])

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        x, axis = oriented(x, adjoint_arg), self.reflection_axis
        unit = (axis / linalg.norm(axis, axis=-1, keepdims=True))[..., None]
        return x - 2 * unit * products.matmul(unit, x, adjoint_a=True)

    _solve = _matmul  # type: ignore[assignment]

    def _determinant(self) -> Tensor:
        return -creation.ones(self.batch_shape_tensor(), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return creation.zeros(self.batch_shape_tensor(), self.dtype)

    def _inverse(self) -> LinearOperator:
        return self
