"""Dense, dropout and flatten layers."""

from __future__ import annotations

import math
from typing import Any

from stillflow.api.flow import conditionals
from stillflow.api.layers import arguments, by_name
from stillflow.api.layers.base import Layer
from stillflow.api.layers.functional import function_of
from stillflow.api.layers.input_spec import InputSpec
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.dtypes import as_dtype
from stillflow.core.shapes import TensorShape
from stillflow.ops import raw

ZEROS = tf.zeros_initializer()


class Weighted(Layer):
    """A layer that ends with a bias and an activation, and keeps three settings for each of its weights."""

    activation: Any
    use_bias: Any

    def _keep(self, given: dict[str, Any]) -> None:
        """Takes `locals()` of a constructor."""
        for key, value in given.items():
            if key == "use_bias" or key.endswith(("_initializer", "_regularizer", "_constraint")):
                setattr(self, key, value)
        self.activation = by_name.activation(given["activation"])

    def _weight(self, name: str, shape: Any) -> Any:
        role = name.partition("_")[0]
        settings = {kind: getattr(self, f"{role}_{kind}") for kind in ("initializer", "regularizer", "constraint")}
        return self.add_weight(name, shape, trainable=True, **settings)

    def _add_bias(self, size: int) -> None:
        self.bias = self._weight("bias", [size]) if self.use_bias else None
        self.built = True

    def _activate(self, outputs: Any) -> Any:
        return outputs if self.activation is None else self.activation(outputs)


class Dense(Weighted):
    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self._keep(locals())
        self.units = int(units)
        self.input_spec = InputSpec(min_ndim=2)

    def _depth(self, input_shape: Any) -> int:
        depth = TensorShape(input_shape).with_rank_at_least(2)[-1].value
        if depth is None:
            raise ValueError(
                f"The last dimension of the inputs to `Dense` should be defined, but their shape is {input_shape}. "
                "Fix it with set_shape or tf.reshape."
            )
        return depth

    def build(self, input_shape: Any) -> None:
        dtype = as_dtype(self.dtype or "float32")
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(f"A dense layer needs floating-point inputs, not {dtype.name}; convert them with tf.cast.")
        depth = self._depth(input_shape)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: depth})
        self.kernel = self._weight("kernel", [depth, self.units])
        self._add_bias(self.units)

    def call(self, inputs: Any) -> Any:
        rank = len(inputs.shape)
        if rank > 2:
            outputs = tf.tensordot(inputs, self.kernel, [[rank - 1], [0]])
            outputs.set_shape(self.compute_output_shape(inputs.shape))
        else:
            multiply = tf.sparse_tensor_dense_matmul if isinstance(inputs, SparseTensor) else raw.MatMul
            outputs = multiply(tf.cast(inputs, self.dtype), self.kernel)
        return self._activate(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        self._depth(input_shape)
        return TensorShape(input_shape)[:-1].concatenate([self.units])


class Dropout(Layer):
    def __init__(
        self, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, name: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def _dropped(self, inputs: Any) -> Any:
        noise_shape = self.noise_shape
        if noise_shape is not None and not tf.is_tensor(noise_shape):
            shape = tf.shape(inputs)
            noise_shape = tf.convert_to_tensor([shape[i] if n is None else n for i, n in enumerate(noise_shape)])
        return tf.nn.dropout(inputs, noise_shape=noise_shape, seed=self.seed, rate=self.rate)

    def call(self, inputs: Any, training: Any = False) -> Any:
        training = False if training is None else training
        return conditionals.smart_cond(training, lambda: self._dropped(inputs), lambda: tf.identity(inputs))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Any) -> Any:
        rank = len(inputs.shape)
        if self.data_format == "channels_first" and rank > 1:
            inputs = tf.transpose(inputs, [0, *range(2, rank), 1])
        outputs = tf.reshape(inputs, (inputs.shape[0].value or tf.shape(inputs)[0], -1))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return outputs

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        batch, *rest = TensorShape(input_shape).as_list()
        return TensorShape([batch, math.prod(rest) if all(rest) else None])


dense = function_of(Dense, "dense")


def dropout(
    inputs: Any, rate: Any = 0.5, noise_shape: Any = None, seed: Any = None, training: Any = False, name: Any = None
) -> Any:
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format, name=name)(inputs)
