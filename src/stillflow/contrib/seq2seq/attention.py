"""Attention mechanisms: each turns a query into weights over a memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.public import tf
from stillflow.api.rnn.base import extent_of, zero_state_tensors
from stillflow.core import nest
from stillflow.core.kinds import DTypeLike, FloatLike, IntLike, Nest, TensorLike
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.keras.engine.layer import Layer


class AttentionMechanism:
    """Subclasses give `alignments_size` and `state_size`, and `(query, state)` gives alignments and the next state."""


def _masked_memory(memory: Any, lengths: Any, check_depth: bool) -> Any:
    memory = nest.map_structure(lambda each: tf.convert_to_tensor(each, name="memory"), memory)
    parts = nest.flatten(memory)
    if check_depth and not all(each.shape[2:].is_fully_defined() for each in parts):
        raise ValueError(f"The memory's shape must be known beyond batch and time, but it is {memory}.")
    if lengths is None:
        return memory
    lengths = tf.convert_to_tensor(lengths, name="memory_sequence_length")
    mask = tf.sequence_mask(lengths, tf.shape(parts[0])[1], parts[0].dtype)

    def masked(part: Tensor) -> Tensor:
        ones = tf.ones((part.shape.rank or tf.rank(part)) - 2, tf.int32)
        return part * tf.reshape(mask, tf.concat((tf.shape(mask), ones), 0))

    return nest.map_structure(masked, memory)


class BaseAttentionMechanism(AttentionMechanism):
    """Holds the masked memory as `values`, and its projection as `keys`."""

    def __init__(
        self,
        query_layer: Any,
        memory: TensorLike,
        probability_fn: Any,
        memory_sequence_length: TensorLike | None = None,
        memory_layer: Layer | None = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: FloatLike | None = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> None:
        if not callable(probability_fn):
            raise TypeError(f"probability_fn must be callable, not {probability_fn!r}.")
        self._query_layer, self._memory_layer, self._name = query_layer, memory_layer, name
        self._to_probabilities, self._lengths = probability_fn, memory_sequence_length
        self._mask_value = -math.inf if score_mask_value is None else score_mask_value
        with tf.name_scope(name, "BaseAttentionMechanismInit", nest.flatten(memory)):
            self._values = _masked_memory(memory, memory_sequence_length, check_inner_dims_defined)
            self._keys = memory_layer(self._values) if memory_layer else self._values
            if custom_key_value_fn is not None:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)
            self._batch_size, self._alignments_size = extent_of(self._keys, 0), extent_of(self._keys, 1)
        self.dtype = self._keys.dtype.base_dtype.name

    memory_layer = property(lambda self: self._memory_layer, doc="The layer that makes `keys` of the memory, if any.")
    query_layer = property(lambda self: self._query_layer, doc="The layer that a query goes through, if any.")

    @property
    def values(self) -> Tensor:
        """The memory, [batch, time, depth], with zeros past each length."""
        return self._values

    @property
    def keys(self) -> Tensor:
        """What queries are scored against, [batch, time, num_units]."""
        return self._keys

    @property
    def batch_size(self) -> int | Tensor:
        """The memory's number of examples: an int if it is known, or else a tensor."""
        return self._batch_size

    @property
    def alignments_size(self) -> int | Tensor:
        """The memory's number of steps: an int if it is known, or else a tensor."""
        return self._alignments_size

    @property
    def state_size(self) -> int | Tensor:
        """The width of the state, which is the last alignments."""
        return self._alignments_size

    def initial_alignments(self, batch_size: IntLike, dtype: DTypeLike) -> Tensor:
        """The alignments before the first step, [batch, time]: zeros, or for monotonic attention a 1 at the start."""
        return zero_state_tensors(self._alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: IntLike, dtype: DTypeLike) -> Tensor:
        """The state before the first step, which is the initial alignments."""
        return self.initial_alignments(batch_size, dtype)

    def _probability_fn(self, score: Tensor, previous: Any) -> Tensor:
        if self._lengths is not None:
            filled = tf.assert_positive(self._lengths, message="Every memory_sequence_length must be at least 1.")
            with tf.control_dependencies([filled]):
                mask = tf.sequence_mask(self._lengths, tf.shape(score)[1])
            score = tf.where(mask, score, self._mask_value * tf.ones_like(score))
        return self._to_probabilities(score, previous)


