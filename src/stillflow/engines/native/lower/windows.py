"""Convolution and pooling, as contractions and elementwise loops over strided views of the padded input."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.numpy_arrays import extreme
from stillflow.arrays.primitives import Array, Window
from stillflow.arrays.spans import Span
from stillflow.engines.native.lower import winograd
from stillflow.engines.native.lower.contractions import contract
from stillflow.engines.native.lower.stages import dense_strides
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, ceil_divide, hint, is_static, maximum

# A window up to this size is written out, so that it fuses with what follows; a larger one is a reduction.
_MOST_UNROLLED_TAPS = 25
_MOST_RANKED_TAPS = 256
_MOST_WEIGHTED_TAPS = 49
# So few channels leave most of a vector empty.
_NARROW = 4


def _padded(xp: Any, x: View, padding: Sequence[tuple[Size, Size]], fill: Any) -> View:
    pairs = [(0, 0), *padding, (0, 0)]
    shape = [extent + sum(pair) for extent, pair in zip(x.shape, pairs)]
    return xp.embed(x, shape, [Span(before, extent, 1) for extent, (before, _) in zip(x.shape, pairs)], fill)


def _output_extents(window: Window, extents: Sequence[Size]) -> list[Size]:
    """The trace has made sure that none is 0."""
    return [(n + sum(pair) - (size - 1) * gap - 1) // step + 1 for n, size, step, gap, pair in zip(extents, *window)]


def _patches(xp: Any, x: View, window: Window, fill: Any = 0) -> View:
    """A view of [batch, *output position, *position in the window, channel]."""
    output, x = _output_extents(window, x.shape[1:-1]), _padded(xp, x, window.padding, fill)
    batch, *steps, channel = x.strides
    moves = (step * factor for factors in (window.strides, window.dilations) for step, factor in zip(steps, factors))
    return x.view((x.shape[0], *output, *window.size, x.shape[-1]), (batch, *moves, channel))


def _taps(patches: View, size: Sequence[int]) -> list[View]:
    return [patches[(..., *tap, slice(None))] for tap in np.ndindex(*size)]


def _by_taps(filters: View, window: Window) -> View:
    """With the window's own numbers for extents, where guards hold symbols equal to them."""
    return filters.view((*window.size, *filters.shape[len(window.size) :]), filters.strides)


def _window_axes(x: View) -> tuple[int, ...]:
    return tuple(range(x.ndim - 1, 2 * x.ndim - 3))


def conv(xp: Any, x: View, filters: View, window: Window) -> Array:
    if x.dtype.kind != "f":
        raise Untraceable("integer convolutions are not compiled")
    filters, outputs = _by_taps(filters, window), _output_extents(window, x.shape[1:-1])
    if winograd.pays(x, (*outputs, filters.shape[-1]), window):
        padded = _padded(xp, x, winograd.padding(window, outputs, (winograd.TILE,) * 2), 0)
        return winograd.conv(xp, padded, filters, window, outputs)
    if _is_narrow(hint(x.shape[-1]), hint(filters.shape[-1]), window):
        return _conv_by_taps(xp, x, filters, window)
    return contract(xp, _patches(xp, x, window), filters[(None,) * (x.ndim - 1)], x.ndim - 1)


def _is_narrow(channels: int, output_channels: int, window: Window) -> bool:
    columns = math.prod(window.size) * output_channels
    pays = output_channels <= _NARROW and channels >= 2 * _NARROW and output_channels < columns <= 8 * channels
    return pays and set(window.strides) == {1}


def _conv_by_taps(xp: Any, x: View, filters: View, window: Window) -> Array:
    """Too few output channels fill no vector. So each position is multiplied by all taps at once, and then shifted."""
    rank, x = len(window.size), _padded(xp, x, window.padding, 0)
    weights = xp.reshape(filters.permuted([rank, *range(rank), rank + 1]), (x.shape[-1], -1))
    products = contract(xp, x, weights[(None,) * (rank + 1)], rank + 1)
    patches = _patches(xp, products, window._replace(padding=((0, 0),) * rank))
    moves = [filters.shape[-1] * each for each in dense_strides(window.size)]
    strides = (*patches.strides[: rank + 1], *map(add, patches.strides[rank + 1 :], moves), 1)
    patches = patches.view((*patches.shape[:-1], filters.shape[-1]), strides)
    if math.prod(window.size) > _MOST_UNROLLED_TAPS:
        return xp.sum(patches, _window_axes(x))
    return reduce(xp.add, _taps(patches, window.size))


