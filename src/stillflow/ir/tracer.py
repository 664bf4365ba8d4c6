"""The array primitives as recorders of nodes. What depends only on constants is computed at once, by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import NeedsValue, Untraceable
from stillflow.arrays.numpy_arrays import NUMPY, extreme
from stillflow.arrays.primitives import Array
from stillflow.arrays.spans import Span, span_of, spelled_out
from stillflow.ir import values
from stillflow.ir.dims import Dim, Size, is_static
from stillflow.ir.guards import Guards
from stillflow.ir.nodes import Graph, Node
from stillflow.ir.rules import ELEMENTWISE, INT64, REDUCTIONS, RULES
from stillflow.ir.traced import Traced

_MOST_COMPARED_ELEMENTS = 64
# By how many arrays they take before their other arguments.
_PLAIN = {
    1: "first_occurrences argsort max_pool",
    2: "matmul conv conv_input_grad conv_filter_grad depthwise depthwise_input_grad depthwise_filter_grad",
    3: "max_pool_grad",
}


def settled(x: Array) -> Array:
    """As NumPy, if its value is known and holds no symbol."""
    is_known = type(x) is Traced and x.node.known is not None and not x.node.known.dtype.hasobject
    return x.node.known if is_known else x


def _is_concrete(*items: Any) -> bool:
    for each in items:
        kind = type(each)
        if kind is Traced or kind is Dim or (isinstance(each, tuple) and not _is_concrete(*each)):
            return False
    return True


def _plain(attribute: Any) -> Any:
    """Hashable, and with Python's numbers."""
    if isinstance(attribute, np.ndarray | np.generic):
        attribute = attribute.tolist()
    if isinstance(attribute, list | tuple | range):
        return tuple.__new__(type(attribute) if isinstance(attribute, tuple) else tuple, map(_plain, attribute))
    return attribute


def _shape(given: Sequence[Size]) -> tuple[Size, ...]:
    shape = _plain(given)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {shape} has a negative extent")
    return shape


