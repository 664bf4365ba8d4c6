"""Choosing between two expressions, by a condition or by the learning phase."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.backend.state import learning_phase
from stillflow.api.public import tf
from stillflow.core.composites import is_tensor
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.tensor import Tensor


def _built(expression: Any) -> Any:
    return expression() if callable(expression) else expression


def switch(condition: Tensor, then_expression: Any, else_expression: Any) -> Nest:
    """One of two tensors, or of two functions' results. A condition with axes chooses along the leading ones."""
    if condition.dtype != tf.bool:
        condition = tf.cast(condition, tf.bool)
    rank = condition.shape.ndims
    if not rank:
        return tf.cond(condition, lambda: _built(then_expression), lambda: _built(else_expression))
    chosen, other = _built(then_expression), _built(else_expression)
    missing = chosen.shape.ndims - rank
    if missing < 0:
        raise ValueError(f"The condition has {rank} axes, more than the {chosen.shape.ndims} of what it chooses from.")
    if rank > 1:
        padded = tf.concat([tf.shape(condition), [1] * missing], 0)
        condition = tf.reshape(condition, padded)
        whole = tf.shape(chosen)
        condition = tf.tile(condition, tf.where(whole - padded > 0, whole, tf.ones_like(whole)))
    return tf.where(condition, chosen, other)


def in_train_phase(x: Any, alt: Any, training: BoolLike | None = None) -> Nest:
    """`x` while training and `alt` otherwise. Either may be a function that builds it."""
    phase: Any = learning_phase() if training is None else training
    return switch(phase, x, alt) if is_tensor(phase) else _built(x if phase else alt)


def in_test_phase(x: Any, alt: Any, training: BoolLike | None = None) -> Nest:
    """`alt` while training and `x` otherwise."""
    return in_train_phase(alt, x, training)
