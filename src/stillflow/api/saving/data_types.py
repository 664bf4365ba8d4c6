"""`types_pb2.DataType`, which lists 1.15's types. The schema also has later ones, so that their files can be read."""

from __future__ import annotations

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from stillflow.core import dtypes
from stillflow.formats import protos


class _KnownTypes(EnumTypeWrapper):
    def items(self) -> list[tuple[str, int]]:
        return [(name, number) for name, number in super().items() if number % 100 <= int(dtypes.uint64)]

    def keys(self) -> list[str]:
        return [name for name, _ in self.items()]

    def values(self) -> list[int]:
        return [number for _, number in self.items()]


DataType = _KnownTypes(protos.DataType.DESCRIPTOR)
