"""The kernel for a group of elementwise stages and reductions: nested loops around one vectorised row."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from stillflow.arrays.numpy_arrays import extreme
from stillflow.engines.native.codegen.body import Body, describe, fixed_loads, tail_of, write_body, write_row
from stillflow.engines.native.codegen.elementwise import OPERATIONS
from stillflow.engines.native.codegen.launch import Launch, Passed, passed
from stillflow.engines.native.lower.stages import Stage, cuts, nested_extents, refined
from stillflow.ir.dims import Size, ceil_divide, is_static, quotient
from stillflow.jit.llvm import Code, Number, Register, Variable, smaller
from stillflow.jit.target import Target

# Rows at least this long are left to run time, so that kernels serve many sizes.
_LONG_ROW = 256
# Threads share a single row in pieces of this many elements.
_PIECE = 256
_MOST_TOTALS = 4
# A 3x3 depthwise convolution has this many. Smaller windows, such as a pool's, run better row by row.
_FEWEST_LOADS = 18


class Level(NamedTuple):
    """One loop, with each stream's stride in it."""

    extent: Number
    strides: tuple[Number, ...]


class Map(NamedTuple):
    body: Body
    lanes: int
    starts: tuple[Any, ...]
    kept: tuple[Level, ...]
    reduced: tuple[Level, ...]
    row: Level
    tail: int | None
    reduces: bool
    reduces_row: bool
    parts: Number
    part_size: Number


def _rows_together(body: Body, extents: Sequence[Size], strides: Sequence[Sequence[Size]]) -> int:
    """How many rows to compute at once. Neighbouring windows read many of the same values, and the same weights."""
    if len(extents) < 2 or body.loads < _FEWEST_LOADS or any(x.op in ("reduce", "gather") for x in body.instructions):
        return 1
    count, moves = next(each for each in (4, 3, 2, 1) if quotient(extents[-2], each)), [each[-2] for each in strides]
    return count if is_static(*moves) and body.for_rows(count, moves).loads <= 0.7 * count * body.loads else 1


def _is_within(size: Size, limit: int) -> bool:
    return is_static(size) and abs(size) <= limit


