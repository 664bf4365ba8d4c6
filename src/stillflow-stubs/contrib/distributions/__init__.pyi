# Written by `python tools/write_stubs.py`.
from stillflow.api.distributions.base import (Distribution as Distribution,
    FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED as NOT_REPARAMETERIZED,
    RegisterKL as RegisterKL, ReparameterizationType as ReparameterizationType, kl_divergence as kl_divergence)
from stillflow.api.distributions.discrete import (Bernoulli as Bernoulli, Categorical as Categorical,
    DirichletMultinomial as DirichletMultinomial, Multinomial as Multinomial, OneHotCategorical as OneHotCategorical)
from stillflow.api.distributions.gamma_family import (Beta as Beta, Dirichlet as Dirichlet, Exponential as Exponential,
    Gamma as Gamma)
from stillflow.api.distributions.location_scale import (Laplace as Laplace, Logistic as Logistic, Normal as Normal,
    StudentT as StudentT, Uniform as Uniform)
from stillflow.api.distributions.multivariate import (Independent as Independent,
    MultivariateNormalDiag as MultivariateNormalDiag,
    MultivariateNormalFullCovariance as MultivariateNormalFullCovariance,
    MultivariateNormalTriL as MultivariateNormalTriL)
from stillflow.contrib.distributions import bijectors as bijectors
from stillflow.contrib.probability.continuous import (Cauchy as Cauchy, Chi2 as Chi2, Deterministic as Deterministic,
    HalfNormal as HalfNormal, InverseGamma as InverseGamma, Kumaraswamy as Kumaraswamy,
    MultivariateNormalDiagPlusLowRank as MultivariateNormalDiagPlusLowRank, VectorDeterministic as VectorDeterministic)
from stillflow.contrib.probability.counts import (Binomial as Binomial, Geometric as Geometric,
    NegativeBinomial as NegativeBinomial, Poisson as Poisson)
from stillflow.contrib.probability.functions import (SeedStream as SeedStream,
    fill_triangular_inverse as fill_triangular_inverse, fill_triangular as fill_triangular,
    matrix_diag_transform as matrix_diag_transform,
    normal_conjugates_known_scale_posterior as normal_conjugates_known_scale_posterior,
    normal_conjugates_known_scale_predictive as normal_conjugates_known_scale_predictive, percentile as percentile,
    reduce_weighted_logsumexp as reduce_weighted_logsumexp, softplus_inverse as softplus_inverse)
from stillflow.contrib.probability.mixtures import MixtureSameFamily as MixtureSameFamily, Mixture as Mixture
from stillflow.contrib.probability.relaxed import (ExpRelaxedOneHotCategorical as ExpRelaxedOneHotCategorical,
    RelaxedBernoulli as RelaxedBernoulli, RelaxedOneHotCategorical as RelaxedOneHotCategorical)
from stillflow.contrib.probability.transformed import (ConditionalTransformedDistribution as ConditionalTransformedDistribution,
    QuantizedDistribution as QuantizedDistribution, TransformedDistribution as TransformedDistribution)
from stillflow.contrib.probability.unconstrained import (BetaWithSoftplusConcentration as BetaWithSoftplusConcentration,
    Chi2WithAbsDf as Chi2WithAbsDf, ExponentialWithSoftplusRate as ExponentialWithSoftplusRate,
    GammaWithSoftplusConcentrationRate as GammaWithSoftplusConcentrationRate,
    InverseGammaWithSoftplusConcentrationRate as InverseGammaWithSoftplusConcentrationRate,
    LaplaceWithSoftplusScale as LaplaceWithSoftplusScale,
    MultivariateNormalDiagWithSoftplusScale as MultivariateNormalDiagWithSoftplusScale,
    NormalWithSoftplusScale as NormalWithSoftplusScale,
    StudentTWithAbsDfSoftplusScale as StudentTWithAbsDfSoftplusScale)
from typing import Any
def __getattr__(name: str) -> Any: ...
