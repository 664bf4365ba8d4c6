"""What kind of ragged tensor a component of a dataset is, and how it travels as one variant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.data.specs import TensorSpec
from stillflow.api.ragged.tensor import RaggedTensor
from stillflow.core import dtypes
from stillflow.core.dtypes import DType
from stillflow.core.kinds import DTypeLike, ShapeLike
from stillflow.core.shapes import TensorShape, as_shape
from stillflow.core.tensor import Tensor
from stillflow.core.type_specs import BatchableTypeSpec
from stillflow.ops import raw


class RaggedTensorSpec(BatchableTypeSpec):
    """With a `ragged_rank` of 0 it is a row of a ragged matrix: a dense tensor that batches with longer ones."""

    def __init__(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
    ) -> None:
        self.shape, self.dtype = as_shape(shape), dtypes.as_dtype(dtype).base_dtype
        rank = self.shape.rank
        if (ragged_rank is None and rank is None) or (rank is not None and (ragged_rank or 0) >= rank):
            raise ValueError(f"Give a ragged_rank below the rank of the shape, not {ragged_rank} for {self.shape}.")
        self._ragged_rank: int = len(self.shape) - 1 if ragged_rank is None else ragged_rank
        self._splits_dtype = dtypes.as_dtype(row_splits_dtype)
        self.value_type: type = RaggedTensor if self._ragged_rank else Tensor

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        """The spec of a ragged tensor."""
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self._ragged_rank, self._splits_dtype

    def with_shape(self, shape: ShapeLike | None, added_axes: int = 0) -> RaggedTensorSpec:
        """The same kind, with another shape and perhaps more or fewer ragged axes."""
        return RaggedTensorSpec(shape, self.dtype, self._ragged_rank + added_axes, self._splits_dtype)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether the other differs at most in what is unknown of the shapes."""
        other = getattr(spec_or_value, "_type_spec", spec_or_value)
        is_ragged = isinstance(other, RaggedTensorSpec)
        return (
            is_ragged and self.with_shape(None) == other.with_shape(None) and self.shape.is_compatible_with(other.shape)
        )

    def batched(self, size: int | None) -> RaggedTensorSpec:
        """The spec of a batch of these."""
        return self.with_shape(TensorShape([size, None]).concatenate(self.shape[1:]), 1)

    def unbatched(self) -> RaggedTensorSpec | TensorSpec:
        """The spec of one row."""
        if not self._ragged_rank:
            raise ValueError("The rows of a ragged matrix cannot be unbatched further; map them to tensors first.")
        return self.with_shape(self.shape[1:], -1)

    def carrier(self) -> tuple[DType, TensorShape]:
        """The type and shape of the tensor that it travels as."""
        return dtypes.variant, TensorShape(None)

    def pack(self, value: Any, batched: bool = False) -> Tensor:
        """One variant, or one for each row."""
        flat, *nested = self._to_components(value)
        return raw.RaggedTensorToVariant(nested, flat, Tsplits=self._splits_dtype, batched_input=batched)

    def unpack(self, tensor: Tensor) -> Any:
        """Undoes `pack`."""
        kinds = {"Tvalues": self.dtype, "Tsplits": self._splits_dtype}
        nested, flat = raw.RaggedTensorFromVariant(
            tensor, input_ragged_rank=-1, output_ragged_rank=self._ragged_rank, **kinds
        )
        for part, spec in zip([flat, *nested], self._component_specs):
            part.set_shape(spec.shape)
        return self._from_components([flat, *nested])

    @property
    def _component_specs(self) -> list[TensorSpec]:
        rank, rows = self._ragged_rank, self.shape[0]
        flat = TensorShape([None]).concatenate(self.shape[rank + 1 :]) if rank else self.shape
        return [
            TensorSpec(flat, self.dtype),
            *(TensorSpec([None if at else rows + 1], self._splits_dtype) for at in range(rank)),
        ]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [value.flat_values, *value.nested_row_splits] if self._ragged_rank else [value]

    def _from_components(self, parts: Sequence[Tensor]) -> Any:
        return RaggedTensor.from_nested_row_splits(parts[0], parts[1:], validate=False)
