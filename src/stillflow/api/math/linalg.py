"""Norms, diagonals, solvers and factorizations."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, Literal, overload

import numpy as np

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import complex_numbers, elementwise, products, reductions
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import AxesLike, FloatLike, IntLike, Ints, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _is_number(value: Any, number: int) -> bool:
    return isinstance(value, int) and value == number


def matrix_diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: AxesLike = 0,
    num_rows: IntLike = -1,
    num_cols: IntLike = -1,
    padding_value: TensorLike = 0,
) -> Tensor:
    """Matrices [..., n, n] with the vectors [..., n] on their diagonals, and `padding_value` elsewhere.

    `k` picks a diagonal above (positive) or below the main one, or a band of them as a pair.
    """
    if all(map(_is_number, (k, num_rows, num_cols, padding_value), (0, -1, -1, 0))):
        return raw.MatrixDiag(diagonal, name=name)
    return raw.MatrixDiagV2(diagonal, k, num_rows, num_cols, padding_value, name=name)


def matrix_diag_part(
    input: TensorLike, name: str | None = "diag_part", k: AxesLike = 0, padding_value: TensorLike = 0
) -> Tensor:
    """The diagonals [..., min(m, n)] of matrices [..., m, n].

    `k` picks a diagonal above (positive) or below the main one, or a band of them as a pair.
    """
    if _is_number(k, 0):
        return raw.MatrixDiagPart(input, name=name)
    return raw.MatrixDiagPartV2(input, k, padding_value, name=name)


def matrix_set_diag(input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag", k: AxesLike = 0) -> Tensor:
    """Matrices [..., m, n] with their diagonal `k`, or a band given as a pair, replaced by `diagonal`."""
    if _is_number(k, 0):
        return raw.MatrixSetDiag(input, diagonal, name=name)
    return raw.MatrixSetDiagV2(input, diagonal, k, name=name)


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal: [..., m, n] gives [...]."""
    with name_scope(name, "Trace", [x]) as name:
        return reductions.reduce_sum(matrix_diag_part(convert_to_tensor(x, name="x")), [-1], name=name)


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix: [..., m, n] gives [..., n, m]."""
    with name_scope(name, "adjoint", [matrix]):
        return shaping.matrix_transpose(convert_to_tensor(matrix, name="matrix"), conjugate=True)


def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """`log(det(matrix))` for Hermitian positive definite matrices [..., n, n], by their Cholesky factors."""
    with name_scope(name, "logdet", [matrix]):
        pivots = complex_numbers.real(matrix_diag_part(raw.Cholesky(matrix)))
        return 2.0 * reductions.reduce_sum(elementwise.log(pivots), [-1])


def expm(input: TensorLike, name: str | None = None) -> Tensor:
    """The matrix exponential of each [..., n, n] matrix, which is not `exp` of its elements."""
    return raw.MatrixExponential(input, name=name or "matrix_exponential")


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """Solves `A @ x = rhs`, given `chol = cholesky(A)` of shape [..., n, n] and `rhs` of shape [..., n, k]."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return raw.MatrixTriangularSolve(chol, raw.MatrixTriangularSolve(chol, rhs), adjoint=True)


