"""What a Saver saves: variables, slices of partitioned ones, and any object that gives tensors and takes them back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stillflow.api.variables.variable import Variable
from stillflow.core import scopes, shapes
from stillflow.core.kinds import DTypeLike
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_REF_TYPES = ("Variable", "VariableV2", "AutoReloadVariable")
_RESOURCE_TYPES = ("VarHandleOp", "ReadVariableOp")


class SaveSpec:
    """One tensor of a checkpoint. `tensor` may be a function that builds it; `dtype` and `device` are needed then."""

    def __init__(
        self, tensor: Any, slice_spec: str, name: str, dtype: DTypeLike | None = None, device: str | None = None
    ) -> None:
        if callable(tensor) and (dtype is None or device is None):
            raise AssertionError("A SaveSpec whose tensor is a function needs a dtype and a device.")
        self._tensor, self.slice_spec, self.name = tensor, slice_spec, name
        self.dtype = dtype if callable(tensor) else tensor.dtype
        self.device: str | None = device if callable(tensor) else tensor.device

    @property
    def tensor(self) -> Any:
        """The tensor to store. If a function was given, each use calls it."""
        return self._tensor() if callable(self._tensor) else self._tensor


class SaveableObject:
    """Subclasses list their tensors in `specs`, and build the op that takes them back in `restore`."""

    def __init__(self, op: Any, specs: Sequence[SaveSpec], name: str) -> None:
        self.op, self.specs, self.name = op, specs, name

    @property
    def device(self) -> str | None:
        """The device of the first tensor that it stores."""
        return self.specs[0].device

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Any] | None) -> Any:
        """Builds the op that takes the stored tensors back, one for each spec. Subclasses define it."""
        raise ValueError(f"{type(self).__name__} must define restore().")


class VariableSaveable(SaveableObject):
    """A variable, given as such or as its tensor: the reference, the handle, or a read of the handle."""

    def __init__(self, var: Any, slice_spec: str, name: str) -> None:
        tensor = _variable_tensor(var)
        if tensor.op.type == "VarHandleOp":
            tensor = raw.ReadVariableOp(tensor, dtype=tensor.op.attrs["dtype"])
        super().__init__(tensor, [SaveSpec(tensor, slice_spec, name)], name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Any] | None) -> Any:
        value, held = restored_tensors[0], self.op
        if restored_shapes is not None:
            value = raw.Reshape(value, restored_shapes[0])
        if held.op.type in _REF_TYPES:
            is_checked = restored_shapes is None and shapes.is_static(held.extents)
            with scopes.colocate_with(held):
                return raw.Assign(held, value, validate_shape=is_checked)
        shapes.merge(held.extents, value.extents)
        with scopes.device(held.op.inputs[0].device):
            return raw.AssignVariableOp(held.op.inputs[0], raw.Identity(value))


def _variable_tensor(var: Any) -> Tensor:
    tensor = var._as_graph_element() if isinstance(var, Variable) else var
    if isinstance(var, Variable) and tensor.op.type not in _REF_TYPES + _RESOURCE_TYPES:
        tensor = var.op.outputs[0]
    if not isinstance(tensor, Tensor) or tensor.op.type not in _REF_TYPES + _RESOURCE_TYPES:
        raise TypeError(f"Variable to save is not a Variable: {var!r}")
    return tensor


def parts_of(value: Any) -> list[Variable] | None:
    """The variables that a partitioned variable, or a list of its slices, consists of."""
    if not (isinstance(value, list | tuple) or hasattr(value, "_get_variable_list")):
        return None
    parts = list(value)
    if not all(isinstance(part, Variable) and part._save_slice_info for part in parts):
        raise ValueError(f"Variables saved under one name must all be slices of a partitioned variable: {parts}")
    if len(names := {part._save_slice_info.full_name for part in parts}) > 1:
        raise ValueError(f"One key lists parts of several variables, {sorted(names)}. Give each variable its own.")
    return parts


def _own_saveables(value: Any) -> dict[str, Any]:
    """What an object other than a variable has to save, by attribute."""
    gather = None if isinstance(value, Variable) else getattr(value, "_gather_saveables_for_checkpoint", None)
    return gather() if gather and not hasattr(value, "_get_variable_list") else {}


def key_of(value: Any) -> str:
    """The name under which something is saved by default."""
    if isinstance(value, SaveableObject) or hasattr(value, "_get_variable_list"):
        return value.name
    if isinstance(value, Variable) and value._save_slice_info:
        return value._save_slice_info.full_name
    op = _variable_tensor(value).op
    return op.inputs[0].op.name if op.type == "ReadVariableOp" else op.name


def op_list_to_dict(op_list: Any, convert_variable_to_tensor: bool = True) -> dict[str, Any]:
    """{key in a checkpoint: variable} for a list of variables. The parts of a partitioned one share a list."""
    if not isinstance(op_list, list | tuple | set):
        raise TypeError(f"var_list takes a list of variables, or a dict of them by name, not {op_list!r}.")
    named: dict[str, Any] = {}
    values = []
    for value in (getattr(each, "saveable", each) for each in op_list):
        values += [each() if callable(each) else each for each in _own_saveables(value).values()] or [value]
    for value in sorted(values, key=lambda value: getattr(value, "name", "")):
        key, is_slice = key_of(value), isinstance(value, Variable) and value._save_slice_info
        if key in named and not (is_slice and isinstance(named[key], list)):
            raise ValueError(
                f"Several variables would be saved as {key}. Was a graph built or imported twice? "
                "Use tf.reset_default_graph() or an import_scope."
            )
        if is_slice:
            named.setdefault(key, []).append(value)
        else:
            named[key] = (
                _variable_tensor(value) if convert_variable_to_tensor and isinstance(value, Variable) else value
            )
    return named


def saveable_objects_for_op(op: Any, name: str) -> Iterator[SaveableObject]:
    if not isinstance(name, str):
        raise TypeError(f"The keys of var_list are names in the checkpoint, not {name!r}.")
    op = getattr(op, "saveable", op)
    if isinstance(op, SaveableObject):
        yield op
    elif own := _own_saveables(op):
        for attribute, each in own.items():
            key = name if attribute == "VARIABLE_VALUE" else f"{name}_{attribute}"
            part = each(key) if callable(each) else each
            yield from saveable_objects_for_op(part, part.name)
    elif (parts := parts_of(op)) is not None:
        yield from (VariableSaveable(part, part._save_slice_info.spec, name) for part in parts)
    else:
        yield VariableSaveable(op, "", name)


def validate_and_slice_inputs(names_to_saveables: Any) -> list[SaveableObject]:
    named = names_to_saveables if isinstance(names_to_saveables, Mapping) else op_list_to_dict(names_to_saveables)
    found: dict[int, SaveableObject] = {}
    for name in sorted(named, key=str):
        for saveable in saveable_objects_for_op(named[name], name):
            if found.setdefault(id(saveable.op), saveable) is not saveable:
                raise ValueError(f"var_list has {saveable.name} under another name as well. List each variable once.")
    return list(found.values())


def all_saveable_objects(scope: str | None = None) -> list[Any]:
    keys = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS)
    return [value for key in keys for value in scopes.get_collection(key, scope)]
