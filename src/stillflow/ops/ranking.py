"""The largest entries of each row."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import INDICES, REALS
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_int
from stillflow.ops.shape_rules import merge_extents, with_rank


def _check_count(shape: tuple[Any, ...], k: int | None) -> None:
    if not shape:
        raise ValueError("Shape must be at least rank 1 but is rank 0")
    if k is not None and (k < 0 or (shape[-1] is not None and shape[-1] < k)):
        raise ValueError(f"k = {k} must lie between 0 and the input's last dimension, which is {shape[-1]}")


def _top_shapes(op: Operation) -> list[Shape]:
    shape, k = op.inputs[0].extents, op.attrs["k"] if op.type == "TopK" else known_int(op.inputs[1])
    if shape is None:
        return [None, None]
    _check_count(shape, k)
    return [(*shape[:-1], k)] * 2


def _along_rows(xp: Arrays, x: Array, columns: Array) -> Array:
    starts = xp.reshape(xp.arange(math.prod(x.shape[:-1]), np.int64), (*x.shape[:-1], 1)) * x.shape[-1]
    return xp.take(xp.reshape(x, (x.size,)), columns + starts, 0)


@op("TopK", "input: T -> values: T, indices: int32", shape=_top_shapes, types=REALS)
def top_k(xp: Arrays, input: Array, *, k: int, sorted: bool = True) -> tuple[Array, Array]:
    _check_count(input.shape, k)
    if k == 1:
        columns = xp.argmax(input, input.ndim - 1)[..., None]
    else:
        # Inverting an integer's bits reverses the order and, unlike negation, cannot overflow.
        columns = xp.argsort(xp.invert(input) if input.dtype.kind in "iu" else -input, k)
    return _along_rows(xp, input, columns), xp.cast(columns, np.int32)


@op("TopKV2", "input: T, k#: int32 -> values: T, indices: int32", shape=_top_shapes, types=REALS)
def top_k_v2(xp: Arrays, input: Array, k: Array, *, sorted: bool = True) -> tuple[Array, Array]:
    return top_k(xp, input, k=k.item())


@top_k.gradient
@top_k_v2.gradient
def _top_k_gradient(op: Operation, grad: Tensor, _: Any) -> Any:
    x, columns = op.inputs[0], op.outputs[1]
    size = raw.Size(x)
    starts = raw.Reshape(raw.Range(0, size, 1), shape_argument(x))[..., :1]
    spread = raw.UnsortedSegmentSum(grad, columns + starts, size)
    return [raw.Reshape(spread, shape_argument(x)), None][: len(op.inputs)]


def _precision_shape(op: Operation) -> Shape:
    return (merge_extents(with_rank(op.inputs[0].extents, 2)[0], with_rank(op.inputs[1].extents, 1)[0]),)


_PRECISION: dict[str, Any] = {"shape": _precision_shape, "types": INDICES, "differentiable": False}


@op("InTopK", "predictions: float32, targets: T=int32 -> precision: bool", **_PRECISION)
def in_top_k(xp: Arrays, predictions: Array, targets: Array, *, k: int) -> Array:
    if predictions.ndim != 2 or targets.shape != predictions.shape[:1]:
        raise errors.invalid(
            f"predictions must be a matrix with a row for each target, not {predictions.shape} for {targets.shape}."
        )
    valid = (targets >= 0) & (targets < predictions.shape[1])
    score = _along_rows(xp, predictions, xp.cast(xp.where(valid, targets, 0), np.int64)[:, None])
    better = xp.sum(xp.cast(predictions > score, np.int32), (1,))
    return valid & xp.min(xp.isfinite(predictions), (1,)) & (better < min(k, 2**31 - 1))


@op("InTopKV2", "predictions: float32, targets: T=int32, k!: T -> precision: bool", **_PRECISION)
def in_top_k_v2(xp: Arrays, predictions: Array, targets: Array, k: Array) -> Array:
    return in_top_k(xp, predictions, targets, k=int(k))


def _nth_shape(op: Operation) -> Shape:
    shape, n = op.inputs[0].extents, known_int(op.inputs[1])
    with_rank(op.inputs[1].extents, 0)
    if n is not None and (n < 0 or (shape and shape[-1] is not None and n >= shape[-1])):
        raise ValueError(f"n = {n} is no position along the last axis")
    return shape and shape[:-1]


@op("NthElement", "input: T, n!: int32 -> values: T", shape=_nth_shape, types=REALS)
def nth_element(xp: Arrays, input: Array, n: Array, *, reverse: bool = False) -> Array:
    if not input.ndim or not 0 <= int(n) < input.shape[-1]:
        raise errors.invalid(f"n = {n} is no position along the last axis of shape {input.shape}.")
    column = xp.argsort(input, input.shape[-1] - int(n) if reverse else int(n) + 1)[..., -1:]
    return _along_rows(xp, input, column)[..., 0]


@nth_element.gradient
def _nth_element_gradient(op: Operation, grad: Tensor) -> Any:
    ties = raw.Cast(raw.Equal(raw.ExpandDims(op.outputs[0], -1), op.inputs[0]), DstT=grad.dtype)
    return ties / raw.Sum(ties, -1, keep_dims=True) * raw.ExpandDims(grad, -1), None
