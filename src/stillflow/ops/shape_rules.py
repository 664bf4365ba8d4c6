"""Shape rules, and pieces of them, that several families share. A mismatch is a ValueError."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from typing import Any

from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape, format_shape, merge
from stillflow.ops.known_values import known_shape


def same_shape(op: Operation) -> Shape:
    """That of the first input."""
    return op.inputs[0].extents


def passed_through(op: Operation) -> list[Shape]:
    """Every output is the first input, so a handle keeps what is known of its contents."""
    source = op.inputs[0]
    if source.handle_data is not None:
        for output in op.outputs:
            output.handle_data = source.handle_data
    return [source.extents] * len(op.outputs)


def shape_of_input(index: int) -> Callable[[Operation], Shape]:
    return lambda op: op.inputs[index].extents


def shape_given_by_input(index: int) -> Callable[[Operation], Shape]:
    return lambda op: known_shape(op.inputs[index])


def scalars(op: Operation) -> list[Shape]:
    return [()] * len(op.outputs)


def merged_inputs(op: Operation) -> Shape:
    return reduce(merge, (tensor.extents for tensor in op.inputs))


def broadcast(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    if not b or (len(a) == len(b) and all(map(operator.is_, a, b))):
        return a
    extents = []
    for x, y in zip_longest(a[::-1], b[::-1], fillvalue=1):
        # In this order, a symbolic extent is compared with as little as can be.
        if x is y or (type(y) is int and y == 1):
            extents.append(x)
        elif type(x) is int and x == 1:
            extents.append(y)
        elif x is None or y is None:
            extents.append(y if x is None else x)
        elif x == y or 1 in (x, y):
            extents.append(y if x == 1 else x)
        else:
            raise ValueError(f"Dimensions must be equal, but are {x} and {y}")
    return tuple(extents[::-1])


def broadcast_inputs(op: Operation) -> Shape:
    return reduce(broadcast, (tensor.extents for tensor in op.inputs))


def with_rank(shape: Shape, rank: int) -> tuple[Any, ...]:
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise ValueError(f"Shape must be rank {rank} but is rank {len(shape)}, {format_shape(shape)},")
    return shape


def merge_extents(a: int | None, b: int | None) -> int | None:
    if a is not None and b is not None and a != b:
        raise ValueError(f"Dimensions must be equal, but are {a} and {b}")
    return b if a is None else a


def normal_axis(axis: Any, rank: int) -> int:
    """An axis counted from the front. Kernels use it too: their ValueErrors become InvalidArgumentError."""
    if getattr(axis, "ndim", 0):
        if axis.size != 1:
            raise ValueError(f"An axis is one number, not {axis.tolist()}")
        axis = axis.item()
    axis = int(axis)
    if not -rank <= axis < rank:
        raise ValueError(f"Axis {axis} is not in the range [{-rank}, {rank})")
    return axis % rank
