"""The kernel for matrix products and convolutions: strided loops around a tile of sums held in registers.

A tile's rows of the left operand stay in the first-level cache while it crosses a group of panels of the right one,
which stay in the second. The sums go to a small buffer, where the fused elementwise nodes pick them up.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.body import Body, describe, fixed_loads, write_body, write_row
from stillflow.engines.native.codegen.ir import Code, Number, Pointer, Register, Variable, smaller
from stillflow.engines.native.codegen.launch import Address, Launch, Passed, loose
from stillflow.engines.native.codegen.transcendental import multiply_add
from stillflow.engines.native.codegen.zero_skipping import needed_steps, step_at
from stillflow.engines.native.target import CACHE_BYTES, Target
from stillflow.engines.native.trace.nodes import Axis, Contraction, Node, cuts, refined

_WIDEST_GROUP = 256
_MOST_GATHERED = 384
# After a sum this short, a body this cheap is written out for each register of the tile.
_SHORT_SUM = 128
_CHEAP_BODY = 12


class Output(NamedTuple):
    """A stream of the fused nodes: (extent, stride) pairs that take a row's number apart, and the step along a row."""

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
    columns: int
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
    return tuple(axis._replace(extent=Passed(axis.extent)) if not place else axis for place, axis in enumerate(axes))


