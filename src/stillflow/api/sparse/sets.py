"""Sets, sequences and feature crosses, held along the last axis of a tensor."""

from __future__ import annotations

from typing import Any

from stillflow.api.sparse.conversion import as_int64, parts
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor, convert_to_tensor_or_sparse_tensor, is_sparse
from stillflow.core.kinds import SparseLike, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

_DEFAULT_HASH_KEY = 0xDECAFCAFFE


def set_size(a: SparseLike, validate_indices: bool = True) -> Tensor:
    """The number of distinct values in each row along the last axis of a sparse tensor, as int32."""
    return raw.SetSize(*parts(convert_to_tensor_or_sparse_tensor(a, name="a")), validate_indices=validate_indices)


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    a, b = convert_to_tensor_or_sparse_tensor(a, name="a"), convert_to_tensor_or_sparse_tensor(b, name="b")
    if is_sparse(a) and not is_sparse(b):
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    first, second = ("Sparse" if is_sparse(each) else "Dense" for each in (a, b))
    inputs = [part for each in (a, b) for part in (parts(each) if is_sparse(each) else [each])]
    build = getattr(raw, f"{first}To{second}SetOperation")
    return SparseTensor(*build(*inputs, set_operation=operation, validate_indices=validate_indices))


def set_intersection(
    a: TensorLike | SparseLike, b: TensorLike | SparseLike, validate_indices: bool = True
) -> SparseTensor:
    """For each row along the last axis, the values that are in both, sorted. Either may be dense or sparse."""
    return _combine(a, b, "intersection", validate_indices)


def set_difference(
    a: TensorLike | SparseLike, b: TensorLike | SparseLike, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """For each row along the last axis, the values of `a` that `b` lacks, sorted; the reverse without `aminusb`."""
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


def set_union(a: TensorLike | SparseLike, b: TensorLike | SparseLike, validate_indices: bool = True) -> SparseTensor:
    """For each row along the last axis, the values that are in either, sorted. Either may be dense or sparse."""
    return _combine(a, b, "union", validate_indices)


def edit_distance(
    hypothesis: SparseLike, truth: SparseLike, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """The Levenshtein distance between each pair of sparse sequences along the last axis, as float32.

    `normalize` divides it by the length of `truth`.
    """
    return raw.EditDistance(*parts(hypothesis), *parts(truth), normalize=normalize, name=name)


def _cross(inputs: Any, hashed: bool, num_buckets: int, hash_key: int | None, name: str | None) -> SparseTensor:
    if not isinstance(inputs, list) or not all(isinstance(each, SparseTensor | Tensor) for each in inputs):
        raise TypeError(f"The inputs must be a list of SparseTensors and Tensors, not {inputs!r}.")
    sparse = [each for each in inputs if is_sparse(each)]
    features = [each.values for each in sparse] + [each for each in inputs if not is_sparse(each)]
    features = [each if each.dtype is dtypes.string else as_int64(each) for each in features]
    outputs = raw.SparseCross(
        [each.indices for each in sparse],
        features[: len(sparse)],
        [each.dense_shape for each in sparse],
        features[len(sparse) :],
        hashed_output=hashed,
        num_buckets=num_buckets,
        hash_key=hash_key or _DEFAULT_HASH_KEY,
        out_type=dtypes.int64 if hashed else dtypes.string,
        internal_type=dtypes.string if all(each.dtype is dtypes.string for each in features) else dtypes.int64,
        name=name,
    )
    return SparseTensor(*outputs)


def sparse_cross(inputs: list[Tensor | SparseTensor], name: str | None = None) -> SparseTensor:
    """For each row of the 2-D inputs, every combination of one value from each, as strings joined by "_X_"."""
    return _cross(inputs, False, 0, None, name)


def sparse_cross_hashed(
    inputs: list[Tensor | SparseTensor], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """`sparse_cross` with an int64 hash of each combination, modulo `num_buckets` unless that is 0."""
    return _cross(inputs, True, num_buckets, hash_key, name)
