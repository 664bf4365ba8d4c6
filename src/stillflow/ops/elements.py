"""What tables, queues and datasets share: handles, batching of elements, waiting, and seeded draws."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from stillflow.arrays import philox
from stillflow.arrays.primitives import Array
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel
from stillflow.core.shapes import Shape
from stillflow.ops.context import Resources
from stillflow.ops.string_tensors import host_op

POLL_SECONDS = 0.1
_WORDS_OF_A_BLOCK, _BLOCKS_AHEAD = 4, 256
# Rows of fewer entries are padded all at once, since a call for each would cost more than their copying.
_SMALL_ROW = 256


def in_both_forms(old: str, new: str, signature: str, **options: Any) -> Callable[[Kernel], Kernel]:
    """Defines a stateful op twice: `@` in its signature is a string reference in the old type, else a resource."""

    def define(kernel: Kernel) -> Kernel:
        for op_type, handle in ((old, "ref string"), (new, "resource")):
            host_op(op_type, signature.replace("@", handle), stateful=True, **options)(kernel)
        return kernel

    return define


def handle_shape(op: Operation) -> Shape:
    return (2,) if op.outputs[0].dtype.is_ref else ()


def held(handle: Any) -> Any:
    """The object in a resource or variant scalar."""
    return handle.item() if type(handle) is np.ndarray else handle


def wait_until(condition: threading.Condition, ready: Callable[[], Any], resources: Resources) -> None:
    while not ready():
        resources.check_running()
        condition.wait(POLL_SECONDS)


def acquire(lock: Any, resources: Resources) -> Any:
    """Gives the lock, which the caller releases: in a forked child, its owner has another."""
    while not lock.acquire(timeout=POLL_SECONDS):
        resources.check_running()
    return lock


def rows(tensor: Array) -> Iterable[Array]:
    if tensor.ndim == 1 and tensor.dtype == object:
        return map(tensor.__getitem__, zip(range(len(tensor)), repeat(...)))
    return tensor


def row_count(components: Sequence[Array]) -> int:
    counts = {np.shape(each)[:1] for each in components}
    if len(counts) != 1 or () in counts:
        shapes = [list(np.shape(each)) for each in components]
        raise errors.invalid(f"All components must have the same first dimension, but their shapes are {shapes}.")
    return counts.pop()[0]


def stacked(values: Sequence[Array]) -> Array:
    try:
        if type(values[0]) is not bytes and values[0].dtype != object:
            return np.array(values)
        if (kinds := set(map(type, values))) == {bytes}:
            return np.array(values, object)
        if kinds == {np.ndarray} and set(map(attrgetter("ndim"), values)) == {0}:
            return np.fromiter(map(np.ndarray.item, values), object, len(values))
        return np.concatenate([np.asarray(each, object)[None] for each in values])
    except ValueError:
        first = np.shape(values[0])
        other = next(np.shape(each) for each in values if np.shape(each) != first)
        raise errors.invalid(
            f"Cannot batch tensors with different shapes, {list(first)} and {list(other)}; pad or resize them first."
        ) from None


def padded(values: Sequence[Array], extents: Sequence[int | None], padding: Array) -> Array:
    """A batch whose rows have `extents`, where None is the largest among the values."""
    shapes = list(map(attrgetter("shape"), values))
    if set(map(len, shapes)) != {len(extents)}:
        raise errors.invalid(f"Cannot pad elements of the shapes {sorted(set(shapes))} to {list(extents)}.")
    largest = [max(sizes) for sizes in zip(*shapes)]
    if any(extent is not None and extent < size for extent, size in zip(extents, largest)):
        raise errors.DataLossError.of(f"Cannot pad an element as large as {largest} to the smaller {list(extents)}.")
    if not extents:
        return stacked(values)
    batch: Array = np.empty([len(values), *(b if a is None else a for a, b in zip(extents, largest))], padding.dtype)
    batch[...] = padding
    if len({shape[1:] for shape in set(shapes)}) == 1 and batch.size < _SMALL_ROW * len(values):
        present = np.arange(batch.shape[1]) < np.array([shape[0] for shape in shapes])[:, None]
        batch[(present, *map(slice, shapes[0][1:]))] = np.concatenate(values)
        return batch
    for index, (value, shape) in enumerate(zip(values, shapes)):
        batch[(index, *map(slice, shape), ...)] = value
    return batch


class RandomBits:
    """TensorFlow's stream of uint32 for a pair of seeds. Two zeros mean unseeded."""

    def __init__(self, seed: int, seed2: int) -> None:
        seeds = [int(each) % 2**64 for each in (seed, seed2)]
        self._first: int
        self._drawn: list[int]
        self.restore([*(seeds if any(seeds) else (int.from_bytes(os.urandom(8)) for _ in seeds)), 0])

    def draw(self, count: int) -> list[int]:
        start = self._used - self._first
        if start + count > len(self._drawn):
            block, start = divmod(self._used, _WORDS_OF_A_BLOCK)
            blocks = np.arange(count // _WORDS_OF_A_BLOCK + _BLOCKS_AHEAD)
            stream: Any = [*self._seeds, block]
            self._first, self._drawn = self._used - start, philox.blocks_at(stream, blocks).ravel().tolist()
        self._used += count
        return self._drawn[start : start + count]

    def save(self) -> list[int]:
        return [*self._seeds, self._used]

    def restore(self, state: Sequence[int]) -> None:
        *self._seeds, self._used = state
        self._first, self._drawn = self._used, list[int]()
