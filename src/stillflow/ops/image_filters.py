"""Resizing with a filter that can widen as the image shrinks, so that fine detail does not alias."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.image_resizing import Taps, resampled, resized_shape, transposed

_HALF = np.float32(0.5)


def _lanczos(radius: int, x: Array) -> Array:
    return np.where(x <= radius, np.sinc(x) * np.sinc(x / radius), 0)


def _spline(b: float, c: float, x: Array) -> Array:
    """The cubics of Mitchell and Netravali (1988)."""
    near = np.polyval([12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b], x)
    far = np.polyval([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], x)
    return np.select([x < 1, x < 2], [near, far])


# Each filter's radius, and its weight at a distance, up to a factor.
_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{radius}": (radius, partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (1 + np.sign(0.5 - x)) / 2),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, partial(_spline, 0, 0.5)),
    "mitchellcubic": (2, partial(_spline, 1 / 3, 1 / 3)),
}


@lru_cache(maxsize=128)
def _axis_taps(old: int, new: int, scale: np.float32, shift: np.float32, kind: str, antialias: bool) -> Taps:
    (radius, weigh), step = _FILTERS[kind], 1 / scale
    width = max(step, np.float32(1)) if antialias else np.float32(1)
    centres = ((np.arange(new, dtype=np.float32) + _HALF) * step - shift * step)[:, None]
    first = np.ceil(centres - radius * width - _HALF).clip(0, old - 1)
    sources = first + np.arange(min(2 * int(np.ceil(radius * width)) + 1, old), dtype=np.float32)
    weights = weigh(np.abs(sources + _HALF - centres) / width) * ((sources < old) & (centres >= 0) & (centres <= old))
    totals = weights.sum(1, keepdims=True)
    return sources.clip(0, old - 1).astype(np.int32), (weights / np.where(totals, totals, 1)).astype(np.float32)


def _taps(shape: Sequence[int], size: Sequence[int], scale: Array, shift: Array, kind: str, wide: bool) -> list[Taps]:
    if kind.lower() not in _FILTERS:
        raise errors.invalid(f"kernel_type must be one of {', '.join(_FILTERS)}, not {kind!r}.")
    if len(shape) != 4 or not np.shape(size) == scale.shape == shift.shape == (2,):
        raise errors.invalid("Give [batch, height, width, channels], and two each of sizes, scales and translations.")
    if not all(each > 0 for each in (*map(int, shape[1:3]), *size, *scale)):
        raise errors.invalid(f"Cannot resize {shape} to {list(size)} by the scales {scale}: all must be positive.")
    return [
        _axis_taps(int(old), int(new), *rest, kind.lower(), wide)
        for old, new, *rest in zip(shape[1:], size, scale, shift)
    ]


@op(
    "ScaleAndTranslate",
    "images: T, size!: int32, scale!: float32, translation!: float32 -> resized_images: float32",
    shape=resized_shape,
    types=dtypes.REALS,
)
def scale_and_translate(
    xp: Arrays,
    images: Array,
    size: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    taps = _taps(images.shape, size.tolist(), scale, translation, kernel_type, antialias)
    return resampled(xp, xp.cast(images, np.float32), taps)


@op(
    "ScaleAndTranslateGrad",
    "grads: T, original_image: T, scale!: float32, translation!: float32 -> output: T",
    shape=lambda op: op.inputs[1].extents,
    types=[dtypes.float32],
)
def scale_and_translate_grad(
    xp: Arrays,
    grads: Array,
    original_image: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    shape, size = original_image.shape, [int(each) for each in grads.shape[1:3]]
    taps = _taps(shape, size, scale, translation, kernel_type, antialias)
    return resampled(xp, grads, [transposed(each, int(old)) for each, old in zip(taps, shape[1:])])


@scale_and_translate.gradient
def _gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    options = {name: op.attrs[name] for name in ("kernel_type", "antialias")}
    return [raw.ScaleAndTranslateGrad(grad, op.inputs[0], *op.inputs[2:], **options), None, None, None]
