"""The primitives as they are recorded. Where every operand is known, NumPy computes the result instead."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.numpy_arrays import NUMPY, SAME_AS_NUMPY
from stillflow.arrays.primitives import Array, Window
from stillflow.engines.untraceable import NeedsValue, Untraceable
from stillflow.engines.xla import probes
from stillflow.engines.xla.jax_arrays import JAX
from stillflow.engines.xla.nodes import Node, Traced

_MOST_PROBES = 256
_MOST_COMPARED_ELEMENTS = 64
_ELEMENTWISE = {*SAME_AS_NUMPY, "sigmoid", "erf", "erfc", "lgamma", "digamma"} - {"where", "concatenate"}
# By how many arrays they take before their other arguments.
_PLAIN = {
    1: "sum prod max min argmax argmin cumsum cumprod argsort first_occurrences transpose max_pool",
    2: "matmul conv conv_input_grad conv_filter_grad depthwise depthwise_input_grad depthwise_filter_grad",
}


def is_compiled(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | jax.Array) and _is_number(value.dtype)


def _is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufc" or dtype.name == "bfloat16"


def _settled(x: Array) -> Array:
    return x.node.known if type(x) is Traced and x.node.known is not None else x


def _hashable(parameter: Any) -> Any:
    if isinstance(parameter, Window):
        return Window(*map(_hashable, parameter))
    if isinstance(parameter, list | tuple | range) or np.ndim(parameter):
        return tuple(map(_hashable, parameter))
    return parameter.item() if isinstance(parameter, np.generic | np.ndarray) else parameter


@functools.lru_cache(4096)
def _result_type(op: str, operands: tuple[Any, ...], params: tuple[Any, ...]) -> Any:
    specs = [jax.ShapeDtypeStruct(*each) for each in operands]
    return jax.eval_shape(lambda *arrays: getattr(JAX, op)(*arrays, *params), *specs)


def _spans(shape: Sequence[int], key: Sequence[Any]) -> list[range]:
    """What a basic index takes of each axis."""
    key = [each for each in key if each is not None]
    split = next((place for place, each in enumerate(key) if each is Ellipsis), len(key))
    before, after = key[:split], key[split + 1 :]
    spans = []
    for extent, each in zip(shape, [*before, *[slice(None)] * (len(shape) - len(before) - len(after)), *after]):
        taken = range(extent)[each if isinstance(each, slice) else operator.index(each)]
        spans.append(taken if isinstance(taken, range) else range(taken, taken + 1))
    return spans


class Tracer:
    def __init__(self, inputs: Sequence[Any]) -> None:
        self.inputs = inputs
        self.nodes: list[Node] = []
        self.checks: list[Node] = []
        self.probed: list[tuple[Any, bytes]] = []
        # The present value of each variable that was touched.
        self.cells: dict[Cell, Array] = {}
        self.written: dict[Cell, None] = {}
        self.current_op: Any = None
        # Inside a branch that may not be taken: the traced bool under which checks and writes count.
        self.condition: Array = None
        self._sources: dict[Any, Node] = {}
        for name in _ELEMENTWISE:
            setattr(self, name, functools.partial(self._elementwise, name))
        for count, names in _PLAIN.items():
            for name in names.split():
                setattr(self, name, self._plain(name, count))

    @property
    def made(self) -> int:
        return len(self.nodes)

    def source(self, op: str, like: Array, which: Any) -> Array:
        if not like.size:
            return np.empty(like.shape, like.dtype)
        return Traced(self, self._sources.setdefault((op, which), Node(op, (), (which,), like.shape, like.dtype)))

    def lift(self, x: Array) -> Node:
        if type(x := _settled(x)) is Traced:
            return x.node
        x = np.asarray(x)
        if not _is_number(x.dtype):
            raise Untraceable(f"{'string' if x.dtype.hasobject else x.dtype} values are not compiled")
        place = x.tobytes() if x.size <= _MOST_COMPARED_ELEMENTS else (x.ctypes.data, x.strides)
        node = self._sources.setdefault((x.dtype, x.shape, place), Node("constant", (), (), x.shape, x.dtype))
        if node.known is None:
            node.known = x
        return node

    def record(self, op: str, arrays: Sequence[Array], params: Any = (), shape: Any = None, dtype: Any = None) -> Array:
        args = tuple(map(self.lift, arrays))
        if shape is None:
            found = _result_type(op, tuple((each.shape, each.dtype) for each in args), params)
            shape, dtype = found.shape, found.dtype
        node = Node(op, args, params, tuple(shape), args[0].dtype if dtype is None else dtype)
        if not math.prod(shape):
            return np.empty(node.shape, node.dtype)
        node.index = len(self.nodes)
        self.nodes.append(node)
        return Traced(self, node)

    def _are_known(self, *arrays: Array) -> bool:
        return not any(type(_settled(each)) is Traced for each in arrays)

    def _plain(self, name: str, count: int) -> Callable[..., Array]:
        def primitive(*arguments: Any, keepdims: bool = False) -> Array:
            arrays, params = arguments[:count], arguments[count:] + (True,) * bool(keepdims)
            if self._are_known(*arrays):
                return getattr(NUMPY, name)(*map(_settled, arrays), *params)
            return self.record(name, arrays, _hashable(params))

        return primitive

    def _alike(self, operands: Sequence[Array]) -> list[Array]:
        dtype = next(each.dtype for each in operands if hasattr(each, "dtype"))
        typed = [each if hasattr(each, "dtype") else np.asarray(each, dtype) for each in operands]
        if any(each.dtype != dtype for each in typed):
            raise Untraceable("its operands differ in type")
        return typed

    def _elementwise(self, name: str, *operands: Array) -> Array:
        if self._are_known(*operands):
            return getattr(NUMPY, name)(*map(_settled, operands))
        typed = self._alike(operands)
        dtype = _result_type(name, (((), typed[0].dtype),) * len(typed), ()).dtype
        return self.record(name, typed, (), np.broadcast_shapes(*(each.shape for each in typed)), dtype)

    def where(self, condition: Array, x: Array, y: Array) -> Array:
        if self._are_known(condition, x, y):
            return NUMPY.where(*map(_settled, (condition, x, y)))
        x, y = self._alike((x, y))
        return self.record(
            "where", (condition, x, y), (), np.broadcast_shapes(condition.shape, x.shape, y.shape), x.dtype
        )

    def cast(self, x: Array, dtype: Any) -> Array:
        dtype = np.dtype(dtype)
        if self._are_known(x):
            return NUMPY.cast(_settled(x), dtype)
        if not _is_number(dtype):
            raise Untraceable(f"{dtype} values are not compiled")
        return x if dtype == x.dtype else self.record("cast", [x], (dtype,), x.shape, dtype)

    def full(self, shape: Sequence[int], value: Any, dtype: Any) -> Array:
        return np.broadcast_to(np.asarray(value, dtype), shape)

    def _reshaping(self, name: str, x: Array, shape: Sequence[int]) -> Array:
        if self._are_known(x):
            return getattr(NUMPY, name)(_settled(x), shape)
        shape = getattr(NUMPY, name)(np.broadcast_to(False, x.shape), _hashable(shape)).shape
        return x if shape == x.shape else self.record(name, [x], (shape,), shape)

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return self._reshaping("reshape", x, shape)

    def broadcast_to(self, x: Array, shape: Sequence[int]) -> Array:
        return self._reshaping("broadcast_to", x, shape)

    def index(self, x: Traced, key: tuple[Any, ...]) -> Array:
        if self._are_known(x):
            return x.node.known[key]
        shape, spans = np.broadcast_to(False, x.shape)[key].shape, _spans(x.shape, key)
        taken = tuple(map(len, spans))
        if any(span.step != 1 and len(span) > 1 for span in spans):
            x = self.record("strided", [x], (tuple(spans),), taken)
        elif taken == (1, *x.shape[1:]) and len(shape) < x.ndim:
            x = self.record("row", [x, np.int32(spans[0].start)], (), taken[1:])
        elif taken != x.shape:
            x = self.record("block", [x, np.array([span.start for span in spans], np.int32)], (taken,), taken)
        return self.reshape(x, shape)

    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array:
        if self._are_known(*arrays):
            return NUMPY.concatenate([_settled(each) for each in arrays], axis)
        arrays, first = self._alike(arrays), arrays[0]
        if axis == 0 and first.shape[:1] == (1,) and all(each.shape == first.shape for each in arrays):
            # As a stack, the rows that a scan made are seen to be its result already.
            return self.record("stack", [self._only_row(each) for each in arrays], (), (len(arrays), *first.shape[1:]))
        return self.record("concatenate", arrays, (int(axis),))

    def _only_row(self, x: Array) -> Array:
        if type(x) is Traced and x.node.op == "reshape" and x.node.args[0].shape == x.shape[1:]:
            return Traced(self, x.node.args[0])
        return self.reshape(x, x.shape[1:])

    def embed(self, x: Array, shape: Sequence[int], key: tuple[slice, ...], fill: Any = 0) -> Array:
        if self._are_known(x):
            return NUMPY.embed(_settled(x), shape, key, fill)
        shape, spans = _hashable(shape), tuple(_spans(shape, key))
        if not all(spans):
            return self.full(shape, fill, x.dtype)
        x = self.broadcast_to(x, tuple(map(len, spans)))
        return self.record("embed", [x, np.asarray(fill, x.dtype)], (shape, spans), shape)

    def _checked(self, indices: Array, extent: int) -> Array:
        if indices.dtype.itemsize < 4:
            indices = self.cast(indices, np.int32)
        self.check((_settled(indices) >= 0) & (_settled(indices) < extent), "An index is out of range.")
        return indices

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        if self._are_known(x, indices):
            return NUMPY.take(_settled(x), _settled(indices), axis)
        axis = range(x.ndim)[axis]
        if not x.shape[axis] and indices.size:
            raise IndexError("There is nothing to take from.")
        shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
        return self.record("take", [x, self._checked(indices, x.shape[axis])], (axis,), shape)

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        if self._are_known(x, indices, updates):
            return NUMPY.scatter(_settled(x), _settled(indices), _settled(updates), combine)
        x, updates = self._alike((x, updates))
        updates = self.broadcast_to(updates, indices.shape + x.shape[1:])
        indices = self._checked(indices, x.shape[0])
        return self.record("scatter", [x, indices, updates], (combine,), x.shape) if indices.size else x

    def max_pool_grad(self, x: Array, pooled: Array, grad: Array, window: Window) -> Array:
        if max(window.dilations) > 1:
            raise Untraceable("XLA has no gradient for a dilated pool")
        return self._plain("max_pool_grad", 3)(x, pooled, grad, window)

    def sample(self, distribution: str, stream: Array, shape: Sequence[int], dtype: Any) -> Array:
        if self._are_known(stream):
            return NUMPY.sample(distribution, _settled(stream), shape, dtype)
        if distribution == "truncated_normal":
            raise Untraceable("it draws until a number is accepted")
        shape, dtype = _hashable(shape), np.dtype(dtype)
        return self.record("sample", [stream], (distribution, shape, dtype), shape, dtype)

    def check(self, holds: Array, message: str) -> None:
        if self._are_known(holds):
            NUMPY.check(_settled(holds), message)
        else:
            holds = holds if self.condition is None else holds | ~self.condition
            self.checks.append(self.record("min", [holds], (tuple(range(holds.ndim)),), ()).node)

    def read(self, cell: Cell) -> Array:
        if cell not in self.cells:
            if cell.value is None:
                raise cell.uninitialized()
            if not is_compiled(cell.value):
                raise Untraceable("it reads a variable of a type that only the host has")
            self.cells[cell] = self.source("variable", cell.value, cell)
        return self.cells[cell]

    def write(self, cell: Cell, value: Array) -> None:
        self.lift(value)
        if self.condition is not None:
            if (old := self.read(cell)).shape != value.shape:
                raise NeedsValue("a branch changes the shape of a variable")
            value = self.where(self.condition, value, old)
        self.cells[cell], self.written[cell] = value, None

    def scatter_into(self, cell: Cell, indices: Array, updates: Array, combine: str) -> None:
        self.write(cell, self.scatter(self.read(cell), indices, updates, combine))

    def value_of(self, x: Array, counts_turns: bool = False) -> np.ndarray:
        if self._are_known(x):
            return _settled(x)
        for node in [*(probes.loop_bounds(x.node) if counts_turns else ()), x.node]:
            if node.known is None:
                if len(self.probed) == _MOST_PROBES:
                    raise NeedsValue("it looks at too many values")
                probe = probes.Probe(node)
                node.known = np.array(probe.value(self.inputs))
                self.probed.append((probe, node.known.tobytes()))
        return x.node.known
