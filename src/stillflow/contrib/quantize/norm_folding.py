"""Moves each batch norm into the weights before it, as a converter will, so that the final weights are rounded.

In training the weights are scaled by the moving variance, which keeps them steady, and the product is then corrected to
the batch's own (Krishnamoorthi, 2018, arXiv:1806.08342).
"""

from __future__ import annotations

import re
from typing import NamedTuple

from stillflow.api.public import tf
from stillflow.contrib.graph_editor.rewiring import reroute_ts
from stillflow.contrib.quantize.layer_search import FUSED_NORMS, PRODUCTS
from stillflow.contrib.quantize.quantizers import step_counter
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _Batch(NamedTuple):
    """A training step's statistics, and the multiplications by the decay that move their averages."""

    mean: Tensor
    variance: Tensor
    epsilon: Tensor | float
    updates: list[Operation]


class _Norm(NamedTuple):
    """It gives `output = x * factor + offset`."""

    output: Tensor
    factor: Tensor
    offset: Tensor
    batch: _Batch | None


def _skipping(op: Operation, op_type: str) -> Operation:
    return op.inputs[0].op if op.type == op_type else op


def _updates(*statistics: Tensor) -> list[Operation]:
    """For each statistic, the Mul of `(average - statistic) * decay`."""
    found = []
    for each in statistics:
        gaps = (op.outputs[0] for op in each.uses if op.type == "Sub" and op.inputs[1] is each)
        found += [op for gap in gaps for op in gap.uses if op.type == "Mul" and op.inputs[0] is gap][-1:]
    return found if len(found) == len(statistics) else []


def _fused(op: Operation, output: Tensor) -> _Norm:
    x, gain, shift, mean, variance = op.inputs
    batch, epsilon = None, op.attrs["epsilon"]
    if op.attrs["is_training"]:
        if not (updates := _updates(*op.outputs[1:3])):
            raise ValueError(f"The batch norm {op.name} cannot be folded, since it updates no moving averages.")
        # The op's own statistics pass no gradient.
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        batch = _Batch(mean, variance, epsilon, updates)
    factor = gain * tf.rsqrt(variance + epsilon)
    return _Norm(output, factor, tf.subtract(shift, mean * factor, "bias"), batch)


def _unfused(op: Operation, is_training: bool) -> _Norm:
    """`op` is the last sum of `tf.nn.batch_normalization`."""
    factor, offset = op.inputs[0].op.inputs[1], op.inputs[1]
    variance, epsilon = _skipping(factor.op, "Mul").inputs[0].op.inputs
    mean = (offset.op.inputs[1].op if offset.op.type == "Sub" else offset.op.inputs[0].op).inputs[0]
    updates = _updates(mean, variance) if is_training else []
    return _Norm(op.outputs[0], factor, offset, _Batch(mean, variance, epsilon, updates) if updates else None)


def _corrections(norm: _Norm, batch: _Batch, freeze_delay: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """A further factor for the weights, and a factor and an offset for the product. Once frozen, the averages rule."""
    average_mean, average_variance = (op.inputs[0].op.inputs[0] for op in batch.updates)
    steadying = tf.rsqrt(average_variance + batch.epsilon) / tf.rsqrt(batch.variance + batch.epsilon)
    undoing, nothing = tf.reciprocal(steadying), tf.zeros_like(steadying)
    if freeze_delay is None:
        return steadying, undoing, nothing
    is_frozen = tf.greater_equal(step_counter(), freeze_delay, "use_moving_average")
    for op in batch.updates:
        op.replace_input(1, tf.where(is_frozen, tf.zeros_like(op.inputs[1]), op.inputs[1]))
    shift = norm.factor * (batch.mean - average_mean * steadying)
    return steadying, tf.where(is_frozen, nothing + 1, undoing), tf.where(is_frozen, shift, nothing)


def _again(op: Operation, *inputs: Tensor) -> Tensor:
    assert op.definition
    attrs = {name: op.attrs[name] for name in op.definition.keywords}
    return raw.build(op.definition, *inputs, name=op.name.rpartition("/")[2] + "_Fold", **attrs)


def _fold(norm: _Norm, product: Operation, dilation: Operation | None, freeze_delay: int | None) -> None:
    x, weights = product.inputs

    def per_weight(factor: Tensor) -> Tensor:
        if product.type == "DepthwiseConv2dNative":
            return tf.reshape(factor, weights.shape[2:])
        return factor[:, None] if product.attrs.get("transpose_b") else factor

    if norm.batch:
        with tf.name_scope("BatchNorm_Fold/batch_norm_correction"):
            steadying, undoing, shift = _corrections(norm, norm.batch, freeze_delay)
        weights = tf.multiply(per_weight(steadying), weights, "correction_mult")
    y = _again(product, x, tf.multiply(weights, per_weight(norm.factor), "mul_fold"))
    y = _again(dilation, y, *dilation.inputs[1:]) if dilation else y
    if norm.batch:
        y = tf.add(tf.multiply(undoing, y, "post_conv_mul"), shift, "correction_add")
    reroute_ts(tf.add(y, norm.offset, "add_fold"), norm.output)


def FoldBatchNorms(graph: Graph, is_training: bool, freeze_batch_norm_delay: int | None = None) -> None:
    """Folds the fused batch norms, and slim's other ones, that follow a convolution or a matrix product."""
    ops, folded = graph.get_operations(), set()
    unfused = [op for op in ops if re.fullmatch(r"(.*/)?BatchNorm/batchnorm(_1)?/add_1", op.name)]
    for op in [op for op in ops if op.type in FUSED_NORMS] + unfused:
        output, source = op.outputs[0], op.inputs[0].op
        source = _skipping(_skipping(source, "Reshape" if op.type in FUSED_NORMS else "Mul"), "Identity")
        product = _skipping(source, "BatchToSpaceND")
        if product.type not in PRODUCTS or product in folded:
            continue
        if op.type in FUSED_NORMS and product.type == "MatMul":
            output = next((each.outputs[0] for each in output.uses if each.type == "Reshape"), output)
        if output.uses and output.shape.is_compatible_with(source.outputs[0].shape):
            if "NCHW" in (op.attrs.get("data_format"), product.attrs.get("data_format")):
                raise ValueError(f"The batch norm {op.name} can be folded only with data_format NHWC.")
            folded.add(product)
            scope = product.name[: product.name.rfind("/") + 1]
            with graph.as_default(), graph.name_scope(f"{scope}BatchNorm_Fold/"):
                norm = _fused(op, output) if op.type in FUSED_NORMS else _unfused(op, is_training)
                with graph.name_scope(scope):
                    _fold(norm, product, None if source is product else source, freeze_batch_norm_delay)
