"""Distributions of vectors: the multivariate normals, and batches taken as one event."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import creation, packing, shaping
from stillflow.api.distributions.base import FULLY_REPARAMETERIZED, Distribution, RegisterKL, checked, kl_divergence
from stillflow.api.distributions.location_scale import LOG_TWO_PI
from stillflow.api.math.elementwise import cast, square
from stillflow.api.math.linear_operators.base import LinearOperator
from stillflow.api.math.linear_operators.diagonals import LinearOperatorDiag
from stillflow.api.math.linear_operators.matrices import LinearOperatorLowerTriangular
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.random import sampling
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _MultivariateNormal(Distribution):
    """`loc + scale @ z` for standard normal z, where `scale` is a diagonal or triangular linear operator."""

    _event_rank = 1

    def _set_up_normal(self, parameters: dict[str, Any], scale: LinearOperator, scope: str) -> None:
        pivots, loc = scale.diag_part(), parameters["loc"]
        self.scale, self.loc = scale, None if loc is None else convert_to_tensor(loc, scale.dtype, "loc")
        self._centre = creation.zeros_like(pivots) if self.loc is None else self.loc
        flags = parameters["validate_args"], parameters["allow_nan_stats"]
        if parameters["validate_args"]:
            self._centre = checked(self._centre, raw.NotEqual(pivots, 0), "The scale must not be singular")
        Distribution.__init__(
            self, scale.dtype, FULLY_REPARAMETERIZED, *flags, parameters, [self._centre, pivots], scope
        )

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        shape = packing.concat([[n], self.batch_shape_tensor(), self.event_shape_tensor()], 0)
        return self.scale.matvec(sampling.random_normal(shape, dtype=self.dtype, seed=seed)) + self._centre

    def _size(self) -> Tensor:
        return cast(self.event_shape_tensor()[0], self.dtype)

    def _log_normalizer(self) -> Tensor:
        return self._size() * (LOG_TWO_PI / 2) + self.scale.log_abs_determinant()

    def _squared_distance(self, x: Tensor) -> Tensor:
        return reduce_sum(square(self.scale.solvevec(x - self._centre)), -1)

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * self._squared_distance(x) - self._log_normalizer()

    def _entropy(self) -> Tensor:
        return (self._log_normalizer() + self._size() / 2) * creation.ones_like(self._centre[..., 0])

    def _mean(self) -> Tensor:
        return self._spread(self._centre)

    _mode = _mean

    def _variance(self) -> Tensor:
        return reduce_sum(square(self.scale.to_dense()), -1)

    def _covariance(self) -> Tensor:
        return self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)


class MultivariateNormalDiag(_MultivariateNormal):
    """Vectors of k independent normals, with the means `loc` and the standard deviations `scale_diag`, each [..., k].

    `scale_identity_multiplier` is added to every deviation; with neither, they are 1.
    """

    def __init__(
        self,
        loc: TensorLike | None = None,
        scale_diag: TensorLike | None = None,
        scale_identity_multiplier: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("Give loc or scale_diag, so that the size of an event is known.")
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier]) as scope:
            if scale_identity_multiplier is not None:
                base = creation.zeros_like(parameters["loc"]) if scale_diag is None else convert_to_tensor(scale_diag)
                scale_diag = base + convert_to_tensor(scale_identity_multiplier, base.dtype)[..., None]
            diagonal = creation.ones_like(parameters["loc"]) if scale_diag is None else scale_diag
            self._set_up_normal(parameters, LinearOperatorDiag(diagonal), scope)

    def _variance(self) -> Tensor:
        return square(self.scale.diag_part())


class MultivariateNormalTriL(_MultivariateNormal):
    """Normal vectors with the means `loc` [..., k] and the covariance `L @ L.T`, for `scale_tril` L [..., k, k]."""

    def __init__(
        self,
        loc: TensorLike | None = None,
        scale_tril: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        self._set_up_triangle(dict(locals()), scale_tril, is_covariance=False)

    def _set_up_triangle(self, parameters: dict[str, Any], matrix: Any, is_covariance: bool) -> None:
        if parameters["loc"] is None and matrix is None:
            raise ValueError("Give loc or a matrix, so that the size of an event is known.")
        with name_scope(parameters["name"], values=[parameters["loc"], matrix]) as scope:
            matrix = raw.MatrixDiag(creation.ones_like(parameters["loc"])) if matrix is None else matrix
            scale = LinearOperatorLowerTriangular(raw.Cholesky(matrix) if is_covariance else matrix)
            self._set_up_normal(parameters, scale, scope)


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """Normal vectors with the means `loc` [..., k] and a positive definite `covariance_matrix` [..., k, k]."""

    def __init__(
        self,
        loc: TensorLike | None = None,
        covariance_matrix: TensorLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        self._set_up_triangle(dict(locals()), covariance_matrix, is_covariance=True)


@RegisterKL(_MultivariateNormal, _MultivariateNormal)
def _normal_divergence(a: _MultivariateNormal, b: _MultivariateNormal, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_mvn"):
        if isinstance(a, MultivariateNormalDiag) and isinstance(b, MultivariateNormalDiag):
            spread = reduce_sum(square(b.scale.solvevec(a.scale.diag_part())), -1)
        else:
            spread = reduce_sum(square(b.scale.solve(a.scale.to_dense())), [-2, -1])
        return b._log_normalizer() - a._log_normalizer() + (spread - a._size() + b._squared_distance(a._centre)) / 2


class Independent(Distribution):
    """Takes the last axes of another distribution's batch as part of one event."""

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: int | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        parameters, rank = dict(locals()), distribution.batch_shape.ndims
        count = (
            max(len(distribution.batch_shape) - 1, 0)
            if reinterpreted_batch_ndims is None
            else reinterpreted_batch_ndims
        )
        if rank is not None and count > rank:
            raise ValueError(f"The batch shape {distribution.batch_shape} has fewer than {count} axes.")
        self.distribution, self.reinterpreted_batch_ndims = distribution, count
        self._kept: slice = slice(-count or None)
        self._moved: slice = slice(-count, None) if count else slice(0)
        flags = distribution.reparameterization_type, validate_args, distribution.allow_nan_stats
        name = name or "Independent" + distribution.name
        super().__init__(distribution.dtype, *flags, parameters, distribution._graph_parents, name)

    def _batch_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._kept]

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor()[self._kept]

    def _event_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._moved].concatenate(self.distribution.event_shape)

    def _event_shape_tensor(self) -> Tensor:
        return packing.concat(
            [self.distribution.batch_shape_tensor()[self._moved], self.distribution.event_shape_tensor()], 0
        )

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.distribution.sample(shaping.reshape(n, [1]), seed)

    def _summed(self, x: Tensor) -> Tensor:
        return reduce_sum(x, list(range(-self.reinterpreted_batch_ndims, 0)))

    def _compute(self, quantity: str, *value: Tensor) -> Tensor:
        if quantity in ("mean", "mode", "variance", "stddev"):
            return self.distribution._compute(quantity)
        return super()._compute(quantity, *value)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._summed(self.distribution.entropy())


@RegisterKL(Independent, Independent)
def _independent_divergence(a: Independent, b: Independent, name: str | None = None) -> Tensor:
    a.event_shape.assert_is_compatible_with(b.event_shape)
    return a._summed(kl_divergence(a.distribution, b.distribution, name=name))
