"""The maps of features in a serialized Example or SequenceExample that is written in an unusual way, or damaged.

TensorFlow's parsing ops take a key as any bytes, and look only at the features that are asked for. Protobuf's parser
is stricter, so a record is taken apart one level at a time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stillflow.core import errors
from stillflow.core.attrs import to_bytes
from stillflow.formats import protos
from stillflow.formats.coding import varint
from stillflow.formats.example_scanner import FIRST, SECOND, TAGS

_LISTS = dict(zip(TAGS, ("bytes_list", "float_list", "int64_list")))


def _field(tag: int, content: bytes) -> bytes:
    return bytes([tag]) + varint(len(content)) + content


def _rewritten_map(pieces: Iterable[bytes], message_type: Any, wanted: Sequence[tuple[str, Any]]) -> bytes:
    split = protos.UnparsedFields.FromString
    entries = (split(entry) for piece in pieces for entry in split(piece).first)
    values = {b"".join(entry.first[-1:]): b"".join(entry.second) for entry in entries}
    kept = []
    for key, dtype in wanted:
        if (name := to_bytes(key)) in values:
            message = message_type.FromString(values[name])
            message.DiscardUnknownFields()
            for feature in [message] if message_type is protos.Feature else message.feature:
                if (held := feature.WhichOneof("kind")) not in (None, _LISTS[dtype]):
                    raise errors.invalid(f"The feature {key!r} holds a {held}, but is parsed as a {_LISTS[dtype]}.")
            kept.append(_field(FIRST, _field(FIRST, name) + _field(SECOND, message.SerializeToString())))
    return b"".join(kept)


def rewritten(record: bytes, features: Sequence[tuple[str, Any]], lists: Sequence[tuple[str, Any]] | None) -> bytes:
    """The features of these keys and types, as `example_scanner` reads them. Raises protobuf's DecodeError."""
    fields = protos.UnparsedFields.FromString(record)
    context = _field(FIRST, _rewritten_map(fields.first, protos.Feature, features))
    if lists is None:
        return context
    return context + _field(SECOND, _rewritten_map(fields.second, protos.FeatureList, lists))
