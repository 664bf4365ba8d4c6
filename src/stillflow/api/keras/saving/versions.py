"""Rewrites the configs of Keras 2.0 and later as those of tf.keras 1.15."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from stillflow.api.keras.saving import keras_3
from stillflow.api.keras.serialization import Config

_MAX_DEPTH = 100
_RENAMED = {
    "Functional": "Model",
    "L1": "L1L2",
    "L2": "L1L2",
    "HeNormal": "he_normal",
    "HeUniform": "he_uniform",
    "LecunNormal": "lecun_normal",
    "LecunUniform": "lecun_uniform",
    "SyncBatchNormalization": "BatchNormalization",
}
# Arguments that 1.15 lacks, each with the value at which it changes nothing.
_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(("ragged", "keepdims", "multi_label", "use_ema", "optional", "rms_scaling"), False),
    **dict.fromkeys(("ignore_class", "label_weights", "num_labels", "weight_decay", "global_clipnorm")),
    "groups": 1,
    "score_mode": "dot",
}
_NEUTRAL_FOR: dict[str, dict[str, Any]] = {
    "Embedding": {"sparse": False},
    "Attention": {"dropout": 0},
    "AdditiveAttention": {"dropout": 0},
    "AUC": {"from_logits": False},
    "BinaryCrossentropy": {"axis": -1},
    "CategoricalCrossentropy": {"axis": -1},
}
# These say how or where a result was computed, and not what it is.
_WITHOUT_EFFECT = ("synchronized", "input_dtype", "jit_compile", "is_legacy_optimizer", "softmax_robust_masking")
_LEGACY_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum", "concat": "Concatenate"}
_CONSTANT = "_CONSTANT_VALUE"


def is_described(value: Any) -> bool:
    """Whether this is an object's class and config."""
    return isinstance(value, dict) and isinstance(value.get("class_name"), str) and "config" in value


def parts(value: Any) -> Iterator[Any]:
    """The value, and all that it holds, at any depth."""
    pending = [value]
    while pending:
        yield (value := pending.pop())
        if isinstance(value, dict | list | tuple):
            pending += reversed(value.values() if isinstance(value, dict) else value)


def _addresses(value: Any) -> list[list[Any]]:
    """The lists in it that stand for tensors: a layer's name, a call's number and an output's."""
    lists = (each for each in parts(value) if isinstance(each, list) and len(each) in (3, 4))
    return [each for each in lists if isinstance(each[0], str) and type(each[1]) is int]


def _renumber_calls(config: Config) -> None:
    """Versions differ on whether an inner model's calls count from 0 or from 1."""
    layers = [each for each in config["layers"] if is_described(each)]
    used = _addresses([[each.get("inbound_nodes") for each in layers], config.get("output_layers")])
    for layer in layers:
        if layer["class_name"] in ("Sequential", "Model") and (
            own := [each for each in used if each[0] == layer.get("name")]
        ):
            shift = _declares_input(layer) - min(1, *(each[1] for each in own))
            for address in own:
                address[1] += shift


def _declares_input(layer: Config) -> bool:
    while layer["class_name"] == "Sequential" and layer["config"].get("layers"):
        layer = layer["config"]["layers"][0]
    return layer["class_name"] == "Model" or layer["config"].get("batch_input_shape") is not None


def _with_constants_as_arguments(call: Any) -> Any:
    """An op's first argument may hold constants. Then it is passed by keyword, and any tensor stands in its place."""
    entries = _addresses(call)
    if all(each[0] != _CONSTANT for each in entries):
        return call
    options = next(each[3] for each in entries if len(each) == 4)

    def bare(value: Any) -> Any:
        if any(value is each for each in entries):
            return value[2] if value[0] == _CONSTANT else value[:3]
        return [bare(each) for each in value]

    return [*next(each for each in entries if each[0] != _CONSTANT)[:3], options | {"first_argument": bare(call)}]


def _dtype_of(dtype: Any) -> Any:
    """A policy of mixed precision keeps its weights in float32, in which everything is then computed."""
    name = dtype["config"].get("name") if is_described(dtype) else dtype
    return "float32" if isinstance(name, str) and name.startswith("mixed_") else None if name == "_infer" else name


def _built_in(kind: str, config: Config) -> tuple[str, Config]:
    neutral = _NEUTRAL | _NEUTRAL_FOR.get(kind, {})
    if kind == "GroupNormalization":
        del neutral["groups"]
    config = {
        key: value
        for key, value in config.items()
        if key not in _WITHOUT_EFFECT and (key not in neutral or value != neutral[key])
    }
    if kind == "Embedding" and str(config.get("dtype")).startswith("int"):
        config["dtype"] = "float32"  # Keras 2.0 recorded the type of the indices.
    if kind == "Merge" and config.get("mode_type", "raw") == "raw" and config.get("mode") in _LEGACY_MERGES:
        axis = {"axis": config.get("concat_axis", -1)} if config["mode"] == "concat" else {}
        return _LEGACY_MERGES[config["mode"]], {"name": config.get("name"), **axis}
    if kind == "Model" and isinstance(config.get("layers"), list):
        _renumber_calls(config)
    return kind, config


def _described(value: Config, custom: Mapping[str, Any]) -> Config:
    kind, config = value["class_name"], value["config"]
    # tf.keras 2 writes a registered class as PACKAGE>NAME.
    known = [name for name in (value.get("registered_name"), kind, kind.rpartition(">")[2]) if str(name) in custom]
    kind = known[0] if known else _RENAMED.get(kind, kind.removeprefix("Custom>"))
    if kind == "Sequential" and isinstance(config, list):
        config = {"layers": config}
    if isinstance(config, dict) and not kind.endswith("Policy"):
        if "dtype" in config:
            config["dtype"] = _dtype_of(config["dtype"])
        if not known:
            kind, config = _built_in(kind, config)
    if isinstance(value.get("inbound_nodes"), list):
        value["inbound_nodes"] = list(map(_with_constants_as_arguments, value["inbound_nodes"]))
    return value | {"class_name": kind, "config": config}


def _rewritten(value: Any, rewrite: Callable[[Config], Any], depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError(f"The model's config is nested more than {_MAX_DEPTH} levels deep.")
    if type(value) in (list, tuple):
        return type(value)(_rewritten(each, rewrite, depth + 1) for each in value)
    if not isinstance(value, dict):
        return value
    if value.keys() == {"type", "value"} and value["type"] == "ndarray":
        return value["value"]
    value = {key: _rewritten(each, rewrite, depth + 1) for key, each in value.items()}
    return rewrite(value) if is_described(value) else value


def as_of_1_15(config: Any, custom: Mapping[str, Any]) -> Any:
    """A rewritten copy of a config. The classes in `custom` keep the arguments that they were saved with."""
    if any(map(keras_3.is_of_keras_3, filter(is_described, parts(config)))):
        config = _rewritten(config, lambda each: keras_3.as_of_keras_2(each, custom))
    return _rewritten(config, lambda each: _described(each, custom))
