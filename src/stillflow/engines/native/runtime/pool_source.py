"""The native half of the thread pool: the loop that runs a program's kernels, and the workers' loop.

The caller deals a kernel's chunks out as one range for each thread. A thread takes from the front of its own range,
then from the back of the others', so a worker that is late or asleep delays nothing. Chunks are fixed beforehand, so
results do not depend on who ran them.
"""

from __future__ import annotations

import numpy as np

from stillflow.engines.native.codegen.launch import BEGIN, CHUNKS, END, FAILED, LENGTH, run_call
from stillflow.engines.native.codegen.size_kernels import write_formulas
from stillflow.engines.native.passes.memory import TABLE
from stillflow.jit.llvm import (
    BOOL,
    INDEX,
    Code,
    Number,
    Pointer,
    Register,
    Source,
    Variable,
    call_at,
    pointer_at,
    smaller,
)
from stillflow.jit.target import Target

# The pool is words, in rows of two cache lines: processors fetch lines in pairs.
ROW = 16
# Row 0 is set once; row 1 says whether a program has the pool; row 2 counts unfinished chunks; then a row a thread.
THREADS, ACQUIRE, RELEASE, YIELD = range(4)
BUSY, UNFINISHED, FIRST_THREAD = ROW, 2 * ROW, 3 * ROW
RANGE, CALL, BASES, ASLEEP, LOCK, NUMBER, POOL = range(7)
# A list of calls starts with these. It runs again, at most so often, while the bool at the flag's base is true.
CURRENT_POOL, MOST_THREADS, MOST_REPEATS, REPEAT_FLAG, FIRST_CALL = range(5)

_SPINS_BEFORE_YIELD = 256
_SPINS_BEFORE_SLEEP = 1 << 14
_LOW = 0xFFFFFFFF
# A tuple's length and an array's data pointer both come first after the header of every object.
_HEADER = object.__basicsize__ // 8


def _load(word: Pointer) -> Register:
    return Register(word.code, INDEX, 0, word.code.emit(f"load atomic i64, {word} acquire, align 8"))


def _store(word: Pointer, value: Number) -> None:
    word.code.do(f"store atomic {word.code.index(value)}, {word} release, align 8")


def _swap_if(word: Pointer, expected: Number, value: Number) -> Register:
    code = word.code
    pair = code.emit(f"cmpxchg {word}, {code.index(expected)}, {code.index(value)} acq_rel acquire")
    return Register(code, BOOL, 0, code.emit(f"extractvalue {{i64, i1}} {pair}, 1"))


def _has_chunks(span: Register) -> Register:
    return (span & _LOW) < (span >> 32)


def _flush_denormals(code: Code, target: Target) -> Register | None:
    """Gives the floating-point state as it was."""
    if target.triple.startswith("x86"):
        word = code.array(np.dtype(np.int32), 1)
        code.call("void", "llvm.x86.sse.stmxcsr", word)
        state = word.load()
        _set_state(code, state | 0x8040)
    elif target.triple.startswith(("aarch64", "arm64")):
        state = Register(code, INDEX, 0, code.call("i64", "llvm.aarch64.get.fpcr"))
        _set_state(code, state | 1 << 24)
    else:
        return None
    return state


def _set_state(code: Code, state: Register) -> None:
    if state.dtype == INDEX:
        code.call("void", "llvm.aarch64.set.fpcr", state)
    else:
        word = code.array(state.dtype, 1)
        word.store(state)
        code.call("void", "llvm.x86.sse.ldmxcsr", word)


def _spin(code: Code, target: Target, pool: Pointer, spins: Variable) -> None:
    if target.triple.startswith("x86"):
        code.call("void", "llvm.x86.sse2.pause")
    spins.set(spins.get() + 1)
    # Yielding lets whoever shares this core get on, which may be the very thread that is waited for.
    with code.when((spins.get() % _SPINS_BEFORE_YIELD).equals(0)):
        call_at((pool + YIELD).load())


