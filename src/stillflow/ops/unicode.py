"""Between encoded strings and Unicode code points."""

from __future__ import annotations

import codecs
import functools
import os
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes
from stillflow.core import errors as failures
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.jit.scalar import scalar_kernel
from stillflow.ops.ragged import check_splits, splits_of
from stillflow.ops.shape_rules import same_shape
from stillflow.ops.string_tensors import each, host_op, scalar, shape_of, vector

_MALFORMED, _LAST_CONTROL, _LAST_POINT, _REPLACEMENT = -1, 0x1F, 0x10FFFF, 0xFFFD
_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
_BIG_ENDIAN_MARKS = {"utf-16": codecs.BOM_UTF16_BE, "utf-32": codecs.BOM_UTF32_BE}
_POLICIES = ("strict", "replace", "ignore")
# No encoding gives a lone surrogate, so one marks what another encoding than UTF-8 could not decode.
_MARK = "\udc80"
codecs.register_error("stillflow.mark", lambda error: (_MARK, error.end))


@scalar_kernel(cost=1, byte_cost=0.5)
def _read_utf8(texts: Any, counts: Any, points: Any, starts: Any) -> int:
    """The longest beginning of a valid sequence counts as one malformed character (Unicode 11, section 3.9)."""
    total = 0
    for row in range(len(texts)):
        text, at, first = texts[row], 0, total
        while at < len(text):
            starts[total] = at
            point, more, low, high = int(text[at]), 0, 0x80, 0xBF
            at += 1
            if 0xC2 <= point <= 0xF4:
                more = 1 + int(point >= 0xE0) + int(point >= 0xF0)
                low = 0xA0 if point == 0xE0 else 0x90 if point == 0xF0 else low
                high = 0x9F if point == 0xED else 0x8F if point == 0xF4 else high
                point &= 0x3F >> more
            elif point >= 0x80:
                point = _MALFORMED
            while more > 0 and at < len(text) and low <= text[at] <= high:
                point, more, low, high = point << 6 | text[at] & 0x3F, more - 1, 0x80, 0xBF
                at += 1
            points[total] = _MALFORMED if more > 0 else point
            total += 1
        counts[row] = total - first
    return total


@scalar_kernel(cost=0.3)
def _cut(ends: Any, data: bytes, pieces: Any) -> None:
    for row in range(len(pieces)):
        pieces[row] = bytes(data[ends[row] : ends[row + 1]])


def _codec(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name, "ignore")
    except LookupError:
        raise failures.invalid(f"{name!r} is no text encoding that Stillflow knows; UTF-8 is the usual one.") from None
    return codecs.lookup(name).name


def _widths(points: Array, codec: str) -> Array:
    kinds, places = np.unique(np.where(points == _MALFORMED, ord("?"), points), return_inverse=True)
    sizes = [len(chr(kind).encode(codec, "replace")) - len("".encode(codec)) for kind in kinds.tolist()]
    return np.array(sizes, np.int64)[places]


def _mended(splits: Array, is_bad: Array, policy: str, replacement: int, points: Array, *more: Array) -> list[Array]:
    """The splits, the points and any parallel vectors, once the bad points are replaced or left out."""
    if policy not in _POLICIES or not 0 <= replacement <= _LAST_POINT:
        raise failures.invalid(
            f"errors is one of {_POLICIES}, and replacement_char a code point: {policy}, {replacement}."
        )
    if policy == "strict" and is_bad.any():
        row = np.searchsorted(splits, is_bad.argmax(), "right") - 1
        raise failures.invalid(f"String number {row} has an invalid character; errors='replace' would mend it.")
    if policy == "ignore":
        return [splits_of(~is_bad)[splits], *(values[~is_bad] for values in (points, *more))]
    return [splits, np.where(is_bad, np.int32(replacement), points), *more]


