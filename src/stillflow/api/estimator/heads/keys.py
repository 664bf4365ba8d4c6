"""The names under which heads report."""


class MetricKeys:
    """The keys of `evaluate`'s result."""

    LOSS, LOSS_MEAN, LOSS_REGULARIZATION = "loss", "average_loss", "regularization_loss"
    ACCURACY, PRECISION, RECALL, ACCURACY_BASELINE = "accuracy", "precision", "recall", "accuracy_baseline"
    AUC, AUC_PR = "auc", "auc_precision_recall"
    LABEL_MEAN, PREDICTION_MEAN = "label/mean", "prediction/mean"
    ACCURACY_AT_THRESHOLD, PRECISION_AT_THRESHOLD, RECALL_AT_THRESHOLD = (
        f"{metric}/positive_threshold_%g" for metric in (ACCURACY, PRECISION, RECALL)
    )
    PROBABILITY_MEAN_AT_CLASS, AUC_AT_CLASS, AUC_PR_AT_CLASS = (
        f"{metric}/class%d" for metric in ("probability_mean", AUC, AUC_PR)
    )
    PROBABILITY_MEAN_AT_NAME, AUC_AT_NAME, AUC_PR_AT_NAME = (
        f"{metric}/%s" for metric in ("probability_mean", AUC, AUC_PR)
    )


class PredictionKeys:
    """The keys of what `predict` yields."""

    CLASSES, CLASS_IDS, ALL_CLASSES, ALL_CLASS_IDS = "classes", "class_ids", "all_classes", "all_class_ids"
    LOGISTIC, LOGITS, PREDICTIONS, PROBABILITIES, TOP_K = "logistic", "logits", "predictions", "probabilities", "top_k"
