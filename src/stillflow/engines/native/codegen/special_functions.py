"""Inverse, hyperbolic, power, error and gamma functions as inline vector code.

Most are for float32, and some of those work in float64. For float64 itself the C library is called, lane by lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from stillflow.arrays import error_function
from stillflow.engines.native.codegen.transcendental import (
    clamped,
    cos,
    exp,
    expm1,
    from_libm,
    log,
    log1p,
    multiply_add,
    polynomial,
    sin,
)
from stillflow.jit.llvm import Register, Variable

# A minimax fit of atan(x) / x up to 1, in x squared.
_ARCTAN = (1.0, -0.33333072, 0.19992621, -0.14203653, 0.106409594, -0.07504343, 0.042692043, -0.016068928, 0.00284996)
# The even Bernoulli numbers, for Stirling's series.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
# Past this, x squared hides 1.
_LARGE = 1e4


def _size(x: Register) -> Register:
    return x.intrinsic("fabs")


def _signed_like(x: Register, size: Register) -> Register:
    return size.intrinsic("copysign", x)


def _root(x: Register) -> Register:
    return x.intrinsic("sqrt")


def _wide(x: Register) -> Register:
    return x if x.dtype == np.float64 else x.convert("fpext", np.float64)


def _except_where(is_rare: Register, usual: Register, rare: Callable[[], Register]) -> Register:
    result = Variable(usual)
    with usual.code.when(is_rare.any()):
        result.set(is_rare.select(rare(), usual))
    return result.get()


def erf(x: Register) -> Register:
    square = x * x
    ratio = x * polynomial(square, error_function.NUMERATOR) / polynomial(square, error_function.DENOMINATOR)
    return (_size(x) > error_function.REACHES_ONE).select(_signed_like(x, x.like(1)), clamped(ratio, -1, 1))


def _angle(y: Register, x: Register) -> Register:
    """In the first quadrant."""
    is_steep = y > x
    slope = is_steep.select(x, y) / is_steep.select(y, x)
    angle = slope * polynomial(slope * slope, _ARCTAN)
    return is_steep.select(math.pi / 2 - angle, angle)


def arctan(x: Register) -> Register:
    return _signed_like(x, _angle(_size(x), x.like(1)))


def arctan2(y: Register, x: Register) -> Register:
    angle = _angle(_size(y), _size(x))
    angle = _signed_like(y, (x < 0).select(math.pi - angle, angle))
    return _except_where(angle.differs(angle), angle, lambda: from_libm("atan2", y, x))


def arcsin(x: Register) -> Register:
    return _signed_like(x, _angle(_size(x), _root((1 - x) * (1 + x))))


def arccos(x: Register) -> Register:
    angle = _angle(_root((1 - x) * (1 + x)), _size(x))
    return (x < 0).select(math.pi - angle, angle)


def tan(x: Register) -> Register:
    return sin(x) / cos(x)


def _half_exp(size: Register) -> Register:
    """It is finite a little further than exp is."""
    root = exp(size * 0.5)
    return root * 0.5 * root


def sinh(x: Register) -> Register:
    grown = expm1(size := _size(x))
    return _signed_like(x, _except_where(size > 80, (grown + grown / (grown + 1)) * 0.5, lambda: _half_exp(size)))


def cosh(x: Register) -> Register:
    half = _half_exp(_size(x))
    return half + 0.25 / half


def arcsinh(x: Register) -> Register:
    size = _size(x)
    usual = log1p(size + size * size / (1 + _root(multiply_add(size, size, 1))))
    return _signed_like(x, _except_where(size > _LARGE, usual, lambda: log(size) + math.log(2)))


def arccosh(x: Register) -> Register:
    return _except_where(_size(x) > _LARGE, log1p(x - 1 + _root(x - 1) * _root(x + 1)), lambda: log(x) + math.log(2))


def arctanh(x: Register) -> Register:
    size = _size(x)
    return _signed_like(x, (size > 1).select(math.nan, log1p((size + size) / (1 - size)) * 0.5))


def power(x: Register, y: Register) -> Register:
    usual = exp(_wide(y) * log(_wide(x))).convert("fptrunc", x.dtype)
    is_usual = (x > 0) & (x < math.inf) & (_size(y) < math.inf) | (x.equals(0) & (y > 0) & (1 / x > 0))
    return _except_where(~is_usual, usual, lambda: from_libm("pow", x, y))


def lgamma(x: Register) -> Register:
    z, product = _wide(x) + 6, _wide(x)
    for step in range(1, 6):
        product *= _wide(x) + step
    inverse = 1 / z
    series = polynomial(inverse * inverse, [each / (2 * k * (2 * k - 1)) for k, each in enumerate(_BERNOULLI, 1)])
    total = multiply_add(z - 0.5, log(z), multiply_add(series, inverse, math.log(math.tau) / 2 - z)) - log(product)
    usual = (x.equals(1) | x.equals(2)).select(0, total.convert("fptrunc", x.dtype))
    return _except_where(~((x > 0) & (x < math.inf)), usual, lambda: from_libm("lgamma", x))


def digamma(x: Register) -> Register:
    """For both types."""
    wide, steps = _wide(x), 10 if x.dtype == np.float64 else 4
    positive = (wide < 0).select(1 - wide, wide)
    z = positive + steps
    inverse = 1 / z
    series = polynomial(inverse * inverse, [each / (2 * k) for k, each in enumerate(_BERNOULLI, 1)])
    total = log(z) - inverse * multiply_add(series, inverse, 0.5)
    for step in range(steps):
        total -= 1 / (positive + step if step else positive)

    def reflected() -> Register:
        fraction = wide - wide.intrinsic("rint")
        return fraction.equals(0).select(math.nan, total - math.pi / tan(fraction * math.pi))

    total = _except_where(wide < 0, total, reflected)
    return total if x.dtype == np.float64 else total.convert("fptrunc", x.dtype)
