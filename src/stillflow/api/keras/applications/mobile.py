"""MobileNet and MobileNetV2."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.applications.assembly import (
    FIRST_RELEASES,
    Assembly,
    L,
    Shape,
    channel_axis,
    channels,
    height_and_width,
    padded_for_stride,
)
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model

_V1_ALPHAS = {0.25: "2_5", 0.5: "5_0", 0.75: "7_5", 1.0: "1_0"}
_V1_WIDTHS = (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024)
_V2_ALPHAS = (0.35, 0.5, 0.75, 1.0, 1.3, 1.4)
_V2_WIDTHS = (16, *[24] * 2, *[32] * 3, *[64] * 4, *[96] * 3, *[160] * 3, 320)
_V2_RELEASE = "https://github.com/JonathanCMitchell/mobilenet_v2_keras/releases/download/v1.1/"


def _begin(arguments: dict[str, Any], shape: Shape, sizes: Collection[int], alphas: Collection[float]) -> Any:
    """The assembly, and the picture size that names the model. Weights exist only for some widths and sizes."""
    height, width = height_and_width(shape) if shape and len(shape) >= 3 else (None, None)
    size = height if height == width and height in sizes else 224
    if arguments["weights"] == "imagenet" and arguments["alpha"] not in alphas:
        raise ValueError(f"ImageNet's weights exist for an alpha in {list(alphas)}, not {arguments['alpha']}.")
    parts = Assembly(arguments, size)
    return parts, size if parts.is_pretrained else height_and_width(parts.shape)[0]


def _normalized(x: Tensor, name: str, rectifier: str | None, momentum: float = 0.99) -> Tensor:
    x = L.BatchNormalization(channel_axis(-1), momentum, name=name)(x)
    return L.ReLU(6.0, name=rectifier)(x) if rectifier else x


def MobileNet(
    input_shape: Shape = None,
    alpha: float = 1.0,
    depth_multiplier: int = 1,
    dropout: float = 1e-3,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Tensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Model:
    """A small network of separable convolutions, whose widths are multiplied by `alpha`."""
    if weights == "imagenet" and depth_multiplier != 1:
        raise ValueError(f"ImageNet's weights exist for a depth_multiplier of 1, not {depth_multiplier}.")
    parts, size = _begin(locals(), input_shape, (128, 160, 192, 224), _V1_ALPHAS)

    def unit(x: Tensor, convolution: Any) -> Tensor:
        return _normalized(convolution(x), convolution.name + "_bn", convolution.name + "_relu")

    x = L.ZeroPadding2D(((0, 1), (0, 1)), name="conv1_pad")(parts.input)
    x = unit(x, L.Conv2D(int(32 * alpha), 3, 2, use_bias=False, name="conv1"))
    for block, filters in enumerate(_V1_WIDTHS, 1):
        window = (2, "valid") if block in (2, 4, 6, 12) else (1, "same")
        if window[0] == 2:
            x = L.ZeroPadding2D(((0, 1), (0, 1)), name=f"conv_pad_{block}")(x)
        x = unit(x, L.DepthwiseConv2D(3, *window, depth_multiplier, use_bias=False, name=f"conv_dw_{block}"))
        x = unit(x, L.Conv2D(int(filters * alpha), 1, padding="same", use_bias=False, name=f"conv_pw_{block}"))

    def top(x: Tensor) -> Tensor:
        pixel = (1, 1, channels(x)) if channel_axis() == 3 else (channels(x), 1, 1)
        x = L.Reshape(pixel, name="reshape_1")(L.GlobalAveragePooling2D()(x))
        x = L.Conv2D(classes, 1, padding="same", name="conv_preds")(L.Dropout(dropout, name="dropout")(x))
        return L.Activation("softmax", name="act_softmax")(L.Reshape((classes,), name="reshape_2")(x))

    address = f"{FIRST_RELEASES}v0.6/mobilenet_{_V1_ALPHAS.get(alpha)}_{size}_tf{'' if include_top else '_no_top'}.h5"
    return parts.finish(x, f"mobilenet_{alpha:.2f}_{size}", address, top)


def _in_eights(width: float) -> int:
    """The nearest multiple of 8 that is no more than a tenth lower."""
    rounded = max(int(width + 4) // 8 * 8, 8)
    return rounded + 8 * (rounded < 0.9 * width)


def MobileNetV2(
    input_shape: Shape = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Tensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Model:
    """A small network of inverted residual blocks, whose widths are multiplied by `alpha`."""
    shape = input_shape or (K.int_shape(input_tensor) if input_tensor is not None else None)
    parts, size = _begin(locals(), shape, (96, 128, 160, 192, 224), _V2_ALPHAS)
    normalized = partial(_normalized, momentum=0.999)

    def unit(x: Tensor, convolution: Any, rectifies: bool = True) -> Tensor:
        return normalized(convolution(x), convolution.name + "_BN", convolution.name + "_relu" if rectifies else None)

    x = padded_for_stride(parts.input, 3, "Conv1_pad")
    x = normalized(L.Conv2D(_in_eights(32 * alpha), 3, 2, use_bias=False, name="Conv1")(x), "bn_Conv1", "Conv1_relu")
    for block, filters in enumerate(_V2_WIDTHS):
        shortcut, name, halves = x, f"block_{block}_" if block else "expanded_conv_", block in (1, 3, 6, 13)
        if block:
            x = unit(x, L.Conv2D(6 * channels(x), 1, padding="same", use_bias=False, name=name + "expand"))
        x, window = (padded_for_stride(x, 3, name + "pad"), (2, "valid")) if halves else (x, (1, "same"))
        x = unit(x, L.DepthwiseConv2D(3, *window, use_bias=False, name=name + "depthwise"))
        projection = L.Conv2D(
            _in_eights(int(filters * alpha)), 1, padding="same", use_bias=False, name=name + "project"
        )
        x = unit(x, projection, rectifies=False)
        if channels(x) == channels(shortcut) and not halves:
            x = L.Add(name=name + "add")([shortcut, x])
    x = L.Conv2D(_in_eights(1280 * max(alpha, 1)), 1, use_bias=False, name="Conv_1")(x)
    file = f"mobilenet_v2_weights_tf_dim_ordering_tf_kernels_{float(alpha)}_{size}{'' if include_top else '_no_top'}.h5"
    top = partial(parts.classified, name="Logits", pool_name=None)
    return parts.finish(
        normalized(x, "Conv_1_bn", "out_relu"), f"mobilenetv2_{alpha:.2f}_{size}", _V2_RELEASE + file, top
    )
