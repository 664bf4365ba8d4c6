"""The code for each function that a scalar kernel may call without defining it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stillflow.jit import scalar
from stillflow.jit.llvm import INDEX, Pointer, Register
from stillflow.jit.scalar_values import FLOAT, OBJECT, Values, View


def _extreme(is_max: bool, values: Values, best: Any, *others: Any) -> Register:
    for each in others:
        best, each = values.alike(best, each)
        best = (each > best if is_max else each < best).select(each, best)
    return best


def _abs(values: Values, x: Any) -> Register:
    x = values.number(x)
    return x.intrinsic("fabs") if x.dtype == FLOAT else (x < 0).select(-x, x)


def _is_finite(values: Values, x: Any) -> Register:
    return values.real(x).intrinsic("fabs") < math.inf


def _from_libm(name: str, values: Values, *operands: Any) -> Register:
    return Register(values.code, FLOAT, 0, values.code.call("double", name, *map(values.real, operands)))


def _from_math(name: str, values: Values, *operands: Any) -> Register:
    """Python raises for most results that are not finite, so it is left to decide about them all."""
    result = values.real(*operands).intrinsic(name) if name == "sqrt" else _from_libm(name, values, *operands)
    values.require(_is_finite(values, result))
    return result


def _single(values: Values, x: Any) -> Register:
    return values.real(x).convert("fptrunc", np.float32).convert("fpext", FLOAT)


def _word(values: Values, data: Any, start: Any, size: int) -> Register:
    data, start = values.view(data), values.integer(start)
    values.require((start >= 0) & (start <= data.shape[0] - size))
    place = Pointer(values.code, np.dtype(f"i{size}"), (data.start + start).name)
    number = Register(values.code, place.dtype, 0, values.code.emit(f"load i{8 * size}, {place}, align 1"))
    return number if size == 8 else number.convert("zext", INDEX)


def _unsigned_mod(values: Values, x: Any, divisor: Any) -> Register:
    values.require(values.integer(divisor) > 0)
    return values.integer(x) % values.integer(divisor)


def _length(values: Values, x: Any) -> Any:
    return x.shape[0] if type(x) is View else len(x)


_IN_LIBM = ("sqrt", "exp", "expm1", "log", "log1p", "log2", "pow", "sin", "cos", "tan", "tanh", "atan", "atan2")
# Each takes the `Values` and then the arguments.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    len: _length,
    abs: _abs,
    min: partial(_extreme, False),
    max: partial(_extreme, True),
    int: Values.truncated,
    float: Values.real,
    bool: Values.truth,
    bytes: Values.view,
    math.floor: lambda values, x: values.truncated(values.real(x).intrinsic("floor")),
    math.ceil: lambda values, x: values.truncated(values.real(x).intrinsic("ceil")),
    math.copysign: lambda values, x, sign: values.real(x).intrinsic("copysign", values.real(sign)),
    math.isfinite: _is_finite,
    math.isinf: lambda values, x: values.real(x).intrinsic("fabs").equals(math.inf),
    math.isnan: lambda values, x: values.real(x).differs(values.real(x)),
    **{getattr(math, name): partial(_from_math, name) for name in _IN_LIBM},
    scalar.single: _single,
    scalar.rounded_like: lambda values, array, x: _single(values, x) if array.dtype == np.float32 else x,
    scalar.holds_floats: lambda values, array: array.dtype.kind == "f",
    scalar.holds_bytes: lambda values, array: array.dtype == OBJECT,
    scalar.divide: lambda values, a, b: values.real(a) / values.real(b),
    scalar.exp: partial(_from_libm, "exp"),
    scalar.log: partial(_from_libm, "log"),
    scalar.word: _word,
    scalar.signed: Values.integer,
    scalar.unsigned_mod: _unsigned_mod,
}