def _projection(units: int, name: str, dtype: Any) -> Any:
    return tf.layers.Dense(units, name=name, use_bias=False, dtype=dtype or tf.float32)


class _Scored(BaseAttentionMechanism):
    """Multiplicative scores, or additive ones if there is a query layer."""

    _scope_name: str
    _projects_query = False

    def __init__(
        self,
        units: int,
        memory: TensorLike,
        lengths: Any,
        gain: bool,
        probability: Any,
        dtype: DTypeLike | None,
        **rest: Any,
    ) -> None:
        self._num_units, self._gain = units, gain
        query_layer = _projection(units, "query_layer", dtype) if self._projects_query else None
        super().__init__(query_layer, memory, probability, lengths, _projection(units, "memory_layer", dtype), **rest)

    def _multiplicative(self, query: Tensor) -> Tensor:
        if query.shape[-1] != self._keys.shape[-1]:
            raise ValueError(f"num_units must be the query's depth, {query.shape[-1]}, not {self._keys.shape[-1]}.")
        gain = tf.get_variable("attention_g", (), query.dtype, tf.ones_initializer()) if self._gain else None
        score = tf.squeeze(tf.matmul(tf.expand_dims(query, 1), self._keys, transpose_b=True), [1])
        return score if gain is None else gain * score

    def _additive(self, query: Tensor) -> Tensor:
        query, units = self._query_layer(query), self._num_units
        weights = tf.get_variable("attention_v", [units], query.dtype)
        if not self._gain:
            query = tf.expand_dims(query, 1)
            return tf.reduce_sum(weights * tf.tanh(self._keys + query), [2])
        gain = tf.get_variable("attention_g", (), query.dtype, tf.constant_initializer(math.sqrt(1 / units)))
        bias = tf.get_variable("attention_b", [units], query.dtype, tf.zeros_initializer())
        query = tf.expand_dims(query, 1)
        weights = gain * weights * tf.rsqrt(tf.reduce_sum(tf.square(weights)))
        return tf.reduce_sum(weights * tf.tanh(self._keys + query + bias), [2])

    def _score(self, query: Tensor) -> Tensor:
        return self._additive(query) if self._projects_query else self._multiplicative(query)

    def __call__(self, query: Tensor, state: Nest) -> tuple[Tensor, Tensor]:
        with tf.variable_scope(None, self._scope_name, [query]):
            score = self._score(query)
        alignments = self._probability_fn(score, state)
        return alignments, alignments


def _memoryless(probability_fn: Any) -> Any:
    return lambda score, previous: (probability_fn or tf.nn.softmax)(score)


class LuongAttention(_Scored):
    """Multiplicative attention over `memory` [batch, time, depth]: the score is `query . key`.

    The query must be `num_units` wide. `scale` adds a learned factor.
    """

    _scope_name = "luong_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike | None = None,
        scale: bool = False,
        probability_fn: Callable[..., Any] | None = None,
        score_mask_value: FloatLike | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str = "LuongAttention",
    ) -> None:
        rest = {"score_mask_value": score_mask_value, "custom_key_value_fn": custom_key_value_fn, "name": name}
        super().__init__(num_units, memory, memory_sequence_length, scale, _memoryless(probability_fn), dtype, **rest)


class BahdanauAttention(_Scored):
    """Additive attention over `memory` [batch, time, depth]: the score is `v . tanh(key + W query)`.

    `normalize` gives `v` a learned length, and adds a bias.
    """

    _scope_name, _projects_query = "bahdanau_attention", True

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike | None = None,
        normalize: bool = False,
        probability_fn: Callable[..., Any] | None = None,
        score_mask_value: FloatLike | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        rest = {"score_mask_value": score_mask_value, "custom_key_value_fn": custom_key_value_fn, "name": name}
        super().__init__(
            num_units, memory, memory_sequence_length, normalize, _memoryless(probability_fn), dtype, **rest
        )


