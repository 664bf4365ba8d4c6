"""An iterator's position as one string: a line of JSON, and then the strings and tensors that it refers to.

It is data only. The dataset and its functions always come from the graph.
"""

from __future__ import annotations

import json
from collections import deque
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from stillflow.core import errors
from stillflow.formats import protos, tensor_proto
from stillflow.ops.context import Context
from stillflow.ops.datasets.nodes import Dataset, Reading, Stream
from stillflow.ops.datasets.runs import Columns
from stillflow.ops.datasets.sources import Listed
from stillflow.ops.elements import RandomBits

_VERSION = 1


class _Encoder:
    """A JSON list is a tag and its fields. A JSON object is the state of a stream."""

    def __init__(self) -> None:
        self.strings: list[bytes] = []

    def _stored(self, data: bytes) -> int:
        self.strings.append(data)
        return len(self.strings) - 1

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if isinstance(value, Stream):
            return value.save(self)
        if isinstance(value, RandomBits):
            return self(value.save())
        if isinstance(value, bytes):
            return ["bytes", self._stored(value)]
        if isinstance(value, Columns):
            return ["columns", *map(self, value.arrays)]
        if isinstance(value, list | tuple | range | deque | set):
            return ["list", *map(self, value)]
        if isinstance(value, dict):
            return ["dict", *map(self, value.items())]
        if isinstance(value, Listed):
            return ["window", *map(self, value.elements)]
        if isinstance(value, BaseException):
            error = errors.from_os_error(value) if isinstance(value, OSError) else value
            if isinstance(error, errors.OpError):
                return ["error", type(error).__name__, error.message]
            return ["error", "InvalidArgumentError", str(error)]
        if not hasattr(value, "dtype"):
            raise errors.UnimplementedError.of(
                f"The iterator cannot be saved while it holds a {type(value).__name__} as an element. "
                "Make such datasets inside the function of flat_map or interleave."
            )
        if value.dtype == object:
            return ["objects", self(value.shape), *map(self, value.flat)]
        return ["tensor", self._stored(tensor_proto.array_to_proto(np.asarray(value)).SerializeToString())]


def _decoded(value: Any, strings: list[bytes], ctx: Context) -> Any:
    if type(value) is dict:
        return {name: _decoded(each, strings, ctx) for name, each in value.items()}
    if type(value) is not list:
        return value
    fields = [_decoded(each, strings, ctx) for each in value[1:]]
    match value[0]:
        case "list":
            return fields
        case "dict":
            return dict(fields)
        case "bytes":
            return strings[fields[0]]
        case "columns":
            return Columns(fields)
        case "window":
            return Listed(ctx, tuple(fields))
        case "tensor":
            return tensor_proto.proto_to_array(protos.TensorProto.FromString(strings[fields[0]]))
        case "objects":
            return np.fromiter(fields[1:], object).reshape(fields[0])
        case "error" if issubclass(kind := vars(errors)[fields[0]], errors.OpError):
            return kind.of(fields[1])
    raise ValueError(f"it has the unknown tag {value[0]!r:.40}")


def saved(dataset: Dataset, reading: Reading, stream: Stream) -> bytes:
    encode = _Encoder()
    state = {"version": _VERSION, "reading": encode(reading.save(dataset)), "stream": encode(stream)}
    header = json.dumps([list(map(len, encode.strings)), state], separators=(",", ":"))
    return b"".join([header.encode(), b"\n", *encode.strings])


def restored(dataset: Dataset, position: bytes) -> tuple[Reading, Stream]:
    from google.protobuf.message import DecodeError

    try:
        header, _, data = position.partition(b"\n")
        lengths, encoded = json.loads(header)
        strings = [data[first:past] for first, past in pairwise(accumulate(lengths, initial=0))]
        state = _decoded(encoded, strings, dataset.ctx)
        if state["version"] != _VERSION:
            raise ValueError("a later Stillflow wrote it")
        reading = Reading()
        reading.restore(state["reading"])
        stream = dataset.start(reading)
        stream.restore(state["stream"])
    except (ValueError, LookupError, TypeError, RecursionError, DecodeError) as error:
        cause = error if type(error) is ValueError else "it is damaged, or its stages differ"
        raise errors.invalid(
            f"The saved position does not fit the iterator's dataset: {cause}. Build the dataset as it was saved."
        ) from None
    return reading, stream
