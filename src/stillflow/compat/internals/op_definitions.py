"""The registry of op definitions, as protobufs."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any

from stillflow.core import registry
from stillflow.core.kinds import Message
from stillflow.formats import protos
from stillflow.formats.graph_proto import op_def_to_proto
from stillflow.ops import families


class _Definitions(MutableMapping[str, Any]):
    """Loads an op's family only when the op is asked for."""

    def __init__(self) -> None:
        self._made: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._made and (definition := registry.lookup(name)):
            self._made[name] = op_def_to_proto(definition)
        return self._made[name]

    def __setitem__(self, name: str, op_def: Any) -> None:
        self._made[name] = op_def

    def __delitem__(self, name: str) -> None:
        raise TypeError(f"The op type {name} cannot be unregistered.")

    def __iter__(self) -> Iterator[str]:
        families.load_all()
        return iter(sorted({*registry.DEFINITIONS, *self._made}))

    def __len__(self) -> int:
        return sum(1 for _ in self)


_definitions = _Definitions()


def get_registered_ops() -> MutableMapping[str, Any]:
    """The `OpDef` of each op type."""
    return _definitions


def serialized_op_list() -> bytes:
    """All of them, as an `OpList`."""
    return protos.OpList(op=_definitions.values()).SerializeToString()


class ApiDefMap:
    """Looks up definitions by name."""

    def get_op_def(self, op_name: str) -> Message:
        """An op type's `OpDef`."""
        if op_name not in _definitions:
            raise ValueError(f"There is no op type named {op_name}.")
        return _definitions[op_name]

    def op_names(self) -> list[str]:
        """Every op type."""
        return list(_definitions)
