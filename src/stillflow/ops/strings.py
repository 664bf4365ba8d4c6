"""Joining, splitting and changing strings."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from itertools import accumulate, chain, pairwise, repeat
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.attrs import to_bytes
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, merge
from stillflow.formats import web_base64
from stillflow.jit.scalar import scalar_kernel
from stillflow.ops.known_values import known_int, known_value
from stillflow.ops.plain_patterns import plain_pattern, plain_texts, replaced, whole_matches
from stillflow.ops.shape_rules import broadcast_inputs, normal_axis, same_shape, with_rank
from stillflow.ops.string_tensors import each, host_op, items, only, ragged_indices, shape_of, shown, strings, vector

_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*")


def _joined_shape(op: Operation) -> Shape:
    shapes = [tensor.extents for tensor in op.inputs if tensor.extents != ()]
    return reduce(merge, shapes) if shapes else ()


@host_op("StringJoin", "inputs: N*string -> output: string", shape=_joined_shape)
def string_join(xp: Arrays, inputs: list[Array], *, separator: bytes = b"") -> Array:
    shapes = {shape_of(tensor) for tensor in inputs} - {()}
    if len(shapes) > 1:
        raise errors.invalid(f"The strings to join must be scalars or share one shape, but have {sorted(shapes)}.")
    shape = shapes.pop() if shapes else ()
    columns = [items(tensor) * (1 if shape_of(tensor) else math.prod(shape)) for tensor in inputs]
    return strings(list(map(separator.join, zip(*columns))), shape)


def _reduced(shape: tuple[Any, ...], indices: Array, keep_dims: bool) -> tuple[list[int], tuple[Any, ...]]:
    axes = [normal_axis(axis, len(shape)) for axis in items(indices)]
    if len(set(axes)) != len(axes):
        raise ValueError(f"The axes {axes} name a dimension twice")
    return axes, tuple(1 if i in axes else extent for i, extent in enumerate(shape) if keep_dims or i not in axes)


def _reduce_join_shape(op: Operation) -> Shape:
    shape, indices, keep_dims = op.inputs[0].extents, known_value(op.inputs[1]), op.attrs["keep_dims"]
    if shape is None or indices is None:
        return (None,) * len(shape) if shape is not None and keep_dims else None
    return _reduced(shape, indices, keep_dims)[1]


@host_op("ReduceJoin", "inputs: string, reduction_indices!: int32 -> output: string", shape=_reduce_join_shape)
def reduce_join(xp: Arrays, inputs: Array, indices: Array, *, keep_dims: bool = False, separator: bytes = b"") -> Array:
    inputs = np.asarray(inputs, object)
    axes, shape = _reduced(inputs.shape, indices, keep_dims)
    # The first axis given varies fastest.
    order = [axis for axis in range(inputs.ndim) if axis not in axes] + axes[::-1]
    rows = inputs.transpose(order).reshape(math.prod(shape), math.prod(inputs.shape[axis] for axis in axes))
    return strings(list(map(separator.join, rows.tolist())), shape)


def _split_shapes(op: Operation) -> list[Shape]:
    with_rank(op.inputs[0].extents, 1)
    with_rank(op.inputs[1].extents, 0)
    return [(None, 2), (None,), (2,)]


# Where a string is cut: at any of some bytes, after every byte, at a whole separator, or at runs of white space.
_AT_ANY, _EVERYWHERE, _AT_WHOLE, _AT_SPACE = range(4)
_SPACES = b" \t\n\v\f\r"


def _separator_size(text: bytes, at: int, way: int, marks: bytes) -> int:
    """Zero if none starts here."""
    if way == _AT_WHOLE:
        return len(marks) if text[at] == marks[0] and text[at : at + len(marks)] == marks else 0
    found = 0
    for mark in marks:
        found |= text[at] == mark
    return found


@scalar_kernel(cost=1, byte_cost=0.3)
def _cut(texts: Any, way: int, marks: bytes, keeps_empty: bool, most_cuts: int, counts: Any, pieces: Any) -> int:
    """Counts the pieces, and makes as many as there is room for."""
    total = 0
    for row in range(len(texts)):
        text = texts[row]
        start = count = 0
        while start <= len(text) and (len(text) > 0 or way == _AT_WHOLE):
            stop, size, is_rest = start, 0, count == most_cuts
            if is_rest:
                while way == _AT_SPACE and start < len(text) and text[start] in _SPACES:
                    start += 1
                stop = len(text)
            elif way == _EVERYWHERE:
                stop = min(start + 1, len(text))
            elif len(marks) == 1:
                while stop < len(text) and text[stop] != marks[0]:
                    stop += 1
                size = int(stop < len(text))
            else:
                while stop < len(text):
                    size = _separator_size(text, stop, way, marks)
                    if size:
                        break
                    stop += 1
            # At white space, what is left after the last cut counts even if it is empty.
            is_owed = way == _AT_SPACE and count + 1 == most_cuts and start < stop == len(text)
            if stop > start or keeps_empty or is_rest:
                if total < len(pieces):
                    pieces[total] = text[start:stop]
                count, total = count + 1, total + 1
            start = stop + size + (size == 0 and stop == len(text) and not is_owed)
        counts[row] = count
    return total


def _split(tensor: Array, *rule: Any) -> tuple[Array, Array, Array]:
    if len(shape_of(tensor)) != 1:
        raise errors.invalid(f"The strings to split must be a vector, but their shape is {list(np.shape(tensor))}.")
    counts = np.empty(len(tensor), np.int64)
    pieces = np.empty(_cut(tensor, *rule, counts, np.empty(0, object)), object)
    _cut(tensor, *rule, counts, pieces)
    indices, shape = ragged_indices(counts)
    return indices, pieces, shape


_SPARSE_WORDS = "indices: int64, values: string, shape: int64"


@host_op("StringSplit", f"input: string, delimiter: string -> {_SPARSE_WORDS}", shape=_split_shapes)
def string_split(xp: Arrays, input: Array, delimiter: Array, *, skip_empty: bool = True) -> Any:
    marks = only(delimiter, "delimiter")
    return _split(input, _AT_ANY if marks else _EVERYWHERE, marks, bool(marks) and not skip_empty, -1)


@host_op("StringSplitV2", f"input: string, sep: string -> {_SPARSE_WORDS}", shape=_split_shapes)
def string_split_v2(xp: Arrays, input: Array, sep: Array, *, maxsplit: int = -1) -> Any:
    marks = only(sep, "separator")
    return _split(input, _AT_WHOLE if marks else _AT_SPACE, marks or _SPACES, bool(marks), maxsplit or -1)


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise errors.invalid(f"The unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}.")
    return unit == "UTF8_CHAR"


def _starts_character(byte: int) -> bool:
    return byte & 0xC0 != 0x80


def _character_count(text: bytes) -> int:
    count = 0
    for byte in text:
        count += _starts_character(byte)
    return count


@scalar_kernel(cost=0.5, byte_cost=0.1)
def _count_characters(texts: Any, counts: Any) -> None:
    for at in range(len(texts)):
        counts[at] = _character_count(texts[at])


@host_op("StringLength", "input: string -> output: int32", shape=same_shape)
def string_length(xp: Arrays, input: Array, *, unit: str = "BYTE") -> Array:
    if not _counts_characters(unit):
        return each(len, input, np.int32)
    counts = np.empty(shape_of(input), np.int32)
    _count_characters(vector(input), counts.ravel())
    return counts


def _character_start(text: bytes, number: int) -> int:
    for at in range(len(text)):
        number -= _starts_character(text[at])
        if number < 0:
            return at
    return len(text)


@scalar_kernel(cost=2, byte_cost=0.02)
def _take_parts(texts: Any, positions: Any, lengths: Any, characters: bool, parts: Any) -> None:
    """A vector of one element stands for as many as there are parts."""
    for at in range(len(parts)):
        text = texts[min(at, len(texts) - 1)]
        start, length = positions[min(at, len(positions) - 1)], lengths[min(at, len(lengths) - 1)]
        size = _character_count(text) if characters else len(text)
        if not -size <= start <= size:
            raise errors.invalid(f"The position {start} is out of range for the string {shown(text)}.")
        start += size if start < 0 else 0
        stop = size if length < 0 else start + min(length, size)
        if characters:
            start, stop = _character_start(text, start), _character_start(text, stop)
        parts[at] = text[start:stop]


def _parts_shape(op: Operation) -> Shape:
    merge(op.inputs[1].extents, op.inputs[2].extents)
    return broadcast_inputs(op)


@host_op(
    "Substr",
    "input: string, pos: T, len: T -> output: string",
    shape=_parts_shape,
    types=(dtypes.int32, dtypes.int64),
)
def substr(xp: Arrays, input: Array, positions: Array, lengths: Array, *, unit: str = "BYTE") -> Array:
    given = np.asarray(input, object), np.asarray(positions, np.int64), np.asarray(lengths, np.int64)
    parts = np.empty(np.broadcast(*given).shape, object)
    columns = [(each if each.size in (1, parts.size) else np.broadcast_to(each, parts.shape)).ravel() for each in given]
    _take_parts(*columns, _counts_characters(unit), parts.ravel())
    return parts


@host_op("StringStrip", "input: string -> output: string", shape=same_shape)
def string_strip(xp: Arrays, input: Array) -> Array:
    return each(bytes.strip, input)


def _in_case(tensor: Array, case: str, encoding: str) -> Array:
    if encoding not in ("", "utf-8"):
        raise errors.invalid(f"The encoding must be 'utf-8', or '' for ASCII, not {encoding!r}.")
    if not encoding:
        return each(getattr(bytes, case), tensor)
    decoded = map(bytes.decode, items(tensor), repeat("utf-8"), repeat("replace"))
    return strings(list(map(str.encode, map(getattr(str, case), decoded))), shape_of(tensor))


@host_op("StringLower", "input: string -> output: string", shape=same_shape)
def string_lower(xp: Arrays, input: Array, *, encoding: str = "") -> Array:
    return _in_case(input, "lower", encoding)


@host_op("StringUpper", "input: string -> output: string", shape=same_shape)
def string_upper(xp: Arrays, input: Array, *, encoding: str = "") -> Array:
    return _in_case(input, "upper", encoding)


@host_op("EncodeBase64", "input: string -> output: string", shape=same_shape)
def encode_base64(xp: Arrays, input: Array, *, pad: bool = False) -> Array:
    return each(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), input)


@host_op("DecodeBase64", "input: string -> output: string", shape=same_shape)
def decode_base64(xp: Arrays, input: Array) -> Array:
    texts = strings(items(input))
    if len(result := web_base64.decoded(texts)) < len(texts):
        raise errors.invalid(f"{shown(texts[len(result)])} is not web-safe base64, which has - and _ for + and /.")
    return result.reshape(shape_of(input))


@host_op(
    "StringNGrams",
    "data: string, data_splits: Tsplits=int64 -> ngrams: string, ngrams_splits: Tsplits",
    shape=lambda op: [(None,), with_rank(op.inputs[1].extents, 1)],
)
def string_n_grams(
    xp: Arrays,
    data: Array,
    data_splits: Array,
    *,
    separator: bytes,
    ngram_widths: Sequence[int],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> Any:
    words, splits = items(data), items(data_splits)
    if not splits or splits != sorted(splits) or splits[0] < 0 or splits[-1] > len(words):
        raise errors.invalid(f"The row splits must rise from 0 to at most {len(words)}, the number of strings.")

    def grams(row: list[bytes], width: int) -> list[bytes]:
        padding = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = [left_pad] * padding + row + [right_pad] * padding
        if (count := len(padded) - width + 1) < 1 or width < 1:
            return [b""] * count
        return list(map(separator.join, zip(*[padded[start : start + count] for start in range(width)])))

    rows = []
    for start, stop in pairwise(splits):
        row = words[start:stop]
        found = [gram for width in ngram_widths for gram in grams(row, width)]
        rows.append(grams(row, len(row) + 2 * pad_width) if preserve_short_sequences and row and not found else found)
    return strings(list(chain.from_iterable(rows))), np.array([0, *accumulate(map(len, rows))], data_splits.dtype)


@cache
def _quiet_options() -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return options


@lru_cache(256)
def _compiled(pattern: bytes) -> Any:
    """RE2 has TensorFlow's syntax, and takes linear time whatever pattern a model holds."""
    import re2

    try:
        return re2.compile(pattern, _quiet_options())
    except re2.error as error:
        raise errors.invalid(f"The pattern {shown(pattern)} is not valid RE2: {shown(error.args[0])}.") from None


