"""The batch normalization layer, with its fused, renormalizing and virtual-batch forms."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from stillflow.api.flow.conditionals import smart_cond, smart_constant_value
from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.input_spec import InputSpec
from stillflow.api.keras.engine.layer import ShapeKeeping
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.core.kinds import BoolLike, FloatLike, Identifier, Ints, Nest
from stillflow.core.shapes import TensorShape

SCALE_AND_OFFSET = ("beta_initializer", "gamma_initializer")
PENALTIES = ("beta_regularizer", "gamma_regularizer", "beta_constraint", "gamma_constraint")


def checked_axes(axis: Any, shape: TensorShape) -> dict[int, int]:
    """The extent of each axis to normalize, by its position from the front."""
    rank = shape.ndims
    if not rank:
        raise ValueError(f"The input has an undefined rank, or no axes ({shape}); give it some with set_shape.")
    axes = [each + rank * (each < 0) for each in ([axis] if isinstance(axis, int) else axis)]
    if len(set(axes) & set(range(rank))) != len(axes):
        raise ValueError(f"Invalid axis {axis}: each must occur once, and exist in the shape {shape}.")
    extents = {each: shape[each].value for each in axes}
    if None in extents.values():
        raise ValueError(f"Input has undefined `axis` dimension: its shape is {shape}, and axis is {axes}.")
    return extents


def aligned_with(inputs: Any, axes: list[int], value: Any) -> Any:
    """Reshapes a parameter or a statistic of these axes, if need be, so that it broadcasts over the inputs."""
    rank = len(inputs.shape)
    if value is None or len(value.shape) == rank or axes == [rank - 1]:
        return value
    return tf.reshape(value, [inputs.shape[axis].value if axis in axes else 1 for axis in range(rank)])


def may_train(training: Any) -> bool:
    """Whether `training` is true, or not known until the graph runs."""
    known = smart_constant_value(training)
    return known is None or bool(known)


def fused_moments(training: Any, inputs: Any, gamma: Any, beta: Any, mean: Any, variance: Any, **options: Any) -> Any:
    """The normalized inputs, with the batch's mean and variance in training."""
    return smart_cond(
        training,
        lambda: tf.nn.fused_batch_norm(inputs, gamma, beta, **options),
        lambda: tf.nn.fused_batch_norm(inputs, gamma, beta, mean, variance, is_training=False, **options),
    )


def _move_average(variable: Any, value: Any, momentum: Any) -> Any:
    with tf.name_scope("AssignMovingAvg") as scope, tf.colocate_with(variable):
        decay = tf.cast(tf.convert_to_tensor(1.0 - momentum, name="decay"), variable.dtype.base_dtype)
        return tf.assign_sub(variable, (variable - tf.cast(value, variable.dtype)) * decay, name=scope)


def _chain(scale: Any, offset: Any, then_scale: Any, then_offset: Any) -> tuple[Any, Any]:
    """One affine map that does what two do in turn."""
    if then_scale is not None:
        scale, offset = scale * then_scale, offset * then_scale
    return scale, offset if then_offset is None else offset + then_offset


def _neutral_in_inference(training: Any, scale: Any, offset: Any) -> tuple[Any, Any]:
    return (
        smart_cond(training, lambda: scale, lambda: tf.ones_like(scale)),
        smart_cond(training, lambda: offset, lambda: tf.zeros_like(offset)),
    )


