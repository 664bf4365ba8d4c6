"""Normalization of each sample by its own statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras.engine.layer import ShapeKeeping
from stillflow.api.keras.layers.batch_normalization import PENALTIES, SCALE_AND_OFFSET, aligned_with, checked_axes
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class LayerNormalization(ShapeKeeping):
    """Gives the values along `axis` a mean of 0 and a variance of 1, then scales and shifts them."""

    _config = ("axis", "epsilon", "center", "scale", *SCALE_AND_OFFSET, *PENALTIES)

    def __init__(
        self,
        axis: int | Sequence[int] = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Identifier = "zeros",
        gamma_initializer: Identifier = "ones",
        beta_regularizer: Identifier | None = None,
        gamma_regularizer: Identifier | None = None,
        beta_constraint: Identifier | None = None,
        gamma_constraint: Identifier | None = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable=trainable, name=name, **kwargs)
        if not isinstance(axis, int | list | tuple):
            raise ValueError(f"axis must be an integer or a list, not {axis!r}.")
        self._keep(locals())
        self.axis: Any = axis
        self.epsilon, self.center, self.scale = epsilon, center, scale
        self.supports_masking = True

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the scale and the offset."""
        extents = checked_axes(self.axis, TensorShape(input_shape))
        self.axis, shape = list(extents), list(extents.values())
        self.gamma = self._add_configured_weight("gamma", shape) if self.scale else None
        self.beta = self._add_configured_weight("beta", shape) if self.center else None
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        """Normalizes each sample."""
        mean, variance = tf.nn.moments(inputs, self.axis, keep_dims=True)
        scale, offset = (aligned_with(inputs, self.axis, each) for each in (self.gamma, self.beta))
        outputs = tf.nn.batch_normalization(inputs, mean, variance, offset, scale, self.epsilon)
        outputs.set_shape(inputs.shape)
        return outputs
