# Written by `python tools/write_stubs.py`.
import stillflow as _stillflow
from stillflow import cholesky as cholesky, cross as cross, qr as qr
from stillflow.api.array import shaping as _api_array_shaping
from stillflow.api.array.creation import eye as eye
from stillflow.api.array.shaping import matrix_transpose as matrix_transpose
from stillflow.api.math import linalg as _api_math_linalg
from stillflow.api.math.clipping import global_norm as global_norm
from stillflow.api.math.einsum import einsum as einsum
from stillflow.api.math.linalg import (adjoint as adjoint, cholesky_solve as cholesky_solve, expm as expm,
    logdet as logdet, matrix_rank as matrix_rank, normalize as normalize, norm as norm, pinv as pinv, svd as svd,
    trace as trace)
from stillflow.api.math.linear_operators.base import LinearOperator as LinearOperator
from stillflow.api.math.linear_operators.circulant import (LinearOperatorCirculant2D as LinearOperatorCirculant2D,
    LinearOperatorCirculant3D as LinearOperatorCirculant3D, LinearOperatorCirculant as LinearOperatorCirculant)
from stillflow.api.math.linear_operators.compound import (LinearOperatorAdjoint as LinearOperatorAdjoint,
    LinearOperatorBlockDiag as LinearOperatorBlockDiag, LinearOperatorComposition as LinearOperatorComposition,
    LinearOperatorInversion as LinearOperatorInversion, LinearOperatorKronecker as LinearOperatorKronecker,
    LinearOperatorLowRankUpdate as LinearOperatorLowRankUpdate)
from stillflow.api.math.linear_operators.diagonals import (LinearOperatorDiag as LinearOperatorDiag,
    LinearOperatorIdentity as LinearOperatorIdentity, LinearOperatorScaledIdentity as LinearOperatorScaledIdentity,
    LinearOperatorZeros as LinearOperatorZeros)
from stillflow.api.math.linear_operators.matrices import (LinearOperatorFullMatrix as LinearOperatorFullMatrix,
    LinearOperatorHouseholder as LinearOperatorHouseholder,
    LinearOperatorLowerTriangular as LinearOperatorLowerTriangular, LinearOperatorToeplitz as LinearOperatorToeplitz)
from stillflow.api.math.products import matmul as matmul, matvec as matvec, tensordot as tensordot
from stillflow.api.math.tridiagonal import (tridiagonal_matmul as tridiagonal_matmul,
    tridiagonal_solve as tridiagonal_solve)
from stillflow.api.nn.normalization import l2_normalize as l2_normalize
from typing import Any
band_part = _stillflow.matrix_band_part
det = _stillflow.matrix_determinant
diag = _api_math_linalg.matrix_diag
diag_part = _api_math_linalg.matrix_diag_part
eigh = _api_math_linalg.self_adjoint_eig
eigvalsh = _api_math_linalg.self_adjoint_eigvals
inv = _stillflow.matrix_inverse
def logm(input: Any, name: Any = None) -> Any:
    """Builds one MatrixLogarithm op. Inputs: input (T). Outputs: output (T)."""
lstsq = _api_math_linalg.matrix_solve_ls
def lu(input: Any, output_idx_type: Any = ..., name: Any = None) -> Any:
    """Builds one Lu op. Inputs: input (T). Outputs: lu (T), p (output_idx_type)."""
set_diag = _api_math_linalg.matrix_set_diag
def slogdet(input: Any, name: Any = None) -> Any:
    """Builds one LogMatrixDeterminant op. Inputs: input (T). Outputs: sign (T), log_abs_determinant (T)."""
solve = _stillflow.matrix_solve
sqrtm = _stillflow.matrix_square_root
tensor_diag = _stillflow.diag
tensor_diag_part = _stillflow.diag_part
transpose = _api_array_shaping.matrix_transpose
triangular_solve = _stillflow.matrix_triangular_solve
