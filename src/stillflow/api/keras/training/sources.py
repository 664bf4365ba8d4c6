"""The kinds of data that a model runs over, each as a supply of checked batches."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.sequences import GeneratorEnqueuer, OrderedEnqueuer, Sequence, iter_sequence_infinite
from stillflow.api.keras.training.standardizing import Batch, shape_of
from stillflow.api.public import tf
from stillflow.core import errors, nest
from stillflow.core.composites import SparseTensor, SparseTensorValue

# From inputs, and perhaps targets and sample weights, to a batch.
Standardize = Callable[..., Batch]


class Workers(NamedTuple):
    """Who takes batches from a generator or a `Sequence`, and how far ahead."""

    max_queue_size: int = 10
    workers: int = 1
    use_multiprocessing: bool = False


class Source:
    """Gives the batches of one epoch after another, each with the size that callbacks are told."""

    # The length of an epoch: in samples for arrays that are cut up, and otherwise in steps, if that is known.
    samples: int | None = None
    steps: int | None = None
    batch_size: int | None = None
    # What `fit` calls the items when it says how many there are.
    unit: str | None = None
    # Whether the batches have sample weights, if that is known before the first.
    is_weighted: bool | None = None
    has_run_out = False

    def epoch(self) -> Iterator[tuple[Batch, int]]:
        """The next epoch's batches."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends any work in the background."""


def _rows(values: Any, positions: np.ndarray) -> Any:
    if type(values) is np.ndarray:
        return values.take(positions, 0)
    # Data on disk is read in rising order.
    order = np.argsort(positions)
    return values[positions[order].tolist()][np.argsort(order)]


class Arrays(Source):
    """Arrays that are cut into batches. `shuffle="batch"` keeps each batch's rows together."""

    unit = "samples"
    samples: int
    batch_size: int

    def __init__(self, data: Batch, batch_size: int, shuffle: bool | str = False) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
        self.data, self.batch_size, self._shuffle = data, batch_size, shuffle
        self.is_weighted = bool(data.weights)
        self.samples = int(shape_of(next(each for part in data for each in part if each is not None))[0])

    def _order(self) -> np.ndarray:
        order = np.arange(self.samples)
        whole = self.samples // self.batch_size * self.batch_size
        np.random.shuffle(order[:whole].reshape(-1, self.batch_size) if self._shuffle == "batch" else order)
        return order

    def epoch(self) -> Iterator[tuple[Batch, int]]:
        order = self._order() if self._shuffle else None
        if 0 < self.samples <= self.batch_size:
            yield self.data.map(lambda each: each if isinstance(each, SparseTensorValue) else each[:]), self.samples
            return
        for start in range(0, self.samples, self.batch_size):
            rows = slice(start, min(start + self.batch_size, self.samples))
            if order is None:
                yield self.data.map(lambda each, rows=rows: each[rows]), rows.stop - start
            else:
                yield self.data.map(lambda each, rows=rows: _rows(each, order[rows])), rows.stop - start


class Repeated(Source):
    """The same arrays or tensors at every step."""

    unit = "samples"
    steps: int

    def __init__(self, data: Batch, steps: int) -> None:
        self._data, self.steps, self.is_weighted = data, steps, bool(data.weights)

    def epoch(self) -> Iterator[tuple[Batch, int]]:
        return itertools.repeat((self._data, 1), self.steps)


def _parts(element: Any) -> tuple[Any, ...]:
    parts = element if isinstance(element, tuple) and not isinstance(element, SparseTensorValue) else (element,)
    if not 1 <= len(parts) <= 3:
        raise ValueError(f"A batch is (inputs, targets) or (inputs, targets, weights), not a tuple of {len(parts)}.")
    return parts


def is_generator_or_sequence(x: object) -> bool:
    """Whether `x` makes its own batches in Python."""
    return isinstance(x, Sequence) or hasattr(x, "__next__")


