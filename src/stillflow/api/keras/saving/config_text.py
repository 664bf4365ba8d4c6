"""Configs as JSON and YAML. Parsing either gives plain data and runs nothing."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.core.dtypes import DType
from stillflow.core.shapes import Dimension, TensorShape


def get_json_type(obj: Any) -> Any:
    """What stands in JSON for a value that it has no form for."""
    if hasattr(obj, "get_config"):
        return {"class_name": type(obj).__name__, "config": obj.get_config()}
    if isinstance(obj, np.ndarray | np.generic):
        return obj.tolist()
    if isinstance(obj, Dimension):
        return obj.value
    if isinstance(obj, TensorShape):
        return obj.as_list()
    if isinstance(obj, DType):
        return obj.name
    if callable(obj):
        return getattr(obj, "__name__", type(obj).__name__)
    if isinstance(obj, Mapping):
        return dict(obj)
    if isinstance(obj, Sequence) and not isinstance(obj, bytes):
        return list(obj)
    raise TypeError(f"A config cannot hold {obj!r}; have get_config give numbers, strings, lists and dictionaries.")


def to_json(config: Any, **options: Any) -> str:
    """A config as JSON text."""
    return json.dumps(config, default=get_json_type, **options)


def _decoded(value: dict[str, Any]) -> Any:
    """tf.keras 2 marks the values that JSON has no form for."""
    kind = value.get("class_name")
    if kind in ("__tuple__", "TensorShape") and isinstance(value.get("items"), list):
        return tuple(value["items"])
    if kind == "__tuple__" and isinstance(value.get("config"), dict):
        return tuple(value["config"].get("value", ()))
    return value


def from_json(text: str | bytes) -> Any:
    """The config in JSON text, which may begin with a byte order mark."""
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, object_hook=_decoded)
    except RecursionError:
        raise ValueError("The model's config is nested too deeply.") from None


def to_yaml(config: Any, **options: Any) -> str:
    """A config as YAML text, with none of Python's own tags."""
    import yaml

    return yaml.dump(json.loads(to_json(config)), **options)


def from_yaml(text: Any) -> Any:
    """The config in YAML text. Of Python's tags, only those for plain data are taken."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def python_value(loader: Loader, tag: str, node: Any) -> Any:
        if tag == "tuple":
            return tuple(loader.construct_sequence(node, deep=True))
        if tag in ("unicode", "str"):
            return loader.construct_scalar(node)
        if tag.startswith("object/") and tag.endswith("ListWrapper"):
            parts = loader.construct_mapping(node, deep=True) if node.id == "mapping" else {}
            return parts.get("listitems") or (parts.get("args") or loader.construct_sequence(node, deep=True))[0]
        raise ValueError(f"The YAML config asks Python to build {tag!r}, which could run code. Save it with to_json.")

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", python_value)
    return yaml.load(text, Loader)
