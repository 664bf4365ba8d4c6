"""The inside of a fused loop: a group's stages as instructions over streams of memory, and their vector code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.engines.native.codegen import elementwise
from stillflow.engines.native.codegen.launch import Address, fail, passed
from stillflow.engines.native.lower.stages import Access, Stage, Walk, merged
from stillflow.ir.dims import Size, is_static, quotient
from stillflow.jit.llvm import INDEX, Code, Number, Pointer, Register, smaller

# Reads of one buffer this near each other share a pointer.
_NEAR = 1 << 16
# In place of the length of a row's tail: every vector is masked, which AVX-512 does for nothing.
ALL_MASKED = -1


class Instruction(NamedTuple):
    op: str
    dtype: np.dtype[Any]
    operands: tuple[int, ...] = ()
    stream: int = -1
    detail: Any = None


class Body:
    """Not a tuple, so that it is part of a kernel's identity as a whole."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = tuple(instructions)
        self._hash = hash(self.instructions)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Body) and self.instructions == other.instructions

    @property
    def cycles(self) -> float:
        return sum(elementwise.COSTS.get(each.op, 1 if each.stream >= 0 else 0.4) for each in self.instructions)

    @property
    def loads(self) -> int:
        return sum(each.op == "load" for each in self.instructions)

    def for_rows(self, count: int, strides: Sequence[int]) -> Body:
        """The same for several rows at once, with what they have in common done once. Streams move by `strides`."""
        places: dict[Instruction, int] = {}
        copies: list[list[int]] = [[] for _ in range(count)]

        def place_of(index: int, row: int) -> int:
            each = self.instructions[index]
            detail = each.detail + row * strides[each.stream] if each.stream >= 0 else each.detail
            operands = tuple(copies[row][operand] for operand in each.operands)
            return places.setdefault(each._replace(operands=operands, detail=detail), len(places))

        for index in range(len(self.instructions)):
            for row in range(count):
                copies[row].append(place_of(index, row))
        return Body(list(places))

    def lanes(self, vector_bytes: int) -> int:
        return vector_bytes // (8 if any(each.dtype == np.float64 for each in self.instructions) else 4)


class Stream(NamedTuple):
    """Where a walk starts, and how it moves. One that stands still may be a number."""

    start: Any
    walk: Walk


def describe(
    stages: Sequence[Stage], stored: Collection[Stage], given: Stage | None = None
) -> tuple[Body, list[Stream]]:
    """`given` is computed by the kernel around the body, and arrives as stream 0."""
    instructions: list[Instruction] = []
    streams: list[Stream] = []
    computed: dict[Any, int] = {}
    near: dict[tuple[Stage, Walk], list[int]] = {}

    def add(*fields: Any) -> int:
        instructions.append(Instruction(*fields))
        return len(instructions) - 1

    def stream(stage: Stage, walk: Walk, offset: Size) -> tuple[int, int]:
        for place in reversed(near.setdefault((stage, walk), [])):
            distance = offset - streams[place].start.offset
            if is_static(distance) and abs(distance) <= _NEAR:
                return place, distance
        near[stage, walk].append(len(streams))
        streams.append(Stream(Address(stage, offset), walk))
        return len(streams) - 1, 0

    def number(size: Size) -> int:
        streams.append(Stream(passed(size), merged([(stages[-1].count, 0)])))
        return len(streams) - 1

    def operand(access: Access) -> int:
        stage = access.stage
        if stage in computed:
            return computed[stage]
        if access not in computed:
            if stage.op == "literal":
                computed[access] = add("literal", stage.dtype, (), -1, stage.detail)
            else:
                computed[access] = add("iota" if stage.op == "iota" else "load", stage.dtype, (), *stream(*access))
        return computed[access]

    if given is not None:
        streams.append(Stream(None, ()))
        computed[given] = add("load", given.dtype, (), 0, 0)
    for stage in stages:
        if stage.op == "gather":
            place, shift = stream(*stage.args[0])
            computed[stage] = add(
                "gather", stage.dtype, (operand(stage.args[1]),), place, (shift, *map(number, stage.detail))
            )
        elif stage is not given:
            operands = tuple(map(operand, stage.args))
            if stage.op == "store":
                add("store", stage.dtype, operands, *stream(stage.target, *stage.detail))
            elif stage.op == "reduce":
                add("reduce", stage.dtype, operands, stream(stage, stage.detail.walk, 0)[0], stage.detail.combine)
            else:
                computed[stage] = add(stage.op, stage.dtype, operands, -1, stage.detail)
        if stage in stored and stage in computed:
            add("store", stage.dtype, (computed[stage],), *stream(*stage.whole))
    return Body(instructions), streams


