"""The base of the layers that only a file makes."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class Stored(Layer):
    """A layer that only a file makes. `_defaults` lists its settings, and `given` holds them."""

    _defaults: ClassVar[Config] = {}

    def __init__(self, **config: Any) -> None:
        common = {key: config.pop(key) for key in ("name", "trainable", "dtype", "batch_input_shape") if key in config}
        super().__init__(**common)
        if self._defaults and (unknown := sorted(config.keys() - self._defaults.keys())):
            raise TypeError(f"{type(self).__name__} has no argument called {unknown[0]!r}.")
        self._settings = self._no_dependency(config)
        self.given = SimpleNamespace(**self._defaults | config)

    def get_config(self) -> Config:
        return super().get_config() | self._settings  # type: ignore[operator]

    def _floats(self, x: Tensor) -> Tensor:
        return tf.cast(x, self.dtype if tf.as_dtype(self.dtype).is_floating else K.floatx())

    def _weight(self, name: str, shape: Sequence[int], role: str, **options: Any) -> Any:
        kinds = ("initializer", "regularizer", "constraint")
        return self.add_weight(
            name, shape, **{kind: getattr(self.given, f"{role}_{kind}") for kind in kinds}, **options
        )


def weight_settings(**initializers: str) -> Config:
    """The settings of weights with these roles and default initializers."""
    others = {f"{role}_{kind}": None for role in initializers for kind in ("regularizer", "constraint")}
    return others | {f"{role}_initializer": name for role, name in initializers.items()}
