"""Queues and staging areas. Whatever blocks here ends with its session, its timeout or Ctrl-C, and loses nothing."""

from __future__ import annotations

import heapq
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, repeat, starmap
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.cell import keep
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors, forks
from stillflow.core.dtypes import DType
from stillflow.core.shapes import TensorShape, compatible, format_shape
from stillflow.ops.context import Context
from stillflow.ops.elements import (
    RandomBits,
    handle_shape,
    held,
    in_both_forms,
    padded,
    row_count,
    rows,
    stacked,
    wait_until,
)
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, items, only, scalar

Element: TypeAlias = tuple[Array, ...]


@dataclass(eq=False)
class _Putting:
    elements: Iterator[Element]
    left: int


class Queue:
    """First in, first out. Subclasses choose another order through `add`, `pop` and `restore`."""

    def __init__(self, ctx: Context, types: Sequence[DType], shapes: Sequence[TensorShape], capacity: int) -> None:
        self.name, self.resources, self.types = ctx.op.name, ctx.resources, types
        self.shapes = [each.extents for each in shapes]
        self.capacity: Any = capacity if capacity >= 0 else math.inf
        self.elements: Any = deque()
        self.reserve = 0  # how many elements stay behind while the queue is open
        self._closing = self._cancelled = False
        # Waking a taker for every element would cost a switch of threads each time.
        self._wake_at = 1
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self.lock = threading.Lock()
        self.has_room, self.has_data = threading.Condition(self.lock), threading.Condition(self.lock)
        self._taking = False
        # The enqueues that wait for room, oldest first.
        self._putting: deque[_Putting] = deque()

    @property
    def closed(self) -> bool:
        """Enqueues that began before the close still finish."""
        return self._cancelled or (self._closing and not self._putting)

    def add(self, elements: Iterable[Element]) -> None:
        self.elements.extend(elements)

    def pop(self, count: int) -> list[Element]:
        return list(starmap(self.elements.popleft, repeat((), count)))

    def restore(self, elements: list[Element]) -> None:
        self.elements.extendleft(reversed(elements))

    def checked(self, components: list[Array], leading: int) -> list[Array]:
        kept = [keep(scalar(each) if type(each) is bytes else each) for each in components]
        if [each.dtype for each in kept] != [each.numpy for each in self.types]:
            raise errors.invalid(f"The queue {self.name} holds {list(self.types)}, not {[x.dtype for x in kept]}.")
        for index, (value, shape) in enumerate(zip(kept, self.shapes)):
            if value.shape[leading:] != shape and not compatible(value.shape[leading:], shape):
                raise errors.invalid(
                    f"Component {index} of the queue {self.name} has the shape {format_shape(shape)}, "
                    f"not {format_shape(value.shape[leading:])}."
                )
        return kept

    def put(self, elements: Iterable[Element], count: int) -> None:
        putting = _Putting(iter(elements), count)
        with self.lock:
            if not (refused := self._closing):
                self._putting.append(putting)
                try:
                    self._admit()
                    wait_until(self.has_room, lambda: self._cancelled or not putting.left, self.resources)
                finally:
                    if putting in self._putting:
                        self._putting.remove(putting)
                        self.has_data.notify_all()
        if refused or putting.left:
            raise errors.CancelledError.of(f"The queue {self.name} is closed.")

    def _admit(self) -> None:
        """Whoever makes room fills it from the waiting enqueues, so no thread has to wake for that."""
        while self._putting and not self._cancelled:
            first = self._putting[0]
            fitting = max(min(first.left, self.capacity - len(self.elements)), 0)
            self.add(islice(first.elements, fitting))
            first.left -= fitting
            if first.left:
                break
            self._putting.popleft()
            self.has_room.notify_all()
        if len(self.elements) >= self._wake_at or self._closing:
            self.has_data.notify_all()

    def _make_room(self, count: int) -> list[Element]:
        taken = self.pop(count)
        if self._putting:
            self._admit()
        else:
            self.has_room.notify_all()
        return taken

    def take(self, wanted: int, fewer: bool = False) -> list[Element]:
        taken: list[Element] = []
        with self.lock:
            wait_until(self.has_data, lambda: not self._taking, self.resources)
            self._taking = True
            try:
                while len(taken) < wanted:
                    self._wake_at = max(1, min(wanted - len(taken) + self.reserve, self.capacity))
                    wait_until(self.has_data, self._may_take, self.resources)
                    ready = min(wanted - len(taken), len(self.elements) - (0 if self.closed else self.reserve))
                    if self.closed and len(taken) + ready < (1 if fewer else wanted):
                        self.resources.check_running()
                        raise errors.OutOfRangeError.of(
                            f"The queue {self.name} is closed and has insufficient elements (requested {wanted}, "
                            f"current size {len(taken) + ready}). Its input ended, or failed: coord.join() tells."
                        )
                    was_closed = self.closed
                    taken += self._make_room(max(ready, 0))
                    if was_closed:
                        break
            except BaseException:
                self.restore(taken)
                raise
            finally:
                self._taking = False
                self.has_data.notify_all()
        return taken

    def take_ready(self, most: int) -> list[Element]:
        """As many as need no waiting."""
        with self.lock:
            ready = 0 if self._taking else min(most, len(self.elements) - self.reserve)
            return self._make_room(ready) if ready > 0 else []

    def give_back(self, elements: list[Element]) -> None:
        with self.lock:
            self.restore(elements)
            self.has_data.notify_all()

    def _may_take(self) -> bool:
        return self.closed or len(self.elements) >= self._wake_at

    def batch(self, elements: list[Element]) -> list[Array]:
        if not elements:
            return [np.empty([0, *(x or 0 for x in shape or ())], y.numpy) for shape, y in zip(self.shapes, self.types)]
        return [self.column(values, shape) for values, shape in zip(zip(*elements), self.shapes)]

    def column(self, values: Sequence[Array], shape: Any) -> Array:
        if None not in shape:
            return stacked(values)
        return padded(values, shape, np.array(b"" if values[0].dtype == object else 0, values[0].dtype))

    def close(self, cancel: bool = True) -> None:
        with self.lock:
            self._closing, self._cancelled = True, self._cancelled or cancel
            self.has_room.notify_all()
            self.has_data.notify_all()


