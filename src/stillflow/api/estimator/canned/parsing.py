"""The features that a canned estimator needs from an Example, with its label and weight."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.api.estimator.heads.checks import WeightColumn, as_weight_column
from stillflow.api.feature_column.dense_input import make_parse_example_spec
from stillflow.api.feature_column.interfaces import Column
from stillflow.api.public import tf
from stillflow.core import dtypes


def regressor_parse_example_spec(
    feature_columns: Iterable[Column],
    label_key: str,
    label_dtype: dtypes.DType = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: WeightColumn = None,
) -> dict[str, Any]:
    """The `features` argument of `tf.parse_example` for a regressor's input."""
    spec = make_parse_example_spec(feature_columns)
    added = [(label_key, tf.FixedLenFeature((label_dimension,), label_dtype, label_default))]
    if weight_column is not None:
        added += as_weight_column(weight_column).parse_example_spec.items()
    for key, feature in added:
        if key in spec:
            raise ValueError(f"The features, the label and the weight need different keys, but two are {key!r}.")
        spec[key] = feature
    return spec


def classifier_parse_example_spec(
    feature_columns: Iterable[Column],
    label_key: str,
    label_dtype: dtypes.DType = dtypes.int64,
    label_default: Any = None,
    weight_column: WeightColumn = None,
) -> dict[str, Any]:
    """The `features` argument of `tf.parse_example` for a classifier's input."""
    return regressor_parse_example_spec(feature_columns, label_key, label_dtype, label_default, 1, weight_column)
