"""What each component of a dataset's elements is, and how it travels as one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, Self

import numpy as np

from stillflow.api.data import nesting
from stillflow.api.flow.list_arrays import ListArray, shape_tensor
from stillflow.api.flow.tensor_array import TensorArray
from stillflow.core import dtypes
from stillflow.core.composites import (
    IndexedSlices,
    IndexedSlicesValue,
    SparseTensor,
    SparseTensorValue,
    convert_to_tensor_or_sparse_tensor,
    is_sparse,
)
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import DTypeLike, Nest, ShapeLike
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.core.type_specs import BatchableTypeSpec, CompositeTensor, TypeSpec
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value_as_shape


class _ArraySpec(BatchableTypeSpec):
    def __init__(self, shape: ShapeLike | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        self.shape, self.dtype = as_shape(shape), dtypes.as_dtype(dtype).base_dtype

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value
        same_kind = getattr(other, "value_type", type(other)) is self.value_type
        return same_kind and other.dtype.base_dtype is self.dtype and self.shape.is_compatible_with(other.shape)

    def with_shape(self, shape: ShapeLike | None) -> Self:
        """A spec of the same kind and dtype, with another shape."""
        return type(self)(shape, self.dtype)

    def batched(self, size: int | None) -> Self:
        """The spec of `size` such values, stacked along a new first axis."""
        return self.with_shape(TensorShape([size]).concatenate(self.shape))

    def unbatched(self) -> Self:
        """The spec of one row along the first axis."""
        if self.shape.rank == 0:
            raise ValueError("A scalar cannot be sliced or unbatched; a list is one tensor, a tuple several.")
        return self.with_shape(self.shape[1:])


class TensorSpec(_ArraySpec):
    """Describes dense tensors by their dtype and a static shape, in which None allows any extent."""

    value_type = Tensor

    def __init__(self, shape: ShapeLike | None, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self.name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy of `spec`, under another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        """The spec of a tensor, named as its op is unless `name` is given."""
        if not isinstance(tensor, Tensor):
            raise ValueError(f"Expected a tensor, not {type(tensor).__name__}.")
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    _component_specs = property(lambda self: self)

    def _to_components(self, value: Any) -> Tensor:
        return convert_to_tensor(value, self.dtype)

    def _from_components(self, components: Tensor) -> Tensor:
        return components

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"

    def carrier(self) -> tuple[DType, TensorShape]:
        """The dtype and the shape of the tensor that such a value travels as: its own."""
        return self.dtype, self.shape

    def pack(self, value: Tensor, batched: bool = False) -> Tensor:
        """The tensor itself, since a dense one travels as it is."""
        return value

    def unpack(self, tensor: Tensor) -> Tensor:
        """The tensor itself, since a dense one travels as it is."""
        return tensor


class SparseTensorSpec(_ArraySpec):
    """Describes sparse tensors by the dtype of their values and their dense shape."""

    value_type = SparseTensor

    @classmethod
    def from_value(cls, value: SparseTensor | SparseTensorValue) -> SparseTensorSpec:
        """The spec of a sparse tensor or its value."""
        if isinstance(value, SparseTensorValue):
            return cls(value.dense_shape, np.asarray(value.values).dtype)
        return cls(value.shape, value.dtype)

    @property
    def _component_specs(self) -> list[TensorSpec]:
        rank = self.shape.rank
        parts = ([None, rank], dtypes.int64), ([None], self.dtype), ([rank], dtypes.int64)
        return [TensorSpec(*each) for each in parts]

    def _to_components(self, value: SparseTensor | SparseTensorValue) -> list[Any]:
        return [value.indices, value.values, value.dense_shape]

    def _from_components(self, components: Sequence[Any]) -> SparseTensor | SparseTensorValue:
        return (SparseTensorValue if _are_arrays(components) else SparseTensor)(*components)

    def carrier(self) -> tuple[DType, TensorShape]:
        """The dtype and the shape of the tensor that such a value travels as: variants, in any shape."""
        return dtypes.variant, TensorShape(None)

    def pack(self, value: SparseTensor, batched: bool = False) -> Tensor:
        """The value as three variants, or if `batched` as three for each of its rows."""
        serialize = raw.SerializeManySparse if batched else raw.SerializeSparse
        return serialize(value.indices, value.values, value.dense_shape, out_type=dtypes.variant)

    def unpack(self, tensor: Tensor) -> SparseTensor:
        """The sparse tensor that `pack` put in `tensor`."""
        indices, values, dense_shape = raw.DeserializeSparse(tensor, dtype=self.dtype)
        indices.set_shape([None, self.shape.rank])
        dense_shape.set_shape([self.shape.rank])
        return SparseTensor(indices, values, dense_shape)


class IndexedSlicesSpec(TypeSpec):
    """Describes IndexedSlices. `shape` is that of the whole tensor."""

    value_type = IndexedSlices

    def __init__(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike = dtypes.float32,
        indices_dtype: DTypeLike = dtypes.int64,
        dense_shape_dtype: DTypeLike | None = None,
        indices_shape: ShapeLike | None = None,
    ) -> None:
        self._shape, self._indices_shape = as_shape(shape), as_shape(indices_shape).with_rank(1)
        self._values_dtype, self._indices_dtype = dtypes.as_dtype(dtype), dtypes.as_dtype(indices_dtype)
        self._dense_shape_dtype = None if dense_shape_dtype is None else dtypes.as_dtype(dense_shape_dtype)

    @classmethod
    def from_value(cls, value: IndexedSlices) -> IndexedSlicesSpec:
        """The spec of these slices."""
        values, indices, whole = value.values, value.indices, value.dense_shape
        shape = TensorShape([None]).concatenate(values.shape[1:])
        if whole is not None:
            shape = shape.merge_with(constant_value_as_shape(whole))
        return cls(
            shape,
            values.dtype,
            indices.dtype,
            getattr(whole, "dtype", None),
            indices.shape.merge_with(values.shape[:1]),
        )

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._values_dtype, self._indices_dtype, self._dense_shape_dtype, self._indices_shape

    @property
    def _component_specs(self) -> tuple[TensorSpec, ...]:
        values = TensorSpec(self._indices_shape.concatenate(self._shape[1:]), self._values_dtype)
        whole = [TensorSpec([self._shape.rank], self._dense_shape_dtype)] if self._dense_shape_dtype else []
        return values, TensorSpec(self._indices_shape, self._indices_dtype), *whole

    def _to_components(self, value: IndexedSlices) -> tuple[Any, ...]:
        return (value.values, value.indices, value.dense_shape)[: 2 + (value.dense_shape is not None)]

    def _from_components(self, components: Sequence[Any]) -> IndexedSlices | IndexedSlicesValue:
        return (IndexedSlicesValue if _are_arrays(components) else IndexedSlices)(*(*components, None)[:3])


class _VariantSpec(TypeSpec):
    """Of a component that travels as a variant, and stands for its own type, shape and class in `output_types`."""

    dtype = shape = property(lambda self: self, doc="The spec itself, since no dtype or shape describes its values.")

    def carrier(self) -> tuple[DType, TensorShape]:
        """The dtype and the shape of the tensor that such a value travels as: one variant."""
        return dtypes.variant, TensorShape(())

    def batched(self, size: int | None = None) -> Self:
        """Raises TypeError, since such values cannot be stacked."""
        raise TypeError(f"A component of the kind {type(self).__name__} cannot be batched or sliced.")

    def unbatched(self) -> Self:
        """Raises TypeError, since such values cannot be sliced."""
        return self.batched()

    _component_specs = property(lambda self: [TensorSpec(self.carrier()[1], dtypes.variant)])

    def _to_components(self: Any, value: Any) -> list[Tensor]:
        return [self.pack(value)]

    def _from_components(self: Any, components: Sequence[Tensor]) -> Any:
        return self.unpack(components[0])


class TensorArraySpec(_VariantSpec):
    """Describes a TensorArray, all of whose elements must be written before it enters a dataset."""

    value_type = TensorArray

    def __init__(
        self,
        element_shape: ShapeLike | None = None,
        dtype: DTypeLike = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._parts = as_shape(element_shape), dtypes.as_dtype(dtype), dynamic_size, infer_shape

    @classmethod
    def from_value(cls, value: TensorArray) -> TensorArraySpec:
        """The spec of this array."""
        return cls(value.element_shape, value.dtype, value.dynamic_size, value._infer_shape)

    def _serialize(self) -> tuple[Any, ...]:
        return self._parts

    def is_compatible_with(self, other: Any) -> bool:
        """Whether the types and the growth agree, and the element shapes can."""
        other = self.from_value(other) if isinstance(other, TensorArray) else other
        is_alike = isinstance(other, TensorArraySpec) and other._parts[1:3] == self._parts[1:3]
        return is_alike and self._parts[0].is_compatible_with(other._parts[0])

    def pack(self, value: TensorArray, batched: bool = False) -> Tensor:
        """The array as a tensor list."""
        if isinstance(value, ListArray):
            return value.flow
        return raw.TensorListFromTensor(value.stack(), shape_tensor(self._parts[0]))

    def unpack(self, tensor: Tensor) -> TensorArray:
        """Undoes `pack`."""
        return ListArray(tensor, *self._parts)


class OptionalSpec(_VariantSpec):
    """Describes an Optional by what it may hold."""

    def __init__(self, value_structure: Nest) -> None:
        self._value_structure = value_structure

    @property
    def value_type(self) -> type:
        """The class of the values described, `Optional`."""
        from stillflow.api.data.iterators import Optional

        return Optional

    def _serialize(self) -> tuple[Any, ...]:
        return (self._value_structure,)

    def pack(self, value: Nest, batched: bool = False) -> Tensor:
        """The variant tensor behind an Optional."""
        return value._variant

    def unpack(self, tensor: Tensor) -> Nest:
        """The Optional that a variant tensor stands for."""
        return self.value_type(tensor, self._value_structure)


class DatasetSpec(_VariantSpec):
    """A component that is itself a dataset, such as a window."""

    def __init__(self, element_spec: Nest, dataset_shape: ShapeLike = ()) -> None:
        self.element_spec, self._dataset_shape = element_spec, as_shape(dataset_shape)

    @property
    def value_type(self) -> type:
        """The class of the values described, `Dataset`."""
        from stillflow.api.data.dataset import Dataset

        return Dataset

    def _serialize(self) -> tuple[Any, ...]:
        return self.element_spec, self._dataset_shape

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        return isinstance(spec_or_value, DatasetSpec) and compatible(self.element_spec, spec_or_value.element_spec)

    def batched(self, size: int | None = None) -> DatasetSpec:
        """The spec of a vector of `size` such datasets."""
        return DatasetSpec(self.element_spec, TensorShape([size]).concatenate(self._dataset_shape))

    def unbatched(self) -> DatasetSpec:
        """The spec of one row of a batch of datasets."""
        if self._dataset_shape.rank == 0:
            raise ValueError("A single dataset cannot be sliced or unbatched; use flat_map to get at its elements.")
        return DatasetSpec(self.element_spec, self._dataset_shape[1:])

    def carrier(self) -> tuple[DType, TensorShape]:
        """The dtype and the shape of the tensor that such a value travels as: one variant for each dataset."""
        return dtypes.variant, self._dataset_shape

    def pack(self, value: Nest, batched: bool = False) -> Tensor:
        """The variant tensor behind a dataset."""
        return value._variant_tensor

    def unpack(self, tensor: Tensor) -> Nest:
        """The dataset that a variant tensor stands for."""
        from stillflow.api.data.dataset import from_variant

        dataset = from_variant(tensor, self.element_spec)
        vars(dataset)["_dataset_shape"] = self._dataset_shape
        return dataset


def _are_arrays(components: Sequence[Any]) -> bool:
    return all(isinstance(each, np.ndarray) for each in components)


def spec_of_composite(value: Any) -> Any:
    """The spec of a SparseTensor or of IndexedSlices."""
    return (SparseTensorSpec if is_sparse(value) else IndexedSlicesSpec).from_value(value)


def _as_component(leaf: Any, name: str | None = None) -> tuple[Any, Any]:
    if hasattr(leaf, "_variant_tensor"):
        return leaf, DatasetSpec(leaf.element_spec, vars(leaf).get("_dataset_shape", ()))
    if isinstance(leaf, list) and leaf and all(hasattr(each, "_variant_tensor") for each in leaf):
        spec = DatasetSpec(reduce(relaxed, [each.element_spec for each in leaf]), [len(leaf)])
        return spec.unpack(raw.Pack([each._variant_tensor for each in leaf])), spec
    if isinstance(leaf, TensorArray):
        return leaf, TensorArraySpec.from_value(leaf)
    if hasattr(leaf, "as_ragged_tensor"):
        leaf = leaf.as_ragged_tensor()
    elif isinstance(leaf, IndexedSlices) or not hasattr(leaf, "_type_spec"):
        leaf = convert_to_tensor_or_sparse_tensor(leaf, name=name)
    return leaf, TensorSpec(leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf._type_spec


def type_spec_from_value(value: Any) -> Any:
    """The spec of a tensor or composite tensor, or the specs of a tuple or mapping of them."""

    def spec_of(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray | np.generic):
            return TensorSpec(leaf.shape, leaf.dtype)
        return leaf._type_spec if isinstance(leaf, CompositeTensor) else _as_component(leaf)[1]

    return nesting.map_structure(spec_of, value)


def normalized(element: Any) -> tuple[Any, Any]:
    """The element with tensors, composite tensors and datasets for leaves, and its spec."""
    pairs = [_as_component(each, f"component_{i}") for i, each in enumerate(nesting.flatten(element))]
    values, specs = [value for value, _ in pairs], [spec for _, spec in pairs]
    return nesting.pack_sequence_as(element, values), nesting.pack_sequence_as(element, specs)


def packed(spec: Any, element: Any, batched: bool = False) -> list[Tensor]:
    return [each.pack(value, batched) for each, value in zip(nesting.flatten(spec), nesting.flatten(element))]


def unpacked(spec: Any, tensors: Sequence[Tensor]) -> Any:
    return nesting.pack_sequence_as(spec, [each.unpack(tensor) for each, tensor in zip(nesting.flatten(spec), tensors)])


def carriers(spec: Any) -> list[tuple[DType, TensorShape]]:
    return [each.carrier() for each in nesting.flatten(spec)]


def flat_structure(spec: Any) -> dict[str, Any]:
    """The attrs that describe elements to an op."""
    pairs = carriers(spec)
    return {"output_types": [dtype for dtype, _ in pairs], "output_shapes": [shape for _, shape in pairs]}


def compatible(a: Nest, b: Nest) -> bool:
    """Whether each spec in one nest is compatible with its partner in the other. Nests of unlike form raise."""
    nesting.assert_same_structure(a, b)
    return all(x.is_compatible_with(y) for x, y in zip(nesting.flatten(a), nesting.flatten(b)))


def relaxed(a: Any, b: Any) -> Any:
    """The spec that covers two which differ at most in their shapes."""

    try:
        return nesting.map_structure(lambda x, y: x.most_specific_compatible_type(y), a, b)
    except ValueError:
        raise TypeError(f"The elements must have the same structure and types, but are {a} and {b}.") from None


def from_legacy(output_types: Nest, output_shapes: Nest = None, output_classes: Nest = None) -> Nest:
    """The nest of specs that matching nests of dtypes, shapes and classes describe."""

    def spec(dtype: Any, shape: Any, kind: Any) -> Any:
        if isinstance(kind, TypeSpec) or isinstance(dtype, TypeSpec):
            return kind if isinstance(kind, TypeSpec) else dtype
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)

    nothing = nesting.map_structure(lambda _: None, output_types)
    given = (nothing if each is None else each for each in (output_shapes, output_classes))
    return nesting.map_structure_up_to(output_types, spec, output_types, *given)


def get_structure(dataset_or_iterator: Structured) -> Nest:
    """The spec of each component, in the structure of an element: `element_spec`."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"Expected a dataset or an iterator, not {type(dataset_or_iterator).__name__}.")
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Structured) -> Nest:
    """Each component's dtype, in the structure of an element."""
    return nesting.map_structure(lambda spec: spec.dtype, get_structure(dataset_or_iterator))


