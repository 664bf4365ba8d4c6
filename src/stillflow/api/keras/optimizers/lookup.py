"""Optimizers by name and from their configs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras.optimizers import rules
from stillflow.api.keras.optimizers.shared import KerasOptimizer
from stillflow.api.keras.serialization import deserialize_keras_object, serialize_keras_object
from stillflow.api.train.optimizer import Optimizer
from stillflow.core.kinds import Identifier

_NAMES = ("Adadelta", "Adagrad", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD")
BUILT_IN = {name.lower(): getattr(rules, name) for name in _NAMES}


def serialize(optimizer: KerasOptimizer) -> Any:
    """An optimizer's class name and config."""
    return serialize_keras_object(optimizer)


def deserialize(config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> KerasOptimizer:
    """The optimizer that `serialize` described. As in TensorFlow, `config` is brought up to date in place."""
    if (folded := config["class_name"].lower()) in BUILT_IN:
        config["class_name"] = folded
    return deserialize_keras_object(config, BUILT_IN, custom_objects, "optimizer")


def get(identifier: Identifier | None) -> KerasOptimizer:
    """An optimizer, given itself, its name, its config, or one of `tf.train`."""
    if isinstance(identifier, KerasOptimizer):
        return identifier
    if isinstance(identifier, Optimizer):
        from stillflow.api.keras.optimizers.first_generation import TFOptimizer

        return TFOptimizer(identifier)
    if isinstance(identifier, str | dict):
        return deserialize({"class_name": identifier, "config": {}} if isinstance(identifier, str) else identifier)
    raise ValueError(
        f"Could not interpret {identifier!r} as an optimizer. Pass a name, or an instance from tf.keras.optimizers "
        "or tf.train; one from standalone Keras does not fit tf.keras."
    )
