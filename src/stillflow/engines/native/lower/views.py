"""An array while it is lowered: a strided view of a stage's buffer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.spans import Span, span_of, spelled_out
from stillflow.engines.native.lower.stages import Access, Stage, dense_strides, merged
from stillflow.ir.dims import Size, ceil_divide, example, is_static
from stillflow.ir.traced import Operators


def _span(extent: Size, key: slice) -> Span:
    """A symbolic slice rises, and lies within its axis."""
    if is_static(extent, key.start, key.stop):
        return span_of(extent, key)
    start, stop, step = key.start or 0, extent if key.stop is None else key.stop, key.step or 1
    return Span(start, ceil_divide(stop - start, step), step)


class View(Operators):
    """Only a piece of padding may be empty, which a symbolic one can be at some sizes."""

    __slots__ = ("offset", "shape", "stage", "strides", "xp")

    def __init__(self, xp: Any, stage: Stage, shape: tuple[Size, ...], strides: Any = None, offset: Size = 0) -> None:
        self.xp, self.stage, self.shape, self.offset = xp, stage, shape, offset
        self.strides: tuple[Size, ...] = dense_strides(shape) if strides is None else strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.stage.dtype

    @property
    def access(self) -> Access:
        return Access(self.stage, merged(zip(self.shape, self.strides)), self.offset)

    def view(self, shape: Sequence[Size], strides: Sequence[Size], shift: Size = 0) -> View:
        return View(self.xp, self.stage, tuple(shape), tuple(strides), self.offset + shift)

    def permuted(self, axes: Sequence[int]) -> View:
        return self.view([self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    def stretched(self, shape: tuple[Size, ...]) -> View:
        """Guards hold a symbolic extent at 1 if the trace broadcast it, and equal to the other if it did not."""
        if shape == self.shape:
            return self
        lead = len(shape) - self.ndim
        repeats = (old == 1 or example(old) != example(new) for old, new in zip(self.shape, shape[lead:]))
        return self.view(shape, [0] * lead + [0 if each else stride for each, stride in zip(repeats, self.strides)])

    def sliced(self, spans: Sequence[Span]) -> View:
        strides = [stride * each.step for stride, each in zip(self.strides, spans)]
        shift = sum(stride * each.start for stride, each in zip(self.strides, spans))
        return self.view([each.count for each in spans], strides, shift)

    def __getitem__(self, key: Any) -> View:
        axes = zip(self.shape, self.strides)
        shape, strides, shift = [], [], 0
        for each in spelled_out(key, self.ndim):
            extent, stride = (1, 0) if each is None else next(axes)
            if each is None or isinstance(each, slice):
                start, count, step = _span(extent, each or slice(None))
                shape.append(count)
                strides.append(stride * step)
                shift += stride * start
            else:
                shift += stride * each
        return self.view(shape, strides, shift)
