"""Input functions over the `x` and `y` that `fit`, `evaluate` and `predict` take, and tables from CSV files."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from stillflow.api.estimator import inputs
from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunArgs, SessionRunContext, SessionRunHook
from stillflow.contrib.layers.columns import infer_real_valued_columns
from stillflow.contrib.mnist import Dataset
from stillflow.core import errors, nest
from stillflow.core.kinds import PathLike

_SHUFFLING_SEED = 42


def _arrays(data: Any, are_labels: bool) -> Any:
    """Features have an axis after the batch's, and labels of one number have none."""
    if isinstance(data, dict):
        return {key: _arrays(each, are_labels) for key, each in data.items()}
    array = np.asarray(list(data) if isinstance(data, Iterator) else data)
    if are_labels:
        return array[:, 0] if array.shape[1:2] == (1,) else array
    return array[:, None] if array.ndim == 1 else array


class ArrayFeeder(SessionRunHook):
    """An input function of placeholders, and the hook that feeds them: once in order, or shuffled without end."""

    def __init__(self, x: Any, y: Any, batch_size: int | None, trains: bool = False) -> None:
        self._data = [_arrays(each, place == 1) for place, each in enumerate((x, y)) if each is not None]
        counts = {len(array) for array in nest.flatten(self._data)}
        if len(counts) != 1 or 0 in counts:
            raise ValueError(f"x and y must have the same rows, at least one; they have {sorted(counts)}.")
        self._batches = self._rows(counts.pop(), batch_size, trains)

    @staticmethod
    def _rows(count: int, batch_size: int | None, trains: bool) -> Iterator[np.ndarray]:
        random, size = np.random.RandomState(_SHUFFLING_SEED), batch_size or count
        for _ in itertools.count() if trains else range(1):
            yield from np.split(random.permutation(count) if trains else np.arange(count), range(size, count, size))

    def input_fn(self) -> tuple[Any, Any]:
        """The features and the labels."""

        def placeholders(data: Any, name: str) -> Any:
            if isinstance(data, dict):
                return {key: placeholders(each, f"{name}_{key}") for key, each in data.items()}
            return tf.placeholder(tf.as_dtype(data.dtype), (None, *data.shape[1:]), name)

        self._fed = [*map(placeholders, self._data, ("input", "output"))]
        return self._fed[0], self._fed[1] if len(self._fed) > 1 else None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        if (rows := next(self._batches, None)) is None:
            raise errors.OutOfRangeError.of("All rows have been fed.")
        return SessionRunArgs(
            None, {x: array[rows] for x, array in zip(nest.flatten(self._fed), nest.flatten(self._data))}
        )


def infer_real_valued_columns_from_input_fn(input_fn: inputs.InputFn) -> list[Any]:
    """A real-valued column for each feature that the function gives."""
    with tf.Graph().as_default():
        return infer_real_valued_columns(input_fn()[0])


def infer_real_valued_columns_from_input(x: Any) -> list[Any]:
    """A real-valued column for an array, or one for each in a dict."""
    return infer_real_valued_columns_from_input_fn(ArrayFeeder(x, None, None).input_fn)


def numpy_input_fn(
    x: Any, y: Any = None, batch_size: int = 128, num_epochs: int | None = 1, shuffle: bool = True, **options: Any
) -> inputs.InputFn:
    """That of `tf.estimator.inputs`, but it shuffles by default."""
    return inputs.numpy_input_fn(x, y, batch_size, num_epochs, shuffle, **options)


def pandas_input_fn(
    x: Any, y: Any = None, batch_size: int = 128, num_epochs: int | None = 1, shuffle: bool = True, **options: Any
) -> inputs.InputFn:
    """That of `tf.estimator.inputs`, but it shuffles by default."""
    return inputs.pandas_input_fn(x, y, batch_size, num_epochs, shuffle, **options)


def _table(path: Any, skipped: int, target_dtype: Any, features_dtype: Any, target_column: int) -> Dataset:
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file) if any(row)][skipped:]
    targets = [row.pop(target_column) for row in rows]
    return Dataset(np.array(rows).astype(features_dtype), np.array(targets).astype(target_dtype))


def load_csv_with_header(
    filename: PathLike, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """The features and targets of a CSV file whose first line counts its rows and features."""
    return _table(filename, 1, target_dtype, features_dtype, target_column)


def load_csv_without_header(
    filename: PathLike, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """The features and targets of a CSV file that has only data."""
    return _table(filename, 0, target_dtype, features_dtype, target_column)
