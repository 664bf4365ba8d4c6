"""Fully connected and convolution layers, each followed by a normalizer or a bias, then an activation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from stillflow.api.keras.layers import arguments
from stillflow.api.layers.dense import ZEROS
from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import add_arg_scope
from stillflow.contrib.layers import outputs as named
from stillflow.contrib.layers import variables
from stillflow.contrib.layers.initializers import xavier_initializer
from stillflow.core.kinds import (
    CollectionKeys,
    InitializerLike,
    Ints,
    Reuse,
    ScopeLike,
    Symbolic,
    TensorFunction,
    TensorLike,
)
from stillflow.core.tensor import Tensor

_XAVIER = xavier_initializer()
_RELU = tf.nn.relu
# A function's arguments by name. The functions here share most of theirs, and hand them on as a whole.
Given = SimpleNamespace


def _conclude(given: Given, outputs: Any, scope: Any) -> Any:
    if given.normalizer_fn is not None:
        outputs = given.normalizer_fn(outputs, **(given.normalizer_params or {}))
    return named.finish(outputs, given.activation_fn, given.outputs_collections, scope)


def _has_biases(given: Given) -> bool:
    return not given.normalizer_fn and given.biases_initializer is not None


def _through_layer(given: Given, default_scope: str, make: Callable[..., Any], **initializers: Any) -> Any:
    """`initializers` has one entry for each of the layer's kernels."""
    initializers = initializers or {"kernel": given.weights_initializer}
    with variables.layer_scope(given.scope, default_scope, given.inputs, given.reuse) as scope:
        inputs = tf.convert_to_tensor(given.inputs)
        layer = make(
            given.num_outputs,
            use_bias=_has_biases(given),
            bias_initializer=given.biases_initializer,
            bias_regularizer=given.biases_regularizer,
            trainable=given.trainable,
            name=scope.name,
            dtype=inputs.dtype.base_dtype,
            _scope=scope,
            _reuse=given.reuse,
            **{f"{role}_initializer": each for role, each in initializers.items()},
            **{f"{role}_regularizer": given.weights_regularizer for role in initializers},
        )
        outputs = layer(inputs)
        kernels = [getattr(layer, role if role == "kernel" else f"{role}_kernel") for role in initializers]
        variables.collect(given.variables_collections, "weights", *kernels)
        variables.collect(given.variables_collections, "biases", layer.bias)
        return _conclude(given, outputs, scope)


def _windowed(given: Given, kind: Any, *formats: str | None, **more: Any) -> Callable[..., Any]:
    data_format = named.layer_format(given.data_format, *formats)
    return functools.partial(
        kind,
        kernel_size=given.kernel_size,
        strides=given.stride,
        padding=given.padding,
        data_format=data_format,
        **more,
    )


def _own_variable(given: Given, name: str, role: str, shape: list[int], dtype: Any) -> Any:
    settings = {kind: getattr(given, f"{role}_{kind}") for kind in ("initializer", "regularizer")}
    return variables.parameter(
        name, shape, dtype.base_dtype, given.variables_collections, role, trainable=given.trainable, **settings
    )


