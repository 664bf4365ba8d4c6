"""Joining tensors and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stillflow.core import dtypes, nest
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import IntLike, Symbolic, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import raw


def _pack_level(items: Sequence[Any], dtype: DType, name: str) -> Any:
    """`items` as they are if no tensor is among them."""
    with name_scope(name) as scope:
        parts = [_pack_level(item, dtype, str(i)) if _is_list(item) else item for i, item in enumerate(items)]
        if not any(isinstance(part, Operators) for part in parts):
            return parts
        parts = [p if isinstance(p, Operators) else constant(p, dtype, name=str(i)) for i, p in enumerate(parts)]
        return raw.Pack(parts, name=scope)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def pack_nested(value: Sequence[Any], dtype: DType | None, name: str) -> Tensor:
    """Nested lists of tensors and plain values as one tensor."""
    first: Any = next(leaf for leaf in nest.flatten(value) if isinstance(leaf, Operators))
    wanted = (dtype or first.dtype).base_dtype

    def cast(leaf: Any) -> Any:
        differs = isinstance(leaf, Operators) and leaf.dtype.base_dtype is not wanted  # type: ignore[attr-defined]
        return raw.Cast(leaf, DstT=wanted) if differs else leaf

    return _pack_level(value if wanted is first.dtype.base_dtype else nest.map_structure(cast, value), wanted, name)


def stack(values: Sequence[TensorLike] | Symbolic | np.ndarray, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Joins N tensors of one shape along a new axis of extent N."""
    if axis == 0:
        # What fails here is tried again below, where other convertible values work and the errors are clearer.
        with suppress(TypeError, ValueError):
            return convert_to_tensor(values, name=name)
    convert_to_tensor(values[0], name=name)
    return raw.Pack(values, axis=axis, name=name)


def parallel_stack(values: Sequence[TensorLike], name: str | None = "parallel_stack") -> Tensor:
    """`stack` along a new first axis, for tensors of a fully known shape."""
    with name_scope(name):
        shape = TensorShape([len(values)]).concatenate(convert_to_tensor(values[0]).shape)
        return raw.ParallelConcat([raw.ExpandDims(value, 0) for value in values], shape=shape)


def unstack(value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The slices along `axis`, each without that axis. `num` is needed if its extent is not static."""
    if num is None:
        value = convert_to_tensor(value)
        extents = value.extents
        if extents is not None and not -len(extents) <= axis < len(extents):
            raise ValueError(f"axis = {axis} not in [{-len(extents)}, {len(extents)})")
        num = None if extents is None else extents[axis]
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}; pass num, or call set_shape first.")
    return raw.Unpack(value, num=num, axis=axis, name=name)


def concat(values: Sequence[TensorLike] | TensorLike, axis: IntLike, name: str | None = "concat") -> Tensor:
    """Joins tensors end to end along `axis`. Their dtypes and other extents must agree."""
    if isinstance(values, int) and _is_list(axis):
        raise ValueError("tf.concat takes (values, axis); before TensorFlow 1.0 the axis came first. Swap the two.")
    parts = values if isinstance(values, list | tuple) else [values]
    if len(parts) != 1:
        return raw.ConcatV2(parts, axis, name=name)
    with name_scope(name):
        convert_to_tensor(axis, dtypes.int32, "concat_dim").shape.assert_has_rank(0)
        return raw.Identity(parts[0], name=name)


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: IntLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Cuts along `axis` into a number of equal parts, or into parts of the listed sizes, one of which may be -1."""
    sizes = convert_to_tensor(num_or_size_splits)
    if isinstance(num_or_size_splits, int | Dimension):
        return raw.Split(axis, value, num_split=num_or_size_splits, name=name)
    if sizes.extents == ():
        raise ValueError(f"num_or_size_splits must be a Python int or a vector of sizes, not {num_or_size_splits!r}.")
    if num is None and sizes.extents:
        num = sizes.extents[0]
    if num is None:
        raise ValueError(f"Cannot infer num from {sizes}; pass num.")
    return raw.SplitV(value, sizes, axis, num_split=num, name=name)