class ShuffleQueue(Queue):
    def __init__(self, reserve: int, seeds: tuple[int, int], *arguments: Any) -> None:
        super().__init__(*arguments)
        if not 0 <= reserve < self.capacity:
            raise errors.invalid(f"min_after_dequeue ({reserve}) must be at least 0 and below the capacity.")
        self.elements, self.reserve, self._bits = [], reserve, RandomBits(*seeds)

    def pop(self, count: int) -> list[Element]:
        elements, size = self.elements, len(self.elements)
        for last, bits in zip(range(size - 1, -1, -1), self._bits.draw(count)):
            index = bits % (last + 1)
            elements[index], elements[last] = elements[last], elements[index]
        drawn = elements[size - count :]
        del elements[size - count :]
        return drawn[::-1]

    def restore(self, elements: list[Element]) -> None:
        self.add(reversed(elements))


class PriorityQueue(Queue):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.elements, self._arrivals = [], count()

    def add(self, elements: Iterable[Element]) -> None:
        for element in elements:
            heapq.heappush(self.elements, (int(element[0]), next(self._arrivals), element))

    def pop(self, count: int) -> list[Element]:
        return [heapq.heappop(self.elements)[2] for _ in range(count)]

    def restore(self, elements: list[Element]) -> None:
        self.add(elements)


def _shared(ctx: Context, create: Callable[[], Queue]) -> Array:
    """Ops that name one queue must describe it alike. Seeds count only where they are given."""
    queue, attrs = ctx.shared("queue", create), ctx.op.attrs | {"kind": ctx.op.type.removesuffix("V2")}
    names = ["kind", "component_types", "shapes", "capacity", "min_after_dequeue"]
    names += ["seed", "seed2"] * bool(attrs.get("seed") or attrs.get("seed2"))
    first = ctx.shared("queue's description", lambda: attrs)
    if name := next((each for each in names if repr(attrs.get(each)) != repr(first.get(each))), None):
        raise errors.invalid(f"The shared queue {queue.name} has the {name} {first.get(name)}, not {attrs.get(name)}.")
    return scalar(queue)


@in_both_forms("FIFOQueue", "FIFOQueueV2", "-> handle: @", shape=handle_shape, handle=True)
@in_both_forms("PaddingFIFOQueue", "PaddingFIFOQueueV2", "-> handle: @", shape=handle_shape, handle=True)
def fifo_queue(
    xp: Arrays,
    *,
    ctx: Context,
    component_types: Sequence[DType],
    shapes: Sequence[TensorShape] = (),
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
) -> Array:
    return _shared(ctx, lambda: Queue(ctx, component_types, shapes, capacity))


@in_both_forms("RandomShuffleQueue", "RandomShuffleQueueV2", "-> handle: @", shape=handle_shape, handle=True)
def random_shuffle_queue(
    xp: Arrays,
    *,
    ctx: Context,
    component_types: Sequence[DType],
    shapes: Sequence[TensorShape] = (),
    capacity: int = -1,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
    container: str = "",
    shared_name: str = "",
) -> Array:
    arguments = (min_after_dequeue, (seed, seed2), ctx, component_types, shapes, capacity)
    return _shared(ctx, lambda: ShuffleQueue(*arguments))


