"""What each component of a dataset's elements is, and how it travels as one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from stillflow.api.data import nesting
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, convert_to_tensor_or_sparse_tensor, is_sparse
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class _ArraySpec:
    value_type: type

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self.shape, self.dtype = as_shape(shape), dtypes.as_dtype(dtype).base_dtype

    def __eq__(self, other: Any) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other, same_kind = spec_or_value, isinstance(spec_or_value, type(self) | self.value_type)
        return same_kind and other.dtype.base_dtype is self.dtype and self.shape.is_compatible_with(other.shape)

    def with_shape(self, shape: Any) -> Self:
        return type(self)(shape, self.dtype)

    def batched(self, size: Any) -> Self:
        return self.with_shape(TensorShape([size]).concatenate(self.shape))

    def unbatched(self) -> Self:
        if self.shape.rank == 0:
            raise ValueError("A scalar cannot be sliced or unbatched; a list is one tensor, a tuple several.")
        return self.with_shape(self.shape[1:])


class TensorSpec(_ArraySpec):
    value_type = Tensor

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self.name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"

    def carrier(self) -> tuple[Any, TensorShape]:
        return self.dtype, self.shape

    def pack(self, value: Tensor, batched: bool = False) -> Tensor:
        return value

    def unpack(self, tensor: Tensor) -> Tensor:
        return tensor


class SparseTensorSpec(_ArraySpec):
    value_type = SparseTensor

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self.shape!r}, {self.dtype!r})"

    def carrier(self) -> tuple[Any, TensorShape]:
        return dtypes.variant, TensorShape(None)

    def pack(self, value: SparseTensor, batched: bool = False) -> Tensor:
        serialize = raw.SerializeManySparse if batched else raw.SerializeSparse
        return serialize(value.indices, value.values, value.dense_shape, out_type=dtypes.variant)

    def unpack(self, tensor: Tensor) -> SparseTensor:
        indices, values, dense_shape = raw.DeserializeSparse(tensor, dtype=self.dtype)
        indices.set_shape([None, self.shape.rank])
        dense_shape.set_shape([self.shape.rank])
        return SparseTensor(indices, values, dense_shape)


class DatasetSpec:
    """A component that is itself a dataset, such as a window. It stands for its own type, shape and class."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self.element_spec, self._dataset_shape = element_spec, as_shape(dataset_shape)
        self.dtype = self.shape = self.value_type = self

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec!r}, {self._dataset_shape!r})"

    __eq__, __hash__ = _ArraySpec.__eq__, _ArraySpec.__hash__

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        return isinstance(spec_or_value, DatasetSpec) and compatible(self.element_spec, spec_or_value.element_spec)

    def batched(self, size: Any = None) -> DatasetSpec:
        raise NotImplementedError("Datasets of datasets cannot be batched or sliced; use flat_map on the windows.")

    unbatched = batched

    def carrier(self) -> tuple[Any, TensorShape]:
        return dtypes.variant, self._dataset_shape

    def pack(self, value: Any, batched: bool = False) -> Tensor:
        return value._variant_tensor

    def unpack(self, tensor: Tensor) -> Any:
        from stillflow.api.data.dataset import from_variant

        return from_variant(tensor, self.element_spec)


def _component(value: Any, name: str) -> Any:
    if hasattr(value, "as_ragged_tensor"):
        return value.as_ragged_tensor()
    is_whole = hasattr(value, "_variant_tensor") or hasattr(value, "row_splits")
    return value if is_whole else convert_to_tensor_or_sparse_tensor(value, name=name)


def normalized(element: Any) -> tuple[Any, Any]:
    """The element with tensors, sparse tensors and datasets for leaves, and its spec."""
    values = [_component(each, f"component_{i}") for i, each in enumerate(nesting.flatten(element))]
    specs = [
        DatasetSpec(each.element_spec)
        if hasattr(each, "_variant_tensor")
        else each._type_spec
        if hasattr(each, "row_splits")
        else (SparseTensorSpec if is_sparse(each) else TensorSpec)(each.shape, each.dtype)
        for each in values
    ]
    return nesting.pack_sequence_as(element, values), nesting.pack_sequence_as(element, specs)


def packed(spec: Any, element: Any, batched: bool = False) -> list[Tensor]:
    return [each.pack(value, batched) for each, value in zip(nesting.flatten(spec), nesting.flatten(element))]


def unpacked(spec: Any, tensors: Sequence[Tensor]) -> Any:
    return nesting.pack_sequence_as(spec, [each.unpack(tensor) for each, tensor in zip(nesting.flatten(spec), tensors)])


def carriers(spec: Any) -> list[tuple[Any, TensorShape]]:
    return [each.carrier() for each in nesting.flatten(spec)]


def flat_structure(spec: Any) -> dict[str, Any]:
    """The attrs that describe elements to an op."""
    pairs = carriers(spec)
    return {"output_types": [dtype for dtype, _ in pairs], "output_shapes": [shape for _, shape in pairs]}


def compatible(a: Any, b: Any) -> bool:
    nesting.assert_same_structure(a, b)
    return all(x.is_compatible_with(y) for x, y in zip(nesting.flatten(a), nesting.flatten(b)))


def relaxed(a: Any, b: Any) -> Any:
    """The spec that covers two which differ at most in their shapes."""

    def relax(x: Any, y: Any) -> Any:
        if type(x) is not type(y) or x.dtype != y.dtype:
            raise ValueError
        return x if x == y else x.with_shape(x.shape.most_specific_compatible_shape(y.shape))

    try:
        return nesting.map_structure(relax, a, b)
    except ValueError:
        raise TypeError(f"The elements must have the same structure and types, but are {a} and {b}.") from None


def from_legacy(output_types: Any, output_shapes: Any = None, output_classes: Any = None) -> Any:
    def spec(dtype: Any, shape: Any, kind: Any) -> Any:
        if isinstance(dtype, DatasetSpec):
            return dtype
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)

    nothing = nesting.map_structure(lambda _: None, output_types)
    given = (nothing if each is None else each for each in (output_shapes, output_classes))
    return nesting.map_structure_up_to(output_types, spec, output_types, *given)


def get_structure(dataset_or_iterator: Any) -> Any:
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"Expected a dataset or an iterator, not {type(dataset_or_iterator).__name__}.")
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Any) -> Any:
    return nesting.map_structure(lambda spec: spec.dtype, get_structure(dataset_or_iterator))


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    return nesting.map_structure(lambda spec: spec.shape, get_structure(dataset_or_iterator))


def get_output_classes(dataset_or_iterator: Any) -> Any:
    return nesting.map_structure(lambda spec: spec.value_type, get_structure(dataset_or_iterator))


class Structured:
    """A dataset or an iterator."""

    element_spec: Any
    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)
