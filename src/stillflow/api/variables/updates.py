"""Ops that change a variable. Each takes a ref variable, its tensor, or a resource variable."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, ShapeLike, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def is_resource_variable(var: object) -> bool:
    """Whether this is a variable of the resource form."""
    return hasattr(var, "_lazy_read")


def assign(
    ref: Symbolic,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Sets a variable to `value` when it runs, and gives the new value.

    Without `validate_shape`, a ref variable may change its shape.
    """
    if ref.dtype.is_ref:
        return raw.Assign(ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name)
    return _assignable(ref).assign(value, name=name)


def assign_add(ref: Symbolic, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Adds `value`, which has the same shape, to a variable when it runs, and gives the new value."""
    if ref.dtype.is_ref:
        return raw.AssignAdd(ref, value, use_locking=use_locking, name=name)
    return _assignable(ref).assign_add(value)


def assign_sub(ref: Symbolic, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Subtracts `value`, which has the same shape, from a variable when it runs, and gives the new value."""
    if ref.dtype.is_ref:
        return raw.AssignSub(ref, value, use_locking=use_locking, name=name)
    return _assignable(ref).assign_sub(value)


def _assignable(ref: Any) -> Any:
    if not hasattr(ref, "assign"):
        raise AttributeError(f"{ref!r} cannot be assigned to: it is a computed value, not a variable.")
    return ref


def _scatter(op_type: str, effect: str, locks: bool = False) -> Callable[..., Any]:
    def scatter(
        ref: Any, indices: TensorLike, updates: TensorLike, use_locking: bool = locks, name: str | None = None
    ) -> Any:
        if not is_resource_variable(_assignable(ref) if not ref.dtype.is_ref else ref):
            return getattr(raw, op_type)(ref, indices, updates, use_locking=use_locking, name=name)
        build = getattr(raw, "Resource" + op_type)
        return ref._lazy_read(build(ref.handle, indices, convert_to_tensor(updates, ref.dtype), name=name))

    place = "slices at the coordinates in the last axis of" if "Nd" in op_type else "rows at"
    scatter.__doc__ = f"{effect} a variable's {place} `indices` when it runs, and gives the new value."
    return scatter


scatter_update = _scatter("ScatterUpdate", "Writes `updates` over", locks=True)
scatter_add = _scatter("ScatterAdd", "Adds `updates` to")
scatter_sub = _scatter("ScatterSub", "Subtracts `updates` from")
scatter_mul = _scatter("ScatterMul", "Multiplies by `updates`")
scatter_div = _scatter("ScatterDiv", "Divides by `updates`")
scatter_min = _scatter("ScatterMin", "Lowers to at most `updates`")
scatter_max = _scatter("ScatterMax", "Raises to at least `updates`")
scatter_nd_update = _scatter("ScatterNdUpdate", "Writes `updates` over", locks=True)
scatter_nd_add = _scatter("ScatterNdAdd", "Adds `updates` to")
scatter_nd_sub = _scatter("ScatterNdSub", "Subtracts `updates` from")


def batch_scatter_update(
    ref: Symbolic, indices: TensorLike, updates: TensorLike, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """All axes of `indices` but the last pair up with the variable's own."""
    from stillflow.api.array import creation, packing, shaping

    with name_scope(name):
        indices = convert_to_tensor(indices, name="indices")
        if indices.extents is None:
            raise ValueError("batch_scatter_update needs indices of known rank; use set_shape.")
        shape, rank = shaping.shape(indices), len(indices.extents)
        last, coordinates = shaping.expand_dims(indices, -1), []
        for axis in range(rank - 1):
            size = shape[axis]
            positions = raw.Reshape(raw.Range(0, size, 1), [size if each == axis else 1 for each in range(rank + 1)])
            if positions.dtype != last.dtype:
                positions = raw.Cast(positions, DstT=last.dtype)
            coordinates.append(positions * creation.ones_like(last))
        return scatter_nd_update(ref, packing.concat([*coordinates, last], -1), updates, use_locking)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Adds 1 to an integer scalar variable, and gives the value before. At `limit` it raises OutOfRangeError."""
    if is_resource_variable(ref):
        return raw.ResourceCountUpTo(ref.handle, limit=limit, T=ref.dtype, name=name)
    return raw.CountUpTo(ref, limit=limit, name=name)


def is_variable_initialized(ref: Any, name: str | None = None) -> Tensor:
    """A boolean scalar: whether the variable has a value in the session."""
    return ref.is_initialized(name) if is_resource_variable(ref) else raw.IsVariableInitialized(ref, name=name)


def variable_op_v2(
    shape: ShapeLike, dtype: DTypeLike, name: str = "Variable", container: str = "", shared_name: str = ""
) -> Tensor:
    """The bare reference of a new variable, with no initializer and in no collection."""
    return raw.VariableV2(shape=shape, dtype=dtype, name=name, container=container, shared_name=shared_name)
