"""What all metrics are made of: local variables that add batches up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from stillflow.api.array import creation
from stillflow.api.math import elementwise, weighting
from stillflow.api.variables import updates, variable
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import float32
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.scopes import GraphKeys, add_to_collections
from stillflow.core.tensor import Tensor

# The value so far, and the update that adds a batch to it.
Metric: TypeAlias = tuple[Any, Any]


def metric_variable(
    shape: TensorLike, dtype: DTypeLike, validate_shape: bool = True, name: str | None = None
) -> variable.Variable:
    """A local variable of zeros, which is also in the collection `METRIC_VARIABLES`, to keep a running total in."""
    return variable.Variable(
        lambda: creation.zeros(shape, dtype),
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES],
        validate_shape=validate_shape,
        name=name,
    )


def running_total(batch_total: Tensor, shape: Any, name: str) -> Metric:
    total = metric_variable(shape, batch_total.dtype, name=name)
    return total, updates.assign_add(total, batch_total)


def published(metric: Metric, metrics_collections: Any, updates_collections: Any) -> Metric:
    for names, tensor in zip((metrics_collections, updates_collections), metric):
        if names:
            add_to_collections(names, tensor)
    return metric


def derived(formula: Callable[..., Tensor], *parts: Metric) -> Metric:
    """`formula(*parts, name)`, once of the parts' values and once of their updates."""
    values, updated = zip(*parts)
    return formula(*values, "value"), formula(*updated, "update_op")


def aligned(predictions: Any, labels: Any, weights: Any) -> tuple[Tensor, Any, Any]:
    """Adds or drops last axes of extent 1 until the ranks agree. Labels and weights may be None."""
    predictions = convert_to_tensor(predictions)
    if labels is not None:
        labels, predictions = weighting.remove_squeezable_dimensions(labels, predictions)
        predictions.shape.assert_is_compatible_with(labels.shape)
    if weights is not None and (weights := convert_to_tensor(weights)).extents != ():
        excess = weighting.rank_excess(weights, predictions)
        weights = weighting.expanded_if(weighting.squeezed_if(weights, excess, 1), excess, -1)
    return predictions, labels, weights


def spread_weights(weights: Any, values: Tensor) -> Tensor:
    """One weight for each of the float32 values; None means ones."""
    if weights is None:
        return creation.ones_like(values)
    return weighting.broadcast_weights(elementwise.cast(aligned(values, None, weights)[2], float32), values)
