"""Rounding floats to the levels of a small integer type, as graphs trained for quantization do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.ops import raw
from stillflow.ops.shape_rules import (
    same_shape,
)

_VARS = "inputs: float32, min: float32, max: float32"
_VARS_GRADIENTS = "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"


def _levels(xp: Arrays, low: Array, high: Array, num_bits: int, narrow_range: bool) -> tuple[Array, Array, Array]:
    """The lowest level, the highest, and their spacing. The range is shifted so that zero is one of them."""
    if not 2 <= num_bits <= 16:
        raise errors.invalid(f"num_bits must be between 2 and 16, not {num_bits}.")
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    zero = xp.floor(xp.minimum(xp.maximum(first - low / step, first), last) + 0.5)
    return (first - zero) * step, (last - zero) * step, step


def _is_unset(low: Array, high: Array) -> Array:
    return (low == 0) & (high == 0)


def _rounded(
    xp: Arrays, inputs: Array, low: Array, high: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    lowest, highest, step = _levels(xp, low, high, num_bits, narrow_range)
    steps = xp.floor((xp.maximum(xp.minimum(inputs, highest), lowest) - lowest) / step + 0.5)
    return xp.where(_is_unset(low, high), 0.0, steps * step + lowest)


def _rounding_gradients(
    xp: Arrays,
    gradients: Array,
    inputs: Array,
    low: Array,
    high: Array,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Any:
    """The gradient passes straight through the rounding; outside the range it goes to the nearer end."""
    lowest, highest, _ = _levels(xp, low, high, num_bits, narrow_range)
    below, above = (outside & ~_is_unset(low, high) for outside in (inputs < lowest, inputs > highest))
    others = tuple(range(inputs.ndim - low.ndim))
    return xp.where(below | above, 0.0, gradients), *(
        xp.sum(xp.where(side, gradients, 0.0), others) for side in (below, above)
    )


def _with_variable_range(op_type: str, gradient_type: str) -> None:
    backward = op(
        gradient_type,
        f"gradients: float32, {_VARS} -> {_VARS_GRADIENTS}",
        shape=lambda op: [each.extents for each in op.inputs[1:]],
    )(_rounding_gradients)
    forward = op(op_type, f"{_VARS} -> outputs: float32", shape=same_shape)(_rounded)
    forward.gradient(lambda op, grad: list(raw.build(backward, grad, *op.inputs, **_attrs(op, forward.keywords))))


def _attrs(op: Operation, names: Sequence[str]) -> dict[str, Any]:
    return {name: op.attrs[name] for name in names}


_with_variable_range("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsGradient")
_with_variable_range("FakeQuantWithMinMaxVarsPerChannel", "FakeQuantWithMinMaxVarsPerChannelGradient")


def _fixed_range(low: float, high: float) -> list[Array]:
    if low >= high:
        raise errors.invalid(f"min ({low}) has to be smaller than max ({high}).")
    return [np.array(end, np.float32) for end in (low, high)]


@op("FakeQuantWithMinMaxArgs", "inputs: float32 -> outputs: float32", shape=same_shape)
def with_fixed_range(
    xp: Arrays, inputs: Array, *, min: float = -6.0, max: float = 6.0, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    return _rounded(xp, inputs, *_fixed_range(min, max), num_bits=num_bits, narrow_range=narrow_range)


@op("FakeQuantWithMinMaxArgsGradient", "gradients: float32, inputs: float32 -> backprops: float32", shape=same_shape)
def fixed_range_gradient(
    xp: Arrays,
    gradients: Array,
    inputs: Array,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    return _rounding_gradients(
        xp, gradients, inputs, *_fixed_range(min, max), num_bits=num_bits, narrow_range=narrow_range
    )[0]


with_fixed_range.gradient(
    lambda op, grad: raw.build(fixed_range_gradient, grad, op.inputs[0], **_attrs(op, with_fixed_range.keywords))
)
