"""Three spellings of a training step that gives the loss: contrib.training's, slim's and `optimize_loss`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.flow.grouping import with_dependencies
from stillflow.api.public import tf
from stillflow.contrib.slim import gradient_edits as edits
from stillflow.core.kinds import FloatLike, Runnable
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.train.optimizer import Optimizer
    from stillflow.api.variables.variable import Variable

# A default that differs from None, which means "none at all".
USE_DEFAULT = 0

OPTIMIZER_CLS_NAMES = {
    "Adagrad": tf.train.AdagradOptimizer,
    "Adam": tf.train.AdamOptimizer,
    "Ftrl": tf.train.FtrlOptimizer,
    "Momentum": lambda learning_rate: tf.train.MomentumOptimizer(learning_rate, momentum=0.9),
    "RMSProp": tf.train.RMSPropOptimizer,
    "SGD": tf.train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def _updates(update_ops: Any) -> list[Any]:
    return list(dict.fromkeys(tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops))


def create_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Runnable] | None = None,
    variables_to_train: Sequence[Variable] | None = None,
    transform_grads_fn: Callable[..., Any] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor that takes a training step and gives the loss.

    It runs `update_ops` first, by default the collection UPDATE_OPS, and counts the global step. `transform_grads_fn`
    may change the (gradient, variable) pairs.
    """
    if global_step is USE_DEFAULT:
        global_step = tf.train.get_or_create_global_step()
    if updates := _updates(update_ops):
        with tf.control_dependencies(updates):
            barrier = tf.no_op("update_barrier")
        total_loss = with_dependencies([barrier], total_loss)
    pairs = optimizer.compute_gradients(
        total_loss,
        tf.trainable_variables() if variables_to_train is None else variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    if transform_grads_fn:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with tf.name_scope("summarize_grads"):
            edits.add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)
    with tf.name_scope("train_op"):
        checked = tf.check_numerics(total_loss, "The loss is not finite") if check_numerics else total_loss
        train_op = with_dependencies([step], checked)
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op


def create_slim_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Runnable] | None = None,
    variables_to_train: Sequence[Variable] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: dict[Any, FloatLike] | None = None,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor that takes a training step and gives the loss.

    It runs `update_ops` first, by default the collection UPDATE_OPS, and counts the global step. Gradients are
    multiplied, then clipped one by one.
    """
    shared = {
        key: value for key, value in locals().items() if key not in ("clip_gradient_norm", "gradient_multipliers")
    }

    def transform(pairs: edits.Pairs) -> edits.Pairs:
        if gradient_multipliers:
            with tf.name_scope("multiply_grads"):
                pairs = edits.multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with tf.name_scope("clip_grads"):
                pairs = edits.clip_gradient_norms(pairs, clip_gradient_norm)
        return pairs

    return create_train_op(**shared, transform_grads_fn=transform)


def _learning_rate(given: Any) -> Any:
    if isinstance(given, float) and given >= 0:
        return tf.get_variable("learning_rate", [], initializer=tf.constant_initializer(given), trainable=False)
    if given is None or (tf.is_tensor(given) and given.shape.ndims == 0):
        return given
    raise ValueError(f"learning_rate must be a float that is not negative, or a scalar tensor, not {given!r}.")


def _optimizer(given: Any, rate: Any) -> Any:
    make = OPTIMIZER_CLS_NAMES.get(given) if isinstance(given, str) else given
    if rate is None and isinstance(given, str | type):
        raise ValueError("An optimizer that is given by name or class needs a learning_rate.")
    optimizer = make if not callable(make) else make() if rate is None else make(rate)
    if not isinstance(optimizer, tf.train.Optimizer):
        raise ValueError(
            f"{given!r} is not an optimizer, does not make one, and is not in {list(OPTIMIZER_CLS_NAMES)}."
        )
    return optimizer


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    shape = gradient.dense_shape if isinstance(gradient, tf.IndexedSlices) else gradient.shape
    return gradient + tf.truncated_normal(shape) * scale


def _clipped(pairs: edits.Pairs, limit: Any) -> edits.Pairs:
    if callable(limit):
        return limit(pairs)
    if not isinstance(limit, float):
        raise ValueError(f"clip_gradients must be a float or a function, not {limit!r}.")
    gradients, variables = zip(*pairs)
    return list(zip(tf.clip_by_global_norm(gradients, limit)[0], variables))


def optimize_loss(
    loss: Tensor | Callable[[], Tensor],
    global_step: Variable,
    learning_rate: FloatLike,
    optimizer: Optimizer,
    gradient_noise_scale: FloatLike | None = None,
    gradient_multipliers: dict[Any, FloatLike] | None = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Callable[..., Any] | None = None,
    update_ops: Iterable[Runnable] | None = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """A tensor that takes a training step and gives the loss, with optional noise, clipping, decay and summaries.

    `optimizer` is a name such as "Adam", a class, an instance, or a function of the learning rate.
    """
    loss = tf.assert_scalar(tf.convert_to_tensor(loss))
    global_step = tf.contrib.framework.assert_or_get_global_step(None, global_step)
    wanted = {"loss", "learning_rate", "global_gradient_norm"} if summaries is None else set(summaries)
    if not wanted.issubset(OPTIMIZER_SUMMARIES):
        raise ValueError(f"summaries must be among {OPTIMIZER_SUMMARIES}, not {summaries}.")

    def summarize_norm(tag: str) -> None:
        if wanted & {"global_gradient_norm", "gradient_norm"}:
            tf.summary.scalar(f"global_norm/{tag}", tf.global_norm([grad for grad, _ in pairs]))

    with tf.variable_scope(name, "OptimizeLoss", [loss, global_step]):
        if updates := _updates(update_ops):
            loss = with_dependencies(updates, loss)
        rate = _learning_rate(learning_rate)
        if rate is not None and learning_rate_decay_fn:
            if global_step is None:
                raise ValueError("learning_rate_decay_fn needs a global_step.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in wanted:
                tf.summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops)
        if gradient_noise_scale is not None:
            pairs = [(_noisy(grad, gradient_noise_scale), var) for grad, var in pairs]
        if factors := gradient_multipliers:
            pairs = [(edits.scaled(grad, factors.get(var, factors.get(var.name, 1))), var) for grad, var in pairs]
        summarize_norm("gradient_norm")
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
        if "loss" in wanted:
            tf.summary.scalar("loss", loss)
        for grad, var in pairs:
            tag = var.name.replace(":", "_")
            if grad is not None and "gradients" in wanted:
                tf.summary.histogram(f"gradients/{tag}", edits.values_of(grad))
            if grad is not None and "gradient_norm" in wanted:
                tf.summary.scalar(f"gradient_norm/{tag}", tf.global_norm([edits.values_of(grad)]))
        if clip_gradients is not None:
            summarize_norm("clipped_gradient_norm")
        step = optimizer.apply_gradients(pairs, global_step if increment_global_step else None, name="train")
        return with_dependencies([step], loss)
