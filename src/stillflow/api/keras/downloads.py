"""Files in Keras's cache folder, fetched when they are not there."""

from __future__ import annotations

import hashlib
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from stillflow.api.keras.backend.settings import keras_home
from stillflow.api.keras.progress import Progbar
from stillflow.formats import staging


def validate_file(fpath: str, file_hash: str, algorithm: str = "auto", chunk_size: int = 65535) -> bool:
    """Whether the file has this SHA-256 or MD5 digest. "auto" goes by the digest's length."""
    kind = "sha256" if algorithm == "sha256" or (algorithm == "auto" and len(file_hash) == 64) else "md5"
    digest = hashlib.new(kind, usedforsecurity=False)
    with open(fpath, "rb") as file:
        while chunk := file.read(chunk_size):
            digest.update(chunk)
    return digest.hexdigest() == str(file_hash).lower()


def _fetch(origin: str, path: str, file_hash: str | None, algorithm: str) -> None:
    from urllib.request import urlopen

    print("Downloading data from", origin)
    with staging.replacing(path) as staged:
        try:
            with urlopen(origin, timeout=60) as response, open(staged, "wb") as file:
                size = int(response.headers.get("Content-Length") or 0)
                bar = Progbar(size or None)
                while chunk := response.read(1 << 20):
                    bar.add(file.write(chunk))
                if file.tell() < size:
                    raise ConnectionError(f"only {file.tell()} of {size} bytes arrived")
        except OSError as error:
            raise RuntimeError(f"Could not fetch {origin} ({error}). Copy the file to {path} instead.") from None
        # TensorFlow uses such a file too, and programs carry digests that have gone out of date.
        if file_hash is not None and not validate_file(staged, file_hash, algorithm):
            print(f"Warning: {origin} does not have the digest {file_hash}.")


def _untar(tar: tarfile.TarFile, folder: str) -> None:
    """Makes only folders and plain files, and a link becomes a copy. Python's own filter came with 3.11.4."""
    root = Path(folder).resolve()
    for member in tar:
        target = (root / member.name).resolve()
        if not target.is_relative_to(root):
            raise tarfile.ExtractError(f"The archive's entry {member.name!r} lies outside its folder.")
        (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
        try:
            content = tar.extractfile(member)
        except (KeyError, RecursionError):
            raise tarfile.ExtractError(f"The link {member.name!r} leads to no file of the archive.") from None
        if content:
            with content, open(target, "wb") as file:
                shutil.copyfileobj(content, file)


def _extract(path: str, folder: str, formats: str | Sequence[str] | None) -> None:
    """Unpacks beside the destination first, so that an interrupted run leaves no half of a folder."""
    kinds = ("tar", "zip") if formats == "auto" else (formats,) if isinstance(formats, str) else formats or ()
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        if "tar" in kinds and tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                _untar(tar, unpacked)
        elif "zip" in kinds and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(unpacked)
        for name in os.listdir(unpacked):
            new, target = os.path.join(unpacked, name), os.path.join(folder, name)
            if os.path.isdir(new) and os.path.isdir(target):
                shutil.copytree(new, target, dirs_exist_ok=True)
            else:
                os.replace(new, target)


def get_file(
    fname: str,
    origin: str,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: str = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: str | Sequence[str] | None = "auto",
    cache_dir: str | os.PathLike[str] | None = None,
) -> str:
    """The path of `fname` in the cache. It is fetched from the URL `origin` if it is missing or has another digest.

    With `untar`, the file is `fname.tar.gz`, and the path is that of the folder `fname` in it.
    """
    if file_hash is None and md5_hash is not None:
        file_hash, hash_algorithm = md5_hash, "md5"
    folder = os.path.join(keras_home() if cache_dir is None else os.path.expanduser(cache_dir), cache_subdir)
    wanted = os.path.join(folder, fname)
    path = wanted + ".tar.gz" if untar else wanted
    if untar and os.path.exists(wanted):
        return wanted
    if not os.path.exists(path) or (file_hash is not None and not validate_file(path, file_hash, hash_algorithm)):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        _fetch(origin, path, file_hash, hash_algorithm)
    if untar or extract:
        os.makedirs(folder, exist_ok=True)
        _extract(path, folder, "tar" if untar else archive_format)
    return wanted
