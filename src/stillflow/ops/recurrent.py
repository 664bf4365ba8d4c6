"""Whole LSTM and GRU steps as single ops. An LSTM's gates lie in the order input, candidate, forget, output."""

from __future__ import annotations

from typing import Any

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.shape_rules import with_rank


def _typed(names: str) -> str:
    return ", ".join(f"{name}: T" for name in names.split())


_LSTM, _GATES = _typed("x cs_prev h_prev w wci wcf wco b"), _typed("i cs f o ci co")
_PEEPHOLE_GRADS, _FROM_ABOVE = _typed("wci_grad wcf_grad wco_grad"), _typed("cs_grad h_grad")
_GRU = _typed("x h_prev w_ru w_c b_ru b_c")


def _state_shapes(op: Operation) -> list[Shape]:
    whole = op.type == "BlockLSTM"
    x, state = op.inputs[whole : whole + 2]
    return [(*with_rank(x.extents, 2 + whole)[:-1], with_rank(state.extents, 2)[1])] * len(op.outputs)


def _given(op: Operation, grads: Any, *indices: int) -> list[Tensor]:
    return [raw.ZerosLike(op.outputs[index]) if grads[index] is None else grads[index] for index in indices]


def _dense_gradients(inputs: list[Tensor], grad: Tensor) -> tuple[Tensor, Tensor]:
    return raw.MatMul(raw.ConcatV2(inputs, 1), grad, transpose_a=True), raw.BiasAddGrad(grad)


