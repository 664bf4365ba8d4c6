"""TensorFlow's updates of rows in place. Here they leave their input as it is, and only their result has the change."""

from __future__ import annotations

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.dtypes import DType
from stillflow.core.registry import op
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import passed_through


def _define(op_type: str, combine: str, negates: bool = False) -> None:
    @op(op_type, "x: T, i: int32, v: T -> y: T", shape=passed_through, host=True)
    def kernel(xp: Arrays, x: Array, i: Array, v: Array) -> Array:
        if i.ndim != 1 or v.shape != (*i.shape, *x.shape[1:]):
            raise errors.invalid(
                f"v must have a row of x for each index, but the shapes are {x.shape}, {i.shape}, {v.shape}."
            )
        return xp.scatter(x, i % x.shape[0], -v if negates else v, combine)


_define("InplaceUpdate", "replace")
_define("InplaceAdd", "add")
_define("InplaceSub", "add", negates=True)


@op(
    "Empty",
    "shape: int32 -> output: dtype",
    shape=lambda op: known_shape(op.inputs[0]),
    host=True,
    differentiable=False,
)
def empty(xp: Arrays, shape: Array, *, dtype: DType, init: bool = False) -> Array:
    return np.full(shape.tolist(), b"" if dtype.numpy.hasobject else 0, dtype.numpy)
