"""Each of the IR's primitives as stages. A method takes a node's operands, as views, and then its attributes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from stillflow.arrays.fallback import Untraceable
from stillflow.arrays.primitives import Array
from stillflow.engines.native.lower import contractions, sampling, windows
from stillflow.engines.native.lower.recorder import Recorder, literal_of, memory_order
from stillflow.engines.native.lower.stages import COMBINERS, MOST_SELECTED, Reduction, Stage, dense_strides, merged
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, is_static
from stillflow.ir.rules import BOOL, ELEMENTWISE, INT64, TESTS, broadcast
from stillflow.jit.target import Target

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_WITH_WINDOWS = (
    "conv", "conv_input_grad", "conv_filter_grad", "depthwise", "depthwise_input_grad", "depthwise_filter_grad",
    "max_pool", "max_pool_grad",
)  # fmt: skip
# A reduction this short is written out, so that it fuses with what follows.
_MOST_UNROLLED = 4
_LARGEST_INT32 = (1 << 31) - 1


class Primitives(Recorder):
    def __init__(self, target: Target, threads: int) -> None:
        super().__init__(target, threads)
        # The factors of each plain matrix product.
        self.products: dict[Stage, tuple[View, View]] = {}
        # The checks and the writes to addresses.
        self.effects: list[Stage] = []
        for name in ELEMENTWISE - {"conjugate", "power"}:
            setattr(self, name, partial(self.elementwise, name))
        for name in COMBINERS:
            setattr(self, name, partial(self.reduce, name))
        for name in _WITH_WINDOWS:
            setattr(self, name, partial(getattr(windows, name), self))

    def _operands(self, given: Sequence[Array]) -> list[View]:
        dtype = next(each.dtype for each in given if hasattr(each, "dtype"))
        return [each if type(each) is View else self.lift(each, dtype) for each in given]

    def elementwise(self, name: str, *given: Array) -> View:
        operands = self._operands(given)
        if name in _NEUTRAL:
            for kept, other in (operands, operands[::-1])[: 1 + (name in ("add", "multiply"))]:
                if literal_of(other) == _NEUTRAL[name]:
                    return kept.stretched(broadcast(kept.shape, other.shape))
        return self.map(name, operands, BOOL if name in TESTS else operands[0].dtype)

    def conjugate(self, x: View) -> View:
        return x

    def power(self, x: View, y: View) -> View:
        exponent = y.stage.detail.item() if y.stage.op == "constant" and y.stage.size == 1 else literal_of(y)
        if exponent is not None and (result := _constant_power(self, x, float(exponent))) is not None:
            return result.stretched(broadcast(x.shape, y.shape))
        if x.dtype.kind != "f":
            raise Untraceable("integer powers are not compiled")
        return self.elementwise("power", x, y)

    def where(self, condition: View, x: Array, y: Array) -> View:
        x, y = self._operands([x, y])
        if (constant := literal_of(condition)) is not None:
            return (x if constant else y).stretched(broadcast(condition.shape, x.shape, y.shape))
        return self.map("where", [x, y, condition], x.dtype)

    def cast(self, x: View, dtype: Any) -> View:
        return x if x.dtype == dtype else self.map("cast", [x], np.dtype(dtype))

    def reduce(self, name: str, x: View, axes: tuple[int, ...], keepdims: bool = False) -> View:
        kept_shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
        extents = [extent if axis in axes else 1 for axis, extent in enumerate(x.shape)]
        if is_static(*extents) and math.prod(extents) <= _MOST_UNROLLED:
            shifts = (sum(at * stride for at, stride in zip(place, x.strides)) for place in np.ndindex(*extents))
            result = reduce(
                partial(self.elementwise, COMBINERS[name]), [x.view(kept_shape, x.strides, each) for each in shifts]
            )
        else:
            result = self._reduction(name, x, axes, kept_shape)
        return result.permuted([axis for axis in range(x.ndim) if keepdims or axis not in axes])

    def _reduction(self, name: str, x: View, axes: tuple[int, ...], kept_shape: tuple[Size, ...]) -> View:
        is_repeated = any(extent != 1 and not stride for extent, stride in zip(x.shape, x.strides))
        order = list(range(x.ndim)) if is_repeated else memory_order(x)
        extents = tuple(kept_shape[axis] for axis in order)
        strides = {axis: 0 if axis in axes else stride for axis, stride in zip(order, dense_strides(extents))}
        walk, size = merged((x.shape[axis], strides[axis]) for axis in order), math.prod(extents)
        stage = self.stage("reduce", (x.permuted(order).access,), x.dtype, size, Reduction(COMBINERS[name], walk))
        return View(self, stage, kept_shape, tuple(strides[axis] for axis in range(x.ndim)))

    def _position_of(self, name: str, x: View, axis: int) -> View:
        if x.dtype.kind == "f":
            x = self.where(x == x, x, -math.inf if name == "max" else math.inf)
        found = x == self.reduce(name, x, (axis,), True)
        positions = self.cast(self.iota(x.shape[axis]), np.int32)[(..., *[None] * (x.ndim - 1 - axis))]
        candidates = self.where(found, positions, x.shape[axis])
        return self.cast(self.reduce("min", candidates, (axis,)), INT64)

    def argmax(self, x: View, axis: int) -> View:
        return self._position_of("max", x, axis)

    def argmin(self, x: View, axis: int) -> View:
        return self._position_of("min", x, axis)

    def _scan(self, name: str, x: View, axis: int) -> View:
        detail = (COMBINERS[name], math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
        return View(self, self.stage("scan", (self.dense(x).access,), x.dtype, x.size, detail), x.shape)

    def cumsum(self, x: View, axis: int) -> View:
        return self._scan("sum", x, axis)

    def cumprod(self, x: View, axis: int) -> View:
        return self._scan("prod", x, axis)

    def take(self, x: View, indices: View, axis: int) -> View:
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        shape, strides = (
            (*before, *indices.shape, *after),
            (*x.strides[:axis], *[0] * indices.ndim, *x.strides[axis + 1 :]),
        )
        is_one = indices.stage.op == "constant" and indices.stage.size == 1
        if (index := indices.stage.detail.item() if is_one else literal_of(indices)) is not None and is_static(
            x.shape[axis]
        ):
            # An index out of range fails its check.
            return x.view(shape, strides, x.strides[axis] * min(max(index, 0), x.shape[axis] - 1))
        x = self.in_memory(x)
        table = x.view(shape, (*x.strides[:axis], *[0] * indices.ndim, *x.strides[axis + 1 :]))
        return self.map(
            "gather", [table, indices[(..., *[None] * len(after))]], x.dtype, (x.shape[axis], x.strides[axis])
        )

    def scatter(self, x: View, indices: View, updates: View, combine: str) -> View:
        args = tuple(self.dense(each).access for each in (x, indices, updates))
        detail = (combine, x.shape[0], math.prod(x.shape[1:]))
        return View(self, self.stage("scatter", args, x.dtype, x.size, detail), x.shape)

    def first_occurrences(self, indices: View) -> View:
        # The stage's buffer holds the results, and after them a hash table that stays at most half full.
        keys, count = self.dense(self.cast(indices, INT64)).access, indices.size
        return View(self, self.stage("first_occurrences", (keys,), INT64, 3 * count, 2 * count), indices.shape)

    def argsort(self, x: View, count: Size) -> View:
        keys, rows = (self.dense(x).access,), math.prod(x.shape[:-1])
        if is_static(count) and count <= MOST_SELECTED:
            stage = self.stage("select", keys, INT64, rows * count, (rows, x.shape[-1], count))
            return View(self, stage, (*x.shape[:-1], count))
        is_packed = x.dtype.itemsize <= 4
        keys = (self.dense(self._packed_keys(x)).access,) if is_packed else keys
        # The second half of the stage's buffer is the merge sort's working space.
        stage = self.stage("argsort", keys, INT64, 2 * x.size, (rows, x.shape[-1], is_packed))
        order = View(self, stage, x.shape)[..., :count]
        return order & 0xFFFFFFFF if is_packed else order

    def _packed_keys(self: Any, x: View) -> View:
        """Integers that sort as the elements do, each with its position in its low half."""
        if x.dtype.kind == "f":
            bits = self.map("bitcast", [x], np.dtype(np.int32))
            x = self.where(x != x, _LARGEST_INT32, self.where(bits < 0, -(bits & _LARGEST_INT32), bits))
        wide = self.cast(x, INT64) - (1 << 31) * (x.dtype == np.uint32)
        return self.left_shift(wide, 32) | self.iota(x.shape[-1])

    def matmul(self, a: View, b: View) -> View:
        result = contractions.matmul(self, a, b)
        if result.ndim == 2 and result.access.is_identity and result.stage not in (a.stage, b.stage):
            self.products[result.stage] = a, b
        return result

    def sample(self, stream: View, distribution: str, shape: tuple[Size, ...], dtype: np.dtype[Any]) -> View:
        return sampling.sample(self, distribution, stream, shape, dtype)

    def check(self, holds: View) -> View:
        self.effects.append(self.stage("check", (holds.access,), BOOL, 0))
        return holds

    def load(self, address: View, shape: tuple[Size, ...], dtype: np.dtype[Any]) -> View:
        return View(self, self.new_stage("point", (self.dense(address).access,), dtype, math.prod(shape)), shape)

    def put(self, address: View, value: View) -> View:
        place = self.load(address, (), value.dtype).stretched(value.shape)
        self.effects.append(self.new_stage("put", (value.access, place.access), value.dtype, value.size))
        return value

    def append(self, room: View, rows: View, axis: int, start: Size) -> View:
        whole = self.appended(room, rows, axis, start)
        self.effects += whole.stage, room.stage
        return whole


def _constant_power(xp: Any, x: View, exponent: float) -> Array:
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
