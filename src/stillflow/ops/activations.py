"""Activation functions, and adding a bias."""

from __future__ import annotations

from typing import Any

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS, NUMBERS, REALS
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.shape_rules import merge_extents, merged_inputs, same_shape, with_rank

_FORWARD = "features: T -> activations: T"
_FROM_FEATURES = "gradients: T, features: T -> backprops: T"
_FROM_OUTPUTS = "gradients: T, outputs: T -> backprops: T"
_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768


@op("Relu", _FORWARD, shape=same_shape, types=REALS)
def relu(xp: Arrays, features: Array) -> Array:
    return xp.maximum(features, 0)


@op("ReluGrad", _FROM_FEATURES, shape=merged_inputs, types=REALS)
def relu_grad(xp: Arrays, gradients: Array, features: Array) -> Array:
    return gradients * xp.cast(features > 0, gradients.dtype)


relu.gradient(lambda op, grad: raw.ReluGrad(grad, op.outputs[0]))
relu_grad.gradient(lambda op, grad: (raw.ReluGrad(grad, op.inputs[1]), raw.ZerosLike(op.inputs[1])))


@op("Relu6", _FORWARD, shape=same_shape, types=REALS)
def relu6(xp: Arrays, features: Array) -> Array:
    return xp.minimum(xp.maximum(features, 0), 6)


@op("Relu6Grad", _FROM_FEATURES, shape=merged_inputs, types=REALS)
def relu6_grad(xp: Arrays, gradients: Array, features: Array) -> Array:
    return gradients * xp.cast((features > 0) & (features < 6), gradients.dtype)


relu6.gradient(lambda op, grad: raw.Relu6Grad(grad, op.outputs[0]))
relu6_grad.gradient(lambda op, grad: (raw.Relu6Grad(grad, op.inputs[1]), raw.ZerosLike(op.inputs[1])))


@op("LeakyRelu", "features: T=float32 -> activations: T", shape=same_shape, types=FLOATS)
def leaky_relu(xp: Arrays, features: Array, *, alpha: float = 0.2) -> Array:
    return xp.where(features > 0, features, features * alpha)


@op("LeakyReluGrad", "gradients: T=float32, features: T -> backprops: T", shape=merged_inputs, types=FLOATS)
def leaky_relu_grad(xp: Arrays, gradients: Array, features: Array, *, alpha: float = 0.2) -> Array:
    return xp.where(features > 0, gradients, gradients * alpha)


leaky_relu.gradient(lambda op, grad: raw.LeakyReluGrad(grad, op.inputs[0], alpha=op.attrs["alpha"]))
leaky_relu_grad.gradient(
    lambda op, grad: (raw.LeakyReluGrad(grad, op.inputs[1], alpha=op.attrs["alpha"]), raw.ZerosLike(op.inputs[1]))
)


@op("Elu", _FORWARD, shape=same_shape, types=FLOATS)
def elu(xp: Arrays, features: Array) -> Array:
    return xp.where(features < 0, xp.expm1(features), features)


@op("EluGrad", _FROM_OUTPUTS, shape=merged_inputs, types=FLOATS)
def elu_grad(xp: Arrays, gradients: Array, outputs: Array) -> Array:
    return xp.where(outputs < 0, gradients * (outputs + 1), gradients)


@op("Selu", _FORWARD, shape=same_shape, types=FLOATS)
def selu(xp: Arrays, features: Array) -> Array:
    return xp.where(features < 0, xp.expm1(features) * _SELU_FLOOR, features * _SELU_SCALE)


@op("SeluGrad", _FROM_OUTPUTS, shape=merged_inputs, types=FLOATS)
def selu_grad(xp: Arrays, gradients: Array, outputs: Array) -> Array:
    return gradients * xp.where(outputs < 0, outputs + _SELU_FLOOR, _SELU_SCALE)


elu.gradient(lambda op, grad: raw.EluGrad(grad, op.outputs[0]))
selu.gradient(lambda op, grad: raw.SeluGrad(grad, op.outputs[0]))


@elu_grad.gradient
@selu_grad.gradient
def _exponential_unit_second_gradient(op: Operation, grad: Tensor) -> Any:
    gradients, outputs = op.inputs
    return getattr(raw, op.type)(grad, outputs), raw.ReluGrad(grad * gradients, -outputs)


