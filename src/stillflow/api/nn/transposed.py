"""Transposed convolutions: the adjoint of a convolution in its input."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from stillflow.api.array import blocks, packing, shaping
from stillflow.api.nn import convolution, windows
from stillflow.api.nn.windows import for_each_axis
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    planar, axis = windows.as_planar(data_format)
    strides, gaps = (
        [1, *for_each_axis(strides, 1, planar, "stride")],
        [1, *for_each_axis(dilations, 1, planar, "dilations")],
    )
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        input, filters = shaping.expand_dims(input, axis), shaping.expand_dims(filters, 0)
        shape = output_shape if isinstance(output_shape, Tensor) else list(output_shape)
        shape = packing.concat([shape[:axis], [1], shape[axis:]], 0)
        result = convolution.conv2d_backprop_input(shape, filters, input, strides, padding, True, planar, gaps, scope)
        return shaping.squeeze(result, axis)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    value, filters = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    name = "conv2d_transpose" if name is None else name
    return convolution.conv2d_backprop_input(
        output_shape, filters, value, strides, padding, True, data_format, dilations, name
    )


def conv3d_transpose(
    value: Any,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    return raw.Conv3DBackpropInputV2(
        output_shape,
        renamed("filters", filters, "filter", filter),
        renamed("input", input, "value", value),
        strides=for_each_axis(strides, 3, data_format, "strides"),
        dilations=for_each_axis(dilations, 3, data_format, "dilations"),
        padding=padding,
        data_format=data_format,
        name="conv3d_transpose" if name is None else name,
    )


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    if not isinstance(output_shape, Tensor | Sized):
        raise ValueError(f"output_shape must be a tensor or a list of sizes, not {output_shape!r}.")
    rank = output_shape.shape[0].value if isinstance(output_shape, Tensor) else len(output_shape)
    if rank not in (3, 4, 5):
        raise ValueError(f"output_shape must have 3, 4 or 5 entries, not {rank}.")
    function: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 3]
    name = "conv_transpose" if name is None else name
    return function(input, filters, output_shape, strides, padding, data_format, dilations=dilations, name=name)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    if rate < 1 or padding not in ("SAME", "VALID"):
        raise ValueError(f'rate must be at least 1 and padding "SAME" or "VALID", not {rate} and {padding!r}.')
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        value, filters = convert_to_tensor(value, name="value"), convert_to_tensor(filters, name="filters")
        value.shape[3].assert_is_compatible_with(filters.shape[3])
        if rate == 1:
            return conv2d_transpose(value, filters, output_shape, 1, padding)
        convert_to_tensor(output_shape, name="output_shape").shape.assert_is_compatible_with([4])
        totals: list[Any] = [0, 0]
        if padding == "SAME":
            size: Any = filters.extents if filters.shape.is_fully_defined() else shaping.shape(filters)
            totals = [(size[axis] - 1) * rate for axis in (0, 1)]
        extents = [output_shape[axis] + total for axis, total in enumerate(totals, 1)]
        extras = [-extent % rate for extent in extents]
        value = blocks.space_to_batch(value, [[0, extra] for extra in extras], rate)
        inner = [(extent + extra) // rate for extent, extra in zip(extents, extras)]
        sizes = [rate * rate * output_shape[0], *inner, output_shape[3]]
        value = convolution.conv2d_backprop_input(sizes, filters, value, 1, "VALID")
        crops = [[total // 2, total - total // 2 + extra] for total, extra in zip(totals, extras)]
        return blocks.batch_to_space(value, crops, rate)
