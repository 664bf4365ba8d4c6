"""Into and out of sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, is_sparse, is_tensor
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import DTypeLike, IntLike, SparseLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def as_sparse(value: Any) -> SparseTensor:
    return value if isinstance(value, SparseTensor) else SparseTensor.from_value(value)


def parts(sparse: Any) -> tuple[Any, Any, Any]:
    """The three inputs by which an op takes a sparse tensor."""
    if not is_sparse(sparse):
        raise TypeError(f"Expected a SparseTensor, not {sparse!r}; tf.sparse.from_dense makes one.")
    return sparse.indices, sparse.values, sparse.dense_shape


def as_int64(value: Any) -> Tensor:
    return elementwise.cast(value, dtypes.int64)


def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, false or the empty string, as a sparse tensor in row-major order."""
    with name_scope(name, "dense_to_sparse"):
        tensor = convert_to_tensor(tensor)
        zero = constant("" if tensor.dtype is dtypes.string else False if tensor.dtype.is_bool else 0, tensor.dtype)
        indices = gathering.where(raw.NotEqual(tensor, zero))
        return SparseTensor(indices, gathering.gather_nd(tensor, indices), shaping.shape(tensor, out_type=dtypes.int64))


def sparse_eye(
    num_rows: IntLike, num_columns: IntLike | None = None, dtype: DTypeLike = dtypes.float32, name: str | None = None
) -> SparseTensor:
    """A sparse identity matrix [num_rows, num_columns], square by default."""

    def extent(value: Any, role: str) -> Tensor:
        return as_int64(value) if is_tensor(value) else convert_to_tensor(value, dtypes.int64, role)

    with name_scope(name, "eye", [num_rows, num_columns]):
        rows = extent(num_rows, "num_rows")
        columns = rows if num_columns is None else extent(num_columns, "num_columns")
        length = raw.Minimum(rows, columns)
        diagonal = creation.range(length, dtype=dtypes.int64)
        return SparseTensor(packing.stack([diagonal, diagonal], 1), creation.ones(length, dtype), [rows, columns])


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor of `output_shape` with `sparse_values` at `sparse_indices` [n, rank], and `default_value` elsewhere.

    `validate_indices` requires that the indices are sorted and distinct.
    """
    return raw.SparseToDense(
        sparse_indices, output_shape, sparse_values, default_value, validate_indices=validate_indices, name=name
    )


def sparse_tensor_to_dense(
    sp_input: SparseLike,
    default_value: TensorLike | None = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """The dense form, with `default_value`, or else zero, where nothing is stored.

    `validate_indices` requires that the indices are sorted and distinct; `sparse.reorder` sorts them.
    """
    indices, values, shape = parts(as_sparse(sp_input))
    default_value = creation.zeros([], values.dtype) if default_value is None else default_value
    return sparse_to_dense(indices, shape, values, default_value, validate_indices, name)


def serialize_sparse(sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.string) -> Tensor:
    """Packs a sparse tensor's indices, values and shape into a vector of three, for `deserialize_sparse`."""
    return raw.SerializeSparse(*parts(as_sparse(sp_input)), out_type=out_type, name=name)


def serialize_many_sparse(sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.string) -> Tensor:
    """`serialize_sparse` of each row along the first axis, as [batch, 3]. The indices must be sorted."""
    return raw.SerializeManySparse(*parts(as_sparse(sp_input)), out_type=out_type, name=name)


def _of_rank(outputs: Sequence[Tensor], rank: int | None) -> SparseTensor:
    outputs[0].set_shape([None, rank])
    outputs[2].set_shape([rank])
    return SparseTensor(*outputs)


def deserialize_sparse(
    serialized_sparse: TensorLike, dtype: DTypeLike, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Unpacks [..., 3] serialized sparse tensors of one rank, and stacks them along the leading axes."""
    return _of_rank(raw.DeserializeSparse(serialized_sparse, dtype=dtype, name=name), rank)


def deserialize_many_sparse(
    serialized_sparse: TensorLike, dtype: DTypeLike, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Unpacks [batch, 3] serialized sparse tensors and stacks them, with the largest extent along each axis."""
    return _of_rank(raw.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name), rank)
