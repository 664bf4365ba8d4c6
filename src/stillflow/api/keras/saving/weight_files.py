"""A model's weights in an HDF5 file or a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.saving import weight_layouts
from stillflow.api.keras.saving.mixin import KERAS_VERSION, PathLike
from stillflow.api.keras.saving.weight_layouts import fits, stored_order
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import Trackable
from stillflow.core.origin import printable
from stillflow.formats import checkpoints, hdf5, paths

HDF5_ENDINGS = (".h5", ".hdf5", ".keras")
_FORMATS = {"tf": "tf", "tensorflow": "tf", "h5": "h5", "hdf5": "h5", "keras": "h5"}

Assignments = list[tuple[Any, np.ndarray]]


def is_path(target: object) -> bool:
    """Whether this names a file, and is not an open one."""
    return isinstance(target, str | bytes | os.PathLike)


def chosen_format(target: Any, save_format: str | None, default: str) -> str:
    """Either "h5" or "tf": as the file's ending says, or else the argument, or else the default."""
    if save_format is not None and save_format.strip().lower() not in _FORMATS:
        raise ValueError(f'save_format must be "h5" or "tf", not {save_format!r}.')
    if not is_path(target) or os.fsdecode(target).lower().endswith(HDF5_ENDINGS):
        return "h5"
    return default if save_format is None else _FORMATS[save_format.strip().lower()]


def ask_to_proceed_with_overwrite(filepath: PathLike) -> bool:
    """Asks on the terminal whether a file may be replaced."""
    while (answer := input(f"{filepath} exists. Replace it? [y/n] ").strip().lower()) not in ("y", "n"):
        pass
    return answer == "y"


def may_write(target: Any, overwrite: bool) -> bool:
    """Whether saving may go ahead, which without `overwrite` the user decides."""
    return overwrite or not is_path(target) or not os.path.exists(target) or ask_to_proceed_with_overwrite(target)


def named_values(weights: Sequence[Any]) -> hdf5.Named:
    """Each variable's name and value."""
    return list(zip((each.name for each in weights), K.batch_get_value(weights)))


def save_weights_to_hdf5_group(f: Any, layers: Sequence[Any]) -> None:
    """Writes a group for each layer."""
    hdf5.write_names(f, "layer_names", [layer.name for layer in layers])
    f.attrs["backend"], f.attrs["keras_version"] = b"tensorflow", KERAS_VERSION.encode()
    weights = [stored_order(layer) for layer in layers]
    values = iter(named_values([each for own in weights for each in own]))
    for layer, own in zip(layers, weights):
        hdf5.write_arrays(f, layer.name, [next(values) for _ in own])


def _assignments(group: Any, layer: Any, name: str, stored: hdf5.Named) -> Assignments:
    origin = hdf5.read_text(group, "keras_version") or "1", hdf5.read_text(group, "backend")
    names, arrays = (list(each) for each in zip(*stored))
    weights, converted = stored_order(layer), None
    try:
        converted = weight_layouts.preprocess_weights_for_loading(layer, arrays, *origin)
    except ValueError:
        if not hasattr(layer, "layers"):
            raise
    if converted is None or not fits(weights, converted):
        others = weight_layouts.reordered(layer, names, arrays)
        converted = weight_layouts.preprocess_weights_for_loading(layer, others or arrays, *origin)
    if not fits(weights, converted):
        wanted, found = ([tuple(tf.TensorShape(each.shape).as_list()) for each in side] for side in (weights, arrays))
        if len(wanted) == len(found):
            wanted, found = next(([a], [b]) for a, b in zip(wanted, found) if a != b)
        raise ValueError(
            printable(f"The layer {layer.name!r} needs weights of the shapes {wanted}, but {name!r} in ")
            + f"{group.file.filename} has {found}. Build the model as it was when it was saved."
        )
    return list(zip(weights, converted))


