"""The kernel for matrix products and convolutions: strided loops around a tile of sums held in registers.

A tile's rows of the left operand stay in the first-level cache while it crosses a group of panels of the right one,
which stay in the second. The sums go to a small buffer, where the fused elementwise stages pick them up.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.body import Body, describe, fixed_loads, tail_of, write_body, write_row
from stillflow.engines.native.codegen.launch import Address, Launch, Passed, passed
from stillflow.engines.native.codegen.transcendental import multiply_add
from stillflow.engines.native.codegen.zero_skipping import needed_steps, step_at
from stillflow.engines.native.lower.stages import Axis, Contraction, Stage, cuts, nested_extents, refined
from stillflow.ir.dims import Size, ceil_divide, hint, is_static, maximum, minimum, quotient
from stillflow.jit.llvm import Code, Number, Pointer, Register, Variable, larger, smaller
from stillflow.jit.target import CACHE_BYTES, Target

_WIDEST_GROUP = 256
_MOST_GATHERED = 384
_LARGE_TILE = 16
# After a sum this short, a body this cheap is written out for each register of the tile.
_SHORT_SUM = 128
_CHEAP_BODY = 12


class Output(NamedTuple):
    """A stream of the fused stages: (extent, stride) pairs that take a row's number apart, and the step along a row."""

    start: Any
    rows: tuple[tuple[Number, Number], ...]
    step: Number


class Share(NamedTuple):
    """Which of `pieces` of `size` a unit does: unit // `every` % `pieces`."""

    every: Number
    pieces: Number
    size: Number


class Kernel(NamedTuple):
    a: Any
    b: Any
    all_needed: Any  # where zeros are skipped, a bool that says not to after all
    depth_tail: int
    planes: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    summed: tuple[Axis, ...]
    columns: Number
    column_tail: int | None
    may_lack_rows: bool  # there may be fewer than a tile has
    lanes: int
    tile_rows: int
    panel: int
    panel_stride: Number
    block: int
    unrolled: int
    gathered: int  # the most steps of the sum that a tile's rows are first copied for, or 0 to read them in place
    finishes_in_registers: bool
    tiles: Share
    groups: Share
    units_per_part: Number
    parts: Number
    body: Body
    outputs: tuple[Output, ...]


def _count(axes: Sequence[Axis]) -> Number:
    return math.prod(axis.extent for axis in axes)


