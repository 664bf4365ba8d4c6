"""Losses as objects, which carry their settings and reduce a batch to one number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from stillflow.api.keras import backend as K
from stillflow.api.keras.losses import functions
from stillflow.api.keras.losses.reductions import ReductionV2, compute_weighted_loss
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor

_AUTO = ReductionV2.AUTO


class Loss:
    """The base of losses. A subclass writes `call`, which gives the loss of each example."""

    def __init__(self, reduction: str = _AUTO, name: str | None = None) -> None:
        ReductionV2.validate(reduction)
        self.reduction, self.name = reduction, name

    def __call__(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None) -> Tensor:
        with K.name_scope((self.name or type(self).__name__).strip("<>")):
            return compute_weighted_loss(self.call(y_true, y_pred), sample_weight, self.reduction)

    def call(self, y_true: TensorLike, y_pred: TensorLike) -> Tensor:
        """The losses before they are weighed and reduced."""
        raise NotImplementedError(f"{type(self).__name__} needs a method call(y_true, y_pred).")

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal loss."""
        return {"reduction": self.reduction, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The loss that `get_config` described."""
        return cls(**config)


class LossFunctionWrapper(Loss):
    """The loss `fn(y_true, y_pred, **kwargs)`."""

    def __init__(
        self, fn: Callable[..., Tensor], reduction: str = _AUTO, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(reduction, name)
        self.fn, self._fn_kwargs = fn, kwargs

    def call(self, y_true: TensorLike, y_pred: TensorLike) -> Tensor:
        return self.fn(y_true, y_pred, **self._fn_kwargs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {key: K.eval(value) for key, value in self._fn_kwargs.items()}


class MeanSquaredError(LossFunctionWrapper):
    """`mean_squared_error` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "mean_squared_error") -> None:
        super().__init__(functions.mean_squared_error, reduction, name)


class MeanAbsoluteError(LossFunctionWrapper):
    """`mean_absolute_error` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "mean_absolute_error") -> None:
        super().__init__(functions.mean_absolute_error, reduction, name)


class MeanAbsolutePercentageError(LossFunctionWrapper):
    """`mean_absolute_percentage_error` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "mean_absolute_percentage_error") -> None:
        super().__init__(functions.mean_absolute_percentage_error, reduction, name)


class MeanSquaredLogarithmicError(LossFunctionWrapper):
    """`mean_squared_logarithmic_error` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "mean_squared_logarithmic_error") -> None:
        super().__init__(functions.mean_squared_logarithmic_error, reduction, name)


class Hinge(LossFunctionWrapper):
    """`hinge` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "hinge") -> None:
        super().__init__(functions.hinge, reduction, name)


class SquaredHinge(LossFunctionWrapper):
    """`squared_hinge` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "squared_hinge") -> None:
        super().__init__(functions.squared_hinge, reduction, name)


class CategoricalHinge(LossFunctionWrapper):
    """`categorical_hinge` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "categorical_hinge") -> None:
        super().__init__(functions.categorical_hinge, reduction, name)


class Poisson(LossFunctionWrapper):
    """`poisson` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "poisson") -> None:
        super().__init__(functions.poisson, reduction, name)


class LogCosh(LossFunctionWrapper):
    """`logcosh` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "logcosh") -> None:
        super().__init__(functions.logcosh, reduction, name)


class KLDivergence(LossFunctionWrapper):
    """`kullback_leibler_divergence` as an object."""

    def __init__(self, reduction: str = _AUTO, name: str | None = "kullback_leibler_divergence") -> None:
        super().__init__(functions.kullback_leibler_divergence, reduction, name)


class BinaryCrossentropy(LossFunctionWrapper):
    """`binary_crossentropy` as an object."""

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0,
        reduction: str = _AUTO,
        name: str | None = "binary_crossentropy",
    ) -> None:
        super().__init__(
            functions.binary_crossentropy, reduction, name, from_logits=from_logits, label_smoothing=label_smoothing
        )
        self.from_logits = from_logits


class CategoricalCrossentropy(LossFunctionWrapper):
    """`categorical_crossentropy` as an object."""

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0,
        reduction: str = _AUTO,
        name: str | None = "categorical_crossentropy",
    ) -> None:
        super().__init__(
            functions.categorical_crossentropy,
            reduction,
            name,
            from_logits=from_logits,
            label_smoothing=label_smoothing,
        )


class SparseCategoricalCrossentropy(LossFunctionWrapper):
    """`sparse_categorical_crossentropy` as an object."""

    def __init__(
        self, from_logits: bool = False, reduction: str = _AUTO, name: str | None = "sparse_categorical_crossentropy"
    ) -> None:
        super().__init__(functions.sparse_categorical_crossentropy, reduction, name, from_logits=from_logits)


class Huber(LossFunctionWrapper):
    """`huber_loss` as an object."""

    def __init__(self, delta: float = 1.0, reduction: str = _AUTO, name: str | None = "huber_loss") -> None:
        super().__init__(functions.huber_loss, reduction, name, delta=delta)


class CosineSimilarity(LossFunctionWrapper):
    """`cosine_similarity` as an object."""

    def __init__(self, axis: int = -1, reduction: str = _AUTO, name: str | None = "cosine_similarity") -> None:
        super().__init__(functions.cosine_similarity, reduction, name, axis=axis)
