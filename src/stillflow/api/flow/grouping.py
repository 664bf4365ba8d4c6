"""Ops that only order other ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.core import nest, scopes
from stillflow.core.composites import IndexedSlices, SparseTensor, convert_to_tensor_or_indexed_slices, is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for its control dependencies."""
    return raw.NoOp(name=name)


def pass_on(tensor: Tensor, name: str | None = None) -> Tensor:
    """An identity that keeps a reference a reference."""
    return (raw.RefIdentity if tensor.dtype.is_ref else raw.Identity)(tensor, name=name)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, IndexedSlices | SparseTensor):
        return [each for each in (value.values, value.indices, value.dense_shape) if each is not None]
    if not hasattr(value, "device"):
        raise TypeError(f"tf.group takes tensors and operations, not {value!r} of type {type(value).__name__}.")
    return [value]


def _after(ops: list[Any], device: str | None, name: str | None = None) -> Operation:
    with scopes.control_dependencies(ops), scopes.device(device or ""):
        return no_op(name)


def group(*inputs: Any, **kwargs: Any) -> Operation:
    """One op that has run when all of `inputs` have, in no set order.

    They may be nested; `name` is the only keyword.
    """
    name = kwargs.pop("name", None)
    if kwargs:
        raise ValueError(f"Unknown keyword arguments: {', '.join(kwargs)}")
    flat = [part for value in nest.flatten(inputs) for part in _parts(value)]
    with scopes.name_scope(name, "group_deps", flat) as scope:
        by_device: dict[str, list[Any]] = {}
        for each in flat:
            by_device.setdefault(each.device or "", []).append(each)
        if len(by_device) == 1:
            return _after(flat, flat[0].device, scope)
        return _after([_after(by_device[device], device) for device in sorted(by_device)], None, scope)


def with_dependencies(dependencies: Iterable[Any], output_tensor: Any, name: str | None = None) -> Any:
    """A copy of `output_tensor` that is ready only after `dependencies` have run."""
    dependencies = list(dependencies)
    with scopes.name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope:
        if not is_tensor(output_tensor):
            output_tensor = convert_to_tensor(output_tensor)
        with scopes.colocate_with(output_tensor), scopes.control_dependencies(dependencies):
            value = convert_to_tensor_or_indexed_slices(output_tensor)
            if isinstance(value, Tensor):
                return pass_on(value, scope)
            return IndexedSlices(pass_on(value.values, scope), value.indices, value.dense_shape)


def tuple(tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None) -> list[Any]:
    """Copies of `tensors`, none of which is ready before all of them and `control_inputs` are."""
    tensors = list(tensors)
    with scopes.name_scope(name, "tuple", tensors):
        items = [
            each if each is None or isinstance(each, Operation) or is_tensor(each) else convert_to_tensor(each)
            for each in tensors
        ]
        controls = list(control_inputs or ())
        if not all(isinstance(each, Tensor | Operation) for each in controls):
            raise TypeError(f"control_inputs must be operations or tensors: {controls!r}")
        ops = {each if isinstance(each, Operation) else each.op for each in items + controls if each is not None}
        if not ops:
            raise ValueError(f"tf.tuple needs at least one tensor, but got {tensors!r}.")
        gate = group(*sorted(ops, key=lambda op: op.id))

        def gated(item: Any) -> Any:
            if not isinstance(item, Operation):
                return with_dependencies([gate], item)
            with scopes.control_dependencies([gate]):
                return group(item)

        return [None if each is None else gated(each) for each in items]