def _gather(
    table: Pointer, step: Number, indices: Register, extent: Register, stride: Register, same_index: bool
) -> Register:
    """An index out of range reads element 0; a separate check then fails the run."""
    code = table.code

    def offset(lane: int) -> Number:
        index = elementwise.cast(indices.lane(lane), INDEX) if indices.dtype != INDEX else indices.lane(lane)
        return ((index >= 0) & (index < extent)).select(index, 0) * stride

    if same_index:
        return (table + offset(0)).load(indices.lanes, step)
    along = [smaller(code.mask.count - 1, lane) if code.mask and step != 0 else lane for lane in range(indices.lanes)]
    return code.vector([(table + (offset(lane) + at * step)).load() for lane, at in enumerate(along)])


def write_body(
    code: Code,
    body: Body,
    lanes: int,
    places: Sequence[Any],
    steps: Sequence[Number],
    fixed: dict[int, Register],
    accumulate: Callable[[int, Register], None] | None = None,
) -> None:
    """One vector's worth. Stream i is at `places[i]`, with `steps[i]` between lanes; `fixed` are loads already done."""
    values: list[Any] = []
    uniform: list[bool] = []
    blocks: dict[tuple[int, ...], list[Register]] = {}
    for index, (op, dtype, operands, stream, detail) in enumerate(body.instructions):
        args, value = [values[each] for each in operands], None
        if index in fixed:
            value = fixed[index] if fixed[index].lanes else fixed[index].spread(lanes)
        elif op == "load":
            value = (places[stream] + detail).load(lanes, steps[stream])
        elif op == "literal":
            value = code.constant(detail, dtype, lanes)
        elif op == "iota":
            # An iota lies at address 0, so each element is its own address over its size.
            first = (places[stream] + detail).address() >> 3
            value = first.spread(lanes) + code.counting(lanes, INDEX) * code.index(steps[stream]).spread(lanes)
        elif op == "gather":
            table, extent, stride = places[stream] + detail[0], places[detail[1]], places[detail[2]]
            value = _gather(table, steps[stream], args[0], extent, stride, uniform[operands[0]])
        elif op == "cast":
            value = elementwise.cast(args[0], dtype)
        elif op == "bitcast":
            value = args[0].convert("bitcast", dtype)
        elif op == "philox":
            if operands not in blocks:
                blocks[operands] = elementwise.philox_words(*args)
            value = blocks[operands][detail]
        elif op == "check":
            with code.when((~args[0] & code.mask.lanes if code.mask else ~args[0]).any()):
                fail(code)
        elif op not in ("store", "reduce"):
            value = elementwise.OPERATIONS[op](*args)
        values.append(value)
        uniform.append(all(uniform[each] for each in operands) and (stream < 0 or steps[stream] == 0))
    # Stores come last, since a result may take the place of an operand.
    for index, (op, _, operands, stream, detail) in enumerate(body.instructions):
        if op == "store":
            (places[stream] + detail).store(values[operands[0]], steps[stream])
        elif op == "reduce" and accumulate:
            accumulate(index, values[operands[0]])


def fixed_loads(body: Body, starts: Sequence[Any], still: Collection[int]) -> dict[int, Register]:
    """Loads the scalars, whose streams stand still, ahead of all loops."""
    loads = (
        (index, each) for index, each in enumerate(body.instructions) if each.op == "load" and each.stream in still
    )
    return {index: (starts[each.stream] + each.detail).load() for index, each in loads}


def write_row(
    code: Code, start: Number, stop: Number, lanes: int, tail: int | None, write: Callable[[Number, int], None]
) -> None:
    """Calls `write(position, lanes)` to cover a range. `tail` is what whole vectors may leave over, if known."""
    if type(start) is type(stop) is int:
        tail = (stop - start) % lanes
    if tail == ALL_MASKED:
        with code.loop(start, stop, lanes) as position, code.masked(stop - position, lanes):
            write(position, lanes)
        return
    whole = stop if tail == 0 else stop - (stop - start) % lanes
    if not (type(whole) is int and whole == start):
        with code.loop(start, whole, lanes) as position:
            write(position, lanes)
    if tail is None:
        with code.when(whole < stop), code.masked(stop - whole, lanes):
            write(whole, lanes)
    elif tail:
        with code.loop(whole, stop, tail) as position:
            write(position, tail)


def tail_of(length: Size, lanes: int, is_masking_free: bool) -> int | None:
    """For `write_row`, where the length is passed."""
    return 0 if quotient(length, lanes) is not None else ALL_MASKED if is_masking_free else None
