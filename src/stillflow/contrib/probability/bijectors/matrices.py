"""Bijectors that make triangular matrices and covariances of free numbers."""

from __future__ import annotations

import math

from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.base import Bijector, Chain, VolumePreserving
from stillflow.contrib.probability.bijectors.elementwise import AffineScalar, Softplus
from stillflow.contrib.probability.functions import (
    fill_triangular,
    fill_triangular_inverse,
    matrix_diag_transform,
    triangle_side,
)
from stillflow.core.kinds import TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class FillTriangular(VolumePreserving):
    """`fill_triangular`: vectors of n * (n + 1) / 2 numbers become triangular matrices of n by n."""

    def __init__(self, upper: bool = False, validate_args: bool = False, name: str = "fill_triangular") -> None:
        super().__init__(None, False, validate_args, None, 1, 2, name)
        self._upper = upper

    def _forward(self, x: Tensor) -> Tensor:
        return fill_triangular(x, self._upper)

    def _inverse(self, y: Tensor) -> Tensor:
        return fill_triangular_inverse(y, self._upper)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return tf.zeros_like(x[..., 0])

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return tf.zeros_like(y[..., 0, 0])

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        count = shape[-1].value
        return shape[:-1].concatenate([count and triangle_side(count)] * 2)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        side = shape[-1].merge_with(shape[-2])
        return shape[:-2].concatenate([side * (side + 1) // 2])

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return tf.concat([shape[:-1], [triangle_side(shape[-1])] * 2], 0)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return tf.concat([shape[:-2], shape[-1:] * (shape[-1:] + 1) // 2], 0)


class TransformDiagonal(Bijector):
    """Applies `diag_bijector` to the diagonal of each matrix."""

    def __init__(self, diag_bijector: Bijector, validate_args: bool = False, name: str = "transform_diagonal") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)
        self._diag_bijector = diag_bijector

    def _forward(self, x: Tensor) -> Tensor:
        return matrix_diag_transform(x, self._diag_bijector.forward)

    def _inverse(self, y: Tensor) -> Tensor:
        return matrix_diag_transform(y, self._diag_bijector.inverse)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._diag_bijector.forward_log_det_jacobian(tf.matrix_diag_part(x), 1)


class ScaleTriL(Chain):
    """Vectors become lower triangular matrices whose diagonal is `diag_bijector` (softplus) plus `diag_shift`."""

    def __init__(
        self,
        diag_bijector: Bijector | None = None,
        diag_shift: TensorLike | None = 1e-05,
        validate_args: bool = False,
        name: str = "scale_tril",
    ) -> None:
        diagonal = Chain([AffineScalar(diag_shift), diag_bijector or Softplus(validate_args=validate_args)])
        super().__init__([TransformDiagonal(diagonal), FillTriangular()], validate_args, name)


class CholeskyOuterProduct(Bijector):
    """`L @ L.T`, for lower triangular matrices L with a positive diagonal."""

    def __init__(self, validate_args: bool = False, name: str = "cholesky_outer_product") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)

    def _factor(self, x: Tensor) -> Tensor:
        x = self._required(x, lambda x: tf.matrix_diag_part(x) > 0, "the diagonal must be positive")
        return tf.matrix_band_part(x, -1, 0)

    def _forward(self, x: Tensor) -> Tensor:
        factor = self._factor(x)
        return tf.matmul(factor, factor, adjoint_b=True)

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.cholesky(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        powers = tf.cast(tf.range(tf.shape(x)[-1], 0, -1), x.dtype)
        return tf.reduce_sum(powers * tf.log(tf.matrix_diag_part(self._factor(x))) + math.log(2), -1)
