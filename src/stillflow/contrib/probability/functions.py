"""Functions that make the parameters of distributions, and statistics of samples."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.distributions.location_scale import Normal
from stillflow.api.public import tf
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


def softplus_inverse(x: TensorLike, name: str | None = None) -> Tensor:
    """`log(exp(x) - 1)`, accurate for small and for large x."""
    with tf.name_scope(name, "softplus_inverse", [x]):
        positive = tf.convert_to_tensor(x, name="x")
        return positive + tf.log(-tf.expm1(-positive))


def triangle_side(count: Any) -> Any:
    """The n of a triangle of n * (n + 1) / 2 numbers, for an int or a tensor."""
    if isinstance(count, Tensor):
        return tf.cast(tf.sqrt(tf.cast(2 * count, tf.float64)), tf.int32)
    side = math.isqrt(2 * count)
    if side * (side + 1) != 2 * count:
        raise ValueError(f"{count} numbers do not fill a triangle, which takes n * (n + 1) / 2.")
    return side


def _last_extent(x: Tensor) -> Any:
    known = x.shape.with_rank_at_least(1)[-1].value
    return tf.shape(x)[-1] if known is None else known


def fill_triangular(x: TensorLike, upper: bool = False, name: str | None = None) -> Tensor:
    """Vectors become triangular matrices, in a spiral: 1 to 6 give [[4, 0, 0], [6, 5, 0], [3, 2, 1]]."""
    with tf.name_scope(name, "fill_triangular", [x]):
        vectors = tf.convert_to_tensor(x, name="x")
        side = triangle_side(_last_extent(vectors))
        # The upper form is the lower one, turned by half a circle.
        cells = tf.concat([vectors[..., side:], vectors[..., ::-1]], -1)
        square = tf.reshape(cells[..., ::-1] if upper else cells, tf.concat([tf.shape(vectors)[:-1], [side, side]], 0))
        square.set_shape(vectors.shape[:-1].concatenate([side if isinstance(side, int) else None] * 2))
        return tf.matrix_band_part(square, *((0, -1) if upper else (-1, 0)))


def fill_triangular_inverse(x: TensorLike, upper: bool = False, name: str | None = None) -> Tensor:
    """The vectors that `fill_triangular` takes to these matrices."""
    with tf.name_scope(name, "fill_triangular_inverse", [x]):
        matrices = tf.convert_to_tensor(x, name="x")
        side = _last_extent(matrices)
        count = side * (side + 1) // 2
        # Zeros, outside the triangle, sort first.
        places = tf.argsort(tf.reshape(fill_triangular(tf.range(1, count + 1), upper), [-1]))[side * side - count :]
        cells = tf.reshape(matrices, tf.concat([tf.shape(matrices)[:-2], [side * side]], 0))
        vectors = tf.gather(cells, places, axis=-1)
        vectors.set_shape(matrices.shape[:-2].concatenate([count if isinstance(count, int) else None]))
        return vectors


def matrix_diag_transform(
    matrix: TensorLike, transform: Callable[[Tensor], Tensor] | None = None, name: str | None = None
) -> Tensor:
    """The matrices with `transform` applied to their diagonals."""
    with tf.name_scope(name, "matrix_diag_transform", [matrix]):
        found = tf.convert_to_tensor(matrix, name="matrix")
        return found if transform is None else tf.matrix_set_diag(found, transform(tf.matrix_diag_part(found)))


def reduce_weighted_logsumexp(
    logx: TensorLike,
    w: TensorLike | None = None,
    axis: TensorLike | None = None,
    keep_dims: bool = False,
    return_sign: bool = False,
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`log(abs(sum(w * exp(logx))))` without overflow, and with `return_sign` also the sum's sign."""
    with tf.name_scope(name, "reduce_weighted_logsumexp", [logx, w]):
        logs = tf.convert_to_tensor(logx, name="logx")
        weights = tf.convert_to_tensor(1 if w is None else w, logs.dtype, "w")
        logs += tf.log(abs(weights))
        top = tf.reduce_max(logs, axis, True)
        top = tf.stop_gradient(tf.where_v2(tf.is_finite(top), top, 0))
        total = tf.reduce_sum(tf.sign(weights) * tf.exp(logs - top), axis, keep_dims)
        found = tf.log(abs(total)) + tf.reduce_sum(top, axis, keep_dims)
        return (found, tf.sign(total)) if return_sign else found


def percentile(
    x: TensorLike,
    q: TensorLike,
    axis: int | Sequence[int] | None = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """The element below which `q` percent lie. Between two, it is the "nearest" one, the "lower" or the "higher"."""
    roundings = {"nearest": tf.round, "lower": tf.ceil, "higher": tf.floor}  # of a place counted from the top
    if (interpolation or "nearest") not in roundings:
        raise ValueError(f"interpolation must be one of {', '.join(roundings)}, not {interpolation!r}.")
    with tf.name_scope(name, "percentile", [x, q]):
        values, share = tf.convert_to_tensor(x, name="x"), tf.cast(q, tf.float64) / 100
        share.shape.assert_has_rank(0)
        if validate_args:
            share = tf.ensure_shape(share, [])
        if axis is None:
            rows = tf.reshape(values, [-1])
        else:
            rank = len(values.shape)
            axes = sorted({range(rank)[each] for each in np.ravel(tf.get_static_value(axis))})
            kept = [each for each in range(rank) if each not in axes]
            rows = tf.transpose(values, kept + axes)
            rows = tf.reshape(rows, tf.concat([tf.shape(rows)[: len(kept)], [-1]], 0))
            rows.set_shape([*(values.shape[each] for each in kept), None])
        last = tf.shape(rows)[-1] - 1
        place = roundings[interpolation or "nearest"](tf.cast(last, tf.float64) * (1 - share))
        found = tf.sort(rows, direction="DESCENDING")[..., tf.clip_by_value(tf.cast(place, tf.int32), 0, last)]
        if keep_dims:
            like = tf.reduce_max(values, axis, True)
            found = tf.reshape(found, tf.shape(like))
            found.set_shape(like.shape)
        return found


def normal_conjugates_known_scale_posterior(prior: Normal, scale: TensorLike, s: TensorLike, n: TensorLike) -> Normal:
    """The belief about a mean after `n` observations with the sum `s` and the known deviation `scale`."""
    if not isinstance(prior, Normal):
        raise TypeError(f"The prior must be a Normal, not {prior!r}.")
    before, each = 1 / tf.square(prior.scale), 1 / tf.square(scale)
    precision = before + tf.cast(n, prior.dtype) * each
    return Normal((prior.loc * before + s * each) / precision, tf.rsqrt(precision))


def normal_conjugates_known_scale_predictive(prior: Normal, scale: TensorLike, s: TensorLike, n: TensorLike) -> Normal:
    """The distribution of the next observation, under `normal_conjugates_known_scale_posterior`."""
    mean = normal_conjugates_known_scale_posterior(prior, scale, s, n)
    return Normal(mean.loc, tf.sqrt(tf.square(mean.scale) + tf.square(scale)))


class SeedStream:
    """Each call gives a new seed that follows from `seed` and `salt`, or None if `seed` is None."""

    def __init__(self, seed: Any, salt: str) -> None:
        self.original_seed: Any = seed.original_seed if isinstance(seed, SeedStream) else seed
        self.salt, self._calls = salt, 0

    def __call__(self) -> int | None:
        self._calls += 1
        digest = hashlib.sha512(repr((self.original_seed, self._calls, self.salt)).encode()).digest()
        return None if self.original_seed is None else int.from_bytes(digest)
