"""Winograd's minimal filtering (Lavin and Gray, 2016), along the width of a 2-D convolution.

Four outputs of a filter of width r take 3 + r products instead of 4 r: the filter and 3 + r inputs are evaluated as
polynomials at as many points, multiplied there, and interpolated back. One axis only keeps the rounding error within
a few times that of the direct sum, and the transformed arrays small.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Window
from stillflow.engines.native.lower.contractions import contract
from stillflow.engines.native.lower.views import View

_TILE = 4
# With infinity, these make the transforms' entries exact in binary, and no larger than they must be.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
# The transforms cost about as much for each channel as this many products do.
_TRANSFORM_PRODUCTS = 30


def pays(x: Array, output_channels: int, window: Window) -> bool:
    if x.ndim != 4 or window.size[1] not in (3, 5) or (window.strides[1], window.dilations[1]) != (1, 1):
        return False
    (height, width), channels = window.output_extents(x.shape[1:3]), x.shape[3]
    rows, points, pairs = x.shape[0] * height, _TILE - 1 + window.size[1], window.size[0] * channels * output_channels
    transforms = _TRANSFORM_PRODUCTS * (channels * window.strides[0] + output_channels)
    cost = points * (rows * -(-width // _TILE) * (pairs + transforms) + _TRANSFORM_PRODUCTS * pairs)
    return cost < 0.85 * rows * width * window.size[1] * pairs


def padding(x: View, window: Window) -> list[tuple[int, int]]:
    """The window's, widened to whole tiles."""
    before, after = window.padding[1]
    return [window.padding[0], (before, after + -window.output_extents(x.shape[1:3])[1] % _TILE)]


@cache
def _transforms(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the inputs, the filter and the outputs to the points."""
    points = _POINTS[: _TILE + size - 2]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([*(math.prod(each - other for other in points if other != each) for each in points), 1])[:, None]
    of_inputs = np.linalg.inv(powers(_TILE + size - 1)).T * scales
    return np.round(of_inputs * 1024) / 1024, powers(size) / scales, powers(_TILE)


def _combined(xp: Any, matrix: np.ndarray, arrays: Sequence[View], axis: int) -> View:
    """The matrix times the arrays, with the results stacked along a new axis."""
    dtype, results = arrays[0].dtype, []
    for row in matrix:
        first, *others = sorted(
            ((x, float(factor)) for x, factor in zip(arrays, row) if factor), key=lambda term: term[1] != 1
        )
        total = first[0] * xp.literal(first[1], dtype)
        total = reduce(
            lambda total, term: xp.map("multiply_add", [term[0], xp.literal(term[1], dtype), total], dtype),
            others,
            total,
        )
        results.append(total[(*[slice(None)] * axis, None)])
    return xp.concatenate(results, axis)


def _input_patches(xp: Any, padded: View, window: Window, height: int) -> View:
    """[point, batch, output row, tile, filter row, channel]"""
    of_inputs = _transforms(window.size[1])[0]
    tiles = (padded.shape[2] - window.size[1] + 1) // _TILE
    x = _combined(xp, of_inputs, [padded[:, :, start::_TILE][:, :, :tiles] for start in range(len(of_inputs))], 0)
    point, batch, row, tile, channel = x.strides
    shape = (*x.shape[:2], height, tiles, window.size[0], x.shape[4])
    return x.view(shape, (point, batch, row * window.strides[0], tile, row * window.dilations[0], channel))


def conv(xp: Any, padded: View, filters: View, window: Window, output: Sequence[int]) -> Array:
    _, of_filter, of_outputs = _transforms(window.size[1])
    weights = _combined(xp, of_filter, [filters[:, column] for column in range(window.size[1])], 0)
    products = contract(xp, _input_patches(xp, padded, window, output[0]), weights[:, None, None, None], 4)
    tiles = _combined(xp, of_outputs.T, [products[point] for point in range(len(products))], 3)
    return xp.reshape(tiles, (*tiles.shape[:2], -1, tiles.shape[4]))[:, :, : output[1]]


def conv_filter_grad(xp: Any, padded: View, grad: View, window: Window) -> Array:
    _, of_filter, of_outputs = _transforms(window.size[1])
    batch, height, width, channels = grad.shape
    grad = xp.embed(grad, (batch, height, width + -width % _TILE, channels), (slice(None), slice(None), slice(width)))
    spread = _combined(xp, of_outputs, [grad[:, :, start::_TILE] for start in range(_TILE)], 0)
    patches = _input_patches(xp, padded, window, height).permuted([0, 4, 5, 1, 2, 3])
    products = contract(xp, patches, spread[:, None, None], 3)
    return _combined(xp, of_filter.T, [products[point] for point in range(len(products))], 1)
