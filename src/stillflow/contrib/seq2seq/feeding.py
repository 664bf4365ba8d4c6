"""The `Helper` classes, which choose what a decoder reads at its next step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.public import tf
from stillflow.api.rnn.stepping import transpose_batch_time
from stillflow.core import dtypes
from stillflow.core.kinds import FloatLike, IntLike, Nest, ShapeLike, TensorLike
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor


def as_embedding_function(embedding: Any) -> Any:
    return embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)


def of_rank(value: Any, ranks: tuple[int, ...], name: str, dtype: Any = None) -> Tensor:
    tensor = tf.convert_to_tensor(value, dtype, name)
    if tensor.shape.rank not in ranks:
        raise ValueError(f"{name} must have rank {' or '.join(map(str, ranks))}, but its shape is {tensor.shape}.")
    return tensor


def _by_step(inputs: Tensor) -> Any:
    return tf.TensorArray(inputs.dtype, tf.shape(inputs)[0], element_shape=inputs.shape[1:]).unstack(inputs)


def _draw_classes(logits: Tensor, seed: int | None) -> Tensor:
    return tf.multinomial(logits, 1, seed, output_dtype=tf.int32)[:, 0]


class Helper:
    """Subclasses give `batch_size`, `sample_ids_shape` and `sample_ids_dtype`, and the three methods."""

    _batch_size: Any = None
    _sample_ids_shape = TensorShape([])
    _sample_ids_dtype = dtypes.int32

    @property
    def batch_size(self) -> Tensor:
        """The number of examples, as a scalar tensor."""
        if self._batch_size is None:
            raise ValueError(f"This {type(self).__name__} has no batch_size yet: call initialize first.")
        return self._batch_size

    sample_ids_shape = property(lambda self: self._sample_ids_shape, doc="The shape of one example's sample.")
    sample_ids_dtype = property(lambda self: self._sample_ids_dtype, doc="The type of the samples.")

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nest]:
        """Which sequences are finished from the start, and the first inputs."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize.")

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:
        """What the decoder emits at step `time`, given the cell's `outputs`: usually ids, [batch]."""
        raise NotImplementedError(f"{type(self).__name__} must define sample.")

    def next_inputs(
        self, time: Tensor, outputs: Nest, state: Nest, sample_ids: Nest, name: str | None = None
    ) -> tuple[Tensor, Nest, Nest]:
        """Which sequences are finished, the next inputs, and the next state."""
        raise NotImplementedError(f"{type(self).__name__} must define next_inputs.")


class CustomHelper(Helper):
    """A helper whose three methods are the given functions."""

    def __init__(
        self,
        initialize_fn: Callable[..., Any],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: ShapeLike | None = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = initialize_fn, sample_fn, next_inputs_fn
        self._sample_ids_shape, self._sample_ids_dtype = (
            TensorShape(sample_ids_shape or []),
            sample_ids_dtype or tf.int32,
        )

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nest]:
        with tf.name_scope(name, type(self).__name__ + "Initialize"):
            finished, inputs = self._initialize_fn()
            if self._batch_size is None:
                self._batch_size = tf.size(finished)
            return finished, inputs

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:
        with tf.name_scope(name, type(self).__name__ + "Sample"):
            return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Tensor, outputs: Nest, state: Nest, sample_ids: Nest, name: str | None = None
    ) -> tuple[Tensor, Nest, Nest]:
        with tf.name_scope(name, type(self).__name__ + "NextInputs"):
            return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    """Feeds the true sequence, whatever the decoder said."""

    def __init__(
        self, inputs: Nest, sequence_length: TensorLike, time_major: bool = False, name: str | None = None
    ) -> None:
        with tf.name_scope(name, "TrainingHelper", [inputs, sequence_length]):
            self._inputs = steps = tf.convert_to_tensor(inputs, name="inputs")
            steps = steps if time_major else transpose_batch_time(steps)
            self._input_tas = _by_step(steps)
            self._sequence_length = of_rank(sequence_length, (1,), "sequence_length")
            self._zero_inputs = tf.zeros_like(steps[0, :])
            self._batch_size = tf.size(sequence_length)

    inputs = property(lambda self: self._inputs, doc="The true inputs, as they were given.")
    sequence_length = property(lambda self: self._sequence_length, doc="The number of steps of each example, [batch].")

    def _read(self, time: Any, finished: Tensor) -> Tensor:
        return tf.cond(tf.reduce_all(finished), lambda: self._zero_inputs, lambda: self._input_tas.read(time))

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nest]:
        with tf.name_scope(name, "TrainingHelperInitialize"):
            finished = tf.equal(0, self._sequence_length)
            return finished, self._read(0, finished)

    def sample(self, time: Tensor, outputs: Nest, name: str | None = None, **unused_kwargs: Any) -> Nest:  # type: ignore[override]
        with tf.name_scope(name, "TrainingHelperSample"):
            return tf.cast(tf.argmax(outputs, -1), tf.int32)

    def next_inputs(  # type: ignore[override]
        self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None, **unused_kwargs: Any
    ) -> tuple[Tensor, Nest, Nest]:
        with tf.name_scope(name, "TrainingHelperNextInputs"):
            later = time + 1
            finished = later >= self._sequence_length
            return finished, self._read(later, finished), state


