"""Bijectors of vectors, and of events of any shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.math.linear_operators.base import LinearOperator
from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.base import Bijector, VolumePreserving
from stillflow.core.kinds import TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


def scale_operator(multiplier: Any, diagonal: Any, triangle: Any, factor: Any, weights: Any) -> LinearOperator:
    """`multiplier * I + diag(diagonal) + triangle + factor @ diag(weights) @ factor.T`, of those that are given."""
    if triangle is not None:
        triangle = tf.convert_to_tensor(triangle)
        diagonal = tf.matrix_diag_part(triangle) + (0 if diagonal is None else diagonal)
    elif diagonal is None:
        diagonal = (tf.ones_like if multiplier is None else tf.zeros_like)(tf.convert_to_tensor(factor)[..., 0])
    diagonal = tf.convert_to_tensor(diagonal)
    if multiplier is not None:
        diagonal += tf.convert_to_tensor(multiplier, diagonal.dtype)[..., None]
    if triangle is None:
        scale = tf.linalg.LinearOperatorDiag(diagonal)
    else:
        below = tf.matrix_set_diag(triangle, tf.zeros_like(triangle[..., 0]))
        scale = tf.linalg.LinearOperatorLowerTriangular(below + tf.matrix_diag(diagonal))
    if factor is None:
        return scale
    factor = tf.convert_to_tensor(factor, diagonal.dtype)
    weighted = factor if weights is None else factor * tf.convert_to_tensor(weights, diagonal.dtype)[..., None, :]
    return tf.linalg.LinearOperatorFullMatrix(scale.to_dense() + tf.matmul(weighted, factor, transpose_b=True))


class AffineLinearOperator(Bijector):
    """`scale @ x + shift` for vectors x, where `scale` is a `LinearOperator`. Either may be left out."""

    def __init__(
        self,
        shift: TensorLike | None = None,
        scale: LinearOperator | None = None,
        validate_args: bool = False,
        name: str = "affine_linear_operator",
    ) -> None:
        if not isinstance(scale, LinearOperator | None):
            raise TypeError(f"scale must be a tf.linalg.LinearOperator, not {scale!r}.")
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)
        self.scale: Any = scale
        self.shift = None if shift is None else tf.convert_to_tensor(shift, scale and scale.dtype, "shift")

    def _checks(self) -> Any:
        is_checked = self.validate_args and isinstance(self.scale, LinearOperator)
        return tf.control_dependencies([self.scale.assert_non_singular()] if is_checked else [])

    def _forward(self, x: Tensor) -> Tensor:
        with self._checks():
            if self.scale is not None:
                x = self.scale.matvec(x) if isinstance(self.scale, LinearOperator) else x * self.scale
        return x if self.shift is None else x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = y if self.shift is None else y - self.shift
        if self.scale is None:
            return y
        with self._checks():
            return self.scale.solvevec(y) if isinstance(self.scale, LinearOperator) else y / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return tf.zeros([], x.dtype.base_dtype)
        if isinstance(self.scale, LinearOperator):
            return self.scale.log_abs_determinant()
        return tf.log(abs(self.scale)) * tf.cast(tf.shape(x)[-1], self.scale.dtype)


class Affine(AffineLinearOperator):
    """`scale @ x + shift` for vectors x. The scale is the identity, or else the sum of the parts that are given.

    With V for `scale_perturb_factor`, the last part is `V @ diag(scale_perturb_diag) @ V.T`.
    """

    def __init__(
        self,
        shift: TensorLike | None = None,
        scale_identity_multiplier: TensorLike | None = None,
        scale_diag: TensorLike | None = None,
        scale_tril: TensorLike | None = None,
        scale_perturb_factor: TensorLike | None = None,
        scale_perturb_diag: TensorLike | None = None,
        validate_args: bool = False,
        name: str = "affine",
    ) -> None:
        if scale_perturb_diag is not None and scale_perturb_factor is None:
            raise ValueError("scale_perturb_diag weighs the columns of scale_perturb_factor; give that too.")
        parts = scale_diag, scale_tril, scale_perturb_factor, scale_perturb_diag
        with tf.name_scope(name, values=[shift, scale_identity_multiplier, *parts]):
            is_matrix = any(each is not None for each in parts)
            scale = scale_operator(scale_identity_multiplier, *parts) if is_matrix else None
            super().__init__(shift, scale, validate_args, name)
            if not is_matrix and scale_identity_multiplier is not None:
                multiplier = tf.convert_to_tensor(scale_identity_multiplier)
                self.scale = self._required(multiplier, lambda x: tf.not_equal(x, 0), "the scale must not be 0")


class Permute(VolumePreserving):
    """Reorders the last axis: `y[..., i]` is `x[..., permutation[i]]`."""

    def __init__(self, permutation: TensorLike, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name or "permute")
        order = tf.convert_to_tensor(permutation, name="permutation")
        if not order.dtype.is_integer:
            raise TypeError(f"permutation must hold integers, not {order.dtype.name}.")
        known, message = tf.get_static_value(order), "permutation must hold each of 0 to n - 1 once"
        if known is not None and not np.array_equal(np.sort(known), np.arange(known.size)):
            raise ValueError(f"{message}, unlike {known}.")
        self.permutation = self._required(
            order, lambda x: tf.equal(tf.cast(tf.sort(x), tf.int32), tf.range(tf.size(x))), message
        )

    def _forward(self, x: Tensor) -> Tensor:
        return tf.gather(x, self.permutation, axis=-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.gather(y, tf.invert_permutation(self.permutation), axis=-1)


def _replaced_tail(shape: TensorShape, old: Tensor, new: Tensor) -> TensorShape:
    extents = tf.get_static_value(new)
    if shape.rank is None:
        return shape
    cut = shape.rank - int(old.shape[0])
    if extents is None:
        return shape[:cut].concatenate([None] * int(new.shape[0]))
    count = shape[cut:].num_elements()
    free = None if count is None else count // max(-int(np.prod(extents)), 1)
    return shape[:cut].concatenate([free if each < 0 else each for each in extents])


def _replaced_tail_tensor(shape: Tensor, old: Tensor, new: Tensor) -> Tensor:
    cut = tf.size(shape) - tf.size(old)
    free = tf.reduce_prod(shape[cut:]) // tf.maximum(-tf.reduce_prod(new), 1)
    return tf.concat([shape[:cut], tf.where_v2(new < 0, free, new)], 0)


class Reshape(VolumePreserving):
    """Gives the last axes, of `event_shape_in`, the shape `event_shape_out`. Each may have one -1."""

    def __init__(
        self,
        event_shape_out: TensorLike,
        event_shape_in: TensorLike = (-1,),
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name or "reshape")
        self._in, self._out = (tf.convert_to_tensor(each, tf.int32) for each in (event_shape_in, event_shape_out))
        for each in (self._in, self._out):
            known = tf.get_static_value(each)
            if each.shape.rank != 1 or (known is not None and known[known < 0].sum() < -1):
                raise ValueError(f"An event's shape must be a vector with at most one -1, not {known}.")

    @property
    def _added_rank(self) -> int:
        return int(self._out.shape[0]) - int(self._in.shape[0])

    def _reshaped(self, x: Tensor, old: Tensor, new: Tensor) -> Tensor:
        def fits(x: Tensor) -> Tensor:
            return (old < 0) | tf.equal(old, tf.shape(x)[tf.rank(x) - tf.size(old) :])

        x = self._required(x, fits, "the last axes must have the event's shape")
        reshaped = tf.reshape(x, _replaced_tail_tensor(tf.shape(x), old, new))
        reshaped.set_shape(_replaced_tail(x.shape, old, new))
        return reshaped

    def _forward(self, x: Tensor) -> Tensor:
        return self._reshaped(x, self._in, self._out)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._reshaped(y, self._out, self._in)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return _replaced_tail(shape, self._in, self._out)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return _replaced_tail(shape, self._out, self._in)

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return _replaced_tail_tensor(shape, self._in, self._out)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return _replaced_tail_tensor(shape, self._out, self._in)


class SoftmaxCentered(Bijector):
    """The softmax of a vector and a last 0: k free numbers give k + 1 probabilities."""

    def __init__(self, validate_args: bool = False, name: str = "softmax_centered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _logits(self, x: Tensor) -> Tensor:
        return tf.concat([x, tf.zeros_like(x[..., :1])], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return tf.nn.softmax(self._logits(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.log(y[..., :-1]) - tf.log(y[..., -1:])

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(tf.nn.log_softmax(self._logits(x)), -1)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return shape[:-1].concatenate([shape[-1] + 1])

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return shape[:-1].concatenate([shape[-1] - 1])

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return tf.concat([shape[:-1], shape[-1:] + 1], 0)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return tf.concat([shape[:-1], shape[-1:] - 1], 0)


class Ordered(Bijector):
    """Takes an increasing vector to its first number and the logs of its steps."""

    def __init__(self, validate_args: bool = False, name: str = "ordered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        steps = self._required(x[..., 1:] - x[..., :-1], lambda steps: steps > 0, "the vector must increase")
        return tf.concat([x[..., :1], tf.log(steps)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return tf.cumsum(tf.concat([y[..., :1], tf.exp(y[..., 1:])], -1), -1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return tf.reduce_sum(y[..., 1:], -1)
