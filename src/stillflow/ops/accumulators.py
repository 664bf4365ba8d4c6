"""Accumulators, which sum the gradients that are not stale and hand out their mean."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Shape, TensorShape, compatible, format_shape
from stillflow.ops.context import Context
from stillflow.ops.elements import handle_shape, held, wait_until
from stillflow.ops.shape_rules import scalars
from stillflow.ops.string_tensors import host_op, only, scalar

_HANDLE = "handle: ref string"


class _Accumulator:
    """A dense gradient is kept as the one row of a sparse one."""

    def __init__(self, ctx: Context, shape: TensorShape, takes_mean: bool) -> None:
        self.name, self.resources, self.extents, self.takes_mean = ctx.op.name, ctx.resources, shape.extents, takes_mean
        self.changed = threading.Condition()
        self.step = 0
        self._empty()

    def _empty(self) -> None:
        self.count = 0
        self.rows: dict[int, tuple[Array, int]] = {}
        self.seen: tuple[int | None, ...] | None = None

    def add(self, step: Array, indices: list[int], values: Array, shape: tuple[int | None, ...], wanted: Shape) -> None:
        with self.changed:
            if only(step, "local_step") < self.step:
                return
            for expected in (wanted, self.seen):
                if not compatible(shape, expected):
                    raise errors.invalid(
                        f"{self.name} sums the shape {format_shape(expected)}, not {format_shape(shape)}."
                    )
            for index, value in zip(indices, values):
                total, terms = self.rows.get(index, (0, 0))
                self.rows[index] = total + value, terms + 1
            self.count, self.seen, self.none = self.count + 1, shape, values[:0].copy()
            self.changed.notify_all()

    def take(self, required: Array) -> tuple[list[int], Array]:
        if (least := only(required, "num_required")) < 1:
            raise errors.invalid(f"num_required must be at least 1, not {least}.")
        with self.changed:
            wait_until(self.changed, lambda: self.count >= least, self.resources)
            indices = sorted(self.rows)
            rows = [total / terms if self.takes_mean else total for total, terms in map(self.rows.__getitem__, indices)]
            self.step += 1
            self._empty()
            return indices, np.array(rows, self.none.dtype) if rows else self.none


def accumulator(
    xp: Arrays,
    *,
    ctx: Context,
    dtype: DType,
    shape: TensorShape,
    container: str = "",
    shared_name: str = "",
    reduction_type: str = "MEAN",
) -> Array:
    return scalar(ctx.shared("accumulator", lambda: _Accumulator(ctx, shape, reduction_type == "MEAN")))


for _type in ("ConditionalAccumulator", "SparseConditionalAccumulator"):
    host_op(_type, f"-> {_HANDLE}", shape=handle_shape, handle=True, stateful=True)(accumulator)


@host_op("AccumulatorNumAccumulated", f"{_HANDLE} -> num_accumulated: int32", shape=scalars, stateful=True)
def count(xp: Arrays, handle: Any) -> Array:
    return np.array(held(handle).count, np.int32)


@host_op("AccumulatorSetGlobalStep", f"{_HANDLE}, new_global_step: int64 ->", stateful=True)
def set_step(xp: Arrays, handle: Any, new_global_step: Array) -> None:
    held(handle).step = only(new_global_step, "new_global_step")


@host_op("AccumulatorApplyGradient", f"{_HANDLE}, local_step: int64, gradient: dtype ->", stateful=True)
def add(xp: Arrays, handle: Any, local_step: Array, gradient: Array) -> None:
    held(handle).add(local_step, [0], np.asarray(gradient)[None], np.shape(gradient), held(handle).extents)


@host_op("AccumulatorTakeGradient", f"{_HANDLE}, num_required: int32 -> average: dtype", stateful=True, blocking=True)
def take(xp: Arrays, handle: Any, num_required: Array) -> Array:
    return held(handle).take(num_required)[1][0, ...]


@host_op(
    "SparseAccumulatorApplyGradient",
    f"{_HANDLE}, local_step: int64, gradient_indices: int64, gradient_values: dtype, gradient_shape: int64 ->",
    stateful=True,
)
def add_rows(
    xp: Arrays, handle: Any, step: Array, indices: Array, values: Array, shape: Array, *, has_known_shape: bool
) -> None:
    target = held(handle)
    if indices.ndim != 1 or values.shape[:1] != indices.shape:
        raise errors.invalid(
            f"Give one row of values for each index, not the shapes {values.shape} and {indices.shape}."
        )
    whole = tuple(None if extent < 0 else extent for extent in shape.ravel().tolist()) if has_known_shape else None
    # The accumulator's shape may leave out the last axes.
    wanted = None if target.extents is None else (*target.extents, *[None] * (values.ndim - len(target.extents)))
    if not compatible(whole, wanted):
        raise errors.invalid(f"{target.name} sums the shape {format_shape(target.extents)}, not {format_shape(whole)}.")
    length = target.extents and target.extents[0]
    if length and (indices >= length).any():
        raise errors.invalid(f"The index {indices.max()} is past the {length} rows of {target.name}.")
    target.add(step, indices.tolist(), values, (None, *values.shape[1:]), wanted)


@host_op(
    "SparseAccumulatorTakeGradient",
    f"{_HANDLE}, num_required: int32 -> indices: int64, values: dtype, shape: int64",
    stateful=True,
    blocking=True,
)
def take_rows(xp: Arrays, handle: Any, num_required: Array) -> Any:
    source = held(handle)
    indices, values = source.take(num_required)
    length = source.extents[0] if source.extents else None
    return (
        np.array(indices, np.int64),
        values,
        np.array([-1 if length is None else length, *values.shape[1:]], np.int64),
    )
