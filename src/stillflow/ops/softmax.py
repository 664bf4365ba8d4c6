"""Softmax, and the losses of `tf.nn` that are single ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS, INDICES
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.shape_rules import broadcast, broadcast_inputs, merge_extents, scalars, with_rank


def _logits_shape(op: Operation) -> Shape:
    if op.inputs[0].extents == ():
        raise ValueError("Shape must be at least rank 1 but is rank 0")
    return op.inputs[0].extents


def _exponentials(xp: Arrays, logits: Array) -> tuple[Array, Array, Array]:
    """The logits less their rows' largest, the exponentials of those, and each row's total."""
    if not logits.ndim:
        raise errors.invalid("logits must have at least one dimension, but is a scalar.")
    last = (logits.ndim - 1,)
    shifted = logits - xp.max(logits, last, keepdims=True)
    powers = xp.exp(shifted)
    return shifted, powers, xp.sum(powers, last, keepdims=True)


@op("Softmax", "logits: T -> softmax: T", shape=_logits_shape, types=FLOATS)
def softmax(xp: Arrays, logits: Array) -> Array:
    _, powers, total = _exponentials(xp, logits)
    return powers / total


def _through_softmax(grad: Tensor, probabilities: Tensor) -> Tensor:
    return (grad - raw.Sum(grad * probabilities, -1, keep_dims=True)) * probabilities


softmax.gradient(lambda op, grad: _through_softmax(grad, op.outputs[0]))


@op("LogSoftmax", "logits: T -> logsoftmax: T", shape=_logits_shape, types=FLOATS)
def log_softmax(xp: Arrays, logits: Array) -> Array:
    shifted, _, total = _exponentials(xp, logits)
    return shifted - xp.log(total)


log_softmax.gradient(lambda op, grad: grad - raw.Sum(grad, -1, keep_dims=True) * raw.Exp(op.outputs[0]))


def _dense_loss_shapes(op: Operation) -> list[Shape]:
    shape = with_rank(broadcast_inputs(op), 2)
    return [shape[:1], shape]


@op(
    "SoftmaxCrossEntropyWithLogits",
    "features: T, labels: T -> loss: T, backprop: T",
    shape=_dense_loss_shapes,
    types=FLOATS,
)
def softmax_cross_entropy(xp: Arrays, features: Array, labels: Array) -> tuple[Array, Array]:
    if features.shape != labels.shape:
        try:
            shape: Any = broadcast(features.shape, labels.shape)
        except ValueError:
            raise errors.invalid(
                f"logits and labels must be broadcastable: logits_size={list(features.shape)} "
                f"labels_size={list(labels.shape)}. For class numbers as labels, use the sparse_ form of this loss."
            ) from None
        features = xp.broadcast_to(features, shape)
    if features.ndim != 2:
        raise errors.invalid(f"logits and labels must be matrices, not of shape {features.shape}.")
    shifted, powers, total = _exponentials(xp, features)
    return xp.sum(labels * (xp.log(total) - shifted), (1,)), powers / total - labels


def _logits_gradient(op: Operation, loss_grad: Tensor | None, backprop_grad: Tensor | None) -> Any:
    """The second output is the loss's own gradient, so a second derivative arrives through it."""
    result = None if loss_grad is None else raw.ExpandDims(loss_grad, -1) * op.outputs[1]
    if backprop_grad is None or backprop_grad.op.type == "ZerosLike":
        return result
    curvature = _through_softmax(backprop_grad, raw.Softmax(op.inputs[0]))
    return curvature if result is None else result + curvature


@softmax_cross_entropy.gradient
def _dense_loss_gradient(op: Operation, loss_grad: Tensor | None, backprop_grad: Tensor | None) -> Any:
    labels_grad = None if loss_grad is None else raw.ExpandDims(loss_grad, -1) * -raw.LogSoftmax(op.inputs[0])
    return _logits_gradient(op, loss_grad, backprop_grad), labels_grad


def _sparse_loss_shapes(op: Operation) -> list[Shape]:
    (rows, classes), (labels,) = with_rank(op.inputs[0].extents, 2), with_rank(op.inputs[1].extents, 1)
    rows = merge_extents(rows, labels)
    return [(rows,), (rows, classes)]


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels=int64 -> loss: T, backprop: T",
    shape=_sparse_loss_shapes,
    types={"T": FLOATS, "Tlabels": INDICES},
)
def sparse_softmax_cross_entropy(xp: Arrays, features: Array, labels: Array) -> tuple[Array, Array]:
    if features.ndim != 2 or labels.shape != features.shape[:1]:
        raise errors.invalid(
            "logits must be a matrix with a row for each label, but logits and labels have the shapes "
            f"{list(features.shape)} and {list(labels.shape)}."
        )
    rows, classes = features.shape
    xp.check(
        (labels >= 0) & (labels < classes),
        f"Received a label value which is outside the valid range of [0, {classes}): logits has {classes} columns.",
    )
    shifted, powers, total = _exponentials(xp, features)
    positions = xp.cast(labels, np.int64) + xp.arange(rows, np.int64) * classes
    chosen = xp.take(xp.reshape(shifted, (rows * classes,)), positions, 0)
    is_label = labels[:, None] == xp.arange(classes, labels.dtype)
    return xp.log(total)[:, 0] - chosen, powers / total - xp.cast(is_label, features.dtype)


@sparse_softmax_cross_entropy.gradient
def _sparse_loss_gradient(op: Operation, loss_grad: Tensor | None, backprop_grad: Tensor | None) -> Any:
    if backprop_grad is not None and backprop_grad.op.type not in ("ZerosLike", "Fill"):
        raise LookupError(
            f"'{op.name}' has no second derivative, as in TensorFlow 1.15. Use softmax_cross_entropy_with_logits_v2 "
            "with one-hot labels."
        )
    return _logits_gradient(op, loss_grad, None), None


@op("L2Loss", "t: T -> output: T", shape=scalars, types=FLOATS)
def l2_loss(xp: Arrays, t: Array) -> Array:
    return xp.sum(t * t, tuple(range(t.ndim))) * 0.5


l2_loss.gradient(lambda op, grad: op.inputs[0] * grad)
