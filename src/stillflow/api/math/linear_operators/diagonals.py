"""Diagonal operators, and the identity and zero."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.flow import assertions, grouping
from stillflow.api.math import elementwise
from stillflow.api.math.linear_operators import broadcasting
from stillflow.api.math.linear_operators.base import (
    Hint,
    LinearOperator,
    both_non_singular,
    commuting_hints,
    implied,
    operand,
    oriented,
)
from stillflow.api.math.linear_operators.matrices import Diagonalized, LinearOperatorLowerTriangular
from stillflow.core import dtypes, errors
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value, constant_value_as_shape


def _extents(value: Any, name: str, rank: int, is_checked: bool) -> Tensor:
    """A size or a shape. One that is not known yet is checked when it runs, if `is_checked`."""
    is_empty = isinstance(value, list | tuple | TensorShape) and not len(value)
    tensor = convert_to_tensor(value, dtypes.int32 if is_empty else None, name)
    if not tensor.dtype.is_integer:
        raise TypeError(f"{name} must be of an integer type, not {tensor.dtype.name}.")
    if (known := constant_value(tensor)) is not None and (known.ndim != rank or (known < 0).any()):
        raise ValueError(f"{name} must have rank {rank} and may not be negative, but is {known}.")
    if is_checked:
        checks = (
            assertions.assert_rank(tensor, rank, message=name),
            assertions.assert_non_negative(tensor, message=name),
        )
        tensor = grouping.with_dependencies(checks, tensor)
    return elementwise.cast(tensor, dtypes.int32)


def _known(size: Tensor) -> int | None:
    value = constant_value(size)
    return None if value is None else int(value)


class _Diagonal(Diagonalized):
    def _set_up(self, values: Any, hints: tuple[Hint, Hint, Hint, Hint], name: str) -> None:
        is_non_singular, is_self_adjoint, is_positive_definite, is_square = hints
        is_self_adjoint = implied(
            is_self_adjoint, "is_self_adjoint", "the diagonal is real", not values.dtype.is_complex
        )
        is_square = implied(is_square, "is_square", "the operator is diagonal")
        super().__init__(
            values.dtype, [values], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _to_dense(self) -> Tensor:
        return raw.MatrixDiag(self._diag_part())

    def _shape_tensor(self) -> Tensor:
        shape = shaping.shape(self._diag_part())
        return broadcasting.joined(shape, shape[-1:])

    def _column(self, adjoint: bool) -> Tensor:
        diagonal = self._diag_part()
        return shaping.expand_dims(elementwise.conj(diagonal) if adjoint else diagonal, -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._column(adjoint) * oriented(x, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return oriented(rhs, adjoint_arg) / self._column(adjoint)

    def _mapped(self, function: Any) -> LinearOperator:
        return LinearOperatorDiag(function(self._diag_part()), **self._hints())

    def _adjoint(self) -> LinearOperator:
        return self._mapped(elementwise.conj)

    def _inverse(self) -> LinearOperator:
        return self._mapped(lambda values: 1 / values)

    def _cholesky(self) -> LinearOperator:
        return self._mapped(raw.Sqrt)

    def _scaled_triangle(self, other: LinearOperator, axis: int) -> LinearOperator | None:
        if not isinstance(other, LinearOperatorLowerTriangular):
            return None
        scaled = shaping.expand_dims(self._diag_part(), axis) * other.to_dense()
        return LinearOperatorLowerTriangular(scaled, both_non_singular(self, other))

    def _times(self, other: LinearOperator) -> LinearOperator | None:
        if isinstance(other, LinearOperatorIdentity):
            return self
        if isinstance(other, _Diagonal):
            return LinearOperatorDiag(self._diag_part() * other._diag_part(), **commuting_hints(self, other))
        return self._scaled_triangle(other, -1)

    def _after(self, other: LinearOperator) -> LinearOperator | None:
        return self._scaled_triangle(other, -2)


class LinearOperatorDiag(_Diagonal):
    """Diagonal matrices."""

    def __init__(
        self,
        diag: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = operand(diag, f"{name}/diag", 1)
        self._set_up(self.diag, (is_non_singular, is_self_adjoint, is_positive_definite, is_square), name)

    def _shape(self) -> TensorShape:
        return self.diag.shape.concatenate(self.diag.shape[-1:])

    def _diag_part(self) -> Tensor:
        return convert_to_tensor(self.diag)


def _with_rows(x: Tensor, rows: Tensor, is_checked: bool) -> Tensor:
    if not is_checked:
        return x
    check = assertions.assert_equal(shaping.shape(x)[-2], rows, message="The operator and x do not fit.")
    return grouping.with_dependencies([check], x)


class _Multiple(_Diagonal):
    """A multiple of the identity."""

    _multiplier: Any
    _num_rows: Tensor
    _is_checked: bool

    def _shape(self) -> TensorShape:
        return self._multiplier.shape.concatenate([_known(self._num_rows)] * 2)

    def _diag_part(self) -> Tensor:
        return shaping.expand_dims(self._multiplier, -1) * creation.ones([self._num_rows], self.dtype)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return super()._matmul(_with_rows(oriented(x, adjoint_arg), self._num_rows, self._is_checked), adjoint)

    def _mapped(self, function: Any) -> LinearOperator:
        return LinearOperatorScaledIdentity(self._num_rows, function(self._multiplier), **self._hints())


class LinearOperatorScaledIdentity(_Multiple):
    """The identity times a number, of which there is one for each matrix."""

    def __init__(
        self,
        num_rows: TensorLike,
        multiplier: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self.multiplier = self._multiplier = operand(multiplier, f"{name}/multiplier", 0)
        self._num_rows, self._is_checked = _extents(num_rows, "num_rows", 0, assert_proper_shapes), assert_proper_shapes
        self._set_up(self.multiplier, (is_non_singular, is_self_adjoint, is_positive_definite, is_square), name)

    def _times(self, other: LinearOperator) -> LinearOperator | None:
        if not isinstance(other, LinearOperatorScaledIdentity):
            return super()._times(other)
        product = self.multiplier * other.multiplier
        return LinearOperatorScaledIdentity(self._num_rows, product, **commuting_hints(self, other))


class LinearOperatorIdentity(_Multiple):
    """Identity matrices."""

    def __init__(
        self,
        num_rows: TensorLike,
        batch_shape: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        hints = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        if not all(hints):
            raise ValueError("Every hint holds for the identity, so leave them all True.")
        self._num_rows, self._is_checked = _extents(num_rows, "num_rows", 0, assert_proper_shapes), assert_proper_shapes
        batch = _extents(() if batch_shape is None else batch_shape, "batch_shape", 1, assert_proper_shapes)
        self._multiplier = creation.ones(batch, dtype or dtypes.float32)
        self._set_up(self._multiplier, hints, name)

    def _mapped(self, function: Any) -> LinearOperator:
        return self

    def _times(self, other: LinearOperator) -> LinearOperator:
        return other

    _after = _times


class LinearOperatorZeros(LinearOperator):
    """Matrices of zeros."""

    def __init__(
        self,
        num_rows: TensorLike,
        num_columns: TensorLike | None = None,
        batch_shape: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        if is_non_singular or is_positive_definite or (is_square and not is_self_adjoint):
            raise ValueError("Zeros are singular, not positive definite, and self-adjoint if they are square.")
        self._is_checked = checks = assert_proper_shapes
        rows = _extents(num_rows, "num_rows", 0, checks)
        self._sizes = [rows, rows if num_columns is None else _extents(num_columns, "num_columns", 0, checks)]
        self._batch = _extents(() if batch_shape is None else batch_shape, "batch_shape", 1, checks)
        if is_square and len(set(map(_known, self._sizes)) - {None}) > 1:
            raise ValueError("num_rows and num_columns differ, so pass is_square=False and is_self_adjoint=False.")
        super().__init__(
            dtype or dtypes.float32, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return constant_value_as_shape(self._batch).concatenate(list(map(_known, self._sizes)))

    def _to_dense(self) -> Tensor:
        return creation.zeros(broadcasting.joined(self._batch, self._sizes), self.dtype)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rows, columns = self._sizes[::-1] if adjoint else self._sizes
        shape = shaping.shape(_with_rows(oriented(x, adjoint_arg), columns, self._is_checked))
        batch = broadcasting.common_shape_tensor([self._batch, shape[:-2]])
        return creation.zeros(broadcasting.joined(batch, [rows], shape[-1:]), self.dtype)

    def _determinant(self) -> Tensor:
        return creation.zeros(self._batch, self.dtype)

    def _assert_non_singular(self) -> Operation:
        raise errors.invalid("Zeros are singular, and not positive definite.")

    _assert_positive_definite = _assert_non_singular

    def _times(self, other: LinearOperator) -> LinearOperator:
        if not (self.is_square and other.is_square):
            raise ValueError("Zeros can be multiplied with another operator only if both are square.")
        return self

    _after = _times
