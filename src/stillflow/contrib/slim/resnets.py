"""Residual networks (He et al., 2015) and their pre-activation form (2016), named as slim's checkpoints are.

A network is a stem, blocks of units, and a head. `_Design` holds the little in which the two papers differ.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from stillflow.api.public import tf
from stillflow.contrib.framework.arg_scopes import Scope, add_arg_scope, arg_scope
from stillflow.contrib.layers import outputs as named
from stillflow.contrib.layers.initializers import variance_scaling_initializer
from stillflow.contrib.layers.normalization import batch_norm
from stillflow.contrib.layers.plain import max_pool2d, softmax
from stillflow.contrib.layers.regularizers import l2_regularizer
from stillflow.contrib.layers.weighted import convolution2d as conv2d
from stillflow.core.kinds import BoolLike, CollectionKeys, Reuse
from stillflow.core.tensor import Tensor

Settings = dict[str, Any]
_LINEAR: Settings = {"activation_fn": None}
_UNNORMALIZED: Settings = {"activation_fn": None, "normalizer_fn": None}
# Table 1 of the first paper: the units in each of the four blocks, by the number of layers.
_UNIT_COUNTS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
_STEM_CHANNELS, _STEM_STRIDE, _EXPANSION = 64, 4, 4


class Block(NamedTuple):
    """Units under one scope. `args` has the keywords of `unit_fn` for each."""

    scope: str
    unit_fn: Callable[..., Tensor]
    args: list[Settings]


def subsample(inputs: Tensor, factor: int, scope: str | None = None) -> Tensor:
    """Keeps every so many rows and columns."""
    return max_pool2d(inputs, [1, 1], stride=factor, scope=scope) if factor != 1 else inputs


def conv2d_same(
    inputs: Tensor, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: str | None = None
) -> Tensor:
    """Gives what subsampling a dense convolution would. With a stride, "SAME" does that only for some sizes."""
    convolve = functools.partial(
        conv2d, num_outputs=num_outputs, kernel_size=kernel_size, stride=stride, rate=rate, scope=scope
    )
    if stride == 1:
        return convolve(inputs, padding="SAME")
    half, odd = divmod((kernel_size - 1) * rate, 2)
    return convolve(tf.pad(inputs, [[0, 0], [half, half + odd], [half, half + odd], [0, 0]]), padding="VALID")


def _unit_settings(blocks: Sequence[Block], wanted_stride: float | None) -> list[list[Settings]]:
    """Each unit's keywords. Strides beyond the wanted one are not taken, and dilate the units after them instead."""
    plan: list[list[Settings]] = [[] for _ in blocks]
    nominal, has_arrived = 1, wanted_stride == 1
    for settings, block in zip(plan, blocks):
        for given in block.args:
            dilation = {"stride": 1, "rate": int(nominal // (wanted_stride or 1))} if has_arrived else {"rate": 1}
            settings.append(given | dilation)
            nominal *= given.get("stride", 1)
            has_arrived |= nominal == wanted_stride
    if wanted_stride is not None and not has_arrived:
        raise ValueError(f"The blocks' strides never multiply to {wanted_stride:g}; in all they make {nominal}.")
    return plan


@add_arg_scope
def stack_blocks_dense(
    net: Tensor,
    blocks: Sequence[Block],
    output_stride: float | None = None,
    outputs_collections: str | CollectionKeys | None = None,
) -> Tensor:
    """Builds the blocks in turn. The result is at most `output_stride` times smaller than `net`."""
    for (name, unit, _), plan in zip(blocks, _unit_settings(blocks, output_stride)):
        with tf.variable_scope(name, "block", [net]) as opened:
            for number, settings in enumerate(plan, 1):
                with tf.variable_scope(f"unit_{number}", values=[net]):
                    net = unit(net, **settings)
            net = named.finish(net, None, outputs_collections, opened)
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Scope:
    """The defaults that the published checkpoints were trained with."""
    norm: Settings = {"decay": batch_norm_decay, "epsilon": batch_norm_epsilon, "scale": batch_norm_scale}
    norm["updates_collections"] = tf.GraphKeys.UPDATE_OPS
    convolution = {"activation_fn": tf.nn.relu, "normalizer_fn": batch_norm, "normalizer_params": norm}
    convolution.update(
        weights_initializer=variance_scaling_initializer(), weights_regularizer=l2_regularizer(weight_decay)
    )
    with (
        arg_scope([conv2d], **convolution),
        arg_scope([batch_norm], **norm),
        arg_scope([max_pool2d], padding="SAME") as all_three,
    ):
        return all_three


class _Design:
    """In the first paper a unit normalizes what it gives; in the second, what it takes."""

    def __init__(self, name: str, normalizes_inputs: bool) -> None:
        self._name, self._normalizes_inputs = name, normalizes_inputs
        self._before_sum = _UNNORMALIZED if normalizes_inputs else _LINEAR
        self.bottleneck = add_arg_scope(self._unit)
        self.network = functools.partial(self._network)
        vars(self.network).update(default_image_size=224)
        vars(self).update({f"with_{layers}": self._published(layers) for layers in _UNIT_COUNTS})

    def _opening(self, net: Tensor, name: str) -> Tensor:
        return batch_norm(net, activation_fn=tf.nn.relu, scope=name) if self._normalizes_inputs else net

    def _unit(
        self,
        inputs: Tensor,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: str | CollectionKeys | None = None,
        scope: str | None = None,
    ) -> Tensor:
        """Narrows to `depth_bottleneck` channels, convolves, widens to `depth`, and adds the input."""
        widen = functools.partial(conv2d, num_outputs=depth, kernel_size=[1, 1], **self._before_sum)
        with tf.variable_scope(scope, f"bottleneck_{self._name}", [inputs]) as opened:
            taken, fits = self._opening(inputs, "preact"), named.last_dimension(inputs.shape, min_rank=4) == depth
            direct = subsample(inputs, stride, "shortcut") if fits else widen(taken, stride=stride, scope="shortcut")
            narrow = conv2d(taken, depth_bottleneck, [1, 1], stride=1, scope="conv1")
            change = widen(conv2d_same(narrow, depth_bottleneck, 3, stride, rate, "conv2"), stride=1, scope="conv3")
            return named.finish(
                direct + change, None if self._normalizes_inputs else tf.nn.relu, outputs_collections, opened
            )

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        """A block of bottleneck units, of which only the last has the stride."""
        plain = {"depth": _EXPANSION * base_depth, "depth_bottleneck": base_depth, "stride": 1}
        return Block(scope, self.bottleneck, [*(dict(plain) for _ in range(num_units - 1)), plain | {"stride": stride}])

    def _stem(self, images: Tensor) -> Tensor:
        with arg_scope([conv2d], **(_UNNORMALIZED if self._normalizes_inputs else {})):
            edges = conv2d_same(images, _STEM_CHANNELS, 7, 2, scope="conv1")
        return max_pool2d(edges, [3, 3], stride=2, scope="pool1")

    def _head(self, features: Tensor, pools: bool, classes: int | None) -> Tensor:
        features = self._opening(features, "postnorm")
        pooled = tf.reduce_mean(features, [1, 2], keepdims=True, name="pool5") if pools else features
        return pooled if classes is None else conv2d(pooled, classes, [1, 1], scope="logits", **_UNNORMALIZED)

    @contextmanager
    def _recording(self, key: str, is_training: Any) -> Iterator[None]:
        """Puts each convolution's, unit's and block's result in a collection."""
        recorded = [conv2d, self.bottleneck, stack_blocks_dense]
        with arg_scope(recorded, outputs_collections=key), arg_scope([batch_norm], is_training=is_training):
            yield

    def _network(
        self,
        inputs: Tensor,
        blocks: Sequence[Block],
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: str | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Gives the logits, or without `num_classes` the features, and each layer's result by name."""
        taken = _STEM_STRIDE if include_root_block else 1
        if output_stride is not None and output_stride % taken:
            raise ValueError(f"The root block has a stride of {taken}, so output_stride cannot be {output_stride}.")
        with tf.variable_scope(scope, f"resnet_{self._name}", [inputs], reuse=reuse) as opened:
            with self._recording(key := f"{opened.original_name_scope}_end_points", is_training):
                start = self._stem(inputs) if include_root_block else inputs
                features = stack_blocks_dense(start, blocks, output_stride and output_stride // taken)
                result = self._head(features, global_pool, num_classes)
            by_name = named.convert_collection_to_dict(key)
            if num_classes is not None:
                by_name["predictions"] = softmax(result, scope="predictions")
        return result, by_name

    def _published(self, layers: int) -> Callable[..., tuple[Tensor, dict[str, Tensor]]]:
        def network(
            inputs: Tensor,
            num_classes: int | None = None,
            is_training: BoolLike = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Reuse | None = None,
            scope: str | None = f"resnet_{self._name}_{layers}",
        ) -> tuple[Tensor, dict[str, Tensor]]:
            """A network of the papers. Each block doubles the width, and all but the last halve the image."""
            sizes = enumerate(zip(_UNIT_COUNTS[layers], (2, 2, 2, 1)))
            blocks = [self.block(f"block{at + 1}", _STEM_CHANNELS << at, *rest) for at, rest in sizes]
            return self._network(
                inputs, blocks, num_classes, is_training, global_pool, output_stride, reuse=reuse, scope=scope
            )

        return network


v1, v2 = _Design("v1", normalizes_inputs=False), _Design("v2", normalizes_inputs=True)
