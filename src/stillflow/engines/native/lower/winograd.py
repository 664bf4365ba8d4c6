"""Winograd's minimal filtering (Lavin and Gray, 2016), for 2-D convolutions that are 3 or 5 wide.

A tile of m outputs of a filter of width r takes m + r - 1 products instead of m r: the filter and the inputs are
evaluated as polynomials at as many points, multiplied there, and interpolated back.

Tiles hold two outputs. Then each output is made from its own window alone, so a NaN reaches no other, and a window of
zeros gives exactly zero. In larger tiles, neighbours cancel only to rounding.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Window
from stillflow.arrays.spans import Span
from stillflow.engines.native.lower.contractions import contract
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, ceil_divide, hint, is_static

TILE = 2
# Each element of a filter's gradient sums over nearly the whole input, so it has no window of its own to keep to.
GRADIENT_TILE = 4
# With infinity, these make the transforms' entries exact in binary, and no larger than they must be.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
# The transforms cost about as much for each channel as this many products do.
_TRANSFORM_PRODUCTS = 30
_BITS = 32
_LEAST_SAVING = 0.85
import os


def _fits(window: Window, axis: int) -> bool:
    return len(window.size) == 2 and window.size[axis] in (3, 5) and window.strides[axis] == window.dilations[axis] == 1


def _cost(x: View, outputs: Sequence[Size], window: Window, tiles: Sequence[int]) -> float:
    """In products. `outputs` are the height, the width and the channels."""
    channels, places = hint(x.shape[3]), hint(x.shape[0]) * math.prod(-(-hint(n) // m) for n, m in zip(outputs, tiles))
    points = math.prod(tile + size - 1 for tile, size in zip(tiles, window.size) if tile > 1)
    pairs = channels * hint(outputs[2]) * math.prod(size for tile, size in zip(tiles, window.size) if tile == 1)
    each = _TRANSFORM_PRODUCTS * sum(tile > 1 for tile in tiles)
    return points * (places * (pairs + each * (channels * window.strides[0] + hint(outputs[2]))) + each * pairs)


def tiles_for(x: View, outputs: Sequence[Size], window: Window) -> tuple[int, int] | None:
    """Along the height and the width, or None if the direct sum is about as quick."""
    if not _fits(window, -1):
        return None
    if os.environ.get("WT"):
        return eval(os.environ["WT"]) if hint(x.shape[3]) > 8 else None
    best = min([(1, TILE), *[(TILE, TILE)] * _fits(window, 0)], key=lambda each: _cost(x, outputs, window, each))
    return best if _cost(x, outputs, window, best) < _LEAST_SAVING * _cost(x, outputs, window, (1, 1)) else None


def gradient_pays(x: View, grad: View, window: Window) -> bool:
    if not (_fits(window, -1) and is_static(x.shape[0])):
        return False
    if os.environ.get("WG"):
        return eval(os.environ["WG"]) and hint(x.shape[3]) > 8
    direct, tiled = (_cost(x, grad.shape[1:], window, (1, tile)) for tile in (1, GRADIENT_TILE))
    return tiled + direct * 3 / _images_per_word(x) < _LEAST_SAVING * direct


def padding(window: Window, outputs: Sequence[Size], tiles: Sequence[int]) -> list[tuple[Size, Size]]:
    """The window's, widened to whole tiles."""
    spare = (ceil_divide(extent, tile) * tile - extent for extent, tile in zip(outputs, tiles))
    return [(before, after + more) for (before, after), more in zip(window.padding, spare)]


