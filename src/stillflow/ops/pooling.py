"""Maximum and average pooling in two and three dimensions, and grey-scale dilation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY, extreme
from stillflow.arrays.numpy_windows import interior, taps
from stillflow.arrays.primitives import Array, Arrays, Window
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS, REALS, DType, int64
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw, sliding
from stillflow.ops.gradient_sums import shape_argument
from stillflow.ops.known_values import known_value
from stillflow.ops.shape_rules import merge_extents, same_shape, shape_given_by_input, shape_of_input, with_rank

Ints = Sequence[int]


def _window(shape: Ints, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Window:
    size = sliding.spatial(ksize, data_format, "ksize")
    return sliding.window_over(tuple(shape[1:-1]), size, tuple(strides), padding, data_format)


def _pooled_shape(op: Operation) -> Shape:
    attrs = op.attrs
    shape, data_format = with_rank(op.inputs[0].extents, 5 if "3D" in op.type else 4), attrs.get("data_format", "NHWC")
    if op.type.endswith("V2"):
        ksize, strides = map(known_value, op.inputs[-2:])
        if ksize is None or strides is None:
            return (None,) * 4
        attrs = attrs | {"ksize": ksize.tolist(), "strides": strides.tolist()}
    _, *size, depth = sliding.to_channels_last(attrs["ksize"], data_format)
    channels = sliding.to_channels_last(shape, data_format)[-1]
    return sliding.slid_shape(shape, size, channels and channels // max(depth, 1), attrs)


def _max_pool(xp: Arrays, input: Array, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Array:
    x = sliding.channels_last(xp, input, data_format)
    depth = sliding.to_channels_last(ksize, data_format)[-1]
    if depth <= 1:
        pooled = xp.max_pool(x, _window(x.shape, ksize, strides, padding, data_format))
    elif math.prod(ksize) != depth or tuple(ksize) != tuple(strides) or x.shape[-1] % depth:
        raise errors.UnimplementedError.of(
            "Pooling across channels needs a window that equals the stride, divides the channels and is 1 elsewhere."
        )
    else:
        pooled = xp.max(xp.reshape(x, (*x.shape[:-1], x.shape[-1] // depth, depth)), (x.ndim,))
    return sliding.in_format(xp, pooled, data_format)


def _max_pool_grad(xp: Arrays, input: Array, output: Array, out_grad: Array, *attrs: Any) -> Array:
    x, pooled, grad = (sliding.channels_last(xp, each, attrs[3]) for each in (input, output, out_grad))
    window = _window(x.shape, *attrs)
    for each in (pooled, grad):
        sliding.check_backprop(each, x.shape, window, x.shape[-1])
    return sliding.in_format(xp, xp.max_pool_grad(x, pooled, grad, window), attrs[3])


def _at_maxima(xp: Arrays, x: Array, pooled: Array, values: Array, window: Window) -> Array:
    """From each window of `values`, the entry that lies where `x` first reaches the window's maximum."""
    inside = sliding.padded(NUMPY, np.ones((1, *x.shape[1:-1], 1), bool), window, False)
    x, values = sliding.padded(xp, x, window, 0), sliding.padded(xp, values, window, 0)
    result = xp.full(pooled.shape, 0, values.dtype)
    for _, met in reversed(list(taps(window, pooled.shape[1:-1]))):
        result = xp.where((x[met] == pooled) & inside[met], values[met], result)
    return result


def _max_pool_grad_grad(xp: Arrays, input: Array, output: Array, in_grad: Array, *attrs: Any) -> Array:
    x, pooled, grad = (sliding.channels_last(xp, each, attrs[3]) for each in (input, output, in_grad))
    return sliding.in_format(xp, _at_maxima(xp, x, pooled, grad, _window(x.shape, *attrs)), attrs[3])


def _padding_correction(xp: Arrays, extents: Sequence[int], window: Window, dtype: Any) -> np.ndarray:
    """What turns a mean over each whole window into one over its part inside the input."""
    covered = xp.depthwise(xp.full((1, *extents, 1), 1, np.float64), np.ones((*window.size, 1)), window)
    return xp.cast(math.prod(window.size) / covered, dtype)