class Generated(Source):
    """A generator or a `Sequence`. No more is taken from it than the epochs need."""

    steps: int

    def __init__(
        self, supply: Any, standardize: Standardize, steps: int | None, shuffle: bool, by: Workers, needs_targets: bool
    ) -> None:
        is_sequence = isinstance(supply, Sequence)
        if steps is None and not is_sequence:
            raise ValueError("A generator has no length, so give the number of steps (or use a keras.utils.Sequence).")
        self.steps, self._standardize = int(np.ceil(len(supply) if steps is None else steps)), standardize
        self._supply, self._shuffle, self._by, self._needs_targets = supply, shuffle, by, needs_targets
        self._enqueuer: Any = None
        self._items: Any = None

    def _next_items(self) -> Iterator[Any]:
        supply, by = self._supply, self._by
        if by.workers < 1:
            if self._items is None:
                self._items = iter_sequence_infinite(supply) if isinstance(supply, Sequence) else supply
            return itertools.islice(self._items, self.steps)
        if self._enqueuer is None:
            if isinstance(supply, Sequence):
                self._enqueuer = OrderedEnqueuer(supply, by.use_multiprocessing, self._shuffle)
            else:
                self._enqueuer = GeneratorEnqueuer(supply, by.use_multiprocessing)
            self._enqueuer.start(by.workers, by.max_queue_size)
        return self._enqueuer.take(self.steps)

    def epoch(self) -> Iterator[tuple[Batch, int]]:
        count = 0
        for item in self._next_items():
            # A list is otherwise taken for several inputs.
            batch = self._standardize(*_parts(tuple(item) if self._needs_targets and type(item) is list else item))
            count += 1
            yield batch, int(shape_of((batch.inputs or batch.targets)[0])[0])
        self.has_run_out = count < self.steps

    def close(self) -> None:
        """The next epoch of a `Sequence` then starts at its first batch."""
        if self._enqueuer is not None:
            self._enqueuer.stop()
        self._enqueuer = self._items = None


def is_dataset_or_iterator(x: object) -> bool:
    """Whether `x` is from `tf.data`, which is not loaded just to tell."""
    is_loaded = "stillflow.api.data.dataset" in sys.modules or "stillflow.api.data.iterators" in sys.modules
    return is_loaded and isinstance(x, tf.data.Dataset | tf.data.Iterator)


class Pipeline(Source):
    """A dataset or an iterator. Without `steps`, each epoch is one pass over a dataset."""

    unit = "steps"

    def __init__(self, model: Any, data: Any, standardize: Standardize, steps: int | None) -> None:
        self.steps, self._standardize, self._is_one_pass = steps, standardize, steps is None
        is_dataset = isinstance(data, tf.data.Dataset)
        if steps is None and not is_dataset:
            raise ValueError("An iterator cannot be started over, so give the number of steps.")
        self._graph = (data._variant_tensor if is_dataset else data._iterator_resource).graph
        with self._graph.as_default():
            iterator = tf.data.make_initializable_iterator(data) if is_dataset else data
            self._element = iterator.get_next()
        self._restart, self._is_open = iterator.initializer if is_dataset else None, False
        self.is_weighted = len(_parts(self._element)) == 3
        if not model.inputs:
            inputs = _parts(self._element)[0]
            if any(isinstance(each, SparseTensor) for each in nest.flatten(inputs)):
                raise ValueError("The dataset has sparse inputs, so declare them: tf.keras.Input(shape, sparse=True).")
            model._build_for(nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype), inputs))
        if steps is None:
            size = int(K.get_value(tf.data.experimental.cardinality(data)))
            if size == tf.data.experimental.INFINITE_CARDINALITY:
                raise ValueError("The dataset repeats without end, so give the number of steps.")
            self.steps = size if size >= 0 else None

    def epoch(self) -> Iterator[tuple[Batch, int]]:
        session = K.session_of(self._graph)
        if self._restart is not None and (self._is_one_pass or not self._is_open):
            session.run(self._restart)
            self._is_open = True
        flat = nest.flatten(self._element)
        for step in itertools.count() if self.steps is None else range(self.steps):
            try:
                values = session.run(flat)
            except errors.OutOfRangeError:
                self.has_run_out = not self._is_one_pass or not step
                self.steps = step if self._is_one_pass else self.steps
                return
            yield self._standardize(*_parts(nest.pack_sequence_as(self._element, values))), 1

    def close(self) -> None:
        """The next epoch of a dataset then starts at its first element."""
        self._is_open = False
