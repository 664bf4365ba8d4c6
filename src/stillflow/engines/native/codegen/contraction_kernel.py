"""The kernel for matrix products and convolutions: strided loops around a tile of sums held in registers.

A tile's rows of the left operand stay in the first-level cache while it crosses a group of panels of the right one,
which stay in the second. The sums go to a small buffer, where the fused elementwise nodes pick them up.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.body import Body, describe, fixed_loads, write_body, write_row
from stillflow.engines.native.codegen.ir import Code, Number, Pointer, Register, Variable, smaller
from stillflow.engines.native.codegen.launch import Address, Launch, Passed
from stillflow.engines.native.codegen.transcendental import multiply_add
from stillflow.engines.native.target import CACHE_BYTES, Target
from stillflow.engines.native.trace.nodes import Axis, Contraction, Node, cuts, refined

_WIDEST_GROUP = 256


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


class Product(NamedTuple):
    a: Any
    b: Any
    planes: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    summed: tuple[Axis, ...]
    columns: int
    lanes: int
    tile_rows: int
    panel: int
    panel_stride: Number
    block: int
    tiles: Share
    groups: Share
    parts: Share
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
    rows, tiles, panels = planes * plane_rows, planes * -(-plane_rows // shape.tile_rows), -(-columns // panel)
    reach = shape.block or depth
    widest = max(min(CACHE_BYTES // (reach * panel * itemsize), _WIDEST_GROUP // panel), 1)
    groups, wanted = -(-panels // widest), -(-threads // shape.parts)
    # Threads split the larger operand, so that each keeps only its share of it near.
    by_columns = columns > rows and panels >= 2 * threads and not any(axis.b for axis in shape.planes)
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
    description = Product(
        Address(node.args[0].node, node.args[0].offset),
        Address(node.args[1].node, node.args[1].offset),
        _with_passed_first(shape.planes),
        shape.rows if shape.planes else _with_passed_first(shape.rows),
        _with_passed_first(shape.summed),
        columns,
        target.vector_bytes // itemsize,
        shape.tile_rows,
        panel,
        Passed(shape.panel_stride),
        shape.block and max(shape.block * steps // depth, 1),
        Share(Passed(1 if by_columns else groups), Passed(row_blocks), Passed(block_tiles)),
        Share(Passed(row_blocks if by_columns else 1), Passed(groups), Passed(group_panels * panel)),
        Share(Passed(row_blocks * groups), Passed(shape.parts), Passed(-(-steps // shape.parts))),
        body,
        tuple(_output(start, dims, node.size, columns) for start, dims in streams[1:]),
    )
    vectors = rows * -(-columns * itemsize // target.vector_bytes)
    return Launch(
        write_contraction, description, shape.parts * groups * row_blocks, vectors * (depth / 2 + body.cycles)
    )


def _offsets(axes: Sequence[Axis], flat: Number) -> tuple[Number, Number]:
    a = b = 0
    for place, axis in reversed(list(enumerate(axes))):
        position, flat = (flat % axis.extent, flat // axis.extent) if place else (flat, 0)
        a, b = a + position * axis.a, b + position * axis.b
    return a, b


def _range(share: Share, unit: Register, total: Number) -> tuple[Register, Number]:
    start = unit // share.every % share.pieces * share.size
    return start, smaller(start + share.size, total)


def write_contraction(code: Code, kernel: Product, begin: Register, end: Register) -> None:
    with code.loop(begin, end) as unit:
        _Unit(code, kernel, unit).write()


class _Unit:
    """Writes the code for one block of tiles, across one group of panels, for one part of the sum."""

    def __init__(self, code: Code, kernel: Product, unit: Register) -> None:
        self.code, self.kernel, self.unit = code, kernel, unit
        self.pitch = min(
            kernel.columns + -kernel.columns % kernel.lanes, max(_WIDEST_GROUP, kernel.panel) + kernel.lanes
        )
        self.columns: tuple[Number, Number] = (
            _range(kernel.groups, unit, kernel.columns) if kernel.columns > kernel.panel else (0, kernel.columns)
        )
        # Indexed by the result's own column numbers.
        self.sums = code.array(kernel.a.dtype, kernel.tile_rows * self.pitch) + (0 - self.columns[0])
        still = [place for place, each in enumerate(kernel.outputs, 1) if not each.rows and each.step == 0]
        self.fixed = fixed_loads(kernel.body, [self.sums, *(each.start for each in kernel.outputs)], still)

    def write(self) -> None:
        code, kernel, height = self.code, self.kernel, self.kernel.tile_rows
        planes, rows, steps = _count(kernel.planes), _count(kernel.rows), _count(kernel.summed[:-1] or kernel.summed)
        plane_tiles = (rows + (height - 1)) // height
        tiles = _range(kernel.tiles, self.unit, planes * plane_tiles)
        first, last = _range(kernel.parts, self.unit, steps) if kernel.block else (0, 1)
        planes_before = self.unit // kernel.parts.every * planes if kernel.block else 0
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
            self._write_panels(lines, kernel.b + b_offset, span)
            with code.loop(wanted - top, height) as line:
                self._write_row(
                    line, (planes_before + plane) * rows + top + line, step > first if kernel.block else None
                )

    def _write_row(self, line: Number, number: Number, adds: Register | None) -> None:
        kernel = self.kernel
        offsets = (_offsets([Axis(*pair, 0) for pair in each.rows], number)[0] for each in kernel.outputs)
        places = [
            self.sums + line * self.pitch,
            *(each.start + offset for each, offset in zip(kernel.outputs, offsets)),
        ]
        steps = [1, *(each.step for each in kernel.outputs)]

        def write(column: Number, lanes: int) -> None:
            here = [place + column * step for place, step in zip(places, steps)]
            if adds is None:
                write_body(self.code, kernel.body, lanes, here, steps, self.fixed)
            else:
                # A sum that is done in blocks has no fused nodes: each block after the first adds to the result.
                value = here[0].load(lanes)
                here[1].store(adds.select(value + here[1].load(lanes), value))

        write_row(self.code, *self.columns, kernel.lanes, kernel.columns % kernel.lanes, write)

    def _write_panels(self, lines: list[Pointer], b: Pointer, span: tuple[Number, Number]) -> None:
        kernel, (first, last) = self.kernel, self.columns
        panels, rest = divmod(kernel.columns, kernel.panel)
        with self.code.loop(first // kernel.panel, smaller(last // kernel.panel, panels)) as index:
            self._write_tile(lines, b, span, index, kernel.panel)
        if rest:
            with self.code.when(self.code.index(last) > panels * kernel.panel):
                self._write_tile(lines, b, span, panels, rest)

    def _write_tile(
        self, lines: list[Pointer], b: Pointer, span: tuple[Number, Number], panel: Number, width: int
    ) -> None:
        code, kernel, lanes = self.code, self.kernel, self.kernel.lanes
        b, sums, columns = b + panel * kernel.panel_stride, self.sums + panel * kernel.panel, range(0, width, lanes)
        totals = [[Variable(code.constant(0, b.dtype, lanes)) for _ in columns] for _ in lines]
        *around, inner = kernel.summed
        with code.loop(*(span if around else (0, 1))) as outer_step:
            a_offset, b_offset = _offsets(around, outer_step)
            with code.loop(*((0, inner.extent) if around else span)) as step:
                a_offset, b_here = a_offset + step * inner.a, b + (b_offset + step * inner.b)
                right = [_widened((b_here + column).load(min(lanes, width - column)), lanes) for column in columns]
                for line, line_totals in zip(lines, totals):
                    left = (line + a_offset).load(lanes, 0)
                    for vector, total in zip(right, line_totals):
                        total.set(multiply_add(left, vector, total.get()))
        for number, line_totals in enumerate(totals):
            for column, total in zip(columns, line_totals):
                (sums + (number * self.pitch + column)).store(total.get())


def _widened(vector: Register, lanes: int) -> Register:
    return vector if vector.lanes == lanes else vector.shuffled([min(lane, vector.lanes) for lane in range(lanes)])
