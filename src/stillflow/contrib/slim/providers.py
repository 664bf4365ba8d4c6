"""Reads a data set's records through queues, and hands out their decoded items by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.core.kinds import IntLike, Nest, ScopeLike
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.io.queues import QueueBase


class Dataset(SimpleNamespace):
    """Describes stored data: its files, their reader's class, a decoder and a count.

    Other keywords become attributes.
    """

    def __init__(
        self,
        data_sources: str | Sequence[str],
        reader: Any,
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Any,
        **kwargs: Any,
    ) -> None:
        self.data_sources, self.reader, self.decoder = data_sources, reader, decoder
        super().__init__(num_samples=num_samples, items_to_descriptions=items_to_descriptions, **kwargs)


def get_data_files(data_sources: str | Sequence[str]) -> list[str]:
    """The files that a pattern, or a list of them, names. Raises ValueError if there are none."""
    files: list[str] = []
    for source in tf.nest.flatten(data_sources):
        files += tf.gfile.Glob(source) if set(source) & set("*?[") else [source]
    if not files:
        raise ValueError(f"No data files match {data_sources!r}.")
    return files


def _summarize_fullness(queue: Any, capacity: int) -> None:
    tf.summary.scalar(f"fraction_of_{capacity}_full", tf.cast(queue.size(), tf.float32) * (1.0 / capacity))


class ParallelReader:
    """Several readers that fill one queue of (key, record) pairs."""

    def __init__(
        self,
        reader_class: Callable[..., Any],
        common_queue: QueueBase,
        num_readers: int = 4,
        reader_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if list(common_queue.dtypes) != [tf.string, tf.string]:
            raise TypeError(f"common_queue must hold [tf.string, tf.string], not {common_queue.dtypes}.")
        self._readers = [reader_class(**(reader_kwargs or {})) for _ in range(num_readers)]
        self.common_queue, self.num_readers = common_queue, num_readers

    def _filled_from(self, queue: Any) -> Any:
        enqueues = [self.common_queue.enqueue(reader.read(queue)) for reader in self._readers]
        tf.train.add_queue_runner(tf.train.QueueRunner(self.common_queue, enqueues))
        return self.common_queue

    def read(self, queue: QueueBase, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The next (key, record) from any of the readers, which take their file names from `queue`."""
        return self._filled_from(queue).dequeue(name)

    def read_up_to(self, queue: QueueBase, num_records: IntLike, name: str | None = None) -> tuple[Tensor, Tensor]:
        """(keys, records): two vectors of at most `num_records`, from any of the readers."""
        return self._filled_from(queue).dequeue_up_to(num_records, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records all the readers have read."""
        return tf.add_n([reader.num_records_produced() for reader in self._readers], name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files all the readers have finished."""
        return tf.add_n([reader.num_work_units_completed() for reader in self._readers], name)


def parallel_read(
    data_sources: str | Sequence[str],
    reader_class: Callable[..., Any],
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Mapping[str, Any] | None = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, Tensor]:
    """(key, record) from the files, which `num_readers` readers put in one queue, shuffled by default."""
    files, dtypes = get_data_files(data_sources), dtypes or [tf.string, tf.string]
    with tf.name_scope(scope, "parallel_read"):
        names = tf.train.string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        if shuffle:
            queue = tf.RandomShuffleQueue(capacity, min_after_dequeue, dtypes, seed=seed, name="common_queue")
        else:
            queue = tf.FIFOQueue(capacity, dtypes, name="common_queue")
        _summarize_fullness(queue, capacity)
        return ParallelReader(reader_class, queue, num_readers, reader_kwargs).read(names)


def single_pass_read(
    data_sources: str | Sequence[str],
    reader_class: Callable[..., Any],
    reader_kwargs: Mapping[str, Any] | None = None,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, Tensor]:
    """(key, record) from one reader that goes through the files once, in order."""
    with tf.name_scope(scope, "single_pass_read"):
        names = tf.train.string_input_producer(get_data_files(data_sources), 1, False, capacity=1, name="filenames")
        return reader_class(**(reader_kwargs or {})).read(names)


def prefetch_queue(
    tensors: Nest,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: Any = None,
    name: str | None = None,
) -> QueueBase:
    """A queue that a runner keeps filled with `tensors`, usually whole batches. Take them with `dequeue()`."""
    names, listed = sorted(tensors) if isinstance(tensors, dict) else None, tf.nest.flatten(tensors)
    with tf.name_scope(name, "prefetch_queue", listed):
        kind = tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue
        queue = kind(capacity, [each.dtype for each in listed], [each.shape for each in listed], names, shared_name)
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(tensors)] * num_threads))
        _summarize_fullness(queue, capacity)
        return queue


class DataProvider:
    """Named tensors that give one example in each run."""

    def __init__(self, items_to_tensors: dict[str, Any], num_samples: int) -> None:
        self._items_to_tensors, self._num_samples = items_to_tensors, num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        """A list with the tensor of each named item."""
        if not isinstance(items, list | tuple) or not set(items).issubset(self.list_items()):
            raise ValueError(f"Expected a list of items from {list(self.list_items())}, not {items!r}.")
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> Any:
        """The names of the items."""
        return self._items_to_tensors.keys()

    def num_samples(self) -> int:
        """How many examples the data set has."""
        return self._num_samples


class DatasetDataProvider(DataProvider):
    """Reads and decodes the records of a `Dataset` through queues, which need the queue runners."""

    def __init__(
        self,
        dataset: Any,
        num_readers: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: Any = None,
    ) -> None:
        items = dataset.decoder.list_items()
        if record_key in items:
            raise ValueError(f"The decoder has an item called {record_key!r}; choose another record_key.")
        queueing = {
            "capacity": common_queue_capacity,
            "min_after_dequeue": common_queue_min,
            "seed": seed,
            "scope": scope,
        }
        key, record = parallel_read(
            dataset.data_sources, dataset.reader, num_epochs, num_readers, reader_kwargs, shuffle, **queueing
        )
        super().__init__(
            {**dict(zip(items, dataset.decoder.decode(record, items))), record_key: key}, dataset.num_samples
        )