def conv_filter_grad(xp: Any, x: View, grad: View, window: Window) -> Array:
    if winograd.gradient_pays(x, grad, window):
        padded = _padded(xp, x, winograd.padding(window, grad.shape[1:3], (1, winograd.GRADIENT_TILE)), 0)
        return winograd.conv_filter_grad(xp, padded, grad, window, _patches(xp, winograd.nonzero_bits(xp, x), window))
    patches, positions = _patches(xp, x, window), x.ndim - 1
    taps = range(positions, patches.ndim - 1)
    if hint(grad.shape[-1]) <= _NARROW and hint(x.shape[-1]) >= 2 * _NARROW:
        by_output = grad.permuted([positions, *range(positions)])
        inputs = patches.permuted([*taps, *range(positions), patches.ndim - 1])[(*[slice(None)] * len(taps), None)]
        swapped = contract(xp, by_output.stretched((*window.size, *by_output.shape)), inputs, positions)
        return swapped.permuted([*range(len(taps)), positions, positions - 1])
    by_tap = patches.permuted([*taps, patches.ndim - 1, *range(positions)])
    return contract(xp, by_tap, grad[(None,) * positions], positions)


def depthwise(xp: Any, x: View, filters: View, window: Window) -> Array:
    patches = _patches(xp, x, window)
    if math.prod(window.size) > _MOST_WEIGHTED_TAPS or x.dtype.kind != "f":
        return xp.sum(patches * filters, _window_axes(x))
    (tap, weight), *others = zip(_taps(patches, window.size), _taps(filters, window.size))
    return reduce(lambda total, pair: xp.map("multiply_add", [*pair, total], x.dtype), others, tap * weight)


def depthwise_filter_grad(xp: Any, x: View, grad: View, window: Window) -> Array:
    patches, positions = _patches(xp, x, window), tuple(range(x.ndim - 1))
    if math.prod(window.size) > _MOST_UNROLLED_TAPS:
        return xp.sum(patches * grad[(..., *[None] * len(window.size), slice(None))], positions)
    sums = [xp.sum(tap * grad, positions)[None] for tap in _taps(patches, window.size)]
    return xp.reshape(xp.concatenate(sums, 0), (*window.size, x.shape[-1]))


def max_pool(xp: Any, x: View, window: Window) -> Array:
    patches = _patches(xp, x, window, extreme(x.dtype, False))
    if math.prod(window.size) > _MOST_UNROLLED_TAPS:
        return xp.max(patches, _window_axes(x))
    return reduce(xp.maximum, _taps(patches, window.size))


class _Phase(NamedTuple):
    """Along one axis, the inputs that the same taps reach. Their gradient is a window of stride 1 over the output's."""

    start: int
    extent: Size
    taps: list[int]  # in the order that the output is met
    first: int  # the output that the first input meets through the first tap
    gap: int

    @property
    def span(self) -> Size:
        return self.extent + (len(self.taps) - 1) * self.gap