@add_arg_scope
def fully_connected(
    inputs: TensorLike,
    num_outputs: int,
    activation_fn: TensorFunction | None = _RELU,
    normalizer_fn: Callable[..., Any] | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: InitializerLike = _XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """A dense layer on the last axis, with the variables "weights" and "biases", and ReLU by default.

    A `normalizer_fn` takes the place of the biases.
    """
    if not hasattr(num_outputs, "__index__"):
        raise ValueError(f"num_outputs must be an integer, not {num_outputs!r}.")
    return _through_layer(Given(**locals()), "fully_connected", tf.layers.Dense)


relu = functools.partial(fully_connected, activation_fn=_RELU)
relu6 = functools.partial(fully_connected, activation_fn=tf.nn.relu6)
elu = functools.partial(fully_connected, activation_fn=tf.nn.elu)
linear = functools.partial(fully_connected, activation_fn=None)


@add_arg_scope
def convolution(
    inputs: Any,
    num_outputs: int,
    kernel_size: Ints,
    stride: Ints = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Ints = 1,
    activation_fn: TensorFunction | None = _RELU,
    normalizer_fn: Callable[..., Any] | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: InitializerLike = _XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    conv_dims: int | None = None,
) -> Tensor:
    """A convolution layer over the 1 to 3 axes between batch and channels, with "SAME" padding and ReLU by default.

    Its variables are "weights" and "biases". A `normalizer_fn` takes the place of the biases.
    """
    given = Given(**locals())
    rank = inputs.shape.ndims if tf.is_tensor(inputs) else np.ndim(inputs)
    ranks = (3, 4, 5) if conv_dims is None else (conv_dims + 2,)
    if rank not in ranks:
        raise ValueError(f"This convolution takes inputs of rank {' or '.join(map(str, ranks))}, not {rank}.")
    kind = getattr(tf.layers, f"Conv{rank - 2}D")
    formats = None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"
    return _through_layer(given, "Conv", _windowed(given, kind, *formats, dilation_rate=rate))


def _convolution_in(dimensions: int) -> Callable[..., Any]:
    """A function of its own, so that it has its own argument scope."""
    full = inspect.signature(convolution)
    signature = full.replace(parameters=list(full.parameters.values())[:-1])

    def function(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return convolution.__wrapped__(*bound.args, conv_dims=dimensions)  # type: ignore[attr-defined]

    function.__name__ = function.__qualname__ = f"convolution{dimensions}d"
    function.__doc__ = (
        f'A {dimensions}-D convolution layer with `num_outputs` channels, and "SAME" padding and ReLU by default. '
        'Its variables are "weights" and "biases". A `normalizer_fn` takes the place of the biases.'
    )
    function.__signature__ = signature  # type: ignore[attr-defined]
    return add_arg_scope(function)


convolution1d, convolution2d, convolution3d = map(_convolution_in, (1, 2, 3))


def _transposed_convolution_in(dimensions: int, channels_last: str, channels_first: str) -> Callable[..., Any]:
    def function(
        inputs: TensorLike,
        num_outputs: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: str = "SAME",
        data_format: str = channels_last,
        activation_fn: TensorFunction | None = _RELU,
        normalizer_fn: Callable[..., Any] | None = None,
        normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: InitializerLike = _XAVIER,
        weights_regularizer: TensorFunction | None = None,
        biases_initializer: InitializerLike | None = ZEROS,
        biases_regularizer: TensorFunction | None = None,
        reuse: Reuse | None = None,
        variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
        outputs_collections: str | CollectionKeys | None = None,
        trainable: bool = True,
        scope: ScopeLike | None = None,
    ) -> Any:
        given = Given(**locals())
        make = _windowed(given, getattr(tf.layers, f"Conv{dimensions}DTranspose"), channels_last, channels_first)
        return _through_layer(given, f"Conv{dimensions}d_transpose", make)

    function.__name__ = function.__qualname__ = f"convolution{dimensions}d_transpose"
    function.__doc__ = (
        f'A transposed convolution layer for "{channels_last}" inputs, with ReLU by default. '
        'With "SAME" padding, each axis of positions grows by the factor `stride`.'
    )
    return add_arg_scope(function)


convolution2d_transpose = _transposed_convolution_in(2, "NHWC", "NCHW")
convolution3d_transpose = _transposed_convolution_in(3, "NDHWC", "NCDHW")


def _depthwise(given: Given, inputs: Any, weights: Any, scope: Any, data_format: str = "NHWC", rate: Any = None) -> Any:
    strides = arguments.arrange(
        named.layer_format(data_format, "NHWC", "NCHW"), 1, named.two_element_tuple(given.stride), 1
    )
    outputs = tf.nn.depthwise_conv2d(inputs, weights, strides, given.padding, rate, data_format=data_format)
    if _has_biases(given):
        biases = _own_variable(given, "biases", "biases", [weights.shape[2:].num_elements()], inputs.dtype)
        outputs = tf.nn.bias_add(outputs, biases, data_format)
    return _conclude(given, outputs, scope)


@add_arg_scope
def separable_convolution2d(
    inputs: TensorLike,
    num_outputs: int | None,
    kernel_size: Ints,
    depth_multiplier: int = 1,
    stride: Ints = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Ints = 1,
    activation_fn: TensorFunction | None = _RELU,
    normalizer_fn: Callable[..., Any] | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: InitializerLike = _XAVIER,
    pointwise_initializer: InitializerLike | None = None,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """Without `num_outputs`, only the depthwise half."""
    given = Given(**locals())
    if num_outputs is not None:
        more = {"dilation_rate": rate, "depth_multiplier": depth_multiplier}
        make = _windowed(given, tf.layers.SeparableConv2D, "NHWC", "NCHW", **more)
        pointwise = weights_initializer if pointwise_initializer is None else pointwise_initializer
        return _through_layer(given, "SeparableConv2d", make, depthwise=weights_initializer, pointwise=pointwise)
    with variables.layer_scope(scope, "SeparableConv2d", inputs, reuse) as opened:
        inputs = tf.convert_to_tensor(inputs)
        channels = named.channel_dimension(inputs.shape, named.layer_format(data_format, "NHWC", "NCHW"), min_rank=4)
        shape = [*named.two_element_tuple(kernel_size), channels, int(depth_multiplier)]
        weights = _own_variable(given, "depthwise_weights", "weights", shape, inputs.dtype)
        return _depthwise(given, inputs, weights, opened, data_format, named.two_element_tuple(rate))


@add_arg_scope
def convolution2d_in_plane(
    inputs: Symbolic,
    kernel_size: Ints,
    stride: Ints = 1,
    padding: str = "SAME",
    activation_fn: TensorFunction | None = _RELU,
    normalizer_fn: Callable[..., Any] | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: InitializerLike = _XAVIER,
    weights_regularizer: TensorFunction | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: TensorFunction | None = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """Applies one filter to every channel."""
    given = Given(**locals())
    with tf.variable_scope(scope, "ConvInPlane", [inputs], reuse=reuse) as opened:
        channels = named.last_dimension(inputs.shape, min_rank=4)
        weights = _own_variable(
            given, "weights", "weights", [*named.two_element_tuple(kernel_size), 1, 1], inputs.dtype
        )
        return _depthwise(given, inputs, tf.tile(weights, [1, 1, channels, 1]), opened)


@add_arg_scope
def bias_add(
    inputs: TensorLike,
    activation_fn: TensorFunction | None = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Reuse | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    outputs_collections: str | CollectionKeys | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: ScopeLike | None = None,
) -> Tensor:
    """Adds a variable "biases", with one value for each channel, and applies `activation_fn`."""
    with tf.variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as opened:
        inputs = tf.convert_to_tensor(inputs)
        shape = [named.channel_dimension(inputs.shape, named.layer_format(data_format, "NHWC", "NCHW"))]
        settings = {"initializer": initializer, "regularizer": regularizer, "trainable": trainable}
        biases = variables.parameter("biases", shape, inputs.dtype.base_dtype, variables_collections, **settings)
        return named.finish(tf.nn.bias_add(inputs, biases, data_format), activation_fn, outputs_collections, opened)
