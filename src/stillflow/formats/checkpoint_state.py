"""The text file `checkpoint`, which lists a folder's checkpoints and names the latest.

A recorded path that leads out of the folder is either meant, or left over from before a move or a copy. The text is
the same in both cases, so the rest of the folder has to tell them apart.
"""

from __future__ import annotations

import contextlib
import filecmp
import itertools
import json
import os
import re
from typing import Any, NamedTuple

from stillflow.formats import checkpoints, damage, message_files, protos, staging

_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_ONLY_ESCAPES = re.compile(r"""(?:[^\\]|\\[\\"']|\\[23][0-7]{2})*""")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|\w+://")
_ORIGIN = "# Written in "
# A save writes its state file this soon after its other files; a person who edits the file takes longer.
_SECONDS_OF_ONE_SAVE = 5


def _protect_backslashes(match: re.Match[str]) -> str:
    """Someone who types a Windows path does not double its backslashes, and `\\new` holds no line break."""
    return match[0] if _ONLY_ESCAPES.fullmatch(match[0]) else match[0].replace("\\", "\\\\")


def _components(path: str) -> list[str]:
    return re.split(r"[/\\]+", path)


def _parents(path: str) -> list[str]:
    return _components(path)[:-1]


def _as_written(folder: str, path: str) -> str:
    if _ABSOLUTE.match(path):
        return path
    literal = os.path.join(folder, path)
    return os.path.join(folder, *_components(path)) if "\\" in path and not checkpoints.exists(literal) else literal


def _same_folder(a: str, b: str) -> bool:
    a, b = a or ".", b or "."
    return os.path.isdir(a) and os.path.isdir(b) and os.path.samefile(a, b)


def _main_file(prefix: str) -> str:
    return checkpoints.main_file(prefix) or prefix


def _same_weights(a: str, b: str) -> bool:
    # An index holds the checksum of every tensor.
    return filecmp.cmp(_main_file(a), _main_file(b), shallow=False)


class _StateFile(NamedTuple):
    folder: str
    name: str
    state: Any
    origin: str | None  # the folder that it was written in, if it says so

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)

    @property
    def latest(self) -> str:
        return self.state.model_checkpoint_path

    def was_saved_with(self, prefix: str) -> bool:
        files = filter(None, (_main_file(prefix), staging.locate(checkpoints.base_prefix(prefix), ".meta")))
        return any(abs(os.path.getmtime(self.path) - os.path.getmtime(file)) < _SECONDS_OF_ONE_SAVE for file in files)

    def ambiguity(self, one: str, other: str) -> ValueError:
        return ValueError(
            f"{self.path} fits two different checkpoints, {one} and {other}: the folder may have been moved or "
            "copied. Restore one by its prefix, or choose it with tf.train.update_checkpoint_state(folder, prefix)."
        )


def _parse(folder: str, name: str) -> _StateFile:
    path, state = os.path.join(folder, name), protos.CheckpointState()
    with open(path, "rb") as file:
        content = file.read()
    try:
        text = re.sub(r"\r\n?", "\n", message_files.decode_text(content))
        message_files.parse_text(_QUOTED.sub(_protect_backslashes, text), state)
        if not state.model_checkpoint_path:
            raise ValueError("it has no model_checkpoint_path")
        origin = re.search(f"(?m)^{_ORIGIN}({_QUOTED.pattern})", text)
        return _StateFile(folder, name, state, json.loads(origin[1]) if origin else None)
    except ValueError as error:
        advice = " Restore by prefix, or rewrite the file with tf.train.update_checkpoint_state."
        raise ValueError(damage.describe(path, "checkpoint state file", error) + advice) from None


def _from_origin(file: _StateFile, origin: list[str], written: str) -> str | None:
    """Where the latest checkpoint lies, given where the folder was when the path was recorded."""
    parts = _components(file.latest)
    shared = sum(itertools.takewhile(bool, map(str.__eq__, origin, parts[:-1])))
    moved = os.path.join(file.folder, *[".."] * (len(origin) - shared), *parts[shared:])
    # What lay inside the folder went with it.
    return next(filter(checkpoints.exists, (moved, written) if shared == len(origin) else (written, moved)), None)


