"""What both generations of Keras's optimizers do alike: clip gradients, and hand over their state."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.api.variables.variable import Variable
from stillflow.core import nest
from stillflow.core.kinds import Symbolic
from stillflow.core.tensor import Tensor

CLIPPING = ("clipnorm", "clipvalue")


class KerasOptimizer:
    """The common base of `keras.optimizers.Optimizer` and the older `python.keras.optimizers.Optimizer`."""

    clipnorm: float
    clipvalue: float
    weights: Any

    def _take_options(self, options: Mapping[str, Any], allowed: Collection[str]) -> None:
        for name, value in options.items():
            if name not in allowed:
                raise TypeError(f"{type(self).__name__} has no argument {name!r}.")
            if isinstance(value, int | float) and value < 0:
                raise ValueError(f"{name} cannot be negative, but is {value}.")
            if name in CLIPPING and value is not None:
                setattr(self, name, value)

    def _clipped(self, grads: Sequence[Any]) -> list[Any]:
        def clip(grad: Any) -> Any:
            if hasattr(self, "clipnorm"):
                grad = tf.clip_by_norm(grad, self.clipnorm)
            return tf.clip_by_value(grad, -self.clipvalue, self.clipvalue) if hasattr(self, "clipvalue") else grad

        return [None if each is None else clip(each) for each in grads]

    def get_gradients(self, loss: Tensor, params: Sequence[Symbolic]) -> list[Any]:
        """The gradient for each of `params`, clipped as this optimizer was told to."""
        variables = nest.flatten(params)
        grads = tf.gradients(loss, variables)
        if unreached := [each.name for each, grad in zip(variables, grads) if grad is None]:
            raise ValueError(
                f"The loss has no gradient for {unreached}. It does not depend on them, or only through ops without "
                "a gradient, such as argmax, round or a comparison. Use them, or make them untrainable."
            )
        return self._clipped(grads)

    def get_updates(self, loss: Tensor, params: Sequence[Variable]) -> list[Any]:
        """The ops of one training step."""
        raise NotImplementedError(f"{type(self).__name__} needs a method get_updates(loss, params).")

    def get_weights(self) -> list[np.ndarray]:
        """The values of the optimizer's own variables."""
        return K.batch_get_value(self.weights)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Sets the optimizer's own variables, which exist once it has built a step."""
        wanted, given = [K.int_shape(each) for each in self.weights], [np.shape(each) for each in weights]
        if wanted != given:
            raise ValueError(f"This optimizer has {len(wanted)} weights of shapes {wanted}, but was given {given}.")
        K.batch_set_value(zip(self.weights, weights))

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal optimizer."""
        return {name: getattr(self, name) for name in CLIPPING if hasattr(self, name)}
