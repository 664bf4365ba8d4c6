"""How a model was compiled, and its optimizer's weights."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.keras.saving import versions
from stillflow.api.keras.saving.building import CustomObjects
from stillflow.api.keras.saving.weight_layouts import stored_order
from stillflow.api.keras.serialization import Config, custom_object_scope, get_custom_objects
from stillflow.api.public import tf
from stillflow.formats import hdf5


def training_config(model: Any) -> Config | None:
    """The arguments of `compile`, or None if there is no Keras optimizer to describe."""
    optimizer = model.optimizer
    if not optimizer:
        return None
    if isinstance(optimizer, tf.python.keras.optimizers.TFOptimizer):
        tf.logging.warning(
            "An optimizer of tf.train has no config, so it is not saved, and the loaded model must be compiled again. "
            "To keep its state, use one of tf.keras.optimizers."
        )
        return None
    return {
        "loss": model.loss,
        "metrics": model._compile_metrics,
        "weighted_metrics": model._compile_weighted_metrics,
        "sample_weight_mode": model.sample_weight_mode,
        "loss_weights": model.loss_weights,
        "optimizer_config": {"class_name": type(optimizer).__name__, "config": optimizer.get_config()},
    }


def _revived(value: Any, custom: dict[str, Any], revive: Callable[[Config], Any]) -> Any:
    """Losses or metrics, which may be nested by output."""
    if versions.is_described(value):
        return revive(value)
    if isinstance(value, dict):
        return {key: _revived(each, custom, revive) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_revived(each, custom, revive) for each in value]
    return custom.get(value, value)


def compile_arguments(stored: Config, custom_objects: CustomObjects = None) -> dict[str, Any]:
    """Undoes `training_config`, for any version of Keras 2."""
    custom = get_custom_objects() | dict(custom_objects or {})
    config = versions.as_of_1_15(stored, custom)

    def revive(family: Any) -> Callable[[Config], Any]:
        def one(described: Config) -> Any:
            kind, settings = described["class_name"], dict(described["config"])
            # tf.keras 2 wraps a plain function in a class, and names the function even in a class of its own.
            function = None if kind in custom else settings.pop("fn", None)
            if kind in ("MeanMetricWrapper", "LossFunctionWrapper") and function:
                name = settings.get("name")
                return custom.get(function, name if name in ("acc", "accuracy", "mae", "mse", "mape") else function)
            return family.deserialize({"class_name": kind, "config": settings})

        return one

    optimizer = config["optimizer_config"]
    if optimizer["class_name"] not in custom:
        unused = ("ema_momentum", "ema_overwrite_frequency")
        optimizer["config"] = {k: v for k, v in optimizer["config"].items() if v is not None and k not in unused}
    with custom_object_scope(custom):
        return {
            "optimizer": tf.keras.optimizers.deserialize(optimizer),
            "loss": _revived(config["loss"], custom, revive(tf.keras.losses)),
            **{k: _revived(config.get(k), custom, revive(tf.keras.metrics)) for k in ("metrics", "weighted_metrics")},
            **{key: config.get(key) for key in ("loss_weights", "sample_weight_mode")},
        }


def _slot_of(name: str) -> str:
    """tf.keras 2.11 names a weight OPTIMIZER/SLOT/VARIABLE, and Keras 3 OPTIMIZER/VARIABLE_SLOT."""
    return name.split("/")[1] if name.count("/") > 1 else name.rpartition("_")[2]


def _slot_by_slot(stored: hdf5.Named) -> hdf5.Named:
    """Later optimizers keep their weights variable by variable, and the learning rate among them."""
    stored = [each for each in stored if not each[0].endswith("/learning_rate")]
    slots = list(dict.fromkeys(_slot_of(name) for name, _ in stored))
    return sorted(stored, key=lambda each: slots.index(_slot_of(each[0])))


def _in_model_order(model: Any, file: Any, stored: hdf5.Named) -> hdf5.Named:
    """Up to 2.0.5, Keras gave its optimizers the weights in the order of their names."""
    group, names = hdf5.weights_group(file), dict[Any, str]()
    for layer in model.layers:
        if layer.name in group:
            names |= dict(zip(stored_order(layer), hdf5.read_names(group[layer.name], "weight_names")))
    ranks = np.argsort(np.argsort([names.get(each, "") for each in model.trainable_weights], kind="stable"))
    first = sum(values.ndim == 0 for _, values in stored)
    starts = range(first, len(stored) - len(ranks) + 1, len(ranks) or 1)
    return stored[:first] + [stored[start + rank] for start in starts for rank in ranks]


def restore_optimizer(model: Any, config: Config, file: Any) -> None:
    """Gives a compiled model's optimizer its saved weights, or warns that it starts afresh."""
    if not model.inputs:
        tf.logging.warning("The model does not know its input's shape, so its optimizer starts afresh.")
        return
    stored = hdf5.read_arrays(file, "optimizer_weights")
    if "use_ema" in config["optimizer_config"]["config"]:
        stored = _slot_by_slot(stored)
    if re.fullmatch(r"2\.0\.[0-5]", hdf5.read_text(file, "keras_version") or ""):
        stored = _in_model_order(model, file, stored)
    model._make_train_function()
    try:
        model.optimizer.set_weights([np.asarray(values) for _, values in stored])
    except ValueError as error:
        tf.logging.warning("The optimizer starts afresh, since its saved state does not fit: %.300s", error)
