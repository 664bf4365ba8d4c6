"""Keras models as scikit-learn estimators."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stillflow.api.keras.callbacks.logs import History
from stillflow.api.keras.encodings import to_categorical
from stillflow.api.keras.engine.calls import has_arg
from stillflow.api.keras.engine.sequential import Sequential
from stillflow.api.keras.losses.lookup import is_categorical_crossentropy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class BaseWrapper:
    """`build_fn`, or a subclass's `__call__`, gives a compiled model. `sk_params` go to it and to `fit` and its kin."""

    def __init__(self, build_fn: Callable[..., Any] | None = None, **sk_params: Any) -> None:
        self.build_fn, self.sk_params = build_fn, sk_params
        self.check_params(sk_params)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        # As in TensorFlow, the wrappers claim no type, so that cross-validation makes the same folds.
        return Tags(None, TargetTags(required=True))

    def _builder(self) -> Any:
        return self if self.build_fn is None else self.build_fn

    def check_params(self, params: Mapping[str, Any]) -> None:
        """Refuses a name that neither the building function nor the model's methods take."""
        takers = self._builder(), Sequential.fit, Sequential.predict, Sequential.predict_classes, Sequential.evaluate
        if unknown := [name for name in params if not any(has_arg(each, name) for each in takers)]:
            raise ValueError(f"{unknown[0]} is not a parameter of build_fn, fit, predict or evaluate.")

    def get_params(self, **params: Any) -> dict[str, Any]:
        """The arguments that make an equal estimator."""
        return self.sk_params | {"build_fn": self.build_fn}

    def set_params(self, **params: Any) -> Self:
        """Changes some of them."""
        self.build_fn = params.pop("build_fn", self.build_fn)
        self.check_params(params)
        self.sk_params.update(params)
        return self

    def filter_sk_params(self, fn: Callable[..., Any], override: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The parameters that `fn` takes, and `override`."""
        taken = {name: value for name, value in self.sk_params.items() if has_arg(fn, name) and name != "nb_epoch"}
        return taken | dict(override or {})

    def _targets(self, y: Any) -> Any:
        return to_categorical(y) if is_categorical_crossentropy(self.model.loss) and np.ndim(y) != 2 else y

    def fit(self, x: ArrayLike, y: ArrayLike, **kwargs: Any) -> History:
        """Builds a new model and trains it."""
        self.model = self._builder()(**self.filter_sk_params(self._builder()))
        return self.model.fit(x, self._targets(y), **copy.deepcopy(self.filter_sk_params(Sequential.fit)) | kwargs)

    def _outputs(self, x: Any, options: Mapping[str, Any]) -> np.ndarray:
        return self.model.predict(x, **self.filter_sk_params(Sequential.predict, options))

    def _results(self, x: Any, y: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        values = self.model.evaluate(x, y, **self.filter_sk_params(Sequential.evaluate, options))
        return dict(zip(self.model.metrics_names, values if isinstance(values, list) else [values]))


class KerasClassifier(BaseWrapper):
    """A classifier, whose labels may be of any sortable type or one-hot rows."""

    def fit(self, x: ArrayLike, y: ArrayLike, **kwargs: Any) -> History:
        labels = np.asarray(y)
        if labels.ndim not in (1, 2):
            raise ValueError(f"y has a label or a one-hot row for each example, but its shape is {labels.shape}.")
        is_one_hot = labels.ndim == 2 and labels.shape[1] > 1
        self.classes_ = np.arange(labels.shape[1]) if is_one_hot else np.unique(labels)
        self.n_classes_ = len(self.classes_)
        return super().fit(x, labels if is_one_hot else np.searchsorted(self.classes_, labels), **kwargs)

    def predict(self, x: ArrayLike, **kwargs: Any) -> np.ndarray:
        """The likeliest label of each example."""
        scores = self._outputs(x, kwargs)
        return self.classes_[scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype(np.int32)]

    def predict_proba(self, x: ArrayLike, **kwargs: Any) -> np.ndarray:
        """The probability of each class, with two columns for a model with one output."""
        scores = self._outputs(x, kwargs)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def score(self, x: ArrayLike, y: ArrayLike, **kwargs: Any) -> float:
        """The accuracy, for which the model must have been compiled."""
        results = self._results(x, self._targets(np.searchsorted(self.classes_, y)), kwargs)
        if (accuracy := results.get("acc", results.get("accuracy"))) is None:
            raise ValueError('score needs a model that was compiled with metrics=["accuracy"].')
        return accuracy


class KerasRegressor(BaseWrapper):
    """A regressor."""

    def predict(self, x: ArrayLike, **kwargs: Any) -> np.ndarray:
        """The outputs, without axes of size 1."""
        return np.squeeze(self._outputs(x, kwargs))

    def score(self, x: ArrayLike, y: ArrayLike, **kwargs: Any) -> float:
        """The negative loss, so that higher is better."""
        return -self._results(x, y, kwargs)["loss"]
