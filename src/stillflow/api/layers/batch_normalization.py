"""The batch normalization layer, with its fused, renormalizing and virtual-batch forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stillflow.api.flow.conditionals import smart_cond, smart_constant_value
from stillflow.api.layers import by_name
from stillflow.api.layers.base import Layer
from stillflow.api.layers.dense import ZEROS
from stillflow.api.layers.input_spec import InputSpec
from stillflow.api.public import tf
from stillflow.core.shapes import TensorShape

ONES = tf.ones_initializer()


@contextmanager
def unpartitioned(scope: Any) -> Iterator[None]:
    """Moving statistics are assigned as a whole, so they cannot be split."""
    partitioner = scope.partitioner
    scope.set_partitioner(None)
    try:
        yield
    finally:
        scope.set_partitioner(partitioner)


def may_train(training: Any) -> bool:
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


class BatchNormalization(Layer):
    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = ZEROS,
        gamma_initializer: Any = ONES,
        moving_mean_initializer: Any = ZEROS,
        moving_variance_initializer: Any = ONES,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: dict[str, Any] | None = None,
        renorm_momentum: Any = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Callable[[Any], Any] | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        if not isinstance(axis, int | list):
            raise TypeError(f"axis must be an integer or a list, not {axis!r}.")
        if renorm and set(renorm_clipping or ()) - {"rmin", "rmax", "dmax"}:
            raise ValueError(f"renorm_clipping takes the keys rmin, rmax and dmax, not {renorm_clipping}.")
        self.axis: Any = axis
        self.momentum, self.epsilon, self.center, self.scale = momentum, epsilon, center, scale
        self.beta_initializer, self.gamma_initializer = beta_initializer, gamma_initializer
        self.moving_mean_initializer = moving_mean_initializer
        self.moving_variance_initializer = by_name.initializer(moving_variance_initializer)
        self.beta_regularizer, self.gamma_regularizer = beta_regularizer, gamma_regularizer
        self.beta_constraint, self.gamma_constraint = beta_constraint, gamma_constraint
        self.renorm, self.renorm_clipping, self.renorm_momentum = renorm, renorm_clipping or {}, renorm_momentum
        self.fused = fused is None or fused
        self.virtual_batch_size, self.adjustment = virtual_batch_size, adjustment

    def _settle_axes(self, input_shape: TensorShape) -> list[int]:
        """Checks the axes against the inputs, and gives the parameters' shape."""
        rank, virtual = input_shape.ndims, self.virtual_batch_size
        if not rank:
            raise ValueError(
                f"The input has an undefined rank, or no axes ({input_shape}); give it some with set_shape."
            )
        axes = [axis + rank * (axis < 0) for axis in ([self.axis] if isinstance(self.axis, int) else self.axis)]
        if len(set(axes) & set(range(rank))) != len(axes):
            raise ValueError(f"Invalid axis {self.axis}: each must occur once, and exist in the shape {input_shape}.")
        if virtual is not None and (virtual <= 0 or 0 in axes or self.adjustment):
            raise ValueError("virtual_batch_size must be positive, and goes with neither axis 0 nor an adjustment.")
        extents = {axis: input_shape[axis].value for axis in axes}
        if None in extents.values():
            raise ValueError(f"Input has undefined `axis` dimension: its shape is {input_shape}, and axis is {axes}.")
        self.input_spec = InputSpec(ndim=rank, axes=extents)
        plain = not (self.renorm or virtual or self.adjustment)
        self.fused = bool(self.fused and plain and rank == 4 and axes in ([1], [3]))
        self.axis = [axis + 1 for axis in axes] if virtual else axes
        if len(axes) == 1 and not virtual:
            return list(extents.values())
        return [1] * bool(virtual) + [extents.get(axis, 1) for axis in range(rank)]

    def build(self, input_shape: Any) -> None:
        shape = self._settle_axes(TensorShape(input_shape))
        dtype = self._param_dtype = "float32" if self.dtype in (None, "float16", "bfloat16") else self.dtype

        def parameter(name: str, wanted: bool, neutral: float) -> tuple[Any, Any]:
            if not wanted:
                return None, tf.constant(neutral, dtype, shape) if self.fused else None
            initializer, regularizer, constraint = (
                getattr(self, f"{name}_{kind}") for kind in ("initializer", "regularizer", "constraint")
            )
            weight = self.add_weight(name, shape, dtype, initializer, regularizer, True, constraint)
            return weight, weight

        def statistic(name: str, initializer: Any) -> Any:
            return self.add_weight(name, shape, dtype, initializer, trainable=False)

        def initial_stddev(*args: Any, **kwargs: Any) -> Any:
            return tf.sqrt(self.moving_variance_initializer(*args, **kwargs))

        self.gamma, self._fused_gamma = parameter("gamma", self.scale, 1.0)
        self.beta, self._fused_beta = parameter("beta", self.center, 0.0)
        self._set_scope()
        with unpartitioned(self._scope):
            self.moving_mean = statistic("moving_mean", self.moving_mean_initializer)
            self.moving_variance = statistic("moving_variance", self.moving_variance_initializer)
            if self.renorm:
                self.moving_stddev = statistic("moving_stddev", initial_stddev)
                self.renorm_mean = statistic("renorm_mean", self.moving_mean_initializer)
                self.renorm_stddev = statistic("renorm_stddev", initial_stddev)
        self.built = True

    def call(self, inputs: Any, training: Any = False) -> Any:
        training = False if training is None else training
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
            if value is None or len(value.shape) == rank or self.axis == [rank - 1]:
                return value
            return tf.reshape(value, [inputs.shape[axis].value if axis in self.axis else 1 for axis in range(rank)])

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

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    beta_constraint: Any = None,
    gamma_constraint: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: dict[str, Any] | None = None,
    renorm_momentum: Any = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Callable[[Any], Any] | None = None,
) -> Any:
    options = {key: value for key, value in locals().items() if key not in ("inputs", "training", "reuse")}
    return BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
