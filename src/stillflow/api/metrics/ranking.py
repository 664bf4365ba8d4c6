"""Metrics of the k best-scored classes, against each example's set of labels."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from stillflow.api.array import creation, gathering, shaping
from stillflow.api.math import elementwise, reductions, weighting
from stillflow.api.math.elementwise import named
from stillflow.api.metrics.totals import Metric, derived, published, running_total
from stillflow.core.composites import SparseTensor, convert_to_tensor_or_sparse_tensor
from stillflow.core.dtypes import float64, int64
from stillflow.core.kinds import SparseLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _at_k(name: str, k: int | None, class_id: int | None = None) -> str:
    return f"{name}_at_{'k' if k is None else k}" + ("" if class_id is None else f"_class{class_id}")


def _guesses(indices: Any) -> Tensor:
    guesses = elementwise.cast(indices, int64)
    if guesses.shape.rank in (0, 1):
        raise ValueError(f"The predictions must be [..., examples, k], not of shape {guesses.shape}.")
    return guesses


def _label_rows(labels: Any, guesses: Tensor) -> tuple[Tensor, Tensor]:
    """The labels as a dense [..., most labels], and which places hold one."""
    labels = convert_to_tensor_or_sparse_tensor(labels)
    if isinstance(labels, SparseTensor):
        parts = (labels.values, creation.ones_like(labels.values))
        rows, held = (gathering.scatter_nd(labels.indices, each, labels.dense_shape) for each in parts)
    else:
        rows, held = labels, creation.ones_like(labels)
    excess = weighting.rank_excess(guesses, rows)
    if isinstance(excess, int) and excess not in (0, 1):
        raise ValueError(f"Labels of shape {rows.shape} do not fit predictions of shape {guesses.shape}.")
    rows, held = (weighting.expanded_if(elementwise.cast(each, int64), excess, 1) for each in (rows, held))
    return rows, held > 0


def _is_among(items: Tensor, pool: Tensor, counts: Any) -> Tensor:
    """Whether each item equals one in its row of the pool for which `counts`, [..., items, pool], holds."""
    matches = elementwise.equal(shaping.expand_dims(items, -1), shaping.expand_dims(pool, -2))
    return reductions.reduce_any(matches & counts, -1)


def _distinct(items: Tensor, held: Tensor) -> Tensor:
    """Marks the first of each value in a row."""
    places = creation.range(shaping.shape(items)[-1])
    return held & ~_is_among(items, items, (places < places[:, None]) & shaping.expand_dims(held, -2))


def _count_rows(marks: Tensor) -> Tensor:
    return reductions.reduce_sum(elementwise.cast(marks, float64), -1)


def _weighted_total(per_example: Tensor, weights: Any, name: str) -> Metric:
    with name_scope(name) as scope:
        if weights is not None:
            per_example *= weighting.broadcast_weights(elementwise.cast(weights, float64), per_example)
        return running_total(reductions.reduce_sum(per_example), [], scope)


def _top_k_metrics(called: str, miss: str, share: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    """The share of hits among hits and one kind of miss: from given indices, and from scores."""

    def from_indices(
        labels: TensorLike | SparseLike,
        predictions_idx: TensorLike,
        k: int | None = None,
        class_id: int | None = None,
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at_k(called, k, class_id), [predictions_idx, labels, weights]):
            guesses = _guesses(predictions_idx)
            guessed, labelled = (guesses, creation.ones_like(guesses, bool)), _label_rows(labels, guesses)
            (items, held), (pool, in_pool) = (guessed, labelled) if miss == "false_positive" else (labelled, guessed)
            counted = _distinct(items, held if class_id is None else held & elementwise.equal(items, class_id))
            is_hit = _is_among(items, pool, shaping.expand_dims(in_pool, -2))
            totals = [
                _weighted_total(_count_rows(counted & marks), weights, _at_k(kind, k, class_id))
                for kind, marks in (("true_positive", is_hit), (miss, ~is_hit))
            ]
            metric = derived(lambda hits, misses, name: elementwise.div(hits, hits + misses, name), *totals)
            return published(metric, metrics_collections, updates_collections)

    def from_scores(
        labels: TensorLike | SparseLike,
        predictions: TensorLike,
        k: int,
        class_id: int | None = None,
        weights: TensorLike | None = None,
        metrics_collections: Collection[str] | None = None,
        updates_collections: Collection[str] | None = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at_k(called, k, class_id), [predictions, labels, weights]) as scope:
            best = raw.TopKV2(predictions, k).indices
            return from_indices(labels, best, k, class_id, weights, metrics_collections, updates_collections, scope)

    summary = f"The share so far of {share}, and its update.\n\n`labels` are class ids, dense or sparse"
    return (
        named(from_indices, f"{called}_at_top_k", f"{summary}, and `predictions_idx` the best ones, [batch, k]."),
        named(from_scores, f"{called}_at_k", f"{summary}, and `predictions` scores, [batch, classes]."),
    )


precision_at_top_k, precision_at_k = _top_k_metrics("precision", "false_positive", "the k best classes that are labels")
recall_at_top_k, recall_at_k = _top_k_metrics(
    "recall", "false_negative", "the labels that are among the k best classes"
)


def average_precision_at_k(
    labels: TensorLike | SparseLike,
    predictions: TensorLike,
    k: int,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """The mean over the examples so far of the average precision of the `k` best classes, and its update.

    `labels` are class ids, dense or sparse, and `predictions` scores, [batch, classes].
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    with name_scope(name, _at_k("average_precision", k), [predictions, labels, weights]):
        guesses, classes = _guesses(raw.TopKV2(predictions, k).indices), shaping.shape(predictions, out_type=int64)[-1]
        metric = _mean_average_precision(labels, guesses, k, classes, weights)
        return published(metric, metrics_collections, updates_collections)


def average_precision_at_top_k(
    labels: TensorLike | SparseLike,
    predictions_idx: TensorLike,
    weights: TensorLike | None = None,
    metrics_collections: Collection[str] | None = None,
    updates_collections: Collection[str] | None = None,
    name: str | None = None,
) -> Metric:
    """`average_precision_at_k`, from the indices of the best classes. The tf-slim package calls it."""
    with name_scope(name, "average_precision_at_top_k", [predictions_idx, labels, weights]):
        guesses = _guesses(predictions_idx)
        if (k := guesses.shape[-1].value) is None:
            raise ValueError(
                f"The last extent of the predictions, k, must be known, but their shape is {guesses.shape}."
            )
        metric = _mean_average_precision(labels, guesses, k, None, weights)
        return published(metric, metrics_collections, updates_collections)


def _mean_average_precision(labels: Any, guesses: Tensor, k: int, classes: Tensor | None, weights: Any) -> Metric:
    labels = convert_to_tensor_or_sparse_tensor(labels)
    rows, held = _label_rows(labels, guesses)
    is_class = rows >= 0 if classes is None else (rows >= 0) & (rows < classes)
    # As in TensorFlow, sparse labels are a set in which all that are no class count as one.
    relevant = _distinct(gathering.where_v2(is_class, rows, -1), held) if isinstance(labels, SparseTensor) else is_class
    hits = elementwise.cast(_is_among(guesses, rows, shaping.expand_dims(held, -2)), float64)
    precisions = reductions.cumsum(hits, -1) / [float(place) for place in range(1, k + 1)]
    averages = reductions.reduce_sum(precisions * hits, -1) / elementwise.minimum(_count_rows(relevant), k)
    most = _weighted_total(creation.ones_like(averages), weights, "max_1")  # TensorFlow's name
    return derived(elementwise.div_no_nan, _weighted_total(averages, weights, "total"), most)
