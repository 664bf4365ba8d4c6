"""The lists that loops of later exports collect their results in. Unlike a tensor array, a list is a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors, shapes
from stillflow.core.dtypes import DType
from stillflow.core.operation import Operation
from stillflow.core.registry import OpDefinition, op
from stillflow.core.shapes import Shape, TensorShape
from stillflow.ops import element_lists, filling
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import scalars

UNKNOWN = TensorShape(None)
MOST_ELEMENTS = 1 << 27


class TensorList:
    """An item is None until it is set."""

    # As a tensor, which may itself be an item of a list, it is a scalar.
    shape = ()

    def __init__(self, items: list[Any], shape: Shape, limit: int = -1) -> None:
        self.items, self.element_shape, self.limit = items, shape, limit

    def holding(self, items: list[Any]) -> TensorList:
        return TensorList(items, self.element_shape, self.limit)

    def zeros_like(self, xp: Arrays) -> TensorList:
        return self.holding([None if item is None else filling.zeros_like(xp, item) for item in self.items])

    def __add__(self, other: TensorList) -> TensorList:
        """Sums the gradients of a list, for AddN."""
        if len(self.items) != len(other.items):
            raise errors.invalid(f"Lists of {len(self.items)} and {len(other.items)} elements cannot be added.")
        return self.holding([b if a is None else a if b is None else a + b for a, b in zip(self.items, other.items)])

    def checked(self, item: Array) -> Array:
        shapes.merge(self.element_shape, item.shape)
        return item

    def position(self, index: Any) -> int:
        if not 0 <= index < len(self.items):
            raise errors.invalid(f"There is no element {index} in a list of {len(self.items)}.")
        return int(index)

    def take(self, xp: Arrays, indices: Iterable[Any], shape: Shape, dtype: DType) -> list[Array]:
        """The items, with zeros for those that were never set."""
        items = [self.items[self.position(index)] for index in indices]
        if all(item is not None for item in items):
            return items
        shape = shapes.merge(self.element_shape, shape)
        if not shapes.is_static(shape):
            shape = next((item.shape for item in self.items if item is not None), None)
        if shape is None:
            raise errors.invalid("An element of the list was never set, and its shape is not known.")
        return [element_lists.zeros(xp, shape, dtype) if item is None else item for item in items]


def _shape(vector: Array) -> Shape:
    return None if vector.ndim == 0 else tuple(n if n >= 0 else None for n in vector.tolist())


def _unset(count: Any) -> list[Any]:
    if not 0 <= count <= MOST_ELEMENTS:
        raise errors.invalid(f"A list cannot have {count} elements; the limit is {MOST_ELEMENTS}.")
    return [None] * int(count)


def _stacked_shape(op: Operation) -> Shape:
    element, count = known_shape(op.inputs[-1]), op.attrs.get("num_elements", -1)
    return None if element is None else (count if count >= 0 else None, *element)


def _list_op(type: str, signature: str, shape: Any = scalars) -> Callable[[Callable[..., Any]], OpDefinition]:
    # Marked stateful only so that shape rules do not try to fold a list into an array.
    return op(type, signature, shape=shape, stateful=True)


@_list_op("EmptyTensorList", "element_shape!: shape_type, max_num_elements!: int32 -> handle: variant")
def empty(xp: Arrays, element_shape: Array, max_num_elements: Array, *, element_dtype: DType) -> TensorList:
    return TensorList([], _shape(element_shape), int(max_num_elements))


@_list_op("TensorListReserve", "element_shape!: shape_type, num_elements!: int32 -> handle: variant")
def reserve(xp: Arrays, element_shape: Array, num_elements: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(_unset(num_elements), _shape(element_shape))


@_list_op("TensorListFromTensor", "tensor: element_dtype, element_shape!: shape_type -> output_handle: variant")
def from_tensor(xp: Arrays, tensor: Array, element_shape: Array) -> TensorList:
    return TensorList(element_lists.rows(tensor), shapes.merge(_shape(element_shape), tensor.shape[1:]))


@_list_op(
    "TensorListSplit", "tensor: element_dtype, element_shape!: shape_type, lengths!: int64 -> output_handle: variant"
)
def split(xp: Arrays, tensor: Array, element_shape: Array, lengths: Array) -> TensorList:
    return TensorList(element_lists.pieces(tensor, lengths), _shape(element_shape))


@_list_op(
    "TensorListScatterIntoExistingList",
    "input_handle: variant, tensor: element_dtype, indices!: int32 -> output_handle: variant",
)
def scatter_into(xp: Arrays, input_handle: TensorList, tensor: Array, indices: Array) -> TensorList:
    added = max(int(indices.max(initial=-1)) + 1 - len(input_handle.items), 0)
    result = input_handle.holding(input_handle.items + _unset(added))
    for index, row in zip(indices.tolist(), element_lists.rows(tensor, len(indices))):
        result.items[result.position(index)] = result.checked(row)
    return result


@_list_op(
    "TensorListScatterV2",
    "tensor: element_dtype, indices!: int32, element_shape!: shape_type, num_elements!: int32"
    " -> output_handle: variant",
)
def scatter(xp: Arrays, tensor: Array, indices: Array, element_shape: Array, num_elements: Array = -1) -> TensorList:
    return scatter_into(xp, TensorList(_unset(max(num_elements, 0)), _shape(element_shape)), tensor, indices)


_list_op(
    "TensorListScatter", "tensor: element_dtype, indices!: int32, element_shape!: shape_type -> output_handle: variant"
)(scatter.kernel)


@_list_op("TensorListSetItem", "input_handle: variant, index!: int32, item: element_dtype -> output_handle: variant")
def set_item(xp: Arrays, input_handle: TensorList, index: Array, item: Array) -> TensorList:
    items = input_handle.items.copy()
    items[input_handle.position(index)] = input_handle.checked(item)
    return input_handle.holding(items)


@_list_op("TensorListPushBack", "input_handle: variant, tensor: element_dtype -> output_handle: variant")
def push_back(xp: Arrays, input_handle: TensorList, tensor: Array) -> TensorList:
    if len(input_handle.items) == input_handle.limit:
        raise errors.invalid(f"The list is full: its max_num_elements is {input_handle.limit}.")
    return input_handle.holding([*input_handle.items, input_handle.checked(tensor)])


@_list_op("TensorListResize", "input_handle: variant, size!: int32 -> output_handle: variant")
def resize(xp: Arrays, input_handle: TensorList, size: Array) -> TensorList:
    return input_handle.holding((input_handle.items + _unset(size))[: int(size)])


@_list_op(
    "TensorListGetItem",
    "input_handle: variant, index!: int32, element_shape!: int32 -> item: element_dtype",
    lambda op: known_shape(op.inputs[2]),
)
def get_item(
    xp: Arrays, input_handle: TensorList, index: Array, element_shape: Array, *, element_dtype: DType
) -> Array:
    return input_handle.take(xp, [index], _shape(element_shape), element_dtype)[0]


@_list_op(
    "TensorListPopBack",
    "input_handle: variant, element_shape!: int32 -> output_handle: variant, tensor: element_dtype",
    lambda op: [(), known_shape(op.inputs[1])],
)
def pop_back(
    xp: Arrays, input_handle: TensorList, element_shape: Array, *, element_dtype: DType
) -> tuple[TensorList, Array]:
    last = get_item(xp, input_handle, len(input_handle.items) - 1, element_shape, element_dtype=element_dtype)
    return input_handle.holding(input_handle.items[:-1]), last


@_list_op(
    "TensorListGather",
    "input_handle: variant, indices!: int32, element_shape!: int32 -> values: element_dtype",
    _stacked_shape,
)
def gather(
    xp: Arrays, input_handle: TensorList, indices: Array, element_shape: Array, *, element_dtype: DType
) -> Array:
    shape = shapes.merge(input_handle.element_shape, _shape(element_shape))
    return element_lists.stacked(xp, input_handle.take(xp, indices, shape, element_dtype), shape, element_dtype)


@_list_op("TensorListStack", "input_handle: variant, element_shape!: int32 -> tensor: element_dtype", _stacked_shape)
def stack(
    xp: Arrays, input_handle: TensorList, element_shape: Array, *, element_dtype: DType, num_elements: int = -1
) -> Array:
    count = len(input_handle.items)
    if num_elements not in (-1, count):
        raise errors.invalid(f"The list has {count} elements, not {num_elements}.")
    return gather(xp, input_handle, range(count), element_shape, element_dtype=element_dtype)


def _concatenated(xp: Arrays, held: TensorList, shape: Shape, dtype: DType) -> tuple[Array, Array]:
    shape = shapes.merge(held.element_shape, shape)
    items = held.take(xp, range(len(held.items)), shape, dtype)
    return element_lists.concatenated(xp, items, shape and shape[1:], dtype)


_CONCATENATES = " -> tensor: element_dtype, lengths: int64"


@_list_op("TensorListConcat", "input_handle: variant" + _CONCATENATES, lambda op: [None, (None,)])
def concat(
    xp: Arrays, input_handle: TensorList, *, element_dtype: DType, element_shape: TensorShape = UNKNOWN
) -> tuple[Array, Array]:
    return _concatenated(xp, input_handle, element_shape.extents, element_dtype)


@_list_op(
    "TensorListConcatV2",
    "input_handle: variant, element_shape!: shape_type, leading_dims!: int64" + _CONCATENATES,
    lambda op: [None, (None,)],
)
def concat_with_lengths(
    xp: Arrays, input_handle: TensorList, element_shape: Array, leading_dims: Array, *, element_dtype: DType
) -> tuple[Array, Array]:
    shape, items = shapes.merge(input_handle.element_shape, _shape(element_shape)), input_handle.items.copy()
    for index, length in enumerate(leading_dims.tolist()[: len(items)] if shape else ()):
        items[index] = input_handle.take(xp, [index], (length, *(shape or ())[1:]), element_dtype)[0]
    return _concatenated(xp, input_handle.holding(items), shape, element_dtype)


@_list_op("TensorListLength", "input_handle: variant -> length: int32")
def length(xp: Arrays, input_handle: TensorList) -> Array:
    return np.int32(len(input_handle.items))


@_list_op("TensorListElementShape", "input_handle: variant -> element_shape: shape_type", None)
def shape_of_elements(xp: Arrays, input_handle: TensorList, *, shape_type: DType) -> Array:
    shape = input_handle.element_shape
    return np.array(-1 if shape is None else [-1 if n is None else n for n in shape], shape_type.numpy)
