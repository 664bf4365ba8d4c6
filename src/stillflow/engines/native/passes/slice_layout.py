"""A chain's stages for one slice of its rows, fused and laid out as a small program of their own."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.engines.native.lower.stages import SOURCES, Access, Stage, Walk, merged
from stillflow.engines.native.passes.chaining import Chain
from stillflow.engines.native.passes.fusion import fuse
from stillflow.engines.native.passes.memory import FIRST_ARRAY, Layout, Place
from stillflow.ir.dims import Size, is_static


class Window(NamedTuple):
    """One of a slice's base addresses: a base of the program, moved by so many bytes for each earlier row and slice."""

    base: int
    row_bytes: Size
    slice_bytes: Size


class SliceLayouts:
    """`layouts` are for the shorter slices and for those with a row more. A slice's arena is its thread's own."""

    def __init__(self, chain: Chain, stages: list[Stage], outer: Layout) -> None:
        self.windows: dict[Window, int] = {}
        least = chain.rows // chain.slices
        is_even = is_static(least) and least * chain.slices == chain.rows
        self.layouts = [
            _Slice(chain, taken, outer, self.windows).layout(stages) for taken in (least, least + 1)[: 2 - is_even]
        ]


class _Slice:
    def __init__(self, chain: Chain, taken: Size, outer: Layout, windows: dict[Window, int]) -> None:
        self._rows, self._slices, self._partials = chain.rows, chain.slices, chain.partials
        self._taken, self._outer, self._windows = taken, outer, windows
        self._copies: dict[Stage, Stage] = {}
        self._outside: dict[tuple[Stage, Size], Stage] = {}
        self._places: dict[Stage, Place] = {}

    def layout(self, stages: list[Stage]) -> Layout:
        inside = set(stages)
        for stage in stages:
            copy = self._copies[stage] = self._copy(stage)
            copy.index, copy.origin = stage.index, stage.origin
            if stage in self._outer.stored and stage.size:
                moves = (0, stage.size // self._slices) if stage in self._partials else (stage.size // self._rows, 0)
                self._place(copy, stage, *moves)
        for stage in stages:
            if stage.op == "store":
                step = _row_stride(stage.detail.walk, self._rows)
                is_inside = stage.target in inside
                self._copies[stage].target = (
                    self._copies[stage.target] if is_inside else self._source(stage.target, step)
                )
        return Layout(fuse(list(self._copies.values())), self._places, {}, 0)

    def _place(self, copy: Stage, stage: Stage, row_step: Size, slice_step: Size) -> None:
        base, offset = self._outer.places[stage]
        window = Window(base, row_step * stage.dtype.itemsize, slice_step * stage.dtype.itemsize)
        self._places[copy] = Place(self._windows.setdefault(window, FIRST_ARRAY + len(self._windows)), offset)

    def _source(self, stage: Stage, step: Size) -> Stage:
        if stage in self._copies or stage.op == "literal":
            return self._copies.get(stage, stage)
        if (stage, step) not in self._outside:
            stand_in = Stage(stage.op if stage.op in SOURCES else "input", (), stage.dtype, stage.size)
            self._outside[stage, step] = stand_in
            self._place(stand_in, stage, step, 0)
        return self._outside[stage, step]

    def _dims(self, walk: Walk) -> Walk:
        (extent, stride), *others = walk
        return merged([(extent // self._rows * self._taken, stride), *others])

    def _copy(self, stage: Stage) -> Stage:
        is_partial = stage in self._partials
        size = stage.size // self._slices if is_partial else stage.size // self._rows * self._taken
        detail: Any = stage.detail
        if stage.op == "contract":
            field = "summed" if is_partial else "planes" if detail.planes else "rows"
            first, *others = getattr(detail, field)
            run = first.extent // self._rows
            detail = detail._replace(**{field: (first._replace(extent=run * self._taken), *others)})
            args = [
                each._replace(stage=self._source(each.stage, run * step))
                for each, step in zip(stage.args, (*first[1:], 0))
            ]
        elif stage.op == "assemble" or (is_partial and stage.op == "add"):
            args = [each._replace(stage=self._copies[each.stage]) for each in stage.args if each.stage in self._copies]
        else:
            args = [
                Access(self._source(x.stage, _row_stride(x.walk, self._rows)), self._dims(x.walk), x.offset)
                for x in stage.args
            ]
            if stage.op in ("store", "reduce"):
                detail = detail._replace(walk=self._dims(detail.walk))
        return Stage(stage.op, tuple(args), stage.dtype, size, detail)


def _row_stride(walk: Walk, rows: Size) -> Size:
    return walk[0][0] // rows * walk[0][1]