def get_output_shapes(dataset_or_iterator: Structured) -> Nest:
    """Each component's static shape, in the structure of an element."""
    return nesting.map_structure(lambda spec: spec.shape, get_structure(dataset_or_iterator))


def _legacy_class(spec: Any) -> Any:
    return spec.value_type if isinstance(spec, _ArraySpec) else spec


def get_output_classes(dataset_or_iterator: Structured) -> Nest:
    """Each component's class, such as Tensor or SparseTensor, in the structure of an element."""
    return nesting.map_structure(_legacy_class, get_structure(dataset_or_iterator))


class Structured:
    """A dataset or an iterator."""

    element_spec: Any
    output_types = property(get_output_types, doc="Each component's dtype, in the structure of an element.")
    output_shapes = property(get_output_shapes, doc="Each component's static shape, in the structure of an element.")
    output_classes = property(get_output_classes, doc="Each component's class, such as Tensor or SparseTensor.")


def TensorStructure(dtype: DTypeLike, shape: ShapeLike) -> TensorSpec:
    """A TensorSpec, by its older name."""
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: DTypeLike, shape: ShapeLike) -> SparseTensorSpec:
    """A SparseTensorSpec, by its older name."""
    return SparseTensorSpec(shape, dtype)


def TensorArrayStructure(
    dtype: DTypeLike, element_shape: ShapeLike, dynamic_size: bool, infer_shape: bool
) -> TensorArraySpec:
    """A TensorArraySpec, by its older name."""
    return TensorArraySpec(element_shape, dtype, dynamic_size, infer_shape)
