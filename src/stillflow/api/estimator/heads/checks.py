"""That labels, weights and logits fit each other: at once where the shapes are known, and otherwise in each run."""

from __future__ import annotations

from typing import Any

from stillflow.api.feature_column.cache import Features, LazyBuilder
from stillflow.api.feature_column.numeric import NumericColumn, numeric_column
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

WeightColumn = str | NumericColumn | None


def _provided(condition: Tensor, tensor: Tensor, *evidence: Any) -> Tensor:
    with tf.control_dependencies([tf.Assert(tf.reduce_all(condition), list(evidence), summarize=8)]):
        return tf.identity(tensor)


def matching(role: str, tensor: Tensor, logits: Tensor, *widths: int) -> Tensor:
    """`tensor`, which must have the logits' shape but for a last size of one of the widths. That axis may be absent."""
    rank = logits.shape.ndims
    if rank is not None and tensor.shape.ndims == rank - 1:
        tensor = tf.expand_dims(tensor, -1)
    wanted = [logits.shape[:-1].concatenate([width]) for width in widths]
    rule = f"The {role} must have the logits' shape, with a last size of {' or '.join(map(str, sorted({*widths})))}."
    if not any(tensor.shape.is_compatible_with(shape) for shape in wanted):
        raise ValueError(
            f"{rule} They have the shape {tensor.shape}, and the logits {logits.shape}. Check n_classes or "
            "label_dimension; a classifier takes each label as one id, not as a one-hot row."
        )
    if tensor.shape.is_fully_defined() and logits.shape.is_fully_defined():
        return tensor
    found, expected = tf.shape(tensor), tf.shape(logits)
    if tensor.shape.ndims is None or rank is None:
        found = _provided(tf.equal(tf.size(found), tf.size(expected)), found, rule, found, expected)
    fits = tf.equal(found[:-1], expected[:-1])
    if tensor.shape[-1:].num_elements() is None:
        fits &= tf.reduce_any(tf.equal(found[-1], widths))
    return _provided(fits, tensor, rule, found, expected)


def checked_logits(logits: Any, width: int) -> Tensor:
    """Float32 logits with a batch axis, and `width` along the last."""
    logits = tf.cast(logits, tf.float32)
    if logits.shape.ndims in (0, 1) or not logits.shape[-1:].is_compatible_with([width]):
        raise ValueError(f"This head needs logits of the shape [batch, ..., {width}], not {logits.shape}.")
    if logits.shape[-1:].num_elements() is not None:
        return logits
    shape = tf.shape(logits)
    return _provided(tf.equal(shape[-1], width), logits, f"This head needs {width} logits for each example.", shape)


def dense_labels(labels: Any, logits: Tensor, width: int) -> Tensor:
    """The labels as a tensor that matches the logits."""
    if labels is None:
        raise ValueError("Training and evaluation need labels; make input_fn give (features, labels).")
    if isinstance(labels, SparseTensor):
        raise ValueError("This head takes dense labels. Use tf.sparse.to_dense, or a multi-label head.")
    with tf.name_scope("labels"):
        return matching("labels", tf.convert_to_tensor(labels), logits, width)


def in_range(labels: Tensor, class_count: int) -> Tensor:
    """Labels from 0 to `class_count - 1`."""
    with tf.name_scope("assert_range"):
        rule = f"Labels must be from 0 to {class_count - 1}; check n_classes and label_vocabulary."
        return _provided((labels >= 0) & (labels <= class_count - 1), labels, rule, labels)


def as_weight_column(weight_column: str | NumericColumn) -> NumericColumn:
    """A key stands for a numeric column."""
    if not isinstance(weight_column, str | NumericColumn):
        raise TypeError(f"weight_column must be a feature's key or a numeric_column, not {weight_column!r}.")
    return numeric_column(weight_column) if isinstance(weight_column, str) else weight_column


def example_weights(features: Features, weight_column: WeightColumn, logits: Tensor, *widths: int) -> Tensor | float:
    """The weight of each example's loss."""
    if weight_column is None:
        return 1.0
    with tf.name_scope("weights"):
        return matching("weights", LazyBuilder(features).get(as_weight_column(weight_column)), logits, *widths)
