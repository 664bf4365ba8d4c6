"""Opens whatever a user calls a model: a graph file, a SavedModel, a checkpoint, a Keras file, or their folder."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from stillflow.core import dtypes, errors
from stillflow.core.graph import Graph
from stillflow.core.shapes import TensorShape
from stillflow.core.suggestions import did_you_mean
from stillflow.core.tensor import Tensor
from stillflow.explore import roles
from stillflow.formats import checkpoint_state, checkpoints, graph_reader, message_files, model_files, paths
from stillflow.formats.message_files import ModelFileError
from stillflow.formats.slices import Stored

DEFAULT_SIGNATURE = "serving_default"
KERAS = "Keras"
_HDF5_MARK = b"\x89HDF\r\n\x1a\n"
_JSON_START = re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?[\s\0]*\{[\s\0]*\"")


class Signature(NamedTuple):
    """Tensors by the keys that a caller uses."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


class ModelFile(NamedTuple):
    kind: str  # "GraphDef", "MetaGraphDef", "SavedModel", "Checkpoint" or "Keras"
    path: str
    folder: str  # what its ops may read
    meta_graph: Any  # None for a checkpoint without a graph
    checkpoint: str | None
    tag_sets: list[list[str]]
    weights: dict[str, np.ndarray] | None = None  # a Keras file's, by the names of their variables
    lack: str | None = None  # why a Keras file gives no graph

    def stored_tensors(self) -> dict[str, Stored]:
        if self.weights:
            return {name: Stored(dtypes.as_dtype(each.dtype), each.shape, []) for name, each in self.weights.items()}
        if self.checkpoint is None:
            return {}
        with checkpoints.open_checkpoint(self.checkpoint) as checkpoint:
            return dict(sorted(checkpoint.tensors.items()))

    def bare_graph(self) -> Graph:
        """The ops without their collections. A lone checkpoint's graph is its variables."""
        graph = Graph()
        if self.meta_graph is None:
            for name, stored in self.stored_tensors().items():
                attrs = {"dtype": stored.dtype, "shape": TensorShape(stored.shape)}
                graph.add_op("VariableV2", [], [stored.dtype.as_ref], name, attrs)
        else:
            op_defs = self.meta_graph.meta_info_def.stripped_op_list.op
            try:
                graph_reader.read_graph(graph, self.meta_graph.graph_def, op_defs=op_defs)
            except ValueError as error:
                raise ValueError(f"Cannot import {self.path}: {error}") from None
        return forget_origins(graph)

    def signatures(self, graph: Graph) -> dict[str, Signature]:
        listed = self.meta_graph.signature_def if self.meta_graph else {}
        return {
            key: Signature(_tensors(listed[key].inputs, graph), _tensors(listed[key].outputs, graph))
            for key in sorted(listed)
            if not key.startswith("__saved_model")
        }

    def interface(self, graph: Graph, signature: str | None = None) -> Signature:
        """The signature that is named or is the default; without any, the likely outputs and what they need."""
        signatures = self.signatures(graph)
        if signature is not None and signature not in signatures:
            raise ValueError(f"{self.path} has no signature {signature!r}; it has {list(signatures) or 'none'}.")
        if signatures:
            return signatures[signature or (DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in signatures else min(signatures))]
        outputs = roles.Roles(graph).outputs if self.meta_graph else []
        return Signature(by_name(roles.inputs_for(outputs)), by_name(outputs))