_fixed_padding_correction = lru_cache(maxsize=256)(partial(_padding_correction, NUMPY))


def _averaging(xp: Arrays, x: Array, extents: Ints, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
    filters = xp.full((*window.size, x.shape[-1]), 1 / math.prod(window.size), x.dtype)
    if all(type(each) is int and not each for pair in window.padding for each in pair):
        return filters, None
    if all(type(each) is int for each in extents):
        return filters, _fixed_padding_correction(tuple(extents), window, x.dtype)
    return filters, _padding_correction(xp, extents, window, x.dtype)


def _avg_pool(xp: Arrays, input: Array, *attrs: Any) -> Array:
    if input.dtype.itemsize == 2:
        # The weights, such as 1/9, would lose too much in so few bits.
        return xp.cast(_avg_pool(xp, xp.cast(input, np.float32), *attrs), input.dtype)
    x = sliding.channels_last(xp, input, attrs[3])
    window = _window(x.shape, *attrs)
    filters, correction = _averaging(xp, x, x.shape[1:-1], window)
    means = xp.depthwise(x, filters, window)
    return sliding.in_format(xp, means if correction is None else means * correction, attrs[3])


def _avg_pool_grad(xp: Arrays, sizes: Array, out_grad: Array, *attrs: Any) -> Array:
    shape, grad = sliding.to_channels_last(sizes.tolist(), attrs[3]), sliding.channels_last(xp, out_grad, attrs[3])
    window = _window(shape, *attrs)
    sliding.check_backprop(grad, shape, window, shape[-1])
    filters, correction = _averaging(xp, grad, shape[1:-1], window)
    spread = xp.depthwise_input_grad(grad if correction is None else grad * correction, filters, window, shape)
    return sliding.in_format(xp, spread, attrs[3])


def _with_attrs(compute: Any, usual_format: str = "NHWC") -> Any:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        ksize: Sequence[int],
        strides: Sequence[int],
        padding: str,
        data_format: str = usual_format,
    ) -> Array:
        return compute(xp, *inputs, ksize, strides, padding, data_format)

    return kernel


def _with_inputs(compute: Any) -> Any:
    """For the V2 ops, whose last two inputs are the window's size and strides."""

    def kernel(xp: Arrays, *inputs: Array, padding: str, data_format: str = "NHWC") -> Array:
        return compute(xp, *inputs[:-2], inputs[-2].tolist(), inputs[-1].tolist(), padding, data_format)

    return kernel


_OUT = " -> output: T"
_SIZES = ", ksize!: int32, strides!: int32 -> output: T"
_GRAD = "orig_input: T=float32, orig_output: T, grad: T"
_GRAD_3D = "orig_input: TInput=float32, orig_output: TInput, grad: T=float32 -> output: T"
_GRAD_GRAD = "orig_input: T, orig_output: T, grad: T"
_AVG_GRAD = "orig_input_shape#: int32, grad: T -> output: T"
_MAXIMA: dict[str, Any] = {"shape": _pooled_shape, "types": REALS}
_MEANS: dict[str, Any] = {"shape": _pooled_shape, "types": FLOATS}

