"""Makes nodes: each distinct one once, laid out in the order that its operands already have in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Array
from stillflow.engines.native.target import Target
from stillflow.engines.native.trace.nodes import SOURCES, Access, Node, Placement, dense_strides, merged, refined
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.untraceable import Untraceable

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)
COMPILED_TYPES = frozenset(np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())  # noqa: SIM905
# Other numbers are passed in memory, so that kernels which differ only in them are one kernel.
_LITERALS = (0, 1, -1, 2, 0.5, 6, math.inf, -math.inf)


def is_concrete(*arrays: Array) -> bool:
    return not any(type(each) is Traced for each in arrays)


def literal_of(x: Traced) -> Any:
    return x.node.detail if x.node.op == "literal" else None


def memory_order(x: Traced) -> list[int]:
    return sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))


class Recorder:
    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.made = 0
        self.current_op: Any = None
        self._nodes: dict[Any, Node] = {}

    def new_node(self, op: str, args: tuple[Access, ...], dtype: Any, size: int, detail: Any = None) -> Node:
        if dtype not in COMPILED_TYPES:
            raise Untraceable(f"{'string' if dtype.hasobject else dtype} values are not compiled")
        node = Node(op, args, dtype, size, detail)
        self.made += 1
        node.index, node.origin = self.made, self.current_op
        return node

    def node(self, op: str, args: tuple[Access, ...], dtype: Any, size: int, detail: Any = None) -> Node:
        key = (op, args, dtype, size, detail)
        if key not in self._nodes:
            self._nodes[key] = self.new_node(op, args, dtype, size, detail)
        return self._nodes[key]

    def forget_nodes(self) -> None:
        """Later nodes are made anew, even where an equal one exists."""
        self._nodes = {key: node for key, node in self._nodes.items() if node.op in SOURCES}

    def source(self, op: str, like: Array, detail: Any) -> Array:
        if not like.size:
            return np.empty(like.shape, like.dtype)
        return Traced(self, self.node(op, (), like.dtype, like.size, detail), like.shape)

    def iota(self, count: int) -> Traced:
        return Traced(self, self.node("iota", (), INT64, count), (count,))

    def literal(self, value: float, dtype: Any) -> Traced:
        """A number that is written into the kernel."""
        return Traced(self, self.node("literal", (), dtype, 1, value), ())

    def lift(self, x: Array, dtype: Any = None) -> Traced:
        """A constant as a traced array. Python numbers take `dtype`."""
        if type(x) is Traced:
            return x
        array = np.asarray(x, None if hasattr(x, "dtype") else dtype)
        compact = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
        if compact.size > 1 and compact.flat[0] == compact.flat[-1] and (compact == compact.flat[0]).all():
            compact = compact[(slice(1),) * compact.ndim]
        if compact.size == 1 and compact.item() in _LITERALS and str(compact.item()) != "-0.0":
            node = self.literal(compact.item(), array.dtype).node
        else:
            key = (
                array.dtype,
                compact.tobytes() if compact.size <= 64 else tuple(map(str, compact.__array_interface__.values())),
            )
            if key not in self._nodes:
                self._nodes[key] = self.new_node("constant", (), array.dtype, compact.size, compact)
            node = self._nodes[key]
        return Traced(self, node, compact.shape).stretched(array.shape)

    def map(self, op: str, operands: Sequence[Traced], dtype: Any, detail: Any = None) -> Array:
        """One elementwise node. It is computed only once along axes where all operands are repeated."""
        shape = operands[0].shape
        if any(each.shape != shape for each in operands):
            shape = np.broadcast_shapes(*(each.shape for each in operands))
            operands = [each.stretched(shape) for each in operands]
        axes = [
            axis for axis, extent in enumerate(shape) if extent > 1 and any(each.strides[axis] for each in operands)
        ]
        if len(axes) > 1 and op not in ("copy", "gather"):
            leader = next((each for each in operands if all(each.strides[axis] for axis in axes)), None)
            if leader is not None:
                axes.sort(key=lambda axis: -abs(leader.strides[axis]))
        extents = tuple(shape[axis] for axis in axes)
        args = tuple(
            Access(x.node, merged(zip(extents, [x.strides[axis] for axis in axes])), x.offset) for x in operands
        )
        strides = dict(zip(axes, dense_strides(extents)))
        node = self.node(op, args, dtype, math.prod(extents), detail)
        return Traced(self, node, shape, tuple(strides.get(axis, 0) for axis in range(len(shape))))

    def copied(self, x: Traced) -> Traced:
        return Traced(self, self.node("copy", (x.access,), x.dtype, x.size), x.shape)

    def dense(self, x: Array) -> Traced:
        """`x` as all of a buffer, in order."""
        x = self.lift(x)
        return x if x.access.is_identity and x.node.op not in ("literal", "iota") else self.copied(x)

    def in_memory(self, x: Array) -> Traced:
        x = self.lift(x)
        return self.copied(x) if x.node.op in ("literal", "iota") else x

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        if type(x) is not Traced:
            return NUMPY.reshape(x, shape)
        shape = tuple(map(int, shape))
        if min(shape, default=0) < 0 or math.prod(shape) != x.size:
            shape = np.broadcast_to(False, x.shape).reshape(shape).shape
        strides = refined(x.access.dims, shape)
        return Traced(self, self.copied(x).node, shape) if strides is None else x.view(shape, strides)

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        if type(x) is not Traced:
            return NUMPY.transpose(x, axes)
        if sorted(axis % x.ndim for axis in axes) != list(range(x.ndim)):
            raise ValueError("not a permutation")
        return x.permuted(axes)

    def broadcast_to(self, x: Array, shape: Sequence[int]) -> Array:
        if type(x) is not Traced:
            return NUMPY.broadcast_to(x, shape)
        shape = np.broadcast_to(np.broadcast_to(False, x.shape), shape).shape
        return x.stretched(shape) if all(shape) else np.empty(shape, x.dtype)

    def full(self, shape: Sequence[int], value: Any, dtype: Any) -> Array:
        return np.broadcast_to(np.asarray(value, dtype), shape)

    def assemble(self, shape: Sequence[int], pieces: Sequence[tuple[Array, Any]]) -> Traced:
        """An array made of pieces, each with the index that says where it goes. Elements outside them are undefined."""
        shape = tuple(map(int, shape))
        placed = []
        for piece, key in pieces:
            if piece.size:
                piece = self.lift(piece)
                place = Traced(self, piece.node, shape)[key]
                # Following the piece's own layout lets the loop that computes it store it too.
                order = memory_order(piece) if piece.strides[-1:] == (1,) and all(piece.strides) else range(piece.ndim)
                placed.append((piece.permuted(order).access, Placement(*place.permuted(order).access[1:])))
        name = ("assemble", math.prod(shape), *placed)
        if name not in self._nodes:
            dtype = placed[0][0].node.dtype
            stores = [self.new_node("store", (access,), dtype, 0, placement) for access, placement in placed]
            whole = self._nodes[name] = self.new_node(
                "assemble", tuple(Access(each, (), 0) for each in stores), dtype, math.prod(shape)
            )
            for store in stores:
                store.target = whole
        return Traced(self, self._nodes[name], shape)

    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array:
        if is_concrete(*arrays):
            return NUMPY.concatenate(arrays, axis)
        axis = range(arrays[0].ndim)[axis]
        if len({(each.ndim, each.dtype, each.shape[:axis], each.shape[axis + 1 :]) for each in arrays}) > 1:
            raise ValueError("the pieces do not fit together")
        pieces, end = [], 0
        for each in arrays:
            start, end = end, end + each.shape[axis]
            pieces.append((each, (*[slice(None)] * axis, slice(start, end))))
        shape = (*arrays[0].shape[:axis], end, *arrays[0].shape[axis + 1 :])
        filled = [each for each in arrays if each.size]
        return filled[0] if len(filled) == 1 else self.assemble(shape, pieces)

    def embed(self, x: Array, shape: Sequence[int], key: tuple[slice, ...], fill: Any = 0) -> Array:
        if type(x) is not Traced:
            return NUMPY.embed(x, shape, key, fill) if x.size else self.full(shape, fill, x.dtype)
        shape = tuple(map(int, shape))
        key = (*key, *[slice(None)] * (len(shape) - len(key)))
        spans = [range(extent)[each] for extent, each in zip(shape, key)]
        x = self.broadcast_to(x, tuple(map(len, spans)))
        if x.shape == shape:
            return x[key]
        blank, pieces = self.lift(self.full(shape, fill, x.dtype)), []
        for axis, span in enumerate(spans):
            low, high, step = min(span[0], span[-1]), max(span[0], span[-1]), abs(span.step)
            gaps = (slice(low + phase, high, step) for phase in range(1, step if len(span) > 1 else 1))
            for outside in (slice(low), *gaps, slice(high + 1, None)):
                pieces.append((blank[(*key[:axis], outside)], (*key[:axis], outside)))
        return self.assemble(shape, [*pieces, (x, key)])
