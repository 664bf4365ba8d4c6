"""Arrays in .npy and .npz files, without pickle.

NumPy's type for bytes drops the zeros at a string's end. Strings that have any are stored as padded raw bytes, beside
an array of their lengths.
"""

from __future__ import annotations

import zipfile

import numpy as np

from stillflow.cli.model_commands import note
from stillflow.formats import staging

_LENGTHS = ":lengths"


def _strings(padded: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    if padded.dtype.kind != "V" or lengths.dtype.kind != "i" or lengths.shape != padded.shape:
        raise ValueError(f"an array named NAME{_LENGTHS} must hold the length of each string in NAME")
    strings = (each.tobytes()[:length] for each, length in zip(padded.flat, lengths.flat))
    return np.fromiter(strings, object, padded.size).reshape(padded.shape)


def arrays_in(path: str) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, or the one of an .npy file."""
    with open(path, "rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("it is not a NumPy file; write it with np.save")
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    for name in [name for name in arrays if name + _LENGTHS in arrays]:
        arrays[name] = _strings(arrays[name], arrays.pop(name + _LENGTHS))
    return arrays


def _storable(name: str, array: np.ndarray) -> dict[str, np.ndarray]:
    if not array.dtype.hasobject:
        return {name: array}
    padded = array.astype(bytes)
    if not any(each.endswith(b"\0") for each in array.flat):
        return {name: padded}
    note(f"{name} has strings that end in zero bytes, so it is saved as raw bytes, with {name}{_LENGTHS}.")
    lengths = np.fromiter(map(len, array.flat), np.int64, array.size).reshape(array.shape)
    return {name: padded.view(f"V{padded.itemsize}"), name + _LENGTHS: lengths}


def save_arrays(path: str, arrays: dict[str, np.ndarray]) -> None:
    """As `np.savez` does, but under any name."""
    with staging.replacing(path) as staged, zipfile.ZipFile(staged, "w") as archive:
        for name, array in arrays.items():
            for key, stored in _storable(name, array).items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                    np.save(file, stored, allow_pickle=False)
