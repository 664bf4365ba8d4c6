"""How each op is applied to a stack of elements. A rule gives the stacked outputs, or None where it does not hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stillflow.core import dtypes
from stillflow.core.conversion import constant
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_value

ELEMENTWISE = (
    "Identity StopGradient Cast Neg Abs Sign Square Floor Ceil Rint Round Invert ZerosLike OnesLike Reciprocal Sqrt "
    "Rsqrt Tanh Sigmoid Exp Expm1 Log Log1p Sin Cos Relu Relu6 IsNan IsInf IsFinite LogicalNot Bucketize "
    "StringToNumber StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringLength StringStrip "
    "StringLower StringUpper StaticRegexReplace StaticRegexFullMatch RegexReplace RegexFullMatch AsString DecodeCSV "
    "DecodeBase64"
)
BROADCASTING = (
    "Add AddV2 Sub Mul RealDiv Div TruncateDiv FloorDiv FloorMod Mod TruncateMod DivNoNan Pow SquaredDifference "
    "Maximum Minimum BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Equal NotEqual Less LessEqual Greater "
    "GreaterEqual LogicalAnd LogicalOr SelectV2"
)


def copy_of(op: Operation, inputs: list[Tensor], **changes: Any) -> Operation:
    graph, attrs = get_default_graph(), {name: value for name, value in op.attrs.items() if name[0] != "_"}
    kinds = [each.dtype for each in op.outputs]
    return graph.add_op(op.type, inputs, kinds, graph.unique_name(op.name), attrs | changes)


class Call(NamedTuple):
    """An op of the function for one element, with its inputs in the new graph, and which of those are stacks."""

    op: Operation
    inputs: list[Tensor]
    stacked: list[bool]

    def again(self, *inputs: Tensor, **changes: Any) -> list[Tensor]:
        """The same op, with these in place of its first inputs."""
        return copy_of(self.op, [*inputs, *self.inputs[len(inputs) :]], **changes).outputs

    def rank(self, index: int = 0) -> int | None:
        extents = self.op.inputs[index].extents
        return None if extents is None else len(extents)


Rule = Callable[[Call], Any]
RULES: dict[str, Rule] = {}


def _rule(op_types: str, only: int | None = 0) -> Callable[[Rule], Rule]:
    """The rule holds where the input number `only` is the one stack. None allows any."""

    def register(rule: Rule) -> Rule:
        def checked(call: Call) -> Any:
            return rule(call) if only is None or (call.stacked[only] and sum(call.stacked) == 1) else None

        RULES.update(dict.fromkeys(op_types.split(), checked))
        return rule

    return register


def _after(first: Any, vector: Tensor) -> Tensor:
    return raw.ConcatV2([constant([first], vector.dtype), vector], 0)


def _count(stack: Tensor, dtype: Any = dtypes.int32) -> Tensor:
    return raw.Slice(raw.Shape(stack, out_type=dtype), [0], [1])


def _row_shape(stack: Tensor, dtype: Any = dtypes.int32) -> Tensor:
    return raw.Slice(raw.Shape(stack, out_type=dtype), [1], [-1])


def _shifted(axis: Any) -> Any:
    return axis + (axis >= 0)


@_rule(f"{ELEMENTWISE} Bitcast DecodeRaw")
def _unchanged(call: Call) -> Any:
    return call.again()


@_rule("AdjustContrastv2 AdjustSaturation AdjustHue RGBToHSV HSVToRGB")
def _of_images(call: Call) -> Any:
    return call.again() if (call.rank() or 0) >= 3 else None


@_rule("LookupTableFindV2", only=1)
def _lookup(call: Call) -> Any:
    return call.again() if call.rank(2) == 0 else None


@_rule(BROADCASTING, only=None)
def _broadcasting(call: Call) -> Any:
    ranks: list[Any] = [call.rank(index) for index in range(len(call.inputs))]
    if None in ranks or not call.op.attrs.get("incompatible_shape_error", True):
        return None
    inputs = list(call.inputs)
    for index, rank in enumerate(ranks):
        for _ in range((max(ranks) - rank) * call.stacked[index]):
            inputs[index] = raw.ExpandDims(inputs[index], 1)
    return call.again(*inputs)


@_rule("Shape")
def _shape(call: Call) -> Any:
    return [_row_shape(call.inputs[0], call.op.outputs[0].dtype)]


@_rule("Size")
def _size(call: Call) -> Any:
    return [raw.Prod(_shape(call)[0], [0])]


@_rule("Rank")
def _rank(call: Call) -> Any:
    return [raw.Sub(call.again()[0], 1)]


@_rule("Reshape")
def _reshape(call: Call) -> Any:
    stack, shape = call.inputs
    return call.again(stack, raw.ConcatV2([_count(stack, shape.dtype), raw.Reshape(shape, [-1])], 0))


@_rule("ExpandDims ReverseV2 Sum Mean Prod Max Min All Any ArgMax ArgMin")
def _along_axes(call: Call) -> Any:
    axes, rank = known_value(call.op.inputs[1]), call.rank()
    # One further back would be the stack's own axis.
    if axes is None or rank is None or np.any(axes < -rank - (call.op.type == "ExpandDims")):
        return None
    return call.again(call.inputs[0], constant(_shifted(axes), call.inputs[1].dtype))


@_rule("Transpose")
def _transpose(call: Call) -> Any:
    order, kind = known_value(call.op.inputs[1]), call.inputs[1].dtype
    return None if order is None else call.again(call.inputs[0], constant([0, *_shifted(order).tolist()], kind))


@_rule("Squeeze")
def _squeeze(call: Call) -> Any:
    axes = call.op.attrs["squeeze_dims"]
    return call.again(squeeze_dims=tuple(map(_shifted, axes))) if axes else None


@_rule("Unpack OneHot")
def _with_axis(call: Call) -> Any:
    return call.again(axis=_shifted(call.op.attrs["axis"]))


def _all_stacked(call: Call, count: int) -> list[Tensor]:
    rows = _count(call.inputs[call.stacked.index(True)])
    return [
        each if is_stacked else raw.BroadcastTo(each, raw.ConcatV2([rows, raw.Shape(each)], 0))
        for each, is_stacked in zip(call.inputs[:count], call.stacked)
    ]


@_rule("Pack", only=None)
def _pack(call: Call) -> Any:
    return call.again(*_all_stacked(call, len(call.inputs)), axis=_shifted(call.op.attrs["axis"]))


@_rule("ConcatV2", only=None)
def _concat(call: Call) -> Any:
    axis = known_value(call.op.inputs[-1])
    if axis is None or not call.rank():
        return None
    return call.again(*_all_stacked(call, len(call.inputs) - 1), constant(_shifted(axis), call.inputs[-1].dtype))


@_rule("Slice")
def _slice(call: Call) -> Any:
    stack, begin, size = call.inputs
    return call.again(stack, _after(0, begin), _after(-1, size))


@_rule("StridedSlice")
def _strided_slice(call: Call) -> Any:
    stack, begin, end, strides = call.inputs
    masks = {name: mask << 1 for name, mask in call.op.attrs.items() if name.endswith("_mask")}
    masks["begin_mask"] |= 1
    masks["end_mask"] |= 1
    return call.again(stack, _after(0, begin), _after(0, end), _after(1, strides), **masks)


@_rule("Pad PadV2 MirrorPad")
def _pad(call: Call) -> Any:
    return call.again(call.inputs[0], _after([0, 0], call.inputs[1]))


@_rule("ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea")
def _resize(call: Call) -> Any:
    """Each element is a batch already, nearly always of one image."""
    extents = call.op.inputs[0].extents
    if not extents or extents[0] != 1:
        return None
    return [raw.ExpandDims(call.again(raw.Squeeze(call.inputs[0], squeeze_dims=[1]))[0], 1)]


@_rule("ParseSingleExample")
def _parse_example(call: Call) -> Any:
    attrs = call.op.attrs
    # A batch pads features of varying length.
    if attrs["num_sparse"] or not all(each.is_fully_defined() for each in attrs["dense_shapes"]):
        return None
    keys, names = [constant(key) for key in attrs["dense_keys"]], constant([], dtypes.string)
    return raw.ParseExample(
        call.inputs[0], names, [], keys, call.inputs[1:], sparse_types=[], dense_shapes=attrs["dense_shapes"]
    ).dense_values
