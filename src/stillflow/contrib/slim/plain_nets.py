"""VGG and AlexNet in their fully convolutional forms, named as slim's checkpoints are."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import Scope, arg_scope
from stillflow.contrib.layers.outputs import convert_collection_to_dict
from stillflow.contrib.layers.plain import dropout, max_pool2d, repeat
from stillflow.contrib.layers.regularizers import l2_regularizer
from stillflow.contrib.layers.weighted import convolution2d as conv2d
from stillflow.contrib.layers.weighted import fully_connected
from stillflow.core.kinds import BoolLike, FloatLike, ScopeLike


def _defaults(weight_decay: float, biases: Any, **pooling: Any) -> Scope:
    weights = {"weights_regularizer": l2_regularizer(weight_decay), "biases_initializer": biases}
    with arg_scope([conv2d, fully_connected], activation_fn=tf.nn.relu, **weights), arg_scope([conv2d], padding="SAME"):
        with arg_scope([max_pool2d], **pooling) as scope:
            return scope


def vgg_arg_scope(weight_decay: float = 0.0005) -> Scope:
    """The defaults of the VGG networks' layers, for `arg_scope`: ReLU, L2 decay, zero biases and "SAME" padding."""
    return _defaults(weight_decay, tf.zeros_initializer())


def alexnet_v2_arg_scope(weight_decay: float = 0.0005) -> Scope:
    """The defaults of AlexNet's layers, for `arg_scope`: ReLU, L2 decay, biases of 0.1 and "VALID" pooling."""
    return _defaults(weight_decay, tf.constant_initializer(0.1), padding="VALID")


def _vgg_features(depths: tuple[int, ...], net: Any) -> Any:
    for number, (depth, channels) in enumerate(zip(depths, (64, 128, 256, 512, 512)), 1):
        net = max_pool2d(
            repeat(net, depth, conv2d, channels, [3, 3], scope=f"conv{number}"), [2, 2], scope=f"pool{number}"
        )
    return net


def _alexnet_features(net: Any) -> Any:
    net = max_pool2d(conv2d(net, 64, [11, 11], 4, padding="VALID", scope="conv1"), [3, 3], 2, scope="pool1")
    net = max_pool2d(conv2d(net, 192, [5, 5], scope="conv2"), [3, 3], 2, scope="pool2")
    for number, channels in enumerate((384, 384, 256), 3):
        net = conv2d(net, channels, [3, 3], scope=f"conv{number}")
    return max_pool2d(net, [3, 3], 2, scope="pool5")


def _classifier(name: str, features: Callable[[Any], Any], window: int, small_head: bool = False) -> Any:
    """`window` is the size of the features of a standard image. A small head starts with small weights."""

    def network(
        inputs: Any,
        num_classes: int = 1000,
        is_training: BoolLike = True,
        dropout_keep_prob: FloatLike = 0.5,
        spatial_squeeze: bool = True,
        scope: ScopeLike = name,
    ) -> tuple[Any, Any]:
        """Classifies images [batch, 224, 224, 3], and gives (logits [batch, num_classes], end points by name).

        All its layers are convolutions, so without `spatial_squeeze` larger images give a map of logits.
        """
        hidden, last = {}, {}
        if small_head:
            weights = {"weights_initializer": tf.truncated_normal_initializer(0.0, 0.005)}
            hidden = {**weights, "biases_initializer": tf.constant_initializer(0.1)}
            last = {**weights, "biases_initializer": tf.zeros_initializer()}
        with tf.variable_scope(scope, name, [inputs]) as opened:
            key = opened.original_name_scope + "_end_points"
            with arg_scope([conv2d, max_pool2d], outputs_collections=key):
                net = conv2d(features(inputs), 4096, window, padding="VALID", scope="fc6", **hidden)
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout6")
                net = conv2d(net, 4096, 1, scope="fc7", **hidden)
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout7")
                net = conv2d(net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8", **last)
            end_points = convert_collection_to_dict(key)
            if spatial_squeeze:
                net = end_points[f"{opened.name}/fc8"] = tf.squeeze(net, [1, 2], name="fc8/squeezed")
            return net, end_points

    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


vgg_a = _classifier("vgg_a", functools.partial(_vgg_features, (1, 1, 2, 2, 2)), 7)
vgg_16 = _classifier("vgg_16", functools.partial(_vgg_features, (2, 2, 3, 3, 3)), 7)
vgg_19 = _classifier("vgg_19", functools.partial(_vgg_features, (2, 2, 4, 4, 4)), 7)
alexnet_v2 = _classifier("alexnet_v2", _alexnet_features, 5, small_head=True)
