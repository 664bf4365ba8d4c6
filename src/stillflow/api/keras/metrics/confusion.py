"""Metrics that count right and wrong decisions: at thresholds, or between classes."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, ClassVar

from stillflow.api.keras import backend as K
from stillflow.api.keras.losses.reductions import matched_ranks, weights_for
from stillflow.api.keras.metrics.base import Metric
from stillflow.api.math.weighting import broadcast_weights
from stillflow.api.public import tf
from stillflow.api.variables.variable import Variable
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Thresholds = float | Sequence[float] | None
_BELOW_ALL = -1e10
# For each outcome: the label, and whether the prediction is above the threshold.
_OUTCOMES = {
    "true_positives": (True, True),
    "true_negatives": (False, False),
    "false_positives": (False, True),
    "false_negatives": (True, False),
}


def _listed(thresholds: Thresholds, default: float = 0.5) -> list[float]:
    if thresholds is None:
        return [default]
    listed = list(thresholds) if isinstance(thresholds, Sequence) else [thresholds]
    if outside := [each for each in listed if each is None or not 0 <= each <= 1]:
        raise ValueError(f"Thresholds lie between 0 and 1, and these do not: {outside}.")
    return listed


def _inner_steps(count: int) -> list[float]:
    return [step / (count - 1) for step in range(1, count - 1)]


def _share(part: TensorLike, rest: Any) -> Tensor:
    return tf.div_no_nan(part, part + rest)


class _AtThresholds(Metric):
    """Keeps, for each threshold, the weight of some of the four outcomes."""

    top_k: int | None = None
    class_id: int | None = None
    # From the name of each variable to the outcome that it counts.
    _counted: ClassVar[dict[str, str]] = {each: each for each in _OUTCOMES}
    true_positives: Variable
    true_negatives: Variable
    false_positives: Variable
    false_negatives: Variable

    def __init__(self, thresholds: list[float], name: str | None, dtype: DTypeLike | None) -> None:
        super().__init__(name, dtype)
        self.thresholds = thresholds
        for variable in self._counted:
            setattr(self, variable, self._add_total(variable, (len(thresholds),)))

    def _scored(self, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
        labels, scores = tf.cast(y_true, tf.float32), tf.cast(y_pred, tf.float32)
        scores.shape.assert_is_compatible_with(labels.shape)
        labels, scores = matched_ranks(labels, scores)
        if self.top_k is not None:
            best = tf.nn.top_k(scores, self.top_k, sorted=False).indices
            is_best = tf.reduce_sum(tf.one_hot(best, tf.shape(scores)[-1]), -2)
            scores = scores * is_best + _BELOW_ALL * (1 - is_best)
        return labels, scores

    def update_state(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> Operation:
        labels, scores = self._scored(y_true, y_pred)
        weights = None if sample_weight is None else weights_for(scores, tf.cast(sample_weight, tf.float32))
        if self.class_id is not None:
            labels, scores = labels[..., self.class_id], scores[..., self.class_id]
            if weights is not None and weights.shape.ndims:
                weights = weights[..., 0 if weights.shape.as_list()[-1] == 1 else self.class_id]
        weights = tf.ones_like(scores) if weights is None else broadcast_weights(weights, scores)
        labels, weights = tf.cast(tf.reshape(labels, [1, -1]), tf.bool), tf.reshape(weights, [1, -1])
        above = tf.reshape(scores, [1, -1]) > tf.constant([[float(each)] for each in self.thresholds])
        updates = []
        for variable, outcome in self._counted.items():
            label, decision = _OUTCOMES[outcome]
            hits = tf.cast((labels if label else ~labels) & (above if decision else ~above), tf.float32)
            updates.append(getattr(self, variable).assign_add(tf.cast(tf.reduce_sum(hits * weights, 1), self.dtype)))
        return tf.group(updates)

    def _single_or_all(self, values: Any) -> Tensor:
        return values[0] if len(self.thresholds) == 1 else values

    def _recalls(self) -> Tensor:
        return _share(self.true_positives, self.false_negatives)

    def _precisions(self) -> Tensor:
        return _share(self.true_positives, self.false_positives)

    def _specificities(self) -> Tensor:
        return _share(self.true_negatives, self.false_positives)


class _OutcomeCount(_AtThresholds):
    accumulator: Variable

    def __init__(self, thresholds: Thresholds = None, name: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__(_listed(thresholds), name, dtype)
        self.init_thresholds = thresholds

    def result(self) -> Tensor:
        return self._single_or_all(self.accumulator)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"thresholds": self.init_thresholds}


class TruePositives(_OutcomeCount):
    """The weight of the positives that score above each threshold."""

    _counted: ClassVar = {"accumulator": "true_positives"}


class TrueNegatives(_OutcomeCount):
    """The weight of the negatives that do not score above each threshold."""

    _counted: ClassVar = {"accumulator": "true_negatives"}


class FalsePositives(_OutcomeCount):
    """The weight of the negatives that score above each threshold."""

    _counted: ClassVar = {"accumulator": "false_positives"}


class FalseNegatives(_OutcomeCount):
    """The weight of the positives that do not score above each threshold."""

    _counted: ClassVar = {"accumulator": "false_negatives"}


class _Rate(_AtThresholds):
    def __init__(
        self,
        thresholds: Thresholds = None,
        top_k: int | None = None,
        class_id: int | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(_listed(thresholds, 0.5 if top_k is None else _BELOW_ALL), name, dtype)
        self.init_thresholds, self.top_k, self.class_id = thresholds, top_k, class_id

    def get_config(self) -> dict[str, Any]:
        settings = {"thresholds": self.init_thresholds, "top_k": self.top_k, "class_id": self.class_id}
        return super().get_config() | settings


class Precision(_Rate):
    """The share of positive decisions that are right. `top_k` and `class_id` narrow the scores that count."""

    _counted: ClassVar = {each: each for each in ("true_positives", "false_positives")}

    def result(self) -> Tensor:
        return self._single_or_all(self._precisions())


class Recall(_Rate):
    """The share of positives that are found. `top_k` and `class_id` narrow the scores that count."""

    _counted: ClassVar = {each: each for each in ("true_positives", "false_negatives")}

    def result(self) -> Tensor:
        return self._single_or_all(self._recalls())


class SensitivitySpecificityBase(_AtThresholds):
    """One rate, at the threshold where another is nearest to `value`."""

    def __init__(
        self, value: float, num_thresholds: int = 200, name: str | None = None, dtype: DTypeLike | None = None
    ) -> None:
        if not 0 <= value <= 1 or num_thresholds <= 0:
            raise ValueError(f"Give a rate from 0 to 1 and at least one threshold, not {value} and {num_thresholds}.")
        super().__init__([0.5] if num_thresholds == 1 else [0.0, *_inner_steps(num_thresholds), 1.0], name, dtype)
        self.value, self.num_thresholds = value, num_thresholds

    def _where_nearest(self, reported: Tensor, given: Tensor) -> Tensor:
        return tf.gather(reported, tf.argmin(tf.abs(given - self.value), 0))


class SensitivityAtSpecificity(SensitivitySpecificityBase):
    """The share of positives found, at the threshold that comes nearest to `specificity`."""

    def __init__(
        self, specificity: float, num_thresholds: int = 200, name: str | None = None, dtype: DTypeLike | None = None
    ) -> None:
        super().__init__(specificity, num_thresholds, name, dtype)
        self.specificity = specificity

    def result(self) -> Tensor:
        return self._where_nearest(self._recalls(), self._specificities())

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_thresholds": self.num_thresholds, "specificity": self.specificity}


class SpecificityAtSensitivity(SensitivitySpecificityBase):
    """The share of negatives rejected, at the threshold that comes nearest to `sensitivity`."""

    def __init__(
        self, sensitivity: float, num_thresholds: int = 200, name: str | None = None, dtype: DTypeLike | None = None
    ) -> None:
        super().__init__(sensitivity, num_thresholds, name, dtype)
        self.sensitivity = sensitivity

    def result(self) -> Tensor:
        return self._where_nearest(self._specificities(), self._recalls())

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_thresholds": self.num_thresholds, "sensitivity": self.sensitivity}


class AUCCurve(Enum):
    """Recall over the rate of false alarms, or precision over recall."""

    ROC, PR = "ROC", "PR"


class AUCSummationMethod(Enum):
    """The height of the curve between two thresholds: in between, the higher or the lower."""

    INTERPOLATION, MAJORING, MINORING = "interpolation", "majoring", "minoring"


class AUC(_AtThresholds):
    """The area under a curve, from counts at evenly spaced thresholds or at the given ones."""

    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str | AUCCurve = "ROC",
        summation_method: str | AUCSummationMethod = "interpolation",
        name: str | None = None,
        dtype: DTypeLike | None = None,
        thresholds: Sequence[float] | None = None,
    ) -> None:
        if thresholds is None and num_thresholds <= 1:
            raise ValueError(f"A curve needs at least two thresholds, not {num_thresholds}.")
        inner = _inner_steps(num_thresholds) if thresholds is None else sorted(thresholds)
        super().__init__([-K.epsilon(), *inner, 1 + K.epsilon()], name, dtype)
        self.num_thresholds = len(self.thresholds)
        self.curve = AUCCurve(curve.upper() if isinstance(curve, str) else curve)
        method = summation_method
        self.summation_method = AUCSummationMethod(method.lower() if isinstance(method, str) else method)

    def interpolate_pr_auc(self) -> Tensor:
        """The exact area if, between two thresholds, the hits grow in step with the positive decisions."""
        hits = tf.convert_to_tensor(self.true_positives)
        chosen, positives = hits + self.false_positives, hits + self.false_negatives
        wider, narrower, gained = chosen[:-1], chosen[1:], hits[:-1] - hits[1:]
        slope = tf.div_no_nan(gained, tf.maximum(wider - narrower, 0))
        growth = tf.where((wider > 0) & (narrower > 0), tf.div_no_nan(wider, narrower), tf.ones_like(wider))
        areas = slope * (gained + (hits[1:] - slope * narrower) * tf.log(growth))
        return tf.reduce_sum(tf.div_no_nan(areas, tf.maximum(positives[1:], 0)))

    def result(self) -> Tensor:
        method = self.summation_method
        if self.curve is AUCCurve.ROC:
            across, up = _share(self.false_positives, self.true_negatives), self._recalls()
        elif method is AUCSummationMethod.INTERPOLATION:
            return self.interpolate_pr_auc()
        else:
            across, up = self._recalls(), self._precisions()
        if method is AUCSummationMethod.INTERPOLATION:
            heights = (up[:-1] + up[1:]) / 2.0
        else:
            heights = (tf.maximum if method is AUCSummationMethod.MAJORING else tf.minimum)(up[:-1], up[1:])
        return tf.reduce_sum((across[:-1] - across[1:]) * heights)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_thresholds": self.num_thresholds,
            "curve": self.curve.value,
            "summation_method": self.summation_method.value,
            "thresholds": self.thresholds[1:-1],
        }


class MeanIoU(Metric):
    """The overlap of true and predicted members over their union, averaged over the classes that occur."""

    def __init__(self, num_classes: int, name: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.num_classes = num_classes
        self.total_cm = self._add_total("total_confusion_matrix", (num_classes, num_classes), tf.float64)

    def update_state(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None) -> Any:
        labels, classes = (tf.reshape(tf.cast(each, self.dtype), [-1]) for each in (y_true, y_pred))
        weights = None if sample_weight is None else tf.reshape(sample_weight, [-1])
        seen = tf.confusion_matrix(labels, classes, self.num_classes, tf.float64, weights=weights)
        return self.total_cm.assign_add(seen)

    def result(self) -> Tensor:
        counts = tf.cast(self.total_cm, self.dtype)
        overlaps = tf.diag_part(counts)
        unions = tf.reduce_sum(counts, 0) + tf.reduce_sum(counts, 1) - overlaps
        occurring = tf.reduce_sum(tf.cast(tf.not_equal(unions, 0), self.dtype))
        return tf.div_no_nan(tf.reduce_sum(tf.div_no_nan(overlaps, unions)), occurring)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_classes": self.num_classes}
