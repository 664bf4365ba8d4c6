"""The text file `checkpoint`, which lists a folder's checkpoints and names the latest."""

from __future__ import annotations

import os
import re
from typing import Any

from stillflow.formats import checkpoints, damage, message_files, protos

_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_ONLY_ESCAPES = re.compile(r"""(?:[^\\]|\\[\\"']|\\[23][0-7]{2})*""")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|\w+://")


def _protect_backslashes(match: re.Match[str]) -> str:
    """Someone who types a Windows path does not double its backslashes, and `\\new` holds no line break."""
    return match[0] if _ONLY_ESCAPES.fullmatch(match[0]) else match[0].replace("\\", "\\\\")


def _components(path: str) -> list[str]:
    return re.split(r"[/\\]+", path)


def _as_written(folder: str, path: str) -> str:
    return path if _ABSOLUTE.match(path) else os.path.join(folder, path)


def _home_of(folder: str, latest: str) -> str | None:
    """Where under `folder` the latest checkpoint lies, if that is not where the file says."""
    written, parts = _as_written(folder, latest), _components(latest)
    for start in range(len(parts)):
        if ".." in parts[start:]:
            continue
        local = os.path.join(folder, *parts[start:])
        if checkpoints.exists(local):
            home, original = os.path.dirname(local), os.path.dirname(written)
            return None if checkpoints.exists(written) and os.path.samefile(home or ".", original or ".") else home
    return None


def read_state(folder: str, filename: str) -> Any:
    """The CheckpointState in a folder, with paths that lead to its checkpoints from here.

    If the folder holds the checkpoint that the file names, that one is meant, wherever the path points: the folder
    was moved, copied or made on another machine.
    """
    path = os.path.join(folder, filename)
    with open(path, "rb") as file:
        content = file.read()
    state = protos.CheckpointState()
    try:
        message_files.parse_text(_QUOTED.sub(_protect_backslashes, message_files.decode_text(content)), state)
        if not state.model_checkpoint_path:
            raise ValueError("it has no model_checkpoint_path")
    except ValueError as error:
        advice = " Restore by prefix, or rewrite the file with tf.train.update_checkpoint_state."
        raise ValueError(damage.describe(path, "checkpoint state file", error) + advice) from None
    origin, home = _components(state.model_checkpoint_path)[:-1], _home_of(folder, state.model_checkpoint_path)

    def resolve(listed: str) -> str:
        *parents, name = _components(listed)
        if home is not None and parents == origin:
            return os.path.join(home, name)
        return _as_written(folder, listed)

    state.all_model_checkpoint_paths[:] = [resolve(listed) for listed in state.all_model_checkpoint_paths]
    state.model_checkpoint_path = resolve(state.model_checkpoint_path)
    return state