@host_op("StaticRegexFullMatch", "input: string -> output: bool", shape=same_shape)
def static_regex_full_match(xp: Arrays, input: Array, *, pattern: bytes) -> Array:
    matches = _compiled(pattern).fullmatch
    if (found := whole_matches(pattern, np.asarray(input, object).reshape(-1))) is not None:
        return found.reshape(shape_of(input))
    return each(lambda text: matches(text) is not None, input, bool)


@host_op("RegexFullMatch", "input: string, pattern: string -> output: bool", shape=same_shape)
def regex_full_match(xp: Arrays, input: Array, pattern: Array) -> Array:
    return static_regex_full_match(xp, input, pattern=only(pattern, "pattern"))


@host_op("StaticRegexReplace", "input: string -> output: string", shape=same_shape)
def static_regex_replace(
    xp: Arrays, input: Array, *, pattern: bytes, rewrite: bytes, replace_global: bool = True
) -> Array:
    compiled = _compiled(pattern)
    parts = [
        int(digit) if digit else escaped or plain
        for digit, escaped, plain in re.findall(rb"\\(\d)|\\(\\)|([^\\]+)", to_bytes(rewrite))
    ]
    if any(isinstance(part, int) and part > compiled.groups for part in parts):
        return input
    if (plain := plain_pattern(pattern, False)) and (texts := plain_texts(items(input))):
        return strings(replaced(plain, parts, texts, replace_global), shape_of(input))

    def replace(text: bytes) -> bytes:
        pieces, done, position, last_end = [], 0, 0, -1
        while position <= len(text) and (match := compiled.search(text, position)):
            start, position = match.span()
            if position == last_end:
                # RE2 takes no empty match right after another match.
                character = _CHARACTER.match(text, position)
                position = character.end() if character else position + 1
                continue
            pieces += [text[done:start], *(match[part] or b"" if isinstance(part, int) else part for part in parts)]
            done = last_end = position
            if not replace_global:
                break
        return b"".join([*pieces, text[done:]])

    return each(replace, input)


