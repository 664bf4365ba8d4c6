"""Drawing a few classes to stand for all of them in a sampled loss, from the same bits as TensorFlow."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.ops.context import Context
from stillflow.ops.random_streams import reserve
from stillflow.ops.shape_rules import with_rank

Words = Iterator[int]
_BLOCKS_FOR_EACH_SAMPLE = 512
_BLOCKS_AT_A_TIME = 256


def _words(xp: Arrays, stream: Array) -> Words:
    while True:
        yield from xp.sample("bits", stream, (4 * _BLOCKS_AT_A_TIME,), np.uint32).tolist()
        stream = stream + np.array([0, 0, _BLOCKS_AT_A_TIME], np.uint64)


def _below(limit: int, words: Words, bits: int = 32) -> int:
    """Uniform without bias: the lowest values, which would favour some remainders, are drawn again."""
    while True:
        value = next(words) if bits == 32 else next(words) | next(words) << 32
        if value >= 2**bits % limit:
            return value % limit


def _draw(
    xp: Arrays, ctx: Context, true_classes: Array, pick: Callable[[Words], int], chance: Any, available: int
) -> tuple[Array, ...]:
    count, unique, num_true = (ctx.op.attrs[name] for name in ("num_sampled", "unique", "num_true"))
    if true_classes.shape[1:] != (num_true,):
        raise errors.invalid(f"true_classes must have the shape [batch, {num_true}], not {list(true_classes.shape)}.")
    if available < (count if unique else 1):
        raise errors.invalid(f"Sampler's range is too small: {count} samples cannot be drawn from {available} classes.")
    words = _words(xp, reserve(xp, ctx, _BLOCKS_FOR_EACH_SAMPLE * count))
    found: dict[int, int] = {}
    tries = 0
    while len(found) < count:
        value, tries = pick(words), tries + 1
        found[value if unique else tries] = value
        if not tries % 65536:
            ctx.resources.check_running()

    def expected(classes: Array) -> Array:
        p = np.asarray(chance(classes), np.float32)
        return p * np.float32(count) if tries == count else -np.expm1(np.float32(tries) * np.log1p(-p))

    sampled = np.array(list(found.values()), np.int64)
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
    return _draw(
        xp, ctx, true_classes, lambda words: _below(limit, words, 64), lambda x: np.full(x.shape, 1 / limit), limit
    )


def _log_uniform(xp: Arrays, ctx: Context, true_classes: Array, limit: int) -> tuple[Array, ...]:
    span = math.log1p(limit)

    def pick(words: Words) -> int:
        fraction = ((next(words) & 0xFFFFF) << 32 | next(words)) / 2**52
        return (int(math.exp(fraction * span)) - 1) % limit

    return _draw(xp, ctx, true_classes, pick, lambda x: np.log1p(1 / (x + 1)) / span, limit)


def _learned(xp: Arrays, ctx: Context, true_classes: Array, limit: int) -> tuple[Array, ...]:
    counts = ctx.shared("unigram counts", lambda: np.ones(limit, np.int64))
    ends = counts.cumsum()

    def pick(words: Words) -> int:
        return int(ends.searchsorted(_below(int(ends[-1]), words), "right"))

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
        self._own, self._other = (self.chances * len(weights)).tolist(), list(range(len(weights)))
        light, heavy = ([slot for slot, share in enumerate(self._own) if (share < 1) is side] for side in (True, False))
        while light and heavy:
            short, lender = light.pop(), heavy.pop()
            self._other[short] = lender
            self._own[lender] -= 1 - self._own[short]
            (light if self._own[lender] < 1 else heavy).append(lender)

    def pick(self, words: Words) -> int:
        fraction, slot = (next(words) & 0x7FFFFF) / 2**23, _below(len(self._own), words)
        return slot if fraction < self._own[slot] else self._other[slot]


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
    places = {value: place for place, value in enumerate(sampled_candidates.tolist())}
    hits = np.isin(true_classes, sampled_candidates)
    ids = np.array([places[value] for value in true_classes[hits].tolist()], np.int64)
    return hits.nonzero()[0].astype(np.int32), ids, np.full(len(ids), np.finfo(np.float32).min)
