"""The numeric ops that loop over single elements, as Python and compiled, against slow and plain answers."""

import itertools
import math
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
import scipy.special
import scipy.stats

import stillflow as tf
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.jit.scalar import ScalarKernel


@pytest.fixture(params=["python", "compiled"], autouse=True)
def form(request, monkeypatch):
    """Kernels outlive a test, so one that is already compiled has to be passed by."""
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    run = ScalarKernel._run

    def in_form(self, arguments, types, work):
        if request.param == "python":
            self = ScalarKernel(self.function, 0)
            self._compiled[types] = None
        return run(self, arguments, types, work)

    monkeypatch.setattr(ScalarKernel, "_run", in_form)


@pytest.fixture
def random():
    return np.random.default_rng(7)


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


def sparse(rows, dtype=np.int32):
    places = np.array([(row, at) for row, items in enumerate(rows) for at in range(len(items))]).reshape(-1, 2)
    values = np.array([item for items in rows for item in items], dtype)
    return tf.SparseTensor(places, values, [len(rows), max(map(len, rows))])


def labelling_chances(logits, merges=True):
    """By trying every path."""
    chances, totals = scipy.special.softmax(logits.astype(float), 1), defaultdict(float)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        labels = [label for label, _ in itertools.groupby(path)] if merges else path
        totals[tuple(x for x in labels if x != logits.shape[1] - 1)] += chances[range(len(path)), path].prod()
    return totals


@pytest.mark.parametrize("merges", [True, False])
def test_ctc_loss_and_its_slope(merges, random):
    targets, lengths = [(0, 0, 1), (), (1,), (1, 0, 1, 0), (0, 1)], [5, 3, 1, 4, 4]
    logits, direction = random.normal(size=(2, 5, 5, 3)).astype(np.float32)

    def losses(x):
        chances = [labelling_chances(x[:n, row], merges)[targets[row]] for row, n in enumerate(lengths)]
        return -np.log(chances)

    x = tf.constant(logits)
    loss = tf.nn.ctc_loss(sparse(targets), x, lengths, ctc_merge_repeated=merges)
    loss, (slope,) = run([loss, tf.gradients(loss, x)])
    np.testing.assert_allclose(loss, losses(logits), 1e-5)
    step = 1e-5 * direction.astype(float)
    change = (losses(logits + step) - losses(logits - step)) / 2e-5
    np.testing.assert_allclose((slope * direction).sum((0, 2)), change, atol=1e-5)


def test_ctc_loss_of_a_very_unlikely_labelling_is_finite():
    logits = np.tile(np.float32([0, 0, 2000]), (2, 1, 1))
    assert run(tf.nn.ctc_loss(sparse([(0, 1)]), logits, [2])).tolist() == [4000]


def test_a_wide_beam_finds_the_likeliest_labellings(random):
    logits = random.normal(size=(5, 1, 4)).astype(np.float32)
    paths, scores = run(tf.nn.ctc_beam_search_decoder(logits, [5], 400, 8, merge_repeated=False))
    best = sorted(labelling_chances(logits[:, 0]).items(), key=lambda each: -each[1])[:8]
    assert [tuple(each.values) for each in paths] == [labels for labels, _ in best]
    np.testing.assert_allclose(scores[0], np.log([chance for _, chance in best]), 1e-5)


def test_a_narrow_beam_merges_prefixes_that_return_to_it(random):
    logits, beam = random.normal(size=(60, 1, 3)).astype(np.float32), {(): np.array([1.0, 0.0])}
    for *chances, blank in scipy.special.softmax(logits[:, 0].astype(float), 1):
        grown = defaultdict(lambda: np.zeros(2))
        for prefix, ends in beam.items():
            grown[prefix] += ends.sum() * blank, ends[1] * chances[prefix[-1]] if prefix else 0
            for label, chance in enumerate(chances):
                grown[*prefix, label][1] += chance * (ends[0] if prefix[-1:] == (label,) else ends.sum())
        beam = dict(sorted(grown.items(), key=lambda each: -each[1].sum())[:5])
    paths, scores = run(tf.nn.ctc_beam_search_decoder(logits, [60], 5, 5, merge_repeated=False))
    assert [tuple(each.values) for each in paths] == list(beam)
    np.testing.assert_allclose(scores[0], [math.log(each.sum()) for each in beam.values()], 1e-5)


