"""Layers with little or nothing to learn, and `repeat` and `stack`, which chain layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import add_arg_scope
from stillflow.contrib.framework.model_variables import model_variable
from stillflow.contrib.layers import outputs as named
from stillflow.contrib.layers import variables
from stillflow.core.composites import SparseTensor
from stillflow.core.kinds import (
    BoolLike,
    CollectionKeys,
    FloatLike,
    InitializerLike,
    IntLike,
    Ints,
    Reuse,
    Symbolic,
    TensorFunction,
    TensorLike,
)
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.variables.scopes import VariableScope


def _pooling(name: str, default_scope: str, layer: str, channels_last: str, channels_first: str) -> Callable[..., Any]:
    def function(
        inputs: TensorLike,
        kernel_size: Ints,
        stride: Ints = 2,
        padding: str = "VALID",
        data_format: str = channels_last,
        outputs_collections: str | CollectionKeys | None = None,
        scope: str | VariableScope | None = None,
    ) -> Tensor:
        data_format = named.layer_format(data_format, channels_last, channels_first)
        with tf.name_scope(scope, default_scope, [inputs]) as opened:
            inputs = tf.convert_to_tensor(inputs)
            outputs = getattr(tf.layers, layer)(kernel_size, stride, padding, data_format, _scope=opened)(inputs)
            return named.collect_named_outputs(outputs_collections, opened, outputs)

    function.__name__ = function.__qualname__ = name
    kept = "largest value" if layer.startswith("Max") else "mean"
    function.__doc__ = (
        f'The {kept} of each window of `inputs`, laid out as "{channels_last}". The stride is 2 by default.'
    )
    return add_arg_scope(function)


max_pool2d = _pooling("max_pool2d", "MaxPool2D", "MaxPooling2D", "NHWC", "NCHW")
avg_pool2d = _pooling("avg_pool2d", "AvgPool2D", "AveragePooling2D", "NHWC", "NCHW")
max_pool3d = _pooling("max_pool3d", "MaxPool3D", "MaxPooling3D", "NDHWC", "NCDHW")
avg_pool3d = _pooling("avg_pool3d", "AvgPool3D", "AveragePooling3D", "NDHWC", "NCDHW")


@add_arg_scope
def pool(
    inputs: TensorLike,
    kernel_size: Ints,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Ints = 1,
    stride: Ints = 1,
    outputs_collections: str | CollectionKeys | None = None,
    scope: str | VariableScope | None = None,
) -> Tensor:
    """The "MAX" or "AVG" of each window of `inputs` [batch, *positions, channels], for 1 to 3 axes of positions."""
    with tf.name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as opened:
        inputs = tf.convert_to_tensor(inputs)
        rank = len(inputs.shape.with_rank_at_least(3)) - 2
        window, rate, strides = (named.n_positive_integers(rank, each) for each in (kernel_size, dilation_rate, stride))
        outputs = tf.nn.pool(inputs, window, pooling_type, padding, rate, strides, opened, data_format)
        return named.collect_named_outputs(outputs_collections, opened, outputs)


@add_arg_scope
def dropout(
    inputs: TensorLike,
    keep_prob: FloatLike = 0.5,
    noise_shape: TensorLike | None = None,
    is_training: BoolLike = True,
    outputs_collections: str | CollectionKeys | None = None,
    scope: str | VariableScope | None = None,
    seed: int | None = None,
) -> Tensor:
    """While `is_training`, keeps each element with the chance `keep_prob` and divides it by that. Otherwise a copy."""
    with tf.variable_scope(scope, "Dropout", [inputs]) as opened:
        inputs = tf.convert_to_tensor(inputs)
        layer = tf.layers.Dropout(1 - keep_prob, noise_shape, seed, opened.name, _scope=opened)
        return named.collect_named_outputs(outputs_collections, opened.name, layer(inputs, training=is_training))


@add_arg_scope
def flatten(
    inputs: TensorLike,
    outputs_collections: str | CollectionKeys | None = None,
    scope: str | VariableScope | None = None,
) -> Tensor:
    """Reshapes [batch, ...] to [batch, everything else]."""
    with tf.name_scope(scope, "Flatten", [inputs]) as opened:
        return named.collect_named_outputs(outputs_collections, opened, tf.layers.flatten(tf.convert_to_tensor(inputs)))


@add_arg_scope
def one_hot_encoding(
    labels: TensorLike,
    num_classes: IntLike,
    on_value: TensorLike = 1.0,
    off_value: TensorLike = 0.0,
    outputs_collections: str | CollectionKeys | None = None,
    scope: str | VariableScope | None = None,
) -> Tensor:
    """Adds a last axis of `num_classes` to integer labels, with `on_value` at each label and `off_value` elsewhere."""
    with tf.name_scope(scope, "OneHotEncoding", [labels, num_classes]) as opened:
        labels = tf.convert_to_tensor(labels)
        labels = tf.to_int64(labels) if labels.dtype == tf.int32 else labels
        outputs = tf.one_hot(labels, num_classes, on_value, off_value)
        return named.collect_named_outputs(outputs_collections, opened, outputs)


@add_arg_scope
def dense_to_sparse(
    tensor: TensorLike,
    eos_token: TensorLike = 0,
    outputs_collections: str | CollectionKeys | None = None,
    scope: str | VariableScope | None = None,
) -> SparseTensor:
    """A SparseTensor of the elements that are not `eos_token`, as CTC wants its labels."""
    with tf.variable_scope(scope, "dense_to_sparse", [tensor]) as opened:
        tensor = tf.convert_to_tensor(tensor)
        kept = tf.where(tf.not_equal(tensor, tf.constant(eos_token, tensor.dtype)))
        outputs = tf.SparseTensor(kept, tf.gather_nd(tensor, kept), tf.shape(tensor, out_type=tf.int64))
        return named.collect_named_outputs(outputs_collections, opened.name, outputs)


@add_arg_scope
def softmax(logits: Symbolic, scope: str | VariableScope | None = None) -> Tensor:
    """Probabilities along the last axis, whose extent must be known."""
    with tf.variable_scope(scope, "softmax", [logits]):
        rows = tf.reshape(logits, [-1, named.last_dimension(logits.shape, min_rank=2)])
        outputs = tf.reshape(tf.nn.softmax(rows), tf.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def spatial_softmax(
    features: Symbolic,
    temperature: float | None = None,
    name: str | None = None,
    variables_collections: CollectionKeys | Mapping[str, CollectionKeys] | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Tensor:
    """The expected position, from -1 to 1, of each channel's activity."""
    with tf.variable_scope(name, "spatial_softmax"):
        channels = named.channel_dimension(features.shape, named.layer_format(data_format, "NHWC", "NCHW"), 4)
        shape = tf.shape(features)
        height, width = (shape[data_format.index(axis)] for axis in "HW")
        with tf.name_scope("spatial_softmax_op"):
            grids = tf.meshgrid(tf.lin_space(-1.0, 1.0, height), tf.lin_space(-1.0, 1.0, width), indexing="ij")
            positions = [tf.reshape(grid, [height * width]) for grid in grids]
            initializer = tf.ones_initializer() if temperature is None else tf.constant_initializer(temperature)
            collections = variables_collections if trainable else None
            divisor = variables.parameter(
                "temperature", (), tf.float32, collections, initializer=initializer, trainable=trainable
            )
            planes = features if data_format == "NCHW" else tf.transpose(features, [0, 3, 1, 2])
            attention = tf.nn.softmax(tf.reshape(planes, [-1, height * width]) / divisor)
            expected = [tf.reduce_sum(position * attention, [1], keepdims=True) for position in positions]
            return tf.reshape(tf.concat(expected, 1), [-1, channels * 2])


