"""How the ops of networks and their gradients apply to stacks. Those of input pipelines have rules already."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.public import tf
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.datasets import batching_rules
from stillflow.ops.datasets.batching_rules import Call
from stillflow.ops.known_values import known_int, known_value

Rule = Callable[[Call, Tensor], Any]
_RULES: dict[str, Rule] = {}


def by_rule(call: Call, count: Tensor) -> list[Tensor] | None:
    """The op's outputs for `count` iterations, or None if no rule holds."""
    found = _RULES[call.op.type](call, count) if call.op.type in _RULES else None
    if found is None and call.op.type in batching_rules.RULES and any(call.stacked):
        return batching_rules.RULES[call.op.type](call)
    return found


def repeated(tensor: Tensor, count: Tensor) -> Tensor:
    """A stack of `count` copies."""
    return raw.Tile(tensor[None], tf.concat([[count], tf.ones([tf.rank(tensor)], tf.int32)], 0))


def _rule(op_types: str) -> Callable[[Rule], Rule]:
    return lambda rule: _RULES.update(dict.fromkeys(op_types.split(), rule)) or rule


def _stacks(call: Call, count: Tensor, how_many: int | None = None) -> list[Tensor]:
    return [each if is_stack else repeated(each, count) for each, is_stack in zip(call.inputs[:how_many], call.stacked)]


def _before(first: Any, vector: Tensor) -> Tensor:
    return tf.concat([tf.cast([first], vector.dtype), vector], 0)


def _shifted(axes: Tensor) -> Tensor:
    return axes + tf.cast(axes >= 0, axes.dtype)


def _only_first(call: Call, how_many: int = 1) -> bool:
    return not any(call.stacked[how_many:])


@_rule(
    "AddN IdentityN Snapshot PreventGradient CheckNumerics Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Erfc Inv "
    "Lgamma Digamma Elu Selu Softplus Softsign LeakyRelu Softmax LogSoftmax Conj Real Imag ComplexAbs Cross "
    "ReluGrad Relu6Grad EluGrad SeluGrad LeakyReluGrad SoftplusGrad SoftsignGrad TanhGrad SigmoidGrad SqrtGrad "
    "RsqrtGrad ReciprocalGrad BatchMatMul Cholesky MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSolve "
    "MatrixTriangularSolve MatrixDiag MatrixDiagPart MatrixSetDiag"
)
def _on_any_leading_axes(call: Call, count: Tensor) -> Any:
    return call.again(*_stacks(call, count))


@_rule(
    "Add AddV2 Sub Mul RealDiv Div FloorDiv FloorMod DivNoNan MulNoNan Pow SquaredDifference Maximum Minimum Atan2 "
    "Xlogy Xdivy Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr SelectV2 "
    "BatchMatMulV2"
)
def _broadcasting(call: Call, count: Tensor) -> Any:
    """Gradients often have no static rank, so the axes are lined up when the graph runs."""
    ranks = [tf.rank(each) - int(is_stack) for each, is_stack in zip(call.inputs, call.stacked)]
    static = [call.rank(index) for index in range(len(ranks))]
    if None not in static and len(set(static)) == 1:
        return call.again()
    if None not in static and call.op.type in batching_rules.RULES:
        return None
    most = tf.reduce_max(ranks)
    inputs = [
        tf.reshape(each, tf.concat([[count], tf.ones([most - rank], tf.int32), tf.shape(each)[1:]], 0))
        if is_stack
        else each
        for each, is_stack, rank in zip(call.inputs, call.stacked, ranks)
    ]
    return call.again(*inputs)


@_rule("Select")
def _select(call: Call, count: Tensor) -> Any:
    condition, x, y = _stacks(call, count)
    trailing = tf.ones([tf.rank(x) - tf.rank(condition)], tf.int32)
    return [raw.SelectV2(tf.reshape(condition, tf.concat([tf.shape(condition), trailing], 0)), x, y)]


@_rule("BiasAdd")
def _bias_add(call: Call, count: Tensor) -> Any:
    return call.again() if _only_first(call) and call.op.attrs["data_format"] == "NHWC" else None


@_rule("BiasAddGrad")
def _bias_gradient(call: Call, count: Tensor) -> Any:
    (grad,) = call.inputs
    return [tf.reduce_sum(grad, tf.range(1, tf.rank(grad) - 1))] if call.op.attrs["data_format"] == "NHWC" else None


