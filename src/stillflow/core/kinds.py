"""What the public API accepts for a tensor, a shape and a type, for annotations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np

    from stillflow.api.variables.variable import Variable
    from stillflow.core.dtypes import DType
    from stillflow.core.shapes import Dimension, TensorShape
    from stillflow.core.tensor import Tensor

TensorLike: TypeAlias = "Tensor | Variable | np.ndarray | np.generic | complex | str | bytes | Sequence[Any]"
ShapeLike: TypeAlias = "TensorShape | Sequence[int | Dimension | None]"
DTypeLike: TypeAlias = "DType | np.dtype[Any] | type | str"
