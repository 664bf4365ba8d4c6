"""Queues that hand out the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.flow import assertions
from stillflow.api.io.queues import FIFOQueue, QueueBase
from stillflow.api.math import elementwise
from stillflow.api.random import sampling
from stillflow.api.summary import summaries
from stillflow.api.train.queue_runners import QueueRunner, add_queue_runner
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes
from stillflow.core.composites import convert_to_tensor_or_indexed_slices, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import IntLike, Runnable, ShapeLike, TensorLike
from stillflow.core.scopes import GraphKeys, control_dependencies, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _local_variable(value: Tensor, name: str, validate_shape: bool = True) -> Variable:
    return Variable(value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def match_filenames_once(pattern: TensorLike, name: str | None = None) -> Variable:
    """A local variable with the names of the files that fit a pattern. The local initializer fills it."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local_variable(raw.MatchingFiles(pattern), scope, validate_shape=False)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Tensor:
    """A copy of `tensor` that raises OutOfRangeError after `num_epochs` runs. It counts in a local variable."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be positive or None, not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local_variable(constant(0, dtypes.int64), "epochs")
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return shaping.identity(tensor, name=scope)


def summarize_fullness(queue: QueueBase, capacity: int, name: str) -> None:
    summaries.scalar(name, elementwise.cast(queue.size(), dtypes.float32) * (1.0 / capacity))


def input_producer(
    input_tensor: TensorLike,
    element_shape: ShapeLike | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Runnable | None = None,
) -> FIFOQueue:
    """A queue that a runner fills with the rows of `input_tensor`, shuffled in each epoch by default.

    With `num_epochs`, initialize the local variables first.
    """
    with name_scope(name, "input_producer", [input_tensor]):
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(element_shape)
        if not shape.is_fully_defined():
            raise ValueError(f"The rows' shape {shape} is not fully known; give element_shape.")
        rows = limit_epochs(sampling.random_shuffle(rows, seed=seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype.base_dtype], [shape], shared_name=shared_name, name=name)  # type: ignore[arg-type]
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(queue, capacity, summary_name)
        return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Runnable | None = None,
) -> FIFOQueue:
    """A queue that a runner fills with the strings, usually file names, shuffled in each epoch by default.

    With `num_epochs`, initialize the local variables first.
    """
    complaint = "string_input_producer got no strings. Did a file pattern match nothing?"
    if not is_tensor(string_tensor) and not len(string_tensor):
        raise ValueError(complaint)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        texts = convert_to_tensor(string_tensor, dtypes.string)
        with control_dependencies([assertions.Assert(raw.Greater(shaping.size(texts), 0), [complaint])]):
            texts = shaping.identity(texts)
        summary = f"fraction_of_{capacity:.0f}_full"
        return input_producer(texts, [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope, cancel_op)


def range_input_producer(
    limit: IntLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue that a runner fills with 0 to `limit - 1`, shuffled in each epoch by default.

    With `num_epochs`, initialize the local variables first.
    """
    with name_scope(name, "input_producer", [limit]) as scope:
        numbers, summary = creation.range(limit), f"fraction_of_{capacity:.0f}_full"
        return input_producer(numbers, [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope)


def as_tensors(values: Any) -> list[Any]:
    tensors = [convert_to_tensor_or_indexed_slices(value) for value in values]
    if not tensors:
        raise ValueError("Give at least one tensor.")
    return tensors


def slice_input_producer(
    tensor_list: Sequence[TensorLike],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """A list with one row of each tensor, the same row of all, and another in each run.

    It needs the queue runners, and with `num_epochs` the local initializer.
    """
    with name_scope(name, "input_producer", tensor_list):
        tensors = as_tensors(tensor_list)
        count = shaping.shape(tensors[0])[0]
        index = range_input_producer(count, num_epochs, shuffle, seed, capacity, shared_name).dequeue()
        return [gathering.gather(tensor, index) for tensor in tensors]
