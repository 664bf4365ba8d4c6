"""Columns as plain data, for the configs of Keras layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stillflow.api.feature_column import categorical, combinations, encodings, numeric, sequences
from stillflow.api.feature_column.interfaces import FeatureColumn
from stillflow.api.public import tf

Config = dict[str, Any]
_COLUMN_FIELDS = ("source_column", "categorical_column")


def config_of(column: Any) -> Config:
    """The fields of a built-in column."""

    def plain(field: str, value: Any) -> Any:
        if field in _COLUMN_FIELDS:
            return serialize_feature_column(value)
        if field == "keys":
            return tuple(serialize_feature_columns(value))
        if field in ("initializer", "normalizer_fn"):
            return tf.keras.utils.serialize_keras_object(value)
        return value.name if field == "dtype" else value

    return {field: plain(field, value) for field, value in column._asdict().items()}


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def fields_from(config: Config, fields: tuple[str, ...], custom_objects: Any, known: dict[str, Any] | None) -> Config:
    """The arguments of a built-in column's class."""
    if set(config) != set(fields):
        raise ValueError(f"This column's config must have the keys {sorted(fields)}, not {sorted(config)}.")

    def revived(field: str, value: Any) -> Any:
        if field in _COLUMN_FIELDS:
            return deserialize_feature_column(value, custom_objects, known)
        if field == "keys":
            return tuple(deserialize_feature_column(each, custom_objects, known) for each in value)
        if field == "initializer":
            return tf.keras.initializers.deserialize(value, custom_objects)
        if field == "normalizer_fn":
            return value and tf.keras.utils.deserialize_keras_object(value, {}, custom_objects, "normalizer_fn")
        return tf.as_dtype(value) if field == "dtype" else _hashable(value)

    return {field: revived(field, value) for field, value in config.items()}


def serialize_feature_column(fc: Any) -> Config | str:
    """A column's class and fields. The key of a feature stays as it is."""
    if not isinstance(fc, str | FeatureColumn):
        raise ValueError(f"Only a FeatureColumn can be serialized, not {fc!r}.")
    return fc if isinstance(fc, str) else {"class_name": type(fc).__name__, "config": fc._get_config()}  # type: ignore[attr-defined]


def deserialize_feature_column(
    config: Config | str, custom_objects: Mapping[str, Any] | None = None, columns_by_name: dict[str, Any] | None = None
) -> Any:
    """The column that a config describes. `columns_by_name` keeps those that are used twice one object."""
    if isinstance(config, str):
        return config
    if not isinstance(config, dict) or not {"class_name", "config"} <= config.keys():
        raise ValueError(f"A column's config must be a dict with a class_name and a config, not {config!r}.")
    classes = {**vars(numeric), **vars(categorical), **vars(combinations), **vars(encodings), **vars(sequences)}
    kind = (classes | tf.keras.utils.get_custom_objects() | dict(custom_objects or {})).get(config["class_name"])
    if not (isinstance(kind, type) and issubclass(kind, FeatureColumn)):
        raise ValueError(f"{config['class_name']!r} is no known class of feature columns; pass it in custom_objects.")
    known = {} if columns_by_name is None else columns_by_name
    column = kind._from_config(config["config"], custom_objects=custom_objects, columns_by_name=known)  # type: ignore[attr-defined]
    return known.setdefault(f"{kind.__name__}:{column.name}", column)


def serialize_feature_columns(feature_columns: Iterable[Any]) -> list[Config | str]:
    """A config for each column."""
    return [serialize_feature_column(column) for column in feature_columns]


def deserialize_feature_columns(
    configs: Iterable[Config], custom_objects: Mapping[str, Any] | None = None
) -> list[Any]:
    """A column for each config."""
    known: dict[str, Any] = {}
    return [deserialize_feature_column(config, custom_objects, known) for config in configs]
