"""InceptionV3 and InceptionResNetV2.

A branch is written as words. `64:3` is a 3x3 convolution with 64 filters and `64:1x7` one of 1x7; `!` leaves out the
padding, and `/2` halves the picture without padding. `max` and `avg` are pools of 3x3, of which `max` halves.
"""

from __future__ import annotations

from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.applications.assembly import (
    FIRST_RELEASES,
    Assembly,
    L,
    application,
    channel_axis,
    channels,
    usual_weights,
)
from stillflow.core.tensor import Tensor

_STEM = "32:3/2 32:3! 64:3 max 80:1! 192:3! max"


def _unit(x: Tensor, word: str, name: str | None = None) -> Tensor:
    if word in ("max", "avg"):
        return (L.MaxPooling2D(3, 2) if word == "max" else L.AveragePooling2D(3, 1, "same"))(x)
    filters, _, window = word.removesuffix("!").removesuffix("/2").partition(":")
    stride, padding = 1 + word.endswith("/2"), "valid" if word.endswith(("!", "/2")) else "same"
    x = L.Conv2D(int(filters), (int(window[0]), int(window[-1])), stride, padding, use_bias=False, name=name)(x)
    x = L.BatchNormalization(channel_axis(), scale=False, name=name and name + "_bn")(x)
    return L.Activation("relu", name=name and name + "_ac")(x)


def _branch(x: Tensor, words: str) -> Tensor:
    for word in words.split():
        x = _unit(x, word)
    return x


def _joined(branches: list[Tensor], name: str | None) -> Tensor:
    return L.Concatenate(channel_axis(), name=name)(branches)


def _mixed(x: Tensor, branches: str, name: str | None) -> Tensor:
    return _joined([_branch(x, words) for words in branches.split("|")], name)


def _inception_v3(parts: Assembly) -> Any:
    blocks = [f"64:1 | 48:1 64:5 | 64:1 96:3 96:3 | avg {n}:1" for n in (32, 64, 64)]
    blocks.append("384:3/2 | 64:1 96:3 96:3/2 | max")
    for n in (128, 160, 160, 192):
        blocks.append(f"192:1 | {n}:1 {n}:1x7 192:7x1 | {n}:1 {n}:7x1 {n}:1x7 {n}:7x1 192:1x7 | avg 192:1")
    blocks.append("192:1 320:3/2 | 192:1 192:1x7 192:7x1 192:3/2 | max")
    x = _branch(parts.input, _STEM)
    for number, branches in enumerate(blocks):
        x = _mixed(x, branches, f"mixed{number}")
    for number in range(2):
        plain = _branch(x, "320:1")
        forks = ("384:1", f"mixed9_{number}"), ("448:1 384:3", None)
        forked = [_mixed(_branch(x, words), "384:1x3 | 384:3x1", name) for words, name in forks]
        x = _joined([plain, *forked, _branch(x, "avg 192:1")], f"mixed{9 + number}")
    return parts.finish(x, "inception_v3", usual_weights(FIRST_RELEASES + "v0.5", "inception_v3", parts.include_top))


def _add_scaled(inputs: list[Tensor], scale: float) -> Tensor:
    return inputs[0] + inputs[1] * scale


def _inception_resnet_v2(parts: Assembly) -> Any:
    stages = (
        ("5b", "96:1 | 48:1 64:5 | 64:1 96:3 96:3 | avg 64:1", 35, "32:1 | 32:1 32:3 | 32:1 48:3 64:3", [0.17] * 10),
        ("6a", "384:3/2 | 256:1 256:3 384:3/2 | max", 17, "192:1 | 128:1 160:1x7 192:7x1", [0.1] * 20),
        (
            *("7a", "256:1 384:3/2 | 256:1 288:3/2 | 256:1 288:3 320:3/2 | max"),
            *(8, "192:1 | 192:1 224:1x3 256:3x1", [0.2] * 9 + [1.0]),
        ),
    )
    x = _branch(parts.input, _STEM)
    for label, entry, size, branches, scales in stages:
        x = _mixed(x, entry, f"mixed_{label}")
        for number, scale in enumerate(scales, 1):
            name = f"block{size}_{number}"
            mixed = _mixed(x, branches, name + "_mixed")
            residual = L.Conv2D(channels(x), 1, padding="same", name=name + "_conv")(mixed)
            x = L.Lambda(_add_scaled, K.int_shape(x)[1:], arguments={"scale": scale}, name=name)([x, residual])
            x = x if scale == 1 else L.Activation("relu", name=name + "_ac")(x)
    address = usual_weights(FIRST_RELEASES + "v0.7", "inception_resnet_v2", parts.include_top)
    return parts.finish(_unit(x, "1536:1", "conv_7b"), "inception_resnet_v2", address)


InceptionV3 = application("InceptionV3", "The third Inception network.", _inception_v3, 299, 75)
InceptionResNetV2 = application("InceptionResNetV2", "Inception with shortcuts.", _inception_resnet_v2, 299, 75)
