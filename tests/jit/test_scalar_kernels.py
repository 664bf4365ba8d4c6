"""Compiled scalar kernels against Python running the same source."""

import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillflow.arrays import blas_threads, sleeping_workers
from stillflow.jit import availability, scalar
from stillflow.jit.scalar import (
    MASK,
    divide,
    exp,
    holds_floats,
    log,
    rounded_like,
    scalar_kernel,
    signed,
    single,
    unsigned_mod,
    word,
)

INTS = st.integers(-(2**31), 2**31) | st.integers(-5, 5)
SPACES = b" \t"


def both_ways(function):
    """Gives a callable that runs it compiled and as Python, on copies, and compares all that comes of it."""
    kernel = scalar_kernel(0)(function)

    def run(*arguments):
        copies, types, _ = scalar._prepared([x.copy() if type(x) is np.ndarray else x for x in arguments])
        if types not in compiled:
            compiled[types] = kernel._compile(types)
        result = compiled[types][1](*copies)
        try:
            expected = function(*(memoryview(x) if getattr(x, "dtype", object) != object else x for x in arguments))  # noqa: E721
        except (ArithmeticError, IndexError, ValueError):
            assert result == scalar.FAILED
            return None
        assert result == int(expected or 0)
        for ours, theirs in zip(copies, arguments):
            np.testing.assert_array_equal(ours, theirs)
        return result

    compiled = {}
    return run


@both_ways
def integers(a, b, out):
    out[0], out[1], out[2], out[3] = a * b - ~a, abs(a) ^ b | 3, min(a, b, 2), max(-a, b)
    out[4] = signed((a * 0x9E3779B97F4A7C15 & MASK) >> (b & 63)) + (a < b)
    out[5], out[6] = unsigned_mod(a << (b & 31), 1009), a if 0 < a <= b or not a & 1 else -b
    if b != -1:
        out[7], out[-1] = a // b, a % b
    return a in (1, 2, b)


@given(INTS, INTS)
def test_integers(a, b):
    integers(a, b, np.zeros(9, np.int64))


@both_ways
def floats(a, b, out):
    out[0], out[1], out[2] = rounded_like(out, a * b) + 1, divide(a, b), single(single(a) * single(b))
    out[3], out[4], out[5], out[6] = min(a, b), max(a, 2), exp(a), log(b)
    out[7] = math.isnan(a) + 2 * math.isinf(a) + math.copysign(4, b)
    if abs(a) < 1e9:
        out[8] = math.floor(a) + int(a) * math.ceil(a / 3) + math.sqrt(a) + math.sin(a)


@given(st.floats(), st.floats(), st.sampled_from([np.float32, np.float64]))
def test_floats(a, b, dtype):
    floats(a, b, np.zeros(9, dtype))


def trimmed(text, spaces=SPACES):
    start, end = 0, len(text)
    while start < end and text[start] in spaces:
        start += 1
    for at in range(end - 1, start - 1, -1):
        if text[at] not in spaces:
            break
        end = at
    return text[start:end], start


@both_ways
def texts(given, cut, buffer, out):
    total = 0
    for place in range(len(given)):
        text, skipped = trimmed(given[place])
        if text == b"a" or text[:cut] == text[cut:]:
            continue
        buffer[: len(text)] = text
        out[place, 0], out[place, 1] = bytes(buffer[cut : len(text)]), text[-2:] if skipped else b"none"
        for byte in text:
            total += byte
        total += word(text, cut, 2) if cut > 0 else 0
    return total


@given(st.lists(st.text(" \tab\0", max_size=7).map(str.encode), max_size=4), st.integers(-3, 2))
def test_bytes(given, cut):
    texts(np.array(given, object), cut, np.zeros(6, np.uint8), np.full((len(given), 2), b"", object))


@both_ways
def moved(source, row, column, out):
    if holds_floats(out):
        out[0] = source[row, column] / 2
    else:
        out[0] = source[row, column] * 100


@given(st.integers(-4, 4), st.integers(-4, 4), st.sampled_from("? i1 u1 i2 i4 u4 f4".split()))  # noqa: SIM905
def test_indices_and_narrow_types(row, column, dtype):
    moved(np.arange(-2, 4).reshape(2, 3).astype(dtype), row, column, np.zeros(1, dtype))


def doubling(begin, end, x, out):
    for at in range(begin, end):
        if x[at] < 0:
            raise ValueError(f"{x[at]} is negative")
        out[at] = 2 * x[at]


@pytest.mark.parametrize("has_llvm", [True, False])
def test_a_kernel_compiles_once_it_is_hot_and_raises_pythons_errors(has_llvm, monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    monkeypatch.setattr(availability, "can_compile", lambda: has_llvm)
    kernel, out = scalar_kernel(100)(doubling), np.zeros(3001)
    kernel.over(3, np.arange(3), out[:3])
    assert not kernel._compiled
    for factor in (1, 3):
        kernel.over(3001, np.arange(6002)[::2] * factor, out)
        np.testing.assert_array_equal(out, np.arange(3001) * 4 * factor)
    assert [bool(each) for each in kernel._compiled.values()] == [has_llvm]
    with pytest.raises(ValueError, match="-1 is negative"):
        kernel.over(3001, 2999 - np.arange(3001), out)


def test_a_long_range_is_shared_among_threads(monkeypatch):
    shared, kernel, out = [], scalar_kernel(1000)(doubling), np.zeros(1000)
    monkeypatch.setattr(blas_threads, "thread_count", lambda _: 3)
    monkeypatch.setattr(
        sleeping_workers, "share", lambda pieces, threads: shared.append(threads) or [x() for x in pieces]
    )
    for factor in (1, 2):
        kernel.over(1000, np.arange(1000) * factor, out)
    assert shared == [3] and out.tolist() == list(range(0, 4000, 4))


def first_letters(given, out):
    for at in range(len(given)):
        out[at] = bytes(given[at][:2])


def test_objects_are_counted_and_only_exact_bytes_are_read_in_place(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    kernel, old = scalar_kernel(1)(first_letters), bytes(range(9))
    out, before = np.empty(2, object), sys.getrefcount(old)
    for pair in ([b"abc", b"def"], [np.bytes_(b"abc"), bytearray(b"def")]):
        out[:], strings = [old, old], np.empty(2, object)
        strings[0], strings[1] = pair
        kernel(strings, out)
        assert out.tolist() == [b"ab", b"de"] and sys.getrefcount(old) == before


def changes_type(x):
    total = 0
    total += x[0]


def test_what_cannot_be_compiled_names_its_line(monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    with pytest.raises(TypeError, match=r"(?s)an int is needed.*changes_type: total \+= x"):
        scalar_kernel(1)(changes_type)(np.ones(1))


def test_one_long_string_makes_a_kernel_hot(monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    kernel = scalar_kernel(1, byte_cost=1)(first_letters)
    for size, is_hot in ((10, False), (100_000, True)):
        kernel(np.array([bytes(size)], object), np.empty(1, object))
        assert bool(kernel._compiled) == is_hot
