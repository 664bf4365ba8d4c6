"""`tf.train.batch` and its kin: single examples go into a queue, and batches come out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.flow import conditionals, grouping
from stillflow.api.io.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue
from stillflow.api.math import elementwise
from stillflow.api.summary import summaries
from stillflow.api.train.producers import as_tensors, summarize_fullness
from stillflow.api.train.queue_runners import QueueRunner, add_queue_runner
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, Nest, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _SparseStore:
    """A sparse component waits in a map, and only its key goes through the queue."""

    def __init__(self, example: SparseTensor, many: bool) -> None:
        rank = example.dense_shape.shape[0].value
        self._dtype, self._rank, self._many = example.dtype, rank and rank + (not many), many
        self._name: str | None = None

    def _add(self, value: SparseTensor) -> Tensor:
        build = raw.AddManySparseToTensorsMap if self._many else raw.AddSparseToTensorsMap
        keys = build(value.indices, value.values, value.dense_shape, shared_name=self._name)
        self._name = self._name or keys.op.name
        return keys

    def put(self, value: SparseTensor, keep: Tensor) -> Tensor:
        def unused_keys() -> Tensor:
            return creation.fill(value.dense_shape[:1] if self._many else [], constant(-1, dtypes.int64))

        if keep.extents:
            return self._add(value)
        return conditionals.smart_cond(keep, partial(self._add, value), unused_keys)

    def take(self, keys: Tensor) -> SparseTensor:
        parts = raw.TakeManySparseFromTensorsMap(shaping.squeeze(keys, [1]), dtype=self._dtype, shared_name=self._name)
        parts[0].set_shape([None, self._rank])
        parts[2].set_shape([self._rank])
        return SparseTensor(*parts)


def _stored(examples: list[list[Any]], keep: Tensor, many: bool) -> dict[int, _SparseStore]:
    """Replaces the sparse components by keys, and gives the store for each position."""
    stores = {i: _SparseStore(each, many) for i, each in enumerate(examples[0]) if isinstance(each, SparseTensor)}
    for example in examples:
        keys = {index: store.put(example[index], keep) for index, store in stores.items()}
        for index, key in keys.items():
            example[index] = shaping.expand_dims(key, [-1])
    return stores


def _restored(batch: list[Any], stores: dict[int, _SparseStore]) -> list[Any]:
    """Fetching any component empties every store of its part, so that none fills up."""
    if not stores:
        return batch
    batch = [stores[index].take(each) if index in stores else each for index, each in enumerate(batch)]
    after = partial(grouping.with_dependencies, [each.values if i in stores else each for i, each in enumerate(batch)])
    return [
        SparseTensor(*map(after, (each.indices, each.values, each.dense_shape))) if index in stores else after(each)
        for index, each in enumerate(batch)
    ]


def _element_shapes(examples: list[list[Tensor]], many: bool) -> list[TensorShape]:
    if unknown := [each.name for example in examples for each in example if each.extents is None]:
        raise ValueError(f"The rank of {unknown[0]} is unknown; call set_shape on it, or give shapes.")
    shapes = [[each.shape.with_rank_at_least(many)[many:] for each in example] for example in examples]
    for column in zip(*shapes):
        for shape in column[1:]:
            column[0].assert_is_compatible_with(shape)
    # The first source decides: an extent that it leaves free may be padded, whatever the others know of theirs.
    return shapes[0]


def _enqueue(queue: QueueBase, example: list[Tensor], keep: Tensor, many: bool) -> Operation:
    if keep.extents:
        chosen = elementwise.cast(keep, dtypes.int32)
        return queue.enqueue_many([gathering.dynamic_partition(each, chosen, 2)[1] for each in example])
    return conditionals.smart_cond(keep, partial(queue.enqueue_many if many else queue.enqueue, example), raw.NoOp)


def _batch(
    label: str,
    sources: Sequence[Any],
    batch_size: Any,
    capacity: int,
    enqueue_many: bool,
    shapes: Any,
    allow_smaller_final_batch: bool,
    shared_name: str | None,
    name: str | None,
    keep_input: Any = True,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    min_after_dequeue: int | None = None,
    seed: int | None = None,
) -> Any:
    keys = sorted(sources[0], key=str) if sources and isinstance(sources[0], dict) else None
    if not sources or (keys and any(set(source) != set(keys) for source in sources)):
        raise ValueError("Give at least one set of tensors, and the same keys in each.")
    if min_after_dequeue is not None and capacity <= min_after_dequeue:
        raise ValueError(f"capacity ({capacity}) must be larger than min_after_dequeue ({min_after_dequeue}).")
    examples = [[source[key] for key in keys] if keys else list(source) for source in sources]
    with name_scope(name, label, [keep_input, *(each for example in examples for each in example)]) as scope:
        examples, keep = [as_tensors(example) for example in examples], convert_to_tensor(keep_input)
        if keep.extents is None or len(keep.extents) > enqueue_many:
            raise ValueError("keep_input must be a scalar, or with enqueue_many a vector.")
        stores = _stored(examples, keep, enqueue_many)
        types = [each.dtype.base_dtype for each in examples[0]]
        if any([each.dtype.base_dtype for each in example] != types for example in examples):
            raise TypeError(f"Each set of tensors must have the types of the first, {types}.")
        shapes = _element_shapes(examples, enqueue_many) if shapes is None else shapes
        queue: QueueBase
        if min_after_dequeue is None:
            queue = (PaddingFIFOQueue if dynamic_pad else FIFOQueue)(capacity, types, shapes, shared_name=shared_name)
        else:
            queue = RandomShuffleQueue(capacity, min_after_dequeue, types, shapes, seed=seed, shared_name=shared_name)
        enqueues = [_enqueue(queue, example, keep, enqueue_many) for example in examples]
        add_queue_runner(QueueRunner(queue, enqueues * num_threads))
        if min_after_dequeue is None:
            summarize_fullness(queue, capacity, f"fraction_of_{int(capacity)}_full")
        else:
            room, spare = capacity - min_after_dequeue, elementwise.maximum(0, queue.size() - min_after_dequeue)
            fullness = elementwise.cast(spare, dtypes.float32) * (1.0 / room)
            summaries.scalar(f"fraction_over_{int(min_after_dequeue)}_of_{int(room)}_full", fullness)
        taken = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(batch_size, scope)
        batch = _restored(taken if len(types) > 1 else [taken], stores)
    return dict(zip(keys, batch)) if keys else batch if len(batch) > 1 else batch[0]


# The functions below differ only in their signatures, so each passes on all its arguments by name.
def _of_one(label: str, tensors: Any, **options: Any) -> Any:
    return _batch(label, [tensors], **options)


def _of_several(label: str, tensors_list: Any, **options: Any) -> Any:
    return _batch(label, tensors_list, **options)


def batch(
    tensors: Nest,
    batch_size: IntLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Nest = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """Gathers examples into tensors of [batch_size, ...] through a queue, which `start_queue_runners` fills.

    `tensors` is a list or dict for one example, or for several with `enqueue_many`. Their shapes must be known, unless
    `dynamic_pad` pads each batch to its longest.
    """
    return _of_one("batch", **locals())


def maybe_batch(
    tensors: Nest,
    keep_input: TensorLike,
    batch_size: IntLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Nest = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`batch` of only the examples for which `keep_input` is true."""
    return _of_one("batch", **locals())