class _ScheduledHelper(TrainingHelper):
    """Now and then feeds a sequence what the decoder said, instead of the truth."""

    def __init__(
        self, inputs: Nest, sequence_length: TensorLike, probability: FloatLike, time_major: bool, name: str | None
    ) -> None:
        self._sampling_probability = of_rank(probability, (0, 1), "sampling_probability")
        super().__init__(inputs, sequence_length, time_major, name)

    def _toss(self, seed: int | None) -> Tensor:
        return (
            tf.random_uniform([self.batch_size], dtype=self._sampling_probability.dtype, seed=seed)
            < self._sampling_probability
        )

    def _own_inputs(self, time: Tensor, outputs: Tensor, sample_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Which sequences go on from their own output, and inputs that are right for those."""
        raise NotImplementedError

    def next_inputs(  # type: ignore[override]
        self, time: Tensor, outputs: Nest, state: Nest, sample_ids: Nest, name: str | None = None
    ) -> tuple[Tensor, Nest, Nest]:
        with tf.name_scope(name, type(self).__name__ + "NextInputs"):
            finished, truth, state = super().next_inputs(time, outputs, state, name)
            mixed = tf.cond(
                tf.reduce_all(finished),
                lambda: truth,
                lambda: tf.where(*self._own_inputs(time, outputs, sample_ids), truth),
            )
            return finished, mixed, state


class ScheduledEmbeddingTrainingHelper(_ScheduledHelper):
    """Feeds the true input, or with `sampling_probability` the embedding of an id drawn from the last output.

    The sample is -1 where nothing was drawn.
    """

    def __init__(
        self,
        inputs: Nest,
        sequence_length: TensorLike,
        embedding: TensorLike | Callable[[Tensor], Tensor],
        sampling_probability: FloatLike,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        self._embedding_fn, self._seed, self._scheduling_seed = as_embedding_function(embedding), seed, scheduling_seed
        with tf.name_scope(name, "ScheduledEmbeddingSamplingWrapper"):
            super().__init__(inputs, sequence_length, sampling_probability, time_major, name)

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:  # type: ignore[override]
        with tf.name_scope(name, "ScheduledEmbeddingTrainingHelperSample"):
            chosen = self._toss(self._scheduling_seed)
            return tf.where(chosen, _draw_classes(outputs, self._seed), tf.fill([self.batch_size], -1))

    def _own_inputs(self, time: Tensor, outputs: Tensor, sample_ids: Tensor) -> tuple[Tensor, Tensor]:
        return sample_ids > -1, self._embedding_fn(tf.maximum(sample_ids, 0))


class ScheduledOutputTrainingHelper(_ScheduledHelper):
    """Feeds the true input, or with `sampling_probability` the last output itself. The sample is 1 where it did so."""

    def __init__(
        self,
        inputs: Nest,
        sequence_length: TensorLike,
        sampling_probability: FloatLike,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[..., Any] | None = None,
        auxiliary_inputs: TensorLike | None = None,
        name: str | None = None,
    ) -> None:
        self._seed, self._next_inputs_fn, self._auxiliary = seed, next_inputs_fn, None
        with tf.name_scope(name, "ScheduledOutputTrainingHelper"):
            if auxiliary_inputs is not None:
                more = tf.convert_to_tensor(auxiliary_inputs, name="auxiliary_inputs")
                inputs = tf.concat([inputs, more], -1)
                self._auxiliary = _by_step(more if time_major else transpose_batch_time(more))
            super().__init__(inputs, sequence_length, sampling_probability, time_major, name)

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:  # type: ignore[override]
        with tf.name_scope(name, "ScheduledOutputTrainingHelperSample"):
            return tf.cast(self._toss(self._seed), tf.int32)

    def _own_inputs(self, time: Tensor, outputs: Tensor, sample_ids: Tensor) -> tuple[Tensor, Tensor]:
        own = self._next_inputs_fn(outputs) if self._next_inputs_fn else outputs
        return sample_ids > 0, own if self._auxiliary is None else tf.concat([own, self._auxiliary.read(time + 1)], -1)


class _FreeRunningHelper(Helper):
    _start_inputs: Tensor

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nest]:
        return tf.tile([False], [self._batch_size]), self._start_inputs


class GreedyEmbeddingHelper(_FreeRunningHelper):
    """Feeds the embedding of the likeliest token."""

    def __init__(
        self, embedding: TensorLike | Callable[[Tensor], Tensor], start_tokens: TensorLike, end_token: IntLike
    ) -> None:
        self._embedding_fn = as_embedding_function(embedding)
        self._start_tokens = of_rank(start_tokens, (1,), "start_tokens", tf.int32)
        self._end_token = of_rank(end_token, (0,), "end_token", tf.int32)
        self._batch_size = tf.size(start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:
        return tf.argmax(outputs, -1, output_type=tf.int32)

    def next_inputs(
        self, time: Tensor, outputs: Nest, state: Nest, sample_ids: Nest, name: str | None = None
    ) -> tuple[Tensor, Nest, Nest]:
        finished = tf.equal(sample_ids, self._end_token)
        inputs = tf.cond(tf.reduce_all(finished), lambda: self._start_inputs, lambda: self._embedding_fn(sample_ids))
        return finished, inputs, state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of a token drawn from the decoder's distribution."""

    def __init__(
        self,
        embedding: TensorLike | Callable[[Tensor], Tensor],
        start_tokens: TensorLike,
        end_token: IntLike,
        softmax_temperature: FloatLike | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:
        temperature = self._softmax_temperature
        return _draw_classes(outputs if temperature is None else outputs / temperature, self._seed)


class InferenceHelper(_FreeRunningHelper):
    """Decodes from `start_inputs` with any kind of sample: `sample_fn` makes it, and `end_fn` says who is done."""

    def __init__(
        self,
        sample_fn: Callable[..., Any],
        sample_shape: ShapeLike,
        sample_dtype: Any,
        start_inputs: Nest,
        end_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any] | None = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn
        self._sample_ids_shape, self._sample_ids_dtype = TensorShape(sample_shape), sample_dtype
        self._batch_size = tf.shape(start_inputs)[0]
        self._start_inputs = tf.convert_to_tensor(start_inputs, name="start_inputs")

    def sample(self, time: Tensor, outputs: Nest, state: Nest, name: str | None = None) -> Nest:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Tensor, outputs: Nest, state: Nest, sample_ids: Nest, name: str | None = None
    ) -> tuple[Tensor, Nest, Nest]:
        inputs = self._next_inputs_fn(sample_ids) if self._next_inputs_fn else sample_ids
        return self._end_fn(sample_ids), inputs, state
