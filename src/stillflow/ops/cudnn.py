"""The ops of cuDNN's recurrent layers. `cudnn_layers.py` has their arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import FLOATS, DType
from stillflow.core.operation import Operation
from stillflow.core.registry import Kernel, op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import random_streams, raw
from stillflow.ops.context import Context
from stillflow.ops.cudnn_layers import DIRECTIONS, Layout, Pass
from stillflow.ops.shape_rules import with_rank

_SIZES = "num_layers!: int32, num_units!: int32, input_size!: int32"
Compute = Callable[[Arrays, tuple[Any, ...], Context], Any]


# Each of these four declares one set of attrs, which `compute` reads from its context.
def _plain(compute: Compute) -> Kernel:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        ctx: Context,
        rnn_mode: str = "lstm",
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int = 0,
        seed2: int = 0,
    ) -> Any:
        return compute(xp, inputs, ctx)

    return kernel


def _training(compute: Compute) -> Kernel:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        ctx: Context,
        rnn_mode: str = "lstm",
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int = 0,
        seed2: int = 0,
        is_training: bool = True,
    ) -> Any:
        return compute(xp, inputs, ctx)

    return kernel


def _plain_v3(compute: Compute) -> Kernel:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        ctx: Context,
        rnn_mode: str = "lstm",
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int = 0,
        seed2: int = 0,
        num_proj: int = 0,
        time_major: bool = True,
    ) -> Any:
        return compute(xp, inputs, ctx)

    return kernel


def _training_v3(compute: Compute) -> Kernel:
    def kernel(
        xp: Arrays,
        *inputs: Array,
        ctx: Context,
        rnn_mode: str = "lstm",
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int = 0,
        seed2: int = 0,
        num_proj: int = 0,
        time_major: bool = True,
        is_training: bool = True,
    ) -> Any:
        return compute(xp, inputs, ctx)

    return kernel


def _forward(xp: Arrays, inputs: tuple[Array, ...], ctx: Context) -> list[Array]:
    """The reserve space holds the masks of the dropout between layers."""
    attrs, kind = ctx.op.attrs, inputs[0].dtype
    run, masks, rate = Pass(xp, inputs, attrs), xp.full((0,), 0, kind), attrs["dropout"]
    if rate and attrs["is_training"] and run.layout.layers > 1:
        stream = random_streams.reserve(xp, ctx, math.prod(run.masks_shape))
        is_kept = xp.sample("uniform", stream, run.masks_shape, np.float32) >= rate
        masks = xp.cast(is_kept, kind) * (1 / (1 - rate) if rate < 1 else 0.0)
    y, h, c = run.forward(masks)
    return [y, h, c if run.mode == "lstm" else xp.full((), 0, kind), masks, xp.full((0,), 0, np.int8)][
        : len(ctx.op.outputs)
    ]


def _backward(xp: Arrays, inputs: tuple[Array, ...], ctx: Context) -> list[Array]:
    count = 5 if "time_major" in ctx.op.attrs else 4
    run, (*grads, masks) = Pass(xp, inputs[:count], ctx.op.attrs), inputs[count + 3 : count + 7]
    run.forward(masks)
    dx, dh, dc, for_params = run.backward(masks, *grads)
    unused = inputs[2].shape, 0, dx.dtype
    for_params = xp.embed(for_params, inputs[3].shape, (slice(0, run.layout.size()),))
    return [dx, dh, dc if run.mode == "lstm" else xp.full(*unused), for_params]


def _output_shapes(op: Operation) -> list[Shape]:
    x, h = (with_rank(each.extents, 3) for each in op.inputs[:2])
    y = (*x[:2], h[2] and h[2] * DIRECTIONS.get(op.attrs["direction"], 1))
    return [y, h, h if op.attrs["rnn_mode"] == "lstm" else (), None, None][: len(op.outputs)]


def _typed(names: str) -> str:
    return ", ".join(f"{name}: T" for name in names.split())


def _version(suffix: str, lengths: str = "", reserved: str = ", host_reserved: int8") -> None:
    inputs, outputs = _typed("input input_h input_c params") + lengths, _typed("output output_h output_c")
    from_above = _typed("output_backprop output_h_backprop output_c_backprop reserve_space") + reserved
    results = _typed("input_backprop input_h_backprop input_c_backprop params_backprop")
    backward = op(
        f"CudnnRNNBackprop{suffix}",
        f"{inputs}, {outputs}, {from_above} -> {results}",
        shape=lambda op: [each.extents for each in op.inputs[:4]],
    )((_plain_v3 if lengths else _plain)(_backward))
    forward = op(
        f"CudnnRNN{suffix}",
        f"{inputs} -> {outputs}, reserve_space: T{reserved}",
        shape=_output_shapes,
        types=FLOATS,
        stateful=True,
    )((_training_v3 if lengths else _training)(_forward))

    @forward.gradient
    def _(op: Operation, *grads: Tensor | None) -> list[Tensor | None]:
        given = (raw.ZerosLike(output) if grad is None else grad for output, grad in zip(op.outputs[:3], grads))
        settings = {name: op.attrs[name] for name in backward.defaults}
        found = raw.build(backward, *op.inputs, *op.outputs[:3], *given, *op.outputs[3:], **settings)
        return [*found, None][: len(op.inputs)]


_version("", reserved="")
_version("V2")
_version("V3", ", sequence_lengths: int32")


def _layout(inputs: tuple[Array, ...], ctx: Context) -> Layout:
    attrs = ctx.op.attrs
    if attrs.get("num_proj"):
        raise errors.invalid("Stillflow's cuDNN layers take no num_proj.")
    layout = Layout.of(attrs["rnn_mode"], attrs["input_mode"], attrs["direction"], *inputs[:3])
    count = 2 * layout.gates * layout.directions * layout.layers
    if attrs.get("num_params", count) != count:
        raise errors.invalid(f"These layers have {count} matrices, not {attrs['num_params']}.")
    return layout


def _joined(xp: Arrays, inputs: tuple[Any, ...], ctx: Context) -> Array:
    size, joined = _layout(inputs, ctx).size(), xp.concatenate([xp.reshape(x, (-1,)) for x in inputs[3] + inputs[4]], 0)
    if joined.size != size:
        raise errors.invalid(f"These layers have {size} parameters, but the weights and biases hold {joined.size}.")
    return joined


_PIECES = "weights: num_params*T, biases: num_params*T"
op("CudnnRNNCanonicalToParams", f"{_SIZES}, {_PIECES} -> params: T", shape=lambda op: (None,))(_plain(_joined))
op(
    "CudnnRNNParamsToCanonical",
    f"{_SIZES}, params: T -> {_PIECES}",
    shape=lambda op: [(None, None)] * op.attrs["num_params"] + [(None,)] * op.attrs["num_params"],
)(_plain(lambda xp, inputs, ctx: _layout(inputs, ctx).pieces(xp, inputs[3], 1)))


@op("CudnnRNNParamsSize", f"{_SIZES} -> params_size: S", shape=lambda op: (1,))
def params_size(
    xp: Arrays,
    *sizes: Array,
    ctx: Context,
    T: DType,
    S: DType,
    rnn_mode: str = "lstm",
    input_mode: str = "linear_input",
    direction: str = "unidirectional",
    dropout: float = 0.0,
    seed: int = 0,
    seed2: int = 0,
    num_proj: int = 0,
) -> Array:
    return np.array([_layout(sizes, ctx).size()], S.numpy)
