"""Convolution in two and three dimensions, plain, grouped and depthwise, with its two adjoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.arrays.primitives import Array, Arrays, Window
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS, int32
from stillflow.core.operation import Operation
from stillflow.core.registry import GRADIENTS, op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw, sliding
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import merge_extents, with_rank


def _group_count(channels: int, depth: int) -> int:
    if not depth or channels % depth:
        raise ValueError(f"The input has {channels} channels, but the filter reads {depth}. Check data_format too.")
    return 1 if channels == depth else int(channels // depth)


def _parts(x: Array, count: int) -> list[Array]:
    width, left_over = divmod(x.shape[-1], count)
    if left_over:
        raise errors.invalid(f"The filter's {x.shape[-1]} output channels cannot be split into {count} groups.")
    return [x] if count == 1 else [x[..., part * width : (part + 1) * width] for part in range(count)]


def _by_group(xp: Arrays, count: int, function: Any, a: Array, b: Array, *rest: Any) -> Array:
    results = [function(*pair, *rest) for pair in zip(_parts(a, count), _parts(b, count))]
    return results[0] if count == 1 else xp.concatenate(results, results[0].ndim - 1)


def _window(input_shape: Sequence[int], filter_shape: Sequence[int], *attrs: Any) -> Window:
    """`attrs` are strides, padding, data format, dilations and perhaps explicit paddings."""
    if len(filter_shape) != len(input_shape):
        raise errors.invalid(f"The filter must be {len(input_shape)}-dimensional, not of shape {list(filter_shape)}.")
    return sliding.window_over(tuple(input_shape[1:-1]), tuple(filter_shape[:-2]), *attrs)


def _convolve(xp: Arrays, input: Array, filter: Array, *attrs: Any) -> Array:
    x = sliding.channels_last(xp, input, attrs[2])
    window = _window(x.shape, filter.shape, *attrs)
    result = _by_group(xp, _group_count(x.shape[-1], filter.shape[-2]), xp.conv, x, filter, window)
    return sliding.in_format(xp, result, attrs[2])


def _to_input(xp: Arrays, sizes: Sequence[int], filter: Array, out_backprop: Array, *attrs: Any) -> Array:
    shape, grad = sliding.to_channels_last(sizes, attrs[2]), sliding.channels_last(xp, out_backprop, attrs[2])
    window = _window(shape, filter.shape, *attrs)
    sliding.check_backprop(grad, shape, window, filter.shape[-1])
    groups, part = _group_count(shape[-1], filter.shape[-2]), (*shape[:-1], filter.shape[-2])
    return sliding.in_format(xp, _by_group(xp, groups, xp.conv_input_grad, grad, filter, window, part), attrs[2])


def _to_filter(xp: Arrays, input: Array, sizes: Sequence[int], out_backprop: Array, *attrs: Any) -> Array:
    x, grad = sliding.channels_last(xp, input, attrs[2]), sliding.channels_last(xp, out_backprop, attrs[2])
    window = _window(x.shape, sizes, *attrs)
    sliding.check_backprop(grad, x.shape, window, sizes[-1])
    return _by_group(xp, _group_count(x.shape[-1], sizes[-2]), xp.conv_filter_grad, x, grad, window)


def _rank(op: Operation) -> int:
    return 5 if "3D" in op.type else 4


def _convolved_shape(op: Operation) -> Shape:
    shape, (*size, depth, outputs) = (with_rank(each.extents, _rank(op)) for each in op.inputs)
    channels = sliding.to_channels_last(shape, op.attrs["data_format"])[-1]
    if op.type == "DepthwiseConv2dNative":
        depth = merge_extents(channels, depth)
        outputs = None if depth is None or outputs is None else depth * outputs
    elif channels is not None and depth is not None:
        groups = _group_count(channels, depth)
        if groups and outputs is not None and outputs % groups:
            raise ValueError(f"The filter's {outputs} output channels cannot be split evenly into {groups} groups.")
    return sliding.slid_shape(shape, size, outputs, op.attrs)


def _input_shape(op: Operation) -> Shape:
    return with_rank(known_shape(op.inputs[0]), _rank(op))


def _filter_shape(op: Operation) -> Shape:
    return with_rank(known_shape(op.inputs[1]), _rank(op))


_FORWARD = "input: T, filter: T -> output: T"
_TO_INPUT = "input_sizes#: int32, filter: T, out_backprop: T -> output: T"
_TO_FILTER = "input: T, filter_sizes#: int32, out_backprop: T -> output: T"


def _planar(compute: Any) -> Any:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        strides: Sequence[int],
        padding: str,
        use_cudnn_on_gpu: bool = True,
        explicit_paddings: Sequence[int] = (),
        data_format: str = "NHWC",
        dilations: Sequence[int] = (1, 1, 1, 1),
    ) -> Array:
        return compute(xp, *inputs, strides, padding, data_format, dilations, explicit_paddings)

    return kernel


def _solid(compute: Any) -> Any:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        strides: Sequence[int],
        padding: str,
        data_format: str = "NDHWC",
        dilations: Sequence[int] = (1, 1, 1, 1, 1),
    ) -> Array:
        return compute(xp, *inputs, strides, padding, data_format, dilations)

    return kernel


def _channelwise(compute: Any) -> Any:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        strides: Sequence[int],
        padding: str,
        data_format: str = "NHWC",
        dilations: Sequence[int] = (1, 1, 1, 1),
    ) -> Array:
        return compute(xp, *inputs, strides, padding, data_format, dilations)

    return kernel


def _repeated(xp: Arrays, x: Array, filter_shape: Sequence[int]) -> Array:
    """Each channel as many times over as the filter has outputs for it."""
    depth, multiplier = filter_shape[-2:]
    merge_extents(x.shape[-1], depth)
    if multiplier == 1:
        return x
    return xp.reshape(xp.broadcast_to(x[..., None], (*x.shape, multiplier)), (*x.shape[:-1], depth * multiplier))


def _flat_filter(xp: Arrays, filter: Array) -> Array:
    return xp.reshape(filter, (*filter.shape[:2], filter.shape[2] * filter.shape[3]))


def _depthwise(xp: Arrays, input: Array, filter: Array, *attrs: Any) -> Array:
    x = sliding.channels_last(xp, input, attrs[2])
    window = _window(x.shape, filter.shape, *attrs)
    result = xp.depthwise(_repeated(xp, x, filter.shape), _flat_filter(xp, filter), window)
    return sliding.in_format(xp, result, attrs[2])


def _depthwise_to_input(xp: Arrays, sizes: Sequence[int], filter: Array, out_backprop: Array, *attrs: Any) -> Array:
    shape, grad = sliding.to_channels_last(sizes, attrs[2]), sliding.channels_last(xp, out_backprop, attrs[2])
    window, multiplier = _window(shape, filter.shape, *attrs), filter.shape[-1]
    merge_extents(shape[-1], filter.shape[-2])
    sliding.check_backprop(grad, shape, window, shape[-1] * multiplier)
    result = xp.depthwise_input_grad(grad, _flat_filter(xp, filter), window, (*shape[:-1], grad.shape[-1]))
    if multiplier != 1:
        result = xp.sum(xp.reshape(result, (*shape, multiplier)), (4,))
    return sliding.in_format(xp, result, attrs[2])


def _depthwise_to_filter(xp: Arrays, input: Array, sizes: Sequence[int], out_backprop: Array, *attrs: Any) -> Array:
    x, grad = sliding.channels_last(xp, input, attrs[2]), sliding.channels_last(xp, out_backprop, attrs[2])
    window = _window(x.shape, sizes, *attrs)
    sliding.check_backprop(grad, x.shape, window, sizes[-2] * sizes[-1])
    return xp.reshape(xp.depthwise_filter_grad(_repeated(xp, x, sizes), grad, window), sizes)


def _define(types: tuple[str, str, str], with_attrs: Any, computes: tuple[Any, ...], to_input: str = _TO_INPUT) -> None:
    """A convolution and its adjoints in the input and the filter. Each is bilinear, with the others as gradients."""
    forward, by_input, by_filter = computes
    allowed = FLOATS | {int32} if types[0] == "Conv2D" else FLOATS
    op(types[0], _FORWARD, shape=_convolved_shape, types=allowed)(with_attrs(forward))
    op(types[1], to_input, shape=_input_shape, types=allowed)(
        with_attrs(lambda xp, sizes, *rest: by_input(xp, sizes.tolist(), *rest))
    )
    op(types[2], _TO_FILTER, shape=_filter_shape, types=FLOATS)(
        with_attrs(lambda xp, input, sizes, *rest: by_filter(xp, input, sizes.tolist(), *rest))
    )

    def build(index: int, op: Operation, *inputs: Any) -> Tensor:
        attrs = {name: op.attrs[name] for name in op.definition.keywords}  # type: ignore[union-attr]
        return getattr(raw, types[index])(*inputs, **attrs)

    GRADIENTS[types[0]] = lambda op, grad: (
        build(1, op, shape_argument(op.inputs[0]), op.inputs[1], grad),
        build(2, op, op.inputs[0], shape_argument(op.inputs[1]), grad),
    )
    GRADIENTS[types[1]] = lambda op, grad: (
        None,
        build(2, op, grad, shape_argument(op.inputs[1]), op.inputs[2]),
        build(0, op, grad, op.inputs[1]),
    )
    GRADIENTS[types[2]] = lambda op, grad: (
        build(1, op, shape_argument(op.inputs[0]), grad, op.inputs[2]),
        None,
        build(0, op, op.inputs[0], grad),
    )


_DENSE = (_convolve, _to_input, _to_filter)
_define(("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"), _planar, _DENSE)
_define(
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    _solid,
    _DENSE,
    to_input="input_sizes#: Tshape=int32, filter: T, out_backprop: T -> output: T",
)
_define(
    ("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
    _channelwise,
    (_depthwise, _depthwise_to_input, _depthwise_to_filter),
)