class BatchNormalization(ShapeKeeping):
    """Normalizes by the batch's mean and variance in training, and otherwise by their moving averages."""

    _config = (
        *("axis", "momentum", "epsilon", "center", "scale", *SCALE_AND_OFFSET),
        *("moving_mean_initializer", "moving_variance_initializer", *PENALTIES),
    )
    moving_mean_initializer: Any
    moving_variance_initializer: Any

    def __init__(
        self,
        axis: Ints = -1,
        momentum: FloatLike = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Identifier = "zeros",
        gamma_initializer: Identifier = "ones",
        moving_mean_initializer: Identifier = "zeros",
        moving_variance_initializer: Identifier = "ones",
        beta_regularizer: Identifier | None = None,
        gamma_regularizer: Identifier | None = None,
        beta_constraint: Identifier | None = None,
        gamma_constraint: Identifier | None = None,
        renorm: bool = False,
        renorm_clipping: dict[str, Any] | None = None,
        renorm_momentum: FloatLike = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Callable[[Any], Any] | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable=trainable, name=name, **kwargs)
        self._keep(locals())
        self.supports_masking = True
        if not isinstance(axis, int | list | tuple):
            raise TypeError(f"axis must be an integer or a list, not {axis!r}.")
        if renorm and set(renorm_clipping or ()) - {"rmin", "rmax", "dmax"}:
            raise ValueError(f"renorm_clipping takes the keys rmin, rmax and dmax, not {renorm_clipping}.")
        self.axis: Any = axis
        self.momentum, self.epsilon, self.center, self.scale = momentum, epsilon, center, scale
        self.renorm, self.renorm_clipping, self.renorm_momentum = renorm, renorm_clipping or {}, renorm_momentum
        self.fused = fused is None or fused
        self.virtual_batch_size, self.adjustment = virtual_batch_size, adjustment

    def _settle_axes(self, input_shape: TensorShape) -> list[int]:
        """Checks the axes against the inputs, and gives the parameters' shape."""
        rank, virtual = input_shape.ndims or 0, self.virtual_batch_size
        extents = checked_axes(self.axis, input_shape)
        axes = list(extents)
        if virtual is not None and (virtual <= 0 or 0 in axes or self.adjustment):
            raise ValueError("virtual_batch_size must be positive, and goes with neither axis 0 nor an adjustment.")
        self.input_spec = InputSpec(ndim=rank, axes=extents)
        plain = not (self.renorm or virtual or self.adjustment)
        self.fused = bool(self.fused and plain and rank == 4 and axes in ([1], [3]))
        self.axis = [axis + 1 for axis in axes] if virtual else axes
        if len(axes) == 1 and not virtual:
            return list(extents.values())
        return [1] * bool(virtual) + [extents.get(axis, 1) for axis in range(rank)]

    def _unpartitioned(self) -> AbstractContextManager[None]:
        """Moving statistics are assigned as a whole, so no variable scope may split them."""
        return nullcontext()

    def build(self, input_shape: Nest) -> None:
        """Makes the scale, the offset and the moving statistics."""
        shape = self._settle_axes(TensorShape(input_shape))
        dtype = self._param_dtype = "float32" if self.dtype in (None, "float16", "bfloat16") else self.dtype

        def parameter(name: str, wanted: bool, neutral: float) -> tuple[Any, Any]:
            if not wanted:
                return None, tf.constant(neutral, dtype, shape) if self.fused else None
            weight = self._add_configured_weight(name, shape, dtype=dtype, experimental_autocast=False)
            return weight, weight

        def statistic(name: str, initializer: Any) -> Any:
            return self.add_weight(
                name,
                shape,
                dtype,
                initializer,
                synchronization=VariableSynchronization.ON_READ,
                aggregation=VariableAggregation.MEAN,
                experimental_autocast=False,
            )

        def initial_stddev(*args: Any, **kwargs: Any) -> Any:
            return tf.sqrt(self.moving_variance_initializer(*args, **kwargs))

        self.gamma, self._fused_gamma = parameter("gamma", self.scale, 1.0)
        self.beta, self._fused_beta = parameter("beta", self.center, 0.0)
        with self._unpartitioned():
            self.moving_mean = statistic("moving_mean", self.moving_mean_initializer)
            self.moving_variance = statistic("moving_variance", self.moving_variance_initializer)
            if self.renorm:
                self.moving_stddev = statistic("moving_stddev", initial_stddev)
                self.renorm_mean = statistic("renorm_mean", self.moving_mean_initializer)
                self.renorm_stddev = statistic("renorm_stddev", initial_stddev)
        self.built = True

    def call(self, inputs: Nest, training: BoolLike | None = None) -> Nest:
        """Normalizes, and in training adds the updates of the moving statistics."""
        training = K.learning_phase() if training is None else training
        if self.fused:
            return self._fused(inputs, training)
        if not self.virtual_batch_size:
            return self._composed(inputs, training)
        rest = inputs.shape.as_list()[1:]
        outputs = self._composed(tf.reshape(inputs, [self.virtual_batch_size, -1, *rest]), training)
        return tf.reshape(outputs, [-1, *rest])

    def _fused(self, inputs: Any, training: Any) -> Any:
        outputs, mean, variance = fused_moments(
            training,
            inputs,
            self._fused_gamma,
            self._fused_beta,
            self.moving_mean,
            self.moving_variance,
            epsilon=self.epsilon,
            data_format="NCHW" if self.axis == [1] else "NHWC",
        )
        if smart_constant_value(training) is None:
            momentum = tf.cond(training, lambda: self.momentum, lambda: 1.0)
        else:
            momentum = tf.convert_to_tensor(self.momentum)
        if may_train(training):
            self.add_update(_move_average(self.moving_mean, mean, momentum))
            self.add_update(_move_average(self.moving_variance, variance, momentum))
        return outputs

    def _composed(self, inputs: Any, training: Any) -> Any:
        rank = len(inputs.shape)
        # With virtual batches, axis 1 counts the batches, and each has its own statistics.
        reduced = [
            axis for axis in range(rank) if axis not in self.axis and not (axis == 1 and self.virtual_batch_size)
        ]

        def aligned(value: Any) -> Any:
            return aligned_with(inputs, self.axis, value)

        scale, offset = aligned(self.gamma), aligned(self.beta)
        mean, variance = self.moving_mean, self.moving_variance
        if may_train(training):
            if self.adjustment:
                adjustment = _neutral_in_inference(training, *self.adjustment(tf.shape(inputs)))
                scale, offset = _chain(*adjustment, scale, offset)
            mean, variance = new_mean, new_variance = self._moments(inputs, reduced, training)
            if self.virtual_batch_size:
                new_mean, new_variance = (tf.reduce_mean(each, 1, keepdims=True) for each in (mean, variance))
            if self.renorm:
                r, d, new_mean, new_variance = self._renormalize(new_mean, new_variance, training)
                r = aligned(tf.stop_gradient(r, name="renorm_r"))
                scale, offset = _chain(r, aligned(tf.stop_gradient(d, name="renorm_d")), scale, offset)
            self._track(new_mean, new_variance, training)
        mean, variance, offset, scale = (
            None if each is None else tf.cast(each, inputs.dtype) for each in (mean, variance, offset, scale)
        )
        outputs = tf.nn.batch_normalization(inputs, aligned(mean), aligned(variance), offset, scale, self.epsilon)
        outputs.set_shape(inputs.shape)
        return outputs

    def _moments(self, inputs: Any, axes: list[int], training: Any) -> tuple[Any, Any]:
        keep_dims = bool(self.virtual_batch_size) or len(self.axis) > 1
        mean, variance = tf.nn.moments(tf.cast(inputs, self._param_dtype), axes, keep_dims=keep_dims)
        return (
            smart_cond(training, lambda: mean, lambda: tf.convert_to_tensor(self.moving_mean)),
            smart_cond(training, lambda: variance, lambda: tf.convert_to_tensor(self.moving_variance)),
        )

    def _track(self, mean: Any, variance: Any, training: Any) -> None:
        def update_variance() -> Any:
            if not self.renorm:
                return _move_average(self.moving_variance, variance, self.momentum)
            stddev = _move_average(self.moving_stddev, tf.sqrt(variance + self.epsilon), self.momentum)
            squared = tf.nn.relu(stddev * stddev - self.epsilon)
            with tf.name_scope("AssignNewValue") as scope, tf.colocate_with(self.moving_variance):
                return tf.assign(self.moving_variance, squared, name=scope)

        def update_mean() -> Any:
            return _move_average(self.moving_mean, mean, self.momentum)

        self.add_update(smart_cond(training, update_mean, lambda: self.moving_mean))
        self.add_update(smart_cond(training, update_variance, lambda: self.moving_variance))

    def _renormalize(self, mean: Any, variance: Any, training: Any) -> tuple[Any, ...]:
        """The corrections r and d of Ioffe (2017), and the moments once the running ones have taken them in."""
        stddev = tf.sqrt(variance + self.epsilon)
        running_stddev = tf.maximum(self.renorm_stddev, tf.sqrt(self.epsilon))
        r, d = stddev / running_stddev, (mean - self.renorm_mean) / running_stddev
        # The corrections use the running moments from before this batch.
        with tf.control_dependencies([r, d]):
            mean, stddev = tf.identity(mean), tf.identity(stddev)
        rmin, rmax, dmax = map(self.renorm_clipping.get, ("rmin", "rmax", "dmax"))
        r = r if rmin is None else tf.maximum(r, rmin)
        r = r if rmax is None else tf.minimum(r, rmax)
        d = d if dmax is None else tf.minimum(tf.maximum(d, -dmax), dmax)
        r, d = _neutral_in_inference(training, r, d)

        def update(variable: Any, value: Any) -> Any:
            value = tf.identity(value)
            return smart_cond(
                training, lambda: _move_average(variable, value, self.renorm_momentum), lambda: tf.identity(variable)
            )

        with tf.control_dependencies([update(self.renorm_mean, mean), update(self.renorm_stddev, stddev)]):
            return r, d, tf.identity(mean), tf.identity(variance)

    def get_config(self) -> Config:
        """The settings, with those of the rarer forms only if they are in use."""
        config = super().get_config()
        if self.renorm:
            config.update(renorm=True, renorm_clipping=self.renorm_clipping, renorm_momentum=self.renorm_momentum)
        if self.virtual_batch_size:
            config["virtual_batch_size"] = self.virtual_batch_size
            config["axis"] = [axis - 1 for axis in self.axis] if self.built else self.axis
        if self.adjustment:
            warnings.warn(f"The config of {self.name} leaves out its adjustment, which is a function.", stacklevel=2)
        return config


class FreezableBatchNormalization(BatchNormalization):
    """TensorFlow 2's form: when it is not trainable, it uses the moving averages even in training."""

    def call(self, inputs: Nest, training: BoolLike | None = None) -> Nest:
        """Normalizes."""
        return super().call(inputs, training if self.trainable else False)


# Default layer names and configs are made from it.
FreezableBatchNormalization.__name__ = "BatchNormalization"