def plan_map(target: Target, stages: Sequence[Stage], stored: Collection[Stage]) -> Launch:
    body, streams = describe(stages, stored)
    count, reduction = stages[0].count, next((stage for stage in stages if stage.op == "reduce"), None)
    extents = nested_extents({1, count}.union(*(cuts(stream.walk) for stream in streams))) or [count]
    strides = [refined(stream.walk, extents) or () for stream in streams]
    length, lanes = extents[-1], body.lanes(target.vector_bytes)
    vectors = math.prod(extents[:-1]) * ceil_divide(length, lanes)
    cycles, together = vectors * math.ceil(body.cycles), _rows_together(body, extents, strides)
    if together > 1:
        body = body.for_rows(together, [each[-2] for each in strides])
        extents[-2] //= together
        strides = [(*each[:-2], each[-2] * together, each[-1]) for each in strides]
    if together < 4 and body.cycles <= 64 and quotient(length, 2 * lanes):
        # Two vectors at a time hide the latency of each other's arithmetic.
        lanes *= 2
    passes_length = not _is_within(length, _LONG_ROW - 1 if len(extents) > 1 else lanes)
    levels = []
    for axis, extent in enumerate(extents[:-1]):
        fixed = axis == len(extents) - 2 and not passes_length
        moves = (
            each[axis] if not each[axis] or (fixed and _is_within(each[axis], 4 * _LONG_ROW)) else passed(each[axis])
            for each in strides
        )
        levels.append(Level(passed(extent), tuple(moves)))
    steps = tuple(each[-1] if _is_within(each[-1], 4) else passed(each[-1]) for each in strides)
    scattered = sum(not _is_within(each[-1], 1) for each in strides)
    is_kept = (
        [bool(stride) for stride in refined(reduction.detail.walk, extents) or ()]
        if reduction
        else [True] * len(extents)
    )
    kept, reduced = (
        tuple(level for level, keeps in zip(levels, is_kept) if keeps is wanted) for wanted in (True, False)
    )
    parts = reduction.detail.parts if reduction else 1
    description = Map(
        body,
        lanes,
        tuple(stream.start for stream in streams),
        kept,
        reduced,
        Level(passed(length) if passes_length else length, steps),
        tail_of(length, lanes, target.has_masks and not scattered) if passes_length else length % lanes,
        reduction is not None,
        not is_kept[-1],
        Passed(parts) if parts > 1 else 1,
        passed(reduction.size // parts) if reduction else 0,
    )
    units = parts * math.prod(level.extent for level in kept) if kept or reduction else ceil_divide(length, _PIECE)
    return Launch(write_map, description, units, cycles + scattered * count)


def _moved(places: Sequence[Any], level: Level, position: Number) -> list[Any]:
    return [place + position * stride for place, stride in zip(places, level.strides)]


def _decoded(places: Sequence[Any], levels: Sequence[Level], flat: Number) -> list[Any]:
    for level in levels[:0:-1]:
        places, flat = _moved(places, level, flat % level.extent), flat // level.extent
    return _moved(places, levels[0], flat) if levels else list(places)


@contextmanager
def _walk(
    code: Code, levels: Sequence[Level], start: Number, stop: Number, places: Sequence[Any]
) -> Iterator[list[Any]]:
    """Visits a range of the flattened levels, dividing only when the last level starts over."""
    if len(levels) <= 1:
        with code.loop(start, stop) as position:
            yield _decoded(places, levels, position)
        return
    last, cursor = levels[-1], Variable(code.index(start))
    with code.repeat_while(lambda: cursor.get() < stop):
        flat = cursor.get()
        first, outer = flat % last.extent, _decoded(places, levels[:-1], flat // last.extent)
        end = smaller(last.extent, first + stop - flat)
        with code.loop(first, end) as position:
            yield _moved(outer, last, position)
        cursor.set(flat + end - first)


def write_map(code: Code, kernel: Map, begin: Register, end: Register) -> None:
    levels = (*kernel.kept, *kernel.reduced, kernel.row)
    still = [stream for stream in range(len(kernel.starts)) if all(level.strides[stream] == 0 for level in levels)]
    fixed = fixed_loads(kernel.body, kernel.starts, still)
    if kernel.reduces:
        with code.loop(begin, end) as unit:
            _write_reductions(code, kernel, unit, fixed)
        return
    start, stop = 0, kernel.row.extent
    if not kernel.kept:
        if isinstance(stop, Register):
            start, stop = begin * _PIECE, smaller(end * _PIECE, stop)
        begin, end = 0, 1  # type: ignore[assignment]
    with _walk(code, kernel.kept, begin, end, kernel.starts) as places:

        def write(position: Number, lanes: int) -> None:
            write_body(code, kernel.body, lanes, _moved(places, kernel.row, position), kernel.row.strides, fixed)

        write_row(code, start, stop, kernel.lanes, kernel.tail, write)


def _neutral(combine: str, dtype: Any) -> Any:
    return {"add": 0, "multiply": 1}.get(combine, extreme(dtype, combine == "minimum"))


def _across_lanes(vector: Register, combine: str) -> Register:
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = OPERATIONS[combine](vector.shuffled(range(half)), vector.shuffled(range(half, 2 * half)))
    return vector.lane(0)


def _write_short_rows(
    code: Code,
    kernel: Map,
    places: list[Any],
    span: tuple[Number, Number],
    fixed: dict[int, Register],
    neutrals: dict[int, Any],
) -> None:
    """A row of results that fits in registers."""
    row, instructions = kernel.row, kernel.body.instructions
    widths = {start: min(kernel.lanes, row.extent - start) for start in range(0, row.extent, kernel.lanes)}
    totals = {
        (index, start): Variable(code.constant(neutral, instructions[index].dtype, width))
        for index, neutral in neutrals.items()
        for start, width in widths.items()
    }

    def accumulate(start: int, index: int, value: Register) -> None:
        totals[index, start].set(OPERATIONS[instructions[index].detail](totals[index, start].get(), value))

    with _walk(code, kernel.reduced, *span, places) as row_places:
        for start, width in widths.items():
            here = _moved(row_places, row, start)
            write_body(code, kernel.body, width, here, row.strides, fixed, partial(accumulate, start))
    for (index, start), total in totals.items():
        (places[instructions[index].stream] + start).store(total.get())


def _write_reductions(code: Code, kernel: Map, unit: Register, fixed: dict[int, Register]) -> None:
    """One part of one result, or of one row of results. Only a long row accumulates in memory."""
    row, lanes = kernel.row, kernel.lanes
    results = math.prod(level.extent for level in kernel.kept)
    part, index = (unit // results, unit % results) if isinstance(kernel.parts, Register) else (0, unit)
    places = _decoded(kernel.starts, kernel.kept, index)
    reductions = {index: each for index, each in enumerate(kernel.body.instructions) if each.op == "reduce"}
    neutrals = {index: _neutral(each.detail, each.dtype) for index, each in reductions.items()}
    for each in reductions.values():
        places[each.stream] += part * kernel.part_size

    def share(total: Number, multiple: int) -> tuple[Number, Number]:
        if not isinstance(kernel.parts, Register):
            return 0, total
        length = (total + (multiple - 1)) // multiple
        return length * part // kernel.parts * multiple, smaller(length * (part + 1) // kernel.parts * multiple, total)

    first, last = share(math.prod(level.extent for level in kernel.reduced), 1) if kernel.reduced else (0, 1)
    is_short = type(row.extent) is int and -(-row.extent // lanes) * len(reductions) <= _MOST_TOTALS
    if is_short and not kernel.reduces_row:
        _write_short_rows(code, kernel, places, (first, last), fixed, neutrals)
        return
    totals: dict[int, Variable] = {}
    if kernel.reduces_row:
        totals = {
            index: Variable(code.constant(neutrals[index], each.dtype, lanes)) for index, each in reductions.items()
        }
    else:

        def clear(position: Number, width: int) -> None:
            for index, each in reductions.items():
                (places[each.stream] + position).store(code.constant(neutrals[index], each.dtype, width))

        write_row(code, 0, row.extent, lanes, kernel.tail, clear)
    with _walk(code, kernel.reduced, first, last, places) as row_places:

        def write(position: Number, width: int) -> None:
            here = _moved(row_places, row, position)

            def accumulate(index: int, value: Register) -> None:
                combine, result = OPERATIONS[reductions[index].detail], here[reductions[index].stream]
                if not kernel.reduces_row:
                    result.store(combine(result.load(width), value))
                    return
                if width < lanes:
                    value = value.shuffled([min(lane, width) for lane in range(lanes)], neutrals[index])
                if code.mask:
                    value = code.mask.lanes.select(value, neutrals[index])
                totals[index].set(combine(totals[index].get(), value))

            write_body(code, kernel.body, width, here, row.strides, fixed, accumulate)

        start, stop = (0, row.extent) if kernel.reduced else share(row.extent, lanes)
        write_row(code, start, stop, lanes, kernel.tail, write)
    for index, total in totals.items():
        places[reductions[index].stream].store(_across_lanes(total.get(), reductions[index].detail))
