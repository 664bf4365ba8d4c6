"""TensorFlow's protobuf messages and enums as attributes: `protos.GraphDef`, `protos.DT_FLOAT`.

They are built from schemas.txt on first use, in a descriptor pool of their own, so that TensorFlow and TensorBoard
can define the same names in the same process.
"""

from __future__ import annotations

import functools
import os
import re
import threading
from typing import Any

from stillflow.formats import damage

MODEL_KINDS = ("SavedModel", "MetaGraphDef", "GraphDef")
_FILE = "stillflow/schemas.proto"
_FIELD = re.compile(r"(\d+) (\w+) (?:\{(\w+):([\w.]+)\}|([\w.]+)(\[\])?(?:\|(\w+))?)")
_LOADING = threading.Lock()


def _declarations() -> list[list[str]]:
    with open(os.path.join(os.path.dirname(__file__), "schemas.txt"), encoding="utf-8") as file:
        lines = re.sub(r"\n +", " ", file.read()).splitlines()
    return [line.split(":", 1) for line in lines if line and not line.startswith("#")]


def _add_field(message: Any, number: int, name: str, kind: str, repeated: bool = False) -> Any:
    field = message.field.add(name=name, number=number)
    field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
    if kind[0].islower():
        field.type = field.Type.Value("TYPE_" + kind.upper())
    else:
        field.type_name = ".google.protobuf.Any" if kind == "Any" else ".tensorflow." + kind
    return field


def _add_fields(message: Any, path: str, text: str) -> None:
    groups: list[str] = []
    for number, name, key, value, kind, repeated, group in _FIELD.findall(text):
        if key:
            entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            _add_field(entry, 1, "key", key)
            _add_field(entry, 2, "value", value)
            kind = f"{path}.{entry.name}"
        field = _add_field(message, int(number), name, kind, bool(key or repeated))
        if group:
            if group not in groups:
                groups.append(group)
                message.oneof_decl.add(name=group)
            field.oneof_index = groups.index(group)


@functools.cache
def _build_pool() -> Any:
    from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool

    file = descriptor_pb2.FileDescriptorProto(
        name=_FILE, package="tensorflow", syntax="proto3", dependency=[any_pb2.DESCRIPTOR.name]
    )
    messages: dict[str, Any] = {}
    for head, body in _declarations():
        parent, _, name = head.removeprefix("enum ").rpartition(".")
        if head.startswith("enum "):
            enum = (messages[parent] if parent else file).enum_type.add(name=name)
            for value, number in re.findall(r"(\w+)=(-?\d+)", body):
                enum.value.add(name=value, number=int(number))
        else:
            messages[head] = (messages[parent].nested_type if parent else file.message_type).add(name=name)
            _add_fields(messages[head], head, body)
    private = descriptor_pool.DescriptorPool()
    private.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    private.AddSerializedFile(file.SerializeToString())
    return private


def pool() -> Any:
    with _LOADING:
        return _build_pool()


def _parse_model(message: Any, serialized: Any) -> int:
    """Programs parse model files themselves, and protobuf's own error does not say what is wrong."""
    from google.protobuf.message import DecodeError

    message.Clear()
    try:
        return message.MergeFromString(serialized)
    except DecodeError:
        head, kind = bytes(serialized[:128]), message.DESCRIPTOR.name
        is_text = re.fullmatch(rb"(\xef\xbb\xbf)?[\t\r\n -~]+", head)
        cause = "it is text, which google.protobuf.text_format parses" if is_text else None
        cause = damage.impostor(head) or cause or "it is cut short, corrupted, or another kind of model file"
        raise DecodeError(f"Error parsing message: this is not a binary {kind}; {cause}.") from None


def _message_class(descriptor: Any) -> Any:
    from google.protobuf import message_factory

    made = message_factory.GetMessageClass(descriptor)
    made.__module__ = __name__  # Lets pickle find it.
    fields = ", ".join(field.name for field in descriptor.fields) or "none"
    made.__doc__ = f"The protobuf message {descriptor.full_name}. Its fields: {fields}."
    if descriptor.name in MODEL_KINDS:
        made.ParseFromString = _parse_model
    for nested in descriptor.nested_types:
        setattr(made, nested.name, _message_class(nested))
    return made


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

    file = pool().FindFileByName(_FILE)
    if name in file.message_types_by_name:
        found = _message_class(file.message_types_by_name[name])
    elif name in file.enum_types_by_name:
        found = EnumTypeWrapper(file.enum_types_by_name[name])
    else:
        enums = [enum for enum in file.enum_types_by_name.values() if name in enum.values_by_name]
        if not enums:
            raise AttributeError(f"There is no protobuf message or enum named {name}.")
        found = enums[0].values_by_name[name].number
    globals()[name] = found
    return found


def is_message(value: Any, name: str) -> bool:
    """Whether `value` is the named message, of any pool. This does not load protobuf."""
    return getattr(getattr(value, "DESCRIPTOR", None), "name", None) == name and not isinstance(value, type)


def adopt(message: Any, kind: Any) -> Any:
    """`message` as an instance of `kind`, also when TensorFlow's or TensorBoard's own classes made it."""
    if isinstance(message, kind):
        return message
    if not is_message(message, kind.DESCRIPTOR.name):
        raise TypeError(f"Expected a {kind.DESCRIPTOR.name} message, not a {type(message).__name__}.")
    return kind.FromString(message.SerializeToString())
