"""The heads as `tf.contrib.estimator` and the canned estimators make them, with the reductions of `tf.losses`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from stillflow.api.estimator.heads.base import BATCH_MEAN, SUM, LossFn
from stillflow.api.estimator.heads.checks import WeightColumn
from stillflow.api.estimator.heads.classification import BinaryClassHead, MultiClassHead, MultiLabelHead, Vocabulary
from stillflow.api.estimator.heads.regression import LogisticRegressionHead, PoissonRegressionHead, RegressionHead
from stillflow.core.tensor import Tensor


def binary_classification_head(
    weight_column: WeightColumn = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Vocabulary = None,
    loss_reduction: str = BATCH_MEAN,
    loss_fn: LossFn = None,
    name: str | None = None,
) -> BinaryClassHead:
    """A head for two classes."""
    return BinaryClassHead(**locals())


def multi_class_head(
    n_classes: int,
    weight_column: WeightColumn = None,
    label_vocabulary: Vocabulary = None,
    loss_reduction: str = BATCH_MEAN,
    loss_fn: LossFn = None,
    name: str | None = None,
) -> MultiClassHead:
    """A head for one of three or more classes."""
    return MultiClassHead(**locals())


def multi_label_head(
    n_classes: int,
    weight_column: WeightColumn = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Vocabulary = None,
    loss_reduction: str = BATCH_MEAN,
    loss_fn: LossFn = None,
    classes_for_class_based_metrics: Sequence[int | str] | None = None,
    name: str | None = None,
) -> MultiLabelHead:
    """A head for any number of classes at once."""
    return MultiLabelHead(**locals())


def regression_head(
    weight_column: WeightColumn = None,
    label_dimension: int = 1,
    loss_reduction: str = BATCH_MEAN,
    loss_fn: LossFn = None,
    inverse_link_fn: Callable[[Tensor], Tensor] | None = None,
    name: str | None = None,
) -> RegressionHead:
    """A head for numbers."""
    return RegressionHead(**locals())


def poisson_regression_head(
    weight_column: WeightColumn = None,
    label_dimension: int = 1,
    loss_reduction: str = BATCH_MEAN,
    compute_full_loss: bool = True,
    name: str | None = None,
) -> PoissonRegressionHead:
    """A head for counts."""
    return PoissonRegressionHead(**locals())


def logistic_regression_head(
    weight_column: WeightColumn = None, loss_reduction: str = BATCH_MEAN, name: str | None = None
) -> LogisticRegressionHead:
    """A head for probabilities."""
    return LogisticRegressionHead(**locals())


summed_binary_head = partial(binary_classification_head, loss_reduction=SUM)
summed_multi_class_head = partial(multi_class_head, loss_reduction=SUM)
summed_regression_head = partial(regression_head, loss_reduction=SUM)
