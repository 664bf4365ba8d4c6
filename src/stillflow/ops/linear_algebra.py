"""Inverses, solvers and factorizations of stacks of matrices, by LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import INEXACT, DType, int32
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.jit.scalar import rounded_like, scalar_kernel
from stillflow.ops import products, raw
from stillflow.ops.elementwise import conj, scalar_like
from stillflow.ops.products import batch_product, split_matrices, stacked
from stillflow.ops.shape_rules import merge_extents

_matrix_op = partial(op, types=INEXACT, host=True, blas=True)
_SINGULAR = "Input matrix is not invertible."
# With less arithmetic than this for each matrix, a call into LAPACK costs more than it saves.
_WORTH_LAPACK = 1 << 15


def _square(shape: Shape) -> tuple[Shape, int | None]:
    batch, rows, columns = split_matrices(shape)
    return batch, merge_extents(rows, columns)


def _square_shape(op: Operation) -> Shape:
    batch, n = _square(op.inputs[0].extents)
    return stacked(batch, n, n)


def _batch_shapes(op: Operation) -> list[Shape]:
    return [_square(op.inputs[0].extents)[0]] * len(op.outputs)


def _solution_shape(matrix: Shape, rhs: Shape, is_square: bool = True) -> Any:
    (batch, rows, columns), (rhs_batch, rhs_rows, count) = split_matrices(matrix), split_matrices(rhs)
    rows = merge_extents(rows, rhs_rows)
    return stacked(merge(batch, rhs_batch), merge_extents(rows, columns) if is_square else columns, count)


def _solved_shape(op: Operation) -> Shape:
    return _solution_shape(op.inputs[0].extents, op.inputs[1].extents, op.type != "MatrixSolveLs")


def _or_invalid(message: str, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    try:
        return function(*args, **keywords)
    except np.linalg.LinAlgError:
        raise errors.invalid(message) from None


def _each_matrix(function: Callable[..., Array], shape: tuple[int, ...], *stacks: Array) -> Array:
    result = np.empty(shape, stacks[0].dtype)
    for index in np.ndindex(*shape[:-2]) if result.size else ():
        result[index] = _or_invalid(_SINGULAR, function, *(each[index] for each in stacks))
    return result


def _adjoint(x: Tensor) -> Tensor:
    rank = raw.Rank(x) if x.extents is None else len(x.extents)
    if isinstance(rank, int):
        return raw.Transpose(conj(x), [*range(rank - 2), rank - 1, rank - 2])
    return raw.Transpose(conj(x), raw.ConcatV2([raw.Range(0, rank - 2, 1), raw.Pack([rank - 1, rank - 2])], 0))


def _as_matrices(scalars: Tensor) -> Tensor:
    return raw.ExpandDims(raw.ExpandDims(scalars, -1), -1)


def _lower_with_half_diagonal(x: Tensor) -> Tensor:
    return raw.MatrixBandPart(x, -1, 0) - raw.MatrixBandPart(x, 0, 0) * 0.5


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and zero where they are equal."""
    return raw.DivNoNan(scalar_like(1, values), raw.ExpandDims(values, -2) - raw.ExpandDims(values, -1))


@_matrix_op("MatrixInverse", "input: T -> output: T", shape=_square_shape)
def matrix_inverse(xp: Arrays, input: Array, *, adjoint: bool = False) -> Array:
    _square(input.shape)
    return _or_invalid("Input is not invertible.", np.linalg.inv, products.adjoint(xp, input) if adjoint else input)


@matrix_inverse.gradient
def _inverse_gradient(op: Operation, grad: Tensor) -> Tensor:
    y, flipped = op.outputs[0], op.attrs["adjoint"]
    return -batch_product(y, batch_product(grad, y, flipped, not flipped), not flipped)


@_matrix_op("MatrixDeterminant", "input: T -> output: T", shape=_batch_shapes)
def matrix_determinant(xp: Arrays, input: Array) -> Array:
    return np.linalg.det(input)


