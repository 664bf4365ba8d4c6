"""Slots: variables that accompany another, named after it, as an optimizer's accumulators do."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from stillflow.api.array import creation, shaping
from stillflow.api.variables import initializers, scopes, updates
from stillflow.api.variables.variable import Variable
from stillflow.core.kinds import DTypeLike, InitializerLike, ShapeLike
from stillflow.core.scopes import colocate_with


def _slot(primary: Any, name: str, colocate: bool, initializer: Any, shape: Any, dtype: Any) -> Variable:
    is_variable = isinstance(primary, Variable)
    with scopes.variable_scope(None, f"{primary.op.name}/{name}") as scope:
        scope.set_partitioner(None)
        with colocate_with(primary) if colocate else nullcontext():
            slot = scopes.get_variable(
                "",
                shape if callable(initializer) else None,
                dtype,
                initializer,
                trainable=False,
                validate_shape=shape.is_fully_defined(),
                use_resource=updates.is_resource_variable(primary) if is_variable else None,
            )
    if is_variable and (part := primary._save_slice_info):
        full_name = f"{part.full_name}/{slot.op.name[len(primary.op.name) + 1 :]}"
        slot._set_save_slice_info(Variable.SaveSliceInfo(full_name, part.full_shape, part.var_offset, part.var_shape))
    return slot


def create_slot(primary: Variable, val: Any, name: str, colocate_with_primary: bool = True) -> Variable:
    """An untrainable variable named under `primary`, which starts at `val`."""
    return _slot(primary, name, colocate_with_primary, val, val.shape, None)


def create_slot_with_initializer(
    primary: Variable,
    initializer: InitializerLike,
    shape: ShapeLike,
    dtype: DTypeLike,
    name: str,
    colocate_with_primary: bool = True,
) -> Variable:
    """An untrainable variable named under `primary`, which `initializer` starts."""
    return _slot(primary, name, colocate_with_primary, initializer, shape, dtype)


def shape_at_start(primary: Any) -> Any:
    """The shape of a variable whose static shape is not fully known, for a slot's initial value."""
    return shaping.shape(primary.initialized_value() if isinstance(primary, Variable) else primary)


def create_zeros_slot(primary: Variable, name: str, dtype: Any = None, colocate_with_primary: bool = True) -> Variable:
    """An untrainable variable named under `primary`, which has its shape and starts at zero."""
    dtype = (dtype or primary.dtype).base_dtype
    if primary.shape.is_fully_defined():
        return _slot(primary, name, colocate_with_primary, initializers.Zeros(), primary.shape, dtype)
    return create_slot(primary, creation.zeros(shape_at_start(primary), dtype), name, colocate_with_primary)
