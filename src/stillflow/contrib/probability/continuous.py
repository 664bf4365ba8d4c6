"""Further distributions of real numbers and vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.api.distributions.base import NOT_REPARAMETERIZED, Distribution, checked
from stillflow.api.distributions.gamma_family import Gamma
from stillflow.api.distributions.location_scale import Normal, _LocationScale
from stillflow.api.distributions.multivariate import _MultivariateNormal
from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors import elementwise
from stillflow.contrib.probability.bijectors.vectors import scale_operator
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


class Cauchy(_LocationScale):
    """Real numbers with a density proportional to `1 / (1 + ((x - loc) / scale) ** 2)`. It has no mean."""

    _standard_entropy = math.log(4 * math.pi)

    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Cauchy",
    ) -> None:
        self._set_up(dict(locals()), ("scale",), loc=loc, scale=scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._quantile(tf.random_uniform(self._batches(n), dtype=self.dtype, seed=seed))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -tf.log1p(tf.square(z)) - math.log(math.pi)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 + tf.atan(z) / math.pi

    def _quantile(self, p: Tensor) -> Tensor:
        return tf.tan((p - 0.5) * math.pi) * self.scale + self.loc

    def _mean(self) -> Tensor:
        if not self.allow_nan_stats:
            raise ValueError("A Cauchy distribution has no mean or variance; allow_nan_stats gives NaN.")
        return self._mode() * math.nan

    _stddev = _mean


class HalfNormal(Distribution):
    """The absolute value of a normal with the mean 0 and the standard deviation `scale`."""

    scale: Tensor
    _sized_parameters = ("scale",)

    def __init__(
        self, scale: TensorLike, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "HalfNormal"
    ) -> None:
        self._set_up(dict(locals()), ("scale",), scale=scale)
        with tf.name_scope(self.name):
            self._whole = Normal(tf.zeros([], self.dtype), self.scale)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return abs(self._whole.sample(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._whole.log_prob(x) + tf.log(2 * tf.cast(x >= 0, self.dtype))

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.erf(tf.maximum(x, 0) / (self.scale * math.sqrt(2)))

    def _quantile(self, p: Tensor) -> Tensor:
        return -self._whole.quantile((1 - p) / 2)

    def _entropy(self) -> Tensor:
        return self._whole.entropy() - math.log(2)

    def _mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    def _variance(self) -> Tensor:
        return tf.square(self.scale) * (1 - 2 / math.pi)

    def _mode(self) -> Tensor:
        return tf.zeros_like(self.scale)


class Chi2(Gamma):
    """The sum of the squares of `df` standard normals."""

    df: Tensor
    _sized_parameters = ("df",)

    def __init__(
        self, df: TensorLike, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Chi2"
    ) -> None:
        self._set_up(dict(locals()), ("df",), df=df)
        with tf.name_scope(self.name):
            self.concentration, self.rate = self.df / 2, tf.constant(0.5, self.dtype)


class InverseGamma(Distribution):
    """The reciprocal of a `Gamma` with this `concentration` and `rate`."""

    concentration: Tensor
    rate: Tensor
    _sized_parameters = ("concentration", "rate")

    def __init__(
        self,
        concentration: TensorLike,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "InverseGamma",
    ) -> None:
        self._set_up(dict(locals()), ("concentration", "rate"), concentration=concentration, rate=rate)
        self.reparameterization_type = NOT_REPARAMETERIZED

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return 1 / tf.random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _in_support(self, x: Tensor) -> Tensor:
        return x > 0

    def _log_prob(self, x: Tensor) -> Tensor:
        a, ratio = self.concentration, self.rate / x
        return a * tf.log(ratio) - ratio - tf.log(x) - tf.lgamma(a)

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.igammac(self.concentration, self.rate / x)

    def _entropy(self) -> Tensor:
        a = self.concentration
        return a + tf.log(self.rate) + tf.lgamma(a) - (a + 1) * tf.digamma(a)

    def _mean(self) -> Tensor:
        return self._where_defined(self.concentration > 1, self.rate / (self.concentration - 1))

    def _variance(self) -> Tensor:
        a = self.concentration
        return self._where_defined(a > 2, tf.square(self.rate / (a - 1)) / (a - 2))

    def _mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)


class Kumaraswamy(Distribution):
    """Shares with the distribution function `1 - (1 - x ** concentration1) ** concentration0`."""

    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: TensorLike | None = None,
        concentration0: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Kumaraswamy",
    ) -> None:
        self._set_up(dict(locals()), concentration1=concentration1, concentration0=concentration0)
        self.bijector = elementwise.Kumaraswamy(self.concentration1, self.concentration0, validate_args)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._quantile(tf.random_uniform(self._batches(n), dtype=self.dtype, seed=seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_det_jacobian(x, 0)

    def _cdf(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def _quantile(self, p: Tensor) -> Tensor:
        return self.bijector.forward(p)

    def _entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * (tf.digamma(b + 1) + np.euler_gamma) - tf.log(a * b)

    def _moment(self, order: int) -> Tensor:
        power, b = 1 + order / self.concentration1, self.concentration0
        return tf.exp(tf.lgamma(power) + tf.lgamma(b + 1) - tf.lgamma(power + b))

    def _mean(self) -> Tensor:
        return self._moment(1)

    def _variance(self) -> Tensor:
        return self._moment(2) - tf.square(self._moment(1))

    def _mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return self._where_defined((a > 1) & (b > 1), ((a - 1) / (a * b - 1)) ** (1 / a))


class _Certain(Distribution):
    def _set_up_certain(self, parameters: dict[str, Any]) -> None:
        validates = parameters["validate_args"]
        with tf.name_scope(parameters["name"], values=[parameters["loc"]]) as scope:
            self.loc = tf.convert_to_tensor(parameters["loc"], name="loc")
            self.loc.shape.with_rank_at_least(self._event_rank)
            given = (0 if parameters[key] is None else parameters[key] for key in ("atol", "rtol"))
            self.atol, self.rtol = (tf.convert_to_tensor(each, self.loc.dtype.base_dtype) for each in given)
            fits = (self.atol >= 0) & (self.rtol >= 0) if validates else None
            self._slack = checked(self.atol + self.rtol * abs(self.loc), fits, "atol and rtol must not be negative")
        flags = NOT_REPARAMETERIZED, validates, parameters["allow_nan_stats"]
        Distribution.__init__(self, self.loc.dtype.base_dtype, *flags, parameters, [self.loc], scope)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return tf.broadcast_to(self.loc, tf.concat([[n], tf.shape(self.loc)], 0))

    def _prob(self, x: Tensor) -> Tensor:
        return tf.cast(tf.reduce_all(abs(x - self.loc) <= self._slack, [-1] * self._event_rank), self.dtype)

    def _entropy(self) -> Tensor:
        return tf.zeros(self.batch_shape_tensor(), self.dtype)

    def _mean(self) -> Tensor:
        return tf.identity(self.loc)

    _mode = _mean

    def _variance(self) -> Tensor:
        return tf.zeros_like(self.loc)


class Deterministic(_Certain):
    """Always `loc`. A value counts as that within `atol + rtol * abs(loc)`."""

    def __init__(
        self,
        loc: TensorLike,
        atol: TensorLike | None = None,
        rtol: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Deterministic",
    ) -> None:
        self._set_up_certain(dict(locals()))

    def _cdf(self, x: Tensor) -> Tensor:
        return tf.cast(x >= self.loc - self._slack, self.dtype)


class VectorDeterministic(_Certain):
    """Always the vector `loc`. Each element counts as that within `atol + rtol * abs(loc)`."""

    _event_rank = 1

    def __init__(
        self,
        loc: TensorLike,
        atol: TensorLike | None = None,
        rtol: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "VectorDeterministic",
    ) -> None:
        self._set_up_certain(dict(locals()))


class MultivariateNormalDiagPlusLowRank(_MultivariateNormal):
    """`loc + scale @ z` for standard normal z, where the scale is that of the bijector `Affine` without a triangle."""

    def __init__(
        self,
        loc: TensorLike | None = None,
        scale_diag: TensorLike | None = None,
        scale_identity_multiplier: TensorLike | None = None,
        scale_perturb_factor: TensorLike | None = None,
        scale_perturb_diag: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagPlusLowRank",
    ) -> None:
        parameters, multiplier = dict(locals()), scale_identity_multiplier
        with tf.name_scope(name, values=[loc, scale_diag, scale_perturb_factor]) as scope:
            if scale_diag is None and scale_perturb_factor is None:
                scale_diag = (tf.ones_like if multiplier is None else tf.zeros_like)(loc)
            scale = scale_operator(multiplier, scale_diag, None, scale_perturb_factor, scale_perturb_diag)
            self._set_up_normal(parameters, scale, scope)