@matrix_determinant.gradient
def _determinant_gradient(op: Operation, grad: Tensor) -> Tensor:
    return _as_matrices(raw.Mul(grad, conj(op.outputs[0]))) * raw.MatrixInverse(op.inputs[0], adjoint=True)


@_matrix_op("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T", shape=_batch_shapes)
def log_matrix_determinant(xp: Arrays, input: Array) -> tuple[Array, Array]:
    sign, logarithm = np.linalg.slogdet(input)
    return sign, logarithm.astype(input.dtype)


log_matrix_determinant.gradient(lambda op, _, grad: _as_matrices(grad) * raw.MatrixInverse(op.inputs[0], adjoint=True))


@_matrix_op("Cholesky", "input: T -> output: T", shape=_square_shape)
def cholesky(xp: Arrays, input: Array) -> Array:
    _square(input.shape)
    message = "Cholesky decomposition was not successful: the matrix is not positive definite."
    return _or_invalid(message, np.linalg.cholesky, input)


@cholesky.gradient
def _cholesky_gradient(op: Operation, grad: Tensor) -> Tensor:
    factor = op.outputs[0]
    middle = _lower_with_half_diagonal(batch_product(factor, grad, True))
    half_solved = _adjoint(raw.MatrixTriangularSolve(factor, middle, adjoint=True))
    solved = raw.MatrixTriangularSolve(factor, half_solved, adjoint=True)
    return (solved + _adjoint(solved)) * 0.5


