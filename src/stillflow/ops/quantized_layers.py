"""The layers of an eight-bit graph. Each takes and gives integer codes with their ranges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.dtypes import QUANTIZED_DTYPES, DType
from stillflow.core.operation import Operation
from stillflow.core.registry import lookup
from stillflow.core.shapes import Shape
from stillflow.ops import image_resizing, sliding
from stillflow.ops.known_values import known_int, known_shape
from stillflow.ops.quantized_ranges import Range, around_zero, limits, single, with_range
from stillflow.ops.shape_rules import broadcast, merge_extents, normal_axis, same_shape, with_rank
from stillflow.ops.string_tensors import host_op


def _ends(*names: str) -> str:
    return ", ".join(f"min_{name}: float32, max_{name}: float32" for name in names)


def _suffixed_ends(name: str) -> str:
    return f"{name}_min: float32, {name}_max: float32"


def _quantized(*attrs: str) -> dict[str, Any]:
    return dict.fromkeys(attrs, QUANTIZED_DTYPES)


def _unchanged(op: Operation) -> list[Shape]:
    return with_range(op, same_shape(op))


def _float_kernel(op_type: str) -> Any:
    return lookup(op_type)


def _centred(codes: Array, span: Range, dtype: Any) -> Array:
    """Counted from the code of zero, so that products and padding need no correction."""
    return codes.astype(dtype) - int(span.position(0, codes.dtype))


def _products(combine: Any, a: Array, b: Array, ends: Sequence[Array], out_type: DType, dtype: Any = np.float64) -> Any:
    """Double precision holds these sums exactly, and BLAS has no product of integers."""
    left, right = Range.of(*ends[:2]), Range.of(*ends[2:])
    if not (left.high > left.low and right.high > right.low) and dtype is np.float64:
        raise errors.invalid("The maximum of each range must be above its minimum.")
    step, (first, last) = left.step(a.dtype) * right.step(b.dtype), limits(out_type.numpy)
    sums = np.asarray(combine(_centred(a, left, dtype), _centred(b, right, dtype)))
    return sums.astype(out_type.numpy), *Range(step * single(first), step * single(last)).outputs()


def _matrix_shapes(op: Operation) -> list[Shape]:
    a, b = (with_rank(x.extents, 2)[:: -1 if op.attrs[f"transpose_{name}"] else 1] for x, name in zip(op.inputs, "ab"))
    merge_extents(a[1], b[0])
    return with_range(op, (a[0], b[1]), 4)


@host_op(
    "QuantizedMatMul",
    f"a: T1, b: T2, {_ends('a', 'b')} -> out: Toutput, {_ends('out')}",
    shape=_matrix_shapes,
    types=_quantized("T1", "T2", "Toutput"),
)
def matmul(
    xp: Arrays,
    a: Array,
    b: Array,
    *ends: Array,
    Toutput: DType = dtypes.qint32,
    transpose_a: bool = False,
    transpose_b: bool = False,
    Tactivation: DType = dtypes.quint8,
) -> Any:
    if a.ndim != 2 or b.ndim != 2:
        raise errors.invalid(f"Both operands must be matrices, not of shapes {a.shape} and {b.shape}.")
    return _products(xp.matmul, a.T if transpose_a else a, b.T if transpose_b else b, ends, Toutput)


def _convolved_shapes(op: Operation) -> list[Shape]:
    shape, (*size, depth, outputs) = (with_rank(each.extents, 4) for each in op.inputs[:2])
    merge_extents(shape[3], depth)
    return with_range(op, sliding.slid_shape(shape, size, outputs, op.attrs), 4)


@host_op(
    "QuantizedConv2D",
    f"input: Tinput, filter: Tfilter, {_ends('input', 'filter')} -> output: out_type, {_ends('output')}",
    shape=_convolved_shapes,
    types=_quantized("Tinput", "Tfilter", "out_type"),
)
def conv2d(
    xp: Arrays,
    input: Array,
    filter: Array,
    *ends: Array,
    out_type: DType = dtypes.qint32,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Any:
    def convolve(x: Array, weights: Array) -> Array:
        return _float_kernel("Conv2D")(xp, x, weights, strides=strides, padding=padding, dilations=dilations)

    return _products(convolve, input, filter, ends, out_type)


def _broadcast_shapes(op: Operation) -> list[Shape]:
    return with_range(op, broadcast(op.inputs[0].extents, op.inputs[1].extents), 4)


_BINARY = f"x: T1, y: T2, {_ends('x', 'y')} -> z: Toutput, {_ends('z')}"


@host_op("QuantizedMul", _BINARY, shape=_broadcast_shapes, types=_quantized("T1", "T2", "Toutput"))
def multiply(xp: Arrays, x: Array, y: Array, *ends: Array, Toutput: DType = dtypes.qint32) -> Any:
    return _products(np.multiply, x, y, ends, Toutput, np.int64)


@host_op("QuantizedAdd", _BINARY, shape=_broadcast_shapes, types=_quantized("T1", "T2", "Toutput"))
def add(xp: Arrays, x: Array, y: Array, *ends: Array, Toutput: DType = dtypes.qint32) -> Any:
    spans, kind = (Range.of(*ends[:2]), Range.of(*ends[2:])), Toutput.numpy
    total = around_zero(max(abs(min(each.low for each in spans)), abs(max(each.high for each in spans))) * 2**14)

    def moved(codes: Array, span: Range, is_lone: bool) -> Array:
        """A lone number is converted exactly, and the others along the line through the codes 0 and 1."""
        if is_lone:
            return total.code(span.value(codes), kind)
        zero, one = total.position(span.value(np.arange(2, dtype=codes.dtype)), kind)
        return np.clip(zero + codes.astype(np.int64) * (one - zero), *limits(kind)).astype(kind)

    sums = moved(x, spans[0], x.size == 1) + moved(y, spans[1], y.size == 1 != x.size)
    return np.asarray(sums), *total.outputs()


@host_op(
    "QuantizedBiasAdd",
    f"input: T1, bias: T2, {_ends('input', 'bias')} -> output: out_type, {_ends('out')}",
    shape=_broadcast_shapes,
    types=_quantized("T1", "T2", "out_type"),
)
def bias_add(xp: Arrays, input: Array, bias: Array, *ends: Array, out_type: DType) -> Any:
    if input.ndim < 2 or bias.shape != input.shape[-1:]:
        raise errors.invalid(f"A bias of shape {bias.shape} does not fit the last axis of {input.shape}.")
    left, right, kind = Range.of(*ends[:2]), Range.of(*ends[2:]), out_type.numpy
    total = around_zero(max(left.high, -left.low, right.high, -right.low) * 2**17)
    offsets = total.encode(right.decode(bias), kind) + total.code(0, kind)
    return total.encode(left.decode(input), kind) + offsets, *total.outputs()


def _rectified(features: Array, ends: Sequence[Array], ceiling: Any, out_type: DType) -> Any:
    span = Range.of(*ends)
    highest = None if ceiling is None else span.code(ceiling, features.dtype)
    codes = np.clip(features, span.code(0, features.dtype), highest)
    return np.asarray(codes).astype(out_type.numpy), *span.outputs()


_ACTIVATIONS = f"{_ends('features')} -> activations: out_type, {_ends('activations')}"
_RECTIFIER = {"shape": _unchanged, "types": _quantized("Tinput", "out_type")}


@host_op("QuantizedRelu", f"features: Tinput, {_ACTIVATIONS}", **_RECTIFIER)
def relu(xp: Arrays, features: Array, *ends: Array, out_type: DType = dtypes.quint8) -> Any:
    return _rectified(features, ends, None, out_type)


@host_op("QuantizedRelu6", f"features: Tinput, {_ACTIVATIONS}", **_RECTIFIER)
def relu6(xp: Arrays, features: Array, *ends: Array, out_type: DType = dtypes.quint8) -> Any:
    return _rectified(features, ends, 6, out_type)


@host_op("QuantizedReluX", f"features: Tinput, max_value: float32, {_ACTIVATIONS}", **_RECTIFIER)
def relu_x(xp: Arrays, features: Array, max_value: Array, *ends: Array, out_type: DType = dtypes.quint8) -> Any:
    return _rectified(features, ends, max_value, out_type)


def _pooled_shapes(op: Operation) -> list[Shape]:
    shape = with_rank(op.inputs[0].extents, 4)
    size = sliding.spatial(op.attrs["ksize"], "NHWC", "ksize")
    return with_range(op, sliding.slid_shape(shape, size, shape[3], op.attrs))


_POOL = f"input: T, {_ends('input')} -> output: T, {_ends('output')}"


@host_op("QuantizedMaxPool", _POOL, shape=_pooled_shapes, types=QUANTIZED_DTYPES)
def max_pool(xp: Arrays, input: Array, *ends: Array, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Any:
    wide = input.astype(single if input.itemsize < 4 else np.float64)
    pooled = _float_kernel("MaxPool")(xp, wide, ksize=ksize, strides=strides, padding=padding)
    return pooled.astype(input.dtype), *Range.of(*ends).outputs()


@host_op("QuantizedAvgPool", _POOL, shape=_pooled_shapes, types=QUANTIZED_DTYPES)
def avg_pool(xp: Arrays, input: Array, *ends: Array, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Any:
    means = _float_kernel("AvgPool")(xp, input.astype(np.float64), ksize=ksize, strides=strides, padding=padding)
    # The mean is cut off, and one that is whole must not lose a code to its rounding error.
    return (means * (1 + 1e-12)).astype(input.dtype), *Range.of(*ends).outputs()


@host_op(
    "QuantizedReshape",
    f"tensor: T, shape: Tshape=int32, {_suffixed_ends('input')} -> output: T, {_suffixed_ends('output')}",
    shape=lambda op: with_range(op, _float_kernel("Reshape").shape_rule(op)),
)
def reshape(xp: Arrays, tensor: Array, shape: Array, *ends: Array) -> Any:
    return _float_kernel("Reshape")(xp, tensor, shape), *Range.of(*ends).outputs()


def _joined_shapes(op: Operation) -> list[Shape]:
    axis, shapes = known_int(op.inputs[0]), [each.extents for each in op.inputs[1 : 1 + op.attrs["N"]]]
    rank = next((len(each) for each in shapes if each is not None), None)
    if rank is None or axis is None:
        return with_range(op, None if rank is None else (None,) * rank)
    joined = []
    for index, extents in enumerate(zip(*(with_rank(each, rank) for each in shapes))):
        known = [each for each in extents if each is not None]
        if index == normal_axis(axis, rank):
            joined.append(sum(known) if len(known) == len(extents) else None)
        else:
            joined.append(merge_extents(min(known), max(known)) if known else None)
    return with_range(op, tuple(joined))


@host_op(
    "QuantizedConcat",
    "concat_dim: int32, values: N*T, input_mins: N*float32, input_maxes: N*float32"
    f" -> output: T, {_suffixed_ends('output')}",
    shape=_joined_shapes,
)
def concat(xp: Arrays, concat_dim: Array, values: list[Array], lows: list[Array], highs: list[Array]) -> Any:
    spans, kind = list(map(Range.of, lows, highs)), values[0].dtype
    whole = Range(min(single(0), *(each.low for each in spans)), max(each.high for each in spans))
    if kind.kind == "i":
        whole = around_zero(max(map(abs, whole)))
    parts = [codes if span == whole else whole.encode(span.decode(codes), kind) for codes, span in zip(values, spans)]
    return np.concatenate(parts, int(concat_dim)), *whole.outputs()


@host_op(
    "QuantizedInstanceNorm",
    f"x: T, {_suffixed_ends('x')} -> y: T, {_suffixed_ends('y')}",
    shape=lambda op: with_range(op, with_rank(same_shape(op), 4)),
    types=QUANTIZED_DTYPES,
)
def instance_norm(
    xp: Arrays,
    x: Array,
    *ends: Array,
    output_range_given: bool = False,
    given_y_min: float = 0.0,
    given_y_max: float = 0.0,
    variance_epsilon: float = 1e-5,
    min_separation: float = 1e-3,
) -> Any:
    span, codes = Range.of(*ends), x.astype(single)
    if span.low >= span.high or (output_range_given and given_y_min >= given_y_max):
        raise errors.invalid("The maximum of each range must be above its minimum.")
    centred = span.step(x.dtype) * (codes - codes.mean((1, 2), keepdims=True))
    normed = centred / np.sqrt(np.square(centred).mean((1, 2), keepdims=True) + single(variance_epsilon))
    low, high = map(single, (given_y_min, given_y_max) if output_range_given else (normed.min(), normed.max()))
    result = Range(low, low + single(min_separation) if high - low < min_separation else high)
    return result.encode(normed, x.dtype), *result.outputs()


@host_op(
    "QuantizedBatchNormWithGlobalNormalization",
    ", ".join(f"{name}: Tinput, {_suffixed_ends(name)}" for name in ("t", "m", "v", "beta", "gamma"))
    + f" -> result: out_type, {_suffixed_ends('result')}",
    shape=lambda op: with_range(op, with_rank(same_shape(op), 4)),
    types=_quantized("Tinput", "out_type"),
)
def batch_norm(
    xp: Arrays, *inputs: Array, out_type: DType, variance_epsilon: float, scale_after_normalization: bool
) -> Any:
    x, mean, variance, offset, gain = (Range.of(*inputs[at + 1 : at + 3]).value(inputs[at]) for at in range(0, 15, 3))
    factor = 1 / np.sqrt(variance + single(variance_epsilon)) * (gain if scale_after_normalization else 1)
    result = around_zero(2**20)
    x, factor, offset, one = (result.code(each, out_type.numpy) for each in (x, factor, offset - mean * factor, 1))
    return np.trunc(x * factor / one).astype(out_type.numpy) + offset, *result.outputs()


def _resized_shapes(op: Operation) -> list[Shape]:
    shape = with_rank(op.inputs[0].extents, 4)
    return with_range(op, (shape[0], *with_rank(known_shape(op.inputs[1]), 2), shape[3]))


@host_op(
    "QuantizedResizeBilinear",
    f"images: T, size: int32, min: float32, max: float32 -> resized_images: T, {_suffixed_ends('out')}",
    shape=_resized_shapes,
    types={dtypes.quint8, dtypes.qint32, dtypes.float32},
)
def resize_bilinear(
    xp: Arrays, images: Array, size: Array, *ends: Array, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    settings = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    if images.dtype.kind == "f":
        return image_resizing.resize_bilinear(xp, images, size, **settings), *Range.of(*ends).outputs()
    if images.ndim != 4 or size.shape != (2,) or min(*size, *images.shape[1:3]) < 1:
        raise errors.invalid(f"Images of shape {images.shape} cannot be resized to {size}.")
    one, values = 1 << (7 if images.itemsize == 1 else 30), images.astype(np.int64)
    for axis in (2, 1):
        sources, weights = image_resizing.linear_taps(xp, images.shape[axis], int(size[axis - 1]), *settings.values())
        before, after = (values.take(sources[:, side], axis) for side in (0, 1))
        shares = (weights[:, 1] * one).astype(np.int64).reshape(-1, *[1] * (3 - axis))
        # The first pass scales by `one`, and the second keeps that scale.
        values = before * one + (after - before) * shares if axis == 2 else before + _cut(after - before, one) * shares
    return _cut(values + one // 2, one).astype(images.dtype), *Range.of(*ends).outputs()


def _cut(numbers: Array, divisor: int) -> Array:
    return np.sign(numbers) * (np.abs(numbers) // divisor)
