"""How layers, initializers and their kin become plain data and come back, and where a program's own are looked up."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from stillflow.core.kinds import Identifier
from stillflow.core.suggestions import near_names

Config = dict[str, Any]

_custom_objects: dict[str, Any] = {}


def get_custom_objects() -> dict[str, Any]:
    """The program's own classes and functions by name. Whatever is added here is found by every later load."""
    return _custom_objects


class CustomObjectScope:
    """Inside the `with` block, the names in these dictionaries are known to every load."""

    def __init__(self, *args: Mapping[str, Any]) -> None:
        self.custom_objects = args

    def __enter__(self) -> CustomObjectScope:
        self._outer = dict(_custom_objects)
        _custom_objects.update(pair for objects in self.custom_objects for pair in objects.items())
        return self

    def __exit__(self, *exception: object) -> None:
        _custom_objects.clear()
        _custom_objects.update(self._outer)


def custom_object_scope(*args: Mapping[str, Any]) -> CustomObjectScope:
    """A `CustomObjectScope` for these dictionaries."""
    return CustomObjectScope(*args)


def serialize_keras_class_and_config(cls_name: str, cls_config: Config) -> Config:
    """The plain form of an object with this class and config."""
    return {"class_name": cls_name, "config": cls_config}


def serialize_keras_object(instance: Any) -> Config | str | None:
    """An object's class and config, or a function's name."""
    if instance is None:
        return None
    if hasattr(instance, "get_config") and not isinstance(instance, type):
        return serialize_keras_class_and_config(type(instance).__name__, instance.get_config())
    if not hasattr(instance, "__name__"):
        raise ValueError(f"Cannot serialize {instance!r}: give its class a get_config method.")
    return instance.__name__


def _look_up(name: Any, built_in: Mapping[str, Any] | None, custom: Mapping[str, Any] | None, kind: str) -> Any:
    tables = [table for table in (custom, _custom_objects, built_in) if table is not None]
    if not isinstance(name, str):
        raise ValueError(f"The class_name of a serialized {kind} is a string, not {name!r}.")
    for table in tables:
        if (found := table.get(name)) is not None:
            return found
    hint = "".join(f" Did you mean {each}?" for each in near_names(name, (key for each in tables for key in each), 1))
    shown = name if name.isprintable() else repr(name)
    raise ValueError(f"Unknown {kind}: {shown}.{hint} If it is your own, pass custom_objects={{{name!r}: ...}}.")


def class_and_config_for_serialized_keras_object(
    config: Any,
    module_objects: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    printable_module_name: str = "object",
) -> tuple[Any, Any]:
    """The class that a serialized object names, and its config."""
    if not isinstance(config, Mapping) or not {"class_name", "config"} <= config.keys():
        raise ValueError(f"A serialized {printable_module_name} has a class_name and a config, unlike {config!r:.300}.")
    return _look_up(config["class_name"], module_objects, custom_objects, printable_module_name), config["config"]


def deserialize_keras_object(
    identifier: Identifier | None,
    module_objects: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    printable_module_name: str = "object",
) -> Any:
    """Undoes `serialize_keras_object`. A bare name gives the function, or an instance of the class."""
    if identifier is None:
        return None
    if isinstance(identifier, str):
        found = _look_up(identifier, module_objects, custom_objects, printable_module_name)
        return found() if isinstance(found, type) else found
    kind, config = class_and_config_for_serialized_keras_object(
        identifier, module_objects, custom_objects, printable_module_name
    )
    with CustomObjectScope(custom_objects or {}):
        if not hasattr(kind, "from_config"):
            return kind(**config)
        if "custom_objects" in inspect.signature(kind.from_config).parameters:
            return kind.from_config(config, custom_objects=dict(_custom_objects))
        return kind.from_config(config)


def resolve(identifier: Any, built_in: Mapping[str, Any], kind: str) -> Any:
    """What a layer's argument stands for. The name of a function among `built_in` stands for its default result."""
    if identifier is None or callable(identifier):
        return identifier
    if not isinstance(identifier, str | dict):
        raise ValueError(f"The {kind} must be a callable, a name, a config or None, not {identifier!r}.")
    found = deserialize_keras_object(identifier, built_in, None, kind)
    return built_in[identifier]() if isinstance(identifier, str) and found is built_in.get(identifier) else found
