"""Finds the values of black and white that a graph expects at an input, from how it scales them."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from stillflow.core import dtypes
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_value

Range: TypeAlias = tuple[float, float]

_BYTES, _UNIT, _SIGNED, _WORDS = (0.0, 255.0), (0.0, 1.0), (-1.0, 1.0), (0.0, 65535.0)
_USUAL_TARGETS = {
    _BYTES: (_UNIT, _SIGNED, (0.0, 2.0)),
    _UNIT: (_SIGNED, _BYTES),
    _SIGNED: (_UNIT, _BYTES),
    _WORDS: (_UNIT, _SIGNED),
}
_OF_TYPES = {dtypes.uint8: _BYTES, dtypes.uint16: _WORDS}
# These move or blend the pixels of their first input, and keep their range.
_KEEPING = {
    *("Identity", "Cast", "StopGradient", "PlaceholderWithDefault", "Reshape", "Transpose", "ExpandDims", "Squeeze"),
    *("Slice", "StridedSlice", "Unpack", "SplitV", "Reverse", "ReverseV2", "Tile", "Pad", "MirrorPad", "CropAndResize"),
    *("ResizeBilinear", "ResizeBicubic", "ResizeArea", "ResizeNearestNeighbor", "Minimum", "Maximum", "ClipByValue"),
}
_JOINING = {"Concat", "ConcatV2", "Pack", "Split"}
_SUMS, _QUOTIENTS = ("Add", "AddV2", "BiasAdd"), ("Div", "RealDiv")
_MOST_STEPS = 1000


def _level(tensor: Tensor) -> float | None:
    """The value of a constant, or the mean of one that is about the same for every channel."""
    value = known_value(tensor)
    if value is None or not value.size or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
        return None
    mean = float(value.mean(dtype=float))
    return mean if np.abs(value.astype(float) - mean).max() <= abs(mean) / 2 else None


def _step(op: Operation, source: Tensor) -> tuple[float, float] | None:
    """The factor and the offset that the op applies to `source`, if that is all that it does."""
    is_first = op.inputs[0] is source
    if op.type in _JOINING or (op.type in _KEEPING and is_first):
        return 1, 0
    if op.type not in (*_SUMS, *_QUOTIENTS, "Sub", "Mul") or (level := _level(op.inputs[int(is_first)])) is None:
        return None
    if op.type in _SUMS:
        return 1, level
    if op.type == "Mul":
        return level, 0
    if op.type == "Sub":
        return (1, -level) if is_first else (-1, level)
    return (1 / level, 0) if is_first and level else None


def _is_normalized(given: Range, factor: float, offset: float) -> bool:
    """Whether this is what programs do to pixels of the given range."""
    low, high = sorted(end * factor + offset for end in given)
    if any(max(abs(low - a), abs(high - b)) <= (b - a) / 100 for a, b in _USUAL_TARGETS[given]):
        return True
    # A mean is subtracted.
    return given[0] == 0 and low < 0 and 0.35 <= low / (low - high) <= 0.65


def _from_consumers(tensor: Tensor) -> set[Range]:
    found: set[Range] = set()
    waiting, seen = [(tensor, 1.0, 0.0)], {tensor}
    while waiting and len(seen) < _MOST_STEPS:
        source, factor, offset = waiting.pop()
        fitting = [each for each in _USUAL_TARGETS if _is_normalized(each, factor, offset)]
        if not fitting and (factor, offset) == (1, 0) and source.dtype.base_dtype in _OF_TYPES:
            fitting = [_OF_TYPES[source.dtype.base_dtype]]
        found.update(fitting)
        for op in () if fitting else source.uses:
            if step := _step(op, source):
                fresh = [each for each in op.outputs if each not in seen]
                seen.update(fresh)
                waiting += [(each, factor * step[0], offset * step[0] + step[1]) for each in fresh]
    return found


def _from_producers(tensor: Tensor) -> Range | None:
    """For a tensor that the graph would compute from a decoded image."""
    factor, offset = 1.0, 0.0
    for _ in range(_MOST_STEPS):
        if ends := _OF_TYPES.get(tensor.dtype.base_dtype):
            return offset, ends[1] * factor + offset
        op = tensor.op
        source = next((each for each in op.inputs if known_value(each) is None), None)
        if source is None or op.type in _JOINING or not (step := _step(op, source)):
            break
        # A mean for each channel gives each a range of its own.
        if op.type not in _KEEPING and any(np.ptp(v) for v in map(known_value, op.inputs) if v is not None):
            break
        tensor, factor, offset = source, factor * step[0], factor * step[1] + offset
    return None


def range_shown_by(tensor: Tensor) -> Range | None:
    """None if the graph gives no sign of a range, or signs of several."""
    if found := _from_producers(tensor):
        return found
    signs = _from_consumers(tensor)
    return signs.pop() if len(signs) == 1 else None
