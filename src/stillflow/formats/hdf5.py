"""HDF5 files as Keras lays them out. Reading one reaches no other file."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np

from stillflow.core.origin import printable
from stillflow.formats import damage, paths, staging
from stillflow.formats.message_files import ModelFileError

# An attribute must fit an object's header, so a longer list is kept in numbered parts.
_ATTRIBUTE_BYTES = 64512
# Deflate, the strongest of HDF5's filters, shrinks nothing by more than 1,032 times.
_MAX_EXPANSION = 1100
_SMALL_BYTES = 1 << 24

Named = list[tuple[str, np.ndarray]]


def is_hdf5(path: str) -> bool:
    """Whether the file is an HDF5 file, whatever it is called."""
    return h5py.is_hdf5(path)


def _outside_reference(file: h5py.File) -> str | None:
    def offence(name: str, link: Any) -> str | None:
        if isinstance(link, h5py.ExternalLink):
            return f"'{name}' is a link to the file {link.filename!r}"
        member = file[name] if isinstance(link, h5py.HardLink) else None
        if isinstance(member, h5py.Dataset) and (member.external or member.is_virtual):
            return f"'{name}' keeps its values in another file"
        return None

    return file.visititems_links(offence)


@contextlib.contextmanager
def _damage_named(path: str) -> Iterator[None]:
    try:
        yield
    except ModelFileError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, UnicodeError) as error:
        cause = "it is cut short" if "truncated file" in str(error) else f"it is corrupted ({error})"
        raise ModelFileError(printable(f"Cannot read the HDF5 file {path}: {cause}.")) from None


@contextlib.contextmanager
def reading(source: Any) -> Iterator[h5py.Group]:
    """Opens a path or a binary stream, or takes an open group, and refuses a file that refers to others."""
    with contextlib.ExitStack() as stack:
        group = source
        if not isinstance(source, h5py.Group):
            if not hasattr(source, "read"):
                source = paths.local_path(source)
                open(source, "rb").close()  # Python's errors say more plainly why a file cannot be opened.
                if not h5py.is_hdf5(source):
                    raise ModelFileError(damage.describe(source, "Keras file", "it is not an HDF5 file"))
            with _damage_named(source):
                group = stack.enter_context(h5py.File(source, "r"))
        with _damage_named(group.file.filename):
            offence = _outside_reference(group.file)
        if offence:
            raise ModelFileError(printable(f"Refused {group.file.filename}: {offence}. A model must be one file."))
        yield group


@contextlib.contextmanager
def writing(target: Any) -> Iterator[h5py.Group]:
    """Takes an open group or a binary stream, or replaces the file at a path whole or not at all."""
    if isinstance(target, h5py.Group):
        yield target
        target.file.flush()
    elif hasattr(target, "write"):
        with h5py.File(target, "w") as file:
            yield file
    else:
        path = os.path.realpath(paths.local_path(target))
        if not os.path.isdir(os.path.dirname(path)):
            raise FileNotFoundError(errno.ENOENT, "The folder to save into does not exist", os.path.dirname(path))
        with staging.replacing(path) as staged, h5py.File(staged, "w") as file:
            yield file


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def read_text(group: h5py.Group, key: str) -> str | None:
    """A text attribute, whichever way h5py stored it."""
    with _damage_named(group.file.filename):
        return _text(group.attrs[key]) if key in group.attrs else None


def read_names(group: h5py.Group, key: str) -> list[str]:
    """A list of names, whole or in numbered parts."""
    with _damage_named(group.file.filename):
        numbered = itertools.takewhile(group.attrs.__contains__, (f"{key}{index}" for index in itertools.count()))
        return [_text(name) for part in ([key] if key in group.attrs else numbered) for name in group.attrs[part]]


def write_names(group: h5py.Group, key: str, names: Sequence[str]) -> None:
    """Stores a list of names, in as few parts as fit."""
    encoded = np.array([name.encode() for name in names], "S")
    if encoded.itemsize > _ATTRIBUTE_BYTES:
        raise RuntimeError(f"HDF5 cannot store a name of {encoded.itemsize} bytes; keep it under {_ATTRIBUTE_BYTES}.")
    most = _ATTRIBUTE_BYTES // encoded.itemsize
    if len(names) <= most:
        group.attrs[key] = encoded
    else:
        for index, start in enumerate(range(0, len(names), most)):
            group.attrs[f"{key}{index}"] = encoded[start : start + most]


def _values(dataset: Any) -> np.ndarray:
    if not isinstance(dataset, h5py.Dataset) or dataset.shape is None:
        raise TypeError(f"{dataset.name} is no array")
    if dataset.nbytes > max(_SMALL_BYTES, _MAX_EXPANSION * dataset.id.get_storage_size()):
        raise TypeError(f"{dataset.name} has the shape {dataset.shape}, but its values are missing")
    return np.asarray(dataset[()], dataset.dtype.newbyteorder("="))


def read_arrays(parent: h5py.Group, name: str) -> Named:
    """The weights in one layer's or optimizer's group, in their order."""
    with _damage_named(parent.file.filename):
        group = parent[name]
        return [(each, _values(group[each])) for each in read_names(group, "weight_names")]


def write_arrays(parent: h5py.Group, name: str, arrays: Named) -> None:
    """Writes one layer's or optimizer's group. A repeated name is numbered, since it is the order that counts."""
    group, names = parent.require_group(name), []
    for index, (key, values) in enumerate(arrays):
        names.append(f"{key}_{index}" if key in group else key)
        group.create_dataset(names[-1], data=values)
    write_names(group, "weight_names", names)


def weights_group(file: h5py.Group) -> h5py.Group:
    """The group that lists the layers, in a whole model or a file of weights alone."""
    for group in (file, file.get("model_weights")):
        if isinstance(group, h5py.Group) and ("layer_names" in group.attrs or "layer_names0" in group.attrs):
            return group
    layout = "Keras 3's layout" if "layers" in file or "vars" in file else "no list of layers"
    raise ModelFileError(
        f"The HDF5 file {file.file.filename} has {layout}, so it is no model or weights of Keras 2 or tf.keras."
    )


def read_layers(file: h5py.Group) -> list[tuple[str, Named]]:
    """Each stored layer that has weights, with them."""
    group = weights_group(file)
    layers = [(name, read_arrays(group, name)) for name in read_names(group, "layer_names")]
    return [(name, arrays) for name, arrays in layers if arrays]
