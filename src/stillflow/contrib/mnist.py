"""The tutorials' MNIST loader. It reads a local folder and never downloads."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from stillflow.api.random import seeds
from stillflow.core import dtypes, errors
from stillflow.core.kinds import DTypeLike, PathLike

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_FILES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
_PIXELS, _DIGITS, _FAKE_EXAMPLES = 784, 10, 10000


class Dataset(NamedTuple):
    """Examples as rows, with the target of each."""

    data: Any
    target: Any


class Datasets(NamedTuple):
    """The three parts of a data set."""

    train: Any
    validation: Any
    test: Any


def maybe_download(filename: str, work_directory: PathLike, source_url: str) -> str:
    """The path of a file that must be there already. Browsers and archivers often unpack a `.gz`, which will do."""
    unpacked = filename.removesuffix(".gz")
    for name in (filename, unpacked, unpacked.replace("-idx", ".idx")):
        if os.path.isfile(path := os.path.join(work_directory, name)):
            return path
    raise errors.NotFoundError.of(
        f"{filename} is not in {os.path.abspath(work_directory)}, and Stillflow never downloads. "
        f"Get it from {source_url} and put it there."
    )


def _read_idx(file: BinaryIO, rank: int) -> np.ndarray:
    print("Extracting", file.name)
    data, header = file.read(), struct.Struct(f">4s{rank}I")
    try:
        data = gzip.decompress(data) if file.name.endswith(".gz") else data
        mark, *shape = header.unpack_from(data)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise ValueError(f"{file.name} is cut short or is no MNIST file ({error}); download it again.") from None
    if mark != bytes([0, 0, 8, rank]) or len(data) < header.size + math.prod(shape):
        raise ValueError(f"{file.name} is no whole MNIST file of {'labels' if rank == 1 else 'images'}.")
    return np.frombuffer(data, np.uint8, math.prod(shape), header.size).reshape(shape)


def extract_images(f: BinaryIO) -> np.ndarray:
    """The images in an open, gzipped IDX file, as uint8 [count, rows, columns, 1]."""
    return _read_idx(f, 3)[..., None]


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    """A float array [count, num_classes] with a 1 at each label."""
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_labels(f: BinaryIO, one_hot: bool = False, num_classes: int = _DIGITS) -> np.ndarray:
    """The labels in an open, gzipped IDX file: uint8 [count], or [count, num_classes] with `one_hot`."""
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images and labels in batches. Programs replace `_images` and `_labels`, so those keep TensorFlow's names."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: DTypeLike = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        # TensorFlow seeds NumPy's global generator here, and seeded programs depend on that.
        np.random.seed(seeds.get_seed(seed)[seed is not None])
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"The images' dtype must be uint8 or float32, not {dtype.name}.")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
            images = images.reshape(len(images), images.shape[1] * images.shape[2]) if reshape else images
            images = np.multiply(images, 1 / 255, dtype=np.float32) if dtype is dtypes.float32 else images
        self._images, self._labels, self.one_hot = images, labels, one_hot
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    @property
    def images(self) -> np.ndarray:
        """All images, in their present order: by default float32 [count, 784], from 0 to 1."""
        return self._images

    @property
    def labels(self) -> np.ndarray:
        """All labels, in the order of `images`."""
        return self._labels

    @property
    def num_examples(self) -> int:
        """How many images there are."""
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        """How many times `next_batch` has gone past the end."""
        return self._epochs_completed

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]

    def _take(self, count: int) -> tuple[Any, Any]:
        part = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[part], self._labels[part]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """(images, labels) of the next examples. It goes on into the next epoch, shuffling before each by default."""
        if fake_data:
            return [[1] * _PIXELS] * batch_size, [[1] + [0] * (_DIGITS - 1) if self.one_hot else 0] * batch_size
        if shuffle and not (self._epochs_completed or self._index_in_epoch):
            self._shuffle()
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        end = self._take(left)
        self._epochs_completed, self._index_in_epoch = self._epochs_completed + 1, 0
        if shuffle:
            self._shuffle()
        images, labels = map(np.concatenate, zip(end, self._take(batch_size - left)))
        return images, labels


def read_data_sets(
    train_dir: PathLike,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: DTypeLike = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """MNIST's `train`, `validation` and `test` sets, from the four files in `train_dir`.

    Missing files are downloaded."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in Datasets._fields))

    def read(name: str) -> np.ndarray:
        with open(
            maybe_download(f"{name}.gz", train_dir, f"{source_url or DEFAULT_SOURCE_URL}{name}.gz"), "rb"
        ) as file:
            return extract_images(file) if "images" in name else extract_labels(file, one_hot)

    images, labels, *test = map(read, _FILES)
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be between 0 and {len(images)}, not {validation_size}.")
    parts = [(images[rows], labels[rows]) for rows in (slice(validation_size, None), slice(validation_size))]
    return Datasets(*(DataSet(x, y, False, one_hot, dtype, reshape, seed) for x, y in [*parts, test]))


def load_mnist(train_dir: PathLike = "MNIST-data") -> Datasets:
    """`read_data_sets` with its defaults."""
    return read_data_sets(train_dir)