def batch_join(
    tensors_list: Sequence[Nest],
    batch_size: IntLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Nest = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`batch` from several sources, each an item of `tensors_list` with a thread of its own."""
    return _of_several("batch_join", **locals())


def maybe_batch_join(
    tensors_list: Sequence[Nest],
    keep_input: TensorLike,
    batch_size: IntLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Nest = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`batch_join` of only the examples for which `keep_input` is true."""
    return _of_several("batch_join", **locals())


def shuffle_batch(
    tensors: Nest,
    batch_size: IntLike,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Nest = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`batch` that draws its examples at random from a queue of up to `capacity`.

    Until the input ends, `min_after_dequeue` of them stay behind, which sets how well they are mixed.
    """
    return _of_one("shuffle_batch", **locals())


def maybe_shuffle_batch(
    tensors: Nest,
    batch_size: IntLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Nest = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`shuffle_batch` of only the examples for which `keep_input` is true."""
    return _of_one("shuffle_batch", **locals())


def shuffle_batch_join(
    tensors_list: Sequence[Nest],
    batch_size: IntLike,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Nest = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`shuffle_batch` from several sources, each an item of `tensors_list` with a thread of its own."""
    return _of_several("shuffle_batch_join", **locals())


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Nest],
    batch_size: IntLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Nest = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Nest:
    """`shuffle_batch_join` of only the examples for which `keep_input` is true."""
    return _of_several("shuffle_batch_join", **locals())
