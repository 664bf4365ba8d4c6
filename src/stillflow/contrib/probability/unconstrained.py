"""Distributions that take any real number for a positive parameter, as a layer's output is."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from stillflow.api.distributions.gamma_family import Beta, Exponential, Gamma
from stillflow.api.distributions.location_scale import Laplace, Normal, StudentT
from stillflow.api.distributions.multivariate import MultivariateNormalDiag
from stillflow.api.nn.activations import softplus
from stillflow.api.public import tf
from stillflow.contrib.probability.continuous import Chi2, InverseGamma
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor


def floor_of_abs(x: TensorLike) -> Tensor:
    return tf.floor(tf.abs(x))


def _variant(base: Any, suffix: str, without: str = "", **transforms: Callable[..., Tensor]) -> type:
    name, signature = base.__name__ + suffix, inspect.signature(base.__init__)
    kept = [each for each in signature.parameters.values() if each.name != without]
    signature = signature.replace(parameters=[*kept[:-1], kept[-1].replace(default=name)])

    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = {key: value for key, value in bound.arguments.items() if key != "self"}
        with tf.name_scope(given["name"], values=[given[key] for key in transforms]) as scope:
            changed = {key: transform(given[key]) for key, transform in transforms.items()}
        base.__init__(self, **given | changed | {"name": scope})
        self.parameters = given

    initialize.__signature__ = signature  # type: ignore[attr-defined]
    used = " and ".join(f"`{transform.__name__}({key})`" for key, transform in transforms.items())
    members = {"__init__": initialize, "__doc__": f"A `{base.__name__}` of {used}.", "__module__": __name__}
    return type(name, (base,), members)


NormalWithSoftplusScale = _variant(Normal, "WithSoftplusScale", scale=softplus)
LaplaceWithSoftplusScale = _variant(Laplace, "WithSoftplusScale", scale=softplus)
StudentTWithAbsDfSoftplusScale = _variant(StudentT, "WithAbsDfSoftplusScale", df=floor_of_abs, scale=softplus)
Chi2WithAbsDf = _variant(Chi2, "WithAbsDf", df=floor_of_abs)
ExponentialWithSoftplusRate = _variant(Exponential, "WithSoftplusRate", rate=softplus)
BetaWithSoftplusConcentration = _variant(
    Beta, "WithSoftplusConcentration", concentration1=softplus, concentration0=softplus
)
GammaWithSoftplusConcentrationRate, InverseGammaWithSoftplusConcentrationRate = (
    _variant(base, "WithSoftplusConcentrationRate", concentration=softplus, rate=softplus)
    for base in (Gamma, InverseGamma)
)
MultivariateNormalDiagWithSoftplusScale = _variant(
    MultivariateNormalDiag, "WithSoftplusScale", "scale_identity_multiplier", scale_diag=softplus
)