def _take_chunks(code: Code, pool: Pointer, me: Number, threads: Register) -> None:
    finished = Variable(code.index(0))
    with code.loop(0, threads) as distance:
        row = pool + (FIRST_THREAD + (me + distance) % threads * ROW)
        with code.repeat_while(lambda: _has_chunks(_load(row + RANGE))):
            span, own = _load(row + RANGE), distance.equals(0)
            with code.when(_has_chunks(span)), code.when(_swap_if(row + RANGE, span, span + own.select(1, -1 << 32))):
                # Read only now: the call cannot change while one of its chunks is unfinished.
                call, chunk = pointer_at((row + CALL).load()), own.select(span & _LOW, (span >> 32) - 1)
                begin, chunks = (call + BEGIN).load(), (call + CHUNKS).load()
                units = (call + END).load() - begin
                bounds = (begin + units * each // chunks for each in (chunk, chunk + 1))
                run_call(call, pointer_at((row + BASES).load()), me, *bounds)
                finished.set(finished.get() + 1)
    with code.when(finished.get() > 0):
        code.emit(f"atomicrmw sub {pool + UNFINISHED}, {finished.get()} acq_rel")


def _share(code: Code, target: Target, pool: Pointer, call: Pointer, bases: Pointer, most_threads: Register) -> None:
    chunks = (call + CHUNKS).load()
    threads = smaller(smaller((pool + THREADS).load(), most_threads), chunks)
    _store(pool + UNFINISHED, chunks)
    with code.loop(0, threads) as countdown:
        thread = threads - 1 - countdown
        row = pool + (FIRST_THREAD + thread * ROW)
        (row + CALL).store(call.address())
        (row + BASES).store(bases.address())
        _store(row + RANGE, chunks * thread // threads | (chunks * (thread + 1) // threads) << 32)
        with code.when(_load(row + ASLEEP).equals(1)), code.when(_swap_if(row + ASLEEP, 1, 0)):
            call_at((pool + RELEASE).load(), (row + LOCK).load())
    _take_chunks(code, pool, 0, threads)
    spins = Variable(code.index(0))
    with code.repeat_while(lambda: _load(pool + UNFINISHED) > 0):
        _spin(code, target, pool, spins)


def _resolve() -> Source:
    """Works out the sizes of a table, which is a NumPy array, from its symbols."""
    code = Code()
    write_formulas(code, pointer_at((Pointer(code, INDEX, "%table") + _HEADER).load()))
    return code.source("ptr %table")


def _run(target: Target) -> Source:
    """`arrays` is a Python tuple of NumPy arrays, and `start` the place of a list of calls in the table among them.

    With its bits inverted, the calling thread does all the work.
    """
    code = Code()
    arrays, header, items = Pointer(code, INDEX, "%arrays"), _HEADER, tuple.__basicsize__ // 8
    count = (arrays + header).load()
    bases = Pointer(code, INDEX, code.emit(f"alloca i64, {count + 2}")) + 1
    (bases + FAILED).store(0)
    bases.store(0)
    with code.loop(0, count) as place:
        (bases + (place + 1)).store((pointer_at((arrays + (place + items)).load()) + header).load())
    start = Register(code, INDEX, 0, "%start")
    program = pointer_at((bases + TABLE).load()) + (start < 0).select(~start, start)
    pool, most_threads = pointer_at(pointer_at((program + CURRENT_POOL).load()).load()), (program + MOST_THREADS).load()
    has_pool = Variable((most_threads > 1) & (start >= 0))
    with code.when(has_pool.get()):
        has_pool.set(_swap_if(pool + BUSY, 0, 1))
    state, cursor = _flush_denormals(code, target), Variable(code.index(FIRST_CALL))
    repeats = Variable((program + MOST_REPEATS).load())
    with code.repeat_while(lambda: (program + cursor.get()).load().differs(0) & (bases + FAILED).load().equals(0)):
        call = program + cursor.get()
        shared = has_pool.get() & ((call + CHUNKS).load() > 1)
        with code.when(shared):
            _share(code, target, pool, call, bases, most_threads)
        with code.when(~shared):
            run_call(call, bases, 0)
        cursor.set(cursor.get() + (call + LENGTH).load())
        with code.when((repeats.get() > 0) & (program + cursor.get()).load().equals(0)):
            flag = pointer_at((bases + (program + REPEAT_FLAG).load()).load())
            cursor.set(Pointer(code, BOOL, flag.name).load().select(FIRST_CALL, cursor.get()))
            repeats.set(repeats.get() - 1)
    if state is not None:
        _set_state(code, state)
    with code.when(has_pool.get()):
        _store(pool + BUSY, 0)
    return code.source("i64 %start, ptr %arrays", (bases + FAILED).load())


def _work(target: Target) -> Source:
    code = Code()
    row = Pointer(code, INDEX, "%row")
    pool, me = pointer_at((row + POOL).load()), (row + NUMBER).load()
    _flush_denormals(code, target)
    spins = Variable(code.index(0))
    with code.repeat_while(lambda: code.constant(True, bool)):
        with code.when(_has_chunks(_load(row + RANGE))):
            _take_chunks(code, pool, me, (pool + THREADS).load())
            spins.set(0)
        _spin(code, target, pool, spins)
        with code.when(spins.get() > _SPINS_BEFORE_SLEEP):
            _store(row + ASLEEP, 1)
            call_at((pool + ACQUIRE).load(), (row + LOCK).load(), "i32 1")
            spins.set(0)
    return code.source("ptr %row")


def pool_sources(target: Target) -> list[Source]:
    return [_run(target), _work(target), _resolve()]
