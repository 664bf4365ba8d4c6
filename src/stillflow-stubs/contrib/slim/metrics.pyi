# Written by `python tools/write_stubs.py`.
from stillflow.api.math.counting import confusion_matrix as confusion_matrix
from stillflow.api.metrics import means as _api_metrics_means
from stillflow.api.sparse.sets import (set_difference as set_difference, set_intersection as set_intersection,
    set_size as set_size, set_union as set_union)
from stillflow.contrib.metrics import (streaming_accuracy as streaming_accuracy, streaming_auc as streaming_auc,
    streaming_false_negative_rate_at_thresholds as streaming_false_negative_rate_at_thresholds,
    streaming_false_negative_rate as streaming_false_negative_rate,
    streaming_false_negatives_at_thresholds as streaming_false_negatives_at_thresholds,
    streaming_false_negatives as streaming_false_negatives,
    streaming_false_positive_rate_at_thresholds as streaming_false_positive_rate_at_thresholds,
    streaming_false_positive_rate as streaming_false_positive_rate,
    streaming_false_positives_at_thresholds as streaming_false_positives_at_thresholds,
    streaming_false_positives as streaming_false_positives,
    streaming_mean_absolute_error as streaming_mean_absolute_error,
    streaming_mean_cosine_distance as streaming_mean_cosine_distance, streaming_mean_iou as streaming_mean_iou,
    streaming_mean_relative_error as streaming_mean_relative_error,
    streaming_mean_squared_error as streaming_mean_squared_error,
    streaming_precision_at_thresholds as streaming_precision_at_thresholds, streaming_precision as streaming_precision,
    streaming_recall_at_thresholds as streaming_recall_at_thresholds, streaming_recall as streaming_recall,
    streaming_root_mean_squared_error as streaming_root_mean_squared_error,
    streaming_sensitivity_at_specificity as streaming_sensitivity_at_specificity,
    streaming_sparse_average_precision_at_k as streaming_sparse_average_precision_at_k,
    streaming_sparse_precision_at_k as streaming_sparse_precision_at_k,
    streaming_sparse_recall_at_k as streaming_sparse_recall_at_k,
    streaming_specificity_at_sensitivity as streaming_specificity_at_sensitivity,
    streaming_true_negatives_at_thresholds as streaming_true_negatives_at_thresholds,
    streaming_true_negatives as streaming_true_negatives,
    streaming_true_positives_at_thresholds as streaming_true_positives_at_thresholds,
    streaming_true_positives as streaming_true_positives)
from stillflow.contrib.streaming_metrics import (accuracy as accuracy, aggregate_metric_map as aggregate_metric_map,
    aggregate_metrics as aggregate_metrics, count as count, f1_score as f1_score, streaming_concat as streaming_concat,
    streaming_covariance as streaming_covariance, streaming_pearson_correlation as streaming_pearson_correlation,
    streaming_recall_at_k as streaming_recall_at_k)
from typing import Any
def __getattr__(name: str) -> Any: ...
streaming_mean = _api_metrics_means.mean
streaming_mean_tensor = _api_metrics_means.mean_tensor
streaming_percentage_less = _api_metrics_means.percentage_below
