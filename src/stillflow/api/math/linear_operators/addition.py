"""Sums of operators."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from stillflow.api.math.linear_operators.base import LinearOperator
from stillflow.api.math.linear_operators.diagonals import (
    LinearOperatorDiag,
    LinearOperatorIdentity,
    LinearOperatorScaledIdentity,
)
from stillflow.api.math.linear_operators.matrices import LinearOperatorFullMatrix, LinearOperatorLowerTriangular
from stillflow.core.scopes import name_scope
from stillflow.ops import raw

_MULTIPLES = (LinearOperatorIdentity, LinearOperatorScaledIdentity)
_DIAGONAL = (*_MULTIPLES, LinearOperatorDiag)


def add_operators(
    operators: Iterable[LinearOperator],
    operator_name: str | None = None,
    addition_tiers: None = None,
    name: str | None = None,
) -> list[LinearOperator]:
    """A list of one operator, the sum, which has the structure that all terms share."""
    terms = list(operators)
    if addition_tiers is not None:
        raise NotImplementedError("addition_tiers is not supported; leave it out.")
    if not terms:
        raise ValueError("Give at least one operator.")
    if not all(isinstance(each, LinearOperator) for each in terms):
        raise TypeError(f"Only linear operators can be added, not {terms}.")
    for each in terms:
        each.shape[-2:].assert_is_compatible_with(terms[0].shape[-2:])
    if len(terms) == 1:
        return terms

    def are(*kinds: type) -> bool:
        return all(isinstance(each, kinds) for each in terms)

    shared = {
        hint: all(getattr(each, hint) for each in terms) or None for hint in ("is_self_adjoint", "is_positive_definite")
    }
    options: dict[str, Any] = shared | {"name": operator_name or "Add/" + "__".join(each.name for each in terms)}
    with name_scope(name or "add_operators"):
        if are(*_MULTIPLES):
            factor = reduce(raw.Add, [each._multiplier for each in terms])  # type: ignore[attr-defined]
            return [LinearOperatorScaledIdentity(terms[0].range_dimension_tensor(), factor, **options)]
        if are(*_DIAGONAL):
            return [LinearOperatorDiag(reduce(raw.Add, [each.diag_part() for each in terms]), **options)]
        kind = (
            LinearOperatorLowerTriangular
            if are(*_DIAGONAL, LinearOperatorLowerTriangular)
            else LinearOperatorFullMatrix
        )
        return [kind(reduce(raw.Add, [each.to_dense() for each in terms]), **options)]
