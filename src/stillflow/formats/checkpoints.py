"""Finds, opens and removes a checkpoint of either format. A path is taken literally, brackets included."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re

from stillflow.core import errors
from stillflow.formats import bundles, held_files, staging
from stillflow.formats.slices import Checkpoint
from stillflow.formats.v1_checkpoints import V1Checkpoint

_V1_SHARD = re.compile(r"-[\d?]{5}-of-[\d?]{5}$")
_V2_SUFFIX = r"\.(index|data-\d{5}-of-\d{5})"


def base_prefix(path: str) -> str:
    """The path without the shard numbers of a V1 checkpoint."""
    return _V1_SHARD.sub("", path)


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


def _v1_files(path: str) -> list[str]:
    """The file itself, or those that a last component such as `model-?????-of-00002` matches."""
    prefix = base_prefix(path)
    pattern = os.path.basename(path).replace("[", "[[]")
    found: dict[str, str] = {}
    for place in staging.places(prefix):
        folder = os.path.dirname(place)
        names = fnmatch.filter(_names_in(folder), pattern) if re.search("[*?]", pattern) else [os.path.basename(path)]
        for name in names:
            if os.path.isfile(os.path.join(folder, name)):
                found.setdefault(name, os.path.join(folder, name))
    return list(found.values())


def main_file(path: str) -> str | None:
    """The index of a V2 checkpoint, the first file of a V1 checkpoint, or None if there is neither."""
    return staging.locate(path, bundles.INDEX) or next(iter(_v1_files(path)), None)


def modification_time(path: str) -> float | None:
    while file := main_file(path):
        with contextlib.suppress(FileNotFoundError):  # A save has just moved it into place.
            return os.path.getmtime(file)
    return None


def exists(path: str) -> bool:
    return main_file(path) is not None


def prefixes_in(folder: str) -> list[str]:
    names = _names_in(folder)
    return [os.path.join(folder, name.removesuffix(bundles.INDEX)) for name in names if name.endswith(bundles.INDEX)]


def explain_absence(path: str) -> str:
    """A sentence on what is there instead of the checkpoint `path`."""
    folder, name = os.path.split(path)
    if os.path.isdir(path):
        return "That is a folder; pass tf.train.latest_checkpoint(folder)."
    if not os.path.isdir(folder or "."):
        return f"The folder {folder} does not exist."
    if any(other.startswith(name + ".data-") for other in _names_in(folder)):
        return f"Its file {path}{bundles.INDEX} is missing."
    others = prefixes_in(folder)
    return f"Checkpoints beside it: {', '.join(others[-5:])}." if others else f"{folder or '.'} holds no checkpoint."


def open_checkpoint(path: str) -> Checkpoint:
    if staging.locate(path, bundles.INDEX):
        return bundles.Bundle(path)
    shards = _v1_files(path)
    if not shards:
        kind = errors.DataLossError if os.path.isdir(path) else errors.NotFoundError
        raise kind.of(f"Failed to find any matching files for {path}. {explain_absence(path)}")
    prefix = re.sub(rf"({_V2_SUFFIX}|\.meta)$", "", path)
    if prefix != path:
        kind = errors.NotFoundError if path.endswith(bundles.INDEX) else errors.DataLossError
        raise kind.of(f"{path} is only one file of a checkpoint. Pass the prefix that they share, {prefix}.")
    while True:
        try:
            return V1Checkpoint(path, shards)
        except errors.NotFoundError:
            # A save may just have moved them into place.
            tried, shards = shards, _v1_files(path)
            if shards in ([], tried):
                raise


def remove_checkpoint(path: str, is_v2: bool, meta_graph_suffix: str) -> None:
    prefix = base_prefix(path)
    staging.finish(prefix)
    folder, name = os.path.split(path)
    ours = re.compile(re.escape(name) + _V2_SUFFIX)
    # In reverse order the index goes first, so what a crash leaves does not pass for a checkpoint.
    bundle = [os.path.join(folder, other) for other in reversed(_names_in(folder)) if ours.fullmatch(other)]
    files = bundle if is_v2 else _v1_files(path)
    for file in (*files, f"{prefix}.{meta_graph_suffix}"):
        with contextlib.suppress(FileNotFoundError):
            held_files.remove(file)