@_rule("MatMul")
def _matmul(call: Call, count: Tensor) -> Any:
    (a, b), attrs = call.inputs, call.op.attrs
    if _only_first(call) and not attrs["transpose_a"]:
        return [_split(call.again(_merged(a), b)[0], a)]
    return (
        None
        if a.dtype.is_complex
        else [raw.BatchMatMulV2(a, b, adj_x=attrs["transpose_a"], adj_y=attrs["transpose_b"])]
    )


def _merged(stack: Tensor) -> Tensor:
    shape = tf.shape(stack)
    return tf.reshape(stack, tf.concat([[shape[0] * shape[1]], shape[2:]], 0))


def _split(merged: Tensor, like: Tensor) -> Tensor:
    return tf.reshape(merged, tf.concat([tf.shape(like)[:2], tf.shape(merged)[1:]], 0))


def _as_one_batch(how_many: int) -> Rule:
    """For ops that treat the rows of their first inputs apart."""

    def rule(call: Call, count: Tensor) -> Any:
        if not _only_first(call, how_many):
            return None
        stacks = _stacks(call, count, how_many)
        return [_split(each, stacks[0]) for each in call.again(*map(_merged, stacks))]

    return rule


_rule("Conv2D Conv3D DepthwiseConv2dNative MaxPool AvgPool LRN SpaceToDepth DepthToSpace")(_as_one_batch(1))
_rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")(_as_one_batch(2))
_rule("MaxPoolGrad LRNGrad")(_as_one_batch(3))


@_rule("Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput AvgPoolGrad")
def _to_input(call: Call, count: Tensor) -> Any:
    sizes, *weights, grad = call.inputs
    if any(call.stacked[:-1]):
        return None
    return [_split(call.again(_before(count * sizes[0], sizes[1:]), *weights, _merged(grad))[0], grad)]


@_rule("Sum Mean Prod Max Min All Any ArgMax ArgMin ReverseV2 ExpandDims Cumsum Cumprod")
def _along_axes(call: Call, count: Tensor) -> Any:
    stack, axes = call.inputs
    is_known = known_value(axes) is not None and call.rank() is not None and call.op.type in batching_rules.RULES
    return call.again(stack, _shifted(axes)) if _only_first(call) and not is_known else None


@_rule("Transpose")
def _transpose(call: Call, count: Tensor) -> Any:
    stack, order = call.inputs
    return call.again(stack, _before(0, _shifted(order))) if _only_first(call) else None


@_rule("Tile")
def _tile(call: Call, count: Tensor) -> Any:
    return call.again(call.inputs[0], _before(1, call.inputs[1])) if _only_first(call) else None


@_rule("Split SplitV")
def _parts(call: Call, count: Tensor) -> Any:
    value, axis = (1, 0) if call.op.type == "Split" else (0, 2)
    inputs = list(call.inputs)
    inputs[axis] = _shifted(inputs[axis])
    return call.again(*inputs) if call.stacked[value] and sum(call.stacked) == 1 else None


@_rule("GatherV2")
def _gather(call: Call, count: Tensor) -> Any:
    params, indices, axis = call.inputs
    if call.op.attrs["batch_dims"] or call.stacked[2]:
        return None
    if _only_first(call):
        return call.again(params, indices, _shifted(axis))
    if (at := known_int(axis)) == 0:
        return [tf.gather(params, indices, batch_dims=1)] if call.stacked[0] else call.again()
    if at is None or at < 0 or call.stacked[0]:
        return None
    found = call.again()[0]
    return [tf.transpose(found, tf.concat([[at, *range(at)], tf.range(at + 1, tf.rank(found))], 0))]


@_rule("ResourceGather")
def _lookup(call: Call, count: Tensor) -> Any:
    return None if call.stacked[0] or call.op.attrs["batch_dims"] else call.again()


@_rule("StridedSliceGrad")
def _unslice(call: Call, count: Tensor) -> Any:
    if any(call.stacked[:4]):
        return None
    masks = {
        name: mask << 1 | (name in ("begin_mask", "end_mask")) for name, mask in call.op.attrs.items() if "mask" in name
    }
    return call.again(*map(_before, (count, 0, 0, 1), call.inputs), **masks)


@_rule("ShapeN")
def _shapes(call: Call, count: Tensor) -> Any:
    return [shape[1:] if is_stack else shape for shape, is_stack in zip(call.again(), call.stacked)]


@_rule("RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal")
def _draw(call: Call, count: Tensor) -> Any:
    return None if any(call.stacked) else call.again(_before(count, call.inputs[0]))
