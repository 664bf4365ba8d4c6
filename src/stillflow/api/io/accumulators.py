"""Accumulators of gradients."""

from __future__ import annotations

from stillflow.api.math.elementwise import cast
from stillflow.core import dtypes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.shapes import as_shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _wide(value: TensorLike) -> Tensor:
    return cast(convert_to_tensor(value, preferred_dtype=dtypes.int64), dtypes.int64)


class ConditionalAccumulatorBase:
    """Sums gradients, but drops those of a step before its own. Taking the result starts the next step."""

    def __init__(self, dtype: DTypeLike, shape: ShapeLike | None, accumulator_ref: Tensor) -> None:
        self.dtype, self._shape, self.accumulator_ref = dtypes.as_dtype(dtype), as_shape(shape), accumulator_ref
        self.name = accumulator_ref.op.name.rpartition("/")[2]

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """How many gradients are in the sum."""
        return raw.AccumulatorNumAccumulated(self.accumulator_ref, name=name or f"{self.name}_NumAccumulated")

    def set_global_step(self, new_global_step: TensorLike, name: str | None = None) -> Operation:
        """Sets the step before which gradients are dropped."""
        return raw.AccumulatorSetGlobalStep(self.accumulator_ref, _wide(new_global_step), name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """For dense gradients."""

    def __init__(
        self,
        dtype: DTypeLike,
        shape: ShapeLike | None = None,
        shared_name: str | None = None,
        name: str = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        super().__init__(dtype, shape, raw.ConditionalAccumulator(dtype=dtype, shape=as_shape(shape), **attrs))

    def apply_grad(self, grad: TensorLike, local_step: TensorLike = 0, name: str | None = None) -> Operation:
        """Adds a gradient that was computed at `local_step`."""
        tensor = convert_to_tensor(grad, self.dtype)
        tensor.shape.assert_is_compatible_with(self._shape)
        return raw.AccumulatorApplyGradient(self.accumulator_ref, _wide(local_step), tensor, name=name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> Tensor:
        """Waits for this many gradients, and gives the mean or sum of all that have come."""
        taken = raw.AccumulatorTakeGradient(self.accumulator_ref, num_required, dtype=self.dtype, name=name)
        taken.set_shape(self._shape)
        return taken


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """For gradients in slices. A row's mean is over the gradients that have it."""

    def __init__(
        self,
        dtype: DTypeLike,
        shape: ShapeLike | None = None,
        shared_name: str | None = None,
        name: str = "sparse_conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        super().__init__(dtype, shape, raw.SparseConditionalAccumulator(dtype=dtype, shape=as_shape(shape), **attrs))

    def apply_grad(
        self,
        grad_indices: TensorLike,
        grad_values: TensorLike,
        grad_shape: TensorLike | None = None,
        local_step: TensorLike = 0,
        name: str | None = None,
    ) -> Operation:
        """Adds rows that were computed at `local_step`."""
        values, shape = convert_to_tensor(grad_values, self.dtype), _wide([] if grad_shape is None else grad_shape)
        inputs = self.accumulator_ref, _wide(local_step), _wide(grad_indices), values, shape
        return raw.SparseAccumulatorApplyGradient(*inputs, has_known_shape=grad_shape is not None, name=name)

    def apply_indexed_slices_grad(
        self, grad: IndexedSlices, local_step: TensorLike = 0, name: str | None = None
    ) -> Operation:
        """`apply_grad` for IndexedSlices."""
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Waits for this many gradients, and gives the indices, values and shape of their mean or sum."""
        return raw.SparseAccumulatorTakeGradient(self.accumulator_ref, num_required, dtype=self.dtype, name=name)

    def take_indexed_slices_grad(self, num_required: TensorLike, name: str | None = None) -> IndexedSlices:
        """`take_grad` as IndexedSlices."""
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
