"""Reads and writes files that hold one protobuf message, binary or text."""

from __future__ import annotations

import codecs
import os
import re
from typing import Any

from stillflow.formats import damage, protos, staging
from stillflow.formats.tensor_proto import MAX_MESSAGE_BYTES

_CONTROL_CHARACTERS = re.compile(rb"[\0-\x08\x0e-\x1f]")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Libraries put a namespace before their types, as in Addons>Gelu, and a function's name is a type too.
_OP_TYPE = re.compile(r"[\w.][\w.>/-]*")
_HEAD_BYTES = 1 << 16
_MAX_CAUSE = 200


class ModelFileError(OSError):
    """A file is not the model file it should be. The message names it and gives the cause."""


def decode_text(content: bytes) -> str:
    try:
        return content.decode("utf-16" if content.startswith(_WIDE_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not UTF-8 text") from None


def parse_text(text: str, message: Any) -> None:
    from google.protobuf import text_format

    try:
        text_format.Merge(text, message, descriptor_pool=protos.pool())
    except text_format.ParseError as error:
        # The parser quotes the whole line, which may be megabytes of weights.
        cause = re.sub(r"^[\d:]+ : ('.*': )?", "", str(error), flags=re.S)[:_MAX_CAUSE].rstrip(".")
        raise ValueError(f"line {error.GetLine()} is cut short or wrong ({cause!a})") from None
    except RecursionError:
        raise ValueError("its messages are nested too deeply") from None


def _graphs_in(message: Any) -> list[Any]:
    if protos.is_message(message, "SavedModel"):
        return [meta_graph.graph_def for meta_graph in message.meta_graphs]
    if protos.is_message(message, "MetaGraphDef"):
        return [message.graph_def] if message.HasField("graph_def") else []
    return [message] if message.node or message.HasField("versions") else []


def _is_text(content: bytes) -> bool:
    # A binary graph has control characters in the tags of its first node.
    return content.startswith(_WIDE_MARKS) or not _CONTROL_CHARACTERS.search(content, 0, _HEAD_BYTES)


def holds_text(path: str) -> bool:
    with staging.open_current(*staging.split_suffix(path)) as file:
        return _is_text(file.read(_HEAD_BYTES))


def _parse(content: bytes, kind: str) -> Any:
    from google.protobuf.message import DecodeError

    message = getattr(protos, kind)()
    if _is_text(content):
        parse_text(decode_text(content), message)
    else:
        try:
            message.ParseFromString(content)
        except DecodeError:
            raise ValueError(f"it is cut short, corrupted, or not a {kind}") from None
    if kind in protos.MODEL_KINDS:
        # Other bytes often parse too, as unknown fields or as the wrong ones.
        graphs = _graphs_in(message)
        if not graphs or not all(node.name and _OP_TYPE.fullmatch(node.op) for graph in graphs for node in graph.node):
            raise ValueError(f"it holds no graph, so it is cut short or not a {kind}")
    return message


def _read(path: str) -> bytes:
    with staging.open_current(*staging.split_suffix(path)) as file:
        if os.fstat(file.fileno()).st_size > MAX_MESSAGE_BYTES:
            raise ValueError("it is over protobuf's limit of 2 GB")
        return file.read()


def _parse_any(content: bytes, likely: str) -> Any:
    """The graph file of whichever kind parses. If none does, the failure is that of the likely kind."""
    failures = []
    for kind in dict.fromkeys((likely, *protos.MODEL_KINDS)):
        try:
            return _parse(content, kind)
        except ValueError as error:
            failures.append(error)
    raise failures[0]


def read_message(path: str, kind: str, *, or_other_graph: bool = False) -> Any:
    """The message of the named kind in a file, binary or text."""
    try:
        message = _parse_any(_read(path), kind)
        if not (or_other_graph or protos.is_message(message, kind)):
            raise ValueError(f"it is a {message.DESCRIPTOR.name}")
    except ValueError as error:
        raise ModelFileError(damage.describe(path, "model file" if or_other_graph else kind, error)) from None
    return message


def write_message(path: str, message: Any, as_text: bool) -> None:
    """Replaces the file whole or not at all."""
    from google.protobuf import text_format

    if as_text:
        content = text_format.MessageToString(message, as_utf8=False).encode()
    else:
        content = message.SerializeToString(deterministic=True)
    staging.write_file(path, content)
