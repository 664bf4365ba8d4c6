"""Opens a model of any kind: a GraphDef, a MetaGraph or a SavedModel, by its file, folder or checkpoint."""

from __future__ import annotations

import errno
import os
import re
from typing import Any, NamedTuple

from stillflow.formats import checkpoint_state, checkpoints, protos, staging
from stillflow.formats.message_files import ModelFileError, read_message

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


class Model(NamedTuple):
    """A model file of any kind, as the MetaGraphs in it. A bare GraphDef is wrapped in one."""

    kind: str  # "GraphDef", "MetaGraphDef" or "SavedModel"
    path: str
    meta_graphs: list[Any]
    checkpoint: str | None  # the prefix of its weights, if they lie beside it


def saved_model_file(folder: str) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in SAVED_MODEL_FILES)), None)


def _latest_in(folder: str) -> str | None:
    if not os.path.isfile(os.path.join(folder, "checkpoint")):
        return None
    try:
        latest = checkpoint_state.read_state(folder, "checkpoint").model_checkpoint_path
    except ValueError as error:
        raise ModelFileError(str(error)) from None
    # Repositories often hold another checkpoint than the one that the author's state file names.
    return latest if staging.locate(checkpoints.base_prefix(latest), ".meta") else None


def _only_model_in(folder: str) -> str:
    names = sorted(name for name in os.listdir(folder) if name.lower().endswith((".meta", ".pb", ".pbtxt")))
    if len(names) != 1:
        held = f"several models; name one of {', '.join(names)}" if names else "no .pb, .pbtxt or .meta file"
        raise ModelFileError(f"The folder {folder} holds {held}.")
    return os.path.join(folder, names[0])


def _graph_file(path: str) -> str:
    """The file with the graph, given it, its folder, a checkpoint prefix or one of a checkpoint's files."""
    if os.path.isdir(path):
        if found := saved_model_file(path):
            return found
        path = _latest_in(path) or _only_model_in(path)
    prefix = checkpoints.base_prefix(re.sub(r"\.(index|data-\d+-of-\d+)$", "", path))
    if staging.locate(prefix, ".meta"):
        return prefix + ".meta"
    if os.path.isfile(prefix + ".index"):
        raise ModelFileError(f"The checkpoint {prefix} holds weights but no graph: {prefix}.meta is missing.")
    if not staging.locate(*staging.split_suffix(path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return path


def _weights_beside(path: str, kind: str) -> str | None:
    prefix = staging.split_suffix(path)[0]
    candidates = {
        "GraphDef": [],
        "MetaGraphDef": [prefix, prefix + "-?????-of-?????"],
        "SavedModel": [os.path.join(os.path.dirname(path), "variables", "variables")],
    }
    return next(filter(checkpoints.exists, candidates[kind]), None)


def read_model(path: str | os.PathLike[str]) -> Model:
    """Reads a model of any kind, whatever its file is called. Every failure is an OSError that names the file."""
    path = _graph_file(os.fspath(path))
    name = os.path.basename(path).lower()
    likely = "SavedModel" if name in SAVED_MODEL_FILES else "MetaGraphDef" if ".meta" in name else "GraphDef"
    message = read_message(path, likely, or_other_graph=True)
    kind = message.DESCRIPTOR.name
    if kind == "GraphDef":
        message = protos.MetaGraphDef(graph_def=message)
    return Model(
        kind, path, list(message.meta_graphs) if kind == "SavedModel" else [message], _weights_beside(path, kind)
    )
