"""Whole models in files: layers, weights and the state of training."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.saving import building, config_text, training_state, weight_files
from stillflow.api.keras.saving.building import CustomObjects
from stillflow.api.keras.serialization import Config, custom_object_scope
from stillflow.api.public import tf
from stillflow.core.origin import printable
from stillflow.formats import hdf5, paths
from stillflow.formats.message_files import ModelFileError

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def save_model_to_hdf5(model: Model, filepath: Any, overwrite: bool = True, include_optimizer: bool = True) -> None:
    """Writes a model to a path, which it replaces whole or not at all, or into an open HDF5 group."""
    described = model._updated_config()
    origin = {key: described.pop(key) for key in ("keras_version", "backend")}
    configs = {
        "model_config": described,
        "training_config": training_state.training_config(model) if include_optimizer else None,
    }
    texts = {key: config_text.to_json(config) for key, config in configs.items() if config}
    if not weight_files.may_write(filepath, overwrite):
        return
    with hdf5.writing(filepath) as file:
        for key, text in (origin | texts).items():
            # As bytes, since 1.15 decodes what it reads.
            file.attrs[key] = text.encode()
        weight_files.save_weights_to_hdf5_group(file.create_group("model_weights"), model.layers)
        if "training_config" in texts and model.optimizer.weights:
            hdf5.write_arrays(file, "optimizer_weights", weight_files.named_values(model.optimizer.weights))


def stored_config(file: Any, key: str = "model_config") -> Config | None:
    """The "model_config" or the "training_config" of an open file, if it has one."""
    path, version = file.file.filename, hdf5.read_text(file, "keras_version") or ""
    if (text := hdf5.read_text(file, key)) is None:
        return None
    if version.startswith(("0.", "1.")):
        raise ValueError(
            printable(f"{path} was saved by Keras {version}, and only the layers of Keras 2 and later can be read. ")
            + "Build the model in code, and call load_weights on this file."
        )
    try:
        config = config_text.from_json(text)
    except ValueError as error:
        raise ModelFileError(f"Cannot read the Keras file {path}: its {key} is corrupted ({error}).") from None
    return config | {"keras_version": version} if isinstance(config, dict) else config


def weights_alone(path: str) -> str:
    """What to say of a file without a model's config."""
    return (
        f"{path} holds weights alone, and no model. Build the model in code or with model_from_json, call its "
        "load_weights on this file, and then its save for a file with both."
    )


def load_model_from_hdf5(filepath: Any, custom_objects: CustomObjects = None, compile: bool = True) -> Model:
    """Reads a model from a path or an open HDF5 group."""
    with hdf5.reading(filepath) as file:
        if (config := stored_config(file)) is None:
            hdf5.weights_group(file)
            raise ValueError(weights_alone(file.file.filename))
        model = building.model_from_config(config, custom_objects)
        K.batch_set_value(weight_files.matched_to_config(file, model))
        if compile and (training := stored_config(file, "training_config")):
            with custom_object_scope(custom_objects or {}):
                model.compile(**training_state.compile_arguments(training, custom_objects))
            if "optimizer_weights" in file:
                training_state.restore_optimizer(model, training, file)
        elif compile:
            tf.logging.warning("The model was saved without its optimizer; compile it before you train it.")
    return model


def save_model(
    model: Any,
    filepath: Any,
    overwrite: bool = True,
    include_optimizer: bool = True,
    save_format: str | None = None,
    signatures: Any = None,
) -> None:
    """Writes the layers, the weights and the optimizer's state: as HDF5, or with "tf" as a SavedModel."""
    if signatures is not None:
        raise NotImplementedError("signatures takes tf.function objects; for other signatures, use tf.saved_model.")
    if weight_files.chosen_format(filepath, save_format, "h5") == "tf":
        from stillflow.api.keras.saving import saved_models

        if weight_files.may_write(filepath, overwrite):
            saved_models.save(model, paths.local_path(filepath), include_optimizer)
    elif model._is_graph_network or isinstance(model, tf.keras.Sequential):
        save_model_to_hdf5(model, filepath, overwrite, include_optimizer)
    else:
        raise NotImplementedError(
            f"{type(model).__name__} is defined by its `call`, which an HDF5 file cannot hold. Use save_weights, or "
            'save_format="tf".'
        )


def load_model(filepath: Any, custom_objects: CustomObjects = None, compile: bool = True) -> Model:
    """Reads a model from an HDF5 file or a SavedModel's folder.

    `custom_objects` names the program's own layers and functions. As in TensorFlow, a Lambda layer runs the code that
    the file holds, unless `custom_objects` has a function under that layer's name.
    """
    if weight_files.is_path(filepath) and os.path.isdir(folder := paths.local_path(filepath)):
        from stillflow.api.keras.saving import saved_models

        return saved_models.load(folder, custom_objects, compile)
    if not weight_files.is_path(filepath) and not hasattr(filepath, "read") and not hasattr(filepath, "attrs"):
        raise OSError(f"load_model takes a path or an open file, not {filepath!r}.")
    return load_model_from_hdf5(filepath, custom_objects, compile)