def _phases(extent: Size, size: int, stride: int, dilation: int, padding: tuple[int, int]) -> list[_Phase]:
    phases = []
    for start in range(min(stride, extent) if is_static(extent) else stride):
        taps = [tap for tap in reversed(range(size)) if (start + padding[0] - tap * dilation) % stride == 0]
        first = (start + padding[0] - taps[0] * dilation) // stride if taps else 0
        count = ceil_divide(extent - start, stride)
        phases.append(_Phase(start, count, taps, first, dilation // math.gcd(stride, dilation)))
    return phases


def _transposed(
    xp: Any, outputs: list[View], window: Window, shape: Sequence[Size], gather: Callable[..., Array]
) -> Array:
    """An input's gradient, phase by phase. `gather(taps, window, *outputs)` gives one phase from padded outputs."""
    if not all(
        is_static(before) and (is_static(n) or step == 1) for n, _, step, _, (before, _) in zip(shape[1:-1], *window)
    ):
        # Which taps reach an input depends on the padding. So this goes by the padded input, in whole strides.
        befores = [before for before, _ in window.padding]
        whole = [ceil_divide(n + before, step) * step for n, before, step in zip(shape[1:], befores, window.strides)]
        plain = window._replace(padding=((0, 0),) * len(whole))
        padded = _by_phases(xp, outputs, plain, (shape[0], *whole, shape[-1]), gather)
        return padded.sliced([Span(start, extent, 1) for start, extent in zip((0, *befores, 0), shape)])
    return _by_phases(xp, outputs, window, shape, gather)


def _by_phases(
    xp: Any, outputs: list[View], window: Window, shape: Sequence[Size], gather: Callable[..., Array]
) -> Array:
    by_axis = [_phases(*each) for each in zip(shape[1:-1], *window)]
    starts = [min(phase.first for phase in phases) for phases in by_axis]
    ends = [reduce(maximum, (phase.first + phase.span for phase in phases)) for phases in by_axis]
    padding = [
        (max(-start, 0), maximum(end - extent, 0)) for start, end, extent in zip(starts, ends, outputs[0].shape[1:])
    ]
    padded = [_padded(xp, each, padding, 0) for each in outputs]
    pieces = []
    for phases in itertools.product(*by_axis):
        if all(phase.taps for phase in phases):
            spans = (
                slice(phase.first + before, phase.first + before + phase.span)
                for phase, (before, _) in zip(phases, padding)
            )
            key, ones = (slice(None), *spans), (1,) * len(phases)
            inner = Window(
                tuple(len(phase.taps) for phase in phases),
                ones,
                tuple(phase.gap for phase in phases),
                ((0, 0),) * len(ones),
            )
            taps = tuple(
                slice(p.taps[0], None, p.taps[1] - p.taps[0] if len(p.taps) > 1 else -p.taps[0] - 1) for p in phases
            )
            piece = gather(taps, inner, *(each[key] for each in padded))
        else:
            piece = xp.full((shape[0], *(phase.extent for phase in phases), shape[-1]), 0, outputs[0].dtype)
        pieces.append(
            (piece, (slice(None), *(slice(phase.start, None, step) for phase, step in zip(phases, window.strides))))
        )
    return pieces[0][0] if len(pieces) == 1 else xp.assemble(shape, pieces)


def _spread_along(xp: Any, axis: int, grad: View, filters: View, window: Window, shape: Sequence[Size]) -> Array:
    """An input's gradient where the window has one place along `axis`, so that its taps there can count as channels."""
    rank, size, gap, (before, _) = len(window.size), window.size[axis], window.dilations[axis], window.padding[axis]
    others = [each for each in range(rank) if each != axis]
    inner = Window._make((*each[:axis], unit, *each[axis + 1 :]) for each, unit in zip(window, (1, 1, 1, (0, 0))))
    wide = xp.reshape(filters.permuted([*others, axis, rank, rank + 1]), (*inner.size, -1, filters.shape[-1]))
    extents = (*shape[: axis + 1], 1, *shape[axis + 2 : -1])
    flat = conv_input_grad(xp, grad, wide, inner, (*extents, size * shape[-1]))
    by_tap = xp.reshape(flat, (*shape[: axis + 1], *shape[axis + 2 : -1], size, shape[-1]))
    by_tap = xp.transpose(by_tap, [*range(axis + 1), rank, *range(axis + 1, rank), rank + 1])
    first, last = -(-before // gap), min(-(-(shape[axis + 1] + before) // gap), size)
    lead = (slice(None),) * (axis + 1)
    inside = by_tap[(*lead, slice(first, last))]
    spans = [
        Span(first * gap - before, n, gap) if at == axis + 1 else Span(0, n, 1) for at, n in enumerate(inside.shape)
    ]
    return xp.embed(inside, shape, spans)


def conv_input_grad(xp: Any, grad: View, filters: View, window: Window, input_shape: Sequence[Size]) -> Array:
    filters = _by_taps(filters, window)
    for axis, size in enumerate(window.size):
        if size > 1 and grad.shape[axis + 1] == 1 and is_static(input_shape[axis + 1], *window.padding[axis]):
            return _spread_along(xp, axis, grad, filters, window, input_shape)
    swapped = filters.permuted([*range(filters.ndim - 2), filters.ndim - 1, filters.ndim - 2])
    return _transposed(xp, [grad], window, input_shape, lambda taps, inner, met: conv(xp, met, swapped[taps], inner))


def _is_global(window: Window, shape: Sequence[Size]) -> bool:
    """Along each axis, the window is either all of the input or a single element that visits all of it."""
    return all(
        padding == (0, 0) and (size == extent or size == stride == 1)
        for extent, size, stride, _, padding in zip(shape[1:-1], *window)
    )


def depthwise_input_grad(xp: Any, grad: View, filters: View, window: Window, input_shape: Sequence[Size]) -> Array:
    filters = _by_taps(filters, window)
    if _is_global(window, input_shape):
        return grad * filters
    return _transposed(
        xp, [grad], window, input_shape, lambda taps, inner, met: depthwise(xp, met, filters[taps], inner)
    )


def max_pool_grad(xp: Any, x: View, pooled: View, grad: View, window: Window) -> Array:
    if _is_global(window, x.shape):
        taps = xp.lift(np.arange(math.prod(window.size), dtype=np.int32).reshape(*window.size, 1))
        axes = tuple(axis for axis, size in enumerate(window.size, 1) if size > 1)
        return xp.where(xp.min(xp.where(x == pooled, taps, taps.size), axes, True) == taps, grad, 0)
    if math.prod(window.size) >= _MOST_RANKED_TAPS:
        raise Untraceable(f"the gradient of a pool of {_MOST_RANKED_TAPS} elements or more is not compiled")
    # Taps count from 1, so that padding, and a window whose maximum is NaN, name none.
    numbers = np.arange(1, math.prod(window.size) + 1, dtype=np.uint8).reshape(window.size)
    winner: Array = np.int32(0)
    candidates = _taps(_patches(xp, x, window, extreme(x.dtype, False)), window.size)
    for number, tap in reversed(list(enumerate(candidates, 1))):
        winner = xp.where(tap == pooled, np.int32(number), winner)

    def gather(taps: tuple[slice, ...], inner: Window, grads: View, winners: View) -> Array:
        met = (_taps(_patches(xp, each, inner), inner.size) for each in (grads, winners))
        claims = zip(numbers[taps].flat, *met)
        return reduce(
            xp.add, (xp.where(xp.cast(won, np.int32) == int(number), share, 0) for number, share, won in claims)
        )

    return _transposed(xp, [grad, xp.cast(winner, np.uint8)], window, x.shape, gather)
