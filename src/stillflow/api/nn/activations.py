"""Activations, biases and dropout."""

from __future__ import annotations

import numbers
from typing import Any

from stillflow.api.array import packing, shaping
from stillflow.api.math import elementwise, products
from stillflow.api.random import sampling
from stillflow.api.renamed import renamed
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import FloatLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    """`max(features, 0)` for each element."""
    return raw.Relu(features, name=name)


def elu(features: TensorLike, name: str | None = None) -> Tensor:
    """`exp(x) - 1` for each negative element, and `x` for the others."""
    return raw.Elu(features, name=name)


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """The self-normalizing activation: about `1.758 * (exp(x) - 1)` below zero, and `1.051 * x` above."""
    return raw.Selu(features, name=name)


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    """`log(1 + exp(x))` for each element: a smooth `relu`."""
    return raw.Softplus(features, name=name)


def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    """`x / (1 + abs(x))` for each element, between -1 and 1."""
    return raw.Softsign(features, name=name)


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    """Limits each element to [0, 6]."""
    return raw.Relu6(features, name=name)


def leaky_relu(features: TensorLike, alpha: FloatLike = 0.2, name: str | None = None) -> Tensor:
    """`alpha * x` for each negative element, and `x` for the others.

    Integers become float32. `alpha` may be a tensor, as it could before TensorFlow 1.13.
    """
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = elementwise.cast(features, dtypes.float32)
        if hasattr(alpha, "graph"):
            # Releases before 1.13 took a tensor here, and programs of that time pass one.
            return elementwise.maximum(alpha * features, features, name=scope)
        return raw.LeakyRelu(features, alpha=alpha, name=scope)


def crelu(features: TensorLike, name: str | None = None, axis: int = -1) -> Tensor:
    """`relu(x)` and `relu(-x)` joined along `axis`, whose extent doubles."""
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(packing.concat([features, -features], axis, name=scope))


def swish(features: TensorLike) -> Tensor:
    """`x * sigmoid(x)` for each element, also known as SiLU."""
    features = convert_to_tensor(features, name="features")
    result = features * elementwise.sigmoid(features)
    # TensorFlow wraps the result in these two ops, and op seeds count them.
    raw.Identity(result)
    return raw.IdentityN([result])[0]


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Tensor:
    """Adds the vector `bias` along the channel axis: the last, or axis 1 if `data_format` starts with "NC"."""
    if data_format is not None:
        if not data_format.startswith("N") or "C" not in (data_format[1:2], data_format[-1]):
            raise ValueError(f"{data_format!r} is no data_format: put N first, and C second or last, as in 'NHWC'.")
        data_format = "NCHW" if data_format.startswith("NC") else "NHWC"
    with name_scope(name, "BiasAdd", [value, bias]) as scope:
        value = convert_to_tensor(value, name="input")
        return raw.BiasAdd(value, convert_to_tensor(bias, value.dtype, "bias"), data_format=data_format, name=scope)


def _product_and_biases(x: Any, weights: Any, biases: Any) -> tuple[Tensor, Tensor]:
    x, weights = convert_to_tensor(x, name="x"), convert_to_tensor(weights, name="weights")
    biases = convert_to_tensor(biases, name="biases")
    return products.matmul(x, weights), biases


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    """`x @ weights + biases`: [batch, in], [in, out] and [out] give [batch, out]."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(*_product_and_biases(x, weights, biases), name=scope)


def relu_layer(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    """`relu(x @ weights + biases)`: [batch, in], [in, out] and [out] give [batch, out]."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(*_product_and_biases(x, weights, biases)), name=scope)


def _noise_shape(x: Tensor, given: Any) -> Any:
    if given is None:
        return shaping.shape(x)
    try:
        wanted = as_shape(given).as_list()
    except (TypeError, ValueError):
        return given
    if x.extents is None or len(x.extents) != len(wanted):
        return given
    return TensorShape([own if extent is None else extent for extent, own in zip(wanted, x.extents)])


def dropout(
    x: TensorLike,
    keep_prob: FloatLike | None = None,
    noise_shape: TensorLike | None = None,
    seed: int | None = None,
    name: str | None = None,
    rate: FloatLike | None = None,
) -> Tensor:
    """Zeroes each element with probability `rate`, or `1 - keep_prob`, and scales the rest by `1 / (1 - rate)`.

    The second argument is `keep_prob`. Elements along an axis where `noise_shape` has a 1 share their fate.
    """
    try:
        rate_from_keep = None if keep_prob is None else 1.0 - keep_prob
    except TypeError:
        raise ValueError(f"keep_prob must be a number or a float tensor, not {keep_prob!r}.") from None
    rate = renamed("rate", rate, "keep_prob", rate_from_keep)
    if rate is None:
        raise ValueError("dropout needs a rate, or a keep_prob.")
    return dropout_v2(x, rate, noise_shape, seed, name)


def dropout_v2(
    x: TensorLike,
    rate: FloatLike,
    noise_shape: TensorLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeroes each element with probability `rate`, and scales the rest by `1 / (1 - rate)`.

    Elements along an axis where `noise_shape` has a 1 share their fate.
    """
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"dropout scales its input, which must be floating point and not {x.dtype.name}.")
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(f"rate (1 - keep_prob) must be in the range [0, 1), not {rate}.")
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.shape.assert_has_rank(0)
        if constant_value(rate) == 0:
            return x
        noise = sampling.random_uniform(_noise_shape(x, noise_shape), seed=seed, dtype=x.dtype)
        scale, kept = 1 / (1 - rate), noise >= rate
        result = x * scale * elementwise.cast(kept, x.dtype)
        result.set_shape(x.shape)
        return result
