"""The inside of a fused loop: a group's nodes as instructions over streams of memory, and their vector code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.engines.native.codegen import elementwise
from stillflow.engines.native.codegen.ir import Code, Number, Pointer, Register
from stillflow.engines.native.codegen.launch import Address, fail
from stillflow.engines.native.trace.nodes import Access, Dims, Node

# Reads of one buffer this near each other share a pointer.
_NEAR = 1 << 16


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
    """Where a walk starts, and how it moves."""

    start: Any
    dims: Dims


def describe(nodes: Sequence[Node], stored: Collection[Node], given: Node | None = None) -> tuple[Body, list[Stream]]:
    """`given` is computed by the kernel around the body, and arrives as stream 0."""
    instructions: list[Instruction] = []
    streams: list[Stream] = []
    computed: dict[Any, int] = {}
    near: dict[tuple[Node, Dims], int] = {}

    def add(*fields: Any) -> int:
        instructions.append(Instruction(*fields))
        return len(instructions) - 1

    def stream(node: Node, dims: Dims, offset: int) -> tuple[int, int]:
        place = near.get((node, dims))
        if place is None or abs(offset - streams[place].start.offset) > _NEAR:
            place = near[node, dims] = len(streams)
            streams.append(Stream(Address(node, offset), dims))
        return place, offset - streams[place].start.offset

    def operand(access: Access) -> int:
        node = access.node
        if node in computed:
            return computed[node]
        if access not in computed:
            if node.op == "literal":
                computed[access] = add("literal", node.dtype, (), -1, node.detail)
            else:
                computed[access] = add("iota" if node.op == "iota" else "load", node.dtype, (), *stream(*access))
        return computed[access]

    if given is not None:
        streams.append(Stream(None, ()))
        computed[given] = add("load", given.dtype, (), 0, 0)
    for node in nodes:
        if node.op == "gather":
            place, shift = stream(*node.args[0])
            computed[node] = add("gather", node.dtype, (operand(node.args[1]),), place, (shift, *node.detail))
        elif node is not given:
            operands = tuple(map(operand, node.args))
            if node.op == "store":
                add("store", node.dtype, operands, *stream(node.target, *node.detail))
            elif node.op == "reduce":
                add("reduce", node.dtype, operands, stream(node, node.detail.dims, 0)[0], node.detail.combine)
            else:
                computed[node] = add(node.op, node.dtype, operands, -1, node.detail)
        if node in stored and node in computed:
            add("store", node.dtype, (computed[node],), *stream(*node.whole))
    return Body(instructions), streams


def _gather(
    table: Pointer, step: Number, indices: Register, detail: tuple[int, int, int], same_index: bool
) -> Register:
    """An index out of range reads element 0; a separate check then fails the run."""
    shift, extent, stride = detail
    safe = ((indices >= 0) & (indices < extent)).select(indices, 0)
    if same_index:
        return (table + (safe.lane(0) * stride + shift)).load(indices.lanes, step)
    return table.code.vector(
        [(table + (safe.lane(lane) * stride + lane * step + shift)).load() for lane in range(indices.lanes)]
    )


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
            value = first.spread(lanes) + code.vector([code.index(lane * steps[stream]) for lane in range(lanes)])
        elif op == "gather":
            value = _gather(places[stream], steps[stream], args[0], detail, uniform[operands[0]])
        elif op == "cast":
            value = elementwise.cast(args[0], dtype)
        elif op == "bitcast":
            value = args[0].convert("bitcast", dtype)
        elif op == "philox":
            if operands not in blocks:
                blocks[operands] = elementwise.philox_words(*args)
            value = blocks[operands][detail]
        elif op == "check":
            with code.when((~args[0]).any()):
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
    whole = stop if tail == 0 else stop - (stop - start) % lanes
    if not (type(whole) is int and whole == start):
        with code.loop(start, whole, lanes) as position:
            write(position, lanes)
    if tail != 0:
        with code.loop(whole, stop, tail or 1) as position:
            write(position, tail or 1)
