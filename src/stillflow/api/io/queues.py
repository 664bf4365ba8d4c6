"""Queues of tensors, and the staging area."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

from stillflow.api.array import gathering, packing
from stillflow.api.random import seeds
from stillflow.core import dtypes as data_types
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import DTypeLike, IntLike, Nest, ShapeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.private_names import also_private
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value

Types: TypeAlias = "DTypeLike | Sequence[DTypeLike]"
Shapes: TypeAlias = "ShapeLike | Sequence[ShapeLike]"
# One tensor for each component: alone, in order, or by name.
Element: TypeAlias = "TensorLike | Mapping[str, TensorLike]"


def _listed(value: Any) -> Any:
    return value if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _shape_list(shapes: Any, padded: bool = False) -> list[TensorShape] | None:
    """One shape may stand for a list of one."""
    if shapes is None and not padded:
        return None
    if not isinstance(shapes, list | tuple | TensorShape):
        raise (ValueError if padded else TypeError)(f"shapes must be a list of shapes, not {shapes!r}.")
    if isinstance(shapes, TensorShape) or all(isinstance(each, int | None) for each in shapes):
        shapes = [shapes]
    shapes = [as_shape(each) for each in shapes]
    if not all(each.extents is not None if padded else each.is_fully_defined() for each in shapes):
        advice = "ranks" if padded else "shapes; set them with set_shape, or pad (dynamic_pad=True)"
        raise ValueError(f"All shapes must be fully defined: {shapes}. A queue needs its elements' {advice}.")
    return shapes


class _Components:
    """The types, shapes and optional names of what a queue or a staging area holds."""

    def __init__(self, dtypes: Sequence[Any], shapes: Any, names: Any) -> None:
        if any(each is not None and len(each) != len(dtypes) for each in (shapes, names)):
            raise ValueError(f"shapes and names must each have one entry for each of the {len(dtypes)} dtypes.")
        self.dtypes, self.names = dtypes, names
        self.shapes = [as_shape(shape) for shape in shapes or [None] * len(dtypes)]

    def _values(self, given: Any) -> list[Any]:
        if isinstance(given, dict) != bool(self.names) or (self.names and set(self.names) != set(given)):
            raise ValueError(f"Give a dict with the keys {self.names}." if self.names else "Give a list, not a dict.")
        return [given[name] for name in self.names] if self.names else _listed(given)

    def _tensors(self, values: list[Any], batched: bool = False) -> list[Tensor]:
        tensors = [convert_to_tensor(*each, f"component_{i}") for i, each in enumerate(zip(values, self.dtypes))]
        leading = TensorShape([None] * batched)
        for tensor, shape in zip(tensors, self.shapes):
            tensor.shape.assert_is_compatible_with(leading.concatenate(shape))
            leading = leading.merge_with(tensor.shape[:batched]) if batched else leading
        return tensors

    def _shaped(self, tensors: list[Tensor], *leading: Any) -> Any:
        for tensor, shape in zip(tensors, self.shapes):
            tensor.set_shape(TensorShape(leading).concatenate(shape))
        return dict(zip(self.names, tensors)) if self.names else tensors


@also_private("queue_ref dtypes shapes names")
class QueueBase(_Components):
    """A queue in a session, whose elements are tuples of tensors, or dicts if it has `names`. Build a subclass."""

    def __init__(
        self, dtypes: Sequence[DTypeLike], shapes: Shapes | None, names: Sequence[str] | None, queue_ref: Tensor
    ) -> None:
        super().__init__(dtypes, shapes, names)
        self.queue_ref, self.name = queue_ref, queue_ref.op.name

    @staticmethod
    def from_list(index: IntLike, queues: list[QueueBase]) -> QueueBase:
        """Stands for whichever of `queues` the scalar `index` picks in a run.

        They must have the same types and names.
        """
        if not isinstance(queues, list) or not queues or not all(isinstance(each, QueueBase) for each in queues):
            raise TypeError("queues must be a list of queues.")
        first = queues[0]
        if any((each.dtypes, each.names) != (first.dtypes, first.names) for each in queues):
            raise TypeError("The queues must have the same types and names.")
        relax = TensorShape.most_specific_compatible_shape
        shapes = [reduce(relax, column) for column in zip(*(each.shapes for each in queues))]
        chosen = gathering.gather(packing.stack([each.queue_ref for each in queues]), index)
        return QueueBase(first.dtypes, shapes, first.names, chosen)

    def _label(self, action: str) -> str:
        return f"{self.name.rpartition('/')[2]}_{action}"

    def _build(self, action: str, name: str | None, *inputs: Any, **attrs: Any) -> Any:
        build = getattr(raw, f"Queue{action.replace('_', '')}{'' if self.queue_ref.dtype.is_ref else 'V2'}")
        return build(self.queue_ref, *inputs, name=self._label(action) if name is None else name, **attrs)

    def enqueue(self, vals: Element, name: str | None = None) -> Operation:
        """An op that adds one element, and waits while the queue is full.

        On a closed queue it raises CancelledError.
        """
        with name_scope(name, self._label("enqueue"), values := self._values(vals)) as scope:
            return self._build("Enqueue", scope, self._tensors(values))

    def enqueue_many(self, vals: Element, name: str | None = None) -> Operation:
        """An op that adds each slice along the first axis of `vals` as an element, and waits for room."""
        with name_scope(name, self._label("EnqueueMany"), values := self._values(vals)) as scope:
            return self._build("EnqueueMany", scope, self._tensors(values, batched=True))

    def _result(self, tensors: list[Tensor], *leading: Any) -> Any:
        result = self._shaped(tensors, *leading)
        return tensors[0] if len(tensors) == 1 and not self.names else result

    def dequeue(self, name: str | None = None) -> Nest:
        """Takes one element, and waits while there is none: a tensor, a list of them, or a dict if there are names.

        Once the queue is closed and empty, the run raises OutOfRangeError.
        """
        return self._result(self._build("Dequeue", name, component_types=self.dtypes))

    def dequeue_many(self, n: IntLike, name: str | None = None) -> Nest:
        """Takes `n` elements, stacked along a new first axis.

        The queue needs `shapes`. If it is closed with fewer left, the run raises OutOfRangeError.
        """
        tensors = self._build("DequeueMany", name, n, component_types=self.dtypes)
        return self._result(tensors, constant_value(tensors[0].op.inputs[1]))

    def dequeue_up_to(self, n: IntLike, name: str | None = None) -> Nest:
        """`dequeue_many`, except that a closed queue gives its last elements as a smaller batch."""
        return self._result(self._build("DequeueUpTo", name, n, component_types=self.dtypes), None)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op that refuses further elements; those inside can still be taken.

        It can cancel enqueues that wait too.
        """
        return self._build("Close", name, cancel_pending_enqueues=cancel_pending_enqueues)

    def is_closed(self, name: str | None = None) -> Tensor:
        """A bool scalar: whether a `close` op has run."""
        return self._build("Is_Closed", name)

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements inside, as an int32 scalar."""
        return self._build("Size", name)


class FIFOQueue(QueueBase):
    """A queue of up to `capacity` elements that come out in the order in which they went in."""

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Shapes | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        padded = isinstance(self, PaddingFIFOQueue)
        types, sizes = _listed(dtypes), _shape_list(shapes, padded)
        build = raw.PaddingFIFOQueueV2 if padded else raw.FIFOQueueV2
        handle = build(component_types=types, shapes=sizes, capacity=capacity, shared_name=shared_name, name=name)
        super().__init__(types, sizes, _listed(names), handle)


class PaddingFIFOQueue(FIFOQueue):
    """A `FIFOQueue` whose `shapes` may hold None. `dequeue_many` pads those axes to the batch's longest, with zeros."""

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Shapes,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        super().__init__(capacity, dtypes, shapes, names, shared_name, name)