def matrix_solve_ls(
    matrix: TensorLike, rhs: TensorLike, l2_regularizer: FloatLike = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The least-squares `x` [..., n, k] of `matrix @ x = rhs`, for [..., m, n] and [..., m, k]; the shortest if m < n.

    `fast` solves the normal equations, and needs full rank or `l2_regularizer`. Without it there is no gradient.
    """
    matrix = convert_to_tensor(matrix, name="matrix")
    if not fast:
        return raw.MatrixSolveLs(matrix, rhs, l2_regularizer, fast=False, name=name)

    def solve(is_tall: bool) -> Tensor:
        """By the normal equations, in the smaller of the two dimensions."""
        gram = products.matmul(matrix, matrix, adjoint_a=is_tall, adjoint_b=not is_tall)
        if isinstance(l2_regularizer, Tensor) or l2_regularizer:
            gram = matrix_set_diag(gram, matrix_diag_part(gram) + l2_regularizer)
        factor = raw.Cholesky(gram)
        if is_tall:
            return cholesky_solve(factor, products.matmul(matrix, rhs, adjoint_a=True))
        return products.matmul(matrix, cholesky_solve(factor, rhs), adjoint_a=True)

    with name_scope(name, "matrix_solve_ls", [matrix, rhs, l2_regularizer]):
        rows, columns = (matrix.extents or (None, None))[-2:]
        if rows is not None and columns is not None:
            return solve(rows >= columns)
        from stillflow.api.flow import conditionals

        shape = shaping.shape(matrix)
        return conditionals.cond(shape[-2] >= shape[-1], lambda: solve(True), lambda: solve(False))


def self_adjoint_eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The ascending eigenvalues [..., n] of Hermitian matrices [..., n, n], and the eigenvectors as columns.

    The vectors' signs are those of `numpy.linalg`, and may differ from 1.15's.
    """
    values, vectors = raw.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def self_adjoint_eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The eigenvalues [..., n] of Hermitian matrices [..., n, n], in ascending order."""
    return raw.SelfAdjointEigV2(tensor, compute_v=False, name=name).e


@overload
def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: Literal[True] = True, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def svd(
    tensor: TensorLike, full_matrices: bool = False, *, compute_uv: Literal[False], name: str | None = None
) -> Tensor: ...
@overload
def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Tensor | tuple[Tensor, Tensor, Tensor]: ...
def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """`(s, u, v)` such that each matrix is `u @ diag(s) @ adjoint(v)`, with `s` descending.

    Without `compute_uv`, only `s`. The vectors' signs are those of `numpy.linalg`, and may differ from 1.15's.
    """
    s, u, v = raw.Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (complex_numbers.real(s), u, v) if compute_uv else complex_numbers.real(s)


def _rounding_error(a: Tensor) -> Tensor:
    """The size below which a singular value, relative to the largest, is noise."""
    side = elementwise.cast(reductions.reduce_max(shaping.shape(a)[-2:]), a.dtype)
    return side * float(np.finfo(a.dtype.numpy).eps)


def _real_matrices(a: Any) -> Tensor:
    """The factorization checks the rank whether or not `validate_args` asks for it."""
    a = convert_to_tensor(a, name="a", preferred_dtype=dtypes.float32 if isinstance(a, list) else None)
    if not a.dtype.is_floating:
        raise TypeError(f"The matrix must have a float type, not {a.dtype.name}; convert it with tf.cast.")
    return a


def matrix_rank(
    a: TensorLike, tol: FloatLike | None = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """How many singular values of each [..., m, n] matrix exceed `tol`, by default its rounding error, as int32."""
    with name_scope(name or "matrix_rank"):
        a = _real_matrices(a)
        s = svd(a, compute_uv=False)
        tol = _rounding_error(a) * reductions.reduce_max(s, -1, True) if tol is None else tol
        return reductions.reduce_sum(elementwise.cast(s > tol, dtypes.int32), -1)


def pinv(a: TensorLike, rcond: FloatLike | None = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverses [..., n, m] of real matrices [..., m, n].

    Singular values of at most `rcond` times the largest count as zero.
    """
    with name_scope(name or "pinv"):
        a = _real_matrices(a)
        s, u, v = svd(a)
        cutoff = reductions.reduce_max(s, -1) * (_rounding_error(a) * 10 if rcond is None else rcond)
        s = gathering.where_v2(s > shaping.expand_dims(cutoff, -1), s, math.inf)
        return products.matmul(v / shaping.expand_dims(s, -2), u, adjoint_b=True)


def _spectral_norm(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    rank = shaping.rank(x) if x.extents is None else len(x.extents)
    pair = convert_to_tensor(axes) % rank
    order = raw.ConcatV2([raw.ListDiff(creation.range(rank), pair).out, pair], 0)
    largest = reductions.reduce_max(svd(shaping.transpose(x, order), compute_uv=False), -1, True)
    return shaping.transpose(shaping.expand_dims(largest, -1), raw.InvertPermutation(order))


def _kept_norm(x: Tensor, ord: Any, axes: Any) -> Tensor:
    """The norm over no, one or two named axes, which keep an extent of 1."""
    first, is_matrix = axes and axes[0], len(axes or ()) == 2
    if ord == 2 and is_matrix:
        return _spectral_norm(x, axes)
    if ord in ("fro", "euclidean", 2):
        return elementwise.sqrt(reductions.reduce_sum(x * elementwise.conj(x), axes, True))
    x = elementwise.abs(x)
    if ord == 1:
        sums = reductions.reduce_sum(x, first, True)
        return reductions.reduce_max(sums, axes[1], True) if is_matrix else sums
    if ord == math.inf:
        return reductions.reduce_max(reductions.reduce_sum(x, axes[1], True) if is_matrix else x, first, True)
    return elementwise.pow(reductions.reduce_sum(elementwise.pow(x, ord), axes, True), 1.0 / ord)


def norm(
    tensor: TensorLike,
    ord: float | str = "euclidean",
    axis: Ints | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The vector norm along one `axis` or over all elements, or the matrix norm over a pair of axes.

    `ord` is "euclidean", 1, 2, `np.inf`, any positive number for vectors, or "fro" for matrices.
    """
    axes: tuple[int, ...] | None
    if isinstance(axis, list | tuple) and len(set(axis)) == len(axis) == 2:
        axes, is_known = tuple(axis), ord in ("euclidean", "fro", 1, 2, math.inf)
    elif axis is None or isinstance(axis, int | np.integer):
        axes, is_known = None if axis is None else (int(axis),), ord == "euclidean"
        is_known = is_known or (isinstance(ord, Real) and float(ord) > 0)
    else:
        raise ValueError(f"axis must be None, an integer, or two different integers, not {axis}.")
    if not is_known:
        raise ValueError(f"ord={ord!r} is no norm here: use 'euclidean', 1, 2, np.inf, or 'fro' for two axes.")
    with name_scope(name, "norm", [tensor]):
        result = _kept_norm(convert_to_tensor(tensor), ord, axes)
        return result if renamed("keepdims", keepdims, "keep_dims", keep_dims) else shaping.squeeze(result, axes)


def normalize(
    tensor: TensorLike, ord: float | str = "euclidean", axis: Ints | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tensor` divided by its `norm`, and that norm with the reduced axes kept."""
    with name_scope(name, "normalize", [tensor]):
        tensor = convert_to_tensor(tensor)
        length = elementwise.cast(norm(tensor, ord, axis, True), tensor.dtype)
        return tensor / length, length