def _namesakes(file: _StateFile) -> list[str]:
    """The checkpoints in and below the folder whose paths end like the recorded one, the shallowest first."""
    parts = _components(file.latest)
    ends = [parts[start:] for start in reversed(range(len(parts))) if ".." not in parts[start:]]
    found = [path for end in ends if checkpoints.exists(path := os.path.join(file.folder, *end))]
    # On Windows and macOS, a name typed in another letter case works.
    return found or [
        prefix
        for prefix in checkpoints.prefixes_in(file.folder)
        if os.path.basename(prefix).casefold() == parts[-1].casefold()
    ]


def _is_inner_copy(file: _StateFile, own: str, inner: str) -> bool:
    """Whether `inner` lies in a copy of the folder that was put into the folder itself."""
    if _parents(file.latest)[-1:] == [os.path.basename(os.path.abspath(file.folder))]:
        return True
    with contextlib.suppress(OSError, ValueError):
        return file.was_saved_with(own) and _parents(_parse(os.path.dirname(inner), file.name).latest) == _parents(
            file.latest
        )
    return False


def _recorded_or_own(file: _StateFile, recorded: str, own: str) -> str:
    """Chooses between two checkpoints of one name, by when their files were written."""
    if _same_weights(recorded, own):
        return own
    written_at = os.stat(file.path).st_mtime_ns
    was_replaced = os.stat(_main_file(recorded)).st_mtime_ns > written_at
    if was_replaced and file.was_saved_with(own):
        return own
    arrived_later = os.stat(_main_file(own)).st_ctime_ns > written_at
    if was_replaced or arrived_later:
        raise file.ambiguity(recorded, own)
    return recorded


def _locate_latest(file: _StateFile) -> str:
    written = _as_written(file.folder, file.latest)
    exists, is_absolute = checkpoints.exists(written), bool(_ABSOLUTE.match(file.latest))
    if exists and (not is_absolute or _same_folder(os.path.dirname(written), file.folder)):
        return written
    if file.origin:
        if _same_folder(file.origin, file.folder):
            return written
        if not is_absolute:
            before = os.path.normpath(os.path.join(file.origin, file.latest))
            return before if checkpoints.exists(before) else written
        return _from_origin(file, _components(file.origin), written) or written
    # A save lists its checkpoint last. A list that ends in another folder shows a first line edited by hand.
    last = (file.state.all_model_checkpoint_paths or [file.latest])[-1]
    if is_absolute and _parents(last) != _parents(file.latest):
        if not _ABSOLUTE.match(last):
            if exists:
                return written
        elif _same_folder(os.path.dirname(last), file.folder):
            return written
        elif found := _from_origin(file, _parents(last), written):
            return found
    if not (namesakes := _namesakes(file)):
        return written
    own, *others = namesakes
    for other in others:
        if not (_same_weights(own, other) or _is_inner_copy(file, own, other)):
            raise file.ambiguity(own, other)
    return _recorded_or_own(file, written, own) if exists else own


def read_state(folder: str, filename: str) -> Any:
    """The CheckpointState in a folder, with paths that lead to its checkpoints from here."""
    file = _parse(folder, filename)
    state, latest = file.state, _locate_latest(file)
    has_moved = latest != _as_written(folder, file.latest)

    def resolve(listed: str) -> str:
        if listed == file.latest:
            return latest
        if has_moved and _parents(listed) == _parents(file.latest):
            return os.path.join(os.path.dirname(latest), _components(listed)[-1])
        return _as_written(folder, listed)

    state.all_model_checkpoint_paths[:] = [resolve(listed) for listed in state.all_model_checkpoint_paths]
    state.model_checkpoint_path = latest
    return state


def write_state(path: str, state: Any) -> None:
    """A file that points out of its folder gets a comment, which keeps it from passing for a copy."""
    from google.protobuf import text_format

    folder, latest = os.path.dirname(path), state.model_checkpoint_path
    text = text_format.MessageToString(state, as_utf8=False)
    if not _same_folder(os.path.dirname(_as_written(folder, latest)), folder):
        text += f"{_ORIGIN}{json.dumps(os.path.abspath(folder))}\n"
    staging.write_file(path, text.encode())
