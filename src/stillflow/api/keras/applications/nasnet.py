"""NASNet-A, in its mobile and its large size."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.applications.assembly import (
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

_RELEASE = "https://github.com/titu1994/Keras-NASNet/releases/download/v1.2/"
_UNBIASED = {"use_bias": False, "kernel_initializer": "he_normal"}


def _normalized(x: Tensor, name: str) -> Tensor:
    return L.BatchNormalization(channel_axis(-1), 0.9997, name=name)(x)


def _rectified(x: Tensor, name: str | None = None) -> Tensor:
    return L.Activation("relu", name=name)(x)


class _Cell:
    """Five blocks, each the sum of two branches, that draw on the outputs of the two cells before."""

    def __init__(self, kind: str, label: object, filters: int) -> None:
        self.kind, self.label, self.filters = kind, label, filters

    def _name(self, part: str) -> str:
        return f"{self.kind}_{part}_{self.label}"

    def _pointwise(self, x: Tensor, name: str, share: int = 1) -> Tensor:
        return L.Conv2D(self.filters // share, 1, padding="same", name=name, **_UNBIASED)(x)

    def _adjusted(self, earlier: Tensor, latest: Tensor) -> Tensor:
        """The earlier input at the size of the latest, with this cell's width."""
        label = self.label
        if height_and_width(K.int_shape(earlier))[1] != height_and_width(K.int_shape(latest))[1]:
            with K.name_scope(f"adjust_reduction_block_{label}"):
                x, halves = _rectified(earlier, f"adjust_relu_1_{label}"), []
                for number in (1, 2):
                    if number == 2:
                        x = L.Cropping2D(((1, 0), (1, 0)))(L.ZeroPadding2D(((0, 1), (0, 1)))(x))
                    sampled = L.AveragePooling2D(1, 2, name=f"adjust_avg_pool_{number}_{label}")(x)
                    halves.append(self._pointwise(sampled, f"adjust_conv_{number}_{label}", 2))
                return _normalized(L.concatenate(halves, channel_axis(-1)), f"adjust_bn_{label}")
        if channels(earlier) == self.filters:
            return earlier
        with K.name_scope(f"adjust_projection_block_{label}"):
            x = self._pointwise(_rectified(earlier), f"adjust_conv_projection_{label}")
            return _normalized(x, f"adjust_bn_{label}")

    def _separable(self, x: Tensor, part: str, size: int, halves: bool = False) -> Tensor:
        name = self._name(part)
        with K.name_scope(f"separable_conv_block_{name}"):
            for number in (1, 2):
                x, window = _rectified(x), (1, "same")
                if halves and number == 1:
                    x, window = padded_for_stride(x, size, f"separable_conv_1_pad_{name}"), (2, "valid")
                x = L.SeparableConv2D(self.filters, size, *window, name=f"separable_conv_{number}_{name}", **_UNBIASED)(
                    x
                )
                x = _normalized(x, f"separable_conv_{number}_bn_{name}")
        return x

    def _average(self, x: Tensor, part: str) -> Tensor:
        return L.AveragePooling2D(3, 1, "same", name=self._name(part))(x)

    def _normal(self, h: Tensor, p: Tensor) -> list[Tensor]:
        blocks = (
            lambda: [self._separable(h, "left1", 5), self._separable(p, "right1", 3)],
            lambda: [self._separable(p, "left2", 5), self._separable(p, "right2", 3)],
            lambda: [self._average(h, "left3"), p],
            lambda: [self._average(p, "left4"), self._average(p, "right4")],
            lambda: [self._separable(h, "left5", 3), h],
        )
        sums = [p]
        for number, branches in enumerate(blocks, 1):
            with K.name_scope(f"block_{number}"):
                sums.append(L.add(branches(), name=self._name(f"add_{number}")))
        return sums

    def _reduction(self, h: Tensor, p: Tensor) -> list[Tensor]:
        padded, sums = padded_for_stride(h, 3, self._name("pad_1")), list[Tensor]()

        def pooled(pool: Any, part: str) -> Tensor:
            return pool(3, 2, name=self._name(part))(padded)

        blocks = (
            ("add_1", lambda: [self._separable(h, "left1", 5, True), self._separable(p, "right1", 7, True)]),
            ("add_2", lambda: [pooled(L.MaxPooling2D, "left2"), self._separable(p, "right2", 7, True)]),
            ("add3", lambda: [pooled(L.AveragePooling2D, "left3"), self._separable(p, "right3", 5, True)]),
            (None, lambda: [sums[1], self._average(sums[0], "left4")]),
            ("add4", lambda: [self._separable(sums[0], "left4", 3), pooled(L.MaxPooling2D, "right5")]),
        )
        for number, (part, branches) in enumerate(blocks, 1):
            with K.name_scope(f"block_{number}"):
                sums.append(L.add(branches(), name=part and self._name(part)))
        return sums[1:]

    def __call__(self, latest: Tensor, earlier: Tensor | None) -> Tensor:
        with K.name_scope(self._name("A_block")):
            with K.name_scope("adjust_block"):
                earlier = latest if earlier is None else self._adjusted(earlier, latest)
            x = _normalized(self._pointwise(_rectified(latest), self._name("conv_1")), self._name("bn_1"))
            sums = (self._normal if self.kind == "normal" else self._reduction)(x, earlier)
            return L.concatenate(sums, channel_axis(-1), name=self._name("concat"))


def _nasnet(arguments: dict[str, Any], size_name: str, size: int, stem: int, filters: int, depth: int) -> Any:
    parts = Assembly(arguments, size, needs_size=True)
    x = _normalized(L.Conv2D(stem, 3, 2, name="stem_conv1", **_UNBIASED)(parts.input), "stem_bn1")
    x, earlier = _Cell("reduction", "stem_1", filters // 4)(x, None), x
    x, earlier = _Cell("reduction", "stem_2", filters // 2)(x, earlier), x
    for stage in range(3):
        if stage:
            reduced = _Cell("reduction", f"reduce_{stage * depth}", filters << stage)(x, earlier)
            x, earlier = reduced, earlier if size_name == "large" else x
        for number in range(depth):
            x, earlier = _Cell("normal", stage * depth + number + bool(stage), filters << stage)(x, earlier), x
    file = f"NASNet-{size_name}{'' if parts.include_top else '-no-top'}.h5"
    top = partial(parts.classified, pool_name=None)
    return parts.finish(_rectified(x), "NASNet", _RELEASE + file, top, cached_as=file.lower().replace("-", "_"))


def NASNetMobile(
    input_shape: Shape = None,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Tensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Model:
    """The small NASNet-A, for pictures of 224x224."""
    return _nasnet(locals(), "mobile", 224, stem=32, filters=44, depth=4)


def NASNetLarge(
    input_shape: Shape = None,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Tensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Model:
    """The large NASNet-A, for pictures of 331x331."""
    return _nasnet(locals(), "large", 331, stem=96, filters=168, depth=6)
