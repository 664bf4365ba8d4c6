"""Changes to lists of (gradient, variable) pairs, made between computing and applying them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.public import tf
from stillflow.core.kinds import FloatLike, IntLike

Pairs = list[tuple[Any, Any]]


def values_of(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient


def edited(gradient: Any, edit: Callable[[Any], Any]) -> Any:
    """Edits a dense gradient, or the rows of a sparse one."""
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(edit(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else edit(gradient)


def scaled(gradient: Any, factor: Any) -> Any:
    return edited(gradient, lambda values: values * tf.cast(factor, values.dtype))


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: FloatLike) -> Pairs:
    """The (gradient, variable) pairs with each gradient, on its own, scaled down to a norm of at most `max_norm`."""
    return [
        (edited(grad, lambda values: tf.clip_by_norm(values, max_norm)), var) for grad, var in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: FloatLike) -> Callable[[Pairs], Pairs]:
    """`clip_gradient_norms` as a function of the pairs alone, to serve as a `transform_grads_fn`."""
    return lambda pairs: clip_gradient_norms(pairs, max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: dict[Any, Any]) -> Pairs:
    """The (gradient, variable) pairs with gradients scaled, by a dict from variables or their names to factors."""
    if not isinstance(grads_and_vars, list) or not isinstance(gradient_multipliers, dict) or not gradient_multipliers:
        raise ValueError(
            "Expected a list of (gradient, variable) pairs, and a dict from variables or names to factors."
        )
    pairs = []
    for grad, var in grads_and_vars:
        factor = gradient_multipliers.get(var, gradient_multipliers.get(var.op.name))
        if factor is not None and grad is None:
            raise ValueError(f"{var.op.name} has a multiplier, but no gradient.")
        pairs.append((grad if factor is None else scaled(grad, factor), var))
    return pairs


def _summarize(pairs: Pairs, separator: str) -> list[Any]:
    summaries = []
    for grad, var in pairs:
        if grad is not None:
            tag = f"{var.op.name}{separator}gradient"
            summaries.append(tf.summary.histogram(tag, values_of(grad)))
            summaries.append(tf.summary.scalar(tag + "_norm", tf.global_norm([values_of(grad)])))
    return summaries


def add_gradients_summaries(grads_and_vars: Pairs) -> list[Any]:
    """Adds a histogram of each gradient and a scalar of its norm, and gives the summaries."""
    return _summarize(grads_and_vars, "_")


def add_grouped_gradients_summaries(grads_and_vars: Pairs) -> list[Any]:
    """Slim's form, whose tags TensorBoard groups by variable."""
    return _summarize(grads_and_vars, "/")


def adaptive_clipping_fn(
    std_factor: float = 2.0,
    decay: float = 0.95,
    static_max_norm: Any = None,
    global_step: IntLike | None = None,
    report_summary: bool = False,
    epsilon: float = 1e-8,
    name: str | None = None,
) -> Callable[[Pairs], Pairs]:
    """Scales gradients back to their usual norm when its logarithm is `std_factor` deviations above the mean."""

    def average(label: str, value: Any, rate: Any) -> Any:
        kept = tf.get_variable(label, value.shape, value.dtype, tf.zeros_initializer(), trainable=False)
        return tf.python.training.moving_averages.assign_moving_average(kept, value, rate, zero_debias=False)

    def clip(pairs: Pairs) -> Pairs:
        norm = tf.global_norm([grad for grad, _ in pairs])
        with tf.variable_scope(name, "AdaptiveMaxNorm", [norm]):
            log_norm, rate = tf.log(norm + epsilon), decay
            if global_step is not None:
                steps = tf.cast(global_step, tf.float32)
                rate = tf.minimum(decay, steps / (steps + 1.0))
            mean = average("mean", log_norm, rate)
            variance = average("sq_mean", tf.square(log_norm), rate) - tf.square(mean)
            limit = tf.exp(mean + std_factor * tf.sqrt(tf.maximum(epsilon, variance)))
        if report_summary:
            tf.summary.scalar("global_norm/adaptive_max_gradient_norm", limit)
        factor = tf.where(norm < limit, tf.ones_like(norm), tf.exp(mean) / norm)
        if static_max_norm is not None:
            factor = tf.minimum(static_max_norm / norm, factor)
        return [(scaled(grad, factor), var) for grad, var in pairs]

    return clip
