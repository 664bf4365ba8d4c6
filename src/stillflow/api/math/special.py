"""Special functions that are made of several ops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from stillflow.api.array import creation
from stillflow.api.math import elementwise, reductions
from stillflow.core.conversion import convert_n_to_tensor, convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """The log of the multivariate beta function over the last axis: `sum(lgamma(x)) - lgamma(sum(x))`."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reductions.reduce_sum(elementwise.lgamma(x), [-1]) - elementwise.lgamma(reductions.reduce_sum(x, [-1]))


def bessel_i0(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0. It overflows where `bessel_i0e` does not."""
    with name_scope(name, "bessel_i0", [x]):
        return elementwise.exp(elementwise.abs(x)) * raw.BesselI0e(x)


def bessel_i1(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1. It overflows where `bessel_i1e` does not."""
    with name_scope(name, "bessel_i1", [x]):
        return elementwise.exp(elementwise.abs(x)) * raw.BesselI1e(x)


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """A polynomial's value at each element of `x`. `coeffs` starts with that of the highest power."""
    with name_scope(name, "polyval", [*coeffs, x]) as name:
        x = convert_to_tensor(x, name="x")
        if not len(coeffs):
            return creation.zeros_like(x, name=name)
        return reduce(lambda total, each: each + total * x, convert_n_to_tensor(coeffs, name="coeff"))
