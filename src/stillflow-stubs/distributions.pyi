# Written by `python tools/write_stubs.py`.
from stillflow.api.distributions.base import (Distribution as Distribution,
    FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED as NOT_REPARAMETERIZED,
    RegisterKL as RegisterKL, ReparameterizationType as ReparameterizationType, kl_divergence as kl_divergence)
from stillflow.api.distributions.discrete import (Bernoulli as Bernoulli, Categorical as Categorical,
    DirichletMultinomial as DirichletMultinomial, Multinomial as Multinomial)
from stillflow.api.distributions.gamma_family import (Beta as Beta, Dirichlet as Dirichlet, Exponential as Exponential,
    Gamma as Gamma)
from stillflow.api.distributions.location_scale import (Laplace as Laplace, Normal as Normal, StudentT as StudentT,
    Uniform as Uniform)
