"""Padding sequences, and cutting samples from them."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence as Listed
from typing import Any

import numpy as np
import numpy.typing as npt

from stillflow.api.public import tf


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: npt.DTypeLike = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """One array of sequences, each filled up or cut to `maxlen` at its start ("pre") or its end ("post")."""
    if not hasattr(sequences, "__len__") or not all(hasattr(each, "__len__") for each in sequences):
        raise ValueError("pad_sequences takes a list of sequences; put a single one in a list.")
    if {padding, truncating} - {"pre", "post"}:
        raise ValueError(f'padding and truncating are each "pre" or "post", not {padding!r} and {truncating!r}.')
    if isinstance(value, str) and np.dtype(dtype).kind not in "OU":
        raise ValueError(f"An array of {np.dtype(dtype)} cannot be padded with a string; pass dtype=object.")
    length = max(map(len, sequences)) if maxlen is None else maxlen
    item_shape = next((np.shape(each)[1:] for each in sequences if len(each)), ())
    padded = np.full((len(sequences), length, *item_shape), value, dtype)
    for index, each in enumerate(sequences):
        if count := min(len(each), length):
            kept = np.asarray(each[-count:] if truncating == "pre" else each[:count], dtype)
            if kept.shape[1:] != item_shape:
                raise ValueError(f"The items of sequence {index} have the shape {kept.shape[1:]}, not {item_shape}.")
            padded[index, slice(-count, None) if padding == "pre" else slice(count)] = kept
    return padded


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> np.ndarray:
    """The chance with which `skipgrams` keeps the word of each rank, assuming Zipf's law."""
    ranks = np.maximum(np.arange(size), 1)
    rarity = ranks * (np.log(ranks) + 0.577) + 0.5 - 1 / (12 * ranks)
    return np.minimum(np.sqrt(sampling_factor * rarity), 1.0)


def skipgrams(
    sequence: Listed[int],
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[list[int]], list[Any]]:
    """Pairs of words, labelled 1 if they share a window and 0 if the second is random. Index 0 is no word."""
    pairs = []
    for at, word in enumerate(sequence):
        if word and (sampling_table is None or sampling_table[word] >= random.random()):
            window = range(max(at - window_size, 0), min(at + window_size + 1, len(sequence)))
            pairs += [[word, sequence[near]] for near in window if near != at and sequence[near]]
    true_count = len(pairs)
    if negative_samples > 0:
        firsts = [first for first, _ in pairs]
        random.shuffle(firsts)
        count = int(true_count * negative_samples)
        pairs += [[firsts[index % true_count], random.randint(1, vocabulary_size - 1)] for index in range(count)]
    order = list(range(len(pairs)))
    if shuffle:
        random.seed(random.randint(0, 10**7) if seed is None else seed)
        random.shuffle(order)
    labels = [int(index < true_count) for index in order]
    return [pairs[index] for index in order], [[1 - each, each] for each in labels] if categorical else labels


class TimeseriesGenerator(tf.keras.utils.Sequence):
    """Batches of windows of `length` rows, each with the target of the row that follows it."""

    def __init__(
        self,
        data: Any,
        targets: Any,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        shuffle: bool = False,
        reverse: bool = False,
        batch_size: int = 128,
    ) -> None:
        if len(data) != len(targets):
            raise ValueError(f"Each row needs a target, but there are {len(data)} rows and {len(targets)} targets.")
        self.data, self.targets, self.length, self.sampling_rate = data, targets, length, sampling_rate
        self.stride, self.shuffle, self.reverse, self.batch_size = stride, shuffle, reverse, batch_size
        self.start_index, self.end_index = start_index + length, len(data) - 1 if end_index is None else end_index
        if self.start_index > self.end_index:
            raise ValueError(f"No window of {length} rows and its target fit from {start_index} to {self.end_index}.")

    def _ends(self) -> range:
        return range(self.start_index, self.end_index + 1, self.stride)

    def __len__(self) -> int:
        return -(-len(self._ends()) // self.batch_size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        ends: Any = self._ends()[index * self.batch_size :][: self.batch_size]
        if self.shuffle:
            ends = np.random.randint(self.start_index, self.end_index + 1, self.batch_size)
        windows = np.array([self.data[end - self.length : end : self.sampling_rate] for end in ends])
        return windows[:, ::-1] if self.reverse else windows, np.array([self.targets[end] for end in ends])

    def get_config(self) -> dict[str, Any]:
        """The arguments, with the data as JSON text."""
        names = ("length", "sampling_rate", "stride", "start_index", "end_index", "shuffle", "reverse", "batch_size")
        arrays = {name: json.dumps(np.asarray(getattr(self, name)).tolist()) for name in ("data", "targets")}
        return arrays | {name: getattr(self, name) for name in names}

    def to_json(self, **kwargs: Any) -> str:
        """The class and config as JSON text."""
        return json.dumps({"class_name": type(self).__name__, "config": self.get_config()}, **kwargs)
