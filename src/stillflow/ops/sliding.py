"""Where a filter or a pool lies on its input: data formats, padding and output shapes. A mismatch is a ValueError."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from stillflow.arrays.numpy_windows import interior
from stillflow.arrays.primitives import Array, Arrays, Window

_FORMATS = {4: ("NHWC", "NCHW"), 5: ("NDHWC", "NCDHW")}


def to_channels_last(values: Sequence[Any], data_format: str) -> tuple[Any, ...]:
    """A shape, or any list with an entry for each axis, in the order batch, spatial axes, channels."""
    if data_format not in _FORMATS.get(len(values), ()):
        raise ValueError(
            f"The data format {data_format!r} does not fit {list(values)}: it needs an entry for each axis"
        )
    return (values[0], *values[2:], values[1]) if data_format[1] == "C" else tuple(values)


def from_channels_last(values: Sequence[Any], data_format: str) -> tuple[Any, ...]:
    return (values[0], values[-1], *values[1:-1]) if data_format[1] == "C" else tuple(values)


def channels_last(xp: Arrays, x: Array, data_format: str) -> Array:
    if x.ndim != len(data_format):
        raise ValueError(f"The input must be {len(data_format)}-dimensional ({data_format}), not of shape {x.shape}")
    return xp.transpose(x, to_channels_last(range(x.ndim), data_format)) if data_format[1] == "C" else x


def in_format(xp: Arrays, x: Array, data_format: str) -> Array:
    """Undoes `channels_last`."""
    return xp.transpose(x, from_channels_last(range(x.ndim), data_format)) if data_format[1] == "C" else x


def spatial(values: Sequence[int], data_format: str, what: str) -> tuple[int, ...]:
    """The spatial entries of strides, dilations or a window size."""
    batch, *inner, channels = to_channels_last(values, data_format)
    if min(inner) < 1:
        raise ValueError(f"{what} must be positive, not {list(values)}")
    if batch != 1 or channels != 1:
        raise ValueError(f"{what} must be 1 in the batch and channel dimensions of {data_format}, not {list(values)}")
    return tuple(inner)


def _explicit_pairs(padding: str, explicit: Sequence[int], data_format: str) -> tuple[tuple[int, int], ...]:
    if padding not in ("SAME", "VALID", "EXPLICIT"):
        raise ValueError(f'padding must be "SAME" or "VALID", in capitals, not {padding!r}')
    if padding != "EXPLICIT":
        return ((0, 0),) * (len(data_format) - 2)
    batch, *pairs, channels = to_channels_last(list(zip(explicit[::2], explicit[1::2])), data_format)
    if any(batch + channels) or min(explicit) < 0:
        raise ValueError(f"Explicit padding must be 0 for batch and channels and never negative, not {list(explicit)}")
    return tuple(pairs)


@lru_cache(maxsize=4096)
def window_over(
    extents: tuple[int, ...],
    size: tuple[int, ...],
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...] | None = None,
    explicit_paddings: tuple[int, ...] = (),
) -> Window:
    """`extents` and `size` are spatial; the rest are an op's attrs."""
    steps = spatial(strides, data_format, "strides")
    gaps = spatial(dilations, data_format, "dilations") if dilations else (1,) * len(steps)
    pairs = list(_explicit_pairs(padding, explicit_paddings, data_format))
    for axis, (extent, length, step, gap) in enumerate(zip(extents, size, steps, gaps)):
        reach = (length - 1) * gap + 1
        if padding == "SAME":
            total = max((-(-extent // step) - 1) * step + reach - extent, 0) if reach > 1 else 0
            pairs[axis] = (total // 2, total - total // 2)
        elif extent + sum(pairs[axis]) - reach + 2 * step <= 0:
            raise ValueError(f"Computed output size would be negative: a window of {reach} on an extent of {extent}")
    return Window(tuple(map(int, size)), steps, gaps, tuple(pairs))


def slid_shape(
    shape: Sequence[int | None], size: Sequence[int | None], channels: int | None, attrs: dict[str, Any]
) -> tuple[int | None, ...]:
    """The static shape of the result of sliding a window of the spatial `size` over an input of `shape`."""
    data_format = attrs.get("data_format", "NHWC")
    batch, *extents, _ = to_channels_last(shape, data_format)
    # Strides along the batch or the channels are refused by the run, as in TensorFlow.
    steps = to_channels_last(attrs["strides"], data_format)[1:-1]
    gaps = to_channels_last(attrs.get("dilations") or attrs.get("rates") or (1,) * len(shape), data_format)[1:-1]
    if min(steps + gaps) < 1:
        raise ValueError(f"Strides and dilations must be positive, not {list(steps)} and {list(gaps)}")
    pairs = _explicit_pairs(attrs["padding"], attrs.get("explicit_paddings", ()), data_format)
    output: list[int | None] = []
    for extent, length, step, gap, pair in zip(extents, size, steps, gaps, pairs):
        if extent is not None and attrs["padding"] == "SAME":
            output.append(-(-extent // step))
        elif extent is None or length is None:
            output.append(None)
        else:
            padded_extent, reach = extent + sum(pair), (length - 1) * gap + 1
            if reach > padded_extent:
                raise ValueError(f"Negative dimension size caused by subtracting {reach} from {padded_extent}")
            output.append((padded_extent - reach) // step + 1)
    return from_channels_last((batch, *output, channels), data_format)


def check_backprop(grad: Array, input_shape: Sequence[int], window: Window, channels: int) -> None:
    expected = (input_shape[0], *window.output_extents(input_shape[1:-1]), channels)
    if grad.shape != expected:
        raise ValueError(
            f"Size of out_backprop doesn't match computed: an input of shape {list(input_shape)} gives "
            f"{list(expected)}, not {list(grad.shape)} (channels last). If transposed, check output_shape"
        )


def padded_shape(shape: Sequence[int], window: Window) -> tuple[int, ...]:
    return (shape[0], *(extent + sum(pair) for extent, pair in zip(shape[1:], window.padding)), shape[-1])


def padded(xp: Arrays, x: Array, window: Window, fill: Any) -> Array:
    return xp.embed(x, padded_shape(x.shape, window), (*interior(window, x.shape), slice(None)), fill)
