"""Strings to rows of words, bytes or characters, and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.public import tf
from stillflow.api.ragged.tensor import RaggedLike, RaggedTensor, convert_to_tensor_or_ragged_tensor
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_REPLACEMENT = 0xFFFD


def _ranked(value: RaggedLike, dtype: Any) -> Any:
    found = convert_to_tensor_or_ragged_tensor(value, dtype, name="input")
    if found.shape.rank is None:
        raise ValueError("The rank of the input must be known; use set_shape.")
    return found


def _fully_ragged(value: Tensor | RaggedTensor) -> Any:
    """With a vector for its flat values."""
    flat = value.flat_values if isinstance(value, RaggedTensor) else value
    if (flat.shape.rank or 1) == 1:
        return value
    rows = RaggedTensor.from_tensor(flat, ragged_rank=len(flat.shape) - 1)
    return value.with_flat_values(rows) if isinstance(value, RaggedTensor) else rows


def _for_each_string(strings: Tensor | RaggedTensor, cut: Callable[[Tensor], list[RaggedTensor]]) -> list[Any]:
    """`cut` gives a row for each string of a vector. The results have the strings' axes, and one more."""
    if strings.shape.rank == 0:
        return [each.values for each in cut(tf.reshape(strings, [1]))]
    strings = _fully_ragged(strings)
    return (
        list(map(strings.with_flat_values, cut(strings.flat_values)))
        if isinstance(strings, RaggedTensor)
        else cut(strings)
    )


def rows_of(indices: Tensor, values: Tensor, shape: Tensor) -> RaggedTensor:
    """From the three outputs of a splitting op."""
    return RaggedTensor.from_value_rowids(values, indices[:, 0], shape[0], validate=False)


def split(input: RaggedLike, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Splits each string as Python's `split` does."""

    def cut(strings: Tensor) -> list[RaggedTensor]:
        return [rows_of(*raw.StringSplitV2(strings, "" if sep is None else sep, maxsplit=maxsplit))]

    with tf.name_scope(name, "StringSplit"):
        return _for_each_string(convert_to_tensor_or_ragged_tensor(input, tf.string, name="input"), cut)[0]


def bytes_split(input: RaggedLike, name: str | None = None) -> Any:
    """Splits each string into its bytes."""
    with tf.name_scope(name, "StringsByteSplit"):
        return _for_each_string(
            _ranked(input, tf.string), lambda x: [rows_of(*raw.StringSplit(x, "", skip_empty=False))]
        )[0]


def unicode_decode_with_offsets(
    input: RaggedLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Each string's code points, and the byte at which each starts."""
    mending = {
        "errors": errors,
        "replacement_char": replacement_char,
        "replace_control_characters": replace_control_characters,
    }

    def cut(strings: Tensor) -> list[RaggedTensor]:
        splits, *vectors = raw.UnicodeDecodeWithOffsets(strings, input_encoding=input_encoding, **mending)
        return [RaggedTensor(each, splits, True) for each in vectors]

    with tf.name_scope(name, "UnicodeDecode"):
        points, starts = _for_each_string(_ranked(input, tf.string), cut)
        return points, starts


def unicode_decode(
    input: RaggedLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """Each string's code points."""
    return unicode_decode_with_offsets(
        input, input_encoding, errors, replacement_char, replace_control_characters, name
    )[0]


def _along_last_axis(value: Tensor | RaggedTensor, compute: Callable[[Tensor, Tensor], Any]) -> Any:
    """`compute(values, splits)` gives something for each innermost row. The results take the place of those rows."""
    if isinstance(value, RaggedTensor):
        if len(value.shape) > 2:
            return value.with_values(_along_last_axis(value.values, compute))
        return compute(value.values, value.row_splits)
    value.shape.with_rank_at_least(1)
    shape = tf.shape(value, out_type=tf.int64)
    found = compute(tf.reshape(value, [-1]), tf.range(tf.reduce_prod(shape[:-1]) + 1) * shape[-1])
    if isinstance(found, RaggedTensor):
        return tf.reshape(found.values, tf.concat([shape[:-1], found.bounding_shape([1])], 0))
    return tf.reshape(found, shape[:-1])


def unicode_encode(
    input: RaggedLike,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Tensor:
    """One string from each innermost row of code points."""
    attrs = {"output_encoding": output_encoding, "errors": errors, "replacement_char": replacement_char}
    with tf.name_scope(name, "UnicodeEncode"):
        return _along_last_axis(
            _ranked(input, tf.int32), lambda points, splits: raw.UnicodeEncode(points, splits, **attrs)
        )


def unicode_split_with_offsets(
    input: RaggedLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Each string's characters, and the byte at which each starts."""
    with tf.name_scope(name, "UnicodeSplit"):
        points, starts = unicode_decode_with_offsets(input, input_encoding, errors, replacement_char)
        characters = tf.ragged.map_flat_values(
            lambda flat: unicode_encode(flat[:, None], input_encoding, errors, replacement_char), points
        )
        return characters, starts


def unicode_split(
    input: RaggedLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Any:
    """Each string's characters."""
    return unicode_split_with_offsets(input, input_encoding, errors, replacement_char, name)[0]


def ngrams(
    data: RaggedLike,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: str | bytes | Sequence[str | bytes] | None = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of neighbours along the last axis. `pad_values` is one string, or one for each side."""
    pads = list(pad_values) if isinstance(pad_values, list | tuple) else [pad_values or ""] * 2
    widths = [ngram_width] if isinstance(ngram_width, int) else list(ngram_width)
    if not all(isinstance(each, str | bytes) for each in pads):
        raise TypeError(f"pad_values must be a string or a pair of strings, not {pad_values!r}.")
    if min(widths) < 1 or (padding_width is not None and (padding_width < 1 or pad_values is None)):
        raise ValueError("The widths must be positive, and padding_width needs pad_values.")

    def joined(words: Tensor, splits: Tensor) -> RaggedTensor:
        found = raw.StringNGrams(
            words,
            splits,
            separator=separator,
            ngram_widths=widths,
            left_pad=pads[0],
            right_pad=pads[1],
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )
        return RaggedTensor(found[0], found[1], True)

    with tf.name_scope(name, "StringNGrams"):
        return _along_last_axis(_ranked(data, tf.string), joined)