class RandomShuffleQueue(QueueBase):
    """A queue whose elements come out in random order. Until it is closed, it keeps `min_after_dequeue` back to mix."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Types,
        shapes: Shapes | None = None,
        names: Sequence[str] | None = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        dtypes, shapes = _listed(dtypes), _shape_list(shapes)
        first, second = seeds.get_seed(seed)
        if first is not None and seed is None and shared_name is not None:
            import hashlib

            # Every op that shares the queue must agree on its seeds, wherever it stands in the graph.
            digest = hashlib.md5(f"{first}{shared_name}".encode(), usedforsecurity=False).digest()
            second = int.from_bytes(digest[:4]) % 2**31
        handle = raw.RandomShuffleQueueV2(
            component_types=dtypes,
            shapes=shapes,
            capacity=capacity,
            min_after_dequeue=min_after_dequeue,
            seed=first,
            seed2=second,
            shared_name=shared_name,
            name=name,
        )
        super().__init__(dtypes, shapes, _listed(names), handle)


class PriorityQueue(QueueBase):
    """A queue that gives the lowest priority first. Each element starts with that int64 scalar, which `types` omits."""

    def __init__(
        self,
        capacity: int,
        types: Types,
        shapes: Shapes | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        kinds, sizes = _listed(types), _shape_list(shapes)
        handle = raw.PriorityQueueV2(
            component_types=kinds, shapes=sizes, capacity=capacity, shared_name=shared_name, name=name
        )
        super().__init__([data_types.int64, *kinds], sizes and [TensorShape([]), *sizes], names, handle)


class StagingArea(_Components):
    """A buffer in which one run leaves tensors for a later one. A `capacity` or `memory_limit` of 0 means none."""

    def __init__(
        self,
        dtypes: Sequence[DTypeLike],
        shapes: Shapes | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        super().__init__(dtypes, shapes, names)
        self.name = shared_name or get_default_graph().unique_name(type(self).__name__)
        self.capacity, self.memory_limit = capacity, memory_limit
        with name_scope(f"{self.name}_root"):
            raw.NoOp()

    def _build(self, build: Any, name: str, *inputs: Any) -> Any:
        limits = {"capacity": self.capacity, "memory_limit": self.memory_limit}
        return build(*inputs, dtypes=self.dtypes, shared_name=self.name, name=name, **limits)

    def _result(self, tensors: list[Tensor]) -> Any:
        raw.NoOp()  # TensorFlow makes one here, and op seeds follow from the count of ops.
        return self._shaped(tensors)

    def put(self, values: Element, name: str | None = None) -> Operation:
        """An op that adds one element, and waits while the area is full."""
        with name_scope(name, f"{self.name}_put", values := self._values(values)) as scope:
            return self._build(raw.Stage, scope, self._tensors(values))

    def get(self, name: str | None = None) -> Nest:
        """Takes the oldest element, as a list of tensors or a dict by name, and waits while there is none."""
        return self._result(self._build(raw.Unstage, name or f"{self.name}_get"))

    def peek(self, index: IntLike, name: str | None = None) -> Nest:
        """The element at `index`, which stays inside. It waits until there are that many."""
        return self._result(self._build(raw.StagePeek, name or f"{self.name}_peek", index))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements inside, as an int32 scalar."""
        return self._build(raw.StageSize, name or f"{self.name}_size")

    def clear(self, name: str | None = None) -> Operation:
        """An op that drops every element."""
        return self._build(raw.StageClear, name or f"{self.name}_clear")
