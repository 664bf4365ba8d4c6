"""Layers that treat each value alike: activations, masking and a penalty on activity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras import regularizers
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import ShapeKeeping
from stillflow.api.public import tf
from stillflow.core.kinds import Identifier, Nest, ShapeLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


class _Elementwise(ShapeKeeping):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True


def _rounded(number: float) -> float:
    """The nearest value in `floatx`, which is what a config records."""
    return float(K.cast_to_floatx(number))


class Activation(_Elementwise):
    """Applies a function, which may be given by name."""

    _config = ("activation",)
    activation: Any

    def __init__(self, activation: Identifier | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._keep(locals())

    def call(self, inputs: Tensor) -> Tensor:
        """The function's result."""
        return self.activation(inputs)


class LeakyReLU(_Elementwise):
    """A rectifier with the slope `alpha` below zero."""

    _config = ("alpha",)

    def __init__(self, alpha: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = _rounded(alpha)

    def call(self, inputs: Tensor) -> Tensor:
        """Rectifies."""
        return K.relu(inputs, alpha=self.alpha)


class PReLU(_Elementwise):
    """A rectifier that learns its slopes below zero: one for each element, but for the `shared_axes`."""

    _config = ("alpha_initializer", "alpha_regularizer", "alpha_constraint", "shared_axes")

    def __init__(
        self,
        alpha_initializer: Identifier = "zeros",
        alpha_regularizer: Identifier | None = None,
        alpha_constraint: Identifier | None = None,
        shared_axes: int | Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._keep(locals())
        self.shared_axes = [shared_axes] if isinstance(shared_axes, int) else shared_axes and list(shared_axes)

    def build(self, input_shape: ShapeLike) -> None:
        """Makes the slopes."""
        extents = TensorShape(input_shape).as_list()
        shared = {axis % len(extents) for axis in self.shared_axes or ()}
        own = {axis: extent for axis, extent in enumerate(extents) if axis and axis not in shared}
        if None in own.values():
            raise ValueError(f"PReLU needs to know each extent of {input_shape} that is not in shared_axes.")
        self.alpha = self._add_configured_weight("alpha", [own.get(axis, 1) for axis in range(1, len(extents))])
        self.input_spec = InputSpec(ndim=len(extents), axes=own)
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        """Rectifies."""
        return K.relu(inputs) + -self.alpha * K.relu(-inputs)


class ELU(_Elementwise):
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""

    _config = ("alpha",)

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = _rounded(alpha)

    def call(self, inputs: Tensor) -> Tensor:
        """Applies the unit."""
        return K.elu(inputs, self.alpha)


class ThresholdedReLU(_Elementwise):
    """`x` above `theta`, and zero elsewhere."""

    _config = ("theta",)

    def __init__(self, theta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.theta = _rounded(theta)

    def call(self, inputs: Tensor) -> Tensor:
        """Rectifies."""
        return inputs * tf.cast(tf.greater(inputs, self.theta), inputs.dtype)


class Softmax(_Elementwise):
    """Turns scores into probabilities along an axis."""

    _config = ("axis",)

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Tensor) -> Tensor:
        """The probabilities."""
        return K.softmax(inputs, self.axis)


class ReLU(ShapeKeeping):
    """`x` from `threshold` up to `max_value`, with `negative_slope` below. As in TensorFlow 1.15, it drops a mask."""

    _config = ("max_value", "negative_slope", "threshold")

    def __init__(
        self, max_value: float | None = None, negative_slope: float = 0, threshold: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        for name, value in (("max_value", max_value), ("negative_slope", negative_slope)):
            if value is not None and value < 0:
                raise ValueError(f"The {name} of a ReLU cannot be negative, as {value} is.")
        self.max_value = None if max_value is None else _rounded(max_value)
        self.negative_slope, self.threshold = _rounded(negative_slope), _rounded(threshold)

    def call(self, inputs: Tensor) -> Tensor:
        """Rectifies."""
        return K.relu(inputs, self.negative_slope, self.max_value, self.threshold)


class ActivityRegularization(_Elementwise):
    """Passes its input on, and adds a penalty on it."""

    _config = ("l1", "l2")

    def __init__(self, l1: float = 0.0, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(activity_regularizer=regularizers.L1L2(l1, l2), **kwargs)
        self.l1, self.l2 = l1, l2


class Masking(_Elementwise):
    """Masks, and zeroes, the steps whose features all equal `mask_value`."""

    _config = ("mask_value",)
    _compute_output_and_mask_jointly = True

    def __init__(self, mask_value: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_value = mask_value

    def _has_data(self, inputs: Tensor, keepdims: bool) -> Tensor:
        return K.any(tf.not_equal(inputs, self.mask_value), -1, keepdims)

    def compute_mask(self, inputs: Tensor, mask: Nest = None) -> Tensor:
        """The steps to keep."""
        return self._has_data(inputs, keepdims=False)

    def call(self, inputs: Tensor) -> Tensor:
        """The inputs with masked steps set to zero."""
        kept = self._has_data(inputs, keepdims=True)
        outputs = inputs * tf.cast(kept, inputs.dtype)
        outputs._keras_mask = tf.squeeze(kept, -1)
        return outputs
