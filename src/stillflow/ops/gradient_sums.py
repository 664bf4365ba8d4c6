"""Adding gradients up: over broadcast axes, and from rows into a dense tensor."""

from __future__ import annotations

from typing import Any

from stillflow.core.composites import IndexedSlices
from stillflow.core.shapes import Shape, is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape


def shape_argument(tensor: Tensor) -> Any:
    """A tensor's shape as an op's input: constant if it is static."""
    return list(tensor.extents or ()) if is_static(tensor.extents) else raw.Shape(tensor)


def _stretched_axes(shape: Shape, other: Shape) -> list[int] | None:
    """The axes of the result along which an operand of `shape` may be repeated, if static shapes settle that."""
    if shape is None or other is None:
        return None
    added = max(len(other) - len(shape), 0)
    facing = ((1,) * len(shape) + other)[len(other) :]
    if any(extent is None and opposite != 1 for extent, opposite in zip(shape, facing)):
        return None
    ones = (added + axis for axis, (extent, opposite) in enumerate(zip(shape, facing)) if extent == 1 and opposite != 1)
    return [*range(added), *ones]


def unbroadcast(grad: Tensor, operand: Tensor, other: Tensor) -> Tensor:
    """The gradient of `operand`, from that of its elementwise combination with `other`."""
    if operand is other:
        return grad
    axes: Any = _stretched_axes(operand.extents, other.extents)
    if axes is None:
        shape = shape_argument(operand)
        summed = raw.Reshape(raw.Sum(grad, raw.BroadcastGradientArgs(shape, shape_argument(other)).r0), shape)
    elif not axes:
        return grad
    else:
        added = len(other.extents or ()) - len(operand.extents or ())
        summed = raw.Sum(grad, axes, keep_dims=added <= 0)
        if added > 0:
            # Even where the shape is right already: K-FAC code finds a bias's upstream gradient two ops back.
            summed = raw.Reshape(summed, shape_argument(operand))
    summed.set_shape(operand.extents)
    return summed


def densify(slices: IndexedSlices, name: str | None = None) -> Tensor:
    if slices.dense_shape is None:
        raise ValueError(f"IndexedSlices without a dense_shape cannot become a tensor: {slices}")
    dense = raw.UnsortedSegmentSum(slices.values, slices.indices, slices.dense_shape[0], name=name)
    dense.set_shape(known_shape(slices.dense_shape))
    return dense
