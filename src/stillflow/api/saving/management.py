"""The checkpoints of a folder: which is the latest, waiting for new ones, and removing old ones."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from stillflow.api.io.gfile import local_path
from stillflow.api.platform import logs
from stillflow.core.kinds import Message, PathLike
from stillflow.formats import checkpoint_state, checkpoints, damage, protos

STATE_FILE = "checkpoint"


def generate_checkpoint_state_proto(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Message:
    """The CheckpointState that lists these checkpoints, with `model_checkpoint_path` as the latest."""
    folder, latest = local_path(save_dir), local_path(model_checkpoint_path)
    paths = [local_path(path) for path in all_model_checkpoint_paths or ()]
    if paths[-1:] != [latest]:
        paths.append(latest)
        # TensorFlow adds it to the caller's own list, which some programs then keep as their history.
        if isinstance(all_model_checkpoint_paths, list):
            all_model_checkpoint_paths.append(model_checkpoint_path)
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"Got {len(all_model_checkpoint_timestamps)} timestamps for the checkpoints {paths}.")
    if not os.path.isabs(folder):
        paths = [path if os.path.isabs(path) else _relative(path, folder) for path in paths]
    return protos.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def _relative(path: str, folder: str) -> str:
    # The name stays apart, since it is empty for a checkpoint saved to "folder/".
    parent, name = os.path.split(path)
    between = os.path.relpath(parent or ".", folder or ".")
    return name if between == "." and name else os.path.join(between, name)


def write_state(folder: str, state: Any, latest_filename: str | None, relative: bool = False) -> None:
    if relative:
        paths = state.all_model_checkpoint_paths
        paths[:] = [_relative(path, folder) if os.path.isabs(path) else path for path in paths]
        state.model_checkpoint_path = paths[-1]
    path = os.path.join(folder, latest_filename or STATE_FILE)
    if path == state.model_checkpoint_path:
        raise RuntimeError(f"Save path '{path}' is that of the file which lists the checkpoints. Use another.")
    checkpoint_state.write_state(path, state)


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Rewrites the file "checkpoint" in `save_dir`, which names the latest checkpoint and those that are kept."""
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_state(local_path(save_dir), state, latest_filename)


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Message:
    """None if the folder has no state file. A damaged one is a ValueError, lest training start over unnoticed."""
    folder, name = local_path(checkpoint_dir), latest_filename or STATE_FILE
    if not os.path.isfile(os.path.join(folder, name)):
        return None
    with damage.os_errors(folder):
        return checkpoint_state.read_state(folder, name)


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """The prefix that the folder's file "checkpoint" names as the latest, or None if that is not there."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    path = state.model_checkpoint_path
    if checkpoints.exists(path):
        return path
    here = os.path.join(local_path(checkpoint_dir), os.path.basename(path))
    logs.error("The latest checkpoint, %s, is not there. %s", path, checkpoints.explain_absence(here))
    return None


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    """Whether there is a checkpoint of either format with this prefix."""
    path = local_path(checkpoint_prefix)
    return checkpoints.exists(path) or os.path.isdir(path)


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[Any]) -> list[float]:
    """When each checkpoint was written, in seconds since 1970. Those that do not exist are left out."""
    times = (checkpoints.modification_time(local_path(prefix)) for prefix in checkpoint_prefixes)
    return [each for each in times if each is not None]


def remove_checkpoint(
    checkpoint_prefix: PathLike, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Deletes the files of a checkpoint, and its MetaGraph."""
    with damage.os_errors(path := local_path(checkpoint_prefix)):
        checkpoints.remove_checkpoint(path, checkpoint_format_version == protos.SaverDef.V2, meta_graph_suffix)


def meta_graph_filename(checkpoint_filename: str, meta_graph_suffix: str = "meta") -> str:
    """The path of the MetaGraph that goes with a checkpoint."""
    return f"{checkpoints.base_prefix(checkpoint_filename)}.{meta_graph_suffix}"


def wait_for_new_checkpoint(
    checkpoint_dir: PathLike,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """Waits until the folder's latest checkpoint is not `last_checkpoint`, and gives it, or None at `timeout`."""
    start = time.monotonic()
    while (path := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if timeout is not None and time.monotonic() - start + seconds_to_sleep > timeout:
            return None
        time.sleep(seconds_to_sleep)
    return path


def checkpoints_iterator(
    checkpoint_dir: PathLike,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yields the folder's latest checkpoint whenever it changes, at most every `min_interval_secs`.

    It ends after `timeout` seconds without a new one, unless `timeout_fn` then returns False.
    """
    last = None
    while True:
        if path := wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout):
            last, start = path, time.monotonic()
            yield path
            time.sleep(max(start + min_interval_secs - time.monotonic(), 0))
        elif timeout_fn is None or timeout_fn():
            return