def _output(start: Any, dims: Any, size: int, columns: int) -> Output:
    edges = sorted({size, columns, *cuts(dims)}, reverse=True)
    extents = [outer // inner for outer, inner in pairwise(edges)]
    *strides, step = refined(dims, [*extents, columns]) or ()
    # The outermost extent is never needed to take a row's number apart.
    return Output(start, tuple(zip([0, *extents[1:]], strides)) if any(strides) else (), step)


def plan_contraction(target: Target, threads: int, nodes: Sequence[Node], stored: Collection[Node]) -> Launch:
    node = next(each for each in nodes if each.op == "contract")
    shape: Contraction = node.detail
    body, streams = describe(nodes, stored, node)
    itemsize, columns, panel = node.dtype.itemsize, shape.columns, shape.panel
    planes, plane_rows, depth = map(_count, (shape.planes, shape.rows, shape.summed))
    skips = len(node.args) > 2
    rows, tiles, panels = planes * plane_rows, planes * -(-plane_rows // shape.tile_rows), -(-columns // panel)
    widest = max(
        min(CACHE_BYTES // 2 // ((shape.block or depth) * panel * itemsize), _WIDEST_GROUP // panel),
        1,
    )
    groups, wanted = -(-panels // widest), -(-threads // shape.parts)
    by_columns = shape.by_columns
    if by_columns:
        groups = min(-(-groups // threads) * threads, panels)
    group_panels = -(-panels // groups)
    groups = -(-panels // group_panels)
    row_blocks = 1 if by_columns and shape.block else wanted * (1 if shape.block else 4)
    if shape.block:
        row_blocks *= -(-rows * group_panels * panel * itemsize // (row_blocks * CACHE_BYTES))
    elif groups > 1 and not by_columns:
        row_blocks = max(row_blocks, tiles // 64)
    elif not by_columns:
        row_blocks = max(row_blocks, tiles // 16)
    block_tiles = -(-tiles // row_blocks)
    row_blocks = -(-tiles // block_tiles)
    steps = depth // shape.summed[-1].extent if len(shape.summed) > 1 else depth
    block = shape.block and max(shape.block * steps // depth, 1)
    length = shape.summed[-1].extent
    reach = block * (depth // steps) if block else depth
    # Read across its rows, the left operand takes a cache line a step, and those lines soon evict each other.
    is_strided = len(shape.rows) == 1 and shape.rows[0].a == 1 and abs(shape.summed[-1].a) > 1
    in_order = all(outer.b == inner.extent * inner.b for outer, inner in pairwise(shape.summed))
    gathered = _MOST_GATHERED if is_strided and in_order and panels >= 2 and 16 <= reach <= _MOST_GATHERED else 0
    unrolled = next(each for each in (4, 3, 2, 1) if length % each == 0 and (each in (4, 1) or len(shape.summed) > 1))
    description = Kernel(
        Address(node.args[0].node, node.args[0].offset),
        Address(node.args[1].node, node.args[1].offset),
        Address(node.args[2].node) if skips else None,
        depth % 8 * skips,
        _with_passed_first(shape.planes),
        shape.rows if shape.planes else _with_passed_first(shape.rows),
        _with_passed_first(shape.summed),
        columns,
        target.vector_bytes // itemsize,
        shape.tile_rows,
        panel,
        Passed(shape.panel_stride),
        block,
        unrolled,
        gathered,
        reach <= _SHORT_SUM and body.cycles <= _CHEAP_BODY * (3 if panels == 1 else 1),
        Share(Passed(1 if by_columns else groups), Passed(row_blocks), Passed(block_tiles)),
        Share(Passed(row_blocks if by_columns else 1), Passed(groups), Passed(group_panels * panel)),
        Passed(row_blocks * groups),
        Passed(shape.parts),
        body,
        tuple(_output(start, dims, node.size, columns) for start, dims in streams[1:]),
    )
    vectors = rows * -(-columns * itemsize // target.vector_bytes)
    return Launch(
        write_contraction,
        description,
        shape.parts * groups * row_blocks,
        vectors * (depth / 2 + body.cycles),
        _loosened,
    )


def _loosened(kernel: Kernel) -> Kernel:
    return kernel._replace(**{name: loose(getattr(kernel, name)) for name in ("planes", "rows", "summed", "outputs")})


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
        self.columns: tuple[Number, Number] = (
            _range(kernel.groups, unit, kernel.columns) if kernel.columns > kernel.panel else (0, kernel.columns)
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
        with code.loop(first, last, kernel.block or 1) as step, code.loop(*tiles) as tile:
            span = (step, smaller(step + kernel.block, last)) if kernel.block else (0, steps)
            plane, wanted = (tile // plane_tiles, tile % plane_tiles * height) if kernel.planes else (0, tile * height)
            # The last tile moves back to stay inside the operand, and skips the rows that it repeats.
            top = smaller(wanted, rows - height)
            a_offset, b_offset = _offsets(kernel.planes, plane)
            if len(kernel.rows) == 1:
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
            self._write_band(operands, number, wanted - top, step > first if kernel.block else None)

    def _write_band(self, operands: _Operands, number: Number, skipped: Number, adds: Register | None) -> None:
        """One tile's rows, from row `number` of the result, across the group of panels."""
        code, kernel = self.code, self.kernel
        if kernel.finishes_in_registers:
            rows = [self._row_places(number + line) for line in range(kernel.tile_rows)]
            for start, width, totals in self._tiles(operands):
                for line, (places, vectors) in enumerate(zip(rows, totals)):
                    with code.when(code.index(skipped) <= line) if line < kernel.tile_rows - 1 else nullcontext():
                        for column, total in zip(range(0, width, kernel.lanes), vectors):
                            value = total.shuffled(range(width - column)) if width - column < kernel.lanes else total
                            self._finish(value, places, start + column, adds)
            return
        # Indexed by the result's own column numbers.
        pitch = min(kernel.columns + -kernel.columns % kernel.lanes, max(_WIDEST_GROUP, kernel.panel) + kernel.lanes)
        sums = code.array(kernel.a.dtype, kernel.tile_rows * pitch) + (0 - self.columns[0])
        for start, _, totals in self._tiles(operands):
            for line, vectors in enumerate(totals):
                for place, total in enumerate(vectors):
                    (sums + start + (line * pitch + place * kernel.lanes)).store(total)
        with code.loop(skipped, kernel.tile_rows) as line:
            places, row = self._row_places(number + line), sums + line * pitch

            def write(column: Number, lanes: int) -> None:
                self._finish((row + column).load(lanes), places, column, adds)

            write_row(code, *self.columns, kernel.lanes, kernel.columns % kernel.lanes, write)

    def _row_places(self, number: Number) -> list[Pointer]:
        return [each.start + _offsets([Axis(*x, 0) for x in each.rows], number)[0] for each in self.kernel.outputs]

    def _finish(self, sums: Register, places: list[Pointer], column: Number, adds: Register | None) -> None:
        steps = [each.step for each in self.kernel.outputs]
        here = [place + column * step for place, step in zip(places, steps)]
        if adds is None:
            write_body(self.code, self.kernel.body, sums.lanes, [None, *here], [1, *steps], {**self.fixed, 0: sums})
        else:
            # A sum that is done in blocks has no fused nodes: each block after the first adds to the result.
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
            write_row(code, *operands.span, 4, None, write_listed)
        else:
            with self._steps(operands, kernel.unrolled) as (a_offset, b_offset):
                lines, moved = [line + a_offset for line in operands.lines], b + b_offset
                for step in range(kernel.unrolled):
                    write_step(lines, moved, step)
        return [[total.get() for total in line_totals] for line_totals in totals]


def _widened(vector: Register, lanes: int) -> Register:
    return vector if vector.lanes == lanes else vector.shuffled([min(lane, vector.lanes) for lane in range(lanes)])