@in_both_forms("PriorityQueue", "PriorityQueueV2", "-> handle: @", shape=handle_shape, handle=True)
def priority_queue(
    xp: Arrays,
    *,
    ctx: Context,
    component_types: Sequence[DType] = (),
    shapes: Sequence[TensorShape],
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
) -> Array:
    arguments = (ctx, [dtypes.int64, *component_types], shapes and [TensorShape(()), *shapes], capacity)
    return _shared(ctx, lambda: PriorityQueue(*arguments))


@in_both_forms("QueueEnqueue", "QueueEnqueueV2", "handle: @, components: *Tcomponents ->")
def enqueue(xp: Arrays, handle: Any, components: list[Array], *, timeout_ms: int = -1) -> None:
    queue: Queue = held(handle)
    queue.put([tuple(queue.checked(components, 0))], 1)


@in_both_forms("QueueEnqueueMany", "QueueEnqueueManyV2", "handle: @, components: *Tcomponents ->")
def enqueue_many(xp: Arrays, handle: Any, components: list[Array], *, timeout_ms: int = -1) -> None:
    queue: Queue = held(handle)
    queue.put(zip(*map(rows, queue.checked(components, 1))), row_count(components))


@in_both_forms("QueueDequeue", "QueueDequeueV2", "handle: @ -> components: *component_types", blocking=True)
def dequeue(xp: Arrays, handle: Any, *, timeout_ms: int = -1) -> Any:
    return held(handle).take(1)[0]


_MANY = "handle: @, n: int32 -> components: *component_types"


@in_both_forms("QueueDequeueMany", "QueueDequeueManyV2", _MANY, blocking=True)
@in_both_forms("QueueDequeueUpTo", "QueueDequeueUpToV2", _MANY, blocking=True)
def dequeue_many(xp: Arrays, handle: Any, n: Array, *, ctx: Context, timeout_ms: int = -1) -> Any:
    queue: Queue = held(handle)
    if not queue.shapes or n < 0:
        raise errors.invalid(f"Taking a batch from {queue.name} needs the queue's shapes, and a size of at least 0.")
    return queue.batch(queue.take(only(n, "batch size"), fewer="UpTo" in ctx.op.type))


@in_both_forms("QueueClose", "QueueCloseV2", "handle: @ ->")
def close(xp: Arrays, handle: Any, *, cancel_pending_enqueues: bool = False) -> None:
    held(handle).close(cancel_pending_enqueues)


@in_both_forms("QueueSize", "QueueSizeV2", "handle: @ -> size: int32", shape=scalars)
def size(xp: Arrays, handle: Any) -> Array:
    return np.array(len(held(handle).elements), np.int32)


@in_both_forms("QueueIsClosed", "QueueIsClosedV2", "handle: @ -> is_closed: bool", shape=scalars)
def is_closed(xp: Arrays, handle: Any) -> Array:
    return np.array(held(handle).closed)


class _Stage(Queue):
    """A staging area's ops name it by their attrs, not by a handle."""

    @staticmethod
    def of(ctx: Context) -> _Stage:
        attrs = ctx.op.attrs
        return ctx.shared("stage", lambda: _Stage(ctx, attrs["dtypes"], (), attrs["capacity"] or -1))

    def wait_for_memory(self, element: Element, limit: int) -> None:
        def size(element: Element) -> int:
            return sum(sum(map(len, items(each))) if each.dtype == object else each.nbytes for each in element)

        if size(element) > limit:
            raise errors.ResourceExhaustedError.of(f"{size(element)} bytes exceed the staging area's limit, {limit}.")
        with self.lock:
            wait_until(self.has_room, lambda: sum(map(size, (element, *self.elements))) <= limit, self.resources)


def _stage_op(op_type: str, signature: str, action: Any, **options: Any) -> None:
    @host_op(op_type, signature, stateful=True, **options)
    def kernel(
        xp: Arrays,
        *inputs: Any,
        ctx: Context,
        capacity: int = 0,
        memory_limit: int = 0,
        dtypes: Sequence[DType],
        container: str = "",
        shared_name: str = "",
    ) -> Any:
        return action(_Stage.of(ctx), memory_limit, *inputs)


def _put_on_stage(stage: _Stage, limit: int, values: list[Array]) -> None:
    element = tuple(stage.checked(values, 0))
    if limit:
        stage.wait_for_memory(element, limit)
    stage.put([element], 1)


def _peek(stage: _Stage, limit: int, index: Array) -> Element:
    with stage.lock:
        wait_until(stage.has_data, lambda: len(stage.elements) > index, stage.resources)
        return stage.elements[int(index)]


_stage_op("Stage", "values: *dtypes ->", _put_on_stage)
_stage_op("Unstage", "-> values: *dtypes", lambda stage, _: stage.take(1)[0], blocking=True)
_stage_op("StagePeek", "index: int32 -> values: *dtypes", _peek)
_stage_op("StageSize", "-> size: int32", lambda stage, _: np.array(len(stage.elements), np.int32), shape=scalars)
_stage_op("StageClear", "->", lambda stage, _: stage.elements.clear())
