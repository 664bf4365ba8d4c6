"""The later `MultiHeadAttention`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.later.stored import Stored, weight_settings
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


class MultiHeadAttention(Stored):
    """Attention with several heads, over sequences."""

    _defaults: ClassVar[Config] = {"num_heads": 1, "key_dim": 1, "value_dim": None, "dropout": 0.0, "use_bias": True}
    _defaults |= dict.fromkeys(("output_shape", "attention_axes", "query_shape", "key_shape", "value_shape"))
    _defaults |= weight_settings(kernel="glorot_uniform", bias="zeros") | {"activity_regularizer": None}

    def _projection(self, role: str, rows: Sequence[int], columns: Sequence[int]) -> tuple[Any, Any]:
        with tf.name_scope(role):
            kernel = self._weight("kernel", [*rows, *columns], "kernel")
            return kernel, self._weight("bias", columns, "bias") if self.given.use_bias else 0.0

    def _build_for(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        if any(K.ndim(each) != 3 for each in (query, key, value)):
            raise NotImplementedError(f"{self.name!r} attends over more than one axis; supply the class.")
        mixed = [self.given.num_heads, self.given.value_dim or self.given.key_dim]
        width = tf.nest.flatten(self.given.output_shape or int(query.shape[-1]))
        self._projections = (
            self._projection("query", [int(query.shape[-1])], [self.given.num_heads, self.given.key_dim]),
            self._projection("key", [int(key.shape[-1])], [self.given.num_heads, self.given.key_dim]),
            self._projection("value", [int(value.shape[-1])], mixed),
            self._projection("attention_output", mixed, width),
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return [mask, None] if self._gives_scores else mask

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        attention_mask: Any = None,
        return_attention_scores: bool = False,
        training: Any = None,
        use_causal_mask: bool = False,
    ) -> Any:
        sources = query, value if key is None else key, value
        if not self.weights:
            self._build_for(*sources)
        self._gives_scores = return_attention_scores
        q, k, v = (tf.tensordot(x, kernel, 1) + bias for x, (kernel, bias) in zip(sources, self._projections))
        scores = tf.einsum("bqhd,bkhd->bhqk", q / math.sqrt(self.given.key_dim), k)
        masks = [] if attention_mask is None else [tf.expand_dims(attention_mask, -3)]
        for source, axes in zip(sources, (np.s_[:, None, :, None], *[np.s_[:, None, None, :]] * 2)):
            if (mask := getattr(source, "_keras_mask", None)) is not None:
                masks.append(mask[axes])
        if use_causal_mask:
            masks.append(tf.linalg.band_part(tf.ones(tf.shape(scores)[2:]), -1, 0))
        if masks:
            allowed = functools.reduce(operator.mul, (tf.cast(each, scores.dtype) for each in masks))
            scores -= 1e9 * (1 - allowed)
        shares = used = tf.nn.softmax(scores)
        if self.given.dropout:
            used = K.in_train_phase(lambda: K.dropout(shares, self.given.dropout), shares, training)
        kernel, bias = self._projections[3]
        output = tf.tensordot(tf.einsum("bhqk,bkhd->bqhd", used, v), kernel, 2) + bias
        return (output, shares) if return_attention_scores else output
