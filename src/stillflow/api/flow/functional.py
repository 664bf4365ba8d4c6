"""Loops over the rows of tensors: map, scan and the folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import shaping
from stillflow.api.flow.loops import while_loop
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.core import nest, scopes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import Nest
from stillflow.core.shapes import Dimension, TensorShape
from stillflow.core.tensor import Tensor


def _tensors(fn: Any, elems: Any) -> list[Tensor]:
    if not callable(fn):
        raise TypeError("fn must be callable.")
    if isinstance(elems, SparseTensor):
        raise TypeError("elems cannot be a SparseTensor; map over its .values, and build a new one from the result.")
    tensors = [convert_to_tensor(each, name="elem") for each in nest.flatten(elems)]
    if any(tensor.extents == () for tensor in tensors):
        raise ValueError("elems must have at least one dimension. A Python list counts as several elems, not as rows.")
    return tensors


def _row_count(tensor: Tensor) -> Any:
    return (tensor.extents and tensor.extents[0]) or shaping.shape(tensor)[0]


def _rows_at(index: Any, elems: Any, arrays: list[TensorArray]) -> Any:
    return nest.pack_sequence_as(elems, [array.read(index) for array in arrays])


def _stacked(structure: Any, arrays: list[TensorArray], inputs: list[Tensor]) -> Any:
    results, count = [array.stack() for array in arrays], Dimension(inputs[0].shape[0])
    for tensor in inputs[1:]:
        count.merge_with(tensor.shape[0])
    for result in results:
        result.set_shape(TensorShape([count]).concatenate(result.shape[1:]))
    return nest.pack_sequence_as(structure, results)


def _written(index: Any, arrays: list[TensorArray], values: Any) -> list[TensorArray]:
    return [array.write(index, value) for array, value in zip(arrays, nest.flatten(values))]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Nest,
    dtype: Nest = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Nest:
    """Applies `fn` to each row of `elems` in a loop, and stacks the results.

    `elems` may be a structure of tensors with equally many rows. Give `dtype` if the results differ from it in type or
    structure.
    """
    with scopes.name_scope(name, "map", nest.flatten(elems)):
        tensors = _tensors(fn, elems)
        dtype = dtype or nest.pack_sequence_as(elems, [tensor.dtype for tensor in tensors])
        count = _row_count(tensors[0])
        inputs = [TensorArray(tensor.dtype, count) for tensor in tensors]
        inputs = [array.unstack(tensor) for array, tensor in zip(inputs, tensors)]
        start = constant(0)
        outputs = [TensorArray(each, count, infer_shape=infer_shape) for each in nest.flatten(dtype)]

        def body(index: Tensor, outputs: list[TensorArray]) -> Any:
            values = fn(_rows_at(index, elems, inputs))
            nest.assert_same_structure(dtype, values)
            outputs = _written(index, outputs, values)
            return index + 1, outputs

        options = (parallel_iterations or 10, back_prop, swap_memory)
        _, outputs = while_loop(lambda index, _: index < count, body, (start, outputs), None, *options, None, count)
        return _stacked(dtype, outputs, tensors)


def _fold(fn: Any, elems: Any, initializer: Any, from_the_right: bool, options: tuple[int, bool, bool]) -> Any:
    count = _row_count(_tensors(fn, elems)[0])
    inputs = [TensorArray(each.dtype, count).unstack(each) for each in nest.flatten(elems)]
    state = initializer
    if from_the_right:
        start = count - 1 if initializer is None else count
        state = _rows_at(start, elems, inputs) if initializer is None else state
    else:
        state = _rows_at(0, elems, inputs) if initializer is None else state
        start = constant(int(initializer is None))

    def body(index: Tensor, state: Any) -> list[Any]:
        index = index - 1 if from_the_right else index
        state = fn(state, _rows_at(index, elems, inputs))
        return [index if from_the_right else index + 1, state]

    def goes_on(index: Tensor, _: Any) -> Tensor:
        return index > 0 if from_the_right else index < count

    return while_loop(goes_on, body, [start, state], None, *options, maximum_iterations=count)[1]


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Nest:
    """The last value of `total = fn(total, row)`, going through `elems` from the first row.

    Without an `initializer`, that row is the start.
    """
    with scopes.name_scope(name, "foldl", nest.flatten(elems)):
        return _fold(fn, elems, initializer, False, (parallel_iterations, back_prop, swap_memory))


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Nest:
    """The last value of `total = fn(total, row)`, going through `elems` from the last row.

    Without an `initializer`, that row is the start.
    """
    with scopes.name_scope(name, "foldr", nest.flatten(elems)):
        return _fold(fn, elems, initializer, True, (parallel_iterations, back_prop, swap_memory))


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Nest:
    """Every value of `total = fn(total, row)` over the rows of `elems`, stacked.

    Without an `initializer`, the first row is the first value.
    """
    structure, skipped = elems if initializer is None else initializer, int(initializer is None)
    with scopes.name_scope(name, "scan", nest.flatten(elems)):
        tensors = _tensors(fn, elems)
        count = _row_count(tensors[0])
        inputs = [TensorArray(tensor.dtype, count, element_shape=tensor.shape[1:]) for tensor in tensors]
        inputs = [array.unstack(tensor) for array, tensor in zip(inputs, tensors)]
        if skipped:
            state = [array.read(count - 1 if reverse else 0) for array in inputs]
        else:
            state = [convert_to_tensor(each) for each in nest.flatten(initializer)]
        outputs = [
            TensorArray(each.dtype, count, infer_shape=infer_shape, element_shape=each.shape if infer_shape else None)
            for each in state
        ]
        if skipped:
            outputs = [array.write(count - 1 if reverse else 0, each) for array, each in zip(outputs, state)]

        def body(index: Tensor, state: list[Tensor], outputs: list[TensorArray]) -> Any:
            values = fn(nest.pack_sequence_as(structure, state), _rows_at(index, elems, inputs))
            nest.assert_same_structure(structure, values)
            outputs = _written(index, outputs, values)
            return index - 1 if reverse else index + 1, nest.flatten(values), outputs

        def goes_on(index: Tensor, *_: Any) -> Tensor:
            return index >= 0 if reverse else index < count

        first = (count - 1 - skipped if reverse else skipped, state, outputs)
        outputs = while_loop(goes_on, body, first, None, parallel_iterations, back_prop, swap_memory, None, count)[2]
        return _stacked(structure, outputs, tensors)
