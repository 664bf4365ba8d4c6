"""The models that stack one kind of block: VGG, ResNet, DenseNet and Xception."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from stillflow.api.keras.applications.assembly import (
    FIRST_RELEASES,
    LATER_RELEASES,
    Assembly,
    L,
    application,
    channel_axis,
    channels,
    usual_weights,
)
from stillflow.core.tensor import Tensor


def _vgg(depths: Sequence[int], parts: Assembly) -> Any:
    x, name = parts.input, f"vgg{sum(depths) + 3}"
    for block, (depth, filters) in enumerate(zip(depths, (64, 128, 256, 512, 512)), 1):
        for number in range(1, depth + 1):
            x = L.Conv2D(filters, 3, padding="same", activation="relu", name=f"block{block}_conv{number}")(x)
        x = L.MaxPooling2D(2, 2, name=f"block{block}_pool")(x)

    def top(x: Tensor) -> Tensor:
        x = L.Flatten(name="flatten")(x)
        for units, activation, label in ((4096, "relu", "fc1"), (4096, "relu", "fc2")):
            x = L.Dense(units, activation, name=label)(x)
        return L.Dense(parts.classes, "softmax", name="predictions")(x)

    return parts.finish(x, name, usual_weights(FIRST_RELEASES + "v0.1", name, parts.include_top), top)


def _normalized(x: Tensor, prefix: str, rectifies: bool = True) -> Tensor:
    x = L.BatchNormalization(channel_axis(), epsilon=1.001e-5, name=prefix + "bn")(x)
    return L.Activation("relu", name=prefix + "relu")(x) if rectifies else x


def _bottleneck(x: Tensor, filters: int, stride: int, projects: bool, name: str) -> Tensor:
    def unit(x: Tensor, number: int, filters: int, size: int, stride: int = 1) -> Tensor:
        x = L.Conv2D(filters, size, stride, "same" if size > 1 else "valid", name=f"{name}_{number}_conv")(x)
        return _normalized(x, f"{name}_{number}_", rectifies=number in (1, 2))

    shortcut = unit(x, 0, 4 * filters, 1, stride) if projects else x
    x = unit(unit(unit(x, 1, filters, 1, stride), 2, filters, 3), 3, 4 * filters, 1)
    return L.Activation("relu", name=name + "_out")(L.Add(name=name + "_add")([shortcut, x]))


def _preactivated_bottleneck(x: Tensor, filters: int, stride: int, projects: bool, name: str) -> Tensor:
    shortcut, x = x, _normalized(x, name + "_preact_")
    if projects:
        shortcut = L.Conv2D(4 * filters, 1, stride, name=name + "_0_conv")(x)
    elif stride > 1:
        shortcut = L.MaxPooling2D(1, stride)(shortcut)
    x = _normalized(L.Conv2D(filters, 1, use_bias=False, name=name + "_1_conv")(x), name + "_1_")
    x = L.ZeroPadding2D(1, name=name + "_2_pad")(x)
    x = _normalized(L.Conv2D(filters, 3, stride, use_bias=False, name=name + "_2_conv")(x), name + "_2_")
    x = L.Conv2D(4 * filters, 1, name=name + "_3_conv")(x)
    return L.Add(name=name + "_out")([shortcut, x])


def _resnet(depths: Sequence[int], is_v2: bool, parts: Assembly) -> Any:
    x = L.ZeroPadding2D(3, name="conv1_pad")(parts.input)
    x = L.Conv2D(64, 7, 2, name="conv1_conv")(x)
    x = x if is_v2 else _normalized(x, "conv1_")
    x = L.MaxPooling2D(3, 2, name="pool1_pool")(L.ZeroPadding2D(1, name="pool1_pad")(x))
    for stage, depth in enumerate(depths):
        for number in range(1, depth + 1):
            # The first version halves the picture as a stage begins, and the second as it ends.
            halves = (number == depth and stage < 3) if is_v2 else (number == 1 and stage > 0)
            block = _preactivated_bottleneck if is_v2 else _bottleneck
            x = block(x, 64 << stage, 1 + halves, number == 1, f"conv{stage + 2}_block{number}")
    x, name = _normalized(x, "post_") if is_v2 else x, f"resnet{3 * sum(depths) + 2}{'v2' * is_v2}"
    address = usual_weights(LATER_RELEASES + "resnet", name, parts.include_top)
    return parts.finish(x, name, address, partial(parts.classified, name="probs"), names_pooling=True)


def _densenet(depths: Sequence[int], parts: Assembly) -> Any:
    def unit(x: Tensor, filters: int, size: int, before: str, name: str) -> Tensor:
        x = _normalized(x, before)
        return L.Conv2D(filters, size, padding="same" if size > 1 else "valid", use_bias=False, name=name + "conv")(x)

    x = L.ZeroPadding2D(3)(parts.input)
    x = _normalized(L.Conv2D(64, 7, 2, use_bias=False, name="conv1/conv")(x), "conv1/")
    x = L.MaxPooling2D(3, 2, name="pool1")(L.ZeroPadding2D(1)(x))
    for stage, depth in enumerate(depths, 2):
        for number in range(1, depth + 1):
            name = f"conv{stage}_block{number}_"
            grown = unit(unit(x, 128, 1, name + "0_", name + "1_"), 32, 3, name + "1_", name + "2_")
            x = L.Concatenate(channel_axis(), name=name + "concat")([x, grown])
        if stage < 5:
            name = f"pool{stage}_"
            x = L.AveragePooling2D(2, 2, name=name + "pool")(unit(x, channels(x) // 2, 1, name, name))
    name = f"densenet{2 * sum(depths) + 5}"
    address = usual_weights(LATER_RELEASES + "densenet", name, parts.include_top)
    return parts.finish(_normalized(x, ""), name, address, partial(parts.classified, name="fc1000"), names_pooling=True)


def _xception(parts: Assembly) -> Any:
    def normalized(x: Tensor, name: str | None) -> Tensor:
        return L.BatchNormalization(channel_axis(-1), name=name and name + "_bn")(x)

    def separable(x: Tensor, filters: int, name: str) -> Tensor:
        return normalized(L.SeparableConv2D(filters, 3, padding="same", use_bias=False, name=name)(x), name)

    def rectified(x: Tensor, name: str) -> Tensor:
        return L.Activation("relu", name=name + "_act")(x)

    x = parts.input
    for filters, stride, name in ((32, 2, "block1_conv1"), (64, 1, "block1_conv2")):
        x = rectified(normalized(L.Conv2D(filters, 3, stride, use_bias=False, name=name)(x), name), name)
    for block, widths in enumerate([(128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024)], 2):
        shortcut, halves = x, len(widths) == 2
        if halves:
            shortcut = normalized(L.Conv2D(widths[-1], 1, 2, "same", use_bias=False)(x), None)
        for number, filters in enumerate(widths, 1):
            name = f"block{block}_sepconv{number}"
            x = separable(x if (block, number) == (2, 1) else rectified(x, name), filters, name)
        x = L.add([L.MaxPooling2D(3, 2, "same", name=f"block{block}_pool")(x) if halves else x, shortcut])
    for filters, name in ((1536, "block14_sepconv1"), (2048, "block14_sepconv2")):
        x = rectified(separable(x, filters, name), name)
    return parts.finish(x, "xception", usual_weights(FIRST_RELEASES + "v0.4", "xception", parts.include_top))


VGG16 = application("VGG16", "VGG with 16 layers.", partial(_vgg, (2, 2, 3, 3, 3)))
VGG19 = application("VGG19", "VGG with 19 layers.", partial(_vgg, (2, 2, 4, 4, 4)))
ResNet50 = application("ResNet50", "ResNet with 50 layers.", partial(_resnet, (3, 4, 6, 3), False))
ResNet101 = application("ResNet101", "ResNet with 101 layers.", partial(_resnet, (3, 4, 23, 3), False))
ResNet152 = application("ResNet152", "ResNet with 152 layers.", partial(_resnet, (3, 8, 36, 3), False))
ResNet50V2 = application("ResNet50V2", "ResNet50 with preactivation.", partial(_resnet, (3, 4, 6, 3), True))
ResNet101V2 = application("ResNet101V2", "ResNet101 with preactivation.", partial(_resnet, (3, 4, 23, 3), True))
ResNet152V2 = application("ResNet152V2", "ResNet152 with preactivation.", partial(_resnet, (3, 8, 36, 3), True))
DenseNet121 = application("DenseNet121", "DenseNet with 121 layers.", partial(_densenet, (6, 12, 24, 16)))
DenseNet169 = application("DenseNet169", "DenseNet with 169 layers.", partial(_densenet, (6, 12, 32, 32)))
DenseNet201 = application("DenseNet201", "DenseNet with 201 layers.", partial(_densenet, (6, 12, 48, 32)))
Xception = application("Xception", "A network of separable convolutions.", _xception, 299, 71)
