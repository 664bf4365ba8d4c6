"""Columns of numbers, as they are or sorted into ranges."""

from __future__ import annotations

import itertools
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.feature_column.builtin import BuiltinCategorical, BuiltinDense, check_count, check_key, check_numeric
from stillflow.api.feature_column.cache import FeatureTransformationCache as Cache
from stillflow.api.feature_column.direct import PaddedIds
from stillflow.api.feature_column.interfaces import IdWeightPair
from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.composites import SparseTensor
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.feature_column.state import StateManager

Normalizer = Callable[[Any], Any] | None


class NumericColumn(BuiltinDense, namedtuple("NumericColumn", "key shape default_value dtype normalizer_fn")):
    """What `numeric_column` gives."""

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: tf.FixedLenFeature(self.shape, self.dtype, self.default_value)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> Tensor:
        values = transformation_cache.get(self.key, state_manager)
        if isinstance(values, SparseTensor):
            raise ValueError(f"The numeric column {self.key!r} needs a dense feature; use tf.sparse.to_dense.")
        return tf.cast(self.normalizer_fn(values) if self.normalizer_fn else values, tf.float32)


class BucketizedColumn(BuiltinDense, BuiltinCategorical, namedtuple("BucketizedColumn", "source_column boundaries")):
    """What `bucketized_column` gives. Each of a feature's numbers has a set of ids to itself."""

    _suffix = "_bucketized"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([*self.source_column.shape, len(self.boundaries) + 1])

    @property
    def num_buckets(self) -> int:
        return self.source_column.shape[0] * (len(self.boundaries) + 1)

    def transform_feature(self, transformation_cache: Cache, state_manager: StateManager | None) -> Tensor:
        return raw.Bucketize(transformation_cache.get(self.source_column, state_manager), boundaries=self.boundaries)

    def get_dense_tensor(self, transformation_cache: Cache, state_manager: StateManager | None) -> Tensor:
        ranges = tf.cast(transformation_cache.get(self, state_manager), tf.int64)
        return tf.one_hot(ranges, len(self.boundaries) + 1, 1.0, 0.0)

    def get_sparse_tensors(self, transformation_cache: Cache, state_manager: StateManager | None) -> IdWeightPair:
        ranges, width = transformation_cache.get(self, state_manager), self.source_column.shape[0]
        count = tf.shape(ranges)[0]
        rows = tf.reshape(tf.tile(tf.expand_dims(tf.range(0, count), 1), [1, width]), [-1])
        places = tf.tile(tf.range(0, width), [count])
        ids = tf.reshape(ranges, [-1]) + (len(self.boundaries) + 1) * places
        indices = tf.cast(tf.transpose(tf.stack([rows, places])), tf.int64)
        return IdWeightPair(SparseTensor(indices, ids, tf.cast(tf.stack([count, width]), tf.int64)), None)

    def _padded_ids(self, cache: Cache) -> PaddedIds:
        width, count = self.source_column.shape[0], len(self.boundaries) + 1
        ranges = tf.reshape(cache.get(self), [-1, width])
        return PaddedIds(ranges + np.arange(width, dtype=np.int32) * count if width > 1 else ranges, None)


def checked_shape(
    key: str, shape: int | Sequence[int], dtype: dtypes.DType, normalizer_fn: Normalizer
) -> tuple[int, ...]:
    """Checks the arguments of a column of numbers, and gives its shape as a tuple."""
    check_key(key)
    check_numeric(f"The column {key!r}", dtype)
    if normalizer_fn is not None and not callable(normalizer_fn):
        raise TypeError(f"normalizer_fn must be a function, not {normalizer_fn!r}.")
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    for size in sizes:
        if not isinstance(size, int | np.integer):
            raise TypeError(f"The shape of the column {key!r} must hold integers, not {size!r}.")
        check_count(f"Each size of the column {key!r}", size)
    return sizes


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _checked_default(key: str, default: Any, shape: tuple[int, ...], dtype: dtypes.DType) -> Any:
    """Nested tuples, since a column must be hashable. One number fills the whole shape."""
    values = np.array(default.tolist() if hasattr(default, "tolist") else default, object)
    if values.ndim and values.shape != shape:
        raise ValueError(f"The default_value of the column {key!r} has the shape {values.shape}, not {shape}.")
    if not all(isinstance(each, (int, float) if dtype.is_floating else int) for each in values.flat):
        raise TypeError(f"The default_value {default!r} of the column {key!r} does not suit its type, {dtype.name}.")
    return _as_tuples(np.broadcast_to(values, shape).tolist())


def numeric_column(
    key: str,
    shape: int | Sequence[int] = (1,),
    default_value: Any = None,
    dtype: dtypes.DType = dtypes.float32,
    normalizer_fn: Normalizer = None,
) -> NumericColumn:
    """A feature of numbers. `default_value` stands in where an Example lacks it."""
    sizes = checked_shape(key, shape, dtype, normalizer_fn)
    default = None if default_value is None else _checked_default(key, default_value, sizes, dtype)
    return NumericColumn(key, sizes, default, dtype, normalizer_fn)


def bucketized_column(source_column: NumericColumn, boundaries: Sequence[float]) -> BucketizedColumn:
    """The range that each number falls into. A boundary belongs to the range above it."""
    if not isinstance(source_column, NumericColumn) or len(source_column.shape) > 1:
        raise ValueError(f"source_column must be a numeric_column whose shape has one axis, not {source_column!r}.")
    is_list = isinstance(boundaries, list | tuple) and boundaries
    if not is_list or any(low >= high for low, high in itertools.pairwise(boundaries)):
        raise ValueError(f"boundaries must be a list of rising numbers, not {boundaries!r}.")
    return BucketizedColumn(source_column, tuple(boundaries))
