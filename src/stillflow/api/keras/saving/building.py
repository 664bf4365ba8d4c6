"""Builds a model from a stored config."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from stillflow.api.keras.later import table, variants
from stillflow.api.keras.layers import registry
from stillflow.api.keras.saving import config_text, versions
from stillflow.api.keras.serialization import Config, get_custom_objects

CustomObjects = Mapping[str, Any] | None

_WITHOUT_LATER_OBJECTS = re.compile(r"2\.[0-2]\..*|2\.3\.\d")


def _later_objects(config: Any) -> dict[str, Any]:
    """Those that the config uses. In an older Keras's config, such a name is the program's own, and may mean more."""
    names = set()
    for each in filter(versions.is_described, versions.parts(config)):
        settings = each["config"].items() if isinstance(each["config"], dict) else ()
        names |= {each["class_name"], *(str(value) for key, value in settings if str(key).endswith("activation"))}
    if isinstance(config, dict) and _WITHOUT_LATER_OBJECTS.fullmatch(str(config.get("keras_version"))):
        names &= {"relu6"}  # Its MobileNet used this one.
    return {name: table.BY_NAME[name] for name in names & table.BY_NAME.keys()}


def prepared(config: Any, custom_objects: CustomObjects) -> tuple[Config, dict[str, Any]]:
    """The config as 1.15 would have written it, and the objects that it needs beside the built-in ones."""
    if isinstance(config, list):
        raise TypeError("A model's config is a dictionary. For a list of layers, use Sequential.from_config.")
    custom = get_custom_objects() | dict(custom_objects or {})
    config = versions.as_of_1_15(config, custom)
    for each in filter(versions.is_described, versions.parts(config)):
        if isinstance(each["config"], dict) and each["class_name"] not in custom:
            variants.choose_variant(each, custom)
    return config, _later_objects(config) | custom


def model_from_config(config: Config, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from the class and config that Keras 2 or tf.keras recorded."""
    config, custom = prepared(config, custom_objects)
    model = registry.deserialize(config, custom)
    if any(table.BY_NAME.get(name) is each for name, each in custom.items()):
        for layer in (model, *model.submodules):
            vars(layer)["_needs_later_keras"] = True
    return model


def model_from_json(json_string: str | bytes, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from what `to_json` gave."""
    return model_from_config(config_text.from_json(json_string), custom_objects)


def model_from_yaml(yaml_string: Any, custom_objects: CustomObjects = None) -> Any:
    """A model with new weights, from what `to_yaml` gave."""
    return model_from_config(config_text.from_yaml(yaml_string), custom_objects)
