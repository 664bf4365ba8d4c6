"""Layers and models by the names of their classes, as configs give them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.serialization import Config, deserialize_keras_object, serialize_keras_class_and_config
from stillflow.api.public import tf

_RENAMED = {"BatchNormalizationV1": "BatchNormalization", "BatchNormalizationV2": "BatchNormalization"}


class _BuiltIn(Mapping[str, type[Layer]]):
    """Finds a class in the public API, so that only the layers which a model uses are loaded."""

    def _homes(self) -> Iterator[Any]:
        yield tf.keras.layers
        yield tf.keras
        yield tf.keras.experimental
        yield tf.python.keras.engine.base_layer
        yield tf.python.keras.engine.network
        yield tf.python.keras.layers.serialization

    def __getitem__(self, name: str) -> type[Layer]:
        for home in self._homes() if name.isidentifier() and name[0].isupper() else ():
            found = getattr(home, _RENAMED.get(name, name), None)
            if isinstance(found, type) and issubclass(found, Layer):
                return found
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in dir(tf.keras.layers) if name[0].isupper())

    def __len__(self) -> int:
        return len(set(iter(self)))


BUILT_IN = _BuiltIn()


def serialize(layer: Layer) -> Config:
    """The layer's class and config."""
    return serialize_keras_class_and_config(type(layer).__name__, layer.get_config())


def deserialize(config: Config, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """Undoes `serialize`, with new weights."""
    return deserialize_keras_object(config, BUILT_IN, custom_objects, "layer")
