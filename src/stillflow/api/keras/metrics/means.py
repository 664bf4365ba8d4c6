"""Metrics that are sums or weighted means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.losses.reductions import matched_ranks, weights_for
from stillflow.api.keras.metrics.base import Metric
from stillflow.api.math.weighting import broadcast_weights, remove_squeezable_dimensions
from stillflow.api.public import tf
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.tensor import Tensor


def _weighted(values: Tensor, sample_weight: TensorLike, reduce: Callable[..., Tensor]) -> tuple[Tensor, Tensor]:
    """The weighted values and their weights. Axes that the weights lack are reduced first."""
    weights = weights_for(values, tf.cast(sample_weight, values.dtype))
    own, needed = weights.shape.ndims, values.shape.ndims
    if own and needed and own < needed:
        values = reduce(values, list(range(own, needed)))
    else:
        weights = broadcast_weights(weights, values)
    return tf.multiply(values, weights), weights


class Sum(Metric):
    """The weighted sum of all values."""

    def __init__(self, name: str | None = "sum", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.total = self._add_total("total")

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> Any:
        terms = tf.cast(values, self.dtype)
        if sample_weight is not None:
            terms, _ = _weighted(terms, sample_weight, tf.reduce_sum)
        return self.total.assign_add(tf.reduce_sum(terms))

    def result(self) -> Tensor:
        return tf.identity(self.total)


class Mean(Metric):
    """The weighted mean of all values."""

    def __init__(self, name: str | None = "mean", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.total, self.count = self._add_total("total"), self._add_total("count")

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> Any:
        terms, weights = tf.cast(values, self.dtype), None
        if sample_weight is not None:
            terms, weights = _weighted(terms, sample_weight, tf.reduce_mean)
        added = self.total.assign_add(tf.reduce_sum(terms))
        amount = tf.cast(tf.size(terms), self.dtype) if weights is None else tf.reduce_sum(weights)
        with tf.control_dependencies([added]):
            return self.count.assign_add(amount)

    def result(self) -> Tensor:
        return tf.div_no_nan(self.total, self.count)

    def _aligned(self, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
        return matched_ranks(tf.cast(y_true, self.dtype), tf.cast(y_pred, self.dtype))


class MeanMetricWrapper(Mean):
    """The weighted mean of `fn(y_true, y_pred, **kwargs)`."""

    def __init__(
        self, fn: Callable[..., Tensor], name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name, dtype)
        self._fn, self._fn_kwargs = fn, kwargs

    def update_state(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None) -> Any:  # type: ignore[override]
        return super().update_state(self._fn(*self._aligned(y_true, y_pred), **self._fn_kwargs), sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {key: K.eval(value) for key, value in self._fn_kwargs.items()}


class RootMeanSquaredError(Mean):
    """The root of the mean squared difference over all batches."""

    def __init__(self, name: str = "root_mean_squared_error", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)

    def update_state(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None) -> Any:  # type: ignore[override]
        return super().update_state(tf.squared_difference(*self._aligned(y_true, y_pred)), sample_weight)

    def result(self) -> Tensor:
        return tf.sqrt(super().result())


class MeanRelativeError(Mean):
    """The mean of the absolute differences over `normalizer`."""

    def __init__(self, normalizer: TensorLike, name: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.normalizer = tf.cast(normalizer, self.dtype)

    def update_state(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None) -> Any:  # type: ignore[override]
        wanted, got = self._aligned(y_true, y_pred)
        got, scale = remove_squeezable_dimensions(got, self.normalizer)
        got.shape.assert_is_compatible_with(wanted.shape)
        return super().update_state(tf.div_no_nan(tf.abs(wanted - got), scale), sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"normalizer": K.eval(self.normalizer)}


class MeanTensor(Metric):
    """The weighted mean of each element, over tensors of one shape."""

    def __init__(self, name: str = "mean_tensor", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.total: Any = None
        self.count: Any = None

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> Any:
        terms = tf.cast(values, self.dtype)
        if self.total is None:
            self.total, self.count = self._add_total("total", terms.shape), self._add_total("count", terms.shape)
            K.get_session([self.total])  # A program had no chance to initialize them.
        elif terms.shape != self.total.shape:
            raise ValueError(f"This MeanTensor averages the shape {self.total.shape}, and cannot take {terms.shape}.")
        amounts = tf.ones_like(terms)
        if sample_weight is not None:
            terms, weights = _weighted(terms, sample_weight, tf.reduce_mean)
            amounts *= weights
        with tf.control_dependencies([self.total.assign_add(terms)]):
            return self.count.assign_add(amounts)

    def result(self) -> Tensor:
        if self.total is None:
            raise ValueError("A MeanTensor takes its shape from its first update, so call update_state first.")
        return tf.div_no_nan(self.total, self.count)
