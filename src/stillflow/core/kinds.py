"""What the public API accepts for a tensor, a shape and a type, for annotations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import os

    import numpy as np

    from stillflow.api.variables.variable import Variable
    from stillflow.core.composites import SparseTensor, SparseTensorValue
    from stillflow.core.dtypes import DType
    from stillflow.core.shapes import Dimension, TensorShape
    from stillflow.core.tensor import Tensor

TensorLike: TypeAlias = (
    "Tensor | Variable | np.ndarray | np.generic | complex | str | bytes | Sequence[Any] | TensorShape | Dimension"
)
ShapeLike: TypeAlias = "TensorShape | Sequence[int | Dimension | None]"
DTypeLike: TypeAlias = "DType | np.dtype[Any] | type | str"
SparseLike: TypeAlias = "SparseTensor | SparseTensorValue"
PathLike: TypeAlias = "str | os.PathLike[str]"

# Where a Python or NumPy value will not do, because its `dtype` or its static `shape` is read.
Symbolic: TypeAlias = "Tensor | Variable"
# A scalar that may be known only in a run.
IntLike: TypeAlias = "int | Tensor | Variable"
FloatLike: TypeAlias = "float | Tensor | Variable"
AxesLike: TypeAlias = "IntLike | Sequence[int] | np.ndarray"
# One number for every axis, or one for each.
Ints: TypeAlias = "int | Sequence[int]"
# Lists, tuples and dicts, to any depth, of tensors or of facts about them. No checker can follow their form.
Nest: TypeAlias = Any