def _decoded(input: Array, encoding: str, policy: str, replacement: int, replaces_controls: bool) -> list[Array]:
    """The splits, the code points, and the byte at which each starts."""
    texts, codec = vector(input), _codec(encoding)
    if codec == "utf-8":
        counts, room = np.empty(len(texts), np.int64), sum(map(len, texts.tolist()))
        points, starts = np.empty(room, np.int32), np.empty(room, np.int64)
        total = _read_utf8(texts, counts, points, starts, size=len(texts))
        splits, points, starts = splits_of(counts), points[:total], starts[:total]
    else:
        mark = _BIG_ENDIAN_MARKS.get(codec)
        if mark:
            # Without a byte order mark, Unicode means big-endian, and Python the machine's order.
            heads = texts.astype(f"S{len(mark)}")
            texts = np.where((heads == mark) | (heads == mark[::-1]), texts, scalar(mark) + texts)
        words = each(functools.partial(str, encoding=codec, errors="stillflow.mark"), texts).tolist()
        splits = splits_of(list(map(len, words)))
        points = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), "<i4").astype(np.int32)
        points[points == ord(_MARK)] = _MALFORMED
        ends = splits_of(_widths(points, codec))
        starts = ends[:-1] - np.repeat(ends[splits[:-1]], np.diff(splits))
    is_bad = points == _MALFORMED
    if replaces_controls:
        is_control = (points <= _LAST_CONTROL) & ~is_bad
        points, is_bad = (
            np.where(is_control, np.int32(replacement), points),
            is_bad | (is_control & (policy == "ignore")),
        )
    return _mended(splits, is_bad, policy, replacement, points, starts)


def _encoded(splits: Array, points: Array, encoding: str) -> Array:
    if encoding not in _OUTPUT_ENCODINGS:
        raise failures.invalid(f"output_encoding must be one of {_OUTPUT_ENCODINGS}, not {encoding!r}.")
    points = np.where((points >= 0xD800) & (points < 0xE000), _REPLACEMENT, points)
    data = points.astype("<i4").tobytes().decode("utf-32-le").encode(encoding)
    if encoding == "UTF-8":
        widths: Array = 1 + np.searchsorted([0x80, 0x800, 0x10000], points, "right")
    else:
        widths = np.where((points > 0xFFFF) | (encoding == "UTF-32-BE"), 4, 2)
    pieces = np.empty(len(splits) - 1, object)
    _cut(splits_of(widths)[splits], data, pieces, size=len(pieces))
    return pieces


def _decoded_shapes(op: Operation) -> list[Shape]:
    count = op.inputs[0].shape.num_elements()
    return [(None if index or count is None else count + 1,) for index in range(len(op.outputs))]


def decode(
    xp: Arrays,
    input: Array,
    *,
    ctx: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = dtypes.int64,
) -> Any:
    """With the offsets, if the op has a third output."""
    splits, *rest = _decoded(input, input_encoding, errors, replacement_char, replace_control_characters)
    return [splits.astype(Tsplits.numpy), *rest][: len(ctx.op.outputs)]


_DECODE = "input: string -> row_splits: Tsplits, char_values: int32"
host_op("UnicodeDecode", _DECODE, shape=_decoded_shapes)(decode)
host_op("UnicodeDecodeWithOffsets", f"{_DECODE}, char_to_byte_starts: int64", shape=_decoded_shapes)(decode)


@host_op(
    "UnicodeEncode",
    "input_values: int32, input_splits: Tsplits=int64 -> output: string",
    shape=lambda op: tuple(each and each - 1 for each in op.inputs[1].extents or (None,)),
)
def encode(
    xp: Arrays,
    points: Array,
    splits: Array,
    *,
    errors: str = "replace",
    output_encoding: str,
    replacement_char: int = _REPLACEMENT,
) -> Array:
    check_splits([splits], len(points))
    is_bad = (points < 0) | (points > _LAST_POINT)
    return _encoded(*_mended(splits, is_bad, errors, replacement_char, points), output_encoding)  # type: ignore[call-arg]


@host_op("UnicodeTranscode", "input: string -> output: string", shape=same_shape)
def transcode(
    xp: Arrays,
    input: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Array:
    splits, points, _ = _decoded(input, input_encoding, errors, replacement_char, replace_control_characters)
    return _encoded(splits, points, output_encoding).reshape(shape_of(input))


@functools.cache
def _scripts() -> Array:
    """The first code point of each run, and below it the run's script."""
    with open(os.path.join(os.path.dirname(__file__), "unicode_scripts.txt"), encoding="ascii") as file:
        lengths, scripts = np.array([each.split(":") for each in file.read().partition("\n")[2].split()], np.int32).T
    return np.stack([splits_of(lengths, np.int32)[:-1], scripts])


@host_op("UnicodeScript", "input: int32 -> output: int32", shape=same_shape)
def script(xp: Arrays, input: Array) -> Array:
    """ICU's number for each code point's script, or -1 for a number that is no code point."""
    starts, scripts = _scripts()
    return np.where(
        (input < 0) | (input > _LAST_POINT), np.int32(-1), scripts[np.searchsorted(starts, input, "right") - 1]
    )
