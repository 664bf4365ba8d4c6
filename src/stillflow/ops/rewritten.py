"""Ops that programs do not build, but that TensorFlow's exporters and graph rewriters put in files."""

from __future__ import annotations

from collections.abc import Sequence

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import registry, roles
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, TensorShape
from stillflow.ops import convolutions, filling, image_resizing, sources  # noqa: F401 (defines Conv2D)
from stillflow.ops.context import Context
from stillflow.ops.padding import mirror_pad
from stillflow.ops.shape_rules import with_rank


@op(
    "PlaceholderV2",
    "-> output: dtype",
    shape=sources.declared_shape,
    host=True,
    role=roles.PLACEHOLDER,
    differentiable=False,
)
def placeholder_v2(xp: Arrays, *, ctx: Context, shape: TensorShape) -> Array:
    return sources.placeholder(xp, ctx=ctx)


@op("FakeParam", "-> output: dtype", shape=sources.declared_shape, differentiable=False)
def fake_param(xp: Arrays, *, dtype: DType, shape: TensorShape) -> Array:
    """Stands in for a result that only the other branch of an If computes."""
    return filling.zeros(xp, [extent or 0 for extent in shape.extents or ()], dtype.numpy)


def _fused_shape(op: Operation) -> Shape:
    return with_rank(op.inputs[0].extents, 4)[0], None, None, with_rank(op.inputs[-1].extents, 4)[3]


@op("FusedPadConv2D", "input: T, paddings!: int32, filter: T -> output: T", shape=_fused_shape)
def pad_and_convolve(
    xp: Arrays, input: Array, paddings: Array, filter: Array, *, mode: str, strides: Sequence[int], padding: str
) -> Array:
    padded = mirror_pad(xp, input, paddings, mode=mode)
    return registry.DEFINITIONS["Conv2D"](xp, padded, filter, strides=strides, padding=padding)


@op("FusedResizeAndPadConv2D", "input: T, size!: int32, paddings!: int32, filter: T -> output: T", shape=_fused_shape)
def resize_pad_and_convolve(
    xp: Arrays,
    input: Array,
    size: Array,
    paddings: Array,
    filter: Array,
    *,
    mode: str,
    strides: Sequence[int],
    padding: str,
    resize_align_corners: bool = False,
) -> Array:
    resized = xp.cast(image_resizing.resize_bilinear(xp, input, size, align_corners=resize_align_corners), input.dtype)
    return pad_and_convolve(xp, resized, paddings, filter, mode=mode, strides=strides, padding=padding)
