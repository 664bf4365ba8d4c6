"""Drawing a few classes to stand for all of them in a sampled loss, from the same bits as TensorFlow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.ops.context import Context
from stillflow.ops.random_streams import reserve, words_of
from stillflow.ops.searching import numbered
from stillflow.ops.shape_rules import with_rank

# Turns random words into classes, and also gives the last words if they were too few for another.
Picker = Callable[[Array], tuple[Array, Array]]
_BLOCKS_FOR_EACH_SAMPLE = 512
_MOST_BLOCKS_AT_A_TIME = 1 << 16


def _below(limit: int, values: Array, bits: int = 32) -> Array:
    """Uniform without bias: the lowest values, which would favour some remainders, are passed over."""
    return (values[values >= 2**bits % limit] % limit).astype(np.int64)


def _draw(
    xp: Arrays, ctx: Context, true_classes: Array, pick: Picker, chance: Any, available: int
) -> tuple[Array, ...]:
    count, unique, num_true = (ctx.op.attrs[name] for name in ("num_sampled", "unique", "num_true"))
    if true_classes.shape[1:] != (num_true,):
        raise errors.invalid(f"true_classes must have the shape [batch, {num_true}], not {list(true_classes.shape)}.")
    if available < (count if unique else 1):
        raise errors.invalid(f"Sampler's range is too small: {count} samples cannot be drawn from {available} classes.")
    stream, sampled, spare = reserve(xp, ctx, _BLOCKS_FOR_EACH_SAMPLE * count), np.empty(0, np.int64), np.empty(0, "u8")
    tries = used = 0
    while len(sampled) < count:
        ctx.resources.check_running()
        blocks = min(count + used, _MOST_BLOCKS_AT_A_TIME)
        drawn, spare = pick(np.concatenate([spare, words_of(stream, used, blocks)]))
        drawn, earlier = np.concatenate([sampled, drawn]), len(sampled)
        kept = (numbered(drawn)[0] if unique else np.arange(len(drawn)))[:count]
        tries += (int(kept[-1]) + 1 if len(kept) == count else len(drawn)) - earlier
        sampled, used = drawn[kept], used + blocks

    def expected(classes: Array) -> Array:
        p = np.asarray(chance(classes), np.float32)
        return p * np.float32(count) if tries == count else -np.expm1(np.float32(tries) * np.log1p(-p))

    return sampled, expected(true_classes), expected(sampled)


def _shapes(op: Operation) -> list[Shape]:
    sampled = (op.attrs["num_sampled"],)
    return [sampled, (with_rank(op.inputs[0].extents, 2)[0], op.attrs["num_true"]), sampled]


_SIGNATURE = (
    "true_classes: int64 -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
)
_SAMPLER: dict[str, Any] = {"shape": _shapes, "host": True, "stateful": True, "differentiable": False}


def _over_range(sample: Any) -> Any:
    def kernel(
        xp: Arrays,
        true_classes: Array,
        *,
        ctx: Context,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        seed2: int = 0,
    ) -> tuple[Array, ...]:
        return sample(xp, ctx, true_classes, range_max)

    return kernel


def _uniform(xp: Arrays, ctx: Context, true_classes: Array, limit: int) -> tuple[Array, ...]:
    def pick(words: Array) -> tuple[Array, Array]:
        return _below(limit, words[::2] | words[1::2] << 32, 64), words[:0]

    return _draw(xp, ctx, true_classes, pick, lambda x: np.full(x.shape, 1 / limit), limit)


def _log_uniform(xp: Arrays, ctx: Context, true_classes: Array, limit: int) -> tuple[Array, ...]:
    span = math.log1p(limit)

    def pick(words: Array) -> tuple[Array, Array]:
        fractions = ((words[::2] & 0xFFFFF) << 32 | words[1::2]) / 2**52
        return (np.exp(fractions * span).astype(np.int64) - 1) % limit, words[:0]

    return _draw(xp, ctx, true_classes, pick, lambda x: np.log1p(1 / (x + 1)) / span, limit)


def _learned(xp: Arrays, ctx: Context, true_classes: Array, limit: int) -> tuple[Array, ...]:
    counts = ctx.shared("unigram counts", lambda: np.ones(limit, np.int64))
    ends = counts.cumsum()

    def pick(words: Array) -> tuple[Array, Array]:
        return ends.searchsorted(_below(int(ends[-1]), words), "right"), words[:0]

    results = _draw(xp, ctx, true_classes, pick, lambda x: xp.take(counts, x, 0) / ends[-1], limit)
    with ctx.resources.lock:
        np.add.at(counts, true_classes, 1)
    return results


op("UniformCandidateSampler", _SIGNATURE, **_SAMPLER)(_over_range(_uniform))
op("LogUniformCandidateSampler", _SIGNATURE, **_SAMPLER)(_over_range(_log_uniform))
op("LearnedUnigramCandidateSampler", _SIGNATURE, **_SAMPLER)(_over_range(_learned))


class _AliasTable:
    """Walker's method: each slot is shared by its own class and at most one other."""

    def __init__(self, weights: np.ndarray) -> None:
        self.chances, self.available = weights / weights.sum(dtype=np.float64), int(np.count_nonzero(weights))
        own, other = (self.chances * len(weights)).tolist(), list(range(len(weights)))
        light, heavy = ([slot for slot, share in enumerate(own) if (share < 1) is side] for side in (True, False))
        while light and heavy:
            short, lender = light.pop(), heavy.pop()
            other[short] = lender
            own[lender] -= 1 - own[short]
            (light if own[lender] < 1 else heavy).append(lender)
        self._own, self._other = np.array(own), np.array(other)

    def pick(self, words: Array) -> tuple[Array, Array]:
        """One word makes a fraction, and the next that is without bias a slot."""
        while (is_biased := words[1::2] < 2**32 % len(self._own)).any():
            words = np.delete(words, 2 * is_biased.argmax() + 1)
        slots = _below(len(self._own), words[1::2])
        fractions = (words[: 2 * len(slots) : 2] & 0x7FFFFF) / 2**23
        return np.where(fractions < self._own[slots], slots, self._other[slots]), words[2 * len(slots) :]


