"""Pooling."""

from __future__ import annotations

from typing import Any

from stillflow.api.array import shaping
from stillflow.api.nn import windows
from stillflow.api.nn.windows import for_each_axis
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _pool(kind: str, count: int, x: Any, ksize: Any, strides: Any, padding: str, data_format: Any, name: Any) -> Tensor:
    ksize, strides = (
        for_each_axis(ksize, count, data_format, "ksize"),
        for_each_axis(strides, count, data_format, "strides"),
    )
    if 0 in ksize:
        raise ValueError(f"ksize cannot be zero, but is {ksize}.")
    if count == 1:
        planar, axis = windows.as_planar(data_format)
        with name_scope(name, {"Max": "MaxPool1d", "Avg": "AvgPool1D"}[kind], [x]) as scope:
            pooled = _pool(kind, 2, shaping.expand_dims(x, axis), [1, *ksize], [1, *strides], padding, planar, scope)
            return shaping.squeeze(pooled, axis)
    build = getattr(raw, f"{kind}Pool3D" if count == 3 else f"{kind}Pool")
    return build(x, ksize=ksize, strides=strides, padding=padding, data_format=data_format, name=name)


def _classic(kind: str) -> Any:
    def function(
        value: Any,
        ksize: Any,
        strides: Any,
        padding: str,
        data_format: str | None = "NHWC",
        name: str | None = None,
        input: Any = None,
    ) -> Tensor:
        return _pool(kind, 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name)

    function.__name__ = function.__qualname__ = f"{kind.lower()}_pool"
    return function


def _of_rank(public_name: str, count: int | None, usual_format: str | None, usual_name: str | None = None) -> Any:
    """Without a `count` of spatial axes, the input's rank decides."""

    def function(
        input: Any, ksize: Any, strides: Any, padding: str, data_format: Any = usual_format, name: str | None = None
    ) -> Tensor:
        axes = count or len(input.shape) - 2
        if not 1 <= axes <= 3:
            raise ValueError(f"The input must have a rank of 3, 4 or 5, not the shape {input.shape}.")
        return _pool(public_name[:3].title(), axes, input, ksize, strides, padding, data_format, name or usual_name)

    function.__name__ = function.__qualname__ = public_name
    return function


max_pool = _classic("Max")
avg_pool = _classic("Avg")
max_pool1d = _of_rank("max_pool1d", 1, "NWC")
avg_pool1d = _of_rank("avg_pool1d", 1, "NWC")
max_pool2d = _of_rank("max_pool2d", 2, "NHWC", "MaxPool2d")
avg_pool2d = _of_rank("avg_pool2d", 2, "NHWC", "AvgPool2D")
max_pool3d = _of_rank("max_pool3d", 3, "NDHWC")
avg_pool3d = _of_rank("avg_pool3d", 3, "NDHWC")
max_pool_v2 = _of_rank("max_pool_v2", None, None)
avg_pool_v2 = _of_rank("avg_pool_v2", None, None)


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> Any:
    if data_format != "NHWC":
        raise ValueError(f"max_pool_with_argmax takes NHWC only, not {data_format!r}.")
    return raw.MaxPoolWithArgmax(
        input,
        ksize=ksize,
        strides=strides,
        padding=padding,
        Targmax=renamed("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    count, kind = len(window_shape), pooling_type.title()
    if pooling_type not in ("MAX", "AVG") or not 1 <= count <= 3:
        raise ValueError(f'Pooling is "MAX" or "AVG" over 1 to 3 axes, not {pooling_type!r} over {count}.')
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    strides, rates = windows.strides_and_rates(count, strides, rates)
    if padding == "SAME" and rates.max() > 1:
        raise ValueError("Pooling with SAME padding cannot have a dilation_rate > 1.")
    if (strides > window_shape).any():
        raise ValueError(f"The strides {strides.tolist()} must not exceed the window_shape {window_shape}.")
    with name_scope(name, f"{kind.lower()}_pool", [input]) as scope:
        input = convert_to_tensor(input, name="input")
        input.shape.with_rank(count + 2)
        return windows.with_space_to_batch(
            input,
            rates,
            padding,
            lambda x, _, inner: _pool(kind, count, x, window_shape, strides, inner, data_format, scope),
            window_shape,
            data_format=data_format,
        )


def _fractional(op_type: str, public_name: str) -> Any:
    def function(
        value: Any,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> Any:
        regions = {"pooling_ratio": pooling_ratio, "pseudo_random": pseudo_random, "overlapping": overlapping}
        return getattr(raw, op_type)(value, deterministic=deterministic, seed=seed, seed2=seed2, name=name, **regions)

    function.__name__ = function.__qualname__ = public_name
    return function


fractional_max_pool = _fractional("FractionalMaxPool", "fractional_max_pool")
fractional_avg_pool = _fractional("FractionalAvgPool", "fractional_avg_pool")
