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
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.primitives import Window
from stillflow.arrays.spans import Span
from stillflow.engines.native.lower.contractions import contract
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, ceil_divide, hint, is_static
from stillflow.jit.target import CACHE_BYTES

TILE = 2
# Each element of a filter's gradient sums over nearly the whole input, so it has no window of its own to keep to.
GRADIENT_TILE = 4
# With infinity, these make the transforms' entries exact in binary, and no larger than they must be.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
# Transforming one element costs about as much as this many products: within a chain, and through memory.
_CHAINED_PRODUCTS, _STORED_PRODUCTS = 12, 35
_BITS = 32
# What comparing two words of bits costs.
_SEARCH_PRODUCTS = 6
_LEAST_SAVING = 0.85
# Symbolic kernels are slow to compile, and the transforms need several. So they must save this many products.
_WORTH_COMPILING = 4e7
# Fewer tiles than this make a poor product.
_SHORTEST_STRIP = 12


def _fits(window: Window, axis: int) -> bool:
    return len(window.size) == 2 and window.size[axis] in (3, 5) and window.strides[axis] == window.dilations[axis] == 1


def _cost(x: View, outputs: Sequence[Size], window: Window, tiles: Sequence[int]) -> float:
    """In products."""
    channels, places = hint(x.shape[3]), hint(x.shape[0]) * math.prod(-(-hint(n) // m) for n, m in zip(outputs, tiles))
    points = math.prod(tile + size - 1 for tile, size in zip(tiles, window.size) if tile > 1)
    pairs = channels * hint(outputs[2]) * math.prod(size for tile, size in zip(tiles, window.size) if tile == 1)
    each, each_weight = {1: (0, 0), TILE: (_CHAINED_PRODUCTS, _STORED_PRODUCTS)}.get(tiles[1], (_STORED_PRODUCTS,) * 2)
    return points * (places * (pairs + each * (channels * window.strides[0] + hint(outputs[2]))) + each_weight * pairs)


def pays(x: View, outputs: Sequence[Size], window: Window) -> bool:
    """`outputs` are the height, the width and the channels."""
    if not (_fits(window, 0) and _fits(window, 1)):
        return False
    direct, tiled = (_cost(x, outputs, window, (tile, tile)) for tile in (1, TILE))
    return tiled < _LEAST_SAVING * direct and (is_static(*x.shape) or direct - tiled > _WORTH_COMPILING)


def gradient_pays(x: View, grad: View, window: Window) -> bool:
    if not (_fits(window, 1) and is_static(x.shape[0])):
        return False
    direct, tiled = (_cost(x, grad.shape[1:], window, (1, tile)) for tile in (1, GRADIENT_TILE))
    # The search for zeros reads the gradient's bits once for each tap and channel.
    is_near = hint(grad.size) // _images_per_word(x) * 4 <= CACHE_BYTES
    return is_near and tiled + direct * _SEARCH_PRODUCTS / _images_per_word(x) < _LEAST_SAVING * direct


def padding(window: Window, outputs: Sequence[Size], tiles: Sequence[int]) -> list[tuple[Size, Size]]:
    """The window's, widened to whole tiles."""
    spare = (ceil_divide(extent, tile) * tile - extent for extent, tile in zip(outputs, tiles))
    return [(before, after + more) for (before, after), more in zip(window.padding, spare)]


class _Transforms(NamedTuple):
    """The matrices from each to the points."""

    inputs: np.ndarray
    filter: np.ndarray
    outputs: np.ndarray


@cache
def _transforms(tile: int, size: int) -> _Transforms:
    points = _POINTS[: tile + size - 2]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([*(math.prod(each - other for other in points if other != each) for each in points), 1])[:, None]
    of_inputs = np.linalg.inv(powers(tile + size - 1)).T * scales
    return _Transforms(np.round(of_inputs * 1024) / 1024, powers(size) / scales, powers(tile))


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


def conv(xp: Any, padded: View, filters: View, window: Window, outputs: Sequence[Size]) -> View:
    """The points lie within an image or, if that is large, within a strip of tiles, which a chain then takes whole."""
    rows, columns = (ceil_divide(extent, TILE) for extent in outputs)
    down, across = (_transforms(TILE, size) for size in window.size)
    elements = hint(rows * columns * max(filters.shape[2:], key=hint)) * len(down.inputs) * len(across.inputs)
    place = 2 if elements * padded.dtype.itemsize > 2 * CACHE_BYTES and hint(columns) >= _SHORTEST_STRIP else 1
    x = _at_points(xp, down.inputs, padded, 1, TILE, rows, place)
    x = _at_points(xp, across.inputs, x, 3, TILE, columns, place + 1)
    weights = _combined(xp, across.filter, _along(_combined(xp, down.filter, _along(filters, 0), 0), 1), 1)
    y = contract(xp, x, weights[(*[None] * place, slice(None), slice(None), *[None] * (3 - place))], 5)
    y = _combined(xp, across.outputs.T, _along(y, place + 1), 4)
    y = _combined(xp, down.outputs.T, _along(y, place), 2)
    y = xp.reshape(y, (y.shape[0], rows * TILE, columns * TILE, y.shape[-1]))
    return y.sliced([Span(0, extent, 1) for extent in (y.shape[0], *outputs, y.shape[3])])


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
    x = _at_points(xp, of_inputs, padded, 2, GRADIENT_TILE, columns, 0)
    point, image, row, tile, channel = x.strides
    strides = point, row * window.dilations[0], channel, image, row * window.strides[0], tile
    patches = x.view((len(of_inputs), window.size[0], x.shape[4], batch, height, columns), strides)
    products = contract(xp, patches, spread[:, None, None], 3)
    result = _combined(xp, of_filter.T, _along(products, 0), 1)
    xp.check(xp.isfinite(result))
    by_tap = patch_bits.permuted([3, 4, 5, 0, 1, 2])
    meets = xp.bitwise_and(by_tap[..., None], nonzero_bits(xp, grad))
    return xp.where(xp.max(meets, (3, 4, 5)) != 0, result, 0)
