"""Diagonals and bands of matrices. Diagonal k lies k places above the main one; a band's are packed from the top."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core.conversion import to_tensor
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.elementwise import scalar_like
from stillflow.ops.known_values import known_int, known_value
from stillflow.ops.products import split_matrices, stacked
from stillflow.ops.shape_rules import same_shape

Band = tuple[int, int]
_MAIN = (0, 0)


def _band(k: Array) -> Band:
    low, high = int(k.flat[0]), int(k.flat[-1])
    if k.size > 2 or low > high:
        raise ValueError(f"k must be one diagonal, or the lowest and the highest, not {k.tolist()}")
    return low, high


def _known_band(op: Operation, index: int) -> Band | None:
    if len(op.inputs) <= index:
        return _MAIN
    k = known_value(op.inputs[index])
    return None if k is None else _band(k)


def _packed_shape(shape: Shape, band: Band | None) -> Any:
    batch, rows, columns = split_matrices(shape)
    if band is None:
        return None
    low, high = band
    longest = None if rows is None or columns is None else min(rows + min(high, 0), columns - max(low, 0))
    return stacked(batch, longest) if low == high else stacked(batch, high - low + 1, longest)


def _unpacked_shape(shape: Shape, band: Band | None, rows: int | None = -1, columns: int | None = -1) -> Any:
    """A negative number of rows or columns means as few as hold the band; both, the smallest square."""
    if shape is None or band is None:
        return None
    low, high = band
    if len(shape) <= (low < high):
        raise ValueError(f"The diagonals need a rank of at least {1 + (low < high)}")
    batch, longest = shape[: -1 - (low < high)], shape[-1]
    if longest is None or rows is None or columns is None:
        return (*batch, *(None if n is None or n < 0 else n for n in (rows, columns)))
    fewest = (longest - min(high, 0), longest + max(low, 0))
    if rows < 0 and columns < 0:
        return (*batch, max(fewest), max(fewest))
    return (*batch, fewest[0] if rows < 0 else rows, fewest[1] if columns < 0 else columns)


def _read_band(xp: Arrays, x: Array, band: Band, padding: Any) -> Array:
    shape, (rows, columns) = _packed_shape(x.shape, band), x.shape[-2:]
    k, along = np.arange(band[1], band[0] - 1, -1)[:, None], xp.arange(shape[-1], np.int64)
    row, column = along - np.minimum(k, 0), along + np.maximum(k, 0)
    inside = (row < rows) & (column < columns)
    flat = xp.reshape(x, (*x.shape[:-2], rows * columns))
    picked = xp.take(flat, xp.where(inside, row * columns + column, 0), flat.ndim - 1)
    return xp.reshape(picked if band[0] == band[1] else xp.where(inside, picked, padding), shape)


def _write_band(xp: Arrays, diagonals: Array, band: Band, shape: tuple[int, ...], elsewhere: Array) -> Array:
    merge(diagonals.shape, _packed_shape(shape, band))
    row, column = xp.arange(shape[-2], np.int64)[:, None], xp.arange(shape[-1], np.int64)
    k, longest = column - row, diagonals.shape[-1]
    inside = (band[0] <= k) & (k <= band[1])
    flat = xp.reshape(diagonals, (*shape[:-2], (band[1] - band[0] + 1) * longest))
    places = xp.where(inside, (band[1] - k) * longest + xp.minimum(row, column), 0)
    return xp.where(inside, xp.take(flat, places, flat.ndim - 1), elsewhere)


@op("MatrixDiag", "diagonal: T -> output: T", shape=lambda op: _unpacked_shape(op.inputs[0].extents, _MAIN))
def matrix_diag(xp: Arrays, diagonal: Array) -> Array:
    places = xp.arange(_unpacked_shape(diagonal.shape, _MAIN)[-1], np.int32)
    return xp.where(places[:, None] == places, diagonal[..., None], np.zeros((), diagonal.dtype))


@op(
    "MatrixDiagV2",
    "diagonal: T, k!: int32, num_rows!: int32, num_cols!: int32, padding_value: T -> output: T",
    shape=lambda op: _unpacked_shape(op.inputs[0].extents, _known_band(op, 1), *map(known_int, op.inputs[2:4])),
)
def matrix_diag_v2(xp: Arrays, diagonal: Array, k: Array, rows: Array, columns: Array, padding_value: Array) -> Array:
    shape = _unpacked_shape(diagonal.shape, _band(k), int(rows), int(columns))
    return _write_band(xp, diagonal, _band(k), shape, padding_value)


def _part_shape(op: Operation) -> Shape:
    return _packed_shape(op.inputs[0].extents, _known_band(op, 1))


@op("MatrixDiagPart", "input: T -> diagonal: T", shape=_part_shape)
def matrix_diag_part(xp: Arrays, input: Array) -> Array:
    return _read_band(xp, input, _MAIN, None)


@op("MatrixDiagPartV2", "input: T, k!: int32, padding_value: T -> diagonal: T", shape=_part_shape)
def matrix_diag_part_v2(xp: Arrays, input: Array, k: Array, padding_value: Array) -> Array:
    return _read_band(xp, input, _band(k), padding_value)


def _set_shape(op: Operation) -> Shape:
    shape, band = op.inputs[0].extents, _known_band(op, 2)
    diagonals = merge(op.inputs[1].extents, _packed_shape(shape, band))
    if diagonals is None or band is None:
        return shape
    return merge(shape, _unpacked_shape(diagonals, band, None, None))


@op("MatrixSetDiag", "input: T, diagonal: T -> output: T", shape=_set_shape)
def matrix_set_diag(xp: Arrays, input: Array, diagonal: Array) -> Array:
    return _write_band(xp, diagonal, _MAIN, input.shape, input)


@op("MatrixSetDiagV2", "input: T, diagonal: T, k!: int32 -> output: T", shape=_set_shape)
def matrix_set_diag_v2(xp: Arrays, input: Array, diagonal: Array, k: Array) -> Array:
    return _write_band(xp, diagonal, _band(k), input.shape, input)


matrix_diag.gradient(lambda op, grad: raw.MatrixDiagPart(grad))
matrix_diag_v2.gradient(lambda op, g: [raw.MatrixDiagPartV2(g, op.inputs[1], scalar_like(0, g)), *[None] * 4])
matrix_diag_part.gradient(lambda op, grad: raw.MatrixSetDiag(raw.ZerosLike(op.inputs[0]), grad))
matrix_diag_part_v2.gradient(
    lambda op, g: [raw.MatrixSetDiagV2(raw.ZerosLike(op.inputs[0]), g, op.inputs[1]), None, None]
)
matrix_set_diag.gradient(lambda op, g: [raw.MatrixSetDiag(g, raw.ZerosLike(op.inputs[1])), raw.MatrixDiagPart(g)])


@matrix_set_diag_v2.gradient
def _set_band_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    (_, diagonals, k), grad = op.inputs, to_tensor(grad)
    cleared = raw.MatrixSetDiagV2(grad, raw.ZerosLike(diagonals), k)
    return [cleared, raw.MatrixDiagPartV2(grad, k, scalar_like(0, grad)), None]


@op("MatrixBandPart", "input: T, num_lower#: Tindex=int64, num_upper#: Tindex -> band: T", shape=same_shape)
def matrix_band_part(xp: Arrays, input: Array, num_lower: Array, num_upper: Array) -> Array:
    split_matrices(input.shape)
    rows, columns = input.shape[-2:]
    num_lower, num_upper = num_lower.item(), num_upper.item()
    if num_lower > rows or num_upper > columns:
        raise ValueError(f"A band of {num_lower} below and {num_upper} above does not fit {rows} by {columns}")
    k = xp.arange(columns, np.int32) - xp.arange(rows, np.int32)[:, None]
    inside = (-k <= (rows if num_lower < 0 else num_lower)) & (k <= (columns if num_upper < 0 else num_upper))
    return xp.where(inside, input, np.zeros((), input.dtype))


matrix_band_part.gradient(lambda op, grad: [raw.MatrixBandPart(grad, *op.inputs[1:]), None, None])


def _doubled(shape: Shape) -> Any:
    if shape == ():
        raise ValueError("A diagonal must have at least one dimension")
    return shape and shape * 2


def _halved(shape: Shape) -> Any:
    if shape is None:
        return None
    if not shape or len(shape) % 2:
        raise ValueError(f"The rank must be even and not zero, but is {len(shape)}")
    return merge(shape[: len(shape) // 2], shape[len(shape) // 2 :])


@op("Diag", "diagonal: T -> output: T", shape=lambda op: _doubled(op.inputs[0].extents))
def diag(xp: Arrays, diagonal: Array) -> Array:
    return xp.reshape(matrix_diag(xp, xp.reshape(diagonal, (diagonal.size,))), _doubled(diagonal.shape))


@op("DiagPart", "input: T -> diagonal: T", shape=lambda op: _halved(op.inputs[0].extents))
def diag_part(xp: Arrays, input: Array) -> Array:
    shape = _halved(input.shape)
    return xp.reshape(xp.reshape(input, (input.size,))[:: math.prod(shape) + 1], shape)


diag.gradient(lambda op, grad: raw.DiagPart(grad))
diag_part.gradient(lambda op, grad: raw.Diag(grad))