def _matched(file: Any, layers: Iterable[Any], prefers_names: bool = False) -> Assignments:
    group, stored = hdf5.weights_group(file), hdf5.read_layers(file)
    layers = [layer for layer in layers if layer.weights]
    if prefers_names and sorted(layer.name for layer in layers) == sorted(by_name := dict(stored)):
        stored = [(layer.name, by_name[layer.name]) for layer in layers]
    if len(stored) != len(layers):
        raise ValueError(
            f"{group.file.filename} holds the weights of {len(stored)} layers, but the model has {len(layers)} with "
            "weights. To load only the layers whose names match, pass by_name=True."
        )
    return [pair for layer, entry in zip(layers, stored) for pair in _assignments(group, layer, *entry)]


def matched_to_config(file: Any, model: Any) -> Assignments:
    """Each weight with its stored value. A model from a config has the stored names, but maybe not Keras's order."""
    if not model.built and not model.weights and hdf5.read_layers(file):
        raise ValueError(
            f"{file.file.filename} does not record the shape of the model's input, which its weights depend on. "
            "Build the model in code, and call load_weights on this file."
        )
    return _matched(file, model.layers, prefers_names=True)


def load_weights_from_hdf5_group(f: Any, layers: Iterable[Any]) -> None:
    """Sets all the layers' weights, or none if one does not fit."""
    K.batch_set_value(_matched(f, layers))


def load_weights_from_hdf5_group_by_name(f: Any, layers: Iterable[Any]) -> None:
    """Sets the weights of the layers whose names the file has."""
    group, stored = hdf5.weights_group(f), dict(hdf5.read_layers(f))
    found = [layer for layer in layers if layer.name in stored]
    K.batch_set_value([pair for each in found for pair in _assignments(group, each, each.name, stored[each.name])])


def _check_built(model: Any) -> None:
    if not (model.built or model.weights):
        raise ValueError(f"The model {model.name!r} has no weights yet. Call it on inputs, or call build(input_shape).")


def write_checkpoint(model: Any, prefix: str) -> None:
    """Writes what the model tracks, with its optimizer's state, as an object-based checkpoint."""
    model._trackable_saver.save(prefix, session=K.session_of(model._graph))


def save_weights(model: Any, filepath: Any, overwrite: bool, save_format: str | None) -> None:
    """`Model.save_weights`."""
    _check_built(model)
    if chosen_format(filepath, save_format, "tf") == "h5":
        if chosen_format("", save_format, "h5") == "tf":
            raise ValueError(f'The name {filepath} stands for an HDF5 file; drop its ending, or save_format="tf".')
        if may_write(filepath, overwrite):
            with hdf5.writing(filepath) as file:
                save_weights_to_hdf5_group(file, model.layers)
    elif may_write((prefix := paths.local_path(filepath)) + ".index", overwrite):
        from stillflow.api.saving import management

        if model.optimizer and not isinstance(model.optimizer, Trackable):
            tf.logging.warning("A checkpoint cannot hold this older Keras optimizer; use one of tf.keras.optimizers.")
        write_checkpoint(model, prefix)
        folder = os.path.dirname(prefix)
        management.write_state(folder, management.generate_checkpoint_state_proto(folder, prefix), None, relative=True)


def _checkpoint_at(path: str) -> str | None:
    """None stands for an HDF5 file, whatever it is called."""
    if hdf5.is_hdf5(path):
        return None
    inner = os.path.join(path, "variables", "variables")
    if os.path.isdir(path) and checkpoints.exists(inner):
        return inner
    return path if os.path.isfile(path + ".index") or not path.lower().endswith(HDF5_ENDINGS) else None


def load_weights(model: Any, filepath: Any, by_name: bool) -> Any:
    """`Model.load_weights`."""
    if filepath is None:
        raise ValueError("load_weights needs a path, not None; latest_checkpoint gives None for an empty folder.")
    if is_path(filepath) and (prefix := _checkpoint_at(paths.local_path(filepath))):
        from stillflow.api.saving.object_saver import streaming_restore

        status = model._trackable_saver.restore(prefix)
        if by_name:
            raise NotImplementedError("by_name works only for HDF5 files; a checkpoint goes by the model's structure.")
        streaming_restore(status, K.session_of(model._graph))
        return status.assert_nontrivial_match()
    with hdf5.reading(filepath) as file:
        _check_built(model)
        (load_weights_from_hdf5_group_by_name if by_name else load_weights_from_hdf5_group)(file, model.layers)
    return None
