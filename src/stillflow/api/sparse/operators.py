"""Python's operators between a sparse tensor and a dense one."""

from __future__ import annotations

from typing import Any

from stillflow.api.sparse.conversion import parts
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.scopes import name_scope
from stillflow.ops import raw

# The float types in which `/` divides integers.
_QUOTIENT_TYPES = {1: dtypes.float32, 2: dtypes.float32, 4: dtypes.float64, 8: dtypes.float64}


def apply_sparse_operator(name: str, sparse: SparseTensor, dense: Any) -> SparseTensor:
    """`name` is "mul" or "truediv"."""
    indices, values, shape = parts(sparse)
    with name_scope(None, name, [sparse, dense]) as scope:
        dense = convert_to_tensor(dense, values.dtype.base_dtype, "y")
        if name == "truediv" and values.dtype.is_integer:
            values, dense = (raw.Cast(each, DstT=_QUOTIENT_TYPES[each.dtype.size]) for each in (values, dense))
        build = raw.SparseDenseCwiseMul if name == "mul" else raw.SparseDenseCwiseDiv
        return SparseTensor(indices, build(indices, values, shape, dense, name=scope), shape)
