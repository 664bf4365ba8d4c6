"""How contrib's layers make their variables: as model variables, under contrib's names, in the caller's collections."""

from __future__ import annotations

from typing import Any

from stillflow.api.public import tf
from stillflow.api.variables.partitions import PartitionedVariable
from stillflow.contrib.framework.model_variables import model_variable
from stillflow.contrib.layers.outputs import get_variable_collections

_RENAMED = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}
_PASSED_ON = (
    *("shape", "dtype", "initializer", "regularizer", "trainable", "collections", "caching_device", "partitioner"),
    *("use_resource", "synchronization", "aggregation"),
)


def _get_model_variable(getter: Any, name: str, **options: Any) -> Any:
    scope, slash, leaf = name.rpartition("/")
    passed = {key: options[key] for key in _PASSED_ON if key in options}
    return model_variable(scope + slash + _RENAMED.get(leaf, leaf), custom_getter=getter, **passed)


def layer_scope(scope: Any, default_name: str, inputs: Any, reuse: Any) -> Any:
    """The variable scope for a tf.layers class that does the work."""
    return tf.variable_scope(scope, default_name, [inputs], reuse=reuse, custom_getter=_get_model_variable)


def collect(variables_collections: Any, role: str, *variables: Any) -> None:
    for key in get_variable_collections(variables_collections, role) or ():
        for variable in variables:
            parts = variable if isinstance(variable, PartitionedVariable) else [] if variable is None else [variable]
            collection = tf.get_collection_ref(key)
            collection.extend([part for part in parts if part not in collection])


def parameter(name: str, shape: Any, dtype: Any, variables_collections: Any, role: str = "", **options: Any) -> Any:
    collections = get_variable_collections(variables_collections, role or name)
    return model_variable(name, shape=shape, dtype=dtype, collections=collections, **options)