@host_op("RegexReplace", "input: string, pattern: string, rewrite: string -> output: string", shape=same_shape)
def regex_replace(xp: Arrays, input: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True) -> Array:
    return static_regex_replace(
        xp, input, pattern=only(pattern, "pattern"), rewrite=only(rewrite, "rewrite"), replace_global=replace_global
    )


def _joined_segments_shape(op: Operation) -> Shape:
    inputs, ids, _ = (each.extents for each in op.inputs)
    if inputs is None or ids is None:
        return None
    merge(inputs[: len(ids)], ids)
    return known_int(op.inputs[2]), *inputs[len(ids) :]


@host_op(
    "UnsortedSegmentJoin",
    "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments=int32 -> output: string",
    shape=_joined_segments_shape,
)
def join_segments(
    xp: Arrays, inputs: Array, segment_ids: Array, num_segments: Array, *, separator: bytes = b""
) -> Array:
    inputs, count = np.asarray(inputs, object), only(num_segments, "num_segments")
    if inputs.shape[: segment_ids.ndim] != segment_ids.shape:
        raise errors.invalid(f"The shape {inputs.shape} does not start with that of segment_ids, {segment_ids.shape}.")
    if ((segment_ids < 0) | (segment_ids >= count)).any():
        raise errors.invalid(f"Every segment id must be in [0, {count}).")
    rest = inputs.shape[segment_ids.ndim :]
    width = math.prod(rest)
    parts: list[list[bytes]] = [[] for _ in range(count * width)]
    places = segment_ids.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
    for place, text in zip(places.flat, inputs.flat):
        parts[place].append(text)
    return np.array(list(map(separator.join, parts)), object).reshape(count, *rest)
