"""Operators that are made of others."""

from __future__ import annotations

import operator as python_operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.flow import grouping
from stillflow.api.math import elementwise, products
from stillflow.api.math.linear_operators import broadcasting
from stillflow.api.math.linear_operators.base import (
    HINTS,
    Hint,
    LinearOperator,
    both_non_singular,
    implied,
    operand,
    oriented,
)
from stillflow.api.math.linear_operators.diagonals import LinearOperatorDiag, LinearOperatorIdentity
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _sum(terms: Iterable[Any]) -> Any:
    return reduce(python_operator.add, terms)


def _product(factors: Iterable[Any]) -> Any:
    return reduce(python_operator.mul, factors)


class _View(LinearOperator):
    """An operator that shares all hints with the one that it is made of."""

    def _set_up(self, operator: LinearOperator, given: tuple[Hint, ...], name: str) -> None:
        self.operator, hints = operator, operator._hints()
        for called, hint in zip(HINTS, given):
            if hint is not None and hints[called] not in (None, hint):
                raise ValueError(f"{called} is {hints[called]} for {operator.name}, so it cannot be {hint} here.")
            hints[called] = hints[called] if hint is None else hint
        super().__init__(operator.dtype, operator.graph_parents, name=name, **hints)

    def _shape(self) -> TensorShape:
        return self.operator.batch_shape.concatenate([self.operator.domain_dimension, self.operator.range_dimension])

    def _shape_tensor(self) -> Tensor:
        shape = self.operator.shape_tensor()
        return broadcasting.joined(shape[:-2], [shape[-1], shape[-2]])

    def _assert_non_singular(self) -> Operation:
        return self.operator.assert_non_singular()

    def _assert_positive_definite(self) -> Operation:
        return self.operator.assert_positive_definite()

    def _assert_self_adjoint(self) -> Operation:
        return self.operator.assert_self_adjoint()


