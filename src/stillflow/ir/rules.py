"""The IR's primitives. A rule takes a node's operands and then its attributes, and gives its dtype and shape.

It raises ValueError if they do not fit. Most are those of `arrays.primitives`, with the same arguments.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.arrays.numpy_arrays import SAME_AS_NUMPY
from stillflow.arrays.primitives import Window
from stillflow.arrays.spans import Span
from stillflow.ir.dims import Dim, Size, example, same
from stillflow.ir.nodes import Node

Shape: TypeAlias = tuple[Size, ...]
Type: TypeAlias = tuple[np.dtype[Any], Shape]

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)
TESTS = frozenset("isnan isinf isfinite equal not_equal less less_equal greater greater_equal".split())  # noqa: SIM905
ELEMENTWISE = frozenset({*SAME_AS_NUMPY, "sigmoid", "erf", "erfc", "lgamma", "digamma"} - {"where", "concatenate"})
REDUCTIONS = ("sum", "prod", "max", "min")


def broadcast(*shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape is not result and shape:
            longer, shorter = (result, shape) if len(result) >= len(shape) else (shape, result)
            lead = len(longer) - len(shorter)
            result = (*longer[:lead], *map(_broadcast_extent, longer[lead:], shorter))
    return result


def _broadcast_extent(a: Size, b: Size) -> Size:
    if a is b or (type(b) is int and b == 1):
        return a
    if type(a) is int and a == 1:
        return b
    if example(a) == example(b) and same(a, b):
        return b if type(a) is Dim else a
    if same(a, 1) or same(b, 1):
        return b if example(a) == 1 else a
    raise ValueError(f"the extents {a} and {b} do not broadcast")


def _expect(given: Sequence[Size], expected: Sequence[Size]) -> None:
    if len(given) != len(expected) or not all(map(same, given, expected)):
        raise ValueError(f"the shape {given} should be {expected}")


def _shared_type(*nodes: Node) -> np.dtype[Any]:
    if any(each.dtype != nodes[0].dtype for each in nodes):
        raise TypeError(f"the operands have the types {[each.dtype.name for each in nodes]}")
    return nodes[0].dtype


def _elementwise(name: str) -> Callable[..., Type]:
    def rule(*operands: Node) -> Type:
        dtype = _shared_type(*operands)
        dtype = BOOL if name in TESTS else np.finfo(dtype).dtype if name == "abs" and dtype.kind == "c" else dtype
        return dtype, broadcast(*[each.shape for each in operands])

    return rule


def _where(condition: Node, x: Node, y: Node) -> Type:
    return _shared_type(x, y), broadcast(x.shape, y.shape, condition.shape)


def _reduction(x: Node, axes: tuple[int, ...], keepdims: bool) -> Type:
    return x.dtype, tuple(1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdims or axis not in axes)


def _position(x: Node, axis: int) -> Type:
    return INT64, x.shape[:axis] + x.shape[axis + 1 :]


def _reshape(x: Node, shape: Shape) -> Type:
    _expect([x.size], [math.prod(shape)])
    return x.dtype, shape


def _transpose(x: Node, axes: tuple[int, ...]) -> Type:
    if sorted(axes) != list(range(len(x.shape))):
        raise ValueError(f"{axes} is not a permutation of the axes")
    return x.dtype, tuple(x.shape[axis] for axis in axes)


def _broadcast_to(x: Node, shape: Shape) -> Type:
    _expect(broadcast(shape, x.shape), shape)
    return x.dtype, shape


def _counts(spans: tuple[Span, ...], shape: Shape) -> Shape:
    for (start, count, step), extent in zip(spans, map(example, shape), strict=True):
        if example(count) and not all(0 <= example(each) < extent for each in (start, start + (count - 1) * step)):
            raise ValueError(f"{count} elements from {start} do not lie within {extent}")
    return tuple(each.count for each in spans)


def _embed(x: Node, shape: Shape, spans: tuple[Span, ...], fill: Any) -> Type:
    _expect(x.shape, _counts(spans, shape))
    return x.dtype, shape


def _concatenate(*arguments: Any) -> Type:
    *pieces, axis = arguments
    before, after = pieces[0].shape[:axis], pieces[0].shape[axis + 1 :]
    for each in pieces:
        _expect(each.shape[:axis] + each.shape[axis + 1 :], before + after)
    return _shared_type(*pieces), (*before, sum(each.shape[axis] for each in pieces), *after)


def _scatter(x: Node, indices: Node, updates: Node, combine: str) -> Type:
    _expect(updates.shape, indices.shape + x.shape[1:])
    return _shared_type(x, updates), x.shape


def _matmul(a: Node, b: Node) -> Type:
    _expect(a.shape[-1:], b.shape[-2:-1])
    return _shared_type(a, b), (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def _slid(x: Node, *others: Any) -> Type:
    """`others` are the filters, if there are any, and the window. The last axis of the last array is the result's."""
    *filters, window = others
    return _shared_type(x, *filters), (x.shape[0], *window.output_extents(x.shape[1:-1]), (x, *filters)[-1].shape[-1])


def _conv_filter_grad(x: Node, grad: Node, window: Window) -> Type:
    return _shared_type(x, grad), (*window.size, x.shape[-1], grad.shape[-1])


def _like_first(x: Node, *others: Any) -> Type:
    return x.dtype, x.shape


RULES: dict[str, Callable[..., Type]] = {
    **{name: _elementwise(name) for name in ELEMENTWISE},
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("argmax", "argmin"), _position),
    **dict.fromkeys(("cumsum", "cumprod", "max_pool_grad"), _like_first),
    **dict.fromkeys(("conv", "depthwise", "max_pool"), _slid),
    **dict.fromkeys(("conv_input_grad", "depthwise_input_grad"), lambda grad, _, window, shape: (grad.dtype, shape)),
    "conv_filter_grad": _conv_filter_grad,
    "depthwise_filter_grad": lambda x, grad, window: (x.dtype, (*window.size, x.shape[-1])),
    "where": _where,
    "cast": lambda x, dtype: (dtype, x.shape),
    "argsort": lambda x, count: (INT64, (*x.shape[:-1], count)),
    "first_occurrences": lambda indices: (INT64, indices.shape),
    "reshape": _reshape,
    "transpose": _transpose,
    "broadcast_to": _broadcast_to,
    "concatenate": _concatenate,
    "matmul": _matmul,
    "sample": lambda stream, distribution, shape, dtype: (dtype, shape),
    # These two take indices that a "check" has found in range.
    "take": lambda x, indices, axis: (x.dtype, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])),
    "scatter": _scatter,
    # A span for each axis takes the place of a key. Those of "embed" rise.
    "slice": lambda x, spans: (x.dtype, _counts(spans, x.shape)),
    "embed": _embed,
    # 0, 1, 2 and so on.
    "iota": lambda count: (INT64, (count,)),
    # The run has no effect unless all of its operand is true.
    "check": lambda holds: (BOOL, ()),
    # The dense array at an address, and a write to one. Unlike a variable's update, that may precede a failed check.
    "load": lambda address, shape, dtype: (dtype, shape),
    "put": lambda address, value: (BOOL, ()),
    # An input with the other operand written in place from `start` along `axis`, where nothing else reads it.
    "append": lambda room, rows, axis, start: (_shared_type(room, rows), room.shape),
}