@op("LSTMBlockCell", f"{_LSTM} -> {_GATES}, h: T", shape=_state_shapes)
def lstm_step(
    xp: Arrays, *inputs: Array, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    x, before, h, w, wci, wcf, wco, b = inputs
    units = before.shape[1]
    if w.shape != (x.shape[1] + units, 4 * units):
        raise errors.invalid(f"The weights must have the shape {(x.shape[1] + units, 4 * units)}, not {w.shape}.")
    totals = xp.matmul(xp.concatenate([x, h], 1), w) + b
    i, ci, f, o = (totals[:, gate * units : (gate + 1) * units] for gate in range(4))
    if use_peephole:
        i, f = i + before * wci, f + before * wcf
    i, ci, f = xp.sigmoid(i), xp.tanh(ci), xp.sigmoid(f + forget_bias)
    cs = i * ci + f * before
    if cell_clip > 0:
        cs = xp.minimum(xp.maximum(cs, -cell_clip), cell_clip)
    o, co = xp.sigmoid(o + cs * wco if use_peephole else o), xp.tanh(cs)
    return i, cs, f, o, ci, co, o * co


def _step_grad_shapes(op: Operation) -> list[Shape]:
    rows, units = with_rank(op.inputs[1].extents, 2)
    return [(rows, units), (rows, units and 4 * units), *[(units,)] * 3]


@op(
    "LSTMBlockCellGrad",
    f"{_LSTM}, {_GATES}, {_FROM_ABOVE} -> cs_prev_grad: T, dicfo: T, {_PEEPHOLE_GRADS}",
    shape=_step_grad_shapes,
)
def lstm_step_grad(xp: Arrays, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    """As in TensorFlow, clipping does not stop the gradient."""
    _, before, _, _, wci, wcf, wco, _, i, cs, f, o, ci, co, cs_grad, h_grad = inputs
    do = h_grad * co * o * (1 - o)
    dcs = cs_grad + h_grad * o * (1 - co * co)
    if use_peephole:
        dcs = dcs + do * wco
    di, df = dcs * ci * i * (1 - i), dcs * before * f * (1 - f)
    gates = xp.concatenate([di, dcs * i * (1 - ci * ci), df, do], 1)
    if not use_peephole:
        return dcs * f, gates, *[xp.full(wci.shape, 0, wci.dtype)] * 3
    return dcs * f + di * wci + df * wcf, gates, *(xp.sum(each, (0,)) for each in (di * before, df * before, do * cs))


@lstm_step.gradient
def _lstm_step_gradient(op: Operation, *grads: Any) -> Any:
    x, _, h, w = op.inputs[:4]
    cs_grad, gates, *peepholes = raw.LSTMBlockCellGrad(
        *op.inputs, *op.outputs[:6], *_given(op, grads, 1, 6), use_peephole=op.attrs["use_peephole"]
    )
    joined, depth = raw.MatMul(gates, w, transpose_b=True), x.shape[1].value or raw.Shape(x)[1]
    w_grad, b_grad = _dense_gradients([x, h], gates)
    return joined[:, :depth], cs_grad, joined[:, depth:], w_grad, *peepholes, b_grad


def _over_time(xp: Arrays, steps: list[Array], shape: tuple[int, ...], dtype: Any) -> Array:
    """Stacks the steps that ran, with zeros for the rest."""
    return xp.concatenate([*(each[None] for each in steps), xp.full((shape[0] - len(steps), *shape[1:]), 0, dtype)], 0)


def _step_count(seq_len_max: Array, x: Array) -> int:
    if not 0 <= seq_len_max <= x.shape[0]:
        raise errors.invalid(f"The longest sequence_length, {seq_len_max}, is not within the {x.shape[0]} steps given.")
    return int(seq_len_max)


@op("BlockLSTM", f"seq_len_max!: int64, {_LSTM} -> {_GATES}, h: T", shape=_state_shapes)
def lstm_sequence(
    xp: Arrays,
    seq_len_max: Array,
    *inputs: Array,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Array]:
    x, cs, h, *weights = inputs
    steps = []
    for time in range(_step_count(seq_len_max, x)):
        steps.append(
            lstm_step(
                xp, x[time], cs, h, *weights, forget_bias=forget_bias, cell_clip=cell_clip, use_peephole=use_peephole
            )
        )
        cs, h = steps[-1][1], steps[-1][6]
    return [_over_time(xp, [step[part] for step in steps], (x.shape[0], *cs.shape), x.dtype) for part in range(7)]


@op(
    "BlockLSTMGrad",
    f"seq_len_max!: int64, {_LSTM}, {_GATES}, h: T, {_FROM_ABOVE} -> "
    f"{_typed('x_grad cs_prev_grad h_prev_grad w_grad')}, {_PEEPHOLE_GRADS}, b_grad: T",
    shape=lambda op: [each.extents for each in op.inputs[1:9]],
)
def lstm_sequence_grad(xp: Arrays, seq_len_max: Array, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    (x, first_cs, first_h, *weights), (*gates, h, cs_grad, h_grad) = inputs[:8], inputs[8:]
    cs_later = h_later = xp.full(first_cs.shape, 0, x.dtype)
    x_grads, depth, sums = [], x.shape[2], [xp.full(each.shape, 0, x.dtype) for each in weights]
    for time in reversed(range(_step_count(seq_len_max, x))):
        cs_prev, h_prev = (gates[1][time - 1], h[time - 1]) if time else (first_cs, first_h)
        seen = (x[time], cs_prev, h_prev, *weights, *(each[time] for each in gates))
        cs_later, totals, *peepholes = lstm_step_grad(
            xp, *seen, cs_grad[time] + cs_later, h_grad[time] + h_later, use_peephole=use_peephole
        )
        joined = xp.matmul(totals, xp.transpose(weights[0], (1, 0)))
        x_grads.append(joined[:, :depth])
        h_later, read = joined[:, depth:], xp.transpose(xp.concatenate([x[time], h_prev], 1), (1, 0))
        sums = list(map(xp.add, sums, [xp.matmul(read, totals), *peepholes, xp.sum(totals, (0,))]))
    return _over_time(xp, x_grads[::-1], x.shape, x.dtype), cs_later, h_later, *sums


@lstm_sequence.gradient
def _lstm_sequence_gradient(op: Operation, *grads: Any) -> Any:
    return None, *raw.BlockLSTMGrad(
        *op.inputs, *op.outputs, *_given(op, grads, 1, 6), use_peephole=op.attrs["use_peephole"]
    )


@op("GRUBlockCell", f"{_GRU} -> {_typed('r u c h')}", shape=_state_shapes)
def gru_step(xp: Arrays, x: Array, h: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> tuple[Array, ...]:
    gates = xp.sigmoid(xp.matmul(xp.concatenate([x, h], 1), w_ru) + b_ru)
    r, u = gates[:, : h.shape[1]], gates[:, h.shape[1] :]
    c = xp.tanh(xp.matmul(xp.concatenate([x, h * r], 1), w_c) + b_c)
    return r, u, c, u * (h - c) + c


def _gru_grad_shapes(op: Operation) -> list[Shape]:
    rows, units = with_rank(op.inputs[1].extents, 2)
    return [op.inputs[0].extents, (rows, units), (rows, units), (rows, units and 2 * units)]


@op(
    "GRUBlockCellGrad",
    f"{_GRU}, {_typed('r u c d_h')} -> {_typed('d_x d_h_prev d_c_bar d_r_bar_u_bar')}",
    shape=_gru_grad_shapes,
)
def gru_step_grad(xp: Arrays, *inputs: Array) -> tuple[Array, ...]:
    x, h, w_ru, w_c, _, _, r, u, c, grad = inputs
    depth, candidate = x.shape[1], grad * (1 - u) * (1 - c * c)
    via_candidate = xp.matmul(candidate, xp.transpose(w_c, (1, 0)))
    reset = via_candidate[:, depth:] * r
    gates = xp.concatenate([reset * h * (1 - r), grad * (h - c) * u * (1 - u)], 1)
    via_gates = xp.matmul(gates, xp.transpose(w_ru, (1, 0)))
    return via_gates[:, :depth] + via_candidate[:, :depth], via_gates[:, depth:] + reset + grad * u, candidate, gates


@gru_step.gradient
def _gru_step_gradient(op: Operation, *grads: Any) -> Any:
    x, h = op.inputs[:2]
    x_grad, h_grad, candidate, gates = raw.GRUBlockCellGrad(*op.inputs, *op.outputs[:3], *_given(op, grads, 3))
    (w_ru, b_ru), (w_c, b_c) = _dense_gradients([x, h], gates), _dense_gradients([x, h * op.outputs[0]], candidate)
    return x_grad, h_grad, w_ru, w_c, b_ru, b_c