@_matrix_op("MatrixSolve", "matrix: T, rhs: T -> output: T", shape=_solved_shape)
def matrix_solve(xp: Arrays, matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    _solution_shape(matrix.shape, rhs.shape)
    return _or_invalid(_SINGULAR, np.linalg.solve, products.adjoint(xp, matrix) if adjoint else matrix, rhs)


@scalar_kernel(cost=1)
def _substitute(begin: int, end: int, matrices: Any, rhs: Any, lower: bool, out: Any) -> None:
    n = matrices.shape[1]
    for each in range(begin, end):
        for step in range(n):
            row = step if lower else n - 1 - step
            first = 0 if lower else row + 1
            for column in range(rhs.shape[2]):
                rest = rhs[each, row, column]
                for known in range(first, first + step):
                    rest -= matrices[each, row, known] * out[each, known, column]
                out[each, row, column] = rounded_like(out, rest / matrices[each, row, row])


@_matrix_op("MatrixTriangularSolve", "matrix: T, rhs: T -> output: T", shape=_solved_shape)
def triangular_solve(xp: Arrays, matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    shape = _solution_shape(matrix.shape, rhs.shape)
    if matrix.dtype.char in "fd" and rhs.size > 0 and shape[-2] ** 2 * shape[-1] <= _WORTH_LAPACK:
        if not matrix.diagonal(0, -2, -1).all():
            raise errors.invalid(_SINGULAR)
        matrices, sides = (each.reshape(-1, *each.shape[-2:]) for each in (matrix, rhs))
        solved = np.empty(sides.shape, rhs.dtype)
        _substitute.over(len(sides), matrices.swapaxes(1, 2) if adjoint else matrices, sides, lower != adjoint, solved)
        return solved.reshape(shape)
    import scipy.linalg

    solve = partial(scipy.linalg.solve_triangular, lower=lower, trans="C" if adjoint else "N", check_finite=False)
    return _each_matrix(solve, shape, matrix, rhs)


@matrix_solve.gradient
@triangular_solve.gradient
def _solve_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    x, flipped, lower = op.outputs[0], op.attrs["adjoint"], op.attrs.get("lower")
    triangle = {} if lower is None else {"lower": lower}
    for_rhs = getattr(raw, op.type)(op.inputs[0], grad, adjoint=not flipped, **triangle)
    for_matrix = -batch_product(x if flipped else for_rhs, for_rhs if flipped else x, adj_y=True)
    return [raw.MatrixBandPart(for_matrix, *((-1, 0) if lower else (0, -1))) if triangle else for_matrix, for_rhs]


@_matrix_op("MatrixSolveLs", "matrix: T, rhs: T, l2_regularizer: float64 -> output: T", shape=_solved_shape)
def least_squares(xp: Arrays, matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool = True) -> Array:
    """Only the fast method regularizes."""
    shape = _solution_shape(matrix.shape, rhs.shape, False)
    if not (fast and l2_regularizer):
        return _each_matrix(lambda a, b: np.linalg.lstsq(a, b)[0], shape, matrix, rhs)
    ridge = l2_regularizer * np.eye(matrix.shape[-1])
    return _each_matrix(lambda a, b: np.linalg.solve(a.conj().T @ a + ridge, a.conj().T @ b), shape, matrix, rhs)


@_matrix_op("MatrixSquareRoot", "input: T -> output: T", shape=_square_shape)
def matrix_square_root(xp: Arrays, input: Array) -> Array:
    import scipy.linalg

    roots = _each_matrix(scipy.linalg.sqrtm, input.shape, input.astype(np.complex128))
    return roots.astype(input.dtype) if input.dtype.kind == "c" else np.real_if_close(roots, 1e6).astype(input.dtype)


@_matrix_op("MatrixLogarithm", "input: T -> output: T", shape=_square_shape)
def matrix_logarithm(xp: Arrays, input: Array) -> Array:
    import scipy.linalg

    return _each_matrix(scipy.linalg.logm, input.shape, input)


@_matrix_op("MatrixExponential", "input: T -> output: T", shape=_square_shape)
def matrix_exponential(xp: Arrays, input: Array) -> Array:
    import scipy.linalg

    return _each_matrix(scipy.linalg.expm, input.shape, input)


@matrix_square_root.gradient
@matrix_logarithm.gradient
@matrix_exponential.gradient
def _matrix_function_gradient(op: Operation, grad: Tensor) -> Tensor:
    """The function of [[a, g], [0, a]] holds its derivative at a, along g, in the top right block."""
    a = _adjoint(op.inputs[0])
    blocks = raw.ConcatV2([raw.ConcatV2([a, to_tensor(grad)], -1), raw.ConcatV2([raw.ZerosLike(a), a], -1)], -2)
    return raw.Split(-1, raw.Split(-2, getattr(raw, op.type)(blocks), num_split=2)[0], num_split=2)[1]


def _eigen_shapes(op: Operation) -> list[Shape]:
    batch, n = _square(op.inputs[0].extents)
    return [stacked(batch, n), stacked(batch, n, n) if op.attrs.get("compute_v", True) else (0,)]


@_matrix_op("SelfAdjointEigV2", "input: T -> e: T, v: T", shape=_eigen_shapes)
def self_adjoint_eig(xp: Arrays, input: Array, *, compute_v: bool = True) -> list[Array]:
    found = np.linalg.eigh(input) if compute_v else (np.linalg.eigvalsh(input), np.empty(0))
    return [each.astype(input.dtype) for each in found]


@self_adjoint_eig.gradient
def _eigen_gradient(op: Operation, for_values: Tensor, for_vectors: Tensor) -> Tensor:
    values, vectors = op.outputs if op.attrs["compute_v"] else raw.SelfAdjointEigV2(op.inputs[0])
    middle = raw.MatrixDiag(for_values)
    if op.attrs["compute_v"]:
        middle += _inverse_gaps(values) * batch_product(vectors, for_vectors, True)
    whole = batch_product(vectors, batch_product(middle, vectors, adj_y=True))
    # Only the lower triangle was read.
    return _lower_with_half_diagonal(whole + _adjoint(whole))


@_matrix_op("Lu", "input: T -> lu: T, p: output_idx_type", shape=lambda op: _eigen_shapes(op)[::-1])
def lu(xp: Arrays, input: Array, *, output_idx_type: DType = int32) -> tuple[Array, Array]:
    import scipy.linalg

    rows, lower, upper = scipy.linalg.lu(input, p_indices=True, check_finite=False)
    if not upper.diagonal(0, -2, -1).all():
        raise errors.invalid("Input is not invertible.")
    return np.tril(lower, -1) + upper, rows.argsort().astype(output_idx_type.numpy)


def _sides(op: Operation) -> tuple[Shape, int | None, int | None, int | None]:
    batch, rows, columns = split_matrices(op.inputs[0].extents)
    return batch, rows, columns, None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(op: Operation) -> list[Shape]:
    batch, rows, columns, least = _sides(op)
    inner = rows if op.attrs["full_matrices"] else least
    return [stacked(batch, rows, inner), stacked(batch, inner, columns)]


@_matrix_op("Qr", "input: T -> q: T, r: T", shape=_qr_shapes)
def qr(xp: Arrays, input: Array, *, full_matrices: bool = False) -> tuple[Array, Array]:
    return np.linalg.qr(input, "complete" if full_matrices else "reduced")


@qr.gradient
def _qr_gradient(op: Operation, for_q: Tensor, for_r: Tensor) -> Tensor:
    (q, r), (_, rows, columns) = op.outputs, split_matrices(op.outputs[1].extents)
    if q.dtype.is_complex or rows != columns:
        raise NotImplementedError("The gradient of qr needs a real matrix whose factor r has a known square shape.")
    lower = _lower_with_half_diagonal(batch_product(r, for_r, adj_y=True) - batch_product(for_q, q, True))
    return _adjoint(
        raw.MatrixTriangularSolve(r, _adjoint(for_q + batch_product(q, lower + _adjoint(lower))), lower=False)
    )


def _svd_shapes(op: Operation) -> list[Shape]:
    batch, rows, columns, least = _sides(op)
    bases = [stacked(batch, n, n if op.attrs["full_matrices"] else least) for n in (rows, columns)]
    return [stacked(batch, least), *(bases if op.attrs["compute_uv"] else [(0,), (0,)])]


@_matrix_op("Svd", "input: T -> s: T, u: T, v: T", shape=_svd_shapes)
def svd(xp: Arrays, input: Array, *, compute_uv: bool = True, full_matrices: bool = False) -> tuple[Array, ...]:
    if not compute_uv:
        return np.linalg.svd(input, compute_uv=False).astype(input.dtype), *[np.empty(0, input.dtype)] * 2
    u, s, v = np.linalg.svd(input, full_matrices)
    return s.astype(input.dtype), u, products.adjoint(xp, v)


@svd.gradient
def _svd_gradient(op: Operation, for_s: Tensor, for_u: Tensor, for_v: Tensor) -> Tensor:
    if not op.attrs["compute_uv"]:
        _, u, v = raw.Svd(op.inputs[0])
        return batch_product(u * raw.ExpandDims(for_s, -2), v, adj_y=True)
    (s, u, v), (_, rows, columns, _) = op.outputs, _sides(op)
    if s.dtype.is_complex or (op.attrs["full_matrices"] and rows != columns):
        raise NotImplementedError("The gradient of singular vectors needs a real matrix, and full_matrices=False.")
    gaps, s_row = _inverse_gaps(s * s), raw.ExpandDims(s, -2)

    def through(basis: Tensor, grad: Tensor, other: Tensor) -> Tensor:
        """One basis's share: turning within its span, and leaving it."""
        overlap = batch_product(basis, grad, True)
        within = batch_product(basis, gaps * (overlap - _adjoint(overlap))) * s_row
        return batch_product(within + raw.DivNoNan(grad - batch_product(basis, overlap), s_row), other, adj_y=True)

    stretch = batch_product(u * raw.ExpandDims(for_s, -2), v, adj_y=True)
    return stretch + through(u, for_u, v) + _adjoint(through(v, for_v, u))
