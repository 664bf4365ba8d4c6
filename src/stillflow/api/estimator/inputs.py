"""What an input function may return, and input functions over arrays and data frames."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.public import tf
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.core.graph import get_default_graph
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.data.iterators import Iterator as DatasetIterator
    from stillflow.api.session.session import Session

InputFn = Callable[..., Any]
Columns = np.ndarray | Mapping[str, np.ndarray]

# What 1.15's feeding queue adds to a graph, besides the ops of each thread.
_QUEUE_OPS = 15


class _IteratorInitializerHook(SessionRunHook):
    def __init__(self, iterator: DatasetIterator) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: Session, coord: Any) -> None:
        session.run(self._initializer)


def parse_iterator_result(result: Any) -> tuple[Any, Any]:
    """The features, and the labels or None."""
    if not isinstance(result, list | tuple):
        return result, None
    if len(result) != 2:
        raise ValueError(f"input_fn must give features or (features, labels), not {len(result)} items.")
    return result[0], result[1]


def parse_input_fn_result(result: Any) -> tuple[Any, Any, list[SessionRunHook]]:
    """The features, the labels, and the hook that starts a dataset if `result` is one."""
    if "stillflow.api.data.dataset" not in sys.modules or not isinstance(result, tf.data.Dataset):
        return *parse_iterator_result(result), []
    iterator = tf.data.make_initializable_iterator(result)
    return *parse_iterator_result(iterator.get_next()), [_IteratorInitializerHook(iterator)]


def row_batches(
    count: int, batch_size: int, epochs: int | None, order: np.random.Generator | None
) -> Iterator[np.ndarray]:
    """The row numbers of each batch. Batches run on across the ends of epochs, and only the last may be short."""
    pending = np.empty(0, np.intp)
    for _ in itertools.count() if epochs is None else range(epochs):
        pending = np.concatenate([pending, np.arange(count) if order is None else order.permutation(count)])
        whole = len(pending) - len(pending) % batch_size
        yield from pending[:whole].reshape(-1, batch_size)
        pending = pending[whole:]
    if len(pending):
        yield pending


def _tensor_ready(column: Any) -> np.ndarray:
    """Text is encoded once, instead of in every batch."""
    array = np.asarray(column)
    if array.dtype.kind not in "OSU":
        return array
    if odd := [each for each in array.flat if not isinstance(each, str | bytes)][:1]:
        raise TypeError(f"A column of objects must hold only text, but has {odd[0]!r}; fill or drop missing values.")
    return np.frompyfunc(lambda text: text.encode() if isinstance(text, str) else bytes(text), 1, 1)(array)


def batched(columns: list[Any], batch_size: int, epochs: int | None, shuffle: bool, threads: int) -> list[Tensor]:
    """A tensor for each column, which gives its next rows in each run. The arrays stay out of the graph."""
    arrays, graph = [_tensor_ready(column) for column in columns], get_default_graph()
    if len({len(array) for array in arrays}) > 1 or not len(arrays[0]):
        raise ValueError(f"All of x and y must have the same rows, at least one; they have {[*map(len, arrays)]}.")
    seed = None if graph.seed is None else graph.seed % 2**32
    ops_after = graph.version + _QUEUE_OPS + threads * (len(arrays) + 2)

    def batches() -> Iterator[tuple[np.ndarray, ...]]:
        # Each of 1.15's threads reads all the epochs.
        passes, order = epochs and epochs * threads, np.random.default_rng(seed) if shuffle else None
        for rows in row_batches(len(arrays[0]), batch_size, passes, order):
            yield tuple(array[rows] for array in arrays)

    types = tuple(tf.as_dtype(array.dtype) for array in arrays)
    shapes = tuple((batch_size if epochs is None else None, *array.shape[1:]) for array in arrays)
    with tf.name_scope("enqueue_input"):
        tensors = tf.data.make_one_shot_iterator(tf.data.Dataset.from_generator(batches, types, shapes)).get_next()
        # The seeds of the model's random ops count the ops before them.
        while graph.version < ops_after:
            tf.no_op()
    return list(tensors)


def _check_shuffle(shuffle: bool | None) -> bool:
    if not isinstance(shuffle, bool):
        raise ValueError(f"Say shuffle=True (for training) or shuffle=False (to keep the order), not {shuffle!r}.")
    return shuffle


def _input_fn(x: Any, y: Any, batch_size: int, epochs: int | None, shuffle: bool, threads: int) -> InputFn:
    """Each of `x` and `y` is a column or a dict of them."""
    sides = [side for side in (x, y) if side is not None]

    def input_fn() -> Any:
        if any(isinstance(side, dict) and not side for side in sides):
            raise ValueError("A dict of features or labels must have at least one array.")
        columns = [column for side in sides for column in (side.values() if isinstance(side, dict) else [side])]
        tensors = iter(batched(columns, batch_size, epochs, shuffle, threads))
        parts = [{key: next(tensors) for key in side} if isinstance(side, dict) else next(tensors) for side in sides]
        return parts[0] if y is None else tuple(parts)

    return input_fn


def numpy_input_fn(
    x: Columns,
    y: Columns | None = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> InputFn:
    """An input function that gives batches of rows from arrays, or from dicts of arrays."""
    shuffled = _check_shuffle(shuffle)

    def input_fn() -> Any:
        # The dicts are read only now, so a program may fill them anew between calls.
        if not isinstance(x, dict | np.ndarray):
            raise TypeError(f"x must be a NumPy array or a dict of them, not a {type(x).__name__}.")
        features, labels = (dict(sorted(side.items())) if isinstance(side, dict) else side for side in (x, y))
        return _input_fn(features, labels, batch_size, num_epochs, shuffled, num_threads)()

    return input_fn


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int | None = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> InputFn:
    """An input function that gives batches from a data frame, with labels from a series or another frame."""
    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("x and y must have the same index, or their rows would not belong together.")
    features, labels = (
        {name: side[name].to_numpy(copy=True) for name in side} if hasattr(side, "columns") else side for side in (x, y)
    )
    return _input_fn(features, labels, batch_size, num_epochs, _check_shuffle(shuffle), num_threads)
