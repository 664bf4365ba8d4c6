"""Residual networks (He et al., 2015) and their pre-activation form (2016), named as slim's checkpoints are."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import Scope, add_arg_scope, arg_scope
from stillflow.contrib.layers import outputs as named
from stillflow.contrib.layers.initializers import variance_scaling_initializer
from stillflow.contrib.layers.normalization import batch_norm
from stillflow.contrib.layers.plain import max_pool2d, softmax
from stillflow.contrib.layers.regularizers import l2_regularizer
from stillflow.contrib.layers.weighted import convolution2d as conv2d

_BARE = {"activation_fn": None, "normalizer_fn": None}


class Block(NamedTuple):
    scope: str
    unit_fn: Callable[..., Any]
    args: list[dict[str, Any]]  # one for each unit


def subsample(inputs: Any, factor: int, scope: Any = None) -> Any:
    return inputs if factor == 1 else max_pool2d(inputs, [1, 1], stride=factor, scope=scope)


def conv2d_same(inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None) -> Any:
    """Pads the same way whatever the input's size, which "SAME" does not when there is a stride."""
    if stride > 1:
        total = (kernel_size - 1) * rate
        inputs = tf.pad(inputs, [[0, 0], *[[total // 2, total - total // 2]] * 2, [0, 0]])
    padding = "VALID" if stride > 1 else "SAME"
    return conv2d(inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope)


@add_arg_scope
def stack_blocks_dense(net: Any, blocks: Any, output_stride: Any = None, outputs_collections: Any = None) -> Any:
    """Once the strides multiply to `output_stride`, further ones become dilation."""
    reached = rate = 1
    for block in blocks:
        with tf.variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                with tf.variable_scope(f"unit_{number}", values=[net]):
                    if reached == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        reached *= unit.get("stride", 1)
            net = named.collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, reached):
        raise ValueError("The blocks' strides never multiply to output_stride.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Scope:
    settings = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": tf.GraphKeys.UPDATE_OPS,
    }
    weights = {
        "weights_regularizer": l2_regularizer(weight_decay),
        "weights_initializer": variance_scaling_initializer(),
    }
    with arg_scope([conv2d], activation_fn=tf.nn.relu, normalizer_fn=batch_norm, normalizer_params=settings, **weights):
        with arg_scope([batch_norm], **settings), arg_scope([max_pool2d], padding="SAME") as scope:
            return scope


class _Version:
    """The functions of one of the two forms."""

    def __init__(self, version: str, preactivated: bool) -> None:
        self._version, self._preactivated = version, preactivated
        self.bottleneck = add_arg_scope(self._bottleneck)
        self.network = functools.partial(self._network)
        vars(self.network).update(default_image_size=224)
        self.with_50, self.with_101 = self._standard(50, 4, 6), self._standard(101, 4, 23)
        self.with_152, self.with_200 = self._standard(152, 8, 36), self._standard(200, 24, 36)

    def _bottleneck(
        self,
        inputs: Any,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        linear = _BARE if self._preactivated else {"activation_fn": None}
        with tf.variable_scope(scope, f"bottleneck_{self._version}", [inputs]) as opened:
            net = batch_norm(inputs, activation_fn=tf.nn.relu, scope="preact") if self._preactivated else inputs
            if depth == named.last_dimension(inputs.shape, min_rank=4):
                shortcut = subsample(inputs, stride, "shortcut")
            else:
                shortcut = conv2d(net, depth, [1, 1], stride=stride, scope="shortcut", **linear)
            net = conv2d(net, depth_bottleneck, [1, 1], stride=1, scope="conv1")
            net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
            net = shortcut + conv2d(net, depth, [1, 1], stride=1, scope="conv3", **linear)
            return named.finish(net, None if self._preactivated else tf.nn.relu, outputs_collections, opened)

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        depths = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
        return Block(scope, self.bottleneck, [{**depths, "stride": each} for each in [1] * (num_units - 1) + [stride]])

    def _network(
        self,
        inputs: Any,
        blocks: Any,
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        if include_root_block and output_stride:
            if output_stride % 4:
                raise ValueError(f"The root block has a stride of 4, so output_stride cannot be {output_stride}.")
            output_stride //= 4
        with tf.variable_scope(scope, f"resnet_{self._version}", [inputs], reuse=reuse) as opened:
            key = opened.original_name_scope + "_end_points"
            collecting = arg_scope([conv2d, self.bottleneck, stack_blocks_dense], outputs_collections=key)
            with collecting, arg_scope([batch_norm], is_training=is_training):
                net = inputs
                if include_root_block:
                    with arg_scope([conv2d], **(_BARE if self._preactivated else {})):
                        net = conv2d_same(net, 64, 7, stride=2, scope="conv1")
                    net = max_pool2d(net, [3, 3], stride=2, scope="pool1")
                net = stack_blocks_dense(net, blocks, output_stride)
                if self._preactivated:
                    net = batch_norm(net, activation_fn=tf.nn.relu, scope="postnorm")
                if global_pool:
                    net = tf.reduce_mean(net, [1, 2], name="pool5", keepdims=True)
                if num_classes is None:
                    return net, named.convert_collection_to_dict(key)
                net = conv2d(net, num_classes, [1, 1], scope="logits", **_BARE)
                return net, named.convert_collection_to_dict(key) | {"predictions": softmax(net, scope="predictions")}

    def _standard(self, layers: int, second_units: int, third_units: int) -> Callable[..., Any]:
        def network(
            inputs: Any,
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Any = None,
            scope: Any = f"resnet_{self._version}_{layers}",
        ) -> tuple[Any, Any]:
            plan = (64, 3, 2), (128, second_units, 2), (256, third_units, 2), (512, 3, 1)
            blocks = [self.block(f"block{number}", *each) for number, each in enumerate(plan, 1)]
            return self._network(
                inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope
            )

        return network


v1, v2 = _Version("v1", preactivated=False), _Version("v2", preactivated=True)
