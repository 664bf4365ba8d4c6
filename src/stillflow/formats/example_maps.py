"""The maps of features in a serialized Example or SequenceExample.

TensorFlow's parsing ops take a key as any bytes, and look only at the features that are asked for. Protobuf's parser
is stricter, so a record that it refuses is taken apart one level at a time.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from stillflow.core.attrs import to_text
from stillflow.formats import protos


class _UnparsedMap:
    def __init__(self, pieces: Iterable[bytes], kind: Any) -> None:
        split = protos.UnparsedFields.FromString
        entries = (split(entry) for piece in pieces for entry in split(piece).first)
        self._values = {to_text(b"".join(entry.first[-1:])): b"".join(entry.second) for entry in entries}
        self._kind = kind

    def get(self, key: str) -> Any:
        return self._kind.FromString(self._values[key]) if key in self._values else None


def _all_utf8(keys: Iterable[str]) -> bool:
    return all(key.isascii() or key.encode(errors="ignore").decode() == key for key in keys)


def feature_maps(records: Iterable[bytes], keys: Iterable[str], sequences: bool) -> tuple[list[Any], list[Any]]:
    """Each record's features, and its feature lists if it is one of `sequences`. Their `get` takes any of `keys`.

    Both this and `get` raise protobuf's DecodeError.
    """
    from google.protobuf.message import DecodeError

    features, lists = [], []
    can_look_up, kind = _all_utf8(keys), protos.SequenceExample if sequences else protos.Example
    for record in records:
        try:
            message = kind.FromString(record) if can_look_up else None
        except DecodeError:
            message = None
        if message is None:
            fields = protos.UnparsedFields.FromString(record)
            features.append(_UnparsedMap(fields.first, protos.Feature))
            lists.append(_UnparsedMap(fields.second if sequences else (), protos.FeatureList))
        elif sequences:
            features.append(message.context.feature)
            lists.append(message.feature_lists.feature_list)
        else:
            features.append(message.features.feature)
    return features, lists


def is_sound(record: bytes, keys: list[str], sequences: bool) -> bool:
    """Whether the features of these keys can be read from the record."""
    from google.protobuf.message import DecodeError

    try:
        for found, key in itertools.product(itertools.chain(*feature_maps([record], keys, sequences)), keys):
            found.get(key)
    except DecodeError:
        return False
    return True
