"""Each elementwise primitive on vector registers, with NumPy's results."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays import philox
from stillflow.engines.native.codegen import special_functions, transcendental
from stillflow.jit.llvm import Register


def _is_float(x: Register) -> bool:
    return x.dtype.kind == "f"


def _extreme(beats: Callable[..., Register], a: Register, b: Register) -> Register:
    if b.name.startswith("splat"):
        a, b = b, a
    # A comparison with NaN is false and picks b, so only a NaN in a needs a second look.
    picked = beats(a, b).select(a, b)
    return a.differs(a).select(a, picked) if _is_float(a) and not a.name.startswith("splat") else picked


def _divide_integers(a: Register, b: Register) -> tuple[Register, Register]:
    """The quotient rounded to zero, and the remainder. No divisor traps."""
    negating = b.equals(-1) if b.dtype.kind == "i" else b.equals(0) & False
    safe = (b.equals(0) | negating).select(1, b)
    quotient = a / safe
    return b.equals(0).select(0, negating.select(-a, quotient)), a - quotient * safe


def _fmod(a: Register, b: Register) -> Register:
    return transcendental.from_libm("fmod", a, b) if _is_float(a) else _divide_integers(a, b)[1]


def _rounds_up(remainder: Register, b: Register) -> Register:
    return remainder.differs(0) & ((remainder < 0) ^ (b < 0))


def _mod(a: Register, b: Register) -> Register:
    remainder = _fmod(a, b)
    return _rounds_up(remainder, b).select(remainder + b, remainder)


def _floor_divide(a: Register, b: Register) -> Register:
    if not _is_float(a):
        quotient, remainder = _divide_integers(a, b)
        return _rounds_up(remainder, b).select(quotient - 1, quotient)
    remainder = _fmod(a, b)
    quotient = ((a - remainder) / b).intrinsic("rint")
    return b.equals(0).select(a / b, _rounds_up(remainder, b).select(quotient - 1, quotient))


def _shift(shift: Callable[..., Register], a: Register, b: Register) -> Register:
    bits = a.dtype.itemsize * 8
    fits = (b >= 0) & (b < bits)
    return fits.select(shift(a, b & (bits - 1)), shift(shift(a, bits - 1), 1))


def _rounding(name: str) -> Callable[[Register], Register]:
    return lambda x: x.intrinsic(name) if _is_float(x) else x


def _abs(x: Register) -> Register:
    return x.intrinsic("fabs") if _is_float(x) else (x < 0).select(-x, x)


def cast(x: Register, dtype: np.dtype[Any]) -> Register:
    if dtype.kind == "b":
        return x.differs(0)
    if _is_float(x) and dtype.kind != "f":
        # Narrow types wrap, as on the host; `freeze` makes a value out of range some number instead of poison.
        wide = x.convert(
            "fptoui" if dtype == np.uint64 else "fptosi", "i8" if dtype.itemsize == 8 or dtype == np.uint32 else "i4"
        )
        return cast(wide.derived(f"freeze {wide}"), dtype)
    if dtype.kind == "f":
        widening = "fpext" if dtype.itemsize == 8 else "fptrunc"
        return x.convert(widening if _is_float(x) else "sitofp" if x.dtype.kind == "i" else "uitofp", dtype)
    if x.dtype.kind == "b" or x.dtype.itemsize < dtype.itemsize:
        return x.convert("sext" if x.dtype.kind == "i" else "zext", dtype)
    return x.convert("trunc" if x.dtype.itemsize > dtype.itemsize else "bitcast", dtype)


def philox_words(*operands: Register) -> list[Register]:
    """From the four words of a counter and the two of a key. Words sit in 64-bit lanes, where one product is whole."""
    a, b, c, d, low_key, high_key = (each.convert("zext", np.uint64) for each in operands)
    for _ in range(philox.ROUNDS):
        first, second = (a & 0xFFFFFFFF) * philox.MULTIPLIERS[0], (c & 0xFFFFFFFF) * philox.MULTIPLIERS[1]
        a, b, c, d = (second >> 32) ^ b ^ low_key, second, (first >> 32) ^ d ^ high_key, first
        low_key, high_key = low_key + philox.KEY_STEPS[0], high_key + philox.KEY_STEPS[1]
    return [each.convert("trunc", np.uint32) for each in (a, b, c, d)]


def _by_type(name: str, in_libm: str, *operands: Register) -> Register:
    if operands[0].dtype == np.float32 and hasattr(special_functions, name):
        return getattr(special_functions, name)(*operands)
    return transcendental.from_libm(in_libm, *operands)


def _from_float16(bits: Register) -> Register:
    half = bits.code.emit(f"bitcast {bits} to <{bits.lanes} x half>")
    return bits.derived(f"fpext <{bits.lanes} x half> {half} to <{bits.lanes} x float>", np.float32)


def _to_float16(x: Register) -> Register:
    half = x.code.emit(f"fptrunc {x} to <{x.lanes} x half>")
    return x.derived(f"bitcast <{x.lanes} x half> {half} to <{x.lanes} x i16>", np.uint16)


def _to_bfloat16(x: Register) -> Register:
    """To the nearest, or to even. Rounding would make some NaNs infinite."""
    bits = x.convert("bitcast", np.uint32)
    return (x.differs(x).select(bits | 1 << 22, bits + 0x7FFF + (bits >> 16 & 1)) >> 16).convert("trunc", np.uint16)


_IN_LIBM = {
    **{name: name for name in ("tan", "sinh", "cosh", "erf", "erfc", "lgamma")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "power": "pow",
}
_INLINE = ("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "sin", "cos", "multiply_add")

OPERATIONS: dict[str, Callable[..., Register]] = {
    **{name: partial(_by_type, name, function) for name, function in _IN_LIBM.items()},
    **{name: getattr(transcendental, name) for name in _INLINE},
    "digamma": special_functions.digamma,
    "from_float16": _from_float16,
    "to_float16": _to_float16,
    "from_bfloat16": lambda bits: (bits.convert("zext", np.uint32) << 16).convert("bitcast", np.float32),
    "to_bfloat16": _to_bfloat16,
    **{name: _rounding(name) for name in ("floor", "ceil", "rint")},
    "copy": lambda x: x,
    "put": lambda x, place: x,
    "negative": operator.neg,
    "invert": operator.invert,
    "abs": _abs,
    "sign": lambda x: (x > 0).select(1, (x < 0).select(-1, x)),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "isnan": lambda x: x.differs(x),
    "isinf": lambda x: _abs(x).equals(math.inf) if _is_float(x) else x.differs(x),
    "isfinite": lambda x: _abs(x) < math.inf if _is_float(x) else x.equals(x),
    "add": lambda a, b: a | b if a.dtype.kind == "b" else a + b,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": _floor_divide,
    "mod": _mod,
    "fmod": _fmod,
    "maximum": partial(_extreme, operator.gt),
    "minimum": partial(_extreme, operator.lt),
    "equal": Register.equals,
    "not_equal": Register.differs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": partial(_shift, operator.lshift),
    "right_shift": partial(_shift, operator.rshift),
    "where": lambda x, y, condition: condition.select(x, y),
}

# Rough cycles for one vector, for deciding what is worth sharing between threads.
COSTS = {
    **dict.fromkeys([*_IN_LIBM, "digamma", "floor_divide", "mod", "fmod"], 100),
    **dict.fromkeys([*_INLINE[:-1], "erf", "arctan"], 14),
    **dict.fromkeys(("sqrt", "divide"), 5),
    "philox": 20,
}
