"""Stacks of matrices that know their structure. The `is_` arguments are the caller's promises, kept as attributes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.math import elementwise, linalg, products, reductions
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _query(called: str, compute: Callable[[Any], Tensor]) -> Callable[..., Tensor]:
    def method(self: LinearOperator, name: str = called) -> Tensor:
        with self._name_scope(name):
            return compute(self)

    return method


def _with_common_batch(matrix: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """Solvers do not broadcast."""
    if matrix.shape[:-2].is_fully_defined() and matrix.shape[:-2] == rhs.shape[:-2]:
        return matrix, rhs
    return matrix * creation.ones_like(rhs[..., :1, :1]), rhs * creation.ones_like(matrix[..., :1, :1])


class LinearOperator:
    """A subclass gives `_shape` and `_to_dense`, and whatever else its structure makes cheaper."""

    def __init__(
        self,
        dtype: Any,
        graph_parents: list[Any] | None = None,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.graph_parents, self.name = dtype, graph_parents or [], name or type(self).__name__
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self.is_non_singular = is_positive_definite or is_non_singular
        self._is_square = self.is_non_singular or is_self_adjoint or is_square

    def _name_scope(self, name: str) -> name_scope:
        return name_scope(f"{self.name}/{name}", values=self.graph_parents)

    def _shape(self) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define _shape.")

    def _to_dense(self) -> Tensor:
        size = self.shape[-1]
        return self._matmul(creation.eye(int(size), batch_shape=self.batch_shape.as_list(), dtype=self.dtype))

    def _diag_part(self) -> Tensor:
        return raw.MatrixDiagPart(self._to_dense())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return products.matmul(self._to_dense(), x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return raw.MatrixSolve(*_with_common_batch(self._to_dense(), rhs), adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return raw.MatrixDeterminant(self._to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return raw.LogMatrixDeterminant(self._to_dense()).log_abs_determinant

    @property
    def shape(self) -> TensorShape:
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.ndims

    @property
    def domain_dimension(self) -> Dimension:
        return self.shape[-1]

    @property
    def range_dimension(self) -> Dimension:
        return self.shape[-2]

    @property
    def is_square(self) -> bool | None:
        return self.domain_dimension == self.range_dimension if self._is_square is None else self._is_square

    to_dense = _query("to_dense", lambda self: self._to_dense())
    diag_part = _query("diag_part", lambda self: self._diag_part())
    trace = _query("trace", lambda self: reductions.reduce_sum(self._diag_part(), -1))
    determinant = _query("det", lambda self: self._determinant())
    log_abs_determinant = _query("log_abs_det", lambda self: self._log_abs_determinant())
    shape_tensor = _query("shape_tensor", lambda self: shaping.shape(self._to_dense()))
    batch_shape_tensor = _query("batch_shape_tensor", lambda self: self.shape_tensor()[:-2])
    domain_dimension_tensor = _query("domain_dimension_tensor", lambda self: self.shape_tensor()[-1])
    range_dimension_tensor = _query("range_dimension_tensor", lambda self: self.shape_tensor()[-2])

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        if isinstance(x, LinearOperator):
            return LinearOperatorFullMatrix(self.matmul(x.to_dense(), adjoint, adjoint_arg, name))
        with self._name_scope(name):
            return self._matmul(convert_to_tensor(x, self.dtype, "x"), adjoint, adjoint_arg)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        if isinstance(rhs, LinearOperator):
            return LinearOperatorFullMatrix(self.solve(rhs.to_dense(), adjoint, adjoint_arg, name))
        with self._name_scope(name):
            rhs = convert_to_tensor(rhs, self.dtype, "rhs")
            return self._solve(linalg.adjoint(rhs) if adjoint_arg else rhs, adjoint)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Tensor:
        return shaping.squeeze(self.matmul(shaping.expand_dims(x, -1), adjoint, name=name), -1)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Tensor:
        return shaping.squeeze(self.solve(shaping.expand_dims(rhs, -1), adjoint, name=name), -1)

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        with self._name_scope(name):
            return self._to_dense() + x

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        return LinearOperatorFullMatrix(linalg.adjoint(self.to_dense(), name))

    def inverse(self, name: str = "inverse") -> LinearOperator:
        return LinearOperatorFullMatrix(raw.MatrixInverse(self.to_dense(), name=name), is_non_singular=True)

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        return LinearOperatorLowerTriangular(raw.Cholesky(self.to_dense(), name=name), is_non_singular=True)


class LinearOperatorFullMatrix(LinearOperator):
    def __init__(
        self,
        matrix: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = convert_to_tensor(matrix, name=f"{name}/matrix")
        self._matrix.shape.with_rank_at_least(2)
        super().__init__(
            self._matrix.dtype, [self._matrix], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self._matrix.shape

    def _to_dense(self) -> Tensor:
        return self._matrix


class _Triangular(LinearOperator):
    def _determinant(self) -> Tensor:
        return reductions.reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return reductions.reduce_sum(elementwise.log(abs(self._diag_part())), -1)


class LinearOperatorLowerTriangular(_Triangular, LinearOperatorFullMatrix):
    """What lies above the diagonal is ignored."""

    def __init__(
        self,
        tril: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        super().__init__(tril, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _to_dense(self) -> Tensor:
        return raw.MatrixBandPart(self._matrix, -1, 0)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return raw.MatrixTriangularSolve(*_with_common_batch(self._matrix, rhs), adjoint=adjoint)


class LinearOperatorDiag(_Triangular):
    def __init__(
        self,
        diag: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = convert_to_tensor(diag, name=f"{name}/diag")
        self.diag.shape.with_rank_at_least(1)
        is_self_adjoint = is_self_adjoint if self.diag.dtype.is_complex else True
        super().__init__(
            self.diag.dtype, [self.diag], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self.diag.shape.concatenate(self.diag.shape[-1:])

    def _to_dense(self) -> Tensor:
        return raw.MatrixDiag(self.diag)

    def _diag_part(self) -> Tensor:
        return self.diag

    def _column(self, adjoint: bool) -> Tensor:
        return shaping.expand_dims(elementwise.conj(self.diag) if adjoint else self.diag, -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._column(adjoint) * (linalg.adjoint(x) if adjoint_arg else x)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._column(adjoint)


class LinearOperatorScaledIdentity(LinearOperatorDiag):
    """Shapes are checked whether or not `assert_proper_shapes` asks for it."""

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self.multiplier = convert_to_tensor(multiplier, name=f"{name}/multiplier")
        diag = shaping.expand_dims(self.multiplier, -1) * creation.ones([num_rows], self.multiplier.dtype)
        super().__init__(diag, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)


class LinearOperatorIdentity(LinearOperatorScaledIdentity):
    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: bool = True,
        is_self_adjoint: bool = True,
        is_positive_definite: bool = True,
        is_square: bool = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        ones = creation.ones([] if batch_shape is None else batch_shape, dtype or float32)
        super().__init__(
            num_rows,
            ones,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            assert_proper_shapes,
            name,
        )
