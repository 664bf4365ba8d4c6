"""Products and solutions with tridiagonal matrices."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import shaping
from stillflow.api.math import elementwise
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.tridiagonal import shifted


def _as_long_as(main: Tensor, side: Tensor, at_end: bool) -> Tensor:
    """A side diagonal may leave out the entry that lies outside the matrix."""
    main.shape[:-1].assert_is_compatible_with(side.shape[:-1])
    size, given = main.shape[-1].value, side.shape[-1].value
    if size is None or given in (None, size):
        return side
    if given != size - 1:
        raise ValueError(f"Beside a main diagonal of {size}, a diagonal has {size} or {size - 1} entries, not {given}.")
    zero = raw.ZerosLike(main[..., :1])
    return raw.ConcatV2([side, zero] if at_end else [zero, side], -1)


def _compact(diagonals: Any, form: str) -> Tensor:
    """[..., 3, M]: the upper diagonal, the main one and the lower one, each indexed by its row."""
    if form == "sequence":
        if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
            raise ValueError("In the format 'sequence', give the upper, the main and the lower diagonal.")
        upper, main, lower = map(convert_to_tensor, diagonals)
        return raw.Pack([_as_long_as(main, upper, True), main, _as_long_as(main, lower, False)], axis=-2)
    tensor = convert_to_tensor(diagonals)
    if form == "compact":
        tensor.shape.with_rank_at_least(2)[-2].assert_is_compatible_with(3)
        return tensor
    if form != "matrix":
        raise ValueError(f"diagonals_format is 'compact', 'sequence' or 'matrix', not {form!r}.")
    tensor.shape.with_rank_at_least(2)[-1].assert_is_compatible_with(tensor.shape[-2])
    return raw.Pack(
        [raw.MatrixDiagPart(each) for each in (shifted(tensor, -1, -1), tensor, shifted(tensor, 1, -1))], axis=-2
    )


def tridiagonal_solve(
    diagonals: TensorLike,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """Solves tridiagonal systems for matrices or vectors on the right-hand side, in time linear in their size.

    `diagonals` is the upper, main and lower one: as [..., 3, M] ("compact"), as three tensors ("sequence"), or inside
    [..., M, M] ("matrix").
    """
    compact = _compact(diagonals, diagonals_format)
    sides = convert_to_tensor(rhs, compact.dtype)
    sides = elementwise.conj(sides) if conjugate_rhs else sides
    is_vector = len(sides.shape) == len(compact.shape) - 1
    sides = sides[..., None] if is_vector else shaping.matrix_transpose(sides) if transpose_rhs else sides
    solved = raw.TridiagonalSolve(compact, sides, partial_pivoting=partial_pivoting, name=name)
    return solved[..., 0] if is_vector else shaping.matrix_transpose(solved) if transpose_rhs else solved


def tridiagonal_matmul(
    diagonals: TensorLike, rhs: TensorLike, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """Tridiagonal matrices [..., M, M] times `rhs` [..., M, N]. `diagonals_format` is as in `tridiagonal_solve`."""
    with name_scope(name, "TridiagonalMatMul", [rhs]) as scope:
        compact = _compact(diagonals, diagonals_format)
        upper, main, lower = raw.Unpack(compact[..., None], num=3, axis=-3)
        x = convert_to_tensor(rhs, compact.dtype)
        main.shape[:-1].assert_is_compatible_with(x.shape[:-1])
        return raw.AddN([upper * shifted(x, -1, -2), main * x, lower * shifted(x, 1, -2)], name=scope)