def hardmax(logits: TensorLike, name: str | None = None) -> Tensor:
    """A 1 at the largest element along the last axis, and 0 elsewhere."""
    with tf.name_scope(name, "Hardmax", [logits]):
        logits = tf.convert_to_tensor(logits, name="logits")
        depth = extent_of(logits, -1)
        return tf.one_hot(tf.argmax(logits, -1), depth, dtype=logits.dtype)


def safe_cumprod(x: TensorLike, *args: Any, **kwargs: Any) -> Tensor:
    """`cumprod` of probabilities, computed from their logarithms so that the gradient is finite at zero."""
    with tf.name_scope(None, "SafeCumprod", [x]):
        x = tf.convert_to_tensor(x, name="x")
        return tf.exp(tf.cumsum(tf.log(tf.clip_by_value(x, np.finfo(x.dtype.as_numpy_dtype).tiny, 1)), *args, **kwargs))


def monotonic_attention(p_choose_i: TensorLike, previous_attention: TensorLike, mode: str) -> Tensor:
    """The chance of stopping at each position, moving on from the previous one (Raffel and others, 2017)."""
    stop = tf.convert_to_tensor(p_choose_i, name="p_choose_i")
    previous = tf.convert_to_tensor(previous_attention, name="previous_attention")
    if mode == "parallel":
        passed = safe_cumprod(1 - stop, axis=1, exclusive=True)
        return stop * passed * tf.cumsum(previous / tf.clip_by_value(passed, 1e-10, 1.0), axis=1)
    if mode == "hard":
        stop *= tf.cumsum(previous, axis=1)
        return stop * tf.cumprod(1 - stop, axis=1, exclusive=True)
    if mode != "recursive":
        raise ValueError(f'mode must be "recursive", "parallel" or "hard", not {mode!r}.')
    moves_on = tf.pad(1 - stop[:, :-1], [[0, 0], [1, 0]])
    columns = [tf.transpose(moves_on), tf.transpose(previous)]
    return stop * tf.transpose(tf.scan(lambda came, at: came * at[0] + at[1], columns, tf.zeros_like(stop[:, 0])))


def _monotonic(noise: float, seed: int | None, mode: str) -> Any:
    def probabilities(score: Tensor, previous: Tensor) -> Tensor:
        if noise > 0:
            score += noise * tf.random_normal(tf.shape(score), dtype=score.dtype, seed=seed)
        return monotonic_attention(
            tf.cast(score > 0, score.dtype) if mode == "hard" else tf.sigmoid(score), previous, mode
        )

    return probabilities


class _Monotonic(_Scored):
    _score_bias_init: Any

    def initial_alignments(self, batch_size: IntLike, dtype: DTypeLike) -> Tensor:
        return tf.one_hot(tf.zeros((batch_size,), tf.int32), self._alignments_size, dtype=dtype)

    def _score(self, query: Tensor) -> Tensor:
        score = super()._score(query)
        return score + tf.get_variable("attention_score_bias", dtype=score.dtype, initializer=self._score_bias_init)


class LuongMonotonicAttention(_Monotonic):
    """Luong's scores, with attention that only moves forward through the memory."""

    _scope_name = "luong_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike | None = None,
        scale: bool = False,
        score_mask_value: FloatLike | None = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike | None = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        self._score_bias_init, probability = score_bias_init, _monotonic(sigmoid_noise, sigmoid_noise_seed, mode)
        rest = {"score_mask_value": score_mask_value, "name": name}
        super().__init__(num_units, memory, memory_sequence_length, scale, probability, dtype, **rest)


class BahdanauMonotonicAttention(_Monotonic):
    """Bahdanau's scores, with attention that only moves forward through the memory."""

    _scope_name, _projects_query = "bahdanau_monotonic_attention", True

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike | None = None,
        normalize: bool = False,
        score_mask_value: FloatLike | None = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike | None = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        self._score_bias_init, probability = score_bias_init, _monotonic(sigmoid_noise, sigmoid_noise_seed, mode)
        rest = {"score_mask_value": score_mask_value, "name": name}
        super().__init__(num_units, memory, memory_sequence_length, normalize, probability, dtype, **rest)
