"""Slices, and `tensor[...]`."""

from __future__ import annotations

import builtins
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.array import creation, gathering, packing
from stillflow.core import dtypes
from stillflow.core.conversion import constant
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import Dimension
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def slice(input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None) -> Tensor:
    """The block that starts at `begin` and has the extents `size`, where -1 means up to the end."""
    return raw.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Variable | None = None,
    name: str | None = None,
) -> Tensor:
    """What `input_[begin:end:strides, ...]` builds.

    Bit i of each mask says how to read entry i of the three vectors. With a variable as `var`, the result's `assign`
    writes to that part of it.
    """
    strides = creation.ones_like(begin) if strides is None else strides
    masks = dict(zip(_MASKS, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)))
    result = raw.StridedSlice(input_, begin, end, strides, name=name, **masks)
    if var is None:
        result.assign = _refuse_assign
        return result
    default_name = f"{name or result.op.name}_assign"

    def assign(val: Any, name: str | None = None) -> Any:
        return var._strided_slice_assign(
            begin=begin, end=end, strides=strides, value=val, name=name or default_name, **masks
        )

    result.assign = assign
    return result


def _refuse_assign(val: Any, name: str | None = None) -> Any:
    raise ValueError("Sliced assignment is only supported for variables; for a tensor, use tf.tensor_scatter_update.")


def _checked(index: Any) -> Any:
    if not isinstance(index, int | Dimension):
        dtype = getattr(index, "dtype", None)
        is_integer = dtype is not None and dtypes.as_dtype(dtype).base_dtype in dtypes.INDICES
        if not is_integer or (index.shape and len(index.shape) > 0):
            raise TypeError(
                f"An index must be an integer, a slice, `...`, None or a scalar int32 or int64 tensor, not {index!r}. "
                "To pick several items, use tf.gather or tf.gather_nd."
            )
    return index


def _is_open(bound: Any) -> bool:
    return bound is None or (isinstance(bound, int) and bound == sys.maxsize)


def slice_tensor(tensor: Any, key: Any) -> Tensor:
    """`tensor[key]`. A variable's slice can be assigned to."""
    variable = None
    if not isinstance(tensor, Tensor):
        variable, tensor = tensor, tensor.value()
    if isinstance(key, bool) or (isinstance(key, Tensor | np.ndarray) and key.dtype == bool):
        return gathering.boolean_mask(tensor, key)
    masks = dict.fromkeys(_MASKS, 0)
    rows: list[tuple[Any, Any, Any]] = []
    for position, item in enumerate(key if isinstance(key, list | tuple) else [key]):
        bit = 1 << position
        if isinstance(item, builtins.slice):
            masks["begin_mask"] |= bit * _is_open(item.start)
            masks["end_mask"] |= bit * _is_open(item.stop)
            start, stop = (0 if _is_open(bound) else _checked(bound) for bound in (item.start, item.stop))
            rows.append((start, stop, 1 if item.step is None else _checked(item.step)))
        elif item is None or item is Ellipsis:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append((0, 0, 1))
        else:
            masks["shrink_axis_mask"] |= bit
            rows.append((_checked(item), item + 1, 1))
    with name_scope(None, "strided_slice", [tensor]) as scope:
        bounds = [packing.stack(column) for column in zip(*rows)] or [constant([], dtypes.int32)] * 3
        if any(each.dtype is dtypes.int64 for each in bounds):
            bounds = [each if each.dtype is dtypes.int64 else raw.Cast(each, DstT=dtypes.int64) for each in bounds]
        begin, end, strides = bounds
        return strided_slice(tensor, begin, end, strides, **masks, var=variable, name=scope)
