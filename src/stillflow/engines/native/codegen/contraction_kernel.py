"""The kernel for matrix products and convolutions: strided loops around a tile of sums held in registers.

A tile's rows of the left operand stay in the first-level cache while it crosses a group of panels of the right one,
which stay in the second. The sums go to a small buffer, where the fused elementwise nodes pick them up.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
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
    """Which of `count` pieces of `size` a unit does: unit // `every` % `count`."""

    every: Number
    count: Number
    size: Number


class Product(NamedTuple):
    a: Any
    b: Any
    outer: tuple[Axis, ...]
    row: Axis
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


def _with_passed_first(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    return tuple(axis._replace(extent=Passed(axis.extent)) if not place else axis for place, axis in enumerate(axes))


def _output(start: Any, dims: Any, size: int, columns: int) -> Output:
    edges = sorted({size, columns, *cuts(dims)}, reverse=True)
    extents = [outer // inner for outer, inner in zip(edges, edges[1:])]
    *strides, step = refined(dims, [*extents, columns]) or ()
    # The outermost extent is never needed to take a row's number apart.
    return Output(start, tuple(zip([0, *extents[1:]], strides)) if any(strides) else (), step)


def plan_contraction(target: Target, threads: int, nodes: Sequence[Node], stored: Collection[Node]) -> Launch:
    node = next(each for each in nodes if each.op == "contract")
    shape: Contraction = node.detail
    body, streams = describe(nodes, stored, node)
    itemsize, columns, panel = node.dtype.itemsize, shape.columns, shape.panel
    *outer, row = shape.outer
    rows, depth = (math.prod(axis.extent for axis in axes) for axes in (shape.outer, shape.summed))
    tiles, panels = rows // row.extent * -(-row.extent // shape.tile_rows), -(-columns // panel)
    reach = shape.block or depth
    widest = max(min(CACHE_BYTES // (reach * panel * itemsize), _WIDEST_GROUP // panel), 1)
    groups, wanted = -(-panels // widest), -(-threads // shape.parts)
    # Threads split the larger operand, so that each keeps only its share of it near.
    by_columns = columns > rows and panels >= 2 * threads and not any(axis.b for axis in outer)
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
        _with_passed_first(outer),
        row if outer else row._replace(extent=Passed(row.extent)),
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
    start = unit // share.every % share.count * share.size
    return start, smaller(start + share.size, total)


def write_contraction(code: Code, kernel: Product, begin: Register, end: Register) -> None:
    row, height = kernel.row, kernel.tile_rows
    pitch = min(kernel.columns + -kernel.columns % kernel.lanes, max(_WIDEST_GROUP, kernel.panel) + kernel.lanes)
    sums = code.array(kernel.a.dtype, height * pitch)
    starts = [sums, *(each.start for each in kernel.outputs)]
    still = [place for place, each in enumerate(kernel.outputs, 1) if not each.rows and each.step == 0]
    fixed = fixed_loads(kernel.body, starts, still)
    row_tiles = (row.extent + (height - 1)) // height
    planes = math.prod(axis.extent for axis in kernel.outer)
    steps = math.prod(axis.extent for axis in kernel.summed[:-1] or kernel.summed)
    with code.loop(begin, end) as unit:
        first_column, last_column = 0, kernel.columns
        if kernel.columns > kernel.panel:
            first_column, last_column = _range(kernel.groups, unit, kernel.columns)
        first_step, last_step = _range(kernel.parts, unit, steps) if kernel.block else (0, steps)
        rows_before = unit // kernel.parts.every * planes * row.extent if kernel.block else 0
        tiles = _range(kernel.tiles, unit, planes * row_tiles)
        with (
            code.loop(*((first_step, last_step, kernel.block) if kernel.block else (0, 1))) as step,
            code.loop(*tiles) as tile,
        ):
            span = (step, smaller(step + kernel.block, last_step)) if kernel.block else (0, steps)
            plane, wanted = (tile // row_tiles, tile % row_tiles * height) if kernel.outer else (0, tile * height)
            # The last tile moves back to stay inside the operand, and skips the rows that it repeats.
            top = smaller(wanted, row.extent - height)
            a_offset, b_offset = _offsets(kernel.outer, plane)
            a, b = kernel.a + (a_offset + top * row.a), kernel.b + b_offset
            _write_panels(code, kernel, a, b, span, (first_column, last_column), sums, pitch)
            with code.loop(wanted - top, height) as line:
                number = rows_before + plane * row.extent + top + line
                places = [sums + (line * pitch - first_column), *(_row_start(each, number) for each in kernel.outputs)]
                _write_outputs(
                    code,
                    kernel,
                    places,
                    (first_column, last_column),
                    fixed,
                    step > first_step if kernel.block else None,
                )


def _row_start(output: Output, number: Number) -> Any:
    return output.start + _offsets([Axis(extent, stride, 0) for extent, stride in output.rows], number)[0]


def _write_outputs(
    code: Code,
    kernel: Product,
    places: list[Any],
    columns: tuple[Number, Number],
    fixed: dict[int, Register],
    adds: Register | None,
) -> None:
    steps = [1, *(each.step for each in kernel.outputs)]

    def write(column: Number, lanes: int) -> None:
        here = [place + column * step for place, step in zip(places, steps)]
        if adds is None:
            write_body(code, kernel.body, lanes, here, steps, fixed)
        else:
            # A sum that is done in blocks has no fused nodes: each block after the first adds to the result.
            value = here[0].load(lanes)
            here[1].store(adds.select(value + here[1].load(lanes), value))

    write_row(code, *columns, kernel.lanes, kernel.columns % kernel.lanes, write)


def _write_panels(
    code: Code,
    kernel: Product,
    a: Pointer,
    b: Pointer,
    span: tuple[Number, Number],
    columns: tuple[Number, Number],
    sums: Pointer,
    pitch: int,
) -> None:
    (first, last), panel = columns, kernel.panel
    rest = kernel.columns % panel
    whole = smaller(last, kernel.columns - rest)
    with code.loop(first // panel, whole // panel) as index:
        _write_tile(
            code, kernel, a, b + index * kernel.panel_stride, span, panel, sums + (index * panel - first), pitch
        )
    if rest:
        with code.when(code.index(last) > whole):
            _write_tile(
                code,
                kernel,
                a,
                b + kernel.columns // panel * kernel.panel_stride,
                span,
                rest,
                sums + (whole - first),
                pitch,
            )


def _write_tile(
    code: Code,
    kernel: Product,
    a: Pointer,
    b: Pointer,
    span: tuple[Number, Number],
    width: int,
    sums: Pointer,
    pitch: int,
) -> None:
    vectors = {column: min(kernel.lanes, width - column) for column in range(0, width, kernel.lanes)}
    totals = {
        (line, column): Variable(code.constant(0, a.dtype, kernel.lanes))
        for line in range(kernel.tile_rows)
        for column in vectors
    }
    *around, inner = kernel.summed
    with code.loop(*(span if around else (0, 1))) as outer_step:
        a_offset, b_offset = _offsets(around, outer_step)
        a_start, b_start = a + a_offset, b + b_offset
        with code.loop(*((0, inner.extent) if around else span)) as step:
            a_here, b_here = a_start + step * inner.a, b_start + step * inner.b
            right = {column: _widened((b_here + column).load(lanes), kernel.lanes) for column, lanes in vectors.items()}
            for line in range(kernel.tile_rows):
                left = (a_here + line * kernel.row.a).load(kernel.lanes, 0)
                for column in vectors:
                    totals[line, column].set(multiply_add(left, right[column], totals[line, column].get()))
    for (line, column), total in totals.items():
        (sums + (line * pitch + column)).store(total.get())


def _widened(vector: Register, lanes: int) -> Register:
    return vector if vector.lanes == lanes else vector.shuffled([min(lane, vector.lanes) for lane in range(lanes)])
