"""Kernels whose elements depend on earlier ones: scatter, scan, sort, select, and finding first occurrences."""

from __future__ import annotations

from typing import Any

from stillflow.engines.native.codegen.body import write_row
from stillflow.engines.native.codegen.elementwise import OPERATIONS, cast
from stillflow.engines.native.codegen.launch import Address, Launch, passed
from stillflow.engines.native.lower.stages import MOST_SELECTED, Stage
from stillflow.ir.dims import ceil_divide, hint, quotient
from stillflow.jit.llvm import INDEX, Code, Number, Register, Variable, smaller
from stillflow.jit.target import Target

# 2^64 over the golden ratio: the high bits of a key times this are spread evenly.
_HASH_FACTOR = 0x9E3779B97F4A7C15
_LISTED = 256


def plan_sequential(target: Target, threads: int, stage: Stage) -> Launch:
    result, lanes = Address(stage), target.vector_bytes // max(stage.dtype.itemsize, 4)
    first, *others = (Address(each.stage) for each in stage.args)
    count = stage.args[0].stage.size
    if stage.op == "scatter":
        combine, extent, width = stage.detail
        updates, owners = others[0].stage.size, threads if hint(width) >= lanes else 1
        sizes = map(passed, (updates, extent, ceil_divide(extent, owners)))
        together = next((each for each in (4, 2) if quotient(width, each * lanes)), 1)
        description = (combine, result, *others, *sizes, width, lanes * together)
        return Launch(_write_scatter, description, owners, updates * (10 + 3 * width // lanes))
    if stage.op == "scan":
        combine, units, length, width = stage.detail
        return Launch(_write_scan, (combine, result, first, passed(length), width, lanes), units, count * 2)
    if stage.op == "select":
        rows, length, kept = stage.detail
        lanes = target.vector_bytes // max(first.stage.dtype.itemsize, 4)
        description = (result, first, passed(length), passed(kept), lanes)
        return Launch(_write_select, description, rows, count * 2 + stage.size * kept * 4)
    if stage.op == "argsort":
        rows, length, is_packed = stage.detail
        description = (result, first, passed(length), passed(count), is_packed)
        return Launch(_write_sort, description, rows, count * 8 * hint(length).bit_length())
    return Launch(_write_first_occurrences, (result, first, passed(count), passed(stage.detail)), 1, count * 20)


def _write_scatter(code: Code, description: Any, begin: Register, end: Register) -> None:
    """Each unit owns a range of the result's rows and goes through all updates, so their order is kept."""
    combine, result, indices, updates, count, extent, owned, width, lanes = description
    low, high = begin * owned, smaller(end * owned, extent)
    mine = code.array(INDEX, _LISTED + 1)

    def row_of(update: Register) -> Register:
        index = (indices + update).load()
        return index if index.dtype == INDEX else cast(index, INDEX)

    with code.loop(0, count, _LISTED) as first:
        # Listing a unit's own updates takes no branch, which could not be predicted.
        listed = Variable(code.index(0))
        with code.loop(first, smaller(first + _LISTED, count)) as update:
            (mine + listed.get()).store(update)
            listed.set(listed.get() + ((row_of(update) >= low) & (row_of(update) < high)).convert("zext", INDEX))
        with code.loop(0, listed.get()) as number:
            update = (mine + number).load()
            row, given = result + row_of(update) * width, updates + update * width

            def write(column: Number, lanes: int) -> None:
                place, value = row + column, (given + column).load(lanes)
                place.store(value if combine == "replace" else OPERATIONS[combine](place.load(lanes), value))

            write_row(code, 0, width, lanes, None, write)


def _write_scan(code: Code, description: Any, begin: Register, end: Register) -> None:
    combine, result, source, length, width, lanes = description
    with code.loop(begin, end) as unit:

        def write(column: Number, lanes: int) -> None:
            total = Variable(code.constant(combine == "multiply", result.dtype, lanes))
            with code.loop(unit * length, (unit + 1) * length) as line:
                total.set(OPERATIONS[combine](total.get(), (source + (line * width + column)).load(lanes)))
                (result + (line * width + column)).store(total.get())

        write_row(code, 0, width, lanes, None, write)


def _precedes(a: Register, b: Register) -> Register:
    """NaN sorts last, as in NumPy."""
    return (a < b) | (b.differs(b) & a.equals(a))


def _write_select(code: Code, description: Any, begin: Register, end: Register) -> None:
    """An insertion sort that keeps only the first few positions. It skips a vector in which none would get in."""
    result, source, length, kept, lanes = description
    # The keys of the positions so far, after one element that is read and ignored.
    best = code.array(source.dtype, MOST_SELECTED + 1) + 1
    with code.loop(begin, end) as unit:
        order, keys = result + unit * kept, source + unit * length
        order.store(0)
        last = Variable(keys.load())
        best.store(last.get())

        def offer(position: Register) -> None:
            key = (keys + position).load()
            with code.when((position < kept) | _precedes(key, last.get())):
                filled = smaller(position, kept - 1)
                place = Variable(filled)
                with code.repeat_while(lambda: (place.get() > 0) & _precedes(key, (best + (place.get() - 1)).load())):
                    for each in (order, best):
                        (each + place.get()).store((each + (place.get() - 1)).load())
                    place.set(place.get() - 1)
                (order + place.get()).store(position)
                (best + place.get()).store(key)
                last.set((best + filled).load())

        with code.loop(1, length, lanes) as start:
            is_worth_a_look = Variable(code.constant(True, bool))
            with code.when((start >= kept) & (start + lanes <= length)):
                is_worth_a_look.set(_precedes((keys + start).load(lanes), last.get().spread(lanes)).any())
            with code.when(is_worth_a_look.get()), code.loop(start, smaller(start + lanes, length)) as position:
                offer(position)


def _write_sort(code: Code, description: Any, begin: Register, end: Register) -> None:
    """A bottom-up merge sort of positions or, if each is packed with its key, of the keys themselves."""
    result, source, length, count, is_packed = description
    with code.loop(begin, end) as unit:
        order, keys = result + unit * length, source + unit * length
        with code.loop(0, length) as position:
            (order + position).store((keys + position).load() if is_packed else position)
        # Each pass goes from one half of the buffer to the other.
        run, half = Variable(code.index(1)), Variable(code.index(0))
        with code.repeat_while(lambda: run.get() < length):
            runs, merged = order + half.get(), order + (count - half.get())
            with code.loop(0, length, run.get() * 2) as start:
                middle, stop = smaller(start + run.get(), length), smaller(start + run.get() * 2, length)
                left, right = Variable(start), Variable(middle)
                with code.repeat_while(lambda: (left.get() < middle) & (right.get() < stop)):
                    a, b = (runs + left.get()).load(), (runs + right.get()).load()
                    from_right = b < a if is_packed else _precedes((keys + b).load(), (keys + a).load())
                    # Arithmetic, since LLVM would turn a selection into a branch that cannot be predicted.
                    step = from_right.convert("zext", INDEX)
                    (merged + (left.get() + right.get() - middle)).store(a + (b - a) * step)
                    left.set(left.get() + 1 - step)
                    right.set(right.get() + step)
                with code.loop(left.get(), middle) as rest:
                    (merged + (rest + stop - middle)).store((runs + rest).load())
                with code.loop(right.get(), stop) as rest:
                    (merged + rest).store((runs + rest).load())
            run.set(run.get() * 2)
            half.set(count - half.get())
        with code.when(half.get() > 0), code.loop(0, length) as position:
            (order + position).store((order + (count + position)).load())


def _write_first_occurrences(code: Code, description: Any, begin: Register, end: Register) -> None:
    """An open-addressed table of positions. A slot is given to the current key unless another one holds it."""
    result, keys, count, slots = description
    table = result + count
    with code.loop(0, slots) as place:
        (table + place).store(-1)
    with code.loop(0, count) as position:
        key = (keys + position).load()
        slot = Variable((((key * _HASH_FACTOR) >> 33) & 0x7FFFFFFF) * slots >> 31)

        def holder() -> Register:
            held = (table + slot.get()).load()
            return (held < 0).select(position, held)

        with code.repeat_while(lambda: (keys + holder()).load().differs(key)):
            slot.set((slot.get() + 1 < slots).select(slot.get() + 1, 0))
        first = holder()
        (table + slot.get()).store(first)
        (result + position).store(first)
