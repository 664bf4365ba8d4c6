# Written by `python tools/write_stubs.py`.
from collections.abc import Sequence
from stillflow.api.metrics import ranking as _api_metrics_ranking
from stillflow.api.metrics.classes import mean_iou as mean_iou, mean_per_class_accuracy as mean_per_class_accuracy
from stillflow.api.metrics.means import (accuracy as accuracy, mean_cosine_distance as mean_cosine_distance,
    mean_relative_error as mean_relative_error, mean_tensor as mean_tensor, mean as mean,
    percentage_below as percentage_below, root_mean_squared_error as root_mean_squared_error)
from stillflow.api.metrics.ranking import average_precision_at_k as average_precision_at_k
from stillflow.api.metrics.thresholds import (auc as auc, sensitivity_at_specificity as sensitivity_at_specificity,
    specificity_at_sensitivity as specificity_at_sensitivity)
from stillflow.core.kinds import SparseLike, TensorLike
from typing import Any
def false_negatives(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction False and the label True, and its update."""
def false_negatives_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`false_negatives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive."""
def false_positives(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction True and the label False, and its update."""
def false_positives_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`false_positives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive."""
def mean_absolute_error(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The mean of `abs(predictions - labels)` so far, and the update that adds a batch; see `mean`."""
def mean_squared_error(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The mean of `(predictions - labels) ** 2` so far, and the update that adds a batch; see `mean`."""
def precision(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_positives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first."""
def precision_at_k(labels: TensorLike | SparseLike, predictions: TensorLike, k: int, class_id: int | None = None,
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """The share so far of the k best classes that are labels, and its update. `labels` are class ids, dense or sparse,
    and `predictions` scores, [batch, classes]."""
def precision_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_positives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive."""
def precision_at_top_k(labels: TensorLike | SparseLike, predictions_idx: TensorLike, k: int | None = None,
        class_id: int | None = None, weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The share so far of the k best classes that are labels, and its update. `labels` are class ids, dense or sparse,
    and `predictions_idx` the best ones, [batch, k]."""
def recall(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_negatives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first."""
def recall_at_k(labels: TensorLike | SparseLike, predictions: TensorLike, k: int, class_id: int | None = None,
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """The share so far of the labels that are among the k best classes, and its update. `labels` are class ids, dense
    or sparse, and `predictions` scores, [batch, classes]."""
def recall_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_negatives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive."""
def recall_at_top_k(labels: TensorLike | SparseLike, predictions_idx: TensorLike, k: int | None = None,
        class_id: int | None = None, weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The share so far of the labels that are among the k best classes, and its update. `labels` are class ids, dense
    or sparse, and `predictions_idx` the best ones, [batch, k]."""
sparse_average_precision_at_k = _api_metrics_ranking.average_precision_at_k
sparse_precision_at_k = precision_at_k
def true_negatives(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction False and the label False, and its update."""
def true_negatives_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_negatives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive."""
def true_positives(labels: TensorLike, predictions: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction True and the label True, and its update."""
def true_positives_at_thresholds(labels: TensorLike, predictions: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_positives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive."""