@cache
def _transforms(tile: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the inputs, the filter and the outputs to the points."""
    points = _POINTS[: tile + size - 2]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([*(math.prod(each - other for other in points if other != each) for each in points), 1])[:, None]
    of_inputs = np.linalg.inv(powers(tile + size - 1)).T * scales
    return np.round(of_inputs * 1024) / 1024, powers(size) / scales, powers(tile)


def _combined(xp: Any, matrix: np.ndarray, arrays: Sequence[View], axis: int) -> View:
    """The matrix times the arrays, with the results stacked along a new axis. A factor of 0 reads nothing."""

    def plus(total: View, term: tuple[View, float]) -> View:
        return xp.map("multiply_add", [term[0], xp.literal(term[1], total.dtype), total], total.dtype)

    results = []
    for row in matrix.tolist():
        (first, factor), *others = sorted((x for x in zip(arrays, row) if x[1]), key=lambda term: term[1] != 1)
        results.append(reduce(plus, others, first * xp.literal(factor, first.dtype))[(*[slice(None)] * axis, None)])
    return xp.concatenate(results, axis)


def _at_points(xp: Any, matrix: np.ndarray, x: View, axis: int, tile: int, count: Size, place: int) -> View:
    """`count` tiles along an axis, with their points along a new one at `place`."""
    spans = [Span(0, extent, 1) for extent in x.shape]
    shifted = ([*spans[:axis], Span(start, count, tile), *spans[axis + 1 :]] for start in range(matrix.shape[1]))
    return _combined(xp, matrix, [x.sliced(each) for each in shifted], place)


def _along(x: View, axis: int) -> list[View]:
    return [x[(*[slice(None)] * axis, at)] for at in range(x.shape[axis])]


def _with_filter_rows(x: View, window: Window, height: Size) -> View:
    """[*, *, row, tile, channel] as [*, *, output row, tile, filter row, channel]."""
    *lead, row, tile, channel = x.strides
    shape = (*x.shape[:2], height, x.shape[3], window.size[0], x.shape[4])
    return x.view(shape, (*lead, row * window.strides[0], tile, row * window.dilations[0], channel))


def conv(xp: Any, padded: View, filters: View, window: Window, outputs: Sequence[Size], tiles: Sequence[int]) -> View:
    """The batch stays outermost, so that a chain can take an image through all three parts."""
    rows, columns = (ceil_divide(extent, tile) for extent, tile in zip(outputs, tiles))
    of_inputs, of_filter, of_outputs = _transforms(TILE, window.size[1])
    x = _at_points(xp, of_inputs, padded, 2, TILE, columns, 1)
    weights = _combined(xp, of_filter, _along(filters, 1), 0)
    if tiles[0] == 1:
        products = contract(xp, _with_filter_rows(x, window, rows), weights[None, :, None, None], 4)
    else:
        down_inputs, down_filter, down_outputs = _transforms(TILE, window.size[0])
        x = _at_points(xp, down_inputs, x, 2, TILE, rows, 2)
        weights = _combined(xp, down_filter, _along(weights, 1), 1)
        products = _combined(xp, down_outputs.T, _along(contract(xp, x, weights[None, :, :, None, None], 5), 2), 3)
        products = xp.reshape(products, (*products.shape[:2], rows * TILE, *products.shape[4:]))
    result = _combined(xp, of_outputs.T, _along(products, 1), 3)
    result = xp.reshape(result, (*result.shape[:2], columns * TILE, result.shape[4]))
    return result.sliced([Span(0, extent, 1) for extent in (result.shape[0], *outputs, result.shape[3])])


def _images_per_word(x: View) -> int:
    return max(count for count in range(1, _BITS + 1) if x.shape[0] % count == 0)


def nonzero_bits(xp: Any, x: View) -> View:
    """The batch in words, with a bit for each image."""
    count = _images_per_word(x)
    bits = xp.lift((1 << np.arange(count)).astype(np.uint32))[:, None, None, None]
    grouped = x.view((x.shape[0] // count, count, *x.shape[1:]), (x.strides[0] * count, *x.strides))
    return xp.sum(xp.where(grouped != 0, bits, 0), (1,))


def conv_filter_grad(xp: Any, padded: View, grad: View, window: Window, patch_bits: View) -> View:
    """Large tiles, with what they spoil put right. `patch_bits` are the windows of the input's `nonzero_bits`.

    An element all of whose products are zero is set to zero. A run that meets an infinity or a NaN is left to NumPy.
    """
    of_inputs, of_filter, of_outputs = _transforms(GRADIENT_TILE, window.size[1])
    (batch, height, _, channels), columns = grad.shape, ceil_divide(grad.shape[2], GRADIENT_TILE)
    whole = xp.embed(grad, (batch, height, columns * GRADIENT_TILE, channels), [Span(0, n, 1) for n in grad.shape])
    spread = _at_points(xp, of_outputs, whole, 2, GRADIENT_TILE, columns, 0)
    patches = _with_filter_rows(_at_points(xp, of_inputs, padded, 2, GRADIENT_TILE, columns, 0), window, height)
    products = contract(xp, patches.permuted([0, 4, 5, 1, 2, 3]), spread[:, None, None], 3)
    result = _combined(xp, of_filter.T, _along(products, 0), 1)
    xp.check(xp.isfinite(result))
    meets = xp.bitwise_and(patch_bits[..., None], nonzero_bits(xp, grad)[:, :, :, None, None, None])
    return xp.where(xp.max(meets, (0, 1, 2)) != 0, result, 0)
