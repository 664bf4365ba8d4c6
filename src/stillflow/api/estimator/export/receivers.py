"""The placeholders of an exported model, and the features that are made from them."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.api.estimator.inputs import InputFn, parse_input_fn_result
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.tensor import Tensor

Received = Tensor | SparseTensor | dict[Any, Any]
SINGLE_FEATURE_DEFAULT_NAME, SINGLE_RECEIVER_DEFAULT_NAME, SINGLE_LABEL_DEFAULT_NAME = "feature", "input", "label"

_ServingFields = namedtuple("_ServingFields", "features receiver_tensors receiver_tensors_alternatives")
_SupervisedFields = namedtuple("_SupervisedFields", "features labels receiver_tensors")


def _as_dict(tensors: Received, single_name: str) -> dict[Any, Any]:
    named = tensors if isinstance(tensors, dict) else {single_name: tensors}
    for key, tensor in named.items():
        if not isinstance(key, str) and not (isinstance(key, int) and single_name != SINGLE_RECEIVER_DEFAULT_NAME):
            raise ValueError(f"The name of each {single_name} must be a string, not {key!r}.")
        if not isinstance(tensor, Tensor | SparseTensor):
            raise ValueError(f"The {single_name} {key!r} must be a tensor or a sparse tensor, not {tensor!r}.")
    return named


def _entrances(tensors: Received, alternatives: dict[str, Received] | None) -> tuple[dict[str, Any], Any]:
    if not isinstance(alternatives, dict | None):
        raise ValueError(f"receiver_tensors_alternatives must be a dict, not {alternatives!r}.")
    others = alternatives and {key: _as_dict(each, SINGLE_RECEIVER_DEFAULT_NAME) for key, each in alternatives.items()}
    return _as_dict(tensors, SINGLE_RECEIVER_DEFAULT_NAME), others


class ServingInputReceiver(_ServingFields):
    """A dict of features for the model function, and the tensors that a client feeds."""

    def __new__(
        cls,
        features: Received,
        receiver_tensors: Received,
        receiver_tensors_alternatives: dict[str, Received] | None = None,
    ) -> ServingInputReceiver:
        entrances = _entrances(receiver_tensors, receiver_tensors_alternatives)
        return super().__new__(cls, _as_dict(features, SINGLE_FEATURE_DEFAULT_NAME), *entrances)


class TensorServingInputReceiver(_ServingFields):
    """The same, for a model function whose features are one tensor."""

    def __new__(
        cls,
        features: Received,
        receiver_tensors: Received,
        receiver_tensors_alternatives: dict[str, Received] | None = None,
    ) -> TensorServingInputReceiver:
        if not isinstance(features, Tensor | SparseTensor):
            raise ValueError(f"features must be one tensor, not {features!r}; ServingInputReceiver takes a dict.")
        return super().__new__(cls, features, *_entrances(receiver_tensors, receiver_tensors_alternatives))


class SupervisedInputReceiver(_SupervisedFields):
    """Features and labels, for exporting a graph that trains or evaluates."""

    def __new__(cls, features: Received, labels: Received, receiver_tensors: Received) -> SupervisedInputReceiver:
        _as_dict(features, SINGLE_FEATURE_DEFAULT_NAME)
        _as_dict(labels, SINGLE_LABEL_DEFAULT_NAME)
        return super().__new__(cls, features, labels, _as_dict(receiver_tensors, SINGLE_RECEIVER_DEFAULT_NAME))


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """For a model that is served serialized Examples."""

    def receive() -> ServingInputReceiver:
        examples = tf.placeholder(tf.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(tf.parse_example(examples, feature_spec), {"examples": examples})

    return receive


def _placeholders_like(tensors: Any, batch_size: int | None) -> Any:
    if isinstance(tensors, dict):
        return {key: _placeholders_like(tensor, batch_size) for key, tensor in tensors.items()}
    shape = tf.TensorShape([batch_size]).concatenate(tensors.shape[1:])
    return tf.placeholder(tensors.dtype, shape, tensors.op.name if hasattr(tensors, "op") else None)


def build_raw_serving_input_receiver_fn(
    features: dict[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """For a model that is fed tensors of the types and shapes of `features`."""

    def receive() -> ServingInputReceiver:
        fed = _placeholders_like(features, default_batch_size)
        return ServingInputReceiver(fed, fed)

    return receive


def build_raw_supervised_input_receiver_fn(
    features: Received, labels: Received, default_batch_size: int | None = None
) -> Callable[[], SupervisedInputReceiver]:
    """For a graph that is fed both features and labels."""
    if both := _as_dict(features, SINGLE_RECEIVER_DEFAULT_NAME).keys() & _as_dict(labels, SINGLE_LABEL_DEFAULT_NAME):
        raise ValueError(f"Features and labels need different names, but share {sorted(both)}.")

    def receive() -> SupervisedInputReceiver:
        x, y = _placeholders_like(features, default_batch_size), _placeholders_like(labels, default_batch_size)
        fed = _as_dict(x, SINGLE_RECEIVER_DEFAULT_NAME) | _as_dict(y, SINGLE_LABEL_DEFAULT_NAME)
        return SupervisedInputReceiver(x, y, fed)

    return receive


def build_supervised_input_receiver_fn_from_input_fn(
    input_fn: InputFn, **input_fn_args: Any
) -> Callable[[], SupervisedInputReceiver]:
    """The same, with the types and shapes that an input function gives."""
    with tf.Graph().as_default():
        features, labels, _ = parse_input_fn_result(input_fn(**input_fn_args))
    return build_raw_supervised_input_receiver_fn(features, labels)
