"""Seeded random training steps, with loops, conds and updates, give the same results on every engine."""

import os

import numpy as np
import pytest

import stillflow as tf

WIDTHS = [1, 3, 8, 13, 32]
XLA_SEEDS = range(24 if os.environ.get("STILLFLOW_ALL_XLA_TESTS") else 4)


def layer(random, x, flag, depth):
    """Some differentiable function that keeps `x` a matrix with the same rows."""
    width, dtype, kind = int(x.shape[1]), x.dtype, random.integers(11 if depth < 2 else 8)

    def weight(*shape):
        value = random.normal(size=shape).astype(dtype.as_numpy_dtype) / 2
        return tf.Variable(lambda: tf.constant(value), use_resource=bool(random.integers(2)))

    def same_width(x):
        inner = layer(random, x, flag, depth + 1)
        return tf.tanh(tf.matmul(inner, weight(int(inner.shape[1]), width)))

    if kind == 0:
        columns = int(random.choice(WIDTHS))
        return tf.nn.elu(tf.matmul(x, weight(width, columns)) + weight(columns))
    if kind == 1:
        return tf.concat([tf.sigmoid(x), x[:, ::-2] * tf.reduce_mean(x, 1, keepdims=True)], 1)
    if kind == 2:
        return tf.nn.softmax(x * weight(width)) + tf.cumsum(x, 1) / width
    if kind == 3:
        return x + tf.gather(weight(5, width), tf.range(tf.shape(x)[0]) * 3 % 5)
    if kind == 4:
        return tf.nn.dropout(x, rate=0.25, seed=3) + tf.random_normal(tf.shape(x), dtype=dtype, seed=4)
    if kind == 5:
        return tf.where(x > 0.1, tf.sqrt(tf.abs(x) + 1), tf.square(x)) - tf.reduce_mean(x, 0) / 2
    if kind == 6:
        return tf.pad(tf.nn.l2_normalize(x, 1), [[0, 0], [1, 2]])
    if kind == 7:
        return tf.matmul(tf.nn.softmax(tf.matmul(x, x, transpose_b=True)), x)
    if kind == 8:
        predicate = flag if random.integers(2) else tf.reduce_sum(tf.matmul(x, x, transpose_a=True)) > 5
        return tf.cond(predicate, lambda: same_width(x), lambda: -x)
    if kind == 9:
        count = [3, tf.cast(flag, tf.int32) * 2, tf.shape(x)[0] % 3][random.integers(3)]
        return tf.while_loop(lambda at, _: at < count, lambda at, x: (at + 1, same_width(x)), (0, x))[1]
    return tf.reduce_mean(tf.scan(lambda state, each: same_width(state) + each, tf.stack([x, -x, x * x]), x), 0)


def history(seed, batch=5, later_batches=()):
    random, graph = np.random.default_rng(seed), tf.Graph()
    dtype, width = [np.float32, np.float64][seed % 4 == 0], int(random.choice(WIDTHS))
    with graph.as_default(), tf.Session() as session:
        x, flag = tf.placeholder(dtype, [None, width]), tf.placeholder(bool, [])
        y = x * tf.Variable(np.ones(width, dtype))
        for _ in range(4):
            y = layer(random, y, flag, 0)
        # Many large steps would magnify rounding.
        rate = 1e-3 if later_batches else 0.01
        optimizers = [
            tf.train.GradientDescentOptimizer(rate),
            tf.train.MomentumOptimizer(rate, 0.9),
            tf.train.AdagradOptimizer(rate),
        ]
        step = optimizers[seed % 3].minimize(tf.reduce_sum(tf.sin(y)) * 5 / batch, tf.train.get_or_create_global_step())
        session.run(tf.global_variables_initializer())
        seen = []
        runs = [(batch, True), (batch, True), (batch, False), (0, True), (batch + 2, False), (batch, True)]
        for rows, truth in runs + [(rows, rows % 3 > 0) for rows in later_batches]:
            seen.append(session.run([y, step], {x: random.normal(size=(rows, width)), flag: truth})[0])
        seen += session.run(tf.global_variables())
        return [*seen, session.run(y, {x: np.resize([1, np.nan, 0.5], (batch, width)), flag: False})]


@pytest.mark.parametrize("seed", range(24))
def test_engines_agree(seed, compiling_engine, monkeypatch):
    if compiling_engine == "xla" and seed not in XLA_SEEDS:
        pytest.skip("XLA compiles slowly; STILLFLOW_ALL_XLA_TESTS=1 runs this seed too")
    compiled = history(seed)
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for got, expected in zip(compiled, history(seed), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=2e-4, strict=True)


@pytest.mark.parametrize("seed", range(24, 34))
def test_slices_of_the_batch_give_the_same(seed, thin_slices, monkeypatch):
    batch = [66, 67, 100][seed % 3]
    sliced = history(seed, batch)
    assert thin_slices
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for got, expected in zip(sliced, history(seed, batch), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=2e-4, strict=True)


@pytest.mark.parametrize("seed", range(24))
def test_repeated_loops_give_the_same(seed, repeated_loops, monkeypatch):
    repeated = history(seed)
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for got, expected in zip(repeated, history(seed), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=2e-4, strict=True)


@pytest.mark.parametrize("seed", range(34, 50))
def test_changing_sizes_give_the_same(seed, request, monkeypatch):
    request.getfixturevalue(["symbolic", "repeated_loops", "thin_slices", "symbolic"][seed % 4])
    batches = [9, 1, 4, 0, 2, 33, 1, 8, 13, 3, 0, 17, 64, 2]
    compiled = history(seed, 6, batches)
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for got, expected in zip(compiled, history(seed, 6, batches), strict=True):
        np.testing.assert_allclose(got, expected, rtol=2e-3, atol=1e-3, strict=True)