def by_name(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    return {tensor.name: tensor for tensor in tensors}


def forget_origins(graph: Graph) -> Graph:
    """The line that opened a file is not where its ops were built."""
    for op in graph.ops.values():
        op.origin = None
    return graph


def tensor_named(name: Any, graph: Graph, keys: Mapping[str, Tensor] | None = None) -> Tensor:
    """The tensor that a signature's key, a tensor's name or an op's name stands for."""
    if not isinstance(name, str):
        return graph.as_graph_element(name, allow_operation=False)
    if keys and name in keys:
        return keys[name]
    if ":" in name:
        return graph.get_tensor_by_name(name)
    if name not in graph.ops:
        raise KeyError(f"The model has no tensor {name!r}.{did_you_mean(name, {**graph.ops, **(keys or {})})}")
    return graph.get_tensor_by_name(f"{name}:0")


def _tensors(infos: Any, graph: Graph) -> dict[str, Tensor]:
    names: dict[str, str] = {}
    for key in sorted(infos):
        if infos[key].HasField("coo_sparse"):
            parts = ("indices", "values", "dense_shape")
            names |= {f"{key}/{part}": getattr(infos[key].coo_sparse, f"{part}_tensor_name") for part in parts}
        else:
            names[key] = infos[key].name
    # A signature may also list an op to run, or something that was stripped from the graph.
    ops = {key: graph.ops.get(name.partition(":")[0]) for key, name in names.items()}
    return {key: tensor_named(names[key], graph) for key, op in ops.items() if op and op.outputs}


def _inner_saved_model(path: str) -> str:
    """A folder of exports, as TensorFlow Serving keeps them, stands for its latest."""
    if not os.path.isdir(path) or any(name.endswith((".pb", ".pbtxt", ".meta")) for name in os.listdir(path)):
        return path
    names = [name for name in os.listdir(path) if model_files.saved_model_file(os.path.join(path, name))]
    if len(names) > 1 and not all(map(str.isdecimal, names)):
        raise ModelFileError(f"The folder {path} holds several models; name one of {', '.join(sorted(names))}.")
    return os.path.join(path, max(names, key=lambda name: (len(name), name))) if names else path


def checkpoint_at(path: str) -> str | None:
    """The prefix of the checkpoint that a prefix, one of its files or its folder stands for."""
    candidates = [re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", path)]
    if os.path.isdir(path):
        old = [os.path.join(path, name) for name in os.listdir(path) if re.search(r"(^|\.)ckpt(-\d+)?$", name)]
        candidates = sorted(checkpoints.prefixes_in(path) + old, key=lambda name: (len(name), name), reverse=True)
        with contextlib.suppress(OSError):
            candidates.insert(0, checkpoint_state.read_state(path, "checkpoint").model_checkpoint_path)
    return next(filter(checkpoints.exists, candidates), None)


def _lone_checkpoint(path: str) -> ModelFile | None:
    prefix = checkpoint_at(path)
    names = os.listdir(path) if os.path.isdir(path) else [path]
    if prefix is None or os.path.exists(prefix + ".meta") or any(name.endswith((".pb", ".pbtxt")) for name in names):
        return None
    try:
        checkpoints.open_checkpoint(prefix).close()
    except errors.OpError:
        if os.path.exists(prefix + ".index") or "ckpt" in os.path.basename(prefix):
            raise
        return None
    return ModelFile("Checkpoint", prefix, os.path.dirname(prefix), None, prefix, [])


def _tagged(model: model_files.Model, tag_sets: list[list[str]], tags: Iterable[str] | str | None) -> Any:
    wanted = ["serve"] if tags is None else sorted(filter(None, tags.split(",")) if isinstance(tags, str) else tags)
    if wanted in tag_sets or tags is None:
        return model.meta_graphs[tag_sets.index(wanted) if wanted in tag_sets else 0]
    held = " or ".join(",".join(each) or "none" for each in tag_sets)
    raise ValueError(f"{model.path} has no graph with the tags {','.join(wanted)}; it has {held}.")


def _keras_format(path: str) -> str | None:
    """Either "hdf5" or "json", by the file's content."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        if _JSON_START.match(file.read(256)):
            return "json"
        # HDF5 allows a block of any other data first, whose size is a power of two from 512 on.
        for start in (0, *(1 << power for power in range(9, os.path.getsize(path).bit_length()))):
            file.seek(start)
            if file.read(len(_HDF5_MARK)) == _HDF5_MARK:
                return "hdf5"
    return None


def _keras_file_in(path: str) -> str:
    """A folder with no other model stands for its HDF5 file."""
    if not os.path.isdir(path) or checkpoint_at(path):
        return path
    names = sorted(os.listdir(path))
    if any(name.lower().endswith((".pb", ".pbtxt", ".meta")) for name in names):
        return path
    found = [name for name in names if _keras_format(os.path.join(path, name)) == "hdf5"]
    if len(found) > 1:
        raise ModelFileError(f"The folder {path} holds several Keras files; name one of {', '.join(found)}.")
    return os.path.join(path, found[0]) if found else path


def _keras_model(path: str, weights: str | None, custom_objects: Mapping[str, Any] | None) -> ModelFile:
    from stillflow.models import keras_files

    is_json = _keras_format(path) == "json"
    if is_json and weights is None:
        beside = (os.path.splitext(path)[0] + ending for ending in (".h5", ".hdf5"))
        weights = next(filter(os.path.isfile, beside), None)
    opened = (keras_files.open_json if is_json else keras_files.open_hdf5)(path, weights, custom_objects)
    return ModelFile(KERAS, path, os.path.dirname(path), opened.meta_graph, None, [], opened.weights, opened.lack)


def open_model(
    path: str | os.PathLike[str],
    tags: Iterable[str] | str | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    keras_weights: str | None = None,
) -> ModelFile:
    """The model at a path. The last two arguments are for Keras files."""
    path = _keras_file_in(_inner_saved_model(paths.local_path(path)))
    if _keras_format(path):
        if tags:
            raise ValueError(f"{path} is a Keras file, which has no tags to choose by.")
        return _keras_model(path, keras_weights, custom_objects)
    if lone := _lone_checkpoint(path):
        return lone
    try:
        model = model_files.read_model(path)
    except FileNotFoundError:
        folder, name = os.path.split(path.rstrip("/"))
        near = did_you_mean(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ""
        raise FileNotFoundError(f"There is no file, folder or checkpoint {path}.{near}") from None
    if model.path.lower().endswith(".pb") and message_files.holds_text(model.path):
        raise ModelFileError(
            f"{model.path} is a graph in text format, but .pb stands for the binary one. Rename it to "
            f"{os.path.basename(model.path)}txt, or write it with as_text=False."
        )
    tag_sets = [sorted(each.meta_info_def.tags) for each in model.meta_graphs]
    folder = path if os.path.isdir(path) else os.path.dirname(model.path)
    return ModelFile(model.kind, model.path, folder, _tagged(model, tag_sets, tags), model.checkpoint, tag_sets)
