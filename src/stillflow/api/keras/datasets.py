"""The small data sets of `keras.datasets`, from a path or from Keras's cache folder."""

from __future__ import annotations

import gzip
import json
import os
import pickle
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core.kinds import PathLike

_ORIGIN = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_ARRAY_PARTS = ("_reconstruct", "ndarray", "dtype", "scalar", "_frombuffer")

Part = tuple[np.ndarray, np.ndarray]
Split = tuple[Part, Part]


class _ArrayUnpickler(pickle.Unpickler):
    """These files are pickles, which could otherwise run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module.partition(".")[0] == "numpy" and name in _ARRAY_PARTS) or (module, name) == ("_codecs", "encode"):
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        raise pickle.UnpicklingError(f"The data set's file holds {module!r}.{name!r}, and not only lists and arrays.")


def _located(name: Any, folder: str = "datasets") -> str:
    """A bare name is looked for in the cache, and then in the working folder."""
    name = os.fspath(name)
    if os.path.isfile(name) and not os.path.isfile(os.path.join(K.keras_home(), folder, name)):
        return name
    return tf.keras.utils.get_file(name, _ORIGIN + os.path.basename(name), cache_subdir=folder)


def _array(file: IO[bytes]) -> np.ndarray:
    is_old = np.lib.format.read_magic(file) == (1, 0)
    if (np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0)(file)[2].hasobject:
        return _ArrayUnpickler(file, encoding="latin-1").load()
    file.seek(0)
    return np.load(file)


def _arrays(path: Any, *names: str) -> list[np.ndarray]:
    with zipfile.ZipFile(_located(path)) as archive:
        return [_array(archive.open(name + ".npy")) for name in names]


def _shuffled(x: np.ndarray, y: np.ndarray) -> Part:
    order = np.random.permutation(len(x))
    return x[order], y[order]


def _cut(x: np.ndarray, y: np.ndarray, count: int) -> Split:
    return (x[:count], y[:count]), (x[count:], y[count:])


def _training_count(total: int, test_split: float) -> int:
    if not 0 <= test_split < 1:
        raise ValueError(f"test_split is a share from 0 up to 1, not {test_split}.")
    return int(total * (1 - test_split))


def mnist(path: PathLike = "mnist.npz") -> Split:
    """Pictures of digits and their labels, for training and for testing."""
    x, y, test_x, test_y = _arrays(path, "x_train", "y_train", "x_test", "y_test")
    return (x, y), (test_x, test_y)


def fashion_mnist() -> Split:
    """Pictures of clothes and their labels, for training and for testing."""

    def values(name: str, header: int) -> np.ndarray:
        with gzip.open(_located(f"{name}-ubyte.gz", os.path.join("datasets", "fashion-mnist"))) as file:
            return np.frombuffer(file.read(), np.uint8, offset=header).copy()

    def part(name: str) -> Part:
        return values(f"{name}-images-idx3", 16).reshape(-1, 28, 28), values(f"{name}-labels-idx1", 8)

    return part("train"), part("t10k")


def _cifar(folder: str, archive: str, parts: Sequence[Sequence[str]], labels: str, dtype: Any) -> Any:
    path = os.path.join(K.keras_home(), "datasets", folder)
    if not os.path.isdir(path):
        path = tf.keras.utils.get_file(folder, f"https://www.cs.toronto.edu/~kriz/{archive}.tar.gz", untar=True)

    def batch(name: str) -> dict[str, Any]:
        with open(os.path.join(path, name), "rb") as file:
            return {os.fsdecode(key): value for key, value in _ArrayUnpickler(file, encoding="bytes").load().items()}

    def part(batches: list[dict[str, Any]]) -> Part:
        x = np.concatenate([each["data"] for each in batches]).reshape(-1, 3, 32, 32)
        y = np.concatenate([each[labels] for each in batches]).astype(dtype)[:, None]
        return x.transpose(0, 2, 3, 1) if K.image_data_format() == "channels_last" else x, y

    return tuple(part(list(map(batch, names))) for names in parts)


def cifar10() -> Split:
    """Small photographs in 10 classes, for training and for testing."""
    parts = [f"data_batch_{number}" for number in range(1, 6)], ["test_batch"]
    return _cifar("cifar-10-batches-py", "cifar-10-python", parts, "labels", np.uint8)


def cifar100(label_mode: str = "fine") -> Split:
    """Small photographs in 100 "fine" or 20 "coarse" classes, for training and for testing."""
    if label_mode not in ("fine", "coarse"):
        raise ValueError(f'label_mode must be "fine" or "coarse", not {label_mode!r}.')
    return _cifar("cifar-100-python", "cifar-100-python", (["train"], ["test"]), f"{label_mode}_labels", np.int64)


def boston_housing(path: PathLike = "boston_housing.npz", test_split: float = 0.2, seed: int = 113) -> Split:
    """Features of districts and their house prices, for training and for testing. It seeds NumPy."""
    x, y = _arrays(path, "x", "y")
    np.random.seed(seed)
    return _cut(*_shuffled(x, y), _training_count(len(x), test_split))


def _numbered(texts: np.ndarray, labels: np.ndarray, given: dict[str, Any]) -> Part:
    """Makes room for the marks of a text's start and of rare words, and drops long texts."""
    start = [] if given["start_char"] is None else [given["start_char"]]
    rows = [np.concatenate([start, np.add(text, given["index_from"] or 0)]).astype(np.int64) for text in texts]
    kept = [index for index, row in enumerate(rows) if len(row) < (given["maxlen"] or np.inf)]
    if not kept:
        raise ValueError(f"No text is shorter than maxlen={given['maxlen']}.")
    limit = given["nb_words"] or given["num_words"] or max(rows[index].max(initial=0) for index in kept)
    numbered = np.empty(len(kept), object)
    for at, index in enumerate(kept):
        row = rows[index]
        is_known = (given["skip_top"] <= row) & (row < limit)
        numbered[at] = (
            row[is_known] if given["oov_char"] is None else np.where(is_known, row, given["oov_char"])
        ).tolist()
    return numbered, labels[kept]


def imdb(
    path: PathLike = "imdb.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
    *,
    nb_words: int | None = None,
) -> Split:
    """Film reviews as words' ranks, and whether each is favourable, for training and for testing. It seeds NumPy."""
    x, y, test_x, test_y = _arrays(path, "x_train", "y_train", "x_test", "y_test")
    np.random.seed(seed)
    texts, labels = map(np.concatenate, zip(_shuffled(x, y), _shuffled(test_x, test_y)))
    return _cut(*_numbered(texts, labels, locals()), len(x))


def reuters(
    path: PathLike = "reuters.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    test_split: float = 0.2,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
    *,
    nb_words: int | None = None,
) -> Split:
    """News as words' ranks, and their topics, for training and for testing. It seeds NumPy."""
    x, y = _arrays(path, "x", "y")
    np.random.seed(seed)
    x, y = _numbered(*_shuffled(x, y), locals())
    return _cut(x, y, _training_count(len(x), test_split))


def imdb_word_index(path: PathLike = "imdb_word_index.json") -> dict[str, int]:
    """The rank of each word in the reviews."""
    with open(_located(path), "rb") as file:
        return json.load(file)


def reuters_word_index(path: PathLike = "reuters_word_index.json") -> dict[str, int]:
    """The rank of each word in the news."""
    return imdb_word_index(path)