def _with_passed_first(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    return tuple(axis._replace(extent=passed(axis.extent)) if not place else axis for place, axis in enumerate(axes))


def _output(start: Any, walk: Any, size: Size, columns: Size) -> Output:
    extents = nested_extents({size, columns, *cuts(walk)}) or []
    *strides, step = refined(walk, [*extents, columns]) or ()
    # The outermost extent is never needed to take a row's number apart.
    return Output(start, tuple(zip([0, *extents[1:]], strides)) if any(strides) else (), step)


def plan_contraction(target: Target, threads: int, stages: Sequence[Stage], stored: Collection[Stage]) -> Launch:
    stage = next(each for each in stages if each.op == "contract")
    shape: Contraction = stage.detail
    body, streams = describe(stages, stored, stage)
    itemsize, columns, panel = stage.dtype.itemsize, shape.columns, shape.panel
    planes, plane_rows, depth = map(_count, (shape.planes, shape.rows, shape.summed))
    skips = len(stage.args) > 2
    rows, tiles = planes * plane_rows, planes * ceil_divide(plane_rows, shape.tile_rows)
    row_blocks, block_tiles, groups, group_panels = _shares(shape, itemsize, threads, rows, tiles)
    by_columns, length, panels = shape.by_columns, shape.summed[-1].extent, ceil_divide(hint(columns), panel)
    # A step is one of the last axis if there is only one, and else all of it.
    per_step = length if len(shape.summed) > 1 else 1
    block = shape.block and max(shape.block // max(hint(per_step), 1), 1)
    reach = block * per_step if block else depth
    # Read across its rows, the left operand takes a cache line a step, and those lines soon evict each other.
    is_strided = len(shape.rows) == 1 and shape.rows[0].a == 1 and abs(hint(shape.summed[-1].a)) > 1
    in_order = all(outer.b == inner.extent * inner.b for outer, inner in pairwise(shape.summed))
    may_gather = is_strided and in_order and panels >= 2 and is_static(reach, plane_rows)
    gathered = _MOST_GATHERED if may_gather and 16 <= reach <= _MOST_GATHERED else 0
    lanes = target.vector_bytes // itemsize
    # A large tile hides the loop's own work, and takes long to compile.
    most = 2 if shape.tile_rows * ceil_divide(panel, lanes) >= _LARGE_TILE else 4
    unrolled = next(x for x in (most, 3, 2, 1) if quotient(length, x) and (x in (most, 1) or len(shape.summed) > 1))
    description = Kernel(
        Address(stage.args[0].stage, stage.args[0].offset),
        Address(stage.args[1].stage, stage.args[1].offset),
        Address(stage.args[2].stage) if skips else None,
        depth % 8 if skips else 0,
        _with_passed_first(shape.planes),
        shape.rows if shape.planes else _with_passed_first(shape.rows),
        _with_passed_first(shape.summed),
        columns,
        columns % lanes if is_static(columns) else tail_of(columns, lanes, target.has_masks),
        not is_static(plane_rows),
        lanes,
        shape.tile_rows,
        panel,
        passed(shape.panel_stride),
        block,
        unrolled,
        gathered,
        is_static(columns) and hint(reach) <= _SHORT_SUM and body.cycles <= _CHEAP_BODY * (3 if panels == 1 else 1),
        Share(*map(passed, (1 if by_columns else groups, row_blocks, block_tiles))),
        Share(*map(passed, (row_blocks if by_columns else 1, groups, group_panels * panel))),
        passed(row_blocks * groups),
        Passed(shape.parts),
        body,
        tuple(_output(start, walk, stage.size, columns) for start, walk in streams[1:]),
    )
    cycles = rows * ceil_divide(columns, lanes) * (depth // 2 + math.ceil(body.cycles))
    return Launch(write_contraction, description, shape.parts * groups * row_blocks, cycles)


def _shares(shape: Contraction, itemsize: int, threads: int, rows: Size, tiles: Size) -> tuple[Size, Size, Size, Size]:
    """How many blocks of tiles there are, and the tiles in each; and the same for groups of panels."""
    panel, panels = shape.panel, ceil_divide(shape.columns, shape.panel)
    reach = shape.block or max(hint(_count(shape.summed)), 1)
    widest = max(min(CACHE_BYTES // 2 // (reach * panel * itemsize), _WIDEST_GROUP // panel), 1)
    groups, wanted = ceil_divide(panels, widest), ceil_divide(threads, shape.parts)
    if shape.by_columns:
        groups = minimum(ceil_divide(groups, threads) * threads, panels)
    group_panels = ceil_divide(panels, groups)
    groups = ceil_divide(panels, group_panels)
    row_blocks = 1 if shape.by_columns and shape.block else wanted * (1 if shape.block else 4)
    if shape.block:
        row_blocks *= ceil_divide(rows * group_panels * panel * itemsize, row_blocks * CACHE_BYTES)
    elif not shape.by_columns:
        row_blocks = maximum(row_blocks, tiles // (64 if hint(groups) > 1 else 16))
    block_tiles = ceil_divide(tiles, row_blocks)
    return ceil_divide(tiles, block_tiles), block_tiles, groups, group_panels


def _offsets(axes: Sequence[Axis], flat: Number) -> tuple[Number, Number]:
    a = b = 0
    for place, axis in reversed(list(enumerate(axes))):
        position, flat = (flat % axis.extent, flat // axis.extent) if place else (flat, 0)
        a, b = a + position * axis.a, b + position * axis.b
    return a, b


def _range(share: Share, unit: Register, total: Number) -> tuple[Register, Number]:
    start = unit // share.every % share.pieces * share.size
    return start, smaller(start + share.size, total)


def write_contraction(code: Code, kernel: Kernel, begin: Register, end: Register) -> None:
    with code.loop(begin, end) as unit:
        _Unit(code, kernel, unit).write()


class _Operands(NamedTuple):
    """A tile's rows of a, all of b, and the range of the sum: of its last axis if it has one, else of the others."""

    lines: list[Pointer]
    b: Pointer
    summed: Sequence[Axis]
    span: tuple[Number, Number]
    listed: Pointer | None = None  # if the range is one of this list of steps


class _Unit:
    """Writes the code for one block of tiles, across one group of panels, for one part of the sum."""

    def __init__(self, code: Code, kernel: Kernel, unit: Register) -> None:
        self.code, self.kernel, self.unit = code, kernel, unit
        is_narrow = type(kernel.columns) is int and kernel.columns <= kernel.panel
        self.columns: tuple[Number, Number] = (
            (0, kernel.columns) if is_narrow else _range(kernel.groups, unit, kernel.columns)
        )
        still = [place for place, each in enumerate(kernel.outputs, 1) if not each.rows and each.step == 0]
        self.fixed = fixed_loads(kernel.body, [None, *(each.start for each in kernel.outputs)], still)

    def write(self) -> None:
        code, kernel, height = self.code, self.kernel, self.kernel.tile_rows
        planes, rows, steps = _count(kernel.planes), _count(kernel.rows), _count(kernel.summed[:-1] or kernel.summed)
        plane_tiles = (rows + (height - 1)) // height
        tiles = _range(kernel.tiles, self.unit, planes * plane_tiles)
        part, run = self.unit // kernel.units_per_part, 1 if len(kernel.summed) > 1 else kernel.unrolled
        first, last = (
            [steps // run * each // kernel.parts * run for each in (part, part + 1)] if kernel.block else (0, 1)
        )
        planes_before = part * planes if kernel.block else 0
        # A part with no steps still writes its zeros.
        with code.loop(first, larger(last, first + 1), kernel.block or 1) as step, code.loop(*tiles) as tile:
            span = (step, smaller(step + kernel.block, last)) if kernel.block else (0, steps)
            plane, wanted = (tile // plane_tiles, tile % plane_tiles * height) if kernel.planes else (0, tile * height)
            # The last tile moves back to stay inside the operand, or repeats the last row, and skips what it repeats.
            top = wanted if kernel.may_lack_rows else smaller(wanted, rows - height)
            kept = (0, smaller(rows - top, height)) if kernel.may_lack_rows else (wanted - top, height)
            a_offset, b_offset = _offsets(kernel.planes, plane)
            if kernel.may_lack_rows:
                numbers = (smaller(top + line, rows - 1) for line in range(height))
                lines = [kernel.a + (a_offset + _offsets(kernel.rows, each)[0]) for each in numbers]
            elif len(kernel.rows) == 1:
                a = kernel.a + (a_offset + top * kernel.rows[0].a)
                lines = [a + line * kernel.rows[0].a for line in range(height)]
            else:
                lines = [kernel.a + (a_offset + _offsets(kernel.rows, top + line)[0]) for line in range(height)]
            operands = _Operands(lines, kernel.b + b_offset, kernel.summed, span)
            number = (planes_before + plane) * rows + top
            if kernel.gathered:
                operands = self._gathered(operands)
            elif kernel.all_needed:
                listed, count = needed_steps(code, lines, steps, kernel.depth_tail, kernel.all_needed.load())
                operands = operands._replace(span=(0, count), listed=listed)
            self._write_band(operands, number, kept, step > first if kernel.block else None)

    def _write_band(
        self, operands: _Operands, number: Number, kept: tuple[Number, Number], adds: Register | None
    ) -> None:
        """One tile's rows, from row `number` of the result, across the group of panels."""
        code, kernel = self.code, self.kernel
        if kernel.finishes_in_registers:
            rows = [self._row_places(number + line) for line in range(kernel.tile_rows)]
            for start, width, totals in self._tiles(operands):
                for line, (places, vectors) in enumerate(zip(rows, totals)):
                    is_sure = line == (0 if kernel.may_lack_rows else kernel.tile_rows - 1)
                    with (
                        nullcontext()
                        if is_sure
                        else code.when((code.index(kept[0]) <= line) & (code.index(kept[1]) > line))
                    ):
                        for column, total in zip(range(0, width, kernel.lanes), vectors):
                            value = total.shuffled(range(width - column)) if width - column < kernel.lanes else total
                            self._finish(value, places, start + column, adds)
            return
        # Indexed by the result's own column numbers.
        pitch = max(_WIDEST_GROUP, kernel.panel) + kernel.lanes
        pitch = min(kernel.columns + -kernel.columns % kernel.lanes, pitch) if type(kernel.columns) is int else pitch
        sums = code.array(kernel.a.dtype, kernel.tile_rows * pitch) + (0 - self.columns[0])
        for start, _, totals in self._tiles(operands):
            for line, vectors in enumerate(totals):
                for place, total in enumerate(vectors):
                    (sums + start + (line * pitch + place * kernel.lanes)).store(total)
        with code.loop(*kept) as line:
            places, row = self._row_places(number + line), sums + line * pitch

            def write(column: Number, lanes: int) -> None:
                self._finish((row + column).load(lanes), places, column, adds)

            write_row(code, *self.columns, kernel.lanes, kernel.column_tail, write)

    def _row_places(self, number: Number) -> list[Pointer]:
        return [each.start + _offsets([Axis(*x, 0) for x in each.rows], number)[0] for each in self.kernel.outputs]

    def _finish(self, sums: Register, places: list[Pointer], column: Number, adds: Register | None) -> None:
        steps = [each.step for each in self.kernel.outputs]
        here = [place + column * step for place, step in zip(places, steps)]
        if adds is None:
            write_body(self.code, self.kernel.body, sums.lanes, [None, *here], [1, *steps], {**self.fixed, 0: sums})
        else:
            # A sum that is done in blocks has no fused stages: each block after the first adds to the result.
            here[0].store(adds.select(sums + here[0].load(sums.lanes), sums))

    @contextmanager
    def _steps(self, operands: _Operands, stride: int) -> Iterator[tuple[Number, Number]]:
        """Goes through the sum, `stride` steps at a time, with the offsets in a and b."""
        code, (*around, inner) = self.code, operands.summed
        with code.loop(*(operands.span if around else (0, 1))) as outer_step:
            start, stop = (0, inner.extent) if around else operands.span
            starts = zip(_offsets(around, outer_step), inner[1:])
            a, b = (Variable(code.index(offset + start * step)) for offset, step in starts)
            with code.loop(start, stop, stride):
                yield a.get(), b.get()
                a.set(a.get() + stride * inner.a)
                b.set(b.get() + stride * inner.b)

    def _gathered(self, operands: _Operands) -> _Operands:
        code, (first, *_), height = self.code, operands.lines, len(operands.lines)
        pitch = 1 << (height - 1).bit_length()
        copy, count = code.array(first.dtype, self.kernel.gathered * pitch), Variable(code.index(0))
        with self._steps(operands, 1) as (offset, _):
            (copy + count.get() * pitch).store(_widened((first + offset).load(height), pitch))
            count.set(count.get() + 1)
        *around, inner = operands.summed
        b = operands.b + operands.span[0] * (around[-1] if around else inner).b
        return _Operands([copy + line for line in range(height)], b, [Axis(0, pitch, inner.b)], (0, count.get()))

    def _tiles(self, operands: _Operands) -> Iterator[tuple[Number, int, list[list[Register]]]]:
        """Inside the loops over the group's panels: each one's first column, width and sums."""
        kernel, (first, last) = self.kernel, self.columns
        if type(kernel.columns) is not int:
            with self.code.loop(first // kernel.panel, (last + (kernel.panel - 1)) // kernel.panel) as index:
                yield index * kernel.panel, kernel.panel, self._sums(operands, index, kernel.panel)
            return
        panels, rest = divmod(kernel.columns, kernel.panel)
        with self.code.loop(first // kernel.panel, smaller(last // kernel.panel, panels)) as index:
            yield index * kernel.panel, kernel.panel, self._sums(operands, index, kernel.panel)
        if rest:
            with self.code.when(self.code.index(last) > panels * kernel.panel):
                yield panels * kernel.panel, rest, self._sums(operands, panels, rest)

    def _sums(self, operands: _Operands, panel: Number, width: int) -> list[list[Register]]:
        code, kernel, lanes, inner = self.code, self.kernel, self.kernel.lanes, operands.summed[-1]
        b, columns = operands.b + panel * kernel.panel_stride, range(0, width, lanes)
        totals = [[Variable(code.constant(0, b.dtype, lanes)) for _ in columns] for _ in operands.lines]

        def write_step(lines: list[Pointer], b: Pointer, step: Number) -> None:
            # Emits nothing, but keeps LLVM from loading for the next step early, which would spill a sum.
            code.do('fence syncscope("singlethread") acquire')
            row = b + step * inner.b
            right = [_widened((row + at).load(min(lanes, width - at)), lanes) for at in columns]
            for line, line_totals in zip(lines, totals):
                left = (line + step * inner.a).load(lanes, 0)
                for vector, total in zip(right, line_totals):
                    total.set(multiply_add(left, vector, total.get()))

        def write_listed(first: Number, count: int) -> None:
            assert operands.listed
            for place in range(count):
                write_step(operands.lines, b, step_at(operands.listed + first, place))

        if operands.listed:
            fours = operands.span[1] // 4 * 4
            for start, stop, count in ((0, fours, 4), (fours, operands.span[1], 1)):
                with code.loop(start, stop, count) as first:
                    write_listed(first, count)
        else:
            with self._steps(operands, kernel.unrolled) as (a_offset, b_offset):
                lines, moved = [line + a_offset for line in operands.lines], b + b_offset
                for step in range(kernel.unrolled):
                    write_step(lines, moved, step)
        return [[total.get() for total in line_totals] for line_totals in totals]


def _widened(vector: Register, lanes: int) -> Register:
    return vector if vector.lanes == lanes else vector.shuffled([min(lane, vector.lanes) for lane in range(lanes)])
