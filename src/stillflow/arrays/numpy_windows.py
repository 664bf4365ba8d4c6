"""Convolution and pooling in NumPy, channels last, for any number of spatial axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.numpy_products import product
from stillflow.arrays.primitives import Array, Window

# Patches are gathered for this many elements at a time, so that they stay near the cache and memory stays bounded.
_PATCH_ELEMENTS = 1 << 21


def interior(window: Window, shape: Sequence[int]) -> tuple[slice, ...]:
    return (slice(None), *(slice(before, before + extent) for (before, _), extent in zip(window.padding, shape[1:])))


def _blank(window: Window, shape: Sequence[int], dtype: Any, fill: Any = 0) -> np.ndarray:
    extents = (extent + sum(pair) for extent, pair in zip(shape[1:], window.padding))
    return np.full((shape[0], *extents, shape[-1]), fill, dtype)


def _padded(x: Array, window: Window, fill: Any = 0) -> np.ndarray:
    if not any(map(any, window.padding)):
        return x
    padded = _blank(window, x.shape, x.dtype, fill)
    padded[interior(window, x.shape)] = x
    return padded


def taps(window: Window, output: Sequence[int]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each position in the window, with the elements of the padded input that it meets."""
    for tap in np.ndindex(*window.size):
        spans = zip(tap, window.dilations, window.strides, output)
        yield tap, (slice(None), *(slice(at * gap, at * gap + count * step, step) for at, gap, step, count in spans))


def _output_shape(x: Array, window: Window, channels: int) -> tuple[int, ...]:
    return (x.shape[0], *window.output_extents(x.shape[1:-1]), channels)


def _patches(x: Array, window: Window) -> Iterator[tuple[slice, np.ndarray]]:
    """Some images at a time, as a matrix with a row for each output position."""
    padded, output = _padded(x, window), window.output_extents(x.shape[1:-1])
    steps = padded.strides[1:-1]
    view = np.lib.stride_tricks.as_strided(
        padded,
        (x.shape[0], *output, *window.size, x.shape[-1]),
        (
            padded.strides[0],
            *np.multiply(steps, window.strides),
            *np.multiply(steps, window.dilations),
            padded.strides[-1],
        ),
    )
    if view.size:
        images = max(_PATCH_ELEMENTS // view[0].size, 1)
        for start in range(0, len(view), images):
            some = slice(start, start + images)
            yield some, view[some].reshape(-1, math.prod(window.size) * x.shape[-1])


def conv(x: Array, filters: Array, window: Window) -> Array:
    result = np.zeros(_output_shape(x, window, filters.shape[-1]), x.dtype)
    for some, patches in _patches(x, window):
        result[some] = product(patches, filters.reshape(patches.shape[1], -1)).reshape(result[some].shape)
    return result


def conv_filter_grad(x: Array, grad: Array, window: Window) -> Array:
    result = np.zeros((*window.size, x.shape[-1], grad.shape[-1]), x.dtype)
    for some, patches in _patches(x, window):
        result += product(patches.T, grad[some].reshape(len(patches), -1)).reshape(result.shape)
    return result


def conv_input_grad(grad: Array, filters: Array, window: Window, input_shape: Sequence[int]) -> Array:
    result = _blank(window, input_shape, grad.dtype)
    rows = grad.reshape(math.prod(grad.shape[:-1]), grad.shape[-1])
    for tap, met in taps(window, grad.shape[1:-1]):
        result[met] += product(rows, filters[tap].T).reshape(*grad.shape[:-1], input_shape[-1])
    return result[interior(window, input_shape)]


def depthwise(x: Array, filters: Array, window: Window) -> Array:
    result, padded = np.zeros(_output_shape(x, window, x.shape[-1]), x.dtype), _padded(x, window)
    for tap, met in taps(window, result.shape[1:-1]):
        result += padded[met] * filters[tap]
    return result


def depthwise_input_grad(grad: Array, filters: Array, window: Window, input_shape: Sequence[int]) -> Array:
    result = _blank(window, input_shape, grad.dtype)
    for tap, met in taps(window, grad.shape[1:-1]):
        result[met] += grad * filters[tap]
    return result[interior(window, input_shape)]


def depthwise_filter_grad(x: Array, grad: Array, window: Window) -> Array:
    result, padded = np.empty((*window.size, x.shape[-1]), x.dtype), _padded(x, window)
    for tap, met in taps(window, grad.shape[1:-1]):
        result[tap] = (padded[met] * grad).sum(tuple(range(x.ndim - 1)))
    return result


def max_pool(x: Array, window: Window, lowest: Any) -> Array:
    result, padded = np.full(_output_shape(x, window, x.shape[-1]), lowest, x.dtype), _padded(x, window, lowest)
    for _, met in taps(window, result.shape[1:-1]):
        np.maximum(result, padded[met], out=result)
    return result


def max_pool_grad(x: Array, pooled: Array, grad: Array, window: Window) -> Array:
    result, padded = _blank(window, x.shape, grad.dtype), _padded(x, window, np.nan if x.dtype.kind == "f" else 0)
    unclaimed = np.ones(pooled.shape, bool)
    for _, met in taps(window, pooled.shape[1:-1]):
        claims = (padded[met] == pooled) & unclaimed
        result[met] += grad * claims
        unclaimed ^= claims
    return result[interior(window, x.shape)]
