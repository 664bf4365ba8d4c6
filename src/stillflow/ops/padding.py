"""Padding, reversing and rolling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.filling import zero_of
from stillflow.ops.known_values import known_value
from stillflow.ops.packing import along, with_extent
from stillflow.ops.shape_rules import (
    merge_extents,
    normal_axis,
    same_shape,
    with_rank,
)

_PADDING_TYPES = {"Tpaddings": dtypes.INDICES}


def pairs_of(paddings: Array, rank: int) -> list[list[int]]:
    if paddings.shape != (rank, 2) or (paddings < 0).any():
        raise ValueError(f"Paddings must be {rank} pairs of numbers that are not negative, not {paddings.tolist()}")
    return paddings.tolist()


def _padded_shape(op: Operation) -> Shape:
    source, paddings = op.inputs[:2]
    rank, _ = with_rank(merge(with_rank(paddings.extents, 2), (None, 2)), 2)
    if rank is None:
        return None if source.extents is None else (None,) * len(source.extents)
    known = known_value(paddings)
    rows: Any = [None] * rank
    if known is not None:
        rows = pairs_of(known, rank)
    elif paddings.op.type == "Pack" and paddings.op.attrs["axis"] == 0:
        rows = map(known_value, paddings.op.inputs)
    sign = -1 if op.type == "MirrorPadGrad" else 1
    return tuple(
        None if extent is None or row is None else extent + sign * int(sum(row))
        for extent, row in zip(with_rank(source.extents, rank), rows)
    )


def padded(xp: Arrays, x: Array, pairs: Sequence[Sequence[int]], fill: Any = None) -> Array:
    if not any(map(any, pairs)):
        return x
    shape = [before + extent + after for extent, (before, after) in zip(x.shape, pairs)]
    key = tuple(slice(before, before + extent) for extent, (before, _) in zip(x.shape, pairs))
    return xp.embed(x, shape, key, zero_of(x.dtype) if fill is None else fill)


@op("Pad", "input: T, paddings#: Tpaddings=int32 -> output: T", shape=_padded_shape, types=_PADDING_TYPES)
def pad(xp: Arrays, input: Array, paddings: Array) -> Array:
    return padded(xp, input, pairs_of(paddings, input.ndim))


@op(
    "PadV2",
    "input: T, paddings#: Tpaddings=int32, constant_values!: T -> output: T",
    shape=_padded_shape,
    types=_PADDING_TYPES,
)
def pad_v2(xp: Arrays, input: Array, paddings: Array, constant_values: Array) -> Array:
    return padded(xp, input, pairs_of(paddings, input.ndim), constant_values.item())


@pad.gradient
@pad_v2.gradient
def _pad_gradient(op: Operation, grad: Tensor) -> list[Any]:
    source, paddings = op.inputs[:2]
    inner = raw.Slice(grad, paddings[:, 0], raw.Shape(source, out_type=paddings.dtype))
    inner.set_shape(source.extents)
    return [inner, None, None][: len(op.inputs)]


def _mirrors(extent: int, before: int, after: int, mode: str) -> tuple[slice, slice]:
    """The stretches of an axis that appear again, reversed, before it and after it."""
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise errors.invalid(f"The mode must be REFLECT or SYMMETRIC, not {mode}.")
    edge = int(mode == "REFLECT")
    if max(before, after) > max(extent - edge, 0):
        raise errors.invalid(f"{mode} paddings ({before}, {after}) cannot exceed {extent - edge} on this axis.")
    return slice(edge, edge + before), slice(extent - edge - after, extent - edge)


@op("MirrorPad", "input: T, paddings#: Tpaddings=int32 -> output: T", shape=_padded_shape, types=_PADDING_TYPES)
def mirror_pad(xp: Arrays, input: Array, paddings: Array, *, mode: str) -> Array:
    for axis, (before, after) in enumerate(pairs_of(paddings, input.ndim)):
        if before or after:
            stretches = _mirrors(input.shape[axis], before, after, mode)
            head, tail = (_flipped(input[along(axis, each)], [axis]) for each in stretches)
            input = xp.concatenate([head, input, tail], axis)
    return input


@op("MirrorPadGrad", "input: T, paddings#: Tpaddings=int32 -> output: T", shape=_padded_shape)
def mirror_pad_grad(xp: Arrays, input: Array, paddings: Array, *, mode: str) -> Array:
    for axis, (before, after) in enumerate(pairs_of(paddings, input.ndim)):
        past = input.shape[axis] - after
        total = input[along(axis, slice(before, past))]
        for border, home in zip((slice(before), slice(past, None)), _mirrors(past - before, before, after, mode)):
            if home.start < home.stop:
                key = tuple(home if each == axis else slice(None) for each in range(input.ndim))
                copy = _flipped(input[along(axis, border)], [axis])
                total = total + xp.embed(copy, total.shape, key)
        input = total
    return input


mirror_pad.gradient(lambda op, grad: [raw.MirrorPadGrad(grad, op.inputs[1], mode=op.attrs["mode"]), None])
mirror_pad_grad.gradient(lambda op, grad: [raw.MirrorPad(grad, op.inputs[1], mode=op.attrs["mode"]), None])


def _flipped(x: Array, axes: Sequence[int]) -> Array:
    return x[(*(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim)), ...)]


def _distinct_axes(axis: Array, rank: int) -> list[int]:
    axes = [normal_axis(each, rank) for each in axis.reshape(-1)]
    if len(set(axes)) < len(axes):
        raise ValueError(f"The axes {axis} name an axis more than once")
    return axes


def _reversed_shape(op: Operation) -> Shape:
    shape, axis = op.inputs[0].extents, known_value(op.inputs[1])
    with_rank(op.inputs[1].extents, 1)
    if shape is not None and axis is not None:
        _distinct_axes(axis, len(shape))
    return shape


@op("ReverseV2", "tensor: T, axis!: Tidx=int32 -> output: T", shape=_reversed_shape, types={"Tidx": dtypes.INDICES})
def reverse(xp: Arrays, tensor: Array, axis: Array) -> Array:
    return _flipped(tensor, _distinct_axes(axis, tensor.ndim))


def _flagged_shape(op: Operation) -> Shape:
    (rank,) = with_rank(op.inputs[1].extents, 1)
    return same_shape(op) if rank is None else with_rank(same_shape(op), rank)


@op("Reverse", "tensor: T, dims!: bool -> output: T", shape=_flagged_shape)
def legacy_reverse(xp: Arrays, tensor: Array, dims: Array) -> Array:
    merge(dims.shape, (tensor.ndim,))
    return _flipped(tensor, np.flatnonzero(dims).tolist())


reverse.gradient(lambda op, grad: [raw.ReverseV2(grad, op.inputs[1]), None])
legacy_reverse.gradient(lambda op, grad: [raw.Reverse(grad, op.inputs[1]), None])


def _sequences_shape(op: Operation) -> Shape:
    shape, (batch,) = op.inputs[0].extents, with_rank(op.inputs[1].extents, 1)
    if shape is None:
        return None
    axis, _ = (normal_axis(op.attrs[name], len(shape)) for name in ("batch_dim", "seq_dim"))
    return with_extent(shape, axis, merge_extents(shape[axis], batch))


@op(
    "ReverseSequence",
    "input: T, seq_lengths: Tlen=int64 -> output: T",
    shape=_sequences_shape,
    types={"Tlen": dtypes.INDICES},
)
def reverse_sequence(xp: Arrays, input: Array, seq_lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    order = _distinct_axes(np.array([batch_dim, seq_dim]), input.ndim)
    order += [axis for axis in range(input.ndim) if axis not in order]
    sequences = xp.transpose(input, order)
    batch, steps, *inner = sequences.shape
    merge(seq_lengths.shape, (batch,))
    xp.check((seq_lengths >= 0) & (seq_lengths <= steps), f"Each of seq_lengths must be in [0, {steps}].")
    times, lengths = xp.arange(steps, seq_lengths.dtype), seq_lengths[:, None]
    rows = xp.where(lengths > times, lengths - 1 - times, times) + xp.arange(batch, times.dtype)[:, None] * steps
    return xp.transpose(xp.take(xp.reshape(sequences, [batch * steps, *inner]), rows, 0), np.argsort(order).tolist())


@reverse_sequence.gradient
def _reverse_sequence_gradient(op: Operation, grad: Tensor) -> list[Any]:
    return [raw.ReverseSequence(grad, op.inputs[1], seq_dim=op.attrs["seq_dim"], batch_dim=op.attrs["batch_dim"]), None]


def _rolled_shape(op: Operation) -> Shape:
    merge(op.inputs[1].extents, op.inputs[2].extents)
    return same_shape(op)


@op("Roll", "input: T, shift!: Tshift, axis!: Taxis -> output: T", shape=_rolled_shape)
def roll(xp: Arrays, input: Array, shift: Array, axis: Array) -> Array:
    merge(shift.shape, axis.shape)
    for distance, each in zip(shift.reshape(-1).tolist(), axis.reshape(-1).tolist()):
        each = normal_axis(each, input.ndim)
        cut = -distance % (input.shape[each] or 1)
        input = xp.concatenate([input[along(each, slice(cut, None))], input[along(each, slice(cut))]], each)
    return input


roll.gradient(lambda op, grad: [raw.Roll(grad, -op.inputs[1], op.inputs[2]), None, None])
