"""Random tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.random.seeds import seed_attrs
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import as_dtype, float32, int32, int64
from stillflow.core.kinds import DTypeLike, IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import dimension_value
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _shape_tensor(shape: Any) -> Tensor:
    if isinstance(shape, list | tuple):
        return convert_to_tensor([dimension_value(each) for each in shape], None if shape else int32, "shape")
    return convert_to_tensor(shape, name="shape")


def _seeded(op_type: str, seed: Any) -> Callable[..., Tensor]:
    """Builds the op with the seeds that hold at that moment, since they count the ops made so far."""
    return lambda *inputs, **attrs: getattr(raw, op_type)(*inputs, **attrs, **seed_attrs(seed))


def _stateless(op_type: str, seed: Any) -> Callable[..., Tensor]:
    return lambda shape, *inputs, **attrs: getattr(raw, op_type)(shape, seed, *inputs, **attrs)


def _normal(draw: Callable[..., Tensor], scope: name_scope, shape: Any, mean: Any, stddev: Any, dtype: Any) -> Tensor:
    with scope as name:
        shape = _shape_tensor(shape)
        mean, stddev = convert_to_tensor(mean, dtype, "mean"), convert_to_tensor(stddev, dtype, "stddev")
        return raw.Add(draw(shape, dtype=dtype) * stddev, mean, name=name)


def _uniform(
    floats: Callable[..., Tensor],
    integers: Callable[..., Tensor],
    scope: name_scope,
    shape: Any,
    minval: Any,
    maxval: Any,
    dtype: Any,
) -> Tensor:
    dtype = as_dtype(dtype)
    if dtype not in dtypes.FLOATS | dtypes.INDICES:
        raise ValueError(f"Invalid dtype {dtype!r}: uniform samples are floats, int32 or int64.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    with scope as name:
        shape = _shape_tensor(shape)
        low = convert_to_tensor(minval, dtype, "min")
        high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if dtype.is_integer:
            return integers(shape, low, high, name=name)
        return raw.Add(floats(shape, dtype=dtype) * (high - low), low, name=name)


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New normal samples in each run. `mean` and `stddev` broadcast against `shape`; a `seed` gives 1.15's numbers."""
    scope = name_scope(name, "random_normal", [shape, mean, stddev])
    return _normal(_seeded("RandomStandardNormal", seed), scope, shape, mean, stddev, dtype)


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New normal samples in each run, drawn again wherever they fall over two `stddev` from the `mean`."""
    scope = name_scope(name, "truncated_normal", [shape, mean, stddev])
    return _normal(_seeded("TruncatedNormal", seed), scope, shape, mean, stddev, dtype)


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New uniform samples from [minval, maxval) in each run. `maxval` is 1 for floats by default; integers need one."""
    scope = name_scope(name, "random_uniform", [shape, minval, maxval])
    floats, integers = _seeded("RandomUniform", seed), _seeded("RandomUniformInt", seed)
    return _uniform(floats, integers, scope, shape, minval, maxval, dtype)


def stateless_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = float32,
    name: str | None = None,
) -> Tensor:
    """Normal samples that depend only on the arguments. `seed` is a vector of two integers."""
    scope = name_scope(name, "stateless_random_normal", [shape, seed, mean, stddev])
    return _normal(_stateless("StatelessRandomNormal", seed), scope, shape, mean, stddev, dtype)


def stateless_truncated_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = float32,
    name: str | None = None,
) -> Tensor:
    """`truncated_normal` samples that depend only on the arguments. `seed` is a vector of two integers."""
    scope = name_scope(name, "stateless_truncated_normal", [shape, seed, mean, stddev])
    return _normal(_stateless("StatelessTruncatedNormal", seed), scope, shape, mean, stddev, dtype)


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = float32,
    name: str | None = None,
) -> Tensor:
    """Uniform samples from [minval, maxval) that depend only on the arguments. `seed` is a vector of two integers."""
    scope = name_scope(name, "stateless_random_uniform", [shape, seed, minval, maxval])
    floats, integers = _stateless("StatelessRandomUniform", seed), _stateless("StatelessRandomUniformInt", seed)
    return _uniform(floats, integers, scope, shape, minval, maxval, dtype)


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows of `value`, along its first axis, in a new order in each run."""
    return raw.RandomShuffle(value, name=name, **seed_attrs(seed))


def categorical(
    logits: TensorLike,
    num_samples: IntLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Class ids [batch, num_samples], int64 by default, drawn by the softmax of `logits` [batch, classes].

    Seeded numbers are those of 1.15 on one thread.
    """
    with name_scope(name, "categorical", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return raw.Multinomial(logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


def multinomial(
    logits: TensorLike,
    num_samples: IntLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Tensor:
    """The older name of `categorical`: class ids [batch, num_samples] drawn by the softmax of `logits`."""
    return categorical(logits, num_samples, output_dtype, seed, "multinomial" if name is None else name)


def stateless_categorical(
    logits: TensorLike, num_samples: IntLike, seed: TensorLike, dtype: DTypeLike = int64, name: str | None = None
) -> Tensor:
    """`categorical` samples that depend only on the arguments. `seed` is a vector of two integers."""
    with name_scope(name, "stateless_categorical", [logits, seed]):
        return raw.StatelessMultinomial(convert_to_tensor(logits, name="logits"), num_samples, seed, output_dtype=dtype)


def stateless_multinomial(
    logits: TensorLike, num_samples: IntLike, seed: TensorLike, output_dtype: DTypeLike = int64, name: str | None = None
) -> Tensor:
    """The older name of `stateless_categorical`. `seed` is a vector of two integers."""
    name = "stateless_multinomial" if name is None else name
    return stateless_categorical(logits, num_samples, seed, output_dtype, name)


def random_gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Gamma samples of concentration `alpha` and rate `beta`. The result's shape is `shape`, then that of the two."""
    from stillflow.api.array import creation

    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        shape, alpha = convert_to_tensor(shape, int32, "shape"), convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        alpha = alpha + creation.zeros_like(beta)
        return raw.Maximum(np.finfo(alpha.dtype.numpy).tiny, raw.RandomGamma(shape, alpha, **seed_attrs(seed)) / beta)


def random_poisson(
    lam: TensorLike, shape: TensorLike, dtype: DTypeLike = float32, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Poisson counts for each rate in `lam`. The result's shape is `shape`, then that of `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        return raw.RandomPoissonV2(convert_to_tensor(shape, int32, "shape"), lam, dtype=dtype, **seed_attrs(seed))


def random_crop(value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """A block of shape `size`, which has an extent for every axis, from a random place in `value`."""
    from stillflow.api.array import shaping
    from stillflow.api.flow import assertions, grouping
    from stillflow.api.math import reductions

    with name_scope(name, "random_crop", [value, size]) as name:
        value, size = convert_to_tensor(value, name="value"), convert_to_tensor(size, int32, "size")
        shape = shaping.shape(value)
        message = ["The crop does not fit: the value's shape and the size are ", shape, size]
        fits = assertions.Assert(reductions.reduce_all(shape >= size), message, summarize=1000)
        shape = grouping.with_dependencies([fits], shape)
        choices = shape - size + 1
        offset = random_uniform(shaping.shape(shape), maxval=int32.max, dtype=int32, seed=seed) % choices
        return raw.Slice(value, offset, size, name=name)
