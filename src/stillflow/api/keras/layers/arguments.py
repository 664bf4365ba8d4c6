"""The arguments that many layers share: window sizes, padding and data format."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras import backend as K


def normalize_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    """One integer for each of `n` spatial axes."""
    try:
        values = tuple(map(int, value)) if hasattr(value, "__iter__") else (value.__index__(),) * n
    except (TypeError, ValueError, AttributeError):
        values = ()
    if len(values) != n:
        raise ValueError(f"`{name}` must be an integer or a tuple of {n} integers, not {value!r}.")
    return values


def one_of(name: str, value: Any, *choices: str) -> str:
    """The choice in lower case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, not {value!r}.")
    return value.lower()


def normalize_data_format(value: str | None) -> str:
    """Where the channels lie; None stands for Keras's setting."""
    return one_of("data_format", value or K.image_data_format(), "channels_last", "channels_first")


def normalize_padding(value: str) -> str:
    """'valid' or 'same'."""
    return one_of("padding", value, "valid", "same")


def convert_data_format(data_format: str, ndim: int) -> str:
    """The format as ops spell it, such as NHWC."""
    if ndim not in (3, 4, 5):
        raise ValueError(f"Inputs have rank 3, 4 or 5, not {ndim}.")
    return "".join(arrange(normalize_data_format(data_format), "N", "DHW"[5 - ndim :], "C"))


def arrange(data_format: str, batch: Any, spatial: Any, channels: Any) -> list[Any]:
    """Puts something for each axis in the format's order."""
    return [batch, channels, *spatial] if data_format == "channels_first" else [batch, *spatial, channels]


def spatial_axes(data_format: str, rank: int) -> range:
    """The positions of the spatial axes."""
    return range(2, rank + 2) if data_format == "channels_first" else range(1, rank + 1)


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    """The number of windows along one axis."""
    if input_length is None:
        return None
    lost = {"same": 0, "causal": 0, "valid": 1, "full": -1}[padding] * (filter_size - 1) * dilation
    return (input_length - lost + stride - 1) // stride


def deconv_output_length(
    input_length: int | None,
    filter_size: int,
    padding: str,
    output_padding: int | None = None,
    stride: int = 0,
    dilation: int = 1,
) -> int | None:
    """The length of one axis after a transposed convolution."""
    if input_length is None:
        return None
    span = (filter_size - 1) * dilation + 1
    if output_padding is not None:
        cropped = {"same": span // 2, "valid": 0, "full": span - 1}[padding]
        return (input_length - 1) * stride + span - 2 * cropped + output_padding
    if padding == "same":
        return input_length * stride
    return input_length * stride + (max(span - stride, 0) if padding == "valid" else 2 - stride - span)


def conv_input_length(output_length: int | None, filter_size: int, padding: str, stride: int) -> int | None:
    """The shortest length that gives this many windows."""
    return deconv_output_length(output_length, filter_size, padding, 0, stride)
