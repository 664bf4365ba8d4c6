"""Candidate samplers, and the losses that score a sample of the classes instead of all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stillflow.api.array import creation, packing, shaping, slicing
from stillflow.api.math import elementwise, products
from stillflow.api.nn import classification, embeddings
from stillflow.api.nn.embeddings import Embedding
from stillflow.api.random.seeds import seed_attrs
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Sample: TypeAlias = tuple[Tensor, Tensor, Tensor]


def _over_range(op_type: str, public_name: str, odds: str) -> Callable[..., Sample]:
    def sampler(
        true_classes: TensorLike,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Sample:
        attrs = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
        return getattr(raw, op_type)(true_classes, name=name, **attrs, **seed_attrs(seed))

    docstring = f"""Draws `num_sampled` classes from [0, range_max), {odds}.

    Gives them, and the expected counts in such a draw of `true_classes`, int64 [batch, num_true], and of themselves.
    """
    return elementwise.named(sampler, public_name, docstring)


uniform_candidate_sampler = _over_range("UniformCandidateSampler", "uniform_candidate_sampler", "all equally likely")
log_uniform_candidate_sampler = _over_range(
    "LogUniformCandidateSampler", "log_uniform_candidate_sampler", "by Zipf's law, for ids sorted by falling frequency"
)
learned_unigram_candidate_sampler = _over_range(
    "LearnedUnigramCandidateSampler", "learned_unigram_candidate_sampler", "by how often each has been a true class"
)


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Draws `num_sampled` classes by the weights in `unigrams` or `vocab_file`, each raised to `distortion`.

    Gives them, and the expected counts in such a draw of `true_classes`, int64 [batch, num_true], and of themselves.
    """
    return raw.FixedUnigramCandidateSampler(
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=unigrams,
        name=name,
        **seed_attrs(seed),
    )


def all_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """A sampler for tests, which gives every class from 0 to `num_sampled - 1`, and expected counts of 1."""
    return raw.AllCandidateSampler(
        true_classes, num_true=num_true, num_sampled=num_sampled, unique=unique, name=name, **seed_attrs(seed)
    )


def compute_accidental_hits(
    true_classes: TensorLike,
    sampled_candidates: TensorLike,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Where a sampled class is one of a row's true classes: the rows, the places among the samples, and weights.

    The weights are hugely negative, so that adding them to those logits rules the samples out.
    """
    return raw.ComputeAccidentalHits(true_classes, sampled_candidates, num_true=num_true, name=name, **seed_attrs(seed))


def _row_sums(x: Tensor) -> Tensor:
    return shaping.reshape(products.matmul(x, creation.ones(packing.stack([shaping.shape(x)[1], 1]), x.dtype)), [-1])


def _hit_penalties(labels: Tensor, sampled: Tensor, num_true: int, num_sampled: int, dtype: Any) -> Tensor:
    """Hugely negative where a sampled class is one of the row's true ones, and zero elsewhere."""
    rows, columns, penalties = compute_accidental_hits(labels, sampled, num_true)
    places = [shaping.reshape(rows, [-1, 1]), shaping.reshape(elementwise.cast(columns, dtypes.int32), [-1, 1])]
    indices = packing.concat(places, 1, "sparse_indices")
    shape = packing.concat([shaping.shape(labels)[:1], shaping.expand_dims(num_sampled, 0)], 0)
    return raw.SparseToDense(indices, shape, elementwise.cast(penalties, dtype), 0.0, validate_indices=False)


def compute_sampled_logits(
    weights: Embedding,
    biases: Embedding,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    subtract_log_q: bool = True,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Logits and targets, each [batch, num_true + num_sampled], for the true classes and then the sampled ones."""

    def look_up(table: Any) -> Tensor:
        return elementwise.cast(embeddings.embedding_lookup(table, ids, partition_strategy), dtype)

    with name_scope(name, "compute_sampled_logits", [*embeddings.shards_of(weights), biases, inputs, labels]):
        inputs, labels = convert_to_tensor(inputs), elementwise.cast(labels, dtypes.int64)
        dtype, flat = inputs.dtype, shaping.reshape(labels, [-1])
        if sampled_values is None:
            sampled_values = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
        sampled, true_counts, sampled_counts = map(shaping.stop_gradient, sampled_values)
        sampled = elementwise.cast(sampled, dtypes.int64)
        ids = packing.concat([flat, sampled], 0)
        rows = look_up(weights)
        true_rows = slicing.slice(rows, [0, 0], packing.stack([shaping.shape(flat)[0], -1]))
        other_rows = slicing.slice(rows, packing.stack([shaping.shape(flat)[0], 0]), [-1, -1])
        others = products.matmul(inputs, other_rows, transpose_b=True)
        offsets = look_up(biases)
        true_offsets = slicing.slice(offsets, [0], shaping.shape(flat))
        other_offsets = slicing.slice(offsets, shaping.shape(flat), [-1])
        depth = shaping.shape(true_rows)[1:2]
        by_example = packing.concat([[-1, num_true], depth], 0)
        terms = elementwise.multiply(shaping.expand_dims(inputs, 1), shaping.reshape(true_rows, by_example))
        true = shaping.reshape(_row_sums(shaping.reshape(terms, packing.concat([[-1], depth], 0))), [-1, num_true])
        true += shaping.reshape(true_offsets, [-1, num_true])
        others += other_offsets
        if remove_accidental_hits:
            others += _hit_penalties(labels, sampled, num_true, num_sampled, others.dtype)
        if subtract_log_q:
            true -= elementwise.cast(elementwise.log(true_counts), true.dtype)
            others -= elementwise.cast(elementwise.log(sampled_counts), true.dtype)
        logits = packing.concat([true, others], 1)
        return logits, packing.concat([creation.ones_like(true) / num_true, creation.zeros_like(others)], 1)


def nce_loss(
    weights: Embedding,
    biases: Embedding,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str = "nce_loss",
) -> Tensor:
    """The noise-contrastive loss [batch], which tells each row's true classes from `num_sampled` random ones.

    `weights` is [num_classes, depth], `biases` [num_classes], `labels` [batch, num_true] and `inputs` [batch, depth].
    The default sampler expects ids sorted by falling frequency.
    """
    given = (weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values)
    logits, targets = compute_sampled_logits(*given, True, remove_accidental_hits, partition_strategy, name)
    return _row_sums(
        classification.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses")
    )


def sampled_softmax_loss(
    weights: Embedding,
    biases: Embedding,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """The softmax loss [batch] over each row's true classes and `num_sampled` random ones, for training only.

    `weights` is [num_classes, depth], `biases` [num_classes], `labels` [batch, num_true] and `inputs` [batch, depth].
    The default sampler expects ids sorted by falling frequency.
    """
    given = (weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values)
    logits, targets = compute_sampled_logits(*given, True, remove_accidental_hits, partition_strategy, name, seed)
    return classification.softmax_cross_entropy_with_logits_v2(
        shaping.stop_gradient(targets, "labels_stop_gradient"), logits
    )
