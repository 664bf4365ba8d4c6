"""The canned estimators. Each is a head and a model function, which take their arguments by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.estimator.arguments import call_with_named
from stillflow.api.estimator.canned import models
from stillflow.api.estimator.canned.logits import Activation, Partitioner
from stillflow.api.estimator.canned.models import Columns, OptimizerChoice
from stillflow.api.estimator.estimator import Estimator, ModelFn, Path
from stillflow.api.estimator.heads.base import SUM, Head
from stillflow.api.estimator.heads.checks import WeightColumn
from stillflow.api.estimator.heads.classification import Vocabulary, binary_or_multi_class_head
from stillflow.api.estimator.heads.regression import RegressionHead
from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.warm_start import WarmStart
from stillflow.api.public import tf

relu = tf.nn.relu


class _Canned(Estimator):
    def _assemble(self, model: Callable[..., ModelFn], given: dict[str, Any]) -> None:
        given = {"batch_norm": False, "warm_start_from": None, **given}
        if "head" not in given:
            make_head: Callable[..., Head] = binary_or_multi_class_head if "n_classes" in given else RegressionHead
            given["head"] = call_with_named(make_head, **given)
        super().__init__(
            call_with_named(model, **given), given["model_dir"], given["config"], None, given["warm_start_from"]
        )


class DNNClassifier(_Canned):
    """A network of dense layers that chooses a class."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Columns,
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Vocabulary = None,
        optimizer: OptimizerChoice = "Adagrad",
        activation_fn: Activation = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(models.dnn_model_fn, locals())


class DNNRegressor(_Canned):
    """A network of dense layers that predicts numbers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Columns,
        model_dir: Path | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerChoice = "Adagrad",
        activation_fn: Activation = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(models.dnn_model_fn, locals())


class DNNEstimator(_Canned):
    """A network of dense layers under any head."""

    def __init__(
        self,
        head: Head,
        hidden_units: Iterable[int],
        feature_columns: Columns,
        model_dir: Path | None = None,
        optimizer: OptimizerChoice = "Adagrad",
        activation_fn: Activation = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(models.dnn_model_fn, locals())


class LinearClassifier(_Canned):
    """Logistic or softmax regression."""

    def __init__(
        self,
        feature_columns: Columns,
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Vocabulary = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.linear_model_fn, locals())


class LinearRegressor(_Canned):
    """Linear regression."""

    def __init__(
        self,
        feature_columns: Columns,
        model_dir: Path | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.linear_model_fn, locals())


class LinearEstimator(_Canned):
    """A linear model under any head."""

    def __init__(
        self,
        head: Head,
        feature_columns: Columns,
        model_dir: Path | None = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner = None,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.linear_model_fn, locals())


class DNNLinearCombinedClassifier(_Canned):
    """A wide and deep model that chooses a class."""

    def __init__(
        self,
        model_dir: Path | None = None,
        linear_feature_columns: Columns = None,
        linear_optimizer: OptimizerChoice = "Ftrl",
        dnn_feature_columns: Columns = None,
        dnn_optimizer: OptimizerChoice = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation = relu,
        dnn_dropout: float | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Vocabulary = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.combined_model_fn, locals())


class DNNLinearCombinedRegressor(_Canned):
    """A wide and deep model that predicts numbers."""

    def __init__(
        self,
        model_dir: Path | None = None,
        linear_feature_columns: Columns = None,
        linear_optimizer: OptimizerChoice = "Ftrl",
        dnn_feature_columns: Columns = None,
        dnn_optimizer: OptimizerChoice = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation = relu,
        dnn_dropout: float | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.combined_model_fn, locals())


class DNNLinearCombinedEstimator(_Canned):
    """A wide and deep model under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: Path | None = None,
        linear_feature_columns: Columns = None,
        linear_optimizer: OptimizerChoice = "Ftrl",
        dnn_feature_columns: Columns = None,
        dnn_optimizer: OptimizerChoice = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation = relu,
        dnn_dropout: float | None = None,
        input_layer_partitioner: Partitioner = None,
        config: RunConfig | None = None,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(models.combined_model_fn, locals())


class BaselineClassifier(_Canned):
    """Learns only how frequent each class is."""

    def __init__(
        self,
        model_dir: Path | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Vocabulary = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = SUM,
    ) -> None:
        self._assemble(models.baseline_model_fn, locals())


class BaselineRegressor(_Canned):
    """Learns only the mean of the labels."""

    def __init__(
        self,
        model_dir: Path | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = SUM,
    ) -> None:
        self._assemble(models.baseline_model_fn, locals())


class BaselineEstimator(_Canned):
    """Learns only a bias, under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: Path | None = None,
        optimizer: OptimizerChoice = "Ftrl",
        config: RunConfig | None = None,
    ) -> None:
        self._assemble(models.baseline_model_fn, locals())
