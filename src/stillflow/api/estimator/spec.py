"""`EstimatorSpec`: what a model function returns."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.estimator.arguments import call_with_named, hook_list
from stillflow.api.estimator.export.outputs import ExportOutput, get_export_outputs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.api.train.scaffold import Scaffold
from stillflow.api.variables.variable import Variable
from stillflow.core import nest
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor

LOSS_METRIC_KEY, AVERAGE_LOSS_METRIC_KEY = "loss", "average_loss"

Hooks = Iterable[SessionRunHook] | None
Predictions = Tensor | dict[Any, Tensor]


class ModeKeys:
    """What a model function is being called for."""

    TRAIN, EVAL, PREDICT = "train", "eval", "infer"


_NEEDED = {ModeKeys.TRAIN: ("train_op", "loss"), ModeKeys.EVAL: ("loss",), ModeKeys.PREDICT: ("predictions",)}
_Fields = namedtuple(
    "_Fields",
    "mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks training_hooks scaffold "
    "evaluation_hooks prediction_hooks",
)


def _check_element(role: str, value: Any, may_be_op: bool = False) -> None:
    if not isinstance(value, Tensor | Variable) and not (may_be_op and isinstance(value, Operation)):
        raise TypeError(f"{role} must be a tensor{' or an operation' * may_be_op}, not {value!r}.")
    if value.graph is not get_default_graph():
        raise ValueError(
            f"{role} ({value.name}) belongs to another graph. An Estimator makes a new graph for each call, so build "
            "everything inside the model function."
        )


def _scalar_loss(loss: Tensor) -> Tensor:
    _check_element("loss", loss)
    if loss.shape.num_elements() not in (None, 1):
        raise ValueError(f"loss must be one number, but has the shape {loss.shape}; reduce it with tf.reduce_mean.")
    return loss if loss.shape.is_compatible_with([]) else tf.reshape(loss, [])


def _metric_pair(key: str, metric: Any) -> tuple[Any, Any]:
    """A Keras metric becomes what the functions of tf.metrics give."""
    if hasattr(metric, "update_state"):
        if not metric.updates:
            raise ValueError(f"The metric {key!r} has seen no tensors; call its update_state in the model function.")
        for collection in (GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES):
            members = tf.get_collection_ref(collection)
            members += [each for each in metric.variables if not any(each is member for member in members)]
        metric = metric.result(), metric.updates[0]
    if not isinstance(metric, tuple) or len(metric) != 2:
        raise TypeError(f"The metric {key!r} must be a (value, update_op) pair or a Keras metric, not {metric!r}.")
    for part in nest.flatten(metric):
        _check_element(f"The metric {key!r}", part, may_be_op=True)
    return metric


class EstimatorSpec(_Fields):
    """The tensors, ops and hooks that an Estimator runs in one mode."""

    def __new__(
        cls,
        mode: str,
        predictions: Predictions | None = None,
        loss: Tensor | None = None,
        train_op: Operation | Tensor | None = None,
        eval_metric_ops: dict[str, Any] | None = None,
        export_outputs: dict[str, ExportOutput] | None = None,
        training_chief_hooks: Hooks = None,
        training_hooks: Hooks = None,
        scaffold: Scaffold | None = None,
        evaluation_hooks: Hooks = None,
        prediction_hooks: Hooks = None,
    ) -> EstimatorSpec:
        given = {"train_op": train_op, "loss": loss, "predictions": predictions}
        for name in _NEEDED.get(mode, ()):
            if given[name] is None:
                raise ValueError(f"An EstimatorSpec for the mode {mode!r} needs {name}.")
        if train_op is not None:
            _check_element("train_op", train_op, may_be_op=True)
        predictions = {} if predictions is None else dict(predictions) if isinstance(predictions, dict) else predictions
        for key, value in predictions.items() if isinstance(predictions, dict) else [("", predictions)]:
            _check_element(f"The prediction {key}".strip(), value)
        if not isinstance(eval_metric_ops, dict | None):
            raise TypeError(f"eval_metric_ops must be a dict from names to metrics, not {eval_metric_ops!r}.")
        if not isinstance(scaffold, Scaffold | None):
            raise TypeError(f"scaffold must be a tf.train.Scaffold, not {scaffold!r}.")
        return super().__new__(
            cls,
            mode,
            predictions,
            None if loss is None else _scalar_loss(loss),
            train_op.op if isinstance(train_op, Variable) else train_op,
            {key: _metric_pair(key, metric) for key, metric in (eval_metric_ops or {}).items()},
            get_export_outputs(export_outputs, predictions) if mode == ModeKeys.PREDICT else export_outputs,
            tuple(hook_list(training_chief_hooks)),
            tuple(hook_list(training_hooks)),
            scaffold or Scaffold(),
            tuple(hook_list(evaluation_hooks)),
            tuple(hook_list(prediction_hooks)),
        )

    def _replace(self, **changes: Any) -> EstimatorSpec:
        if changes.get("mode", self.mode) != self.mode:
            raise ValueError("The mode of an EstimatorSpec cannot be replaced; make a new one.")
        return EstimatorSpec(**self._asdict() | changes)


def call_logit_fn(
    logit_fn: Callable[..., Predictions], features: Nest, mode: str, params: Any, config: Any
) -> Predictions:
    """Calls a function from features to logits with the arguments that it names."""
    logits = call_with_named(logit_fn, features=features, mode=mode, params=params, config=config)
    if not all(isinstance(each, Tensor) for each in (logits.values() if isinstance(logits, dict) else [logits])):
        raise ValueError(f"logit_fn must return a tensor or a dict of tensors, not {logits!r}.")
    return logits