@add_arg_scope
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: str | VariableScope | None = None) -> Tensor:
    """Cuts the channels into `num_units` equal groups, and keeps the largest of each."""
    with tf.variable_scope(scope, "MaxOut", [inputs]):
        inputs = tf.convert_to_tensor(inputs)
        group, left_over = divmod(named.known_extent(inputs.shape, axis), num_units)
        if left_over:
            raise ValueError(f"The {inputs.shape[axis]} features do not divide into {num_units} units.")
        shape = [tf.shape(inputs)[i] if extent is None else extent for i, extent in enumerate(inputs.shape.as_list())]
        shape[axis] = num_units
        return tf.reduce_max(tf.reshape(inputs, [*shape, group]), -1)


@add_arg_scope
def unit_norm(inputs: Symbolic, dim: int, epsilon: float = 1e-7, scope: str | VariableScope | None = None) -> Tensor:
    """Divides by `sqrt(epsilon + sum of squares)` along the axis `dim`."""

    def ones(count: int) -> list[Any]:
        return [tf.ones([count], tf.int32)] if count else []

    with tf.variable_scope(scope, "UnitNorm", [inputs]):
        if dim not in range(len(inputs.shape)):
            raise ValueError(f"dim must be an axis of the shape {inputs.shape}, counted from 0, not {dim}.")
        lengths = tf.sqrt(epsilon + tf.reduce_sum(tf.square(inputs), dim, True))
        # Tiled rather than broadcast, since op seeds count TensorFlow's ops.
        before = ones(dim)
        along = tf.strided_slice(tf.shape(inputs), [dim], [dim + 1])
        after = ones(len(inputs.shape) - 1 - dim)
        return tf.div(inputs, tf.tile(lengths, tf.concat([*before, along, *after], 0)))


