"""Ops that only the first releases of TensorFlow wrote. They survive in files of that age."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import DEFINITIONS, op
from stillflow.core.shapes import Shape
from stillflow.ops import diagonals, fourier, linear_algebra, random_streams  # noqa: F401 (they define the new names)
from stillflow.ops.context import Context
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import same_shape, with_rank
from stillflow.ops.string_tensors import host_op

# Each of these once had a twin for stacks of matrices, whose name began with "Batch".
_MERGED = (
    "Cholesky MatrixDeterminant MatrixInverse MatrixSolve MatrixSolveLs MatrixTriangularSolve SelfAdjointEigV2 Svd "
    "MatrixDiag MatrixDiagPart MatrixSetDiag MatrixBandPart FFT FFT2D FFT3D IFFT IFFT2D IFFT3D "
    "SelfAdjointEig CholeskyGrad"
)
_OLD_SIGNATURES = {
    "MatrixBandPart": "input: T, num_lower#: int64, num_upper#: int64 -> band: T",
    "FFT": "input: complex64 -> output: complex64",
}


def _stacked_eigen_shape(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    return shape and (*shape[:-2], None if shape[-1] is None else shape[-1] + 1, shape[-1])


@host_op("SelfAdjointEig", "input: T -> output: T", shape=_stacked_eigen_shape, blas=True)
def stacked_eigen(xp: Arrays, input: Array) -> Array:
    """The first row holds the eigenvalues, and each column below it an eigenvector."""
    values, vectors = linear_algebra.self_adjoint_eig(xp, input)
    return np.concatenate([values[..., None, :], vectors], -2)


@host_op("CholeskyGrad", "l: T, grad: T -> output: T", shape=same_shape, blas=True)
def cholesky_gradient(xp: Arrays, factor: Array, grad: Array) -> Array:
    factor = np.tril(factor)
    inverse, inner = linear_algebra.matrix_inverse(xp, factor), factor.swapaxes(-1, -2) @ np.tril(grad)
    half = inverse.swapaxes(-1, -2) @ (np.tril(inner) + np.tril(inner, -1)) @ inverse / 4
    return half + half.swapaxes(-1, -2)


for _name in _MERGED.split():
    _new = DEFINITIONS[_name]
    _signature = _OLD_SIGNATURES.get("FFT" if "FFT" in _name else _name, _new.signature)
    op(f"Batch{_name}", _signature, shape=_new.shape_rule, host=_new.host, blas=_new.blas)(_new.kernel)


@op(
    "BatchNormWithGlobalNormalizationGrad",
    "t: T, m: T, v: T, gamma: T, backprop: T -> dx: T, dm: T, dv: T, db: T, dg: T",
    shape=lambda op: [op.inputs[0].extents, *[op.inputs[1].extents] * 4],
)
def global_normalization_gradients(
    xp: Arrays,
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    grad: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Any:
    others, spread = tuple(range(x.ndim - 1)), variance + variance_epsilon
    for_offset, moment = xp.sum(grad, others), xp.sum(grad * (x - mean), others)
    factor = (gamma if scale_after_normalization else 1.0) / xp.sqrt(spread)
    for_gamma = moment / xp.sqrt(spread) if scale_after_normalization else xp.full(gamma.shape, 0, gamma.dtype)
    return grad * factor, -for_offset * factor, moment * factor / spread * -0.5, for_offset, for_gamma


@host_op(
    "RandomCrop",
    "image: T, size: int64 -> output: T",
    shape=lambda op: (*with_rank(known_shape(op.inputs[1]), 2), with_rank(op.inputs[0].extents, 3)[2]),
    stateful=True,
    differentiable=False,
)
def random_crop(xp: Arrays, image: Array, size: Array, *, ctx: Context, seed: int = 0, seed2: int = 0) -> Array:
    if image.ndim != 3 or size.shape != (2,) or not np.all((size >= 0) & (size <= image.shape[:2])):
        raise errors.invalid(f"A [height, width, channels] image of shape {image.shape} has no crop of size {size}.")
    height, width = size.tolist()
    words = iter(random_streams.block_at(random_streams.reserve(xp, ctx, 1).tolist(), 0))
    left, top = (next(words) % (room + 1) if room else 0 for room in (image.shape[1] - width, image.shape[0] - height))
    return image[top : top + height, left : left + width]
