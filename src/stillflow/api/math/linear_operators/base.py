"""What every operator can do. Whatever its structure does not make cheaper goes through the dense matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stillflow.api.array import creation, shaping
from stillflow.api.flow import assertions
from stillflow.api.math import linalg, products, reductions
from stillflow.api.math.linear_operators import broadcasting
from stillflow.api.tracking.module import Module
from stillflow.core import dtypes, scopes
from stillflow.core.composites import is_tensor
from stillflow.core.conversion import convert_to_tensor, register_tensor_conversion_function
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

# The caller's promise about a matrix, which is not checked. None promises nothing.
Hint: TypeAlias = bool | None
HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")


def implied(hint: Hint, name: str, reason: str, holds: Any = True) -> Hint:
    """A hint that is true whenever `holds` is, for `reason`. The caller may not say otherwise."""
    if holds and hint is False:
        raise ValueError(f"{name} cannot be False: {reason}.")
    return True if holds else hint


def operand(value: TensorLike, name: str, least_rank: int, dtype: DTypeLike | None = None) -> Any:
    """A tensor that defines an operator. A variable is kept, and read at each use."""
    tensor: Any = value if hasattr(value, "assign") else convert_to_tensor(value, dtype, name)
    if tensor.shape.rank is not None and tensor.shape.rank < least_rank:
        raise ValueError(f"{name} must have rank {least_rank} or more, but has the shape {tensor.shape}.")
    return tensor


def _query(called: str, compute: Callable[[Any], Any], doc: str) -> Callable[..., Any]:
    def method(self: LinearOperator, name: str = called) -> Any:
        with self._name_scope(name):
            return compute(self)

    method.__doc__ = doc
    return method


class LinearOperator(Module):
    """A subclass gives `_shape`, `_shape_tensor`, and `_matmul` or `_to_dense`, and whatever else it can do faster."""

    def __init__(
        self,
        dtype: DTypeLike | None,
        graph_parents: list[Any] | None = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.graph_parents, self._name = graph_parents or [], name or type(self).__name__
        if not all(map(is_tensor, self.graph_parents)):
            raise ValueError(f"graph_parents must be tensors, not {graph_parents}.")
        self._dtype: Any = dtype and dtypes.as_dtype(dtype).base_dtype
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self.is_non_singular = implied(
            is_non_singular, "is_non_singular", "the operator is positive definite", is_positive_definite
        )
        self._is_square = implied(
            is_square,
            "is_square",
            "the operator is invertible or self-adjoint",
            self.is_non_singular or is_self_adjoint,
        )

    dtype = property(lambda self: self._dtype, doc="The type of the matrices' elements.")

    name_scope = property(lambda self: self._name_scope())

    def _name_scope(self, name: str | None = None) -> scopes.name_scope:
        return scopes.name_scope(self.name if name is None else f"{self.name}/{name}", values=self.graph_parents)

    def _hints(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in HINTS}

    def _shape(self) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define _shape.")

    def _shape_tensor(self) -> Tensor:
        if type(self)._to_dense is LinearOperator._to_dense:
            raise NotImplementedError(f"{type(self).__name__} must define _shape_tensor.")
        return shaping.shape(self._to_dense())

    def _to_dense(self) -> Tensor:
        if type(self)._matmul is LinearOperator._matmul:
            raise NotImplementedError(f"{type(self).__name__} must define _matmul.")
        identity = creation.eye(self.domain_dimension_tensor(), batch_shape=self.batch_shape_tensor(), dtype=self.dtype)
        dense = self.matmul(identity)
        dense.set_shape(self.shape)
        return dense

    def _diag_part(self) -> Tensor:
        return raw.MatrixDiagPart(self.to_dense())

    def _trace(self) -> Tensor:
        return reductions.reduce_sum(self.diag_part(), -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return products.matmul(self.to_dense(), x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return broadcasting.matrix_solve_with_broadcast(self.to_dense(), oriented(rhs, adjoint_arg), adjoint)

    def _determinant(self) -> Tensor:
        return raw.MatrixDeterminant(self.to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return raw.LogMatrixDeterminant(self.to_dense()).log_abs_determinant

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def _assert_non_singular(self) -> Operation:
        values = linalg.svd(self.to_dense(), compute_uv=False)
        size = raw.Cast(raw.Maximum(self.domain_dimension_tensor(), 100), DstT=values.dtype)
        least = reductions.reduce_max(values, -1) * size * np.finfo(values.dtype.numpy).eps
        return assertions.assert_less(least, reductions.reduce_min(values, -1), message=f"{self.name} is singular.")

    def _assert_positive_definite(self) -> Operation:
        dense = self.to_dense()
        values = linalg.self_adjoint_eigvals(dense + linalg.adjoint(dense))
        real = raw.Real(values, Tout=values.dtype.real_dtype) if values.dtype.is_complex else values
        return assertions.assert_positive(real, message=f"{self.name} is not positive definite.")

    def _assert_self_adjoint(self) -> Operation:
        dense = self.to_dense()
        return assertions.assert_equal(dense, linalg.adjoint(dense), message=f"{self.name} is not self-adjoint.")

    def _adjoint(self) -> LinearOperator:
        from stillflow.api.math.linear_operators.compound import LinearOperatorAdjoint

        return LinearOperatorAdjoint(self, **self._hints())

    def _inverse(self) -> LinearOperator:
        from stillflow.api.math.linear_operators.compound import LinearOperatorInversion

        return LinearOperatorInversion(self, **self._hints())

    def _cholesky(self) -> LinearOperator:
        from stillflow.api.math.linear_operators.matrices import LinearOperatorLowerTriangular

        return LinearOperatorLowerTriangular(raw.Cholesky(self.to_dense()), True, False, is_square=True)

    def _times(self, other: LinearOperator) -> LinearOperator | None:
        """`self @ other`, if it keeps a structure."""
        return None

    def _after(self, other: LinearOperator) -> LinearOperator | None:
        """`other @ self`, if it keeps a structure."""
        return None

    @property
    def shape(self) -> TensorShape:
        """The batch axes, then the rows and columns."""
        return self._shape()

    batch_shape = property(lambda self: self.shape[:-2], doc="The static shape without the two axes of a matrix.")
    tensor_rank = property(
        lambda self: self.shape.ndims, doc="The number of batch axes plus 2, or None if it is not known."
    )

    @property
    def domain_dimension(self) -> Dimension:
        """The number of columns."""
        return self.shape[-1]

    @property
    def range_dimension(self) -> Dimension:
        """The number of rows."""
        return self.shape[-2]

    @property
    def is_square(self) -> Hint:
        """From the hints, or else from the static shape."""
        seen = self.domain_dimension == self.range_dimension
        if seen and self._is_square is False:
            raise ValueError(f"is_square was given as False for {self.name}, whose shape is {self.shape}.")
        return seen if self._is_square is None else self._is_square

    def _square(self, purpose: str) -> LinearOperator:
        if self.is_square is False:
            raise NotImplementedError(f"{self.name} is not square, so it has no {purpose}.")
        return self

    def _extents(self, part: Any) -> Tensor:
        known = TensorShape(self.shape[part] if isinstance(part, slice) else [self.shape[part]])
        if not known.is_fully_defined():
            return self._shape_tensor()[part]
        return convert_to_tensor(known.as_list() if isinstance(part, slice) else known.as_list()[0], dtypes.int32)

    to_dense = _query("to_dense", lambda self: self._to_dense(), "The matrices as a tensor.")
    diag_part = _query("diag_part", lambda self: self._diag_part(), "The main diagonals.")
    trace = _query("trace", lambda self: self._trace(), "The sum of each diagonal.")
    determinant = _query("det", lambda self: self._square("determinant")._determinant(), "Each determinant.")
    log_abs_determinant = _query(
        "log_abs_det", lambda self: self._square("determinant")._log_abs_determinant(), "Each log(abs(determinant))."
    )
    shape_tensor = _query("shape_tensor", lambda self: self._extents(slice(0, None)), "The shape at run time.")
    batch_shape_tensor = _query("batch_shape_tensor", lambda self: self._extents(slice(-2)), "The batch axes.")
    domain_dimension_tensor = _query("domain_dimension_tensor", lambda self: self._extents(-1), "The columns.")
    range_dimension_tensor = _query("range_dimension_tensor", lambda self: self._extents(-2), "The rows.")
    tensor_rank_tensor = _query("tensor_rank_tensor", lambda self: shaping.size(self.shape_tensor()), "The rank.")
    assert_non_singular = _query("assert_non_singular", lambda self: self._assert_non_singular(), "Checks the hint.")
    assert_self_adjoint = _query("assert_self_adjoint", lambda self: self._assert_self_adjoint(), "Checks the hint.")
    assert_positive_definite = _query(
        "assert_positive_definite", lambda self: self._assert_positive_definite(), "Checks the hint."
    )

    def _argument(self, x: TensorLike, name: str, own_axis: int, axis: int) -> Tensor:
        tensor = convert_to_tensor(x, name=name, preferred_dtype=self.dtype)
        if tensor.dtype.base_dtype is not self.dtype:
            raise TypeError(f"{self.name} is {self.dtype.name}, but {name} is {tensor.dtype.name}.")
        self.shape[own_axis].assert_is_compatible_with(tensor.shape[axis])
        return tensor

    def _product(self, other: LinearOperator) -> LinearOperator:
        from stillflow.api.math.linear_operators.compound import product_of

        if not self.domain_dimension.is_compatible_with(other.range_dimension):
            raise ValueError(f"Operators of the shapes {self.shape} and {other.shape} cannot be multiplied.")
        return self._times(other) or other._after(self) or product_of(self, other)

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        """The product with matrices, or with another operator."""
        with self._name_scope(name):
            if isinstance(x, LinearOperator):
                return (self.H if adjoint else self)._product(x.H if adjoint_arg else x)
            x = self._argument(x, "x", -2 if adjoint else -1, -1 if adjoint_arg else -2)
            return self._matmul(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        """What this operator takes to `rhs`."""
        if self._square("exact solution").is_non_singular is False:
            raise NotImplementedError(f"{self.name} is singular, so it has no exact solution.")
        with self._name_scope(name):
            if isinstance(rhs, LinearOperator):
                return (self.H if adjoint else self).inverse()._product(rhs.H if adjoint_arg else rhs)
            rhs = self._argument(rhs, "rhs", -1 if adjoint else -2, -1 if adjoint_arg else -2)
            return self._solve(rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def matvec(self, x: TensorLike, adjoint: bool = False, name: str = "matvec") -> Tensor:
        """`matmul` for vectors."""
        column = shaping.expand_dims(convert_to_tensor(x, preferred_dtype=self.dtype), -1)
        return shaping.squeeze(self.matmul(column, adjoint, name=name), -1)

    def solvevec(self, rhs: TensorLike, adjoint: bool = False, name: str = "solve") -> Tensor:
        """`solve` for vectors."""
        column = shaping.expand_dims(convert_to_tensor(rhs, preferred_dtype=self.dtype), -1)
        return shaping.squeeze(self.solve(column, adjoint, name=name), -1)

    def add_to_tensor(self, x: TensorLike, name: str = "add_to_tensor") -> Tensor:
        """The sum of these matrices and others."""
        with self._name_scope(name):
            return self._add_to_tensor(convert_to_tensor(x, self.dtype, "x"))

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """The conjugate transpose."""
        with self._name_scope(name):
            return self if self.is_self_adjoint is True else self._adjoint()

    H = property(adjoint)

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """The operator that undoes this one."""
        if self.is_square is False or self.is_non_singular is False:
            raise ValueError(f"{self.name} has no inverse: it is singular, or not square.")
        with self._name_scope(name):
            return self._inverse()

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """The lower triangular L for which this is L @ L.H."""
        if not (self.is_self_adjoint and self.is_positive_definite):
            raise ValueError(f"A Cholesky factor needs is_self_adjoint and is_positive_definite set on {self.name}.")
        with self._name_scope(name):
            return self._cholesky()


def oriented(x: Tensor, adjoint: bool) -> Tensor:
    """The matrices or their adjoints."""
    return linalg.adjoint(x) if adjoint else x


def commuting_hints(a: LinearOperator, b: LinearOperator) -> dict[str, Any]:
    """The hints for the product of two square operators that commute."""
    symmetries = {a.is_self_adjoint, b.is_self_adjoint}
    is_self_adjoint = True if symmetries == {True} else False if symmetries == {True, False} else None
    is_positive = is_self_adjoint and a.is_positive_definite and b.is_positive_definite
    return dict(zip(HINTS, (both_non_singular(a, b), is_self_adjoint, is_positive or None, True)))


def both_non_singular(a: LinearOperator, b: LinearOperator) -> Hint:
    """The hint for the product of two square operators."""
    return False if False in (a.is_non_singular, b.is_non_singular) else a.is_non_singular and b.is_non_singular


register_tensor_conversion_function(
    LinearOperator, lambda value, dtype, name, as_ref: convert_to_tensor(value.to_dense(), dtype)
)