class Tracer:
    """`is_compiled` says which dtypes the engine has. `guards` holds the inputs, and makes the symbols."""

    def __init__(self, guards: Guards, is_compiled: Callable[[np.dtype[Any]], bool]) -> None:
        self.guards, self.is_compiled = guards, is_compiled
        self.graph = Graph(guards.sizes)
        guards.sizes.xp = self
        # The present value of each variable that was touched.
        self.cells: dict[Cell, Array] = {}
        self.written: dict[Cell, None] = {}
        self.current_op: Any = None
        # Inside a branch that may not be taken: the traced bool under which checks and writes count.
        self.condition: Array = None
        self._sources: dict[Any, Node] = {}
        for name in ELEMENTWISE:
            setattr(self, name, partial(self._elementwise, name))
        for name in REDUCTIONS:
            setattr(self, name, partial(self._reduce, name))
        for name in ("argmax", "argmin", "cumsum", "cumprod"):
            setattr(self, name, partial(self._along, name))
        for count, names in _PLAIN.items():
            for name in names.split():
                setattr(self, name, partial(self._apply, name, count))

    def finish(self, outputs: Sequence[Any]) -> Graph:
        """Closes the trace."""

        def root(value: Any) -> Any:
            value = settled(value)
            return value.node if type(value) is Traced else value

        self.graph.outputs = [root(each) for each in outputs]
        self.graph.writes = {cell: root(self.cells[cell]) for cell in self.written}
        self.graph.sizes.is_closed, self.graph.sizes.xp = True, None
        return self.graph

    def _node(self, primitive: str, args: tuple[Node, ...], attrs: Any, dtype: Any, shape: tuple[Size, ...]) -> Node:
        if not self.is_compiled(dtype):
            raise Untraceable(f"{'string' if dtype.hasobject else dtype} values are not compiled")
        node = Node(primitive, args, attrs, dtype, shape)
        node.origin = self.current_op
        return node

    def source(self, primitive: str, which: Any, dtype: np.dtype[Any], shape: tuple[Size, ...]) -> Array:
        """An "input" by its place, or a "variable" by its cell."""
        if 0 in shape:
            return self.full(shape, 0, dtype)
        if (primitive, which) not in self._sources:
            self._sources[primitive, which] = self._node(primitive, (), (which,), dtype, shape)
        return Traced(self, self._sources[primitive, which])

    def _constant(self, key: Any, value: np.ndarray, dtype: np.dtype[Any]) -> Node:
        if key not in self._sources:
            node = self._sources[key] = self._node("constant", (), (), dtype, value.shape)
            node.become_source(value)
        return self._sources[key]

    def lift(self, x: Array, dtype: Any = None) -> Node:
        """Python numbers and sizes take `dtype`."""
        if type(x) is Dim:
            x = self.sizes(x, dtype)
        if type(x) is Traced:
            return x.node
        x = np.asarray(x, None if hasattr(x, "dtype") else dtype)
        is_small = x.size <= _MOST_COMPARED_ELEMENTS
        return self._constant((x.dtype, x.shape, x.tobytes() if is_small else (x.ctypes.data, x.strides)), x, x.dtype)

    def record(self, primitive: str, operands: Sequence[Array], *attrs: Any, empty: Any = 0) -> Array:
        """`empty` is the value of the result's elements if an operand has none."""
        args = tuple([each if type(each) is Node else self.lift(each) for each in operands])
        dtype, shape = RULES[primitive](*args, *attrs)
        if primitive != "broadcast_to" and (0 in shape or any(0 in each.shape for each in args)):
            return self.full(shape, empty, dtype)
        node = self._node(primitive, args, attrs, dtype, shape)
        node.index = len(self.graph.nodes)
        self.graph.nodes.append(node)
        return Traced(self, node)

    def _alike(self, operands: Sequence[Array]) -> list[Node]:
        dtypes = {each.dtype for each in operands if hasattr(each, "dtype")}
        if len(dtypes) != 1:
            raise Untraceable(f"its kernel mixes the types {sorted(map(str, dtypes))}")
        return [self.lift(each, *dtypes) for each in operands]

    def _elementwise(self, name: str, *operands: Array) -> Array:
        operands = tuple(map(settled, operands))
        return getattr(NUMPY, name)(*operands) if _is_concrete(*operands) else self.record(name, self._alike(operands))

    def _apply(self, name: str, count: int, *arguments: Any, empty: Any = 0) -> Array:
        arrays, attrs = [settled(each) for each in arguments[:count]], _plain(arguments[count:])
        if _is_concrete(*arrays, attrs):
            return getattr(NUMPY, name)(*arrays, *attrs)
        empty = extreme(arrays[0].dtype, False) if name == "max_pool" else empty
        return self.record(name, self._alike(arrays), *attrs, empty=empty)

    def _reduce(self, name: str, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        if not axes:
            return x
        axes = tuple(sorted(range(x.ndim)[axis] for axis in axes))
        empty = {"sum": 0, "prod": 1}[name] if name in ("sum", "prod") else extreme(x.dtype, name == "min")
        return self._apply(name, 1, x, axes, bool(keepdims), empty=empty)

    def _along(self, name: str, x: Array, axis: int) -> Array:
        return self._apply(name, 1, x, range(x.ndim)[axis])

    def where(self, condition: Array, x: Array, y: Array) -> Array:
        operands = [settled(each) for each in (condition, x, y)]
        if _is_concrete(*operands):
            return NUMPY.where(*operands)
        return self.record("where", [operands[0], *self._alike(operands[1:])])

    def cast(self, x: Array, dtype: Any) -> Array:
        return x if x.dtype == dtype else self._apply("cast", 1, x, np.dtype(dtype))

    def sizes(self, sizes: Any, dtype: Any) -> Array:
        array, dtype = np.array(sizes, object), np.dtype(dtype)
        if is_static(*array.flat):
            return array.astype(dtype)
        kept = dtype if dtype in values.SIZE_TYPES else INT64
        return self.cast(Traced(self, self._constant((kept, array.shape, *array.flat), array, kept)), dtype)

    def arange(self, count: Size, dtype: Any) -> Array:
        return np.arange(count, dtype=dtype) if is_static(count) else self.cast(self.record("iota", [], count), dtype)

    def full(self, shape: Sequence[Size], value: Any, dtype: Any) -> Array:
        return self.broadcast_to(self.sizes(value, dtype) if type(value) is Dim else np.asarray(value, dtype), shape)

    def broadcast_to(self, x: Array, shape: Sequence[Size]) -> Array:
        shape = _shape(shape)
        return x if _is_same(x.shape, shape) else self._apply("broadcast_to", 1, x, shape)

    def reshape(self, x: Array, shape: Sequence[Size]) -> Array:
        extents = list(_plain(shape))
        if -1 in extents:
            free = extents.index(-1)
            others = math.prod(extents[:free] + extents[free + 1 :])
            if others <= 0:
                raise ValueError(f"cannot reshape to {shape}")
            extents[free] = x.size // others
        return x if _is_same(x.shape, extents) else self._apply("reshape", 1, x, _shape(extents))

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return self._apply("transpose", 1, x, [range(x.ndim)[axis] for axis in axes])

    def index(self, x: Array, key: Any) -> Array:
        x, key = settled(x), spelled_out(key, x.ndim)
        if _is_concrete(x, *((each.start, each.stop) if type(each) is slice else each for each in key)):
            return x[(*key, ...)]
        spans, shape = list[Span](), []
        for item in key:
            if type(item) is slice:
                spans.append(span_of(x.shape[len(spans)], item))
            elif item is not None:
                extent, at = x.shape[len(spans)], item if type(item) is Dim else int(item)
                if not -extent <= at < extent:
                    raise IndexError(f"the index {at} is outside the extent {extent}")
                spans.append(Span(at + extent if at < 0 else at, 1, 1))
                continue
            shape.append(1 if item is None else spans[-1].count)
        if not _is_same([each.count for each in spans], x.shape) or any(each.step < 0 for each in spans):
            x = self.record("slice", [x], tuple(spans))
        return self.reshape(x, shape)

    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array:
        arrays = [settled(each) for each in arrays]
        if _is_concrete(*arrays):
            return NUMPY.concatenate(arrays, axis)
        axis, nodes = range(arrays[0].ndim)[axis], self._alike(arrays)
        RULES["concatenate"](*nodes, axis)
        filled = [each for each in arrays if each.shape[axis] != 0] or arrays[:1]
        return filled[0] if len(filled) == 1 else self.record("concatenate", filled, axis)

    def embed(self, x: Array, shape: Sequence[Size], key: tuple[slice, ...], fill: Any = 0) -> Array:
        x, shape = settled(x), _shape(shape)
        spans = [span_of(*each) for each in zip(shape, spelled_out(tuple(key), len(shape)))]
        if _is_concrete(x, shape, *spans):
            return NUMPY.embed(x, shape, key, fill) if x.size else self.full(shape, fill, x.dtype)
        x = self.broadcast_to(x, [each.count for each in spans])
        x = self.index(x, tuple(slice(None, None, -1 if each.step < 0 else 1) for each in spans))
        rising = tuple(Span(start + (count - 1) * min(step, 0), count, abs(step)) for start, count, step in spans)
        return x if _is_same(x.shape, shape) else self.record("embed", [x], shape, rising, fill, empty=fill)

    def _checked(self, indices: Array, extent: Size) -> Array:
        indices = self.cast(indices, np.int32) if indices.dtype.itemsize < 4 else indices
        self.check((indices >= 0) & (indices < extent), "An index is out of range.")
        return indices

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        x, indices, axis = settled(x), settled(indices), range(x.ndim)[axis]
        if _is_concrete(x, indices):
            return NUMPY.take(x, indices, axis)
        return self.record("take", [x, self._checked(indices, x.shape[axis])], axis)

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        x, indices, updates = map(settled, (x, indices, updates))
        if _is_concrete(x, indices, updates):
            return NUMPY.scatter(x, indices, updates, combine)
        updates = self.broadcast_to(Traced(self, self._alike((x, updates))[1]), indices.shape + x.shape[1:])
        indices = self._checked(indices, x.shape[0])
        return x if 0 in indices.shape else self.record("scatter", [x, indices, updates], combine)

    def sample(self, distribution: str, stream: Array, shape: Sequence[Size], dtype: Any) -> Array:
        if _is_concrete(stream := settled(stream), shape := _shape(shape)):
            return NUMPY.sample(distribution, stream, shape, dtype)
        return self.record("sample", [stream], distribution, shape, np.dtype(dtype))

    def check(self, holds: Array, message: str) -> None:
        holds = settled(holds)
        if type(holds) is Traced and 0 in holds.shape:
            return
        if self.condition is not None and (type(holds) is Traced or not np.all(holds)):
            holds = ~self.condition | holds
        if type(holds) is Traced and not values.follows_from_sizes(holds.node):
            self.graph.effects.append(self.record("check", [holds]).node)
        else:
            NUMPY.check(self.value_of(holds), message)

    def read(self, cell: Cell) -> Array:
        if type(cell) is not Cell:
            raise Untraceable("it reads a variable of a type that only the host has")
        if cell not in self.cells:
            if cell.value is None:
                raise cell.uninitialized()
            self.cells[cell] = self.source("variable", cell, cell.value.dtype, self.guards.variable(cell))
        return self.cells[cell]

    def write(self, cell: Cell, value: Array) -> None:
        self.lift(value)
        self.guards.variable(cell)
        if self.condition is not None:
            if (old := self.read(cell)).shape != value.shape:
                raise NeedsValue("a branch changes the shape of a variable")
            value = self.where(self.condition, value, old)
        self.cells[cell], self.written[cell] = value, None

    def scatter_into(self, cell: Cell, indices: Array, updates: Array, combine: str) -> None:
        self.write(cell, self.scatter(self.read(cell), indices, updates, combine))

    def value_of(self, x: Array) -> np.ndarray:
        """As plain numbers, which the program is then specialised to."""
        return values.concrete_value(self.guards, x.node) if type(x) is Traced else x

    def sizes_of(self, x: Array) -> np.ndarray:
        """As an array of objects, if any of its elements is symbolic."""
        return values.symbolic_value(self.guards, x.node) if type(x) is Traced else x


def _is_same(a: Sequence[Size], b: Sequence[Size]) -> bool:
    """Whatever the sizes are, so it leaves no guard."""
    return len(a) == len(b) and all(x is y or (is_static(x, y) and x == y) for x, y in zip(a, b))
