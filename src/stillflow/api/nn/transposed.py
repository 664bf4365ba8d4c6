"""Transposed convolutions: the adjoint of a convolution in its input."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import Any

from stillflow.api.array import blocks, packing, shaping
from stillflow.api.nn import convolution, windows
from stillflow.api.nn.windows import for_each_axis
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import IntLike, Ints, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[IntLike] | Tensor,
    strides: Ints,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv1d`: [batch, steps, in] and filters [width, out, in] give `output_shape`."""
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
    value: TensorLike | None = None,
    filter: TensorLike | None = None,
    output_shape: Sequence[IntLike] | Tensor | None = None,
    strides: Ints | None = None,
    padding: str = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
    filters: TensorLike | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """Upsamples by the adjoint of `conv2d`: [batch, h, w, in] and filters [height, width, out, in] give `output_shape`.

    That is the shape from which `conv2d`, with the same strides and padding, would give the input's.
    """
    value, filters = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    if output_shape is None:
        raise ValueError("conv2d_transpose needs output_shape, since inputs of several sizes convolve to this one.")
    name = "conv2d_transpose" if name is None else name
    return convolution.conv2d_backprop_input(
        output_shape, filters, value, strides, padding, True, data_format, dilations, name
    )


def conv3d_transpose(
    value: TensorLike,
    filter: TensorLike | None = None,
    output_shape: Sequence[IntLike] | Tensor | None = None,
    strides: Ints | None = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike | None = None,
    filters: TensorLike | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """The adjoint of `conv3d`: [batch, d, h, w, in] and filters [depth, height, width, out, in] give `output_shape`."""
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
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[IntLike] | Tensor,
    strides: Ints,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """The adjoint of `convolution`, with filters [*window, out, in]. The length of `output_shape` decides the rank."""
    if not isinstance(output_shape, Tensor | Sized):
        raise ValueError(f"output_shape must be a tensor or a list of sizes, not {output_shape!r}.")
    rank = output_shape.shape[0].value if isinstance(output_shape, Tensor) else len(output_shape)
    if rank not in (3, 4, 5):
        raise ValueError(f"output_shape must have 3, 4 or 5 entries, not {rank}.")
    function: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 3]
    name = "conv_transpose" if name is None else name
    return function(input, filters, output_shape, strides, padding, data_format, dilations=dilations, name=name)


def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[IntLike] | Tensor,
    rate: int,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The adjoint of `atrous_conv2d`: NHWC images and filters [height, width, out, in] give `output_shape`."""
    if rate < 1 or padding not in ("SAME", "VALID"):
        raise ValueError(f'rate must be at least 1 and padding "SAME" or "VALID", not {rate} and {padding!r}.')
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        value, filters = convert_to_tensor(value, name="value"), convert_to_tensor(filters, name="filters")
        value.shape[3].assert_is_compatible_with(filters.shape[3])
        if rate == 1:
            return conv2d_transpose(value, filters, output_shape, 1, padding)
        convert_to_tensor(output_shape, name="output_shape").shape.assert_is_compatible_with([4])
        # With sizes that are tensors, each step here is an op, and later seeds count them.
        margins: list[Any] = [(0, 0), (0, 0)]
        if padding == "SAME":
            size: Any = filters.extents if filters.shape.is_fully_defined() else shaping.shape(filters)
            spans = [taps + (taps - 1) * (rate - 1) for taps in (size[0], size[1])]
            margins = [(before := total // 2, total - before) for total in [span - 1 for span in spans]]
        extents = [output_shape[axis] + before + after for axis, (before, after) in enumerate(margins, 1)]
        extras = [(rate - extent % rate) % rate for extent in extents]
        value = blocks.space_to_batch(value, [[0, extra] for extra in extras], rate)
        batch = rate * rate * output_shape[0]
        inner = [(extent + extra) // rate for extent, extra in zip(extents, extras)]
        value = convolution.conv2d_backprop_input([batch, *inner, output_shape[3]], filters, value, 1, "VALID")
        crops = [[before, after + extra] for (before, after), extra in zip(margins, extras)]
        return blocks.batch_to_space(value, crops, rate)
