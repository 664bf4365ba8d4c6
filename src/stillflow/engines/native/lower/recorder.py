"""Makes stages: each distinct one once, laid out in the order that its operands already have in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array
from stillflow.arrays.spans import Span
from stillflow.engines.native.lower.heads import in_head_order
from stillflow.engines.native.lower.stages import SOURCES, Access, Placement, Stage, dense_strides, merged, refined
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Dim, Size, hint, maximum
from stillflow.ir.rules import INT64, broadcast
from stillflow.jit.target import Target

# Other numbers are passed in memory, so that kernels which differ only in them are one kernel.
_LITERALS = (0, 1, -1, 2, 0.5, 6, math.inf, -math.inf)


def identity_of(constant: np.ndarray) -> Any:
    """Equal for two constants only if they are."""
    return constant.tobytes() if constant.size <= 64 else (constant.ctypes.data, constant.shape, constant.strides)


def literal_of(x: View) -> Any:
    return x.stage.detail if x.stage.op == "literal" else None


def memory_order(x: View) -> list[int]:
    return sorted(range(x.ndim), key=lambda axis: -abs(hint(x.strides[axis])))


class Recorder:
    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.made = 0
        self.current_op: Any = None
        # The shapes of attention scores that are to be taken head by head.
        self.scores: set[tuple[Size, ...]] = set()
        self._stages: dict[Any, Stage] = {}

    def new_stage(self, op: str, args: tuple[Access, ...], dtype: Any, size: Size, detail: Any = None) -> Stage:
        stage = Stage(op, args, dtype, size, detail)
        self.made += 1
        stage.index, stage.origin = self.made, self.current_op
        return stage

    def stage(self, op: str, args: tuple[Access, ...], dtype: Any, size: Size, detail: Any = None) -> Stage:
        key = (op, args, dtype, size, detail)
        if key not in self._stages:
            self._stages[key] = self.new_stage(op, args, dtype, size, detail)
        return self._stages[key]

    def forget_stages(self) -> None:
        """Later stages are made anew, even where an equal one exists."""
        self._stages = {key: stage for key, stage in self._stages.items() if stage.op in SOURCES}

    def source(self, op: str, detail: Any, dtype: Any, shape: tuple[Size, ...]) -> View:
        return View(self, self.stage(op, (), dtype, math.prod(shape), detail), shape)

    def sizes(self, sizes: np.ndarray, dtype: np.dtype[Any]) -> View:
        """They are words among a run's calls. A narrower integer is the low end of its word."""
        step = INT64.itemsize // dtype.itemsize
        stage = self.stage("sizes", (), dtype, sizes.size * step, tuple(sizes.flat))
        return View(self, stage, sizes.shape, tuple(each * step for each in dense_strides(sizes.shape)))

    def iota(self, count: Size) -> View:
        return View(self, self.stage("iota", (), INT64, count), (count,))

    def literal(self, value: float, dtype: Any) -> View:
        """A number that is written into the kernel."""
        return View(self, self.stage("literal", (), dtype, 1, value), ())

    def lift(self, x: Array, dtype: Any = None) -> View:
        """A constant as a view. Python numbers and sizes take `dtype`."""
        if type(x) is View:
            return x
        if type(x) is Dim:
            return self.sizes(np.array(x, object), dtype)
        array = np.asarray(x, None if hasattr(x, "dtype") else dtype)
        compact = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
        if compact.size > 1 and compact.flat[0] == compact.flat[-1] and (compact == compact.flat[0]).all():
            compact = compact[(slice(1),) * compact.ndim]
        if compact.size == 1 and compact.item() in _LITERALS and str(compact.item()) != "-0.0":
            stage = self.literal(compact.item(), array.dtype).stage
        else:
            key = array.dtype, identity_of(compact)
            if key not in self._stages:
                self._stages[key] = self.new_stage("constant", (), array.dtype, compact.size, compact)
            stage = self._stages[key]
        return View(self, stage, compact.shape).stretched(array.shape)

    def map(self, op: str, operands: Sequence[View], dtype: Any, detail: Any = None) -> Array:
        """One elementwise stage. It is computed only once along axes where all operands are repeated."""
        shape = operands[0].shape
        if any(each.shape != shape for each in operands):
            shape = broadcast(*(each.shape for each in operands))
            operands = [each.stretched(shape) for each in operands]
        if shape in self.scores and op != "gather" and any(all(each.strides) for each in operands):
            operands = [in_head_order(self, each, shape) for each in operands]
        axes = [
            axis for axis, extent in enumerate(shape) if extent != 1 and any(each.strides[axis] for each in operands)
        ]
        if len(axes) > 1 and op not in ("copy", "gather"):
            leader = next((each for each in operands if all(each.strides[axis] for axis in axes)), None)
            if leader is not None:
                axes.sort(key=lambda axis: -abs(hint(leader.strides[axis])))
        extents = tuple(shape[axis] for axis in axes)
        args = tuple(
            Access(x.stage, merged(zip(extents, [x.strides[axis] for axis in axes])), x.offset) for x in operands
        )
        strides = dict(zip(axes, dense_strides(extents)))
        stage = self.stage(op, args, dtype, math.prod(extents), detail)
        return View(self, stage, shape, tuple(strides.get(axis, 0) for axis in range(len(shape))))

    def copied(self, x: View) -> View:
        return View(self, self.stage("copy", (x.access,), x.dtype, x.size), x.shape)

    def dense(self, x: Array) -> View:
        """`x` as all of a buffer, in order."""
        x = self.lift(x)
        return x if x.access.is_identity and x.stage.op not in ("literal", "iota") else self.copied(x)

    def in_memory(self, x: Array) -> View:
        x = self.lift(x)
        return self.copied(x) if x.stage.op in ("literal", "iota") else x

    def reshape(self, x: View, shape: Sequence[Size]) -> View:
        """One extent may be -1, if the others are known to divide the size."""
        shape = tuple(x.size // -math.prod(shape) if extent == -1 else extent for extent in shape)
        walk = x.access.walk
        # Guards may hold two sizes equal that are spelled differently.
        strides = refined(((math.prod(shape), walk[0][1]),) if len(walk) == 1 else walk, shape)
        return View(self, self.copied(x).stage, shape) if strides is None else x.view(shape, strides)

    def transpose(self, x: View, axes: Sequence[int]) -> View:
        return x.permuted(axes)

    def broadcast_to(self, x: View, shape: Sequence[Size]) -> View:
        return x.stretched(tuple(shape))

    def slice(self, x: View, spans: Sequence[Span]) -> View:
        return x.sliced(spans)

    def full(self, shape: Sequence[Size], value: Any, dtype: Any) -> View:
        return self.lift(np.asarray(value, dtype)).stretched(tuple(shape))

    def assemble(self, shape: Sequence[Size], pieces: Sequence[tuple[Array, Any]]) -> View:
        """An array made of pieces, each with the index or the spans where it goes. Other elements are undefined."""
        shape, placed = tuple(shape), []
        for piece, key in pieces:
            if piece.size:
                everything = View(self, piece.stage, shape)
                place = everything.sliced(key) if type(key) is list else everything[key]
                place = place.view(piece.shape, place.strides)
                # Following the piece's own layout lets the loop that computes it store it too.
                order = memory_order(piece) if piece.strides[-1:] == (1,) and all(piece.strides) else range(piece.ndim)
                placed.append((piece.permuted(order).access, Placement(*place.permuted(order).access[1:])))
        name = ("assemble", math.prod(shape), *placed)
        if name not in self._stages:
            dtype = placed[0][0].stage.dtype
            stores = [self.new_stage("store", (access,), dtype, 0, placement) for access, placement in placed]
            whole = self._stages[name] = self.new_stage(
                "assemble", tuple(Access(each, (), 0) for each in stores), dtype, math.prod(shape)
            )
            for store in stores:
                store.target = whole
        return View(self, self._stages[name], shape)

    def concatenate(self, arrays: Sequence[View], axis: int) -> View:
        pieces, end = [], 0
        for each in arrays:
            pieces.append((each, [Span(end * (at == axis), extent, 1) for at, extent in enumerate(each.shape)]))
            end += each.shape[axis]
        shape = (*arrays[0].shape[:axis], end, *arrays[0].shape[axis + 1 :])
        return arrays[0] if len(arrays) == 1 else self.assemble(shape, pieces)

    def embed(self, x: View, shape: Sequence[Size], spans: Sequence[Span], fill: Any = 0) -> View:
        if x.shape == tuple(shape):
            return x
        blank, spans, pieces = self.full(shape, fill, x.dtype), list(spans), []
        if not x.size:
            return blank
        for axis, (start, count, step) in enumerate(spans):
            end = start + (count - 1) * step + 1
            gaps = (Span(start + phase, count - 1, step) for phase in range(1, step))
            for outside in (Span(0, start, 1), *gaps, Span(end, maximum(shape[axis] - end, 0), 1)):
                place = [*spans[:axis], outside, *(Span(0, extent, 1) for extent in shape[axis + 1 :])]
                pieces.append((blank.sliced(place), place))
        return self.assemble(shape, [*pieces, (x, spans)])

    def appended(self, room: View, rows: View, axis: int, start: Size) -> View:
        """`room`, which is all of an input, once `rows` are stored in it."""
        spans = [Span(start * (at == axis), extent, 1) for at, extent in enumerate(rows.shape)]
        whole = self.assemble(room.shape, [(rows, spans)])
        whole.stage.detail = room.stage
        return whole
