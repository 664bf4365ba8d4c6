"""What a model offers to a server, and the signatures that say so."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.platform import logs
from stillflow.api.public import tf
from stillflow.api.saving import signatures
from stillflow.core.kinds import Message
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Tensors = Tensor | Mapping[Any, Tensor]
DEFAULT_KEY = signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY


def _by_name(outputs: Any, single_name: str) -> dict[str, Any]:
    """The parts of a tuple key, as a model with several heads has, are joined by slashes."""
    pairs = outputs.items() if isinstance(outputs, dict) else [(single_name, outputs)]
    named = {"/".join(key) if isinstance(key, tuple) else key: value for key, value in pairs}
    if odd := [key for key in named if not isinstance(key, str)]:
        raise ValueError(f"The names of outputs must be strings, not {odd[0]!r}.")
    return named


def _named_tensors(outputs: Any, single_name: str) -> dict[str, Tensor]:
    named = _by_name(outputs, single_name)
    for key, value in named.items():
        if not isinstance(value, Tensor):
            raise ValueError(f"The output {key!r} must be a tensor, not {value!r}; use tf.convert_to_tensor.")
    return named


def _check_type(role: str, tensor: Any, is_text: bool) -> None:
    if not isinstance(tensor, Tensor) or not (tensor.dtype == tf.string if is_text else tensor.dtype.is_floating):
        raise ValueError(f"{role} must be a tensor of {'strings' if is_text else 'floats'}, not {tensor!r}.")


def _serialized_examples(receiver_tensors: Mapping[str, Tensor]) -> Tensor:
    if [each.dtype for each in receiver_tensors.values()] != [tf.string]:
        raise ValueError(f"Its input must be one tensor of serialized Examples, not {list(receiver_tensors)}.")
    return next(iter(receiver_tensors.values()))


class ExportOutput:
    """One signature's outputs."""

    def as_signature_def(self, receiver_tensors: Mapping[str, Tensor]) -> Message:
        """The signature from these inputs, or a ValueError if they do not suit it."""
        raise NotImplementedError(f"{type(self).__name__} must define as_signature_def.")


class ClassificationOutput(ExportOutput):
    """Scores, names of classes, or both, for serialized Examples."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is not None or classes is None:
            _check_type("scores", scores, is_text=False)
        if classes is not None:
            _check_type("classes", classes, is_text=True)
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Tensor]) -> Message:
        return signatures.classification_signature_def(
            _serialized_examples(receiver_tensors), self.classes, self.scores
        )


class RegressionOutput(ExportOutput):
    """A number for each serialized Example."""

    def __init__(self, value: Tensor) -> None:
        _check_type("value", value, is_text=False)
        self.value = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Tensor]) -> Message:
        return signatures.regression_signature_def(_serialized_examples(receiver_tensors), self.value)


class PredictOutput(ExportOutput):
    """Any named tensors, from any inputs."""

    def __init__(self, outputs: Tensors) -> None:
        self.outputs = _named_tensors(outputs, "output")

    def as_signature_def(self, receiver_tensors: Mapping[str, Tensor]) -> Message:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


def _under(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    return {key if key.startswith(prefix) else f"{prefix}/{key}": value for key, value in named.items()}


class _SupervisedOutput(ExportOutput):
    _method: str

    def __init__(self, loss: Tensors | None = None, predictions: Tensors | None = None, metrics: Any = None) -> None:
        self.loss, self.predictions = (
            {} if given is None else _under(role, _named_tensors(given, role))
            for role, given in (("loss", loss), ("predictions", predictions))
        )
        self.metrics: dict[str, Tensor] = {}
        for key, (value, update) in _under("metrics", _by_name(metrics or {}, "metrics")).items():
            if isinstance(update, Operation):
                with tf.control_dependencies([update]):
                    update = tf.constant([], name="metric_op_wrapper")
            self.metrics |= {f"{key}/value": value, f"{key}/update_op": update}

    def as_signature_def(self, receiver_tensors: Mapping[str, Tensor]) -> Message:
        signature = signatures.predict_signature_def(receiver_tensors, self.loss | self.predictions | self.metrics)
        signature.method_name = self._method
        return signature


class TrainOutput(_SupervisedOutput):
    """The loss, predictions and metrics of a graph that trains."""

    _method = "tensorflow/supervised/training"


class EvalOutput(_SupervisedOutput):
    """The loss, predictions and metrics of a graph that evaluates."""

    _method = "tensorflow/supervised/eval"


def get_export_outputs(export_outputs: dict[str, ExportOutput] | None, predictions: Tensors) -> dict[str, ExportOutput]:
    """The outputs with a default among them: the only one given, or else the predictions."""
    if export_outputs is None:
        return {DEFAULT_KEY: PredictOutput(predictions)}
    if not isinstance(export_outputs, dict) or not all(isinstance(x, ExportOutput) for x in export_outputs.values()):
        raise TypeError(f"export_outputs must be a dict of tf.estimator.export outputs, not {export_outputs!r}.")
    if not export_outputs or DEFAULT_KEY in export_outputs:
        return export_outputs
    if len(export_outputs) > 1:
        raise ValueError(f"One of the export_outputs {list(export_outputs)} must have the key {DEFAULT_KEY!r}.")
    return {**export_outputs, DEFAULT_KEY: next(iter(export_outputs.values()))}


def build_all_signature_defs(
    receiver_tensors: Tensors,
    export_outputs: Mapping[str, ExportOutput],
    receiver_tensors_alternatives: Mapping[str, Tensors] | None = None,
    serving_only: bool = True,
) -> dict[str, Any]:
    """A signature for each pairing of inputs and outputs that suit each other."""
    entrances = {f"{name}:": tensors for name, tensors in (receiver_tensors_alternatives or {}).items()}
    built = {}
    for prefix, tensors in {"": receiver_tensors, **entrances}.items():
        for key, output in export_outputs.items():
            name = f"{prefix}{key or None}"
            try:
                signature = output.as_signature_def(_by_name(tensors, "input"))
            except ValueError as error:
                logs.info("The signature %r is left out. %s", name, error)
                continue
            if not serving_only or signatures.is_valid_signature(signature):
                built[name] = signature
    if serving_only and DEFAULT_KEY not in built:
        logs.warning("The export has no signature %r; name one of %s when you load it.", DEFAULT_KEY, list(built))
    return built
