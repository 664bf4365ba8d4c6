"""Losses by name and from their configs."""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from stillflow.api.keras.losses import classes, functions
from stillflow.api.keras.serialization import deserialize_keras_object, serialize_keras_object
from stillflow.core.kinds import Identifier


def defined_in(*modules: ModuleType) -> dict[str, Any]:
    """The public functions and classes of these modules, without what they import: all that a file may name."""
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def serialize(loss: Any) -> Any:
    """A function's name, or an object's class name and config."""
    return serialize_keras_object(loss)


def deserialize(name: str | Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The loss that `serialize` described."""
    return deserialize_keras_object(name, defined_in(functions, classes), custom_objects, "loss function")


def get(identifier: Identifier | None) -> Any:
    """A loss, given itself, its name or its config. None stays None."""
    if isinstance(identifier, str | dict):
        return deserialize(identifier)
    if identifier is None or callable(identifier):
        return identifier
    raise ValueError(f"A loss is a function, a Loss, a name or a config, not {identifier!r}.")


def is_categorical_crossentropy(loss: object) -> bool:
    """Whether this loss, in any of its forms, wants one-hot targets."""
    inner = getattr(loss, "fn", loss)
    return getattr(inner, "__name__", inner) == "categorical_crossentropy"
