"""Bijectors with weights to learn: the layers of normalizing flows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.nn.activations import relu
from stillflow.api.public import tf
from stillflow.contrib.probability.bijectors.base import Bijector
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor

ShiftAndLogScale = Callable[..., tuple[Any, Any]]


def _depth(x: Tensor) -> int:
    depth = x.shape.with_rank_at_least(1)[-1].value
    if depth is None:
        raise NotImplementedError(f"The last axis must have a known size, unlike in {x.shape}; use set_shape.")
    return depth


def _moved(x: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    x = x if log_scale is None else x * tf.exp(log_scale)
    return x if shift is None else x + shift


def _moved_back(y: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    y = y if shift is None else y - shift
    return y if log_scale is None else y * tf.exp(-log_scale)


def _log_volume(like: Tensor, log_scale: Tensor | None) -> Tensor:
    return tf.zeros([], like.dtype.base_dtype) if log_scale is None else tf.reduce_sum(log_scale, -1)


class MaskedAutoregressiveFlow(Bijector):
    """`y = x * exp(log_scale) + shift`, where `shift_and_log_scale_fn(y)` looks only at each element's predecessors.

    The inverse takes one call of that function, and `forward` one for each element.
    """

    def __init__(
        self,
        shift_and_log_scale_fn: ShiftAndLogScale,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        unroll_loop: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(None, is_constant_jacobian, validate_args, None, 1, name=name or "masked_autoregressive_flow")
        self._shift_and_log_scale_fn, self._unroll_loop = shift_and_log_scale_fn, unroll_loop

    def _forward(self, x: Tensor) -> Tensor:
        def refined(y: Tensor) -> Tensor:
            return _moved(x, *self._shift_and_log_scale_fn(y))

        # The first round is outside the loop, so that the function's variables are too.
        y = refined(tf.zeros_like(x))
        if self._unroll_loop:
            for _ in range(_depth(x) - 1):
                y = refined(y)
            return y
        size = tf.shape(x)[-1]
        return tf.while_loop(lambda done, y: done < size, lambda done, y: (done + 1, refined(y)), (1, y))[1]

    def _inverse(self, y: Tensor) -> Tensor:
        return _moved_back(y, *self._shift_and_log_scale_fn(y))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -_log_volume(y, self._shift_and_log_scale_fn(y)[1])


class RealNVP(Bijector):
    """Keeps the first `num_masked` elements, and moves the rest by `shift_and_log_scale_fn(kept, size_of_the_rest)`."""

    def __init__(
        self,
        num_masked: int,
        shift_and_log_scale_fn: ShiftAndLogScale,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        if num_masked <= 0:
            raise ValueError(f"num_masked must be positive, not {num_masked}.")
        super().__init__(None, is_constant_jacobian, validate_args, None, 1, name=name or "real_nvp")
        self._num_masked, self._shift_and_log_scale_fn = num_masked, shift_and_log_scale_fn
        self._input_depth: int | None = None

    def _terms(self, x: Tensor) -> tuple[Any, Any]:
        self._input_depth = depth = self._input_depth or _depth(x)
        if self._num_masked >= depth:
            raise ValueError(f"num_masked is {self._num_masked}, which leaves none of {depth} elements to change.")
        return self._shift_and_log_scale_fn(x[..., : self._num_masked], depth - self._num_masked)

    def _coupled(self, x: Tensor, move: Callable[..., Tensor]) -> Tensor:
        return tf.concat([x[..., : self._num_masked], move(x[..., self._num_masked :], *self._terms(x))], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return self._coupled(x, _moved)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._coupled(y, _moved_back)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return _log_volume(x, self._terms(x)[1])

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_det_jacobian(y)


class BatchNormalization(Bijector):
    """Its inverse is a batch normalization layer, and `forward` undoes that by the moving statistics."""

    def __init__(
        self,
        batchnorm_layer: Any = None,
        training: bool = True,
        validate_args: bool = False,
        name: str = "batch_normalization",
    ) -> None:
        layer = batchnorm_layer or tf.layers.BatchNormalization(gamma_constraint=lambda x: relu(x) + 1e-6)
        if not isinstance(layer, tf.layers.BatchNormalization) or layer.renorm or layer.virtual_batch_size:
            raise ValueError(
                "batchnorm_layer must be a tf.layers.BatchNormalization without renorm or virtual batches."
            )
        self.batchnorm, self._training = layer, training
        super().__init__(validate_args=validate_args, forward_min_event_ndims=np.size(layer.axis), name=name)

    def _built_for(self, x: Tensor) -> Any:
        if not self.batchnorm.built:
            self.batchnorm.build(x.shape)
        return self.batchnorm

    def _forward(self, x: Tensor) -> Tensor:
        layer = self._built_for(x)
        shape = [x.shape[axis].value if axis in layer.axis else 1 for axis in range(len(x.shape))]
        centred = x if layer.beta is None else x - tf.reshape(layer.beta, shape)
        standard = centred if layer.gamma is None else centred / tf.reshape(layer.gamma, shape)
        spread = tf.sqrt(layer.moving_variance + layer.epsilon)
        return standard * tf.reshape(spread, shape) + tf.reshape(layer.moving_mean, shape)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.batchnorm.apply(y, training=self._training)

    def _log_shrinking(self, variance: Tensor) -> Tensor:
        gamma = self.batchnorm.gamma
        gain = 0.0 if gamma is None else tf.reduce_sum(tf.log(gamma))
        return gain - tf.reduce_sum(tf.log(variance + self.batchnorm.epsilon)) / 2

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -self._log_shrinking(self._built_for(x).moving_variance)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        layer = self._built_for(y)
        others = [axis for axis in range(len(y.shape)) if axis not in layer.axis]
        return self._log_shrinking(tf.nn.moments(y, others)[1] if self._training else layer.moving_variance)


def masked_dense(
    inputs: Tensor,
    units: int,
    num_blocks: int | None = None,
    exclusive: bool = False,
    kernel_initializer: Callable[..., Tensor] | None = None,
    reuse: bool | None = None,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """A dense layer where each block of outputs sees the earlier blocks of inputs, and unless `exclusive` its own."""
    if not num_blocks:
        raise TypeError("Give num_blocks, the size of the event.")
    depth, initializer = _depth(inputs), kernel_initializer or tf.glorot_normal_initializer()
    mask = np.zeros((depth, units), inputs.dtype.as_numpy_dtype)
    rows, columns = depth // num_blocks, units // num_blocks
    for block in range(num_blocks):
        mask[block * rows : (block + 1) * rows, (block + exclusive) * columns :] = 1
    kwargs["kernel_constraint"] = lambda kernel: mask * kernel
    kwargs["kernel_initializer"] = lambda shape, dtype=None, partition_info=None: (
        mask * initializer(shape, dtype, partition_info)
    )
    with tf.name_scope(name, "masked_dense", [inputs]):
        return tf.layers.dense(inputs, units, *args, name=name, reuse=reuse, **kwargs)


def masked_autoregressive_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Callable[..., Tensor] | None = relu,
    log_scale_min_clip: TensorLike = -5.0,
    log_scale_max_clip: TensorLike = 3.0,
    log_scale_clip_gradient: bool = False,
    name: str | None = None,
    **kwargs: Any,
) -> ShiftAndLogScale:
    """A network of `masked_dense` layers for `MaskedAutoregressiveFlow`. Further keywords go to each layer."""

    def network(x: Tensor) -> tuple[Tensor, Tensor | None]:
        depth, hidden = _depth(x), x[None] if x.shape.rank == 1 else x
        for index, units in enumerate(hidden_layers):
            hidden = masked_dense(hidden, units, depth, index == 0, activation=activation, **kwargs)
        outputs = masked_dense(hidden, depth if shift_only else 2 * depth, depth, **kwargs)
        outputs = outputs[0] if x.shape.rank == 1 else outputs
        if shift_only:
            return outputs, None
        shift, free = outputs[..., ::2], outputs[..., 1::2]
        clipped = tf.clip_by_value(free, log_scale_min_clip, log_scale_max_clip)
        return shift, clipped if log_scale_clip_gradient else free + tf.stop_gradient(clipped - free)

    name = name or "masked_autoregressive_default_template"
    with tf.name_scope(name):
        return tf.make_template(name, network)


def real_nvp_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Callable[..., Tensor] | None = relu,
    name: str | None = None,
    **kwargs: Any,
) -> ShiftAndLogScale:
    """A network of dense layers for `RealNVP`. Further keywords go to each layer."""

    def network(x: Tensor, output_units: int) -> tuple[Tensor, Tensor | None]:
        for units in hidden_layers:
            x = tf.layers.dense(x, units, activation, **kwargs)
        x = tf.layers.dense(x, output_units if shift_only else 2 * output_units, **kwargs)
        return (x, None) if shift_only else (x[..., :output_units], x[..., output_units:])

    # As in 1.15, whose checkpoints it must match, `name` does not reach the variables.
    with tf.name_scope(name, "real_nvp_default_template"):
        return tf.make_template("real_nvp_default_template", network)
