"""Random tensors and variables. Without a seed, each takes one from NumPy's global generator."""

from __future__ import annotations

import numpy as np

from stillflow.api.keras.backend.variables import float_unless, variable
from stillflow.api.public import tf
from stillflow.api.variables.variable import Variable
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike
from stillflow.core.tensor import Tensor


def _seed(given: int | None, limit: int = 10**7) -> int:
    return np.random.randint(limit) if given is None else given


def random_normal(
    shape: TensorLike, mean: float = 0.0, stddev: float = 1.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Draws from a normal distribution."""
    return tf.random_normal(shape, mean, stddev, float_unless(dtype), _seed(seed))


def truncated_normal(
    shape: TensorLike, mean: float = 0.0, stddev: float = 1.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Normal draws that lie within two standard deviations of the mean."""
    return tf.truncated_normal(shape, mean, stddev, float_unless(dtype), _seed(seed))


def random_uniform(
    shape: TensorLike, minval: float = 0.0, maxval: float = 1.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Even draws from `minval` up to `maxval`."""
    return tf.random_uniform(shape, minval, maxval, float_unless(dtype), _seed(seed))


def random_binomial(
    shape: TensorLike, p: float = 0.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Ones with probability `p`, and zeros otherwise."""
    dtype = float_unless(dtype)
    hits = tf.random_uniform(shape, dtype=dtype, seed=_seed(seed)) <= p
    return tf.where(hits, tf.ones(shape, dtype), tf.zeros(shape, dtype))


def random_uniform_variable(
    shape: ShapeLike,
    low: float,
    high: float,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    seed: int | None = None,
) -> Variable:
    """A variable that starts with even draws."""
    return variable(tf.random_uniform(shape, low, high, float_unless(dtype), _seed(seed, 10**9)), dtype, name)


def random_normal_variable(
    shape: ShapeLike,
    mean: float,
    scale: float,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    seed: int | None = None,
) -> Variable:
    """A variable that starts with normal draws."""
    return variable(tf.random_normal(shape, mean, scale, float_unless(dtype), _seed(seed, 10**9)), dtype, name)


def dropout(x: TensorLike, level: float, noise_shape: TensorLike | None = None, seed: int | None = None) -> Tensor:
    """Zeroes a share `level` of the elements, and scales up the others to keep the mean."""
    return tf.nn.dropout(x, rate=level, noise_shape=noise_shape, seed=_seed(seed))
