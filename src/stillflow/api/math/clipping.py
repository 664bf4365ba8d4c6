"""Limits on values and norms. IndexedSlices stay sparse, and None, a missing gradient, stays None in a list."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, overload

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise, reductions
from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import AxesLike, FloatLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _values(t: Any, name: str = "t") -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name=name)


def _like(t: Any, values: Tensor) -> Any:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


def _listed(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a list or tuple of tensors, not {type(t_list).__name__}.")
    return list(t_list)


def _present_values(tensors: list[Any]) -> dict[int, Tensor]:
    return {index: _values(t, f"t_{index}") for index, t in enumerate(tensors) if t is not None}


@overload
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor: ...
@overload
def clip_by_value(
    t: IndexedSlices, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> IndexedSlices: ...
def clip_by_value(
    t: TensorLike | IndexedSlices, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor | IndexedSlices:
    """Limits each element to [clip_value_min, clip_value_max]. The bounds must broadcast to the shape of `t`."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as name:
        values = _values(t)
        clipped = elementwise.maximum(elementwise.minimum(values, clip_value_max), clip_value_min, name)
        values.shape.assert_is_compatible_with(clipped.shape)
        return _like(t, clipped)


@overload
def clip_by_norm(
    t: TensorLike, clip_norm: FloatLike, axes: AxesLike | None = None, name: str | None = None
) -> Tensor: ...
@overload
def clip_by_norm(
    t: IndexedSlices, clip_norm: FloatLike, axes: AxesLike | None = None, name: str | None = None
) -> IndexedSlices: ...
def clip_by_norm(
    t: TensorLike | IndexedSlices, clip_norm: FloatLike, axes: AxesLike | None = None, name: str | None = None
) -> Tensor | IndexedSlices:
    """Scales `t` down so that its L2 norm, over `axes` or all elements, is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as name:
        values = _values(t)
        squares = reductions.reduce_sum(values * values, axes, True)
        # The root's gradient is infinite at zero, so zeros go around it.
        is_positive = squares > 0
        root = elementwise.sqrt(gathering.where(is_positive, squares, creation.ones_like(squares)))
        norm = gathering.where(is_positive, root, squares)
        scaled = values * clip_norm
        values.shape.assert_is_compatible_with(scaled.shape)
        return _like(t, shaping.identity(scaled / elementwise.maximum(norm, clip_norm), name))


def global_norm(t_list: Sequence[TensorLike | IndexedSlices | None], name: str | None = None) -> Tensor:
    """The L2 norm of all elements of all the tensors together. Entries that are None are skipped."""
    tensors = _listed(t_list)
    with name_scope(name, "global_norm", tensors):
        halves = [raw.L2Loss(values) for values in _present_values(tensors).values()]
        half = reductions.reduce_sum(packing.stack(halves))
        return elementwise.sqrt(half * constant(2.0, half.dtype), "global_norm")


def clip_by_global_norm(
    t_list: Sequence[TensorLike | IndexedSlices | None],
    clip_norm: FloatLike,
    use_norm: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor | IndexedSlices | None], Tensor]:
    """The tensors scaled by one factor so that their `global_norm` is at most `clip_norm`, and the norm before that.

    None stays None, and `IndexedSlices` stay sparse. If the norm is not finite, every element becomes NaN.
    """
    tensors = _listed(t_list)
    norm = global_norm(tensors, name) if use_norm is None else use_norm
    with name_scope(name, "clip_by_global_norm", [*tensors, clip_norm]) as name:
        scale = clip_norm * elementwise.minimum(1.0 / norm, constant(1.0, norm.dtype) / clip_norm)
        scale = gathering.where(elementwise.is_finite(norm), scale, constant(math.nan, norm.dtype))
        for index, values in _present_values(tensors).items():
            tensors[index] = _like(tensors[index], shaping.identity(values * scale, f"{name}_{index}"))
        return tensors, norm


def clip_by_average_norm(t: TensorLike, clip_norm: FloatLike, name: str | None = None) -> Tensor:
    """Scales a float32 tensor down so that its L2 norm divided by its number of elements is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as name:
        t = convert_to_tensor(t, name="t")
        count = elementwise.cast(shaping.size(t), dtypes.float32)
        inverse = elementwise.rsqrt(reductions.reduce_sum(t * t, creation.range(shaping.rank(t))))
        return shaping.identity(t * clip_norm * elementwise.minimum(inverse * count, constant(1.0) / clip_norm), name)