@cache
def edits(a, b):
    if not (a and b):
        return len(a + b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


@pytest.mark.parametrize("dtype", [np.int32, np.float32, "S1"])
def test_edit_distance(dtype, random):
    first, second = ([tuple(random.integers(3, size=random.integers(7))) for _ in range(60)] for _ in range(2))
    found = run(tf.edit_distance(sparse(first, dtype), sparse(second, dtype), normalize=False))
    assert found.tolist() == list(map(edits, first, second))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float64])
def test_unique(dtype, random):
    x = random.integers(-100, 100, 500).astype(dtype)
    if x.dtype.kind == "f":
        x[[3, 9, 20, 21]] = np.nan, -0.0, 0.0, np.nan
    items = x.tolist()
    distinct = list(dict.fromkeys(items))
    found = run(tf.unique_with_counts(x))
    np.testing.assert_array_equal(found.y, distinct)
    assert found.idx.tolist() == [distinct.index(each) for each in items]
    assert found.count.tolist() == [items.count(each) for each in distinct]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sorted_segments(dtype, random):
    data, picks = random.normal(size=(50, 7, 5)).astype(dtype), random.integers(50, size=50)
    ids = np.sort(random.integers(5, size=50) ** 2).astype(np.int32)
    members = np.arange(ids[-1] + 1)[:, None] == ids
    sizes = np.maximum(members.sum(1, keepdims=True), 1)
    means, roots = run([tf.segment_mean(data, ids), tf.sparse_segment_sqrt_n(data, picks, ids)])
    np.testing.assert_allclose(means, np.tensordot(members / sizes, data, 1), atol=1e-5)
    np.testing.assert_allclose(roots, np.tensordot(members / sizes**0.5, data[picks], 1), atol=1e-5)
    data[[0, 20, 49], 3] = np.nan
    for reduce, plain in ((tf.segment_max, np.max), (tf.segment_min, np.min)):
        expected = [plain(data[rows], 0) if rows.any() else np.zeros((7, 5)) for rows in members]
        np.testing.assert_array_equal(run(reduce(data, ids)), expected)


@pytest.mark.parametrize(
    ("lower", "adjoint", "n"), [*itertools.product([True, False], [True, False], [6]), (1, 1, 120)]
)
def test_triangular_solves(lower, adjoint, n, random):
    matrices, rhs = random.normal(size=(2, 3, n, n)) + n * np.eye(n), random.normal(size=(2, 3, n, 4))
    solved = run(tf.matrix_triangular_solve(matrices, rhs, bool(lower), bool(adjoint)))
    triangles = np.tril(matrices) if lower else np.triu(matrices)
    np.testing.assert_allclose((triangles.swapaxes(2, 3) if adjoint else triangles) @ solved, rhs, atol=1e-12)


def test_gamma_and_poisson_samples_follow_their_distributions():
    alphas, rates = [0.3, 1.0, 4.5], [0.5, 9.0, 11.0, 300.0]
    gammas, counts = run([tf.random_gamma([3000], alphas, seed=1), tf.random_poisson(rates, [3000], seed=2)])
    for alpha, drawn in zip(alphas, gammas.T):
        assert scipy.stats.kstest(drawn, scipy.stats.gamma(alpha).cdf).pvalue > 0.01
    for rate, drawn in zip(rates, counts.T):
        below = (drawn[:, None] <= np.arange(400)).mean(0)
        np.testing.assert_allclose(below, scipy.stats.poisson(rate).cdf(np.arange(400)), atol=0.03)


def test_shuffling_moves_rows_whole():
    rows = np.arange(600).reshape(300, 2)
    shuffled = run(tf.random_shuffle(rows, seed=3)).tolist()
    assert shuffled != rows.tolist() == sorted(shuffled)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_long_rows_sort_stably(dtype, random):
    special = [np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-42] if dtype == np.float32 else [-(2**31), 2**31 - 1]
    x = random.choice(np.array([*special, *range(-9, 9)], dtype), (700, 3)).T
    np.testing.assert_array_equal(NUMPY.argsort(x, 600), x.argsort(kind="stable")[:, :600])
