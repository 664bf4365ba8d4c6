"""Attention layers, which are called on [query, value] or [query, value, key]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.api.keras.engine.layer import Layer
from stillflow.api.public import tf
from stillflow.core.kinds import Nest
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


def _not_later(scores: Tensor) -> Tensor:
    """True where a key's step is not after the query's."""
    shape = tf.shape(scores)
    shape = tf.concat([tf.ones_like(shape[:-2]), shape[-2:]], 0)
    return tf.greater_equal(*(tf.cumsum(tf.ones(shape, tf.int32), axis) for axis in (-2, -1)))


class BaseDenseAttention(Layer):
    """Mixes the values by the softmax of scores, which subclasses compute from the query and the key."""

    _config: tuple[str, ...] = ("causal",)

    def __init__(self, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.causal = causal
        self.supports_masking = True

    def _calculate_scores(self, query: Tensor, key: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _calculate_scores.")

    def _apply_scores(self, scores: Tensor, value: Tensor, scores_mask: Tensor | None = None) -> Tensor:
        if scores_mask is not None:
            scores -= 1e9 * tf.cast(tf.logical_not(scores_mask), tf.as_dtype(scores.dtype))
        return tf.matmul(tf.nn.softmax(scores), value)

    def _query_and_value_masks(self, inputs: Any, mask: Any) -> Sequence[Any]:
        if not isinstance(inputs, list | tuple) or len(inputs) not in (2, 3):
            raise ValueError(f"{type(self).__name__} must be called on [query, value] or [query, value, key].")
        if mask is not None and (not isinstance(mask, list | tuple) or len(mask) not in (2, len(inputs))):
            raise ValueError(f"The mask of {type(self).__name__} must be the list [query_mask, value_mask].")
        return (None, None) if mask is None else mask[:2]

    def call(self, inputs: Sequence[Tensor], mask: Nest = None) -> Tensor:
        """Masked values get no weight, and masked queries give zeros."""
        query_mask, allowed = self._query_and_value_masks(inputs, mask)
        scores = self._calculate_scores(query=inputs[0], key=inputs[-1])
        if allowed is not None:
            allowed = tf.expand_dims(allowed, -2)
        if self.causal:
            allowed = _not_later(scores) if allowed is None else tf.logical_and(allowed, _not_later(scores))
        mixed = self._apply_scores(scores=scores, value=inputs[1], scores_mask=allowed)
        return mixed if query_mask is None else mixed * tf.cast(tf.expand_dims(query_mask, -1), mixed.dtype)

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Tensor | None:
        """The query's mask."""
        query_mask, _ = self._query_and_value_masks(inputs, mask)
        return None if query_mask is None else tf.convert_to_tensor(query_mask)

    def compute_output_shape(self, input_shape: Nest) -> TensorShape:
        """The query's steps, with the value's depth."""
        return TensorShape(input_shape[0])[:-1].concatenate(TensorShape(input_shape[1])[-1:])


class Attention(BaseDenseAttention):
    """Scores by dot products, which `use_scale` multiplies by a learned number."""

    _config = ("causal", "use_scale")

    def __init__(self, use_scale: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_scale = use_scale

    def build(self, input_shape: Nest) -> None:
        """Makes the scale."""
        self.scale = self.add_weight("scale", (), initializer="ones") if self.use_scale else None
        self.built = True

    def _calculate_scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = tf.matmul(query, key, transpose_b=True)
        return scores if self.scale is None else scores * self.scale


class AdditiveAttention(BaseDenseAttention):
    """Scores by the sum of `tanh(query + key)`, whose features `use_scale` weights by a learned vector."""

    _config = ("causal", "use_scale")

    def __init__(self, use_scale: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_scale = use_scale

    def build(self, input_shape: Nest) -> None:
        """Makes the scale."""
        self.scale = self.add_weight("scale", TensorShape(input_shape[-1])[-1:]) if self.use_scale else None
        self.built = True

    def _calculate_scores(self, query: Tensor, key: Tensor) -> Tensor:
        features = tf.tanh(tf.expand_dims(query, -2) + tf.expand_dims(key, -3))
        return tf.reduce_sum((1.0 if self.scale is None else self.scale) * features, -1)
