"""Matrix products and convolutions as one kind of stage, the "product". `tiling.py` decides how it is computed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce
from typing import Any

from stillflow.engines.native.lower import heads
from stillflow.engines.native.lower.stages import Access, Axis, Product, Stage
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import hint, is_static
from stillflow.ir.rules import broadcast


def matmul(xp: Any, a: View, b: View) -> View:
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    a, b = a.stretched(batch + a.shape[-2:]), b.stretched(batch + b.shape[-2:])
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    b = b.view((*batch, depth, columns), b.strides)
    if is_static(depth) and depth <= 2:
        return reduce(xp.add, (a[..., step, None] * b[..., None, step, :] for step in range(depth)))
    if a.dtype.kind != "f" or (columns == 1 and hint(depth) >= 8) or (rows == 1 and b.strides[-2] == 1):
        return xp.sum(a[..., None] * b[..., None, :, :], (a.ndim - 1,))
    swap = [*range(len(batch)), a.ndim - 1, a.ndim - 2]
    if hint(columns) < 8 and hint(rows) > 2 * hint(columns) and a.strides[-2] == 1:
        return matmul(xp, b.permuted(swap), a.permuted(swap)).permuted(swap)
    scores = max(a.shape, (*batch, rows, columns), key=lambda shape: hint(math.prod(shape)))
    if not heads.is_scores(scores, a.dtype.itemsize):
        return contract(xp, a, b[..., None, :, :], a.ndim - 1)
    xp.scores.add(scores)
    a, b = (heads.in_head_order(xp, each, scores) for each in (a, b))
    return contract(xp, a, b[..., None, :, :], a.ndim - 1)


def _merged(axes: Iterable[Axis]) -> list[Axis]:
    result: list[Axis] = []
    for axis in axes:
        if result and result[-1][1:] == (axis.extent * axis.a, axis.extent * axis.b):
            result[-1] = axis._replace(extent=result[-1].extent * axis.extent)
        elif axis.extent != 1:
            result.append(axis)
    return result


def product_of(a: View, b: View, kept: int) -> Product:
    every = [Axis(*each) for each in zip(a.shape, a.strides, b.stretched((*a.shape, b.shape[-1])).strides)]
    outer, summed = _merged(every[:kept]), _merged(every[kept:]) or [Axis(1, 0, 0)]
    outer += [Axis(1, 0, 0)] * (not outer or outer[-1].b != 0)
    return Product(tuple(outer), tuple(summed), b.shape[-1], b.strides[-1] if b.shape[-1] != 1 else 1)


def contract(xp: Any, a: View, b: View, kept: int) -> View:
    """[*outer, *summed] with [*outer, *summed, columns] gives [*outer, columns]. The outer axes of `b` broadcast."""
    a, b, shape = xp.in_memory(a), xp.in_memory(b), (*a.shape[:kept], b.shape[-1])
    args = (Access(a.stage, (), a.offset), Access(b.stage, (), b.offset))
    return View(xp, xp.stage("product", args, a.dtype, math.prod(shape), product_of(a, b, kept)), shape)


def operands_of(xp: Any, stage: Stage) -> tuple[View, View]:
    """What `contract` would make the stage from."""
    (outer, summed, columns, step), (left, right) = stage.detail, stage.args
    extents, a_strides, b_strides = zip(*outer, *summed)
    b_extents = (*(axis.extent if axis.b else 1 for axis in outer), *extents[len(outer) :], columns)
    return (
        View(xp, left.stage, extents, a_strides, left.offset),
        View(xp, right.stage, b_extents, (*b_strides, step), right.offset),
    )
