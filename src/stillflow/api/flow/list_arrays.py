"""A TensorArray that is a value: a write leaves the array that it was made from as it is."""

from __future__ import annotations

from typing import NoReturn

from stillflow.api.flow.tensor_array import TensorArray
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def shape_tensor(shape: TensorShape) -> Tensor:
    """An element shape as the ops of tensor lists take it."""
    extents = shape.extents
    return convert_to_tensor(-1 if extents is None else [-1 if n is None else n for n in extents], dtypes.int32)


class ListArray(TensorArray):
    """What a dataset gives. Its `flow` is a tensor list that holds the elements, and it has no handle."""

    def __init__(
        self, elements: Tensor, element_shape: TensorShape, dtype: DType, dynamic_size: bool, infer_shape: bool
    ) -> None:
        self.handle, self.flow, self.dtype, self.dynamic_size = None, elements, dtype, dynamic_size
        self._element_shape, self._infer_shape = [element_shape], infer_shape

    def _with_room_for(self, indices: TensorLike) -> Tensor:
        if not self.dynamic_size:
            return self.flow
        return raw.TensorListResize(self.flow, raw.Max(raw.ConcatV2([raw.Add(indices, 1), [self.size()]], 0), 0))

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        shape = shape_tensor(self.element_shape)
        return raw.TensorListGetItem(self.flow, index, shape, element_dtype=self.dtype, name=name)

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        element, place = self._element(value), convert_to_tensor(index, dtypes.int32)
        self._expect(element.shape)
        return self.with_flow(raw.TensorListSetItem(self._with_room_for(place[None]), place, element, name=name))

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        shape = shape_tensor(self.element_shape)
        return raw.TensorListGather(self.flow, indices, shape, element_dtype=self.dtype, name=name)

    def concat(self, name: str | None = None) -> Tensor:
        shape = shape_tensor(TensorShape([None]).concatenate(self.element_shape[1:]))
        no_lengths = convert_to_tensor([], dtypes.int64)
        return raw.TensorListConcatV2(self.flow, shape, no_lengths, element_dtype=self.dtype, name=name)[0]

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        rows = self._element(value)
        self._expect(rows.shape[1:])
        return self.with_flow(
            raw.TensorListScatterIntoExistingList(self._with_room_for(indices), rows, indices, name=name)
        )

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        sizes = raw.Cast(lengths, DstT=dtypes.int64)
        return self.with_flow(
            raw.TensorListSplit(self._element(value), shape_tensor(self.element_shape), sizes, name=name)
        )

    def size(self, name: str | None = None) -> Tensor:
        return raw.TensorListLength(self.flow, name=name)

    def close(self, name: str | None = None) -> Operation:
        return raw.NoOp(name=name)

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> NoReturn:
        raise NotImplementedError(
            "An array from a dataset has no array of gradients; differentiate what is read from it."
        )