_MAX_POOLS = [
    (
        op("MaxPool", "input: T=float32" + _OUT, **_MAXIMA)(_with_attrs(_max_pool)),
        op("MaxPoolGrad", _GRAD + _OUT, shape=same_shape)(_with_attrs(_max_pool_grad)),
        op("MaxPoolGradGrad", _GRAD_GRAD + _OUT, **_MAXIMA)(_with_attrs(_max_pool_grad_grad)),
    ),
    (
        op("MaxPoolV2", "input: T=float32" + _SIZES, **_MAXIMA)(_with_inputs(_max_pool)),
        op("MaxPoolGradV2", _GRAD + _SIZES, shape=same_shape)(_with_inputs(_max_pool_grad)),
        op("MaxPoolGradGradV2", _GRAD_GRAD + _SIZES, **_MAXIMA)(_with_inputs(_max_pool_grad_grad)),
    ),
    (
        op("MaxPool3D", "input: T" + _OUT, **_MAXIMA)(_with_attrs(_max_pool, "NDHWC")),
        op("MaxPool3DGrad", _GRAD_3D, shape=same_shape)(_with_attrs(_max_pool_grad, "NDHWC")),
        op("MaxPool3DGradGrad", _GRAD_GRAD + _OUT, **_MAXIMA)(_with_attrs(_max_pool_grad_grad, "NDHWC")),
    ),
]
_AVG_POOLS = [
    (
        op("AvgPool", "value: T" + _OUT, **_MEANS)(_with_attrs(_avg_pool)),
        op("AvgPoolGrad", _AVG_GRAD, shape=shape_given_by_input(0))(_with_attrs(_avg_pool_grad)),
    ),
    (
        op("AvgPool3D", "input: T" + _OUT, **_MEANS)(_with_attrs(_avg_pool, "NDHWC")),
        op("AvgPool3DGrad", _AVG_GRAD, shape=shape_given_by_input(0))(_with_attrs(_avg_pool_grad, "NDHWC")),
    ),
]


def _like(op: Operation, definition: Any, *inputs: Any) -> Any:
    """An op of another type with the window of `op`."""
    return raw.build(definition, *inputs, **{name: op.attrs[name] for name in definition.keywords})


def _link_max_pool(forward: Any, backward: Any, second: Any) -> None:
    @forward.gradient
    def _(op: Operation, grad: Tensor) -> Any:
        x, *sizes = op.inputs
        return [_like(op, backward, x, op.outputs[0], grad, *sizes)] + [None] * len(sizes)

    @backward.gradient
    @second.gradient
    def _(op: Operation, grad: Tensor) -> Any:
        x, pooled, _, *sizes = op.inputs
        adjoint = _like(op, second if op.type == backward.type else backward, x, pooled, grad, *sizes)
        return [raw.ZerosLike(x), raw.ZerosLike(pooled), adjoint] + [None] * len(sizes)


def _link_avg_pool(forward: Any, backward: Any) -> None:
    forward.gradient(lambda op, grad: _like(op, backward, shape_argument(op.inputs[0]), grad))
    backward.gradient(lambda op, grad: (None, _like(op, forward, grad)))


for _family in _MAX_POOLS:
    _link_max_pool(*_family)
for _pair in _AVG_POOLS:
    _link_avg_pool(*_pair)


def _image_starts(xp: Arrays, shape: Ints) -> np.ndarray:
    return xp.arange(shape[0], np.int64)[:, None, None, None] * math.prod(shape[1:])


@op("MaxPoolWithArgmax", "input: T -> output: T, argmax: Targmax", shape=lambda op: [_pooled_shape(op)] * 2)
def max_pool_with_argmax(
    xp: Arrays,
    input: Array,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    Targmax: DType = int64,
    include_batch_in_index: bool = False,
) -> tuple[Array, Array]:
    pooled = _max_pool(xp, input, ksize, strides, padding, "NHWC")
    positions = np.arange(math.prod(input.shape[1:]), dtype=np.int64).reshape(1, *input.shape[1:])
    # A NaN is its window's result but equals nothing, so an infinity stands in for it.
    marked = [xp.where(each == each, each, math.inf) if each.dtype.kind == "f" else each for each in (input, pooled)]
    argmax = _at_maxima(xp, marked[0], marked[1], positions, _window(input.shape, ksize, strides, padding, "NHWC"))
    return pooled, xp.cast(argmax + _image_starts(xp, input.shape) if include_batch_in_index else argmax, Targmax.numpy)


@op("MaxPoolGradWithArgmax", "input: T, grad: T, argmax: Targmax -> output: T", shape=same_shape)
def max_pool_grad_with_argmax(
    xp: Arrays,
    input: Array,
    grad: Array,
    argmax: Array,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    include_batch_in_index: bool = False,
) -> Array:
    positions = xp.cast(argmax, np.int64)
    positions = xp.reshape(positions if include_batch_in_index else positions + _image_starts(xp, input.shape), (-1,))
    spread = xp.scatter(xp.full((input.size,), 0, grad.dtype), positions, xp.reshape(grad, (-1,)), "add")
    return xp.reshape(spread, input.shape)


