# Written by `python tools/write_stubs.py`.
from collections.abc import Sequence
from stillflow.api.math.counting import confusion_matrix as confusion_matrix
from stillflow.api.metrics import means as _api_metrics_means
from stillflow.api.sparse.sets import (set_difference as set_difference, set_intersection as set_intersection,
    set_size as set_size, set_union as set_union)
from stillflow.contrib.streaming_metrics import (accuracy as accuracy, aggregate_metric_map as aggregate_metric_map,
    aggregate_metrics as aggregate_metrics, count as count, f1_score as f1_score, streaming_concat as streaming_concat,
    streaming_covariance as streaming_covariance, streaming_pearson_correlation as streaming_pearson_correlation,
    streaming_recall_at_k as streaming_recall_at_k)
from stillflow.core.kinds import SparseLike, TensorLike
from typing import Any
def __getattr__(name: str) -> Any: ...
def streaming_accuracy(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The share of `predictions` so far that equal their `labels`, and the update that adds a batch; see `mean`. Both
    have one shape, so take the `argmax` of logits and of one-hot labels first. Unlike in `tf.metrics`, the predictions
    come first."""
def streaming_auc(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        num_thresholds: int = 200, metrics_collections: Any = None, updates_collections: Any = None, curve: str = 'ROC',
        name: str | None = None) -> Any:
    """The "ROC" or "PR" curve's area so far, and its update, for bool labels and scores from 0 to 1. It is an estimate
    from `num_thresholds` even steps, and is rough if the scores crowd together. Unlike in `tf.metrics`, the predictions
    come first."""
def streaming_false_negative_rate(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`false_negatives / (false_negatives + true_positives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first. Unlike in `tf.metrics`, the predictions come
    first."""
def streaming_false_negative_rate_at_thresholds(predictions: TensorLike, labels: TensorLike,
        thresholds: Sequence[float], weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """`false_negatives / (false_negatives + true_positives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_false_negatives(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction False and the label True, and its update. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_false_negatives_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None) -> Any:
    """`false_negatives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive. Unlike in `tf.metrics`, the predictions come first."""
def streaming_false_positive_rate(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`false_positives / (false_positives + true_negatives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first. Unlike in `tf.metrics`, the predictions come
    first."""
def streaming_false_positive_rate_at_thresholds(predictions: TensorLike, labels: TensorLike,
        thresholds: Sequence[float], weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """`false_positives / (false_positives + true_negatives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_false_positives(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction True and the label False, and its update. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_false_positives_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None) -> Any:
    """`false_positives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive. Unlike in `tf.metrics`, the predictions come first."""
streaming_mean = _api_metrics_means.mean
def streaming_mean_absolute_error(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The mean of `abs(predictions - labels)` so far, and the update that adds a batch; see `mean`. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_mean_cosine_distance(predictions: TensorLike, labels: TensorLike, dim: int,
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """The mean of `1 - sum(labels * predictions)` along `dim` so far, and its update. Normalize both beforehand. Unlike
    in `tf.metrics`, the predictions come first."""
def streaming_mean_iou(predictions: TensorLike, labels: TensorLike, num_classes: int, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The mean over the classes of intersection over union, and the update, which gives the confusion matrix. Both
    inputs hold class ids. Classes that never appear are left out of the mean. Unlike in `tf.metrics`, the predictions
    come first."""
def streaming_mean_relative_error(predictions: TensorLike, labels: TensorLike, normalizer: TensorLike,
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """The mean of `abs(labels - predictions) / normalizer` so far, and its update. A normalizer of 0 gives 0. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_mean_squared_error(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The mean of `(predictions - labels) ** 2` so far, and the update that adds a batch; see `mean`. Unlike in
    `tf.metrics`, the predictions come first."""
streaming_mean_tensor = _api_metrics_means.mean_tensor
streaming_percentage_less = _api_metrics_means.percentage_below
def streaming_precision(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_positives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first. Unlike in `tf.metrics`, the predictions come
    first."""
def streaming_precision_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_positives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_recall(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_negatives)` so far, and the update that adds a batch. Labels and
    predictions are cast to bool, so apply a threshold to scores first. Unlike in `tf.metrics`, the predictions come
    first."""
def streaming_recall_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """`true_positives / (true_positives + false_negatives)` so far at each of `thresholds`, as a vector, and its
    update. `predictions` are scores from 0 to 1, and one that is above a threshold counts as positive. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_root_mean_squared_error(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The square root of the mean of `(predictions - labels) ** 2` so far, and the update that adds a batch. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_sensitivity_at_specificity(predictions: TensorLike, labels: TensorLike, specificity: float,
        weights: TensorLike | None = None, num_thresholds: int = 200, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The true positive rate so far at the threshold whose true negative rate is nearest `specificity`, and its update.
    `predictions` are scores from 0 to 1. Unlike in `tf.metrics`, the predictions come first."""
def streaming_sparse_average_precision_at_k(predictions: TensorLike, labels: TensorLike | SparseLike, k: int,
        weights: TensorLike | None = None, metrics_collections: Any = None, updates_collections: Any = None,
        name: str | None = None) -> Any:
    """The mean over the examples so far of the average precision of the `k` best classes, and its update. `labels` are
    class ids, dense or sparse, and `predictions` scores, [batch, classes]. Unlike in `tf.metrics`, the predictions come
    first."""
def streaming_sparse_precision_at_k(predictions: TensorLike, labels: TensorLike | SparseLike, k: int,
        class_id: int | None = None, weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The share so far of the k best classes that are labels, and its update. `labels` are class ids, dense or sparse,
    and `predictions` scores, [batch, classes]. Unlike in `tf.metrics`, the predictions come first."""
def streaming_sparse_recall_at_k(predictions: TensorLike, labels: TensorLike | SparseLike, k: int,
        class_id: int | None = None, weights: TensorLike | None = None, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The share so far of the labels that are among the k best classes, and its update. `labels` are class ids, dense
    or sparse, and `predictions` scores, [batch, classes]. Unlike in `tf.metrics`, the predictions come first."""
def streaming_specificity_at_sensitivity(predictions: TensorLike, labels: TensorLike, sensitivity: float,
        weights: TensorLike | None = None, num_thresholds: int = 200, metrics_collections: Any = None,
        updates_collections: Any = None, name: str | None = None) -> Any:
    """The true negative rate so far at the threshold whose true positive rate is nearest `sensitivity`, and its update.
    `predictions` are scores from 0 to 1. Unlike in `tf.metrics`, the predictions come first."""
def streaming_true_negatives(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction False and the label False, and its update. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_true_negatives_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None) -> Any:
    """`true_negatives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive. Unlike in `tf.metrics`, the predictions come first."""
def streaming_true_positives(predictions: TensorLike, labels: TensorLike, weights: TensorLike | None = None,
        metrics_collections: Any = None, updates_collections: Any = None, name: str | None = None) -> Any:
    """The weighted count so far of cases with the prediction True and the label True, and its update. Unlike in
    `tf.metrics`, the predictions come first."""
def streaming_true_positives_at_thresholds(predictions: TensorLike, labels: TensorLike, thresholds: Sequence[float],
        weights: TensorLike | None = None) -> Any:
    """`true_positives` so far at each of `thresholds`, as a vector, and its update. `predictions` are scores from 0 to
    1, and one that is above a threshold counts as positive. Unlike in `tf.metrics`, the predictions come first."""
