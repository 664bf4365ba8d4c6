"""exp, log, tanh and their kin as inline vector code, accurate to a few units in the last place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from stillflow.jit.llvm import Register, Variable

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469969")
# Past this, two doubles no longer hold enough of pi to reduce an angle.
_LARGEST_REDUCED_ANGLE = 1e6


def _split(value: Fraction, bits: int) -> tuple[float, float]:
    """A short leading part, whose product with a small whole number is exact, and the rest."""
    head = Fraction(round(value * 2**bits), 2**bits)
    return float(head), float(value - head)


def multiply_add(a: Register, b: Any, c: Any) -> Register:
    return a.intrinsic("fmuladd", b, c)


def polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def _is_double(x: Register) -> bool:
    return x.dtype.itemsize == 8


def _bits(x: Register) -> Register:
    return x.convert("bitcast", f"i{x.dtype.itemsize}")


def clamped(x: Register, low: float, high: float) -> Register:
    """NaN stays NaN."""
    x = (x > high).select(high, x)
    return (x < low).select(low, x)


def _reduced(x: Register) -> tuple[Register, Register]:
    """n and exp(r) - 1, where x = n ln 2 + r."""
    # Adding this leaves the nearest whole number in the low bits.
    shifter = 1.5 * 2.0 ** np.finfo(x.dtype).nmant
    shifted = multiply_add(x, 1 / math.log(2), shifter)
    n = shifted - shifter
    head, tail = _split(_LN2, 32 if _is_double(x) else 12)
    r = multiply_add(n, -tail, multiply_add(n, -head, x))
    series = polynomial(r, [1 / math.factorial(k) for k in range(2, 14 if _is_double(x) else 8)])
    return _bits(shifted) - _bits(x.like(shifter)), multiply_add(r * r, series, r)


def _power_of_two(n: Register, dtype: np.dtype[Any]) -> Register:
    info = np.finfo(dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).convert("bitcast", dtype)


def exp(x: Register) -> Register:
    limit = 750 if _is_double(x) else 105
    n, rest = _reduced(clamped(x, -limit, limit))
    # In two steps, so that overflow and underflow happen in the multiplication.
    half = n >> 1
    return (rest + 1) * _power_of_two(half, x.dtype) * _power_of_two(n - half, x.dtype)


def _moderate_expm1(x: Register) -> Register:
    n, rest = _reduced(x)
    scale = _power_of_two(n, x.dtype)
    return multiply_add(scale, rest, scale - 1)


def expm1(x: Register) -> Register:
    return (x > 40).select(exp(x), _moderate_expm1(clamped(x, -40, 40)))


def tanh(x: Register) -> Register:
    grown = _moderate_expm1(clamped(x + x, -40, 40))
    return grown / (grown + 2)


def sigmoid(x: Register) -> Register:
    # At the upper limit the scale is infinite, which gives exactly 0.
    limit = np.finfo(x.dtype).maxexp * math.log(2)
    n, rest = _reduced(clamped(-x, -40, limit))
    return 1 / multiply_add(rest + 1, _power_of_two(n, x.dtype), 1)


def log(x: Register) -> Register:
    mantissa_bits = np.finfo(x.dtype).nmant
    # x = m 2^n with m between the square roots of 1/2 and 2.
    n = (_bits(x) - _bits(x.like(math.sqrt(0.5)))) >> mantissa_bits
    m = (_bits(x) - (n << mantissa_bits)).convert("bitcast", x.dtype)
    exponent = (n.convert("trunc", np.int32) if _is_double(x) else n).convert("sitofp", x.dtype)
    s = (m - 1) / (m + 1)
    square = s * s
    series = polynomial(square, [2 / k for k in range(3, 23 if _is_double(x) else 11, 2)])
    head, tail = _split(_LN2, 32 if _is_double(x) else 12)
    result = multiply_add(exponent, head, multiply_add(s * square, series, multiply_add(exponent, tail, s + s)))
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def log1p(x: Register) -> Register:
    total = x + 1
    lost = (x - (total - 1)) / total
    return log(total) + ((total > 0) & (total < math.inf)).select(lost, 0)


def from_libm(name: str, *operands: Register) -> Register:
    """A call to the C library for each lane."""
    first = operands[0]
    lanes = [[each.lane(lane) for each in operands] for lane in range(first.lanes)]
    function = name if _is_double(first) else name + "f"
    return first.code.vector(
        [Register(first.code, first.dtype, 0, first.code.call(row[0].type, function, *row)) for row in lanes]
    )


def _sine(x: Register, quarter_turns: int, name: str) -> Register:
    wide = x if _is_double(x) else x.convert("fpext", np.float64)
    n = (wide * (2 / math.pi)).intrinsic("rint")
    head, _ = _split(_HALF_PI, 30)
    r = multiply_add(n, -head, wide)
    for part in _split(_HALF_PI - Fraction(head), 62):
        r = multiply_add(n, -part, r)
    r = r if _is_double(x) else r.convert("fptrunc", x.dtype)
    square, terms = r * r, 9 if _is_double(x) else 5
    sine = multiply_add(
        r * square, polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms)]), r
    )
    cosine = polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(terms + 1)])
    quadrant = _bits(n + 1.5 * 2.0**52).convert("trunc", np.int32) + quarter_turns
    value = (quadrant & 1).equals(0).select(sine, cosine)
    result = Variable((quadrant & 2).equals(0).select(value, -value))
    large = x.intrinsic("fabs") > _LARGEST_REDUCED_ANGLE
    with x.code.when(large.any()):
        result.set(large.select(from_libm(name, x), result.get()))
    return result.get()


def sin(x: Register) -> Register:
    return _sine(x, 0, "sin")


def cos(x: Register) -> Register:
    return _sine(x, 1, "cos")
