"""Cross-entropies and connectionist temporal classification."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.backend.settings import epsilon
from stillflow.api.public import tf
from stillflow.core.composites import SparseTensor
from stillflow.core.kinds import Symbolic, TensorLike
from stillflow.core.tensor import Tensor


def _logits(output: Any, from_logits: bool, activation: str) -> Tensor | None:
    """Probabilities that come straight from their activation are scored by its input, which loses no precision."""
    if from_logits:
        return output
    return output.op.inputs[0] if isinstance(output, Tensor) and output.op.type == activation else None


def _away_from_the_ends(probabilities: Tensor) -> Tensor:
    margin = tf.constant(epsilon(), probabilities.dtype.base_dtype)
    return tf.clip_by_value(probabilities, margin, 1.0 - margin)


def categorical_crossentropy(target: Symbolic, output: Tensor, from_logits: bool = False, axis: int = -1) -> Tensor:
    """The cross-entropy between distributions over the classes along `axis`."""
    if (logits := _logits(output, from_logits, "Softmax")) is not None:
        return tf.nn.softmax_cross_entropy_with_logits_v2(target, logits, axis)
    shares = _away_from_the_ends(output / tf.reduce_sum(output, axis, True))
    return -tf.reduce_sum(target * tf.log(shares), axis)


def sparse_categorical_crossentropy(target: Any, output: Tensor, from_logits: bool = False, axis: int = -1) -> Tensor:
    """The cross-entropy for targets that are class numbers."""
    logits = _logits(output, from_logits, "Softmax")
    logits = tf.log(_away_from_the_ends(output)) if logits is None else logits
    rank = len(logits.shape) if isinstance(logits.shape, tuple) else logits.shape.ndims
    if rank is None and axis != -1:
        raise ValueError(f"axis={axis} needs an output of known rank; set its shape, or put the classes last.")
    if rank is not None and (axis := axis % rank) != rank - 1:
        logits = tf.transpose(logits, [*range(axis), *range(axis + 1, rank), axis])
    labels, sizes = tf.cast(target, tf.int64), tf.shape(logits)
    if rank is None or labels.shape.ndims in (None, rank - 1):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    labels, logits = tf.reshape(labels, [-1]), tf.reshape(logits, [-1, sizes[-1]])
    flat = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return tf.reshape(flat, sizes[:-1]) if rank > 2 else flat


def binary_crossentropy(target: Symbolic, output: Tensor, from_logits: bool = False) -> Tensor:
    """The cross-entropy of each element, as a choice between 0 and 1."""
    if (logits := _logits(output, from_logits, "Sigmoid")) is not None:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=logits)
    chance = _away_from_the_ends(output)
    return -(target * tf.log(chance + epsilon()) + (1 - target) * tf.log(1 - chance + epsilon()))


def ctc_label_dense_to_sparse(labels: TensorLike, label_lengths: TensorLike) -> SparseTensor:
    """The first `label_lengths[i]` labels of each row `i`."""
    sizes = tf.shape(labels)
    indices = tf.where(tf.sequence_mask(label_lengths, sizes[1]))
    return SparseTensor(indices, tf.gather_nd(labels, indices), tf.cast(sizes, tf.int64))


def _time_major_logarithms(y_pred: TensorLike) -> Tensor:
    return tf.log(tf.transpose(y_pred, [1, 0, 2]) + epsilon())


def ctc_batch_cost(
    y_true: TensorLike, y_pred: TensorLike, input_length: TensorLike, label_length: TensorLike
) -> Tensor:
    """The CTC loss of each example, as a column. Both lengths are columns too."""
    label_length, input_length = (tf.cast(tf.squeeze(each, -1), tf.int32) for each in (label_length, input_length))
    labels = tf.cast(ctc_label_dense_to_sparse(y_true, label_length), tf.int32)
    return tf.expand_dims(tf.nn.ctc_loss(labels, _time_major_logarithms(y_pred), input_length), 1)


def ctc_decode(
    y_pred: TensorLike, input_length: TensorLike, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Tensor], Tensor]:
    """The likeliest label sequences, padded with -1, and their log probabilities."""
    scores, lengths = _time_major_logarithms(y_pred), tf.cast(input_length, tf.int32)
    if greedy:
        paths, likelihoods = tf.nn.ctc_greedy_decoder(scores, lengths)
    else:
        paths, likelihoods = tf.nn.ctc_beam_search_decoder(scores, lengths, beam_width, top_paths)
    return [tf.sparse_to_dense(path.indices, path.dense_shape, path.values, -1) for path in paths], likelihoods
