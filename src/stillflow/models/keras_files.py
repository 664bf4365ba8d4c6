"""Turns a Keras file into a graph for inference and its variables' values, without running any code that it holds."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.layers import registry
from stillflow.api.keras.saving import building, config_text, model_files, versions, weight_files
from stillflow.api.keras.saving.building import CustomObjects
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.api.saving import signatures
from stillflow.core.origin import printable
from stillflow.formats import hdf5
from stillflow.formats.message_files import ModelFileError
from stillflow.models.confinement import Confinement

_LAMBDA_SETTINGS = ("name", "trainable", "dtype", "batch_input_shape", "arguments")
_MOST_NAMED = 8


class Opened(NamedTuple):
    """Without a graph, `lack` says why, and the weights go by their names in the file."""

    meta_graph: Any
    weights: dict[str, np.ndarray]
    lack: str | None = None


def _layers_in(config: Config) -> Iterator[Config]:
    yield config
    for each in filter(versions.is_described, versions.parts(config)):
        if isinstance(settings := each["config"], dict):
            held = [settings.get(key) for key in ("layer", "backward_layer", "cell")]
            held += [
                inner for key in ("layers", "cells") if isinstance(settings.get(key), list) for inner in settings[key]
            ]
            yield from filter(versions.is_described, held)


def _missing_code(config: Config, custom: dict[str, Any]) -> dict[str, str]:
    """What the user has yet to supply, by its key. Each Lambda that is supplied loses all its stored code."""
    missing = {}
    for each in filter(versions.is_described, list(versions.parts(config))):
        if each["class_name"] == "Lambda" and "Lambda" not in custom:
            settings = each["config"] if isinstance(each["config"], dict) else {}
            if (name := str(settings.get("name"))) in custom:
                each.update(
                    class_name=f"Lambda {name}", config={k: settings[k] for k in _LAMBDA_SETTINGS if k in settings}
                )
                custom[each["class_name"]] = partial(tf.keras.layers.Lambda, custom[name])
            else:
                missing[name] = f"the Lambda layer {name!r}"
    for kind in (each["class_name"] for each in _layers_in(config)):
        if kind not in custom and kind not in registry.BUILT_IN:
            missing[kind] = f"the custom layer {kind!r}"
    return missing


def _how_to_supply(path: str, missing: Mapping[str, str]) -> str:
    rest = f" and {len(missing) - _MOST_NAMED} more" * (len(missing) > _MOST_NAMED)
    example = ", ".join(f"{key!r}: ..." for key in list(missing)[:_MOST_NAMED])
    return printable(
        f"{path} needs Python code for {', '.join(list(missing.values())[:_MOST_NAMED])}{rest}, and no code is run "
        f"from a model file. Supply each Lambda's function or layer's class with custom_objects={{{example}}}: as an "
        "argument of stillflow.load, or in a Python file that you name with --custom-objects."
    )


def _refuse_named_files(config: Config) -> None:
    """Feature columns would open these while the graph is built, before its ops can be checked."""
    for each in versions.parts(config):
        if isinstance(each, dict):
            counted = each.get("vocabulary_file") if not each.get("vocabulary_size") else None
            if named := counted or each.get("ckpt_to_load_from"):
                raise ValueError(f"a layer would read the file {named!r}")


@contextlib.contextmanager
def _building(path: str) -> Iterator[None]:
    """A new graph for inference. Whatever a layer evaluates in it is confined as the model's runs are."""
    with tf.Graph().as_default(), tf.Session() as session:
        session.resources.screen = Confinement(os.path.dirname(path)).screen
        K.set_learning_phase(0)
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
            raise ValueError(printable(f"Cannot build the model in {path}: {error}")) from error


def _stored_weights(file: Any) -> dict[str, np.ndarray]:
    weights = {}
    for layer, arrays in hdf5.read_layers(file) if file else ():
        for name, values in arrays:
            key = name.removesuffix(":0")
            weights[key if key.startswith(layer + "/") else f"{layer}/{key}"] = values
    return weights


def _opened(path: str, stored: Any, weights_file: Any, custom_objects: CustomObjects) -> Opened:
    if not versions.is_described(stored):
        raise ModelFileError(f"{path} does not describe a Keras model: it has no class_name and config.")
    with _building(path):
        config, custom = building.prepared(stored, custom_objects)
        if missing := _missing_code(config, custom):
            return Opened(None, _stored_weights(weights_file), _how_to_supply(path, missing))
        _refuse_named_files(config)
        model = registry.deserialize(config, custom)
        if not model.inputs and getattr(model, "_build_input_shape", None):
            model._set_inputs(tf.placeholder(K.floatx(), [None, *model._build_input_shape[1:]], "input_1"))
        if not model.inputs:
            raise ValueError("it does not record its input's shape. Build it in code, and call load_weights.")
        pairs = weight_files.matched_to_config(weights_file, model) if weights_file else []
        meta_graph = tf.train.export_meta_graph(collection_list=tf.GraphKeys._VARIABLE_COLLECTIONS)
        ends = dict(zip(model.input_names, model.inputs)), dict(zip(model.output_names, model.outputs))
        meta_graph.signature_def[signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY].CopyFrom(
            signatures.predict_signature_def(*ends)
        )
    weights = {each.op.name: values.astype(each.dtype.as_numpy_dtype, copy=False) for each, values in pairs}
    return Opened(meta_graph, weights)


def open_hdf5(path: str, weights_path: str | None, custom_objects: CustomObjects) -> Opened:
    """A whole model, whose weights may be taken from another file, or a file of weights alone."""
    with hdf5.reading(path) as file:
        if (stored := model_files.stored_config(file)) is None:
            advice = " Or open the model's JSON file, and name this one with --checkpoint (checkpoint= in Python)."
            return Opened(None, _stored_weights(file), printable(model_files.weights_alone(path)) + advice)
        with hdf5.reading(weights_path) if weights_path else contextlib.nullcontext(file) as weights_file:
            return _opened(path, stored, weights_file, custom_objects)


def open_json(path: str, weights_path: str | None, custom_objects: CustomObjects) -> Opened:
    """What `to_json` gave, with the weights of an HDF5 file if there is one."""
    with open(path, "rb") as file:
        try:
            stored = config_text.from_json(file.read())
        except ValueError as error:
            raise ModelFileError(f"Cannot read the JSON file {path}: {error}.") from None
    with hdf5.reading(weights_path) if weights_path else contextlib.nullcontext() as weights_file:
        return _opened(path, stored, weights_file, custom_objects)
