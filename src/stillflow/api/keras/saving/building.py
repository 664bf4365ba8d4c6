"""Builds a model from a stored config."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras.later import table, variants
from stillflow.api.keras.layers import registry
from stillflow.api.keras.saving import config_text, versions
from stillflow.api.keras.serialization import Config, get_custom_objects

CustomObjects = Mapping[str, Any] | None


def prepared(config: Any, custom_objects: CustomObjects) -> tuple[Config, dict[str, Any]]:
    """The config as 1.15 would have written it, and the objects that it needs beside the built-in ones."""
    if isinstance(config, list):
        raise TypeError("A model's config is a dictionary. For a list of layers, use Sequential.from_config.")
    custom = get_custom_objects() | dict(custom_objects or {})
    config = versions.as_of_1_15(config, custom)
    for each in filter(versions.is_described, versions.parts(config)):
        if isinstance(each["config"], dict) and each["class_name"] not in custom:
            variants.choose_variant(each, custom)
    return config, table.BY_NAME | custom


def model_from_config(config: Config, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from the class and config that Keras 2 or tf.keras recorded."""
    return registry.deserialize(*prepared(config, custom_objects))


def model_from_json(json_string: str | bytes, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from what `to_json` gave."""
    return model_from_config(config_text.from_json(json_string), custom_objects)


def model_from_yaml(yaml_string: Any, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from what `to_yaml` gave."""
    return model_from_config(config_text.from_yaml(yaml_string), custom_objects)
