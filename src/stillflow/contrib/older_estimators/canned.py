"""The older canned estimators. Their rarer arguments, such as `config` and `label_dimension`, are given by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stillflow.api.estimator.canned.logits import Activation
from stillflow.api.estimator.canned.models import OptimizerChoice
from stillflow.api.estimator.estimator import Path
from stillflow.api.estimator.inputs import InputFn
from stillflow.api.feature_column.interfaces import Column
from stillflow.contrib.older_estimators.canned_models import CannedModel
from stillflow.contrib.older_estimators.fitting import Estimator

_OF_ONE_PART = ("feature_columns", "optimizer", "hidden_units", "activation_fn", "dropout")
_REFUSED = ("enable_centered_bias", "_joint_weight", "_joint_weights", "_joint_linear_weights")


class _Canned(Estimator):
    _main_output: str

    def _assemble(self, arguments: dict[str, Any], part: str = "") -> None:
        given = {**arguments, **arguments["options"]}
        if refused := [name for name in _REFUSED if given.pop(name, False)]:
            raise NotImplementedError(f"{refused[0]} is not supported; leave it out.")
        # A slice size matters only with parameter servers.
        for name in ("self", "options", "input_layer_min_slice_size"):
            given.pop(name, None)
        own = {name: given.pop(name, None) for name in ("model_dir", "config", "feature_engineering_fn")}
        model = CannedModel(
            part, **{f"{part}_{key}" if key in _OF_ONE_PART else key: value for key, value in given.items()}
        )
        if not model.linear_feature_columns and not model.dnn_feature_columns:
            raise ValueError("A canned estimator needs at least one feature column.")
        super().__init__(model, **own)

    def _predict_one(
        self, key: str, x: Any, input_fn: InputFn | None, batch_size: int | None, as_iterable: bool
    ) -> Any:
        results = super().predict(x, input_fn, batch_size, [key], as_iterable)
        return (each[key] for each in results) if as_iterable else results[key]

    def predict(
        self,
        x: Any = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        outputs: Iterable[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """The classes or the scores, unless `outputs` names other predictions."""
        if outputs or iterate_batches:
            return super().predict(x, input_fn, batch_size, outputs, as_iterable, iterate_batches)
        return self._predict_one(self._main_output, x, input_fn, batch_size, as_iterable)


class _Classifier(_Canned):
    _main_output = "classes"

    def predict_classes(
        self, x: Any = None, input_fn: InputFn | None = None, batch_size: int | None = None, as_iterable: bool = True
    ) -> Any:
        """The likeliest class of each example."""
        return self._predict_one("classes", x, input_fn, batch_size, as_iterable)

    def predict_proba(
        self, x: Any = None, input_fn: InputFn | None = None, batch_size: int | None = None, as_iterable: bool = True
    ) -> Any:
        """The probabilities of the classes for each example."""
        return self._predict_one("probabilities", x, input_fn, batch_size, as_iterable)


class _Regressor(_Canned):
    _main_output = "scores"

    def predict_scores(
        self, x: Any = None, input_fn: InputFn | None = None, batch_size: int | None = None, as_iterable: bool = True
    ) -> Any:
        """The predicted numbers for each example."""
        return self._predict_one("scores", x, input_fn, batch_size, as_iterable)


class DNNClassifier(_Classifier):
    """A network of dense layers that chooses a class."""

    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Iterable[Column],
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: OptimizerChoice | None = None,
        activation_fn: Activation = "relu",
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals(), "dnn")


class DNNRegressor(_Regressor):
    """A network of dense layers that predicts numbers."""

    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Iterable[Column],
        model_dir: Path | None = None,
        weight_column_name: str | None = None,
        optimizer: OptimizerChoice | None = None,
        activation_fn: Activation = "relu",
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals(), "dnn")


class LinearClassifier(_Classifier):
    """A linear model that chooses a class."""

    def __init__(
        self,
        feature_columns: Iterable[Column],
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: OptimizerChoice | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals(), "linear")


class LinearRegressor(_Regressor):
    """A linear model that predicts numbers."""

    def __init__(
        self,
        feature_columns: Iterable[Column],
        model_dir: Path | None = None,
        weight_column_name: str | None = None,
        optimizer: OptimizerChoice | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals(), "linear")


class DNNLinearCombinedClassifier(_Classifier):
    """A wide and deep model that chooses a class."""

    def __init__(
        self,
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[Column] | None = None,
        linear_optimizer: OptimizerChoice | None = None,
        *,
        dnn_feature_columns: Iterable[Column] | None = None,
        dnn_optimizer: OptimizerChoice | None = None,
        dnn_hidden_units: Sequence[int] | None = None,
        dnn_activation_fn: Activation = "relu",
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals())


class DNNLinearCombinedRegressor(_Regressor):
    """A wide and deep model that predicts numbers."""

    def __init__(
        self,
        model_dir: Path | None = None,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[Column] | None = None,
        linear_optimizer: OptimizerChoice | None = None,
        *,
        dnn_feature_columns: Iterable[Column] | None = None,
        dnn_optimizer: OptimizerChoice | None = None,
        dnn_hidden_units: Sequence[int] | None = None,
        dnn_activation_fn: Activation = "relu",
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        **options: Any,
    ) -> None:
        self._assemble(locals())