max_pool_with_argmax.gradient(
    lambda op, grad, _: _like(op, max_pool_grad_with_argmax, op.inputs[0], grad, op.outputs[1])
)


def _dilated_shape(op: Operation) -> Shape:
    shape, (*size, depth) = with_rank(op.inputs[0].extents, 4), with_rank(op.inputs[1].extents, 3)
    return sliding.slid_shape(shape, size, merge_extents(shape[-1], depth), op.attrs)


def _dilation_window(x: Array, filter: Array, strides: Ints, rates: Ints, padding: str) -> Window:
    if x.ndim != 4 or filter.shape[2:] != x.shape[3:]:
        raise errors.invalid(f"An input of shape {x.shape} needs a filter [height, width, depth], not {filter.shape}.")
    return sliding.window_over(x.shape[1:3], filter.shape[:2], strides, padding, "NHWC", rates)


def _raised(xp: Arrays, x: Array, filter: Array, window: Window) -> Iterator[tuple[tuple[slice, ...], Array]]:
    """For each position in the filter: the part of the padded input that it meets, and that part plus the filter."""
    inside = sliding.padded(NUMPY, np.ones((1, *x.shape[1:-1], 1), bool), window, False)
    wide = sliding.padded(xp, x, window, 0)
    for tap, met in taps(window, window.output_extents(x.shape[1:-1])):
        yield met, xp.where(inside[met], wide[met] + filter[tap], extreme(x.dtype, False))


def _dilate(xp: Arrays, x: Array, filter: Array, window: Window) -> Array:
    return reduce(xp.maximum, (values for _, values in _raised(xp, x, filter, window)))


def _shares(xp: Arrays, x: Array, filter: Array, grad: Array, window: Window) -> Iterator[tuple[Any, Array]]:
    """Like `_raised`, with the part of the gradient that goes to each position."""
    sliding.check_backprop(grad, x.shape, window, x.shape[-1])
    highest = _dilate(xp, x, filter, window)
    for met, values in _raised(xp, x, filter, window):
        share = xp.where(values == highest, grad, 0)
        grad = grad - share
        yield met, share


def _dilate_to_input(xp: Arrays, x: Array, filter: Array, grad: Array, window: Window) -> Array:
    shape = sliding.padded_shape(x.shape, window)
    spread = (xp.embed(share, shape, (*met, slice(None))) for met, share in _shares(xp, x, filter, grad, window))
    return reduce(xp.add, spread)[interior(window, x.shape)]


def _dilate_to_filter(xp: Arrays, x: Array, filter: Array, grad: Array, window: Window) -> Array:
    totals = [xp.sum(share, (0, 1, 2)) for _, share in _shares(xp, x, filter, grad, window)]
    return xp.reshape(xp.concatenate(totals, 0), filter.shape)


def _with_rates(compute: Any) -> Any:
    def kernel(xp: Arrays, *inputs: Array, strides: Sequence[int], rates: Sequence[int], padding: str) -> Array:
        return compute(xp, *inputs, _dilation_window(inputs[0], inputs[1], strides, rates, padding))

    return kernel


_BACK = "input: T, filter: T, out_backprop: T -> "
_dilation = op("Dilation2D", "input: T, filter: T -> output: T", shape=_dilated_shape)(_with_rates(_dilate))
_DILATION_ADJOINTS = (
    op("Dilation2DBackpropInput", _BACK + "in_backprop: T", shape=same_shape)(_with_rates(_dilate_to_input)),
    op("Dilation2DBackpropFilter", _BACK + "filter_backprop: T", shape=shape_of_input(1))(
        _with_rates(_dilate_to_filter)
    ),
)
_dilation.gradient(lambda op, grad: [_like(op, each, *op.inputs, grad) for each in _DILATION_ADJOINTS])
