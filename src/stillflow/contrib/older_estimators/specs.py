"""What a program hands to the older Estimator: its configuration, the model's ops, and metrics."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from typing import Any

from stillflow.api.estimator import run_config
from stillflow.api.estimator.arguments import fn_args
from stillflow.api.estimator.export.receivers import build_parsing_serving_input_receiver_fn
from stillflow.api.estimator.spec import EstimatorSpec
from stillflow.formats import protos


class InputFnOps(namedtuple("InputFnOps", "features labels default_inputs")):
    """What a serving input function gives: the model's features and labels, and the placeholders that feed them."""


_OpsFields = namedtuple(
    "_OpsFields",
    "mode predictions loss train_op eval_metric_ops output_alternatives training_chief_hooks training_hooks scaffold",
    defaults=(None, None, None, None, None, None, None, None),
)
_ROLES = {
    "labels": ("labels", "label", "targets", "target"),
    "predictions": ("predictions", "prediction", "logits", "logit"),
    "weights": ("weights", "weight"),
}


class NotFittedError(ValueError, AttributeError):
    """There is no checkpoint yet."""


class PredictionKey:
    """The keys of the canned models' predictions."""

    CLASSES, PROBABILITIES, LOGITS, LOGISTIC, SCORES = "classes", "probabilities", "logits", "logistic", "scores"
    TOP_K, GENERIC = "top_k", "output"


class RunConfig(run_config.RunConfig):
    """A run configuration that also makes the session's, as `tf_config`."""

    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        evaluation_master: str = "",
        **settings: Any,
    ) -> None:
        if settings.get("save_checkpoints_steps") is None:
            settings.pop("save_checkpoints_steps", None)
        else:
            settings["save_checkpoints_secs"] = None
        super().__init__(tf_random_seed=tf_random_seed, save_summary_steps=save_summary_steps, **settings)
        self._master, self._evaluation_master = master or "", evaluation_master
        self.tf_config = protos.ConfigProto(
            log_device_placement=log_device_placement,
            inter_op_parallelism_threads=num_cores,
            intra_op_parallelism_threads=num_cores,
            gpu_options={"per_process_gpu_memory_fraction": gpu_memory_fraction},
        )
        self.environment = "local"


class ModelFnOps(_OpsFields):
    """The forerunner of `EstimatorSpec`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> ModelFnOps:
        ops = super().__new__(cls, *args, **kwargs)
        # Programs add to these afterwards.
        hooks = {name: list(getattr(ops, name) or ()) for name in ("training_chief_hooks", "training_hooks")}
        return ops._replace(eval_metric_ops=ops.eval_metric_ops or {}, **hooks)

    def estimator_spec(self) -> EstimatorSpec:
        """The same ops for `tf.estimator`."""
        return EstimatorSpec(**{name: value for name, value in self._asdict().items() if name != "output_alternatives"})


def _picked(values: Any, key: str | None, role: str) -> Any:
    if key is None and not isinstance(values, dict):
        return values
    if not isinstance(values, dict) or (len(values) != 1 if key is None else key not in values):
        raise ValueError(f"The {role} of a MetricSpec is {key!r}, which does not pick one of {values!r}.")
    return next(iter(values.values())) if key is None else values[key]


class MetricSpec:
    """A metric function, and the keys of the prediction, label and weight that it is given."""

    def __init__(
        self,
        metric_fn: Callable[..., Any],
        prediction_key: str | None = None,
        label_key: str | None = None,
        weight_key: str | None = None,
    ) -> None:
        self.metric_fn, self.prediction_key, self.label_key, self.weight_key = (
            metric_fn,
            prediction_key,
            label_key,
            weight_key,
        )

    def create_metric_ops(self, inputs: Any, labels: Any, predictions: Any) -> Any:
        """The metric's value and update. A parameter is known by its name, or else comes first."""
        given = {
            "predictions": _picked(predictions, self.prediction_key, "prediction_key"),
            "labels": _picked(labels, self.label_key, "label_key"),
            **({"weights": inputs[self.weight_key]} if self.weight_key else {}),
        }
        names = fn_args(self.metric_fn)
        named = {
            name: given.pop(role) for role in list(given) for name in names if name in _ROLES[role] and role in given
        }
        return self.metric_fn(*given.values(), **named)


def build_parsing_serving_input_fn(
    feature_spec: dict[str, Any], default_batch_size: int | None = None
) -> Callable[[], InputFnOps]:
    """For a model that is served serialized Examples."""

    def serve() -> InputFnOps:
        receiver = build_parsing_serving_input_receiver_fn(feature_spec, default_batch_size)()
        return InputFnOps(receiver.features, None, receiver.receiver_tensors)

    return serve
