"""Reading and updating parts of a variable."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, is_static, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import gathering, raw, slicing
from stillflow.ops.shape_rules import same_shape
from stillflow.ops.variables import held_shape, read_as

_INDEXED: dict[str, Any] = {"types": {"Tindices": dtypes.INDICES}}
_UPDATE: dict[str, Any] = {"writes": ("ref", "resource")}
_BY_REF = "ref: ref T, indices: Tindices, updates: T -> output_ref: ref T"


def shape_of_held(handle: Tensor) -> Tensor:
    shape = held_shape(handle)
    return constant(shape, dtypes.int32) if is_static(shape) else raw.VariableShape(handle)


def _gathered(op: Operation) -> Shape:
    params, indices, batch = held_shape(op.inputs[0]), op.inputs[1].extents, op.attrs["batch_dims"]
    return None if params is None or indices is None else indices + params[batch + 1 :]


@op(
    "ResourceGather",
    "resource: resource, indices: Tindices -> output: dtype",
    shape=_gathered,
    stateful=True,
    **_INDEXED,
)
def gather(
    xp: Arrays, resource: Cell, indices: Array, *, dtype: DType, batch_dims: int = 0, validate_indices: bool = True
) -> Array:
    return gathering.gather(xp, read_as(xp, resource, dtype), indices, batch_dims, batch_dims=batch_dims)


@gather.gradient
def _(op: Operation, grad: Tensor) -> list[Any]:
    handle, indices = op.inputs
    if op.attrs["batch_dims"]:
        raise LookupError(f"{op.name} has no gradient, since it has batch_dims; gather from variable.value() instead.")
    shape = shape_of_held(handle)
    if indices.extents is not None and len(indices.extents) == 1:
        return [IndexedSlices(grad, indices, shape), None]
    values = raw.Reshape(grad, raw.ConcatV2([raw.Pack([raw.Size(indices)]), shape[1:]], 0))
    return [IndexedSlices(values, raw.Reshape(indices, [-1]), shape), None]


@op(
    "ResourceGatherNd",
    "resource: resource, indices: Tindices -> output: dtype",
    shape=lambda op: gathering.slices_shape(held_shape(op.inputs[0]), op.inputs[1].extents),
    stateful=True,
    **_INDEXED,
)
def gather_nd(xp: Arrays, resource: Cell, indices: Array, *, dtype: DType) -> Array:
    return gathering.gather_nd(xp, read_as(xp, resource, dtype), indices)


@gather_nd.gradient
def _(op: Operation, grad: Tensor) -> list[Any]:
    handle, indices = op.inputs
    if indices.extents is not None and indices.extents[1:] == (1,):
        return [IndexedSlices(grad, raw.Reshape(indices, [-1]), shape_of_held(handle)), None]
    return [raw.ScatterNd(indices, grad, raw.Cast(shape_of_held(handle), DstT=indices.dtype)), None]


def _rows_shape(op: Operation) -> Shape:
    shape, indices, updates = held_shape(op.inputs[0]), op.inputs[1].extents, op.inputs[2].extents
    if shape is not None and indices is not None and updates != ():
        merge(updates, indices + shape[1:])
    return shape


def _update_rows(xp: Arrays, cell: Cell, indices: Array, updates: Array, combine: str) -> Cell:
    shape = xp.read(cell).shape
    if not shape or updates.shape not in ((), indices.shape + shape[1:]):
        raise errors.invalid(
            f"Cannot scatter updates of shape {updates.shape} at indices of shape {indices.shape} into {cell.name}, "
            f"of shape {shape}: updates must be a scalar or have the shape indices.shape + variable.shape[1:]."
        )
    rows = (math.prod(indices.shape), *shape[1:])
    updates = xp.reshape(updates, rows) if updates.ndim else xp.broadcast_to(updates, rows)
    indices = xp.reshape(indices, rows[:1])
    if combine == "subtract":
        updates, combine = -updates, "add"
    elif combine == "divide":
        updates, combine = _quotients(xp, cell, indices, updates), "replace"
    xp.scatter_into(cell, indices, updates, combine)
    return cell


def _quotients(xp: Arrays, cell: Cell, indices: Array, divisors: Array) -> Array:
    """Each row over the product of all its divisors. Integers are rounded towards zero."""
    rows, divisors = xp.take(xp.read(cell), indices, 0), combined_duplicates(xp, indices, divisors, "multiply")
    if rows.dtype.kind not in "iu":
        return rows / divisors
    xp.check(divisors != 0, "Integer division by zero")
    return xp.floor_divide(rows - xp.fmod(rows, divisors), divisors)


def combined_duplicates(xp: Arrays, indices: Array, rows: Array, combine: str) -> Array:
    """`rows`, each replaced by the sum or product of all that share its index."""
    firsts = xp.first_occurrences(indices)
    neutral = xp.full(rows.shape, int(combine == "multiply"), rows.dtype)
    return xp.take(xp.scatter(neutral, firsts, rows, combine), firsts, 0)


def _update_slices(xp: Arrays, cell: Cell, indices: Array, updates: Array, combine: str) -> Cell:
    if indices.shape[-1:] == (1,) and updates.ndim:
        return _update_rows(xp, cell, xp.reshape(indices, indices.shape[:-1]), updates, combine)
    if combine == "subtract":
        updates, combine = -updates, "add"
    xp.write(cell, gathering.scatter_slices(xp, xp.read(cell), indices, updates, combine))
    return cell


def _scatter_kernel(update: Callable[..., Cell], combine: str, locks: bool) -> Callable[..., Cell]:
    def kernel(xp: Arrays, ref: Cell, indices: Array, updates: Array, *, use_locking: bool = locks) -> Cell:
        return update(xp, ref, indices, updates, combine)

    return kernel


def _define_rows(ref_type: str, resource_type: str, combine: str) -> None:
    kernel = _scatter_kernel(_update_rows, combine, locks=combine == "replace")
    # As in 1.15, arithmetic on rows passes no gradient, and differentiating the other updates is an error.
    is_arithmetic = combine not in ("replace", "minimum", "maximum")
    op(ref_type, _BY_REF, shape=_rows_shape, differentiable=not is_arithmetic, **_INDEXED, **_UPDATE)(kernel)
    op(
        resource_type,
        "resource: resource, indices: Tindices, updates: dtype ->",
        shape=_rows_shape,
        **_INDEXED,
        **_UPDATE,
    )(lambda xp, resource, indices, updates: kernel(xp, resource, indices, updates))


def _slices_shape(op: Operation) -> Shape:
    return gathering.scattered_shape(held_shape(op.inputs[0]), *op.inputs[1:])


def _define_slices(ref_type: str, resource_type: str, combine: str) -> None:
    op(ref_type, _BY_REF, shape=_slices_shape, differentiable=False, **_INDEXED, **_UPDATE)(
        _scatter_kernel(_update_slices, combine, locks=combine == "replace")
    )
    op(resource_type, "ref: resource, indices: Tindices, updates: T ->", shape=_slices_shape, **_INDEXED, **_UPDATE)(
        _scatter_kernel(_update_slices, combine, locks=True)
    )


_define_rows("ScatterUpdate", "ResourceScatterUpdate", "replace")
_define_rows("ScatterAdd", "ResourceScatterAdd", "add")
_define_rows("ScatterSub", "ResourceScatterSub", "subtract")
_define_rows("ScatterMul", "ResourceScatterMul", "multiply")
_define_rows("ScatterDiv", "ResourceScatterDiv", "divide")
_define_rows("ScatterMin", "ResourceScatterMin", "minimum")
_define_rows("ScatterMax", "ResourceScatterMax", "maximum")
_define_slices("ScatterNdUpdate", "ResourceScatterNdUpdate", "replace")
_define_slices("ScatterNdAdd", "ResourceScatterNdAdd", "add")
_define_slices("ScatterNdSub", "ResourceScatterNdSub", "subtract")

_SLICE = "begin!: Index, end!: Index, strides!: Index, value: T"


@op("StridedSliceAssign", f"ref: ref T, {_SLICE} -> output_ref: ref T", shape=same_shape, **_UPDATE)
def assign_slice(
    xp: Arrays,
    ref: Cell,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Cell:
    shape, masks = xp.read(ref).shape, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    key, extents = slicing.strided_key(shape, begin, end, strides, masks)
    if value.shape != tuple(extents):
        raise errors.UnimplementedError.of(
            f"A slice of shape {tuple(extents)} cannot be assigned a value of shape {value.shape}; use tf.broadcast_to."
        )
    if not shape:
        xp.write(ref, xp.reshape(value, ()))
        return ref
    # Only the rows in the slice are rewritten.
    kept = [range(extent)[item] for extent, item in zip(shape, key)]
    indices, part = np.array(kept[0], np.int64), xp.reshape(value, [len(each) for each in kept])
    rows, within = xp.take(xp.read(ref), indices, 0), (slice(None), *key[1:])
    chosen = xp.embed(xp.full(part.shape, True, np.bool_), rows.shape, within, False)
    xp.scatter_into(ref, indices, xp.where(chosen, xp.embed(part, rows.shape, within), rows), "replace")
    return ref


op("ResourceStridedSliceAssign", f"ref: resource, {_SLICE} ->", **_UPDATE)(assign_slice.kernel)
