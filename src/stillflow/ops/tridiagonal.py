"""Systems of equations whose matrices have three diagonals."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import INEXACT
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import conj


def _solved_shape(diagonals: Shape, rhs: Shape) -> Shape:
    if diagonals is None or rhs is None:
        return rhs
    if min(len(diagonals), len(rhs)) < 2:
        raise ValueError("The diagonals are [..., 3, M], and the right-hand sides [..., M, K]")
    merge(diagonals, (*rhs[:-2], 3, rhs[-2]))
    return merge(rhs, (*diagonals[:-2], diagonals[-1], None))


@op(
    "TridiagonalSolve",
    "diagonals: T, rhs: T -> output: T",
    shape=lambda op: _solved_shape(*(each.extents for each in op.inputs)),
    types=INEXACT,
    host=True,
)
def solve(xp: Arrays, diagonals: Array, rhs: Array, *, partial_pivoting: bool = True) -> Array:
    """Always pivots, which only makes the answer more exact."""
    from scipy.linalg import solve_banded

    _solved_shape(diagonals.shape, rhs.shape)
    bands = np.stack([np.roll(diagonals[..., row, :], 1 - row, -1) for row in range(3)], -2)
    solved = np.empty_like(rhs)
    for index in np.ndindex(rhs.shape[:-2]) if rhs.size else ():
        with suppress(np.linalg.LinAlgError):
            if rhs.shape[-2] > 1 or bands[index][1, 0]:
                solved[index] = solve_banded((1, 1), bands[index], rhs[index], check_finite=False)
                continue
        raise errors.invalid("The tridiagonal matrix is not invertible.")
    return solved


def shifted(x: Tensor, step: int, axis: int) -> Tensor:
    """Moves the entries one place along the last axis (-1) or the one before it, and fills in a zero."""
    rest = (slice(None),) * (-1 - axis)
    zero = raw.ZerosLike(x[(..., slice(1), *rest)])
    kept = x[(..., slice(-1) if step > 0 else slice(1, None), *rest)]
    return raw.ConcatV2([zero, kept] if step > 0 else [kept, zero], axis)


@solve.gradient
def _solve_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    upper, main, lower = raw.Unpack(conj(op.inputs[0]), num=3, axis=-2)
    adjoint = raw.Pack([shifted(lower, -1, -1), main, shifted(upper, 1, -1)], axis=-2)
    for_rhs, x = raw.TridiagonalSolve(adjoint, grad), conj(op.outputs[0])
    neighbours = shifted(x, -1, -2), x, shifted(x, 1, -2)
    return [-raw.Pack([raw.Sum(for_rhs * each, -1) for each in neighbours], axis=-2), for_rhs]
