"""Softmax, the cross-entropies and top-k."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stillflow.api.array import creation, gathering, packing, shaping, slicing
from stillflow.api.flow import assertions
from stillflow.api.math import elementwise, reductions
from stillflow.api.renamed import renamed
from stillflow.core import dtypes, errors
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import FloatLike, IntLike, TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.shapes import compatible, is_static
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import constant_value


def _swap_with_last(x: Tensor, axis: Any, rank: Tensor, name: str | None = None) -> Tensor:
    last = elementwise.subtract(rank, 1)
    order = packing.concat([creation.range(axis), [last], creation.range(axis + 1, last), [axis]], 0)
    return shaping.transpose(x, order, name=name)


def _along_axis(build: Any, logits: Any, axis: Any, name: str | None) -> Tensor:
    logits = convert_to_tensor(logits)
    rank = logits.shape.rank
    if isinstance(axis, Tensor) and (known := constant_value(axis)) is not None:
        axis = int(known)
    if axis is None or axis == -1 or (rank is not None and axis == rank - 1):
        return build(logits, name=name)
    if rank is None or isinstance(axis, Tensor):
        counted = shaping.rank(logits)
        axes = creation.range(counted)
        # Gathering the axis checks it.
        axis = gathering.gather(axes, axis + counted * elementwise.cast(axis < 0, dtypes.int32))
        order = gathering.where_v2(raw.Equal(axes, axis), counted - 1, axes)
        order = gathering.where_v2(raw.Equal(axes, counted - 1), axis, order)
        result = shaping.transpose(build(shaping.transpose(logits, order)), order, name=name)
        result.set_shape(logits.shape)
        return result
    if not -rank <= axis < rank:
        raise errors.invalid(f"The axis {axis} must be in the range [{-rank}, {rank}) for logits of rank {rank}.")
    counted = shaping.rank(logits)
    if axis < 0:
        axis += counted
    counted, axis = shaping.rank(logits), axis % rank
    result = _swap_with_last(build(_swap_with_last(logits, axis, counted)), axis, counted, name)
    result.set_shape(logits.shape)
    return result


def softmax(
    logits: TensorLike, axis: IntLike | None = None, name: str | None = None, dim: IntLike | None = None
) -> Tensor:
    """`exp(logits) / sum(exp(logits))` along `axis`, by default the last: probabilities that add up to 1."""
    return _along_axis(raw.Softmax, logits, renamed("axis", axis, "dim", dim), name)


def log_softmax(
    logits: TensorLike, axis: IntLike | None = None, name: str | None = None, dim: IntLike | None = None
) -> Tensor:
    """`log(softmax(logits))` along `axis`, by default the last, without overflow or underflow."""
    return _along_axis(raw.LogSoftmax, logits, renamed("axis", axis, "dim", dim), name)


def _by_keyword(
    function: str, sentinel: object, labels: TensorLike | None, logits: TensorLike | None
) -> tuple[TensorLike, TensorLike]:
    if sentinel is not None:
        raise ValueError(f"Only call `{function}` with named arguments (labels=..., logits=...).")
    if labels is None or logits is None:
        raise ValueError(f"`{function}` needs both labels and logits.")
    return labels, logits


def _as_rows(x: Tensor) -> Tensor:
    rank = shaping.rank(x)
    width = slicing.slice(shaping.shape(x), [elementwise.subtract(rank, 1)], [1])
    rows = shaping.reshape(x, packing.concat([[-1], width], 0))
    extents: Any = x.extents
    if extents and is_static(extents[:-1]):
        rows.set_shape([math.prod(extents[:-1]), extents[-1]])
    return rows


def _moved_last(x: Tensor, axis: int, rank: Tensor) -> Tensor:
    return shaping.transpose(x, packing.concat([creation.range(axis), creation.range(axis + 1, rank), [axis]], 0))


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike, logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    """`-sum(labels * log_softmax(logits))` along the class axis, by default the last, which is dropped.

    `labels` are probabilities in the shape of `logits`, and get a gradient too.
    """
    axis = renamed("axis", axis, "dim", dim)
    axis = -1 if axis is None else axis
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits, labels = convert_to_tensor(logits, name="logits"), convert_to_tensor(labels, name="labels")
        narrow = logits.dtype in (dtypes.float16, dtypes.bfloat16)
        scores = elementwise.cast(logits, dtypes.float32) if narrow else logits
        labels, rank = elementwise.cast(labels, scores.dtype), shaping.rank(scores)
        if axis != -1:
            scores, labels = _moved_last(scores, axis, rank), _moved_last(labels, axis, rank)
        shape = shaping.shape(scores)
        loss = raw.SoftmaxCrossEntropyWithLogits(_as_rows(scores), _as_rows(labels), name=scope).loss
        loss = shaping.reshape(loss, slicing.slice(shape, [0], [elementwise.subtract(rank, 1)]))
        if logits.extents is not None:
            kept = list(logits.extents)
            del kept[axis]
            loss.set_shape(kept)
        return elementwise.cast(loss, logits.dtype) if narrow else loss


def softmax_cross_entropy_with_logits(
    _sentinel: object = None,
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """`-sum(labels * log_softmax(logits))` along the class axis, which is dropped.

    Pass both by keyword. `labels` are probabilities in the shape of `logits`. Unlike in the `_v2` form, they get no
    gradient.
    """
    axis = renamed("axis", axis, "dim", None if dim == -1 else dim)
    labels, logits = _by_keyword("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = shaping.stop_gradient(labels, name="labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: object = None,
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`-log_softmax(logits)[label]` for each example: logits [..., classes] and integer labels [...] give [...].

    Pass both by keyword.
    """
    labels, logits = _by_keyword("sparse_softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        narrow = logits.dtype == dtypes.float16
        scores = elementwise.cast(logits, dtypes.float32) if narrow else logits
        shape, rows = shaping.shape(labels), logits.extents and logits.extents[:-1]
        if logits.extents == () or not compatible(labels.extents, rows):
            raise ValueError(
                f"labels must have the shape of logits without its last axis, but they have {labels.shape} and "
                f"{logits.shape}. For one-hot labels, use softmax_cross_entropy_with_logits_v2."
            )
        if logits.shape.rank == 2:
            loss = raw.SparseSoftmaxCrossEntropyWithLogits(scores, labels, name=name).loss
        else:
            checks = []
            if not (is_static(labels.extents) and is_static(rows)):
                checks.append(assertions.assert_equal(shaping.shape(labels), shaping.shape(logits)[:-1]))
            with control_dependencies(checks):
                classes = shaping.shape(logits)[shaping.rank(logits) - 1]
                flat = shaping.reshape(scores, [-1, classes]), shaping.reshape(labels, [-1])
                loss = shaping.reshape(raw.SparseSoftmaxCrossEntropyWithLogits(*flat, name=name).loss, shape)
                loss.set_shape(labels.shape)
        return elementwise.cast(loss, dtypes.float16) if narrow else loss


def _alike(**pair: Any) -> list[Tensor]:
    a, b = tensors = [convert_to_tensor(value, name=name) for name, value in pair.items()]
    if not compatible(a.extents, b.extents):
        raise ValueError(f"{' and '.join(pair)} must have the same shape ({a.shape} vs {b.shape})")
    return tensors


def sigmoid_cross_entropy_with_logits(
    _sentinel: object = None,
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The binary cross-entropy of each `sigmoid(logit)` against a label from 0 to 1, without overflow.

    Pass both by keyword. They and the result have one shape.
    """
    labels, logits = _by_keyword("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _alike(logits=logits, labels=labels)
        # Selecting, unlike abs and relu, gives the right gradient at zero.
        zeros = creation.zeros_like(logits, logits.dtype)
        positive = logits >= zeros
        clipped, lowered = gathering.where(positive, logits, zeros), gathering.where(positive, -logits, logits)
        return elementwise.add(clipped - logits * labels, elementwise.log1p(elementwise.exp(lowered)), name=scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    pos_weight: FloatLike | np.ndarray | None = None,
    name: str | None = None,
    targets: TensorLike | None = None,
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the term for positive labels multiplied by `pos_weight`."""
    labels = renamed("labels", labels, "targets", targets)
    if pos_weight is None:
        raise TypeError("weighted_cross_entropy_with_logits needs pos_weight, the factor for positive labels.")
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _alike(logits=logits, labels=labels)
        weight = 1 + (pos_weight - 1) * labels
        linear = (1 - labels) * logits
        surprise = elementwise.log1p(elementwise.exp(-elementwise.abs(logits))) + raw.Relu(-logits)
        return elementwise.add(linear, weight * surprise, name=scope)


def log_poisson_loss(
    targets: TensorLike, log_input: TensorLike, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """`exp(log_input) - targets * log_input` for each element: a Poisson count's negative log likelihood.

    `compute_full_loss` adds the constant `log(targets!)`, by Stirling's formula.
    """
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        log_input, targets = _alike(log_input=log_input, targets=targets)
        loss = elementwise.exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        half, turn = constant(0.5, targets.dtype), constant(math.tau, targets.dtype)
        log_factorial = targets * elementwise.log(targets) - targets + half * elementwise.log(turn * targets)
        zeros, ones = creation.zeros_like(targets, targets.dtype), creation.ones_like(targets, targets.dtype)
        return loss + gathering.where(raw.LogicalAnd(targets >= zeros, targets <= ones), zeros, log_factorial)


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """`sum(t ** 2) / 2`, as a scalar."""
    return raw.L2Loss(t, name=name)


def compute_average_loss(
    per_example_loss: TensorLike, sample_weight: TensorLike | None = None, global_batch_size: IntLike | None = None
) -> Tensor:
    """The sum of the weighted losses, divided by `global_batch_size` or else by the extent of their first axis."""
    losses = convert_to_tensor(per_example_loss)
    if losses.extents == ():
        raise ValueError("per_example_loss needs a batch axis, but is a scalar.")
    if global_batch_size is None:
        global_batch_size = elementwise.cast(shaping.shape(losses)[0], losses.dtype)
    if sample_weight is not None:
        weights = elementwise.cast(sample_weight, losses.dtype)
        if weights.extents and losses.extents and len(weights.extents) != len(losses.extents):
            adjust = shaping.expand_dims if len(weights.extents) < len(losses.extents) else shaping.squeeze
            weights = adjust(weights, -1)
        losses *= weights
    return reductions.reduce_sum(losses) / global_batch_size


def scale_regularization_loss(regularization_loss: TensorLike) -> Tensor:
    """The sum of the losses, divided by the number of replicas, which here is 1."""
    return reductions.reduce_sum(regularization_loss) / 1  # by the number of replicas


if TYPE_CHECKING:

    class TopK(NamedTuple):
        values: Tensor
        indices: Tensor


def top_k(input: TensorLike, k: IntLike = 1, sorted: bool = True, name: str | None = None) -> TopK:
    """`(values, indices)` of the `k` largest elements along the last axis, largest first, ties by lower index."""
    return raw.TopKV2(input, k, sorted=sorted, name=name)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: IntLike, name: str | None = None) -> Tensor:
    """Bools [batch]: whether each target class is among the `k` highest in its row of `predictions`, ties included."""
    with name_scope(name, "in_top_k"):
        return raw.InTopKV2(predictions, targets, k, name=name)


def nth_element(input: TensorLike, n: IntLike, reverse: bool = False, name: str | None = None) -> Tensor:
    """What would be at index `n` if the last axis, which is dropped, were sorted; descending with `reverse`."""
    return raw.NthElement(input, n, reverse=reverse, name=name)
