"""Gradients as values: dense or in slices, zero, added up, or merged from two branches."""

from __future__ import annotations

from typing import Any, TypeAlias

from stillflow.api.flow.contexts import Context, captured_in, loop_of
from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.shapes import Shape, is_static, plain_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.gradient_sums import shape_argument

Gradient: TypeAlias = Tensor | IndexedSlices


def is_differentiable(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex or dtype.base_dtype in (dtypes.resource, dtypes.variant)


def value_extents(tensor: Tensor) -> Shape:
    """The static shape of a tensor's gradient."""
    if tensor.dtype is not dtypes.resource:
        return tensor.extents
    return plain_shape(tensor.handle_data[0]) if tensor.handle_data else None


def value_shape(tensor: Tensor) -> Tensor:
    extents = value_extents(tensor)
    if is_static(extents):
        return constant(list(extents or ()), dtypes.int32, name="Shape")
    return (raw.VariableShape if tensor.dtype is dtypes.resource else raw.Shape)(tensor)


def zeros_for(tensor: Tensor, dtype: DType | None = None) -> Tensor:
    """A zero gradient. `dtype` is that of a resource variable's value, if the caller knows it."""
    loop = loop_of(tensor.graph.building.flow_context)
    if tensor.dtype is dtypes.resource:
        dtype = dtype or (tensor.handle_data[1] if tensor.handle_data else dtypes.float32)
    elif not (loop and loop.replay) or tensor.dtype is dtypes.variant:
        return raw.ZerosLike(tensor)
    # A gradient loop would have to keep the whole tensor for ZerosLike, but only its shape for Fill.
    zeros = raw.Fill(value_shape(tensor), constant(0, dtype or tensor.dtype), name="zeros")
    zeros.set_shape(value_extents(tensor))
    return zeros


def as_slices(grad: Gradient, index_type: DType) -> IndexedSlices:
    if isinstance(grad, IndexedSlices):
        indices = grad.indices if grad.indices.dtype is index_type else raw.Cast(grad.indices, DstT=index_type)
        return IndexedSlices(grad.values, indices, grad.dense_shape)
    shape = value_shape(grad)
    return as_slices(IndexedSlices(grad, raw.Range(0, shape[0], 1), shape), index_type)


def add_up(grads: list[Gradient]) -> Gradient:
    """The sum is in slices if every term is."""
    if len(grads) == 1:
        return grads[0]
    sliced = [each for each in grads if isinstance(each, IndexedSlices)]
    if len(sliced) < len(grads):
        return raw.AddN([convert_to_tensor(each) for each in grads] if sliced else grads)
    index_type = dtypes.int64 if any(each.indices.dtype is dtypes.int64 for each in sliced) else dtypes.int32
    parts = [as_slices(each, index_type) for each in grads]
    return IndexedSlices(
        raw.ConcatV2([each.values for each in parts], 0, name="concat"),
        raw.ConcatV2([each.indices for each in parts], 0, name="concat"),
        next((each.dense_shape for each in parts if each.dense_shape is not None), None),
    )


def moved_to(context: Context | None, grad: Any) -> Gradient:
    if isinstance(grad, Tensor):
        return captured_in(context, grad)
    parts = (grad.values, grad.indices, grad.dense_shape)
    return IndexedSlices(*(captured_in(context, each) if isinstance(each, Tensor) else each for each in parts))


def ones_for(tensor: Tensor, name: str) -> Tensor:
    ones = raw.Fill(shape_argument(tensor), constant(1, tensor.dtype, name=name))
    ones.set_shape(tensor.extents)
    return ones
