"""The spec of tensors whose values have bounds, by which TF-Agents describes observations and actions."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.api.data.specs import TensorSpec
from stillflow.core.dtypes import as_dtype
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike


class BoundedTensorSpec(TensorSpec):
    """A TensorSpec with the least and the greatest value, both included, of all elements or of each."""

    def __init__(
        self,
        shape: ShapeLike | None,
        dtype: DTypeLike,
        minimum: TensorLike,
        maximum: TensorLike,
        name: str | None = None,
    ) -> None:
        super().__init__(shape, dtype, name)
        self.minimum, self.maximum = self._bound("minimum", minimum), self._bound("maximum", maximum)

    def _bound(self, what: str, value: Any) -> np.ndarray:
        if value is None:
            raise ValueError(f"A bounded spec needs a {what}; use TensorSpec for values without one.")
        bound = np.array(value, self.dtype.numpy)
        pairs = zip((self.shape.extents or ())[::-1], bound.shape[::-1])
        if any(extent not in (None, 1, own) and own != 1 for extent, own in pairs):
            raise ValueError(f"The {what}, of shape {bound.shape}, does not broadcast to {self.shape}.")
        bound.flags.writeable = False
        return bound

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> BoundedTensorSpec:
        """A copy of a spec. One without bounds gets those of its type."""
        dtype = as_dtype(spec.dtype)
        bounds = getattr(spec, "minimum", dtype.min), getattr(spec, "maximum", dtype.max)
        return cls(spec.shape, dtype, *bounds, name or spec.name)

    def with_shape(self, shape: ShapeLike | None) -> Any:
        """The spec of tensors of another shape, which the bounds need not fit."""
        return TensorSpec(shape, self.dtype)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.minimum, self.maximum, self.name

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BoundedTensorSpec) or (self.shape.extents, self.dtype) != (
            other.shape.extents,
            other.dtype,
        ):
            return False
        return np.allclose(self.minimum, other.minimum) and np.allclose(self.maximum, other.maximum)

    def __hash__(self) -> int:
        return hash((self.shape.extents, self.dtype))

    def __repr__(self) -> str:
        return f"Bounded{super().__repr__()[:-1]}, minimum={self.minimum!r}, maximum={self.maximum!r})"