def _read_counts(path: str) -> list[float]:
    """The last comma-separated field of each line."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return [float(line.rpartition(",")[2]) for line in file if line.strip()]
    except OSError as error:
        raise errors.from_os_error(error) from None
    except ValueError as error:
        raise errors.invalid(f"Each line of {path} must end in a count: {error}") from None


@op("FixedUnigramCandidateSampler", _SIGNATURE, **_SAMPLER)
def fixed_unigram(
    xp: Arrays,
    true_classes: Array,
    *,
    ctx: Context,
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
    seed: int = 0,
    seed2: int = 0,
) -> tuple[Array, ...]:
    def load() -> _AliasTable:
        if bool(vocab_file) == bool(unigrams):
            raise errors.invalid("Give either vocab_file or unigrams.")
        counts = np.array(unigrams or _read_counts(vocab_file), np.float32) ** np.float32(distortion)
        reserved = np.zeros(len(range(shard, num_reserved_ids, num_shards)), np.float32)
        weights = np.concatenate([reserved, counts[(shard - len(reserved)) % num_shards :: num_shards]])
        if len(weights) != range_max:
            raise errors.invalid(f"range_max is {range_max}, but there are {len(weights)} classes.")
        return _AliasTable(weights)

    table = ctx.shared("unigram table", load)

    def chance(classes: Array) -> Array:
        return np.where((classes >= 0) & (classes < range_max), table.chances.take(classes, mode="clip"), 0)

    return _draw(xp, ctx, true_classes, table.pick, chance, table.available)


@op("AllCandidateSampler", _SIGNATURE, **_SAMPLER)
def all_candidates(
    xp: Arrays, true_classes: Array, *, num_true: int, num_sampled: int, unique: bool, seed: int = 0, seed2: int = 0
) -> tuple[Array, ...]:
    return (
        np.arange(num_sampled, dtype=np.int64),
        np.ones(true_classes.shape, np.float32),
        np.ones(num_sampled, np.float32),
    )


@op(
    "ComputeAccidentalHits",
    "true_classes: int64, sampled_candidates: int64 -> indices: int32, ids: int64, weights: float32",
    shape=lambda op: [(None,)] * 3,
    host=True,
    differentiable=False,
)
def accidental_hits(
    xp: Arrays, true_classes: Array, sampled_candidates: Array, *, num_true: int, seed: int = 0, seed2: int = 0
) -> tuple[Array, ...]:
    if true_classes.shape[1:] != (num_true,) or sampled_candidates.ndim != 1:
        raise errors.invalid(f"true_classes must be [batch, {num_true}] and sampled_candidates a vector.")
    # Of equal candidates, the last is the one that is hit.
    count = len(sampled_candidates)
    firsts, numbers = numbered(np.concatenate([sampled_candidates[::-1], true_classes.reshape(-1)]))
    ids = count - 1 - firsts[numbers[count:]]
    hits = np.flatnonzero(ids >= 0)
    return (hits // num_true).astype(np.int32), ids[hits], np.full(len(hits), np.finfo(np.float32).min)
