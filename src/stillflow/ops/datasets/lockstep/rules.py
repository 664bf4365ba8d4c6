"""How an op is applied to all rows at once. A rule that does not hold gives None, or raises `Irregular`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillflow.arrays import philox
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.ops.context import Context
from stillflow.ops.datasets.batching_rules import BROADCASTING, ELEMENTWISE
from stillflow.ops.datasets.lockstep.values import Irregular, Ragged, Same, Stack, Value, spans
from stillflow.ops.random_streams import BLOCKS_PER_OUTPUT, reserve
from stillflow.ops.sampling import extents_of


class Call(NamedTuple):
    ctx: Context
    kernel: Callable[..., Any]
    inputs: list[Value]

    @property
    def attrs(self) -> dict[str, Any]:
        return self.ctx.op.attrs

    @property
    def output_type(self) -> Any:
        return self.ctx.op.outputs[0].dtype.numpy

    def again(self, *first: Any) -> Any:
        """The kernel's result for these first inputs. The others must not depend on the element."""
        return self.kernel(*first, *(each.same for each in self.inputs[len(first) :]))


Rule = Callable[[Call], Sequence[Value] | None]
RULES: dict[str, Rule] = {}


def rule(op_types: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


def _flat(value: Value) -> tuple[np.ndarray, Callable[[np.ndarray], Value]]:
    """One array with the entries of all rows, and the way back for a result that keeps its first axis."""
    return (value.values, value.like) if isinstance(value, Ragged) else (value.stack(), Stack)


@rule(ELEMENTWISE)
def _elementwise(call: Call) -> Any:
    array, shaped = _flat(call.inputs[0])
    results = call.again(array)
    return list(map(shaped, [results] if len(call.ctx.op.outputs) == 1 else results))


@rule("LookupTableFindV2")
def _lookup(call: Call) -> Any:
    table, keys, default = call.inputs
    array, shaped = _flat(keys)
    found = call.again(table.same, array)
    return [shaped(found)] if found.shape == array.shape and not np.ndim(default.same) else None


def _row_rank(value: Value) -> int:
    return np.ndim(value.same) if type(value) is Same else _flat(value)[0].ndim - (type(value) is Stack)


@rule(BROADCASTING)
def _broadcasting(call: Call) -> Any:
    rank = max(map(_row_rank, call.inputs))
    model = next((each for each in call.inputs if isinstance(each, Ragged)), None)

    def operand(value: Value) -> Any:
        added = (1,) * (rank - _row_rank(value))
        if isinstance(value, Ragged):
            if added or not (model and np.array_equal(value.lengths, model.lengths)):
                raise Irregular
            return value.values
        shape = added + (np.shape(value.same) if type(value) is Same else value.stack().shape[1:])
        if model and shape[0] != 1:
            raise Irregular
        if type(value) is Same:
            return value.same
        stack = value.stack().reshape(value.count, *shape)
        return np.repeat(stack[:, 0], model.lengths, 0) if model else stack

    if not call.attrs.get("incompatible_shape_error", True):
        return None
    return [(model.like if model else Stack)(call.kernel(*map(operand, call.inputs)))]


@rule("Select")
def _select(call: Call) -> Any:
    condition, first, second = call.inputs
    if isinstance(first, Ragged):
        parts = [each.ragged() for each in call.inputs]
        agree = all(np.array_equal(each.lengths, first.lengths) for each in parts)
        return [first.like(call.kernel(*(each.values for each in parts)))] if agree else None
    return [Stack(call.kernel(condition.stack(), first.stack(), second.stack()))]


@rule("Assert")
def _assert(call: Call) -> Any:
    condition = call.inputs[0].stack()
    return [] if condition.ndim == 1 and condition.all() else None


@rule("Shape")
def _shape(call: Call) -> Any:
    rows = call.inputs[0].ragged()
    shapes = np.empty((rows.count, rows.values.ndim), call.output_type)
    shapes[:, 0], shapes[:, 1:] = rows.lengths, rows.values.shape[1:]
    return [Stack(shapes)]


@rule("Size")
def _size(call: Call) -> Any:
    rows = call.inputs[0].ragged()
    return [Stack((rows.lengths * math.prod(rows.values.shape[1:])).astype(call.output_type))]


@rule("Rank")
def _rank(call: Call) -> Any:
    return [Same(call.again(call.inputs[0].ragged().values), call.inputs[0].count)]


def _first_and_rest(vectors: Value) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first entry, and the other entries, which all rows must share."""
    stack = vectors.stack()
    if stack.ndim < 2 or not stack.shape[1] or (stack[:, 1:] != stack[:1, 1:]).any():
        raise Irregular
    return stack[:, 0], stack[0, 1:]


@rule("Reshape")
def _reshape(call: Call) -> Any:
    rows, (wanted, rest) = call.inputs[0].ragged(), _first_and_rest(call.inputs[1])
    if (rest < 1).any():
        return None
    lengths, left = np.divmod(rows.lengths * math.prod(rows.values.shape[1:]), rest.prod())
    if left.any() or ((wanted != lengths) & (wanted != -1)).any():
        return None
    return [Ragged(rows.values.reshape(-1, *rest), lengths)]


def _spares_first(axes: Any, rank: int) -> bool:
    return all(axis not in (0, -rank) for axis in np.ravel(axes))


@rule("ExpandDims Sum Mean Prod Max Min All Any ArgMax ArgMin")
def _along_later_axes(call: Call) -> Any:
    rows = call.inputs[0].ragged()
    rank = rows.values.ndim + (call.ctx.op.type == "ExpandDims")
    return [rows.like(call.again(rows.values))] if _spares_first(call.inputs[1].same, rank) else None


@rule("Squeeze")
def _squeeze(call: Call) -> Any:
    rows, axes = call.inputs[0].ragged(), call.attrs["squeeze_dims"]
    return [rows.like(call.again(rows.values))] if axes and _spares_first(axes, rows.values.ndim) else None


@rule("OneHot")
def _one_hot(call: Call) -> Any:
    rows = call.inputs[0].ragged()
    return [rows.like(call.again(rows.values))] if call.attrs["axis"] else None


@rule("ReverseV2")
def _reverse(call: Call) -> Any:
    rows = call.inputs[0].ragged()
    if _spares_first(call.inputs[1].same, rows.values.ndim):
        return [rows.like(call.again(rows.values))]
    # The kernel has turned the order of the rows round as well.
    return [rows.like(call.again(rows.values)[spans(len(rows.values) - rows.starts - rows.lengths, rows.lengths)])]


@rule("GatherV2")
def _gather(call: Call) -> Any:
    params, indices, axis = call.inputs
    array, shaped = _flat(indices)
    return None if axis.same or call.attrs.get("batch_dims") else [shaped(call.again(params.same, array))]


def _concatenated(parts: list[Ragged]) -> Ragged:
    if len({each.values.shape[1:] for each in parts}) > 1:
        raise Irregular
    lengths, first = np.sum([each.lengths for each in parts], 0), parts[0].values
    whole = Ragged(np.empty((lengths.sum(), *first.shape[1:]), first.dtype), lengths)
    places = whole.starts
    for each in parts:
        whole.values[spans(places, each.lengths)] = each.values
        places = places + each.lengths
    return whole


@rule("ConcatV2")
def _concat(call: Call) -> Any:
    parts = [each.ragged() for each in call.inputs[:-1]]
    if not _spares_first(call.inputs[-1].same, parts[0].values.ndim):
        return [_concatenated(parts)]
    agree = all(np.array_equal(each.lengths, parts[0].lengths) for each in parts)
    return [parts[0].like(call.again(*(each.values for each in parts)))] if agree else None


@rule("Pad PadV2")
def _pad(call: Call) -> Any:
    rows, (own, rest) = call.inputs[0].ragged(), _first_and_rest(call.inputs[1])
    if (own < 0).any():
        return None
    # One more entry, at the start, shows what the padding is.
    values = call.again(rows.values, np.concatenate([np.array([[1, 0]], rest.dtype), rest]))
    before, after = (Ragged(np.repeat(values[:1], side.sum(), 0), side) for side in own.T)
    return [_concatenated([before, rows.like(values[1:]), after])]


@rule("Fill")
def _fill(call: Call) -> Any:
    (lengths, rest), fill = _first_and_rest(call.inputs[0]), call.inputs[1].stack()
    if fill.ndim != 1:
        return None
    values = np.repeat(fill, lengths * rest.prod()).reshape(lengths.sum(), *rest)
    return [Ragged(values, lengths)]


@rule("Range")
def _range(call: Call) -> Any:
    start, limit, step = call.inputs[0].stack(), call.inputs[1].stack(), call.inputs[2].same
    if start.dtype.kind != "i" or (start.ndim, limit.ndim) != (1, 1) or step != 1 or (limit < start).any():
        return None
    return [Ragged(spans(start, limit - start).astype(start.dtype), limit - start)]


@rule("Slice")
def _slice(call: Call) -> Any:
    whole, begins, sizes = call.inputs[0], call.inputs[1].stack(), call.inputs[2]
    if (begins < 0).any():
        return None
    if type(whole) is Stack and type(sizes) is Same and (sizes.same >= 0).all() and len(sizes.same):
        stack = whole.stack()
        windows = sliding_window_view(stack, tuple(sizes.same), tuple(range(1, stack.ndim)))
        return [Stack(windows[(np.arange(len(stack)), *begins.T)])] if begins.shape[1] == stack.ndim - 1 else None
    rows, (first, begin), (lengths, size) = whole.ragged(), _first_and_rest(call.inputs[1]), _first_and_rest(sizes)
    lengths = np.where(lengths == -1, rows.lengths - first, lengths)
    if (lengths < 0).any() or (first + lengths > rows.lengths).any():
        return None
    values = call.again(rows.values, np.insert(begin, 0, 0), np.insert(size, 0, -1))
    return [Ragged(values[spans(rows.starts + first, lengths)], lengths)]


@rule("StridedSlice")
def _strided_slice(call: Call) -> Any:
    rows, attrs = call.inputs[0].ragged(), call.attrs
    (first, begin), (past, end) = map(_first_and_rest, call.inputs[1:3])
    step, sizes = call.inputs[3].same[0], rows.lengths
    if attrs["new_axis_mask"] & 1 or step not in (1, -1):
        return None
    if attrs["ellipsis_mask"] & 1:
        named = len(begin) - attrs["new_axis_mask"].bit_count()
        return [rows.like(call.again(rows.values))] if named < rows.values.ndim else None
    first, past = (np.where(each < 0, each + sizes, each) for each in (first, past))
    if attrs["shrink_axis_mask"] & 1:
        fits = not len(begin) and step == 1 and ((first >= 0) & (first < sizes)).all()
        return [Stack(rows.values[rows.starts + first])] if fits and not attrs["begin_mask"] else None
    lowest, highest = (0 * sizes, sizes) if step == 1 else (0 * sizes - 1, sizes - 1)
    ends = (lowest, highest)[::step]
    first = ends[0] if attrs["begin_mask"] & 1 else np.clip(first, lowest, highest)
    past = ends[1] if attrs["end_mask"] & 1 else np.clip(past, lowest, highest)
    lengths = np.maximum((past - first) * step, 0)
    values = rows.values[spans(rows.starts + first, lengths, step)]
    if len(begin):
        strides = np.insert(call.inputs[3].same[1:], 0, 1)
        values = call.again(values, np.insert(begin, 0, 0), np.insert(end, 0, len(values)), strides)
    return [Ragged(values, lengths)]


@rule("SparseToDense")
def _sparse_to_dense(call: Call) -> Any:
    indices, values = call.inputs[0].ragged(), call.inputs[2].ragged()
    lengths, rest = _first_and_rest(call.inputs[1])
    if indices.values.ndim != 2 or not np.array_equal(indices.lengths, values.lengths) or (lengths < 0).any():
        return None
    places, firsts = indices.values.copy(), indices.values[:, 0]
    if ((firsts < 0) | (firsts >= np.repeat(lengths, indices.lengths))).any():
        return None
    places[:, 0] += np.repeat(np.cumsum(lengths) - lengths, indices.lengths)
    return [Ragged(call.again(places, np.insert(rest, 0, lengths.sum()), values.values), lengths)]


@rule("AdjustContrastv2 AdjustSaturation AdjustHue")
def _adjust_colours(call: Call) -> Any:
    images, amounts = (each.stack() for each in call.inputs)
    return [Stack(call.kernel(images, amounts.reshape(-1, 1, 1, 1)))] if (images.ndim, amounts.ndim) == (4, 1) else None


def _samples(call: Call, distribution: str, dtype: Any) -> np.ndarray:
    """What one call for each row would draw."""
    extents, count = extents_of(call.inputs[0].same), call.inputs[0].count
    blocks = math.prod(extents) * BLOCKS_PER_OUTPUT
    stream = reserve(NUMPY, call.ctx, count * blocks)
    return philox.samples_from(np.arange(count) * blocks, distribution, stream, extents, dtype)


@rule("RandomUniform RandomStandardNormal")
def _random_floats(call: Call) -> Any:
    return [Stack(_samples(call, "uniform" if call.ctx.op.type == "RandomUniform" else "normal", call.output_type))]


@rule("RandomUniformInt")
def _random_integers(call: Call) -> Any:
    low, high = (each.stack() for each in call.inputs[1:])
    if (low.ndim, high.ndim) != (1, 1) or (low >= high).any():
        return None
    unsigned = np.dtype(f"u{low.itemsize}")
    bits, start = _samples(call, "bits", unsigned), low.astype(unsigned)
    return [Stack((bits.T % (high.astype(unsigned) - start) + start).T.astype(low.dtype))]
