"""Pooling over regions of random sizes, which shrinks an image by a ratio that need not be whole (Graham, 2014)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.random_streams import new_stream
from stillflow.ops.shape_rules import same_shape, shape_given_by_input, with_rank


def _shrunk(extent: int | None, ratio: float) -> int | None:
    return extent and math.floor(np.float32(extent) / np.float32(ratio))


def _shapes(op: Operation) -> list[Shape]:
    ratios = op.attrs["pooling_ratio"]
    if len(ratios) != 4 or min(ratios) < 1 or ratios[::3] != (1, 1):
        raise ValueError(f"pooling_ratio must be [1, rows, columns, 1] with none below 1, not {list(ratios)}")
    return [tuple(map(_shrunk, with_rank(op.inputs[0].extents, 4), ratios)), (None,), (None,)]


def _edges(xp: Arrays, stream: Array, extent: int, count: int, pseudo_random: bool) -> tuple[np.ndarray, int]:
    """The bounds of `count` regions whose sizes differ by at most one, and how many random blocks that took."""
    size, larger = divmod(extent, count)
    if pseudo_random:
        pitch = extent / count
        latest = min((size + 2) / pitch - 1, (extent + 1 - size) / pitch - (count - 1))
        inner = np.ceil(pitch * (np.arange(1, count) + xp.sample("uniform", stream, (), np.float64) * latest)) - 1
        return np.array([0, *inner, extent], np.int64), 1
    sizes = [size + 1] * larger + [size] * (count - larger)
    for at, word in enumerate(xp.sample("bits", stream, (count,), np.uint32).tolist()):
        other = at + word % (count - at)
        sizes[at], sizes[other] = sizes[other], sizes[at]
    return np.cumsum([0, *sizes], dtype=np.int64), -(-count // 4)


def _regions(rows: Array, columns: Array, overlapping: bool) -> Iterator[tuple[Any, Any]]:
    """Each output position, with the part of the input that it pools."""
    for row, column in np.ndindex(len(rows) - 1, len(columns) - 1):
        spans = (slice(edges[at], edges[at + 1] + overlapping) for edges, at in ((rows, row), (columns, column)))
        yield np.s_[:, row : row + 1, column : column + 1], (slice(None), *spans)


def _pooling_by(reduction: Any) -> Any:
    def kernel(
        xp: Arrays,
        value: Array,
        *,
        ctx: Context,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> tuple[Array, ...]:
        shape: Any = tuple(map(_shrunk, value.shape, pooling_ratio))
        if value.ndim != 4 or not all(shape[1:3]) or ((seed or seed2) and not deterministic):
            raise errors.invalid(
                "The input must be images no smaller than pooling_ratio; seeds need deterministic=True."
            )
        stream = ctx.state(lambda: new_stream(seed, seed2)) if deterministic else new_stream(0, 0)
        rows, used = _edges(xp, stream, value.shape[1], shape[1], pseudo_random)
        columns, _ = _edges(xp, stream + np.array([0, 0, used], np.uint64), value.shape[2], shape[2], pseudo_random)
        output = np.empty(shape, value.dtype)
        for place, region in _regions(rows, columns, overlapping):
            output[place] = reduction(value[region], (1, 2), keepdims=True)
        return output, rows, columns

    return kernel


_EDGES = "row_pooling_sequence: int64, col_pooling_sequence: int64"
_POOL: dict[str, Any] = {
    "signature": f"value: T -> output: T, {_EDGES}",
    "shape": _shapes,
    "host": True,
    "stateful": True,
}

op("FractionalMaxPool", **_POOL)(_pooling_by(np.max)).gradient(
    lambda op, grad, *_: raw.FractionalMaxPoolGrad(
        op.inputs[0], op.outputs[0], grad, *op.outputs[1:], overlapping=op.attrs["overlapping"]
    )
)
op("FractionalAvgPool", **_POOL)(_pooling_by(np.mean)).gradient(
    lambda op, grad, *_: raw.FractionalAvgPoolGrad(
        raw.Shape(op.inputs[0], out_type=np.int64), grad, *op.outputs[1:], overlapping=op.attrs["overlapping"]
    )
)


@op(
    "FractionalMaxPoolGrad",
    f"orig_input: T, orig_output: T, out_backprop: T, {_EDGES} -> output: T",
    shape=same_shape,
    host=True,
)
def _to_maxima(
    xp: Arrays, x: Array, pooled: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool = False
) -> Array:
    result = np.zeros_like(x)
    for place, region in _regions(rows, columns, overlapping):
        batch, height, width, channels = x[region].shape
        first = x[region].reshape(batch, height * width, channels).argmax(1)[:, None, None]
        result[region] += grad[place] * (first == np.arange(height * width).reshape(height, width, 1))
    return result


@op(
    "FractionalAvgPoolGrad",
    f"orig_input_tensor_shape: int64, out_backprop: T, {_EDGES} -> output: T",
    shape=shape_given_by_input(0),
    host=True,
)
def _evenly(xp: Arrays, shape: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool = False) -> Array:
    result = np.zeros(shape, grad.dtype)
    for place, region in _regions(rows, columns, overlapping):
        result[region] += grad[place] / math.prod(result[region].shape[1:3])
    return result
