"""The array primitives as recorders of nodes. What depends only on constants is computed at once, by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.numpy_arrays import NUMPY, SAME_AS_NUMPY
from stillflow.arrays.primitives import Array
from stillflow.engines.native.target import Target
from stillflow.engines.native.trace import contractions, probes, sampling, windows
from stillflow.engines.native.trace.nodes import COMBINERS, Node, Reduction, dense_strides, merged
from stillflow.engines.native.trace.recorder import BOOL, INT64, Recorder, is_concrete, literal_of, memory_order
from stillflow.engines.native.trace.traced import Traced
from stillflow.engines.untraceable import NeedsValue, Untraceable

_TESTS = frozenset("isnan isinf isfinite equal not_equal less less_equal greater greater_equal".split())  # noqa: SIM905
_ELEMENTWISE = {*SAME_AS_NUMPY, "sigmoid", "erf", "erfc", "lgamma"} - {"where", "concatenate", "conjugate", "power"}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_WITH_WINDOWS = (
    "conv", "conv_input_grad", "conv_filter_grad", "depthwise", "depthwise_input_grad", "depthwise_filter_grad",
    "max_pool", "max_pool_grad",
)  # fmt: skip
# Programs for this many shapes of one step, such as its training, last and test batches, get exact kernels.
FEW_SHAPES = 3
# A reduction this short is written out, so that it fuses with what follows.
_MOST_UNROLLED = 4
# Up to this many of a row's smallest are kept in order as they are met; for more, the row is sorted.
_MOST_SELECTED = 64


class Tracer(Recorder):
    def __init__(self, target: Target, threads: int, inputs: Sequence[Any], shapes_vary: bool = False) -> None:
        super().__init__(target, threads)
        # If they vary, this is one of many programs for the same steps, so it should make few kernels of its own.
        self.inputs, self.shapes_vary = inputs, shapes_vary
        self.checks: list[Node] = []
        self.products: dict[Node, tuple[Traced, Traced]] = {}
        self.cells: dict[Cell, Array] = {}
        self.written: set[Cell] = set()
        # Where effects and checks hold only sometimes: a traced bool that says when.
        self.condition: Array = None
        # For one turn of a loop: the cells that hold what the loop takes from outside, and the writes to addresses.
        self.invariants: set[Cell] = set()
        self.puts: list[Node] = []
        # The values that this trace looked at: it is right only when they are the same.
        self.probed: list[tuple[Any, bytes]] = []
        for name in _ELEMENTWISE:
            setattr(self, name, partial(self.elementwise, name))
        for name in COMBINERS:
            setattr(self, name, partial(self.reduce, name))
        for name in _WITH_WINDOWS:
            setattr(self, name, partial(self._with_window, name))

    def __getattr__(self, name: str) -> Callable[..., Array]:
        """A primitive that has no compiled form."""

        def folded(*args: Any) -> Array:
            if not is_concrete(*args):
                raise Untraceable(f"{name} is not compiled")
            return getattr(NUMPY, name)(*args)

        return folded

    def value_of(self, x: Array, counts_turns: bool = False) -> Any:
        return probes.value_of(self, x, counts_turns) if type(x) is Traced else x

    def _operands(self, given: Sequence[Array]) -> list[Traced]:
        dtypes = {each.dtype for each in given if hasattr(each, "dtype")}
        if len(dtypes) != 1:
            raise Untraceable(f"its kernel mixes the types {sorted(map(str, dtypes))}")
        return [self.lift(each, *dtypes) for each in given]

    def _without_data(self, name: str, given: Sequence[Array]) -> Array:
        """The result if it is empty or constant, else None."""
        if all(getattr(each, "size", 1) for each in given) and not is_concrete(*given):
            return None
        return getattr(NUMPY, name)(*map(_stand_in, given))

    def elementwise(self, name: str, *given: Array) -> Array:
        if (result := self._without_data(name, given)) is not None:
            return result
        operands = self._operands(given)
        if name in _NEUTRAL:
            for kept, other in (operands, operands[::-1])[: 1 + (name in ("add", "multiply"))]:
                if literal_of(other) == _NEUTRAL[name]:
                    return kept.stretched(np.broadcast_shapes(kept.shape, other.shape))
        return self.map(name, operands, BOOL if name in _TESTS else operands[0].dtype)

    def conjugate(self, x: Array) -> Array:
        return x if type(x) is Traced else NUMPY.conjugate(x)

    def power(self, x: Array, y: Array) -> Array:
        if type(x) is Traced and is_concrete(y) and np.size(y) and np.all(y == np.ravel(y)[0]):
            result = _constant_power(self, x, float(np.ravel(y)[0]))
            if result is not None:
                return self.broadcast_to(result, np.broadcast_shapes(x.shape, np.shape(y)))
        if not is_concrete(x, y) and self._operands([x, y])[0].dtype.kind != "f":
            raise Untraceable("integer powers are not compiled")
        return self.elementwise("power", x, y)

    def where(self, condition: Array, x: Array, y: Array) -> Array:
        if (result := self._without_data("where", (condition, x, y))) is not None:
            return result
        condition, (x, y) = self.lift(condition), self._operands([x, y])
        if (constant := literal_of(condition)) is not None:
            return (x if constant else y).stretched(np.broadcast_shapes(condition.shape, x.shape, y.shape))
        return self.map("where", [x, y, condition], x.dtype)

    def cast(self, x: Array, dtype: Any) -> Array:
        if type(x) is not Traced:
            return NUMPY.cast(x, dtype)
        return x if x.dtype == dtype else self.map("cast", [x], np.dtype(dtype))

    def reduce(self, name: str, x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
        if type(x) is not Traced:
            return getattr(NUMPY, name)(x, axes, keepdims)
        reduced = {range(x.ndim)[axis] for axis in axes}
        kept_shape = tuple(1 if axis in reduced else extent for axis, extent in enumerate(x.shape))
        count = x.size // math.prod(kept_shape)
        if count <= _MOST_UNROLLED:
            places = np.ndindex(*(extent if axis in reduced else 1 for axis, extent in enumerate(x.shape)))
            terms = [x.view(kept_shape, x.strides, int(np.dot(place, x.strides))) for place in places]
            result = reduce(partial(self.elementwise, COMBINERS[name]), terms)
        else:
            result = self._reduction(name, x, reduced, kept_shape)
        kept = [axis for axis in range(x.ndim) if keepdims or axis not in reduced]
        return result.permuted(kept)

    def _reduction(self, name: str, x: Traced, reduced: set[int], kept_shape: tuple[int, ...]) -> Traced:
        is_repeated = any(extent > 1 and not stride for extent, stride in zip(x.shape, x.strides))
        order = list(range(x.ndim)) if is_repeated else memory_order(x)
        extents = tuple(kept_shape[axis] for axis in order)
        strides = {axis: 0 if axis in reduced else stride for axis, stride in zip(order, dense_strides(extents))}
        dims, size = merged((x.shape[axis], strides[axis]) for axis in order), math.prod(extents)
        node = self.node("reduce", (x.permuted(order).access,), x.dtype, size, Reduction(COMBINERS[name], dims))
        return Traced(self, node, kept_shape, tuple(strides[axis] for axis in range(x.ndim)))

    def _position_of(self, name: str, x: Array, axis: int) -> Array:
        if type(x) is not Traced:
            return getattr(NUMPY, "arg" + name)(x, axis)
        axis = range(x.ndim)[axis]
        found = x == self.reduce(name, x, (axis,), True)
        positions = self.cast(self.iota(x.shape[axis]), np.int32)[(..., *[None] * (x.ndim - 1 - axis))]
        candidates = self.where(found | (x != x) if x.dtype.kind == "f" else found, positions, x.shape[axis])
        return self.cast(self.reduce("min", candidates, (axis,)), INT64)

    def argmax(self, x: Array, axis: int) -> Array:
        return self._position_of("max", x, axis)

    def argmin(self, x: Array, axis: int) -> Array:
        return self._position_of("min", x, axis)

    def _scan(self, name: str, x: Array, axis: int) -> Array:
        if type(x) is not Traced:
            return getattr(NUMPY, "cum" + name)(x, axis)
        axis = range(x.ndim)[axis]
        detail = (COMBINERS[name], x.shape[axis], math.prod(x.shape[axis + 1 :]))
        return Traced(self, self.node("scan", (self.dense(x).access,), x.dtype, x.size, detail), x.shape)

    def cumsum(self, x: Array, axis: int) -> Array:
        return self._scan("sum", x, axis)

    def cumprod(self, x: Array, axis: int) -> Array:
        return self._scan("prod", x, axis)

    def _checked(self, indices: Array, extent: int) -> Traced:
        indices = self.cast(indices, INT64)
        self.check((indices >= 0) & (indices < extent), "an index is out of range")
        return self.lift(indices)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        if is_concrete(x, indices) or not indices.size:
            return NUMPY.take(_stand_in(x), indices, axis)
        axis = range(x.ndim)[axis]
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        positions, shape = self._checked(indices, x.shape[axis]), (*before, *indices.shape, *after)
        if not x.size:
            return self.full(shape, 0, x.dtype)
        if is_concrete(indices) and indices.size == 1:
            return self.reshape(x[(*[slice(None)] * axis, int(indices.item()))], shape)
        x = self.in_memory(x)
        table = x.view(shape, (*x.strides[:axis], *[0] * indices.ndim, *x.strides[axis + 1 :]))
        positions = positions[(..., *[None] * len(after))]
        return self.map("gather", [table, positions], x.dtype, (x.shape[axis], x.strides[axis]))

    def scatter(self, x: Array, indices: Array, updates: Array, combine: str) -> Array:
        if is_concrete(x, indices, updates):
            return NUMPY.scatter(x, indices, updates, combine)
        if not indices.size:
            return x
        positions = self._checked(indices, x.shape[0])
        if not x.size:
            return x
        rows = self.lift(updates, x.dtype)
        args = (self.dense(x), self.dense(positions), self.dense(self.broadcast_to(rows, indices.shape + x.shape[1:])))
        detail = (combine, x.shape[0], x.size // x.shape[0])
        return Traced(self, self.node("scatter", tuple(each.access for each in args), x.dtype, x.size, detail), x.shape)

    def first_occurrences(self, indices: Array) -> Array:
        if type(indices) is not Traced:
            return NUMPY.first_occurrences(indices)
        # The node's buffer holds the results, and after them a hash table that stays at most half full.
        slots = 2 << (indices.size - 1).bit_length()
        keys = self.dense(self.cast(indices, INT64)).access
        return Traced(self, self.node("first_occurrences", (keys,), INT64, indices.size + slots, slots), indices.shape)

    def argsort(self, x: Array, count: int) -> Array:
        if type(x) is not Traced or not count:
            return NUMPY.argsort(_stand_in(x), count)
        if count <= _MOST_SELECTED:
            size, detail = x.size // x.shape[-1] * count, (x.shape[-1], count)
            return Traced(
                self, self.node("select", (self.dense(x).access,), INT64, size, detail), (*x.shape[:-1], count)
            )
        # The second half of the node's buffer is the merge sort's working space.
        return Traced(self, self.node("argsort", (self.dense(x).access,), INT64, 2 * x.size, x.shape[-1]), x.shape)[
            ..., :count
        ]

    def matmul(self, a: Array, b: Array) -> Array:
        if (result := self._without_data("matmul", (a, b))) is not None:
            return result
        a, b = self._operands([a, b])
        result = contractions.matmul(self, a, b)
        if result.ndim == 2 and result.access.is_identity and result.node not in (a.node, b.node):
            self.products[result.node] = a, b
        return result

    def _with_window(self, name: str, *args: Any) -> Array:
        arrays = [each for each in args if hasattr(each, "dtype")]
        if is_concrete(*arrays) or not all(each.size for each in arrays):
            return getattr(NUMPY, name)(*map(_stand_in, args))
        return getattr(windows, name)(self, *self._operands(arrays), *args[len(arrays) :])

    def sample(self, distribution: str, stream: Array, shape: Sequence[int], dtype: Any) -> Array:
        if is_concrete(stream) or not all(shape):
            return NUMPY.sample(distribution, _stand_in(stream), shape, dtype)
        return sampling.sample(self, distribution, stream, tuple(map(int, shape)), np.dtype(dtype))

    def check(self, holds: Array, message: str) -> None:
        if self.condition is not None and (type(holds) is Traced or not np.all(holds)):
            holds = ~self.condition | holds
        if type(holds) is Traced:
            self.checks.append(self.node("check", (holds.access,), BOOL, 0))
        else:
            NUMPY.check(holds, message)

    def read(self, cell: Cell) -> Array:
        if cell not in self.cells:
            self.cells[cell] = self.source("variable", NUMPY.read(cell), cell)
        return self.cells[cell]

    def write(self, cell: Cell, value: Array) -> None:
        if self.condition is not None:
            if (old := self.read(cell)).shape != value.shape:
                raise NeedsValue("a branch changes the shape of a variable")
            value = self.where(self.condition, value, old)
        self.cells[cell] = value
        self.written.add(cell)

    def scatter_into(self, cell: Cell, indices: Array, updates: Array, combine: str) -> None:
        self.write(cell, self.scatter(self.read(cell), indices, updates, combine))

    def row_at(self, address: Traced, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Traced:
        """The dense array at an address that is computed while the program runs."""
        return Traced(self, self.new_node("point", (self.dense(address).access,), dtype, math.prod(shape)), shape)

    def put_at(self, address: Traced, value: Array) -> None:
        """Unlike a variable's update, this may happen before a check fails."""
        value = self.lift(value)
        place = self.row_at(address, (), value.dtype).stretched(value.shape)
        self.puts.append(self.new_node("put", (value.access, place.access), value.dtype, value.size))


def _stand_in(x: Any) -> Any:
    """For a result that does not depend on the elements of `x`."""
    return np.zeros(x.shape, x.dtype) if type(x) is Traced else x


def _constant_power(xp: Any, x: Traced, exponent: float) -> Array:
    """Small whole and quarter powers by products and square roots, which vectorise."""
    if not (0 < abs(exponent) <= 8 and (exponent * 4).is_integer()) or (
        x.dtype.kind != "f" and (exponent < 0 or exponent % 1)
    ):
        return None
    whole, quarters = divmod(int(abs(exponent) * 4), 4)
    root: Any = xp.sqrt(x) if quarters else None
    factors = [x] * whole + [root] * (quarters >> 1) + ([xp.sqrt(root)] if quarters & 1 else [])
    product = reduce(xp.multiply, factors)
    return product if exponent > 0 else 1 / product