class LinearOperatorAdjoint(_View):
    """The conjugate transpose of an operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._set_up(
            operator,
            (is_non_singular, is_self_adjoint, is_positive_definite, is_square),
            name or f"{operator.name}_adjoint",
        )

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self.operator.matmul(x, not adjoint, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self.operator.solve(rhs, not adjoint, adjoint_arg)

    def _determinant(self) -> Tensor:
        return elementwise.conj(self.operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self.operator.log_abs_determinant()

    def _adjoint(self) -> LinearOperator:
        return self.operator


class LinearOperatorInversion(_View):
    """The inverse of an operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        if False in (is_non_singular, is_square, operator.is_non_singular, operator.is_square):
            raise ValueError("is_non_singular and is_square cannot be False for an operator that is inverted.")
        self._set_up(
            operator,
            (is_non_singular, is_self_adjoint, is_positive_definite, is_square),
            name or f"{operator.name}_inv",
        )

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self.operator.solve(x, adjoint, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self.operator.matmul(rhs, adjoint, adjoint_arg)

    def _determinant(self) -> Tensor:
        return 1 / self.operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -self.operator.log_abs_determinant()

    def _inverse(self) -> LinearOperator:
        return self.operator


class _OfSeveral(LinearOperator):
    # Joins the parts' names, and says which hints hold for the whole if they do for every part.
    _separator: str
    _inherited: tuple[str, ...] = HINTS[:3]

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.operators = parts = list(operators)
        if not parts:
            raise ValueError("Give at least one operator.")
        if len({each.dtype for each in parts}) > 1:
            raise TypeError(f"The operators must have one dtype, not {[each.dtype.name for each in parts]}.")
        hints = dict(zip(HINTS, (is_non_singular, is_self_adjoint, is_positive_definite, is_square)))
        for called in self._inherited:
            holds = all(getattr(each, called) for each in parts)
            hints[called] = implied(hints[called], called, "it is True for every part", holds)
        parents = [parent for each in parts for parent in each.graph_parents]
        name = name or self._separator.join(each.name for each in parts)
        super().__init__(parts[0].dtype, parents, name=name, **hints)

    def _size(self, rows: list[Any], columns: list[Any]) -> list[Any]:
        """The rows and columns of the whole, from those of the parts."""
        raise NotImplementedError

    def _shape(self) -> TensorShape:
        parts = self.operators
        size = self._size([each.range_dimension for each in parts], [each.domain_dimension for each in parts])
        return broadcasting.common_shape([each.batch_shape for each in parts]).concatenate(size)

    def _shape_tensor(self) -> Tensor:
        shapes = [each.shape_tensor() for each in self.operators]
        size = self._size([each[-2] for each in shapes], [each[-1] for each in shapes])
        return broadcasting.joined(broadcasting.common_shape_tensor([each[:-2] for each in shapes]), size)

    def _is_all_square(self) -> bool:
        return all(each.is_square for each in self.operators)

    def _determinant(self) -> Tensor:
        if not self._is_all_square():
            return super()._determinant()
        return _product(self._repeated(each, each.determinant(), raw.Pow) for each in self.operators)

    def _log_abs_determinant(self) -> Tensor:
        if not self._is_all_square():
            return super()._log_abs_determinant()
        return _sum(self._repeated(each, each.log_abs_determinant(), raw.Mul) for each in self.operators)

    def _repeated(self, part: LinearOperator, value: Tensor, repeat: Callable[..., Tensor]) -> Tensor:
        """A part's share of the determinant."""
        return value


class LinearOperatorComposition(_OfSeveral):
    """The matrix product of operators."""

    _separator, _inherited = "_o_", HINTS[:1]

    def _shape(self) -> TensorShape:
        for left, right in zip(self.operators, self.operators[1:]):
            left.domain_dimension.assert_is_compatible_with(right.range_dimension)
        return super()._shape()

    def _size(self, rows: list[Any], columns: list[Any]) -> list[Any]:
        return [rows[0], columns[-1]]

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        parts = self.operators if adjoint else self.operators[::-1]
        return reduce(lambda x, each: each.matmul(x, adjoint), parts, oriented(x, adjoint_arg))

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        if any(each.is_square is False for each in self.operators):
            return super()._solve(rhs, adjoint, adjoint_arg)
        parts = self.operators[::-1] if adjoint else self.operators
        return reduce(lambda x, each: each.solve(x, adjoint), parts, oriented(rhs, adjoint_arg))


def product_of(a: LinearOperator, b: LinearOperator) -> LinearOperator:
    """The composition of two operators, with the hints that follow from theirs."""
    if a.is_square and b.is_square:
        return LinearOperatorComposition([a, b], both_non_singular(a, b), is_square=True)
    is_square = a.range_dimension == b.domain_dimension
    if is_square is None and {a.is_square, b.is_square} == {True, False}:
        is_square = False
    return LinearOperatorComposition([a, b], is_square=is_square)


class _PartByPart(_OfSeveral):
    """An operator whose adjoint, inverse and Cholesky factor are made of those of its parts."""

    def _adjoint(self) -> LinearOperator:
        return type(self)([each.adjoint() for each in self.operators], **self._hints())

    def _inverse(self) -> LinearOperator:
        return type(self)([each.inverse() for each in self.operators], **self._hints())

    def _cholesky(self) -> LinearOperator:
        return type(self)([each.cholesky() for each in self.operators], True, is_square=True)

    def _assert_non_singular(self) -> Operation:
        return grouping.group([each.assert_non_singular() for each in self.operators])

    def _assert_self_adjoint(self) -> Operation:
        return grouping.group([each.assert_self_adjoint() for each in self.operators])


class LinearOperatorBlockDiag(_PartByPart):
    """Square operators along the diagonal, and zeros elsewhere."""

    _separator = "_ds_"

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        is_square = implied(is_square, "is_square", "the blocks are square")
        super().__init__(operators, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)
        if not self._is_all_square():
            raise ValueError("Every block must be square; pass is_square=True to one whose shape is unknown.")

    def _size(self, rows: list[Any], columns: list[Any]) -> list[Any]:
        return [_sum(rows), _sum(columns)]

    def _by_block(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        sizes = [each.domain_dimension_tensor() for each in self.operators]
        pieces = raw.SplitV(x, sizes, -2, num_split=len(sizes))
        results = [getattr(each, method)(piece, adjoint) for each, piece in zip(self.operators, pieces)]
        results = broadcasting.broadcast_matrix_batch_dims(results)
        return raw.ConcatV2(results, -2) if len(results) > 1 else results[0]

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._by_block("matmul", oriented(x, adjoint_arg), adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._by_block("solve", oriented(rhs, adjoint_arg), adjoint)

    def _trace(self) -> Tensor:
        return _sum(each.trace() for each in self.operators)

    def _assert_positive_definite(self) -> Operation:
        return grouping.group([each.assert_positive_definite() for each in self.operators])


class LinearOperatorKronecker(_PartByPart):
    """The Kronecker product of operators."""

    _separator = "_x_"

    def _size(self, rows: list[Any], columns: list[Any]) -> list[Any]:
        return [_product(rows), _product(columns)]

    def _by_factor(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        """Each factor acts on the first axis of a column, which then moves to the end."""
        known, count = x.shape, shaping.shape(x)[-1]
        for each in self.operators:
            size = each.range_dimension_tensor() if adjoint else each.domain_dimension_tensor()
            x = raw.Reshape(x, broadcasting.joined(shaping.shape(x)[:-2], [size, -1]))
            x = shaping.matrix_transpose(getattr(each, method)(x, adjoint))
        x = shaping.matrix_transpose(raw.Reshape(x, broadcasting.joined(shaping.shape(x)[:-2], [count, -1])))
        batch = broadcasting.common_shape([self.batch_shape, known[:-2]])
        x.set_shape(batch.concatenate([self.shape[-1 if adjoint else -2], known[-1]]))
        return x

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._by_factor("matmul", oriented(x, adjoint_arg), adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._by_factor("solve", oriented(rhs, adjoint_arg), adjoint)

    def _trace(self) -> Tensor:
        return _product(each.trace() for each in self.operators) if self._is_all_square() else super()._trace()

    def _repeated(self, part: LinearOperator, value: Tensor, repeat: Callable[..., Tensor]) -> Tensor:
        times = self.domain_dimension_tensor() // part.domain_dimension_tensor()
        return repeat(value, elementwise.cast(times, value.dtype))


class LinearOperatorLowRankUpdate(LinearOperator):
    """`base_operator + u @ diag(diag_update) @ v.H`, where `v` is `u` and the diagonal is ones unless given."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: TensorLike,
        diag_update: TensorLike | None = None,
        v: TensorLike | None = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        dtype = base_operator.dtype
        self.base_operator, self.u = base_operator, operand(u, "u", 2, dtype)
        self.v = self.u if v is None else operand(v, "v", 2, dtype)
        self.diag_update = None if diag_update is None else operand(diag_update, "diag_update", 1, dtype)
        self.is_diag_update_positive = implied(
            is_diag_update_positive, "is_diag_update_positive", "there is no diag_update", diag_update is None
        )
        self.diag_operator: LinearOperator
        if self.diag_update is None:
            self.diag_operator = LinearOperatorIdentity(
                shaping.shape(self.u)[-1] if self.u.shape[-1].value is None else self.u.shape[-1].value, dtype=dtype
            )
        else:
            self.diag_operator = LinearOperatorDiag(self.diag_update, is_positive_definite=is_diag_update_positive)
        if v is None:
            keeps_symmetry = base_operator.is_self_adjoint and not dtype.is_complex
            is_self_adjoint = implied(is_self_adjoint, "is_self_adjoint", "base and update are", keeps_symmetry)
            stays_positive = (
                self.is_diag_update_positive and base_operator.is_self_adjoint and base_operator.is_positive_definite
            )
            is_self_adjoint = implied(is_self_adjoint, "is_self_adjoint", "base and update are", stays_positive)
            is_positive_definite = implied(
                is_positive_definite, "is_positive_definite", "base and update are", stays_positive
            )
        parents = [*base_operator.graph_parents, self.u, self.v, *self.diag_operator.graph_parents]
        super().__init__(dtype, parents, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)
        self.u.shape[-1].merge_with(self.v.shape[-1]).assert_is_compatible_with(self.diag_operator.domain_dimension)
        self._shape()

    def _shape(self) -> TensorShape:
        shapes = [self.base_operator.shape, self.u.shape, self.v.shape, self.diag_operator.shape]
        size = shapes[0][-2].merge_with(shapes[1][-2]), shapes[0][-1].merge_with(shapes[2][-2])
        return broadcasting.common_shape([each[:-2] for each in shapes]).concatenate(size)

    def _shape_tensor(self) -> Tensor:
        base = self.base_operator.shape_tensor()
        shapes = [base, shaping.shape(self.u), shaping.shape(self.v), self.diag_operator.shape_tensor()]
        return broadcasting.joined(broadcasting.common_shape_tensor([each[:-2] for each in shapes]), base[-2:])

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        left, right = (self.v, self.u) if adjoint else (self.u, self.v)
        inner = self.diag_operator.matmul(products.matmul(right, x, adjoint_a=True, adjoint_b=adjoint_arg), adjoint)
        return self.base_operator.matmul(x, adjoint, adjoint_arg) + products.matmul(left, inner)

    def _capacitance(self) -> Tensor:
        """The small matrix I + D V^H L^-1 U, to which inverse and determinant reduce."""
        inner = self.diag_operator.matmul(products.matmul(self.v, self.base_operator.solve(self.u), adjoint_a=True))
        return inner + creation.eye(self.diag_operator.domain_dimension_tensor(), dtype=self.dtype)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        base, diagonal, solve = self.base_operator, self.diag_operator, broadcasting.matrix_solve_with_broadcast
        plain = base.solve(rhs, adjoint, adjoint_arg)
        if adjoint:
            small = solve(self._capacitance(), products.matmul(self.u, plain, adjoint_a=True), True)
            return plain - base.solve(products.matmul(self.v, diagonal.matmul(small, True)), True)
        small = solve(self._capacitance(), diagonal.matmul(products.matmul(self.v, plain, adjoint_a=True)))
        return plain - base.solve(products.matmul(self.u, small))

    def _determinant(self) -> Tensor:
        return raw.MatrixDeterminant(self._capacitance()) * self.base_operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        small = raw.LogMatrixDeterminant(self._capacitance()).log_abs_determinant
        return small + self.base_operator.log_abs_determinant()
