"""Between floats and the integers of an eight-bit graph, and from one range of integers to another."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, roles
from stillflow.core.dtypes import FLOATS, QUANTIZED_DTYPES, DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.ops.quantized_ranges import Range, floats_of, limits, nearest, single, with_range
from stillflow.ops.shape_rules import same_shape, scalars
from stillflow.ops.string_tensors import host_op

_MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
_CODES = "input: Tinput, input_min: float32, input_max: float32"
_ENDS = "output_min: float32, output_max: float32"
_TYPES = {"Tinput": QUANTIZED_DTYPES, "out_type": QUANTIZED_DTYPES}
_FRACTION_BITS = 16
_LARGEST = np.finfo(single).max


def _same_with_range(op: Operation) -> list[Shape]:
    if op.attrs.get("mode", _MODES[0]) not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {op.attrs['mode']!r}")
    return with_range(op, same_shape(op), len(op.inputs) - 1)


def _half_of_signed(first: int, last: int) -> float:
    return (last - first + 1) / 2 if first else 0.0


def _widened(given: Range) -> Range:
    """Takes in zero, and is never so narrow that all codes mean the same."""
    if given.high < given.low:
        raise errors.invalid(f"max_range ({given.high}) must not be below min_range ({given.low}).")
    low, least_width = min(single(0), given.low), max(single(1), abs(given.low), abs(given.high)) / single(100)
    return Range(low, max(single(0), given.high, low + least_width))


@host_op(
    "QuantizeV2",
    f"input: float32, min_range: float32, max_range: float32 -> output: T, {_ENDS}",
    shape=_same_with_range,
    types=QUANTIZED_DTYPES,
    role=roles.QUANTIZER,
)
def quantize(
    xp: Arrays,
    input: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> Any:
    if round_mode != "HALF_AWAY_FROM_ZERO" and (round_mode, mode) != ("HALF_TO_EVEN", "SCALED"):
        raise errors.invalid(f"round_mode is HALF_AWAY_FROM_ZERO, or HALF_TO_EVEN in SCALED mode, not {round_mode!r}.")
    span, (first, last) = _widened(Range.of(min_range, max_range)), limits(T.numpy)
    if mode == "MIN_FIRST":
        return span.encode(input, T.numpy), *span.outputs()
    if mode == "SCALED":
        ends = (single(first), span.low), (single(last), span.high)
        scale = min(code / value if code * value > 0 else _LARGEST for code, value in ends)
        span = Range(single(first) / scale, single(last) / scale)
        scaled = np.clip(input, *span) * scale
        codes = np.rint(scaled) if round_mode == "HALF_TO_EVEN" else nearest(xp, scaled)
    else:
        scaled = (np.clip(input, *span) - span.low) * single((last - first) / float(span.high - span.low))
        codes = nearest(xp, scaled - single(_half_of_signed(first, last))) if first else scaled + single(0.5)
    return np.asarray(np.clip(np.float64(codes), first, last)).astype(T.numpy), *span.outputs()


@op(
    "Dequantize",
    "input: T, min_range: float32, max_range: float32 -> output: float32",
    shape=lambda op: _same_with_range(op)[0],
    types=QUANTIZED_DTYPES,
)
def dequantize(xp: Arrays, input: Array, min_range: Array, max_range: Array, *, mode: str = "MIN_COMBINED") -> Array:
    low, high, (first, last) = xp.reshape(min_range, ()), xp.reshape(max_range, ()), limits(input.dtype)
    if mode == "MIN_FIRST":
        return floats_of(xp, input, low, high)
    codes = xp.cast(input, single)
    if mode == "SCALED":
        return codes * (xp.maximum(low / float(first), high / float(last)) if first else high / float(last))
    return (codes + _half_of_signed(first, last)) * ((high - low) / float(last - first)) + low


def _used(codes: Array, span: Range) -> Range:
    first, last = limits(codes.dtype)
    low, high = span.value(np.array([codes.min(initial=last), codes.max(initial=first)], codes.dtype))
    return Range(min(single(0), low), high)


def _narrowed(codes: Array, old: Range, new: Range, dtype: Any) -> Array:
    """From 32 bits to 8, the arithmetic is in fixed point."""
    if (codes.dtype, dtype) != (np.int32, np.uint8):
        return new.encode(old.decode(codes), dtype)
    one, width, factor, offset = 1 << _FRACTION_BITS, float(new.high - new.low), 0, 0
    if width:
        factor = int(255.0 * one * float(old.high - old.low) / width)
        middle = (old.low + old.high) / single(2) * single(255 / width) * single(one)
        offset = int(middle) - int(one * (float(new.low) * 255) / width)
    fixed = (codes.astype(np.int64) * factor >> 32) + (offset + one // 2)
    return np.asarray(np.clip(fixed >> _FRACTION_BITS, 0, 255)).astype(dtype)


@host_op("RequantizationRange", f"{_CODES} -> {_ENDS}", shape=scalars, types={"Tinput": QUANTIZED_DTYPES})
def requantization_range(xp: Arrays, input: Array, input_min: Array, input_max: Array) -> Any:
    return _used(input, Range.of(input_min, input_max)).outputs()


@host_op(
    "Requantize",
    f"{_CODES}, requested_output_min: float32, requested_output_max: float32 -> output: out_type, {_ENDS}",
    shape=_same_with_range,
    types=_TYPES,
)
def requantize(xp: Arrays, input: Array, *ends: Array, out_type: DType) -> Any:
    old, new = Range.of(*ends[:2]), Range.of(*ends[2:])
    if new.low > 0 or new.low > new.high:
        raise errors.invalid(
            f"The requested range must start at or below both 0 and its end, not {list(map(float, new))}."
        )
    return _narrowed(input, old, new, out_type.numpy), *new.outputs()


@host_op("QuantizeDownAndShrinkRange", f"{_CODES} -> output: out_type, {_ENDS}", shape=_same_with_range, types=_TYPES)
def shrink_range(xp: Arrays, input: Array, input_min: Array, input_max: Array, *, out_type: DType) -> Any:
    old = Range.of(input_min, input_max)
    new = _used(input, old)
    return _narrowed(input, old, new, out_type.numpy), *new.outputs()


@op("QuantizeAndDequantizeV2", "input: T, input_min: T, input_max: T -> output: T", shape=same_shape, types=FLOATS)
def round_trip(
    xp: Arrays,
    input: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
) -> Array:
    """Rounds to multiples of one step, the least with which the codes reach both ends of the range."""
    if not 0 < num_bits < 63 - signed_input or round_mode not in ("HALF_TO_EVEN", "HALF_UP"):
        raise errors.invalid(
            f"num_bits must be from 1 to {62 - signed_input} and round_mode HALF_TO_EVEN or HALF_UP, "
            f"not {num_bits} and {round_mode!r}."
        )
    if range_given:
        xp.check(low <= high, "input_min must not be above input_max.")
    else:
        low, high = (reduce(input, tuple(range(input.ndim))) for reduce in (xp.min, xp.max))
    last = float(2 ** (num_bits - signed_input) - 1)
    first = narrow_range - last - 1 if signed_input else 0.0
    largest = 65504.0 if input.dtype.itemsize == 2 else float(np.finfo(input.dtype).max)
    by_low, by_high = (xp.where(end * code > 0, code / end, largest) for code, end in ((first, low), (last, high)))
    low_decides = by_low < by_high
    step = xp.where(low_decides, low / (first or 1.0), high / last)
    if range_given:
        low, high = xp.where(low_decides, low, step * first), xp.where(low_decides, step * last, high)
        input = xp.maximum(xp.minimum(input, high), low)
    scaled = input * xp.minimum(by_low, by_high)
    return (xp.rint(scaled) if round_mode == "HALF_TO_EVEN" else xp.floor(scaled + 0.5)) * step


@op(
    "QuantizeAndDequantizeV3",
    "input: T, input_min: T, input_max: T, num_bits!: int32 -> output: T",
    shape=same_shape,
    types=FLOATS,
)
def round_trip_v3(
    xp: Arrays, *inputs: Array, signed_input: bool = True, range_given: bool = True, narrow_range: bool = False
) -> Array:
    settings = {"signed_input": signed_input, "range_given": range_given, "narrow_range": narrow_range}
    return round_trip(xp, *inputs[:3], num_bits=int(inputs[3]), **settings)


@op("QuantizeAndDequantize", "input: T -> output: T", shape=same_shape, types=FLOATS)
def round_trip_v1(
    xp: Arrays,
    input: Array,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0.0,
    input_max: float = 0.0,
) -> Array:
    ends = (np.array(end, input.dtype) for end in (input_min, input_max))
    return round_trip(xp, input, *ends, signed_input=signed_input, num_bits=num_bits, range_given=range_given)


for _each in (round_trip, round_trip_v1, round_trip_v3):
    _each.gradient(lambda op, grad: [grad] + [None] * (len(op.inputs) - 1))
