"""Batch, layer, instance and group normalization."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from stillflow.api.flow.conditionals import smart_cond
from stillflow.api.keras.layers.batch_normalization import fused_moments, may_train
from stillflow.api.layers.batch_normalization import ONES, BatchNormalization
from stillflow.api.layers.dense import ZEROS
from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import add_arg_scope
from stillflow.contrib.layers import outputs as named
from stillflow.contrib.layers import variables
from stillflow.core.kinds import BoolLike, CollectionKeys, FloatLike, Reuse, ScopeLike, TensorFunction, TensorLike
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor

_INITIALIZERS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}
# A function's arguments by name. The functions here share most of theirs, and hand them on as a whole.
Given = SimpleNamespace


def _initializer(given: Given, name: str) -> Any:
    return (getattr(given, "param_initializers", None) or {}).get(name, _INITIALIZERS[name])


def _regularizer(given: Given, name: str) -> Any:
    return (getattr(given, "param_regularizers", None) or {}).get(name)


def _variable(given: Given, name: str, shape: Any, dtype: Any) -> Any:
    return variables.parameter(
        name,
        shape,
        dtype.base_dtype,
        given.variables_collections,
        initializer=_initializer(given, name),
        regularizer=_regularizer(given, name),
        trainable=given.trainable and not name.startswith("moving"),
    )


def _reshaped(value: Any, shape: Any) -> Any:
    return value if value is None or shape is None else tf.reshape(value, shape)


def _beta_and_gamma(given: Given, shape: Any, dtype: Any, aligned: Any = None) -> list[Any]:
    wanted = {"beta": given.center, "gamma": given.scale}
    return [_reshaped(_variable(given, name, shape, dtype), aligned) if wanted[name] else None for name in wanted]


def _channel_layout(inputs: Any, data_format: str) -> tuple[int, list[int] | None, list[int]]:
    """The channel count, the shape that aligns a parameter with the inputs if it needs one, and the other axes."""
    channels = named.channel_dimension(inputs.shape, named.layer_format(data_format, "NHWC", "NCHW"))
    rank = len(inputs.shape)
    if data_format == "NHWC":
        return channels, None, list(range(rank - 1))
    return channels, [1, channels, *[1] * (rank - 2)], [0, *range(2, rank)]


def _moving_moments(given: Given, channels: int, dtype: Any) -> tuple[Any, ...]:
    with tf.variable_scope(tf.get_variable_scope()) as scope:
        scope.set_partitioner(None)
        return tuple(_variable(given, name, [channels], dtype) for name in ("moving_mean", "moving_variance"))


def _track(given: Given, moving: Any, moments: Any, in_training: Any, in_inference: Any) -> Any:
    """Updates the moving moments, in a collection or, without one, before `in_training` is passed on."""

    def update() -> tuple[Any, ...]:
        average = tf.python.training.moving_averages.assign_moving_average
        debias = given.zero_debias_moving_mean, False
        return tuple(average(old, new, given.decay, zero_debias=on) for old, new, on in zip(moving, moments, debias))

    def update_first() -> Any:
        with tf.control_dependencies(update()):
            return tf.nest.map_structure(tf.identity, in_training)

    if given.updates_collections is None:
        return smart_cond(given.is_training, update_first, lambda: in_inference)
    for each in smart_cond(given.is_training, update, lambda: moving):
        tf.add_to_collections(given.updates_collections, each)
    if in_training is in_inference:
        return in_training
    return smart_cond(given.is_training, lambda: in_training, lambda: in_inference)


def _fused_batch_norm(given: Given, inputs: Any) -> Any:
    channels = _channel_layout(inputs, given.data_format)[0]
    images = inputs
    if len(inputs.shape) == 2:
        images = tf.reshape(inputs, [-1, channels, 1, 1] if given.data_format == "NCHW" else [-1, 1, 1, channels])
    beta, gamma = (
        _variable(given, name, [channels], tf.float32) if wanted else tf.constant(neutral, shape=[channels])
        for name, wanted, neutral in (("beta", given.center, 0.0), ("gamma", given.scale, 1.0))
    )
    moving = _moving_moments(given, channels, tf.float32)
    options = {"epsilon": given.epsilon, "data_format": given.data_format}
    outputs, *moments = fused_moments(given.is_training, images, gamma, beta, *moving, **options)
    if may_train(given.is_training):
        outputs = _track(given, moving, moments, outputs, outputs)
    outputs.set_shape(images.shape)
    return outputs if images is inputs else tf.reshape(outputs, tf.shape(inputs))


def _composed_batch_norm(given: Given, inputs: Any) -> Any:
    if given.renorm or given.adjustment:
        raise ValueError(
            "renorm and adjustment do not go with batch_weights, updates_collections or zero_debias_moving_mean."
        )
    channels, aligned, axes = _channel_layout(inputs, given.data_format)
    weights = given.batch_weights
    if weights is not None:
        weights = tf.convert_to_tensor(weights)
        inputs.shape[:1].assert_is_compatible_with(weights.shape)
        weights = tf.reshape(weights, [-1, *[1] * len(axes)])
    beta, gamma = _beta_and_gamma(given, [channels], inputs.dtype)
    moments = moving = _moving_moments(given, channels, inputs.dtype)
    if may_train(given.is_training):
        if weights is None:
            moments = tf.nn.moments(inputs, axes, keep_dims=bool(aligned))
        else:
            moments = tf.nn.weighted_moments(inputs, axes, weights, keep_dims=bool(aligned))
        moments = tuple(_reshaped(each, aligned and [-1]) for each in moments)
        moments = _track(given, moving, moments, moments, moving)
    outputs = tf.nn.batch_normalization(
        inputs, *[_reshaped(each, aligned) for each in (*moments, beta, gamma)], given.epsilon
    )
    outputs.set_shape(inputs.shape)
    return outputs


def _batch_norm_layer(given: Given, inputs: Any, scope: Any) -> Any:
    layer = BatchNormalization(
        axis=1 if given.data_format == "NCHW" else -1,
        momentum=given.decay,
        renorm_momentum=given.renorm_decay,
        name=scope.name,
        _scope=scope,
        _reuse=given.reuse,
        **{f"{name}_initializer": _initializer(given, name) for name in _INITIALIZERS},
        **{f"{name}_regularizer": _regularizer(given, name) for name in ("beta", "gamma")},
        **{
            key: getattr(given, key)
            for key in ("epsilon", "center", "scale", "trainable", "renorm", "renorm_clipping", "adjustment", "fused")
        },
    )
    outputs = layer(inputs, training=given.is_training)
    for name in ("moving_mean", "moving_variance", "beta", "gamma"):
        variables.collect(given.variables_collections, name, getattr(layer, name))
    return outputs


@add_arg_scope
def batch_norm(
    inputs: TensorLike,
    decay: FloatLike = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: TensorFunction | None = None,
    param_initializers: Mapping[str, Any] | None = None,
    param_regularizers: Mapping[str, Any] | None = None,
    updates_collections: str | CollectionKeys | None = GraphKeys.UPDATE_OPS,
    is_training: BoolLike = True,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    batch_weights: TensorLike | None = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: ScopeLike | None = None,
    renorm: bool = False,
    renorm_clipping: Mapping[str, Any] | None = None,
    renorm_decay: FloatLike = 0.99,
    adjustment: Callable[..., Any] | None = None,
) -> Tensor:
    """Normalizes each channel by the batch's statistics while `is_training`, and by their moving averages otherwise.

    The averages change only if the ops in `updates_collections` run, or at once if that is None. There is no gamma
    unless `scale` is set.
    """
    given = Given(**locals())
    named.layer_format(data_format, "NHWC", "NCHW")
    inputs = tf.convert_to_tensor(inputs)
    rank = inputs.shape.ndims
    fuses = fused is not False and rank in (2, 4) and batch_weights is None and not renorm and not adjustment
    layer_will_do = (
        batch_weights is None and updates_collections == GraphKeys.UPDATE_OPS and not zero_debias_moving_mean
    )
    if fuses and (rank == 2 or not layer_will_do):
        with tf.variable_scope(scope, "BatchNorm", [inputs], reuse=reuse) as opened:
            return named.finish(_fused_batch_norm(given, inputs), activation_fn, outputs_collections, opened)
    with variables.layer_scope(scope, "BatchNorm", inputs, reuse) as opened:
        outputs = _batch_norm_layer(given, inputs, opened) if layer_will_do else _composed_batch_norm(given, inputs)
        return named.finish(outputs, activation_fn, outputs_collections, opened)


@add_arg_scope
def layer_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    activation_fn: TensorFunction | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: ScopeLike | None = None,
) -> Tensor:
    """Normalizes each example over its axes from `begin_norm_axis` on, then scales and shifts it.

    The learned gamma and beta span the axes from `begin_params_axis` on.
    """
    given = Given(**locals())
    with tf.variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as opened:
        inputs = tf.convert_to_tensor(inputs)
        rank = len(inputs.shape)
        shape = inputs.shape[begin_params_axis:]
        if max(begin_norm_axis, begin_params_axis) >= rank or not shape.is_fully_defined():
            raise ValueError(
                f"The inputs' shape {inputs.shape} must have the axes begin_norm_axis={begin_norm_axis} and "
                f"begin_params_axis={begin_params_axis}, and be fully defined from the latter on."
            )
        beta, gamma = _beta_and_gamma(given, shape, inputs.dtype)
        moments = tf.nn.moments(inputs, list(range(rank)[begin_norm_axis:]), keep_dims=True)
        epsilon = 1e-3 if inputs.dtype.base_dtype == tf.float16 else 1e-12
        outputs = tf.nn.batch_normalization(inputs, *moments, beta, gamma, epsilon)
        outputs.set_shape(inputs.shape)
        return named.finish(outputs, activation_fn, outputs_collections, opened)


@add_arg_scope
def instance_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: TensorFunction | None = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: ScopeLike | None = None,
) -> Tensor:
    """Normalizes each channel of each example over its positions, then scales and shifts each channel."""
    given = Given(**locals())
    inputs = tf.convert_to_tensor(inputs)
    channels, aligned, axes = _channel_layout(inputs, data_format)
    with tf.variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as opened:
        beta, gamma = _beta_and_gamma(given, [channels], inputs.dtype, aligned)
        moments = tf.nn.moments(inputs, axes[1:], keep_dims=True)
        outputs = tf.nn.batch_normalization(inputs, *moments, beta, gamma, epsilon, "instancenorm")
        return named.finish(outputs, activation_fn, outputs_collections, opened)


@add_arg_scope
def group_norm(
    inputs: TensorLike,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: TensorFunction | None = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalizes each example over `reduction_axes` and within each of `groups` equal groups of channels.

    Each channel is then scaled and shifted.
    """
    given = Given(**locals())
    inputs = tf.convert_to_tensor(inputs)
    rank = len(inputs.shape)
    axis, *reduced = every = [each + rank * (each < 0) for each in (channels_axis, *reduction_axes)]
    if len(set(every) & set(range(rank))) != len(every):
        raise ValueError(f"channels_axis and reduction_axes must be different axes of the shape {inputs.shape}.")
    channels = named.known_extent(inputs.shape, axis)
    if channels % groups:
        raise ValueError(f"{channels} channels do not divide into {groups} groups.")
    sizes = tf.shape(inputs)
    shape = [sizes[i] if extent is None else extent for i, extent in enumerate(inputs.shape.as_list())]
    split = [groups, channels // groups]
    grouped = tf.reshape(inputs, shape[:axis] + split + shape[axis + 1 :])
    axes = [axis + 1, *(each + (each > axis) for each in reduced)]
    with tf.variable_scope(scope, "GroupNorm", [grouped], reuse=reuse) as opened:
        beta, gamma = _beta_and_gamma(given, [channels], inputs.dtype, [1] * axis + split + [1] * (rank - axis - 1))
        if mean_close_to_zero:
            mean, variance = tf.nn.normalize_moments(*tf.nn.sufficient_statistics(grouped, axes, keep_dims=True))
        else:
            mean, variance = tf.nn.moments(grouped, axes, keep_dims=True)
        gain = tf.rsqrt(variance + epsilon)
        offset = -mean * gain
        if gamma is not None:
            gain, offset = gain * gamma, offset * gamma
        if beta is not None:
            offset += beta
        return named.finish(tf.reshape(grouped * gain + offset, shape), activation_fn, outputs_collections, opened)