@op("Softplus", _FORWARD, shape=same_shape, types=FLOATS)
def softplus(xp: Arrays, features: Array) -> Array:
    return xp.maximum(features, 0) + xp.log1p(xp.exp(-xp.abs(features)))


@op("SoftplusGrad", _FROM_FEATURES, shape=merged_inputs, types=FLOATS)
def softplus_grad(xp: Arrays, gradients: Array, features: Array) -> Array:
    return gradients * xp.sigmoid(features)


softplus.gradient(lambda op, grad: raw.SoftplusGrad(grad, op.inputs[0]))


@softplus_grad.gradient
def _softplus_second_gradient(op: Operation, grad: Tensor) -> Any:
    features = op.inputs[1]
    return raw.SoftplusGrad(grad, features), raw.SoftplusGrad(grad * op.outputs[0], -features)


@op("Softsign", _FORWARD, shape=same_shape, types=FLOATS)
def softsign(xp: Arrays, features: Array) -> Array:
    return features / (xp.abs(features) + 1)


@op("SoftsignGrad", _FROM_FEATURES, shape=merged_inputs, types=FLOATS)
def softsign_grad(xp: Arrays, gradients: Array, features: Array) -> Array:
    divisor = xp.abs(features) + 1
    return gradients / (divisor * divisor)


softsign.gradient(lambda op, grad: raw.SoftsignGrad(grad, op.inputs[0]))


@softsign_grad.gradient
def _softsign_second_gradient(op: Operation, grad: Tensor) -> Any:
    features = op.inputs[1]
    return raw.SoftsignGrad(grad, features), grad * op.outputs[0] * raw.Sign(features) * -2.0 / (
        raw.Abs(features) + 1.0
    )


def _channel_axis(rank: int, data_format: str) -> int:
    if rank < 2:
        raise ValueError(f"Shape must be at least rank 2 but is rank {rank}")
    return 1 if data_format == "NCHW" else rank - 1


def _biased_shape(op: Operation) -> Shape:
    value, (width,) = op.inputs[0].extents, with_rank(op.inputs[1].extents, 1)
    if value is None:
        return None
    # TensorFlow's rule accepts a vector, which then fails in the run.
    axis = _channel_axis(len(value), op.attrs.get("data_format", "NHWC")) if len(value) != 1 else 0
    return (*value[:axis], merge_extents(value[axis], width), *value[axis + 1 :])


@op("BiasAdd", "value: T, bias: T -> output: T", shape=_biased_shape, types=NUMBERS)
def bias_add(xp: Arrays, value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    axis = _channel_axis(value.ndim, data_format)
    if bias.shape != (value.shape[axis],):
        raise errors.invalid(f"A value of shape {value.shape} needs one bias for each channel, not {bias.shape}.")
    return value + (bias if axis == value.ndim - 1 else xp.reshape(bias, bias.shape + (1,) * (value.ndim - 2)))


@op("BiasAddV1", "value: T, bias: T -> output: T", shape=_biased_shape, types=NUMBERS)
def bias_add_v1(xp: Arrays, value: Array, bias: Array) -> Array:
    return bias_add(xp, value, bias)


@bias_add.gradient
@bias_add_v1.gradient
def _bias_add_gradient(op: Operation, grad: Tensor) -> Any:
    return grad, raw.BiasAddGrad(grad, data_format=op.attrs.get("data_format"))


def _bias_shape(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    return (None if shape is None else shape[_channel_axis(len(shape), op.attrs["data_format"])],)


@op("BiasAddGrad", "out_backprop: T -> output: T", shape=_bias_shape, types=NUMBERS)
def bias_add_grad(xp: Arrays, out_backprop: Array, *, data_format: str = "NHWC") -> Array:
    channels = _channel_axis(out_backprop.ndim, data_format)
    return xp.sum(out_backprop, tuple(axis for axis in range(out_backprop.ndim) if axis != channels))


@bias_add_grad.gradient
def _bias_second_gradient(op: Operation, grad: Tensor) -> Tensor:
    return raw.BiasAdd(raw.ZerosLike(op.inputs[0]), grad, data_format=op.attrs["data_format"])
