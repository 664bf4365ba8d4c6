"""Batch normalization and local response normalization."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw, sliding
from stillflow.ops.shape_rules import merge_extents, merged_inputs, same_shape, with_rank

_PIXELS = (0, 1, 2)


def _neighbour_sums(xp: Arrays, x: Array, radius: int) -> Array:
    """For each channel, the sum of those no further away than `radius`."""
    if x.ndim != 4 or radius < 0:
        raise errors.invalid(f"LRN needs a 4-dimensional input and depth_radius >= 0, not {x.shape} and {radius}.")
    depth = x.shape[3]
    radius = min(radius, depth)
    wide = xp.embed(x, (*x.shape[:3], depth + 2 * radius), (*[slice(None)] * 3, slice(radius, radius + depth)))
    return reduce(xp.add, (wide[..., start : start + depth] for start in range(2 * radius + 1)))


@op("LRN", "input: T=float32 -> output: T", shape=lambda op: with_rank(op.inputs[0].extents, 4), types=FLOATS)
def lrn(
    xp: Arrays, input: Array, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Array:
    return input * xp.power(_neighbour_sums(xp, input * input, depth_radius) * alpha + bias, -beta)


@op("LRNGrad", "input_grads: T=float32, input_image: T, output_image: T -> output: T", shape=merged_inputs)
def lrn_grad(
    xp: Arrays,
    input_grads: Array,
    input_image: Array,
    output_image: Array,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Array:
    norm = _neighbour_sums(xp, input_image * input_image, depth_radius) * alpha + bias
    through_norm = _neighbour_sums(xp, input_grads * output_image / norm, depth_radius)
    return input_grads * xp.power(norm, -beta) - input_image * through_norm * (2 * alpha * beta)


@lrn.gradient
def _lrn_gradient(op: Operation, grad: Tensor) -> Tensor:
    return raw.LRNGrad(grad, op.inputs[0], op.outputs[0], **{name: op.attrs[name] for name in lrn.keywords})


def _check_per_channel(x: Array, **vectors: Array) -> None:
    for name, vector in vectors.items():
        if vector.shape != x.shape[3:]:
            raise errors.invalid(
                f"{name} must have an entry for each of {x.shape[3]} channels, not shape {vector.shape}."
            )


def _with_channels(op: Operation, image: Tensor, vectors: Any) -> tuple[Shape, Shape]:
    data_format = op.attrs["data_format"]
    *rest, channels = sliding.to_channels_last(with_rank(image.extents, 4), data_format)
    channels = reduce(merge_extents, (with_rank(each.extents, 1)[0] for each in vectors), channels)
    return sliding.from_channels_last((*rest, channels), data_format), (channels,)


def _normalized_shapes(op: Operation) -> list[Shape]:
    image, vector = _with_channels(op, op.inputs[0], op.inputs[1 : 3 if op.attrs["is_training"] else 5])
    return [image, vector, vector, vector, vector, None][: len(op.outputs)]


def _batch_norm(
    xp: Arrays,
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    image = xp.cast(sliding.channels_last(xp, x, data_format), scale.dtype)
    _check_per_channel(image, scale=scale, offset=offset)
    if is_training:
        count = math.prod(image.shape[:3])
        mean = xp.sum(image, _PIXELS) / count
        centred = image - mean
        variance = xp.sum(centred * centred, _PIXELS) / count
        y = centred * (scale / xp.sqrt(variance + epsilon)) + offset
        unbiased = variance * xp.cast(xp.sizes(count, np.float64) / max(count - 1, 1), variance.dtype)
    else:
        _check_per_channel(image, mean=mean, variance=variance)
        factor = scale / xp.sqrt(variance + epsilon)
        y, unbiased = image * factor + (offset - mean * factor), variance
    return sliding.in_format(xp, xp.cast(y, x.dtype), data_format), mean, unbiased, mean, variance


def _signature(kind: str, more: str = "") -> str:
    inputs = ", ".join(f"{name}: {kind}" for name in ("scale", "offset", "mean", "variance"))
    outputs = ", ".join(
        f"{name}: {kind}" for name in ("batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2")
    )
    return f"x: T, {inputs} -> y: T, {outputs}{more}"


batch_norm = op("FusedBatchNorm", _signature("T"), shape=_normalized_shapes, types=FLOATS)(_batch_norm)
batch_norm_v2 = op("FusedBatchNormV2", _signature("U"), shape=_normalized_shapes, types=FLOATS)(_batch_norm)


@op("FusedBatchNormV3", _signature("U", ", reserve_space_3: U"), shape=_normalized_shapes, types=FLOATS)
def batch_norm_v3(
    xp: Arrays, *inputs: Array, epsilon: float = 0.0001, data_format: str = "NHWC", is_training: bool = True
) -> tuple[Array, ...]:
    results = _batch_norm(xp, *inputs, epsilon=epsilon, data_format=data_format, is_training=is_training)
    return *results, np.zeros((), inputs[1].dtype)


@batch_norm.gradient
@batch_norm_v2.gradient
@batch_norm_v3.gradient
def _batch_norm_gradient(op: Operation, grad: Tensor | None, *_: Any) -> Any:
    if grad is None:
        return [None] * 5
    statistics = op.outputs[3:5] if op.attrs["is_training"] else op.inputs[3:5]
    attrs = {name: op.attrs[name] for name in batch_norm.keywords}
    backward = getattr(raw, op.type.replace("Norm", "NormGrad"))
    return *backward(grad, *op.inputs[:2], *statistics, *op.outputs[5:], **attrs)[:3], None, None


def _backprop_shapes(op: Operation) -> list[Shape]:
    image, vector = _with_channels(op, op.inputs[0], op.inputs[2:5])
    return [image, vector, vector, (0,), (0,)]


def _batch_norm_grad(
    xp: Arrays,
    y_backprop: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *unused: Array,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    grad, image = (xp.cast(sliding.channels_last(xp, each, data_format), scale.dtype) for each in (y_backprop, x))
    _check_per_channel(image, scale=scale, mean=mean, variance=variance)
    centred, inverse = image - mean, 1 / xp.sqrt(variance + epsilon)
    offset_grad, scale_grad = xp.sum(grad, _PIXELS), xp.sum(grad * centred, _PIXELS) * inverse
    if is_training:
        count = math.prod(image.shape[:3])
        grad = grad - offset_grad / count - centred * (scale_grad * inverse / count)
    x_grad, nothing = xp.cast(grad * (scale * inverse), x.dtype), np.zeros(0, scale.dtype)
    return sliding.in_format(xp, x_grad, data_format), scale_grad, offset_grad, nothing, nothing


def _backprop_op(type: str, kind: str, reserved: int) -> Any:
    spaces = [f"reserve_space_{number}: {kind}" for number in range(1, reserved + 3)]
    inputs = f"y_backprop: T, x: T, scale: {'T' if kind == 'T' else 'float32'}, {', '.join(spaces[:reserved])}"
    outputs = f"x_backprop: T, scale_backprop: {kind}, offset_backprop: {kind}, {', '.join(spaces[reserved:])}"
    return op(type, f"{inputs} -> {outputs}", shape=_backprop_shapes, types=FLOATS)(_batch_norm_grad)


@_backprop_op("FusedBatchNormGrad", "T", 2).gradient
@_backprop_op("FusedBatchNormGradV2", "U", 2).gradient
@_backprop_op("FusedBatchNormGradV3", "U", 3).gradient
def _batch_norm_second_gradient(op: Operation, *grads: Tensor | None) -> Any:
    axes, column = ([0, 1, 2], [-1]) if op.attrs["data_format"] == "NHWC" else ([0, 2, 3], [-1, 1, 1])
    given = [raw.ZerosLike(output) if grad is None else grad for grad, output in zip(grads[:3], op.outputs)]
    dy, x, x_grad = (raw.Cast(each, DstT=op.inputs[2].dtype) for each in (*op.inputs[:2], given[0]))
    scale, mean, variance, scale_grad, offset_grad = (
        raw.Reshape(each, column) for each in (*op.inputs[2:5], *given[1:])
    )
    training = op.attrs["is_training"]

    def average(values: Tensor) -> Tensor:
        return raw.Mean(values, axes, keep_dims=True)

    if training:
        mean = average(x)
        variance = average(raw.SquaredDifference(x, mean))
    inverse = raw.Rsqrt(variance + op.attrs["epsilon"])
    normal, factor = (x - mean) * inverse, scale * inverse

    def project(values: Tensor) -> Tensor:
        """Takes out what a batch's own mean and variance absorb."""
        return values - average(values) - normal * average(values * normal) if training else values

    paired, by_normal = x_grad * project(dy), scale_grad * dy
    if training:
        by_normal -= factor * (dy * average(x_grad * normal) + x_grad * average(dy * normal))
        by_x = inverse * (project(by_normal) - factor * normal * average(paired))
    else:
        by_x = inverse * by_normal
    by_dy = factor * project(x_grad) + scale_grad * normal + offset_grad
    images = [raw.Cast(each, DstT=op.inputs[0].dtype) for each in (by_dy, by_x)]
    return [*images, raw.Sum(paired * inverse, axes)] + [None] * (len(op.inputs) - 3)


@op("BatchNormWithGlobalNormalization", "t: T, m: T, v: T, beta: T, gamma: T -> result: T", shape=same_shape)
def global_batch_norm(
    xp: Arrays,
    t: Array,
    m: Array,
    v: Array,
    beta: Array,
    gamma: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    """The op of the earliest files, Inception's among them."""
    scale = gamma if scale_after_normalization else np.ones(m.shape, m.dtype)
    return _batch_norm(xp, t, scale, beta, m, v, epsilon=variance_epsilon, is_training=False)[0]


@global_batch_norm.gradient
def _global_batch_norm_gradient(op: Operation, grad: Tensor) -> Any:
    t, mean, variance, _, gamma = op.inputs
    scaled = op.attrs["scale_after_normalization"]
    inverse = raw.Rsqrt(variance + op.attrs["variance_epsilon"])
    factor = inverse * gamma if scaled else inverse
    total, moment = raw.Sum(grad, _PIXELS), raw.Sum(grad * (t - mean), _PIXELS)
    by_gamma = moment * inverse if scaled else raw.ZerosLike(gamma)
    return grad * factor, -total * factor, moment * factor * inverse * inverse * -0.5, total, by_gamma
