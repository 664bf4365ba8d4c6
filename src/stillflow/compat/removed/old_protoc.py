"""`_pb2` files that protobuf no longer loads, or that import TensorFlow's: their messages are built anew."""

from __future__ import annotations

import ast
from typing import Any

from stillflow.formats import protos


def _serialized(tree: ast.Module) -> bytes | None:
    """The file's description of itself. The oldest protoc wrote it as Latin-1 text in a call, `_b('...')`."""
    for statement in tree.body:
        call = getattr(statement, "value", None)
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in ("FileDescriptor", "AddSerializedFile"):
            for value in [*call.args, *(each.value for each in call.keywords if each.arg == "serialized_pb")]:
                text = ast.literal_eval(value.args[0] if isinstance(value, ast.Call) else value)
                return text.encode("latin-1") if isinstance(text, str) else text
    return None


def rebuilt(tree: ast.Module) -> ast.Module:
    """A module with the same imports, which defines the same messages."""
    serialized = _serialized(tree)
    if serialized is None:
        return tree
    kept = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    ending = ast.parse(f"from {__name__} import define as _define; _define({serialized!r}, globals())")
    return ast.Module([*kept, *ending.body], [])


def _is_tensorflow(file_name: str) -> bool:
    return file_name.startswith("tensorflow/core/")


def _has(pool: Any, file_name: str) -> bool:
    try:
        return bool(pool.FindFileByName(file_name))
    except KeyError:
        return False


def _add_beside_tensorflow(file: Any) -> Any:
    """Adds a file to the pool of Stillflow's own messages, in which one file stands for all of TensorFlow's."""
    from google.protobuf import descriptor_pool

    pool, own = protos.pool(), protos.GraphDef.DESCRIPTOR.file.name
    needed = [own, *(name for name in file.dependency if not _is_tensorflow(name))]
    for name in needed:
        if not _has(pool, name):
            _add_beside_tensorflow(file.FromString(descriptor_pool.Default().FindFileByName(name).serialized_pb))
    del file.dependency[:], file.public_dependency[:]
    file.dependency.extend(needed)
    return pool.AddSerializedFile(file.SerializeToString())


def define(serialized: bytes, names: dict[str, Any]) -> None:
    """Puts a file's messages and enums in `names`, the globals of its module."""
    from google.protobuf import descriptor_pb2, descriptor_pool
    from google.protobuf.internal import builder

    file, pool = descriptor_pb2.FileDescriptorProto.FromString(serialized), descriptor_pool.Default()
    if all(_has(pool, name) and not _is_tensorflow(name) for name in file.dependency):
        descriptor = pool.AddSerializedFile(serialized)
    else:
        descriptor = _add_beside_tensorflow(file)
    names["DESCRIPTOR"] = descriptor
    builder.BuildMessageAndEnumDescriptors(descriptor, names)
    builder.BuildTopDescriptorsAndMessages(descriptor, names["__name__"], names)
