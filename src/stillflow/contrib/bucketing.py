"""Queues that batch examples of one kind together, such as sequences of similar lengths."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from stillflow.api.flow.conditionals import smart_cond
from stillflow.api.public import tf
from stillflow.api.train.batching import _element_shapes, _restored, _stored
from stillflow.api.train.producers import as_tensors
from stillflow.core.kinds import IntLike, Nest, ShapeLike, TensorLike
from stillflow.core.tensor import Tensor


def _listed(tensors: Nest) -> list[Any]:
    return [tensors[key] for key in sorted(tensors, key=str)] if isinstance(tensors, dict) else list(tensors)


def _shaped_like(tensors: Nest, batch: list[Any]) -> Nest:
    return dict(zip(sorted(tensors, key=str), batch)) if isinstance(tensors, dict) else batch


def _run_later(ops: list[Any], queue: Any, closed: list[Any]) -> None:
    close, cancel = (tf.group(*(each.close(cancels) for each in closed)) for cancels in (False, True))
    ends = tf.errors.OutOfRangeError, tf.errors.CancelledError
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, ops, close, cancel, ends))


def bucket(
    tensors: Nest,
    which_bucket: TensorLike,
    batch_size: IntLike | Sequence[IntLike],
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: TensorLike = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Nest]:
    """Like `tf.train.batch`, with a queue for each value of `which_bucket`. Gives a bucket's number and its batch.

    `batch_size` may be a list with one size for each bucket.
    """
    has_own_sizes = isinstance(batch_size, list | tuple)
    sizes: Any = batch_size if has_own_sizes else [batch_size] * num_buckets
    capacities = [capacity] * num_buckets if bucket_capacities is None else bucket_capacities
    if not len(sizes) == len(capacities) == num_buckets:
        raise ValueError(f"A list of batch sizes or capacities needs one for each of the {num_buckets} buckets.")
    with tf.name_scope(name, "bucket", _listed(tensors)):
        example, keep = as_tensors(_listed(tensors)), tf.convert_to_tensor(keep_input)
        stores, chosen = _stored([example], keep, False), tf.convert_to_tensor(which_bucket, tf.int32)
        types = [each.dtype.base_dtype for each in example]
        shapes = _element_shapes([example], False) if shapes is None else shapes
        make_queue = partial(tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue, dtypes=types, shapes=shapes)
        queues = [
            make_queue(room, shared_name=shared_name and f"{shared_name}_{index}", name=f"bucket_queue_{index}")
            for index, room in enumerate(capacities)
        ]
        rows = None if has_own_sizes or allow_smaller_final_batch else tf.get_static_value(batch_size)
        batch_shapes = [tf.TensorShape([rows]).concatenate(each) for each in shapes]
        batches = tf.PaddingFIFOQueue(
            capacity, [tf.int32, *types], [[], *batch_shapes], shared_name=shared_name, name="top_queue"
        )
        sorting, collecting = [], []
        for index, (queue, size) in enumerate(zip(queues, sizes)):
            sorting.append(smart_cond(keep & tf.equal(chosen, index), partial(queue.enqueue, example), tf.no_op))
            taken = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(size)
            collecting.append(batches.enqueue([index, *tf.nest.flatten(taken)]))
        _run_later(collecting, queues[0], [batches])
        _run_later([tf.group(*sorting)] * num_threads, batches, queues)
        tf.summary.scalar(f"fraction_of_{capacity}_full", tf.cast(batches.size(), tf.float32) / capacity)
        number, *batch = batches.dequeue(name="dequeue_top")
        found = _shaped_like(tensors, _restored(batch, stores))
        return number, found[0] if isinstance(found, list) and len(found) == 1 else found


def bucket_by_sequence_length(
    input_length: TensorLike,
    tensors: Nest,
    batch_size: IntLike | Sequence[IntLike],
    bucket_boundaries: Sequence[int],
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: TensorLike = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Nest]:
    """`bucket` by `input_length`, where each boundary starts a new bucket. Gives a batch's lengths and the batch."""
    if not bucket_boundaries or any(low >= high for low, high in pairwise(bucket_boundaries)):
        raise ValueError(f"bucket_boundaries must be a list of increasing lengths, not {bucket_boundaries}.")
    with tf.name_scope(name, "bucket_by_sequence_length", [input_length]):
        length = tf.convert_to_tensor(input_length, tf.int32, "input_length")
        number = tf.reduce_sum(tf.cast(length >= list(bucket_boundaries), tf.int32))
        shapes = None if shapes is None else [[], *shapes]
        queueing = num_threads, capacity, bucket_capacities, shapes, dynamic_pad, allow_smaller_final_batch
        example, count = [length, *_listed(tensors)], len(bucket_boundaries) + 1
        _, (lengths, *batch) = bucket(example, number, batch_size, count, *queueing, keep_input, shared_name)
        # As in 1.15, the value of a dictionary's only key comes in a list.
        return lengths, _shaped_like(tensors, [batch] if isinstance(tensors, dict) and len(batch) == 1 else batch)
