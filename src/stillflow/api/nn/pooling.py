"""Pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array import shaping
from stillflow.api.math.elementwise import named
from stillflow.api.nn import windows
from stillflow.api.nn.windows import for_each_axis
from stillflow.api.renamed import renamed
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, Ints, Symbolic, TensorLike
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


def max_pool(
    value: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """The maximum of each window of [batch, height, width, channels], by channel; unlike in 1.15, a NaN wins.

    `ksize` and `strides` are 1, 2 or 4 numbers, and `padding` is "SAME" or "VALID".
    """
    return _pool("Max", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name)


def avg_pool(
    value: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Tensor:
    """The mean of each window of [batch, height, width, channels], by channel; padding does not count.

    `ksize` and `strides` are 1, 2 or 4 numbers, and `padding` is "SAME" or "VALID".
    """
    return _pool("Avg", 2, renamed("input", input, "value", value), ksize, strides, padding, data_format, name)


def _of_rank(
    public_name: str, count: int | None, usual_format: str | None, usual_name: str | None = None
) -> Callable[..., Tensor]:
    """Without a `count` of spatial axes, the input's rank decides."""

    def function(
        input: Symbolic,
        ksize: Ints,
        strides: Ints,
        padding: str,
        data_format: str | None = usual_format,
        name: str | None = None,
    ) -> Tensor:
        axes = count or len(input.shape) - 2
        if not 1 <= axes <= 3:
            raise ValueError(f"The input must have a rank of 3, 4 or 5, not the shape {input.shape}.")
        return _pool(public_name[:3].title(), axes, input, ksize, strides, padding, data_format, name or usual_name)

    statistic = "maximum" if public_name.startswith("max") else "mean"
    space = ", ".join(("depth", "height", "width")[-count:]) if count else "*space"
    docstring = f"""The {statistic} of each window of [batch, {space}, channels], by channel; padding does not count.

    `ksize` and `strides` are one number, one for each spatial axis, or one for every axis.
    """
    return named(function, public_name, docstring)


max_pool1d = _of_rank("max_pool1d", 1, "NWC")
avg_pool1d = _of_rank("avg_pool1d", 1, "NWC")
max_pool2d = _of_rank("max_pool2d", 2, "NHWC", "MaxPool2d")
avg_pool2d = _of_rank("avg_pool2d", 2, "NHWC", "AvgPool2D")
max_pool3d = _of_rank("max_pool3d", 3, "NDHWC")
avg_pool3d = _of_rank("avg_pool3d", 3, "NDHWC")
max_pool_v2 = _of_rank("max_pool_v2", None, None)
avg_pool_v2 = _of_rank("avg_pool_v2", None, None)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    Targmax: DTypeLike | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
    include_batch_in_index: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool` of NHWC images, and each maximum's flat index `(y * width + x) * channels + c` in its image.

    With `include_batch_in_index`, the index runs over the whole batch.
    """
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
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """ "MAX" or "AVG" pooling over the one to three spatial axes of [batch, *space, channels].

    `window_shape`, `strides` and `dilation_rate` have a number for each of them. Dilation needs "VALID" padding and
    strides of 1.
    """
    count, kind = len(window_shape), pooling_type.title()
    if pooling_type not in ("MAX", "AVG") or not 1 <= count <= 3:
        raise ValueError(f'Pooling is "MAX" or "AVG" over 1 to 3 axes, not {pooling_type!r} over {count}.')
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    steps, rates = windows.strides_and_rates(count, strides, rates)
    if padding == "SAME" and rates.max() > 1:
        raise ValueError("Pooling with SAME padding cannot have a dilation_rate > 1.")
    if (steps > window_shape).any():
        raise ValueError(f"The strides {steps.tolist()} must not exceed the window_shape {window_shape}.")
    with name_scope(name, f"{kind.lower()}_pool", [input]) as scope:
        input = convert_to_tensor(input, name="input")
        input.shape.with_rank(count + 2)
        return windows.with_space_to_batch(
            input,
            rates,
            padding,
            lambda x, _, inner: _pool(kind, count, x, window_shape, steps, inner, data_format, scope),
            window_shape,
            data_format=data_format,
        )


def _fractional(op_type: str, public_name: str, statistic: str) -> Callable[..., tuple[Tensor, Tensor, Tensor]]:
    def function(
        value: TensorLike,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        regions = {"pooling_ratio": pooling_ratio, "pseudo_random": pseudo_random, "overlapping": overlapping}
        return getattr(raw, op_type)(value, deterministic=deterministic, seed=seed, seed2=seed2, name=name, **regions)

    docstring = f"""Shrinks NHWC images by `pooling_ratio`, such as [1, 1.4, 1.4, 1], to random cells' {statistic}.

    Gives the result, and the cells' boundaries along the rows and along the columns.
    """
    return named(function, public_name, docstring)


fractional_max_pool = _fractional("FractionalMaxPool", "fractional_max_pool", "maxima")
fractional_avg_pool = _fractional("FractionalAvgPool", "fractional_avg_pool", "means")