def scale_gradient(inputs: TensorLike, gradient_multiplier: TensorLike) -> Tensor:
    """`inputs` unchanged, with a multiplied gradient."""
    return tf.custom_gradient(lambda x: (tf.identity(x), lambda grad: grad * gradient_multiplier))(inputs)


def embedding_lookup_unique(
    params: Any, ids: TensorLike, partition_strategy: str = "mod", name: str | None = None
) -> Tensor:
    """`embedding_lookup` that fetches each distinct id once. The result has the shape [*ids.shape, width]."""
    with tf.name_scope(name, "EmbeddingLookupUnique", [params, ids]):
        ids = tf.convert_to_tensor(ids)
        shape = tf.shape(ids)
        distinct, positions = tf.unique(tf.reshape(ids, tf.reduce_prod(shape, keepdims=True)))
        rows = tf.nn.embedding_lookup(params, distinct, partition_strategy)
        outputs = tf.reshape(tf.gather(rows, positions), tf.concat([shape, tf.shape(rows)[1:]], 0))
        outputs.set_shape(ids.shape.concatenate(rows.shape[1:]))
        return outputs


def embed_sequence(
    ids: TensorLike,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = True,
    scope: str | VariableScope | None = None,
    reuse: Reuse | None = None,
) -> Tensor:
    """Looks `ids` [batch, time] up in a variable "embeddings", which gives [batch, time, embed_dim]."""
    shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
    if not (shape or reuse):
        raise ValueError("A new embedding needs vocab_size and embed_dim.")
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = model_variable(
            "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return (embedding_lookup_unique if unique else tf.nn.embedding_lookup)(table, ids)


def _chain(inputs: Any, layer: Any, argument_lists: Any, default_scope: str, scope: Any = None, **kwargs: Any) -> Any:
    prefix = scope or getattr(getattr(layer, "func", layer), "__name__", default_scope.lower())
    with tf.variable_scope(scope, default_scope, [inputs]):
        outputs = tf.convert_to_tensor(inputs)
        for number, arguments in enumerate(argument_lists, 1):
            outputs = layer(outputs, *arguments, scope=f"{prefix}_{number}", **kwargs)
        return outputs


def repeat(inputs: TensorLike, repetitions: int, layer: Callable[..., Any], *args: Any, **kwargs: Any) -> Tensor:
    """Applies `layer` so many times with the same arguments, in the scopes "scope/scope_1" and so on."""
    return _chain(inputs, layer, [args] * repetitions, "Repeat", **kwargs)


def stack(inputs: TensorLike, layer: Callable[..., Any], stack_args: Any, **kwargs: Any) -> Tensor:
    """Applies `layer` once for each item of `stack_args`, in the scopes "scope/scope_1" and so on."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError("stack_args must be a list with the arguments of each layer.")
    lists = [each if isinstance(each, list | tuple) else [each] for each in stack_args]
    return _chain(inputs, layer, lists, "Stack", **kwargs)
