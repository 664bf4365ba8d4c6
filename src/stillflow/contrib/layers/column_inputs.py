"""The input layer and linear model of `tf.contrib.layers`, which order columns and name variables their own way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.api.feature_column import linear
from stillflow.api.feature_column.cache import Features, LazyBuilder
from stillflow.api.feature_column.dense_input import ByColumn, flat_rows
from stillflow.api.feature_column.interfaces import (
    Collections,
    Column,
    ScopedDenseColumn,
    checked_columns,
    is_categorical,
)
from stillflow.api.feature_column.state import model_collections
from stillflow.api.public import tf
from stillflow.core.kinds import ScopeLike
from stillflow.core.tensor import Tensor


def _in_order(columns: Iterable[Column], kind: type[Column]) -> list[Any]:
    return sorted(checked_columns(set(columns), kind), key=lambda column: getattr(column, "older_order", ()))


def _matrix(column: Any, cache: LazyBuilder, collections: Collections, trainable: bool) -> Tensor:
    tensor = column._get_dense_tensor(cache, collections, trainable)
    return tensor if tensor.shape.ndims == 2 and tensor.shape[1].value else flat_rows(column, tensor)


def input_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[Column],
    weight_collections: Collections = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    cols_to_outs: ByColumn = None,
) -> Tensor:
    """A float32 matrix with a row for each example."""
    cache, parts = LazyBuilder(columns_to_tensors), {} if cols_to_outs is None else cols_to_outs
    with tf.variable_scope(scope, "input_from_feature_columns"):
        for column in (columns := _in_order(feature_columns, ScopedDenseColumn)):
            with tf.variable_scope(None, column.name):
                parts[column] = _matrix(column, cache, model_collections(weight_collections), trainable)
        return tf.concat([parts[column] for column in columns], 1)


def weighted_sum_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[Column],
    num_outputs: int,
    weight_collections: Collections = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, dict[Column, list[Any]], Any]:
    """The logits of a linear model, each column's weights, and the bias."""
    cache, collections = LazyBuilder(columns_to_tensors), model_collections(weight_collections)

    def zeros(name: str, *shape: Any) -> Any:
        return tf.get_variable(name, shape, tf.float32, tf.zeros_initializer(), None, trainable, collections)

    sums, variables = [], {}
    with tf.variable_scope(scope, "weighted_sum_from_feature_columns"):
        for column in _in_order(feature_columns, Column):
            with tf.variable_scope(None, column.name):
                if is_categorical(column):
                    weights, pair = (
                        zeros("weights", column._num_buckets, num_outputs),
                        column._get_sparse_tensors(cache),
                    )
                    sums.append(linear.sum_of_ids(cache, column, pair, weights, getattr(column, "combiner", "sum")))
                else:
                    values = _matrix(column, cache, collections, trainable)
                    sums.append(tf.matmul(values, weights := zeros("weight", values.shape[1], num_outputs)))
            variables[column] = linear.parts_of(weights)
        bias = zeros("bias_weight", num_outputs)
        return tf.nn.bias_add(tf.add_n(sums), bias), variables, bias
