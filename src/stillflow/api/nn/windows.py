"""What convolution and pooling share: lists of strides, and dilation by moving space into the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np

from stillflow.api.array import blocks, packing, shaping
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def for_each_axis(value: Any, spatial_rank: int, data_format: str | None, what: str) -> list[int]:
    """Strides or sizes for every axis, from one number, one for each spatial axis, or all of them."""
    values = list(value) if isinstance(value, Sized) else [1 if value is None else value]  # type: ignore[call-overload]
    if len(values) == spatial_rank + 2:
        return values
    if len(values) not in (1, spatial_rank):
        raise ValueError(f"{what} should be of length 1, {spatial_rank} or {spatial_rank + 2} but was {len(values)}")
    values *= spatial_rank // len(values)
    return [1, 1, *values] if is_channels_first(data_format) else [1, *values, 1]


def spatial_axes(spatial_rank: int, data_format: str | None) -> range:
    first = 1 + is_channels_first(data_format)
    return range(first, first + spatial_rank)


def as_planar(data_format: str | None) -> tuple[str, int]:
    """For a one-dimensional op that runs as a two-dimensional one: that one's format, and the axis to add."""
    if data_format not in (None, "NWC", "NHWC", "NCW", "NCHW"):
        raise ValueError(f'data_format must be "NWC" or "NCW", not {data_format!r}.')
    return ("NCHW", 2) if is_channels_first(data_format) else ("NHWC", 1)


def strides_and_rates(spatial_rank: int, strides: Any, rates: Any) -> tuple[np.ndarray, np.ndarray]:
    strides, rates = (np.array([1] * spatial_rank if each is None else each, np.int32) for each in (strides, rates))
    for what, values in (("strides", strides), ("dilation_rate", rates)):
        if values.shape != (spatial_rank,) or values.min() < 1:
            raise ValueError(f"{what} must be {spatial_rank} positive numbers, not {values.tolist()}.")
    if strides.max() > 1 and rates.max() > 1:
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
    return strides, rates


def _same_padding(filter_shape: Any, rates: Any, count: int) -> Tensor:
    size = filter_shape[:count]
    total = size + (size - 1) * (rates - 1) - 1
    before = total // 2
    after = total - before
    return packing.stack([[before[axis], after[axis]] for axis in range(count)])


def _spread(rows: Tensor, axes: list[int], fill: int) -> Any:
    """With a row for every axis from 1 up to the last of `axes`, where `rows` has them for `axes` only."""
    known = constant_value(rows)
    parts: list[Any] = []
    source, start = rows if known is None else known, 0
    for end, axis in enumerate(axes, 1):
        if axis + 1 not in axes:
            if axes[start] > 1:
                skipped = axes[start] - 1 - (axes[start - 1] if start else 0)
                parts.append(np.full((skipped, *rows.shape.as_list()[1:]), fill, rows.dtype.numpy))
            parts.append(source[start:end])
            start = end
    return packing.concat(parts, 0) if known is None else np.concatenate(parts)


class Dilation:
    """Runs a windowed op with gaps between the window's elements. Constants are made here, the rest on each call."""

    def __init__(self, rates: Any, padding: str, filter_shape: Any, axes: Any, data_format: str | None) -> None:
        self._rates = convert_to_tensor(rates, dtypes.int32, "dilation_rate")
        if self._rates.shape.rank != 1 or not self._rates.shape.is_fully_defined():
            raise ValueError(f"dilation_rate must be a vector of known length, not of shape {self._rates.shape}.")
        self.spatial_rank = int(self._rates.shape[0])
        self._axes = list(spatial_axes(self.spatial_rank, data_format) if axes is None else axes)
        if self._axes != sorted(set(self._axes)) or self._axes[0] < 1:
            raise ValueError(f"spatial_dims must be increasing and positive, not {self._axes}.")
        self._known_rates = known = constant_value(self._rates)
        if known is not None and known.min() < 1:
            raise ValueError(f"dilation_rate must be positive, not {known.tolist()}.")
        self._needed = known is None or known.max() > 1
        self._padding, self._channels_first = padding, is_channels_first(data_format)
        self._margins: Any = np.zeros((self.spatial_rank, 2), np.int32)
        if self._needed and padding != "VALID":
            if padding != "SAME" or filter_shape is None:
                raise ValueError(f'Dilation needs padding "VALID", or "SAME" with a filter_shape, not {padding!r}.')
            self._filter_shape = convert_to_tensor(filter_shape, name="filter_shape")
            size = constant_value(self._filter_shape)
            self._margins = None if size is None else self._same_margins(size)

    def _same_margins(self, filter_shape: Any) -> Tensor:
        rates = self._rates if self._known_rates is None else self._known_rates
        return _same_padding(filter_shape, rates, self.spatial_rank)

    def __call__(self, x: TensorLike, slide: Callable[[TensorLike, str], Tensor]) -> Tensor:
        """`slide(x, padding)` is the op without gaps."""
        if not self._needed:
            return slide(x, self._padding)
        x = convert_to_tensor(x, name="input")
        x.shape.with_rank_at_least(self._axes[-1] + 1)
        static = x.shape.as_list() if x.shape.rank else None
        extents: Any = [static and static[axis] for axis in self._axes]
        if None in extents:
            shape = shaping.shape(x)
            extents = packing.stack([shape[axis] for axis in self._axes])
        margins = self._same_margins(self._filter_shape) if self._margins is None else self._margins
        paddings, crops = blocks.required_space_to_batch_paddings(extents, self._rates, margins)
        block = _spread(self._rates, self._axes, 1)
        paddings, crops = _spread(paddings, self._axes, 0), _spread(crops, self._axes, 0)
        slid = slide(raw.SpaceToBatchND(x, block, paddings), "VALID")
        result = raw.BatchToSpaceND(slid, block, crops)
        if self._channels_first and slid.extents:
            result.set_shape((None, slid.extents[1], *[None] * (len(slid.extents) - 2)))
        return result


def with_space_to_batch(
    input: TensorLike,
    dilation_rate: TensorLike,
    padding: str,
    op: Callable[..., Tensor],
    filter_shape: TensorLike | None = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilates any windowed op, by calling `op(x, spatial_rank, padding)` with the skipped places moved into the batch.
    "SAME" padding needs the window's `filter_shape`.
    """
    input = convert_to_tensor(input, name="input")
    dilation = Dilation(dilation_rate, padding, filter_shape, spatial_dims, data_format)
    return dilation(input, lambda x, inner_padding: op(x, dilation.spatial_rank, inner_padding))
