"""Object code on disk, keyed by what it was made from. Any trouble with the cache only means compiling again."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

_DIGEST_BYTES = 32
_MOST_FILES = 20_000


def _folder() -> Path:
    """Raises OSError unless the folder is the user's alone, since its files are run."""
    chosen = os.environ.get("STILLFLOW_CACHE")
    if not chosen:
        import platformdirs

        chosen = platformdirs.user_cache_dir("stillflow")
    folder = Path(chosen, "kernels")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {folder}.")
    return folder


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(key: str) -> bytes | None:
    try:
        content = (_folder() / key).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _seal(key, code) else None


def store(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        folder = _folder()
        # In place, since a killed process would leave a temporary file behind. Half an entry fails its seal.
        with open(folder / key, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(_seal(key, code) + code)
        # One store in 256 looks at the folder's size.
        if key.endswith("00"):
            for oldest in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                oldest.unlink()
