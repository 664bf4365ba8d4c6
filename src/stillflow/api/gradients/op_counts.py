"""How many ops TensorFlow 1.15 builds to differentiate an op.

An op that has only the graph's seed is seeded by the number of ops before it. Stillflow's gradients are smaller than
TensorFlow's, so the count that seeds go by is kept apart. Unlisted types count as they are built.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from stillflow.api.flow.contexts import Loop, cond_of, is_invariant
from stillflow.core import dtypes, roles
from stillflow.core.composites import IndexedSlices
from stillflow.core.operation import Operation
from stillflow.core.shapes import is_static
from stillflow.core.tensor import Tensor
from stillflow.ops.known_values import known_value

_FIXED_COUNTS = {
    0: "AddN Ceil Floor Identity PlaceholderWithDefault ReadVariableOp Round",
    1: "BatchToSpaceND BiasAdd Cast CheckNumerics Cumsum DepthToSpace Elu Exp FusedBatchNormV3 L2Loss LRN LeakyRelu "
    "MatrixBandPart MatrixDiag MatrixDiagPart MaxPool MaxPool3D Merge MirrorPad Neg Pack Reciprocal Relu Relu6 "
    "ResizeBilinear ReverseSequence ReverseV2 Rsqrt ScatterNd Selu Sigmoid Softsign SpaceToBatchND SpaceToDepth Split "
    "SplitV Sqrt Tanh Unpack",
    2: "Abs Acosh Asinh AvgPool AvgPool3D Cosh ExpandDims Expm1 Fill GatherNd Lgamma Log MatMul Reshape "
    "ResizeNearestNeighbor SegmentSum Sin Sinh Softplus Squeeze StridedSlice Transpose",
    3: "Conv2D Conv2DBackpropInput Cos Digamma MatrixInverse Select Sign Square TensorArrayGatherV3 TensorArrayReadV3 "
    "TensorArrayScatterV3 TensorArrayWriteV3",
    4: "BroadcastTo Conv3D DepthwiseConv2dNative Log1p SparseSoftmaxCrossEntropyWithLogits Tan",
    5: "Atan Atanh LogSoftmax Softmax",
    6: "Asin Erf Erfc MatrixTriangularSolve RefSwitch SparseSegmentMean Switch",
    7: "Acos Atan2",
    8: "SoftmaxCrossEntropyWithLogits SparseSegmentSum",
    9: "Pad PadV2",
    10: "FloorMod",
    12: "DivNoNan RealDiv ResourceGather SelectV2 Slice Tile",
    13: "Maximum Minimum",
    16: "SegmentMean",
    18: "UnsortedSegmentSum",
    19: "Max Min",
    33: "Cholesky",
    43: "TopKV2",
    49: "Prod",
}
_FIXED = {op_type: count for count, types in _FIXED_COUNTS.items() for op_type in types.split()}
_DENSIFYING = 5


def _is_new(op: Operation, question: Hashable) -> bool:
    """TensorFlow builds ops to work out static axes and shapes, but only once in a graph for each question."""
    asked = op.graph.attachments.setdefault(_is_new, set())
    is_new = question not in asked
    asked.add(question)
    return is_new


def _unbroadcasting(op: Operation, has_shortcut: bool = True) -> int:
    x, y = (each.extents for each in op.inputs)
    if not (is_static(x) and is_static(y)):
        return 7
    if x == y and has_shortcut:
        return 0
    return 3 * _is_new(op, ("broadcast", x, y)) + 4 * sum(each != op.outputs[0].extents for each in (x, y))


def _sum(op: Operation) -> int:
    extents, axes = op.inputs[0].extents, known_value(op.inputs[1])
    if extents is None or axes is None:
        return 16
    if np.array_equal(axes, range(len(extents))):
        return 4
    return 4 + 17 * _is_new(op, ("reduce", extents, *axes.flat)) if is_static(extents) else 16


def _concat(op: Operation) -> int:
    parts = op.inputs[:-1]
    shapes = len(parts) if all(is_static(each.extents) for each in parts) else 2
    return 0 if len(parts) == 1 else 3 + shapes + len(parts)


def _batch_matmul(op: Operation) -> int:
    x, y = (each.extents for each in op.inputs)
    return 2 if is_static(x) and x == y else 17


def _gather(op: Operation) -> int:
    return 13 if np.array_equal(known_value(op.inputs[2]), 0) else 55  # type: ignore[arg-type]


_RULES: dict[str, Callable[[Operation], int]] = {
    "Add": _unbroadcasting,
    "AddV2": _unbroadcasting,
    "Sub": lambda op: 1 + _unbroadcasting(op),
    "Mul": lambda op: 2 + _unbroadcasting(op, op.outputs[0].dtype is dtypes.float32),
    "SquaredDifference": lambda op: 5 + _unbroadcasting(op),
    "Pow": lambda op: 16 + _unbroadcasting(op, has_shortcut=False),
    "Sum": _sum,
    "Mean": lambda op: _sum(op) + (2 if is_static(op.inputs[0].extents) and is_static(op.outputs[0].extents) else 11),
    "ConcatV2": _concat,
    "BatchMatMulV2": _batch_matmul,
    "GatherV2": _gather,
}


def _gradients_given(op: Operation) -> int:
    if op.type == "FusedBatchNormV3":
        return 5 if op.attrs["is_training"] else 3
    return {"TopKV2": 2, "PadV2": 1}.get(op.type) or sum(each.dtype.is_floating for each in op.inputs)


def gradient_op_count(op: Operation, grads: Sequence[object], is_gated: bool) -> int | None:
    """The count for an op whose outputs have the gradients `grads`, or None if it is not known."""
    if "_gradient_op_type" in op.attrs:
        return None
    if op.role is roles.SWITCH and isinstance(op.flow_context, Loop) and not cond_of(op):
        return 0
    count = _RULES[op.type](op) if op.type in _RULES else _FIXED.get(op.type)
    if count is None:
        return None
    if len(grads) > 1 and "Switch" not in op.type:
        count += sum(grad is None and each.dtype.is_floating for grad, each in zip(grads, op.outputs))
    if isinstance(grads[0], IndexedSlices) and count:
        count += _DENSIFYING
    given = _gradients_given(op) if is_gated else 0
    return count + (given + 1 if given > 1 else 0)


# What each gradient reads of the forward pass: inputs by their numbers, and "y" for the output.
_READS = {
    "y": "Elu Exp LogSoftmax Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Softmax Sqrt Tanh",
    "0": "Abs L2Loss LeakyRelu Log Softplus Softsign Split Square",
    "1": "Transpose",
    "01": "BatchMatMulV2 Conv2D MatMul Maximum Minimum Mul RealDiv Select SquaredDifference TensorArrayWriteV3",
    "012": "TensorArrayReadV3",
    "123": "StridedSlice",
}
_READ_BY = {op_type: places for places, types in _READS.items() for op_type in types.split()}
_STACK = 6


def _shapes_read(op: Operation) -> int:
    unknown = [not is_static(each.extents) for each in op.inputs]
    if op.type in ("Add", "AddV2", "Sub", "Mul", "SquaredDifference", "Pow", "BatchMatMulV2"):
        return 2 * any(unknown)
    if op.type in ("RealDiv", "Maximum", "Minimum"):
        return sum(unknown)
    return op.type in ("Reshape", "ExpandDims", "Squeeze", "StridedSlice") and unknown[0]


def replay_op_count(op: Operation, replayed: set[Tensor]) -> int:
    """The ops that bring a loop's values to the gradient of one of its ops. `replayed` has those that are there."""
    places = _READ_BY.get(op.type, "")
    if op.type == "Select" and is_static(op.inputs[1].extents):
        places = "0"
    read = {op.outputs[0] if place == "y" else op.inputs[int(place)] for place in places}
    if op.type == "ConcatV2":
        read = {op.inputs[-1]} if all(is_static(each.extents) for each in op.inputs) else set(op.inputs)
    read -= replayed
    replayed |= read
    stacks = sum(each.op.role is not roles.CONSTANT and not is_invariant(each.op) for each in read)
    return len(read) - stacks + _STACK * (stacks + _shapes_read(op))


def loop_op_count(loop: Loop, variables: int, zeros: int, sums: Sequence[object], is_gated: bool) -> int:
    """The ops of a gradient loop apart from its body's: its counters, its variables, and the sums for invariants.

    `zeros` is the number of the variables whose results have no gradient.
    """
    unknown = sum(not is_static(getattr(each, "extents", None)) for each in sums)
    merges = {each.op.inputs[0].op.inputs[0] for each in loop.exits if each.dtype.is_floating}
    idle = max(len(merges) - variables, 0)
    return 19 + variables * (5 + 3 * is_gated) + zeros + 2 * idle + 7 * len(sums) + 2 * unknown
