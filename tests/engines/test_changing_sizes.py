"""One trace serves every batch, length, image size and node count, with the NumPy engine's answers."""

import numpy as np
import pytest

import stillflow as tf
from stillflow.engines import compiling, profiling, segments
from stillflow.engines.native import loops
from stillflow.engines.native.passes import tiling
from stillflow.ir.dims import example

RUNS = 200


def weight(*shape):
    return tf.Variable(np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32) / shape[0] ** 0.5)


def trained(loss):
    return [loss, tf.train.GradientDescentOptimizer(1e-3).minimize(loss)]


def encoder():
    ids = tf.placeholder(tf.int32, [None, None])
    batch, length = tf.shape(ids)[0], tf.shape(ids)[1]
    x = tf.reshape(tf.gather(weight(50, 16), ids) + weight(40, 16)[:length], [-1, 16])
    heads = tf.reshape(tf.matmul(x, weight(16, 48)), [batch, length, 6, 8])
    q, k, v = tf.split(tf.transpose(heads, [0, 2, 1, 3]), 3, 1)
    causal = tf.linalg.band_part(tf.ones([length, length]), -1, 0)
    attention = tf.nn.dropout(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) + 1e4 * (causal - 1)), rate=0.1, seed=1)
    loss = tf.reduce_mean(tf.square(tf.matmul(attention, v)))
    return trained(loss), lambda a, b: {ids: np.resize([3, 49, 7], (a, b))}


def pictures():
    images = tf.placeholder(tf.float32, [1, None, None, 3])
    x = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(images, weight(3, 3, 3, 8), 1, "SAME")), 2, 2, "SAME")
    x = tf.image.resize_bilinear(tf.nn.conv2d(x, weight(3, 3, 8, 4), 2, "SAME"), tf.shape(images)[1:3])
    return trained(tf.reduce_mean(x * x)), lambda a, b: {images: np.resize([0.1, 0.9, 0.5, 0.3], (1, a + 8, b + 8, 3))}


def messages():
    nodes, edges = tf.placeholder(tf.float32, [None, 8]), tf.placeholder(tf.int32, [2, None])
    x = tf.matmul(nodes, weight(8, 8))
    x += tf.unsorted_segment_sum(tf.tanh(tf.gather(x, edges[0])), edges[1], tf.shape(x)[0])

    def feeds(a, b):
        return {nodes: np.resize([1, -1, 0.5], (a, 8)), edges: np.arange(2 * b).reshape(2, b) * 3 % a}

    return trained(tf.reduce_mean(tf.square(x))), feeds


def recurrent():
    xs, kernel = tf.placeholder(tf.float32, [None, None, 8]), weight(8, 8)
    states = tf.scan(lambda state, x: tf.tanh(tf.matmul(state, kernel) + x), xs, tf.zeros([tf.shape(xs)[1], 8]))
    return trained(tf.reduce_mean(tf.square(states))), lambda a, b: {xs: np.resize([1, -1, 0.5], (a, b, 8))}


def decoder():
    start, count, kernel = tf.placeholder(tf.float32, [None, 1, 8]), tf.placeholder(tf.int32, []), weight(8, 8)

    def body(x, past):
        past = tf.concat([past, tf.tanh(tf.tensordot(x, kernel, 1))], 1)
        return x / 2 + tf.matmul(tf.nn.softmax(tf.matmul(x, past, transpose_b=True)), past), past

    shapes = [tf.TensorShape([None, 1, 8]), tf.TensorShape([None, None, 8])]
    loop = tf.while_loop(lambda _, past: tf.shape(past)[1] < count, body, [start, start[:, :0]], shapes)
    return [loop[1]], lambda a, b: {start: np.resize([1, -1, 0.5], (a, 1, 8)), count: 5 * b}


def detections():
    scores = tf.placeholder(tf.float32, [None, None])
    found = tf.gather_nd(tf.exp(scores), tf.where(scores > 0))
    return [tf.nn.softmax(found * weight(1))], lambda a, b: {scores: np.resize([1, -1, 0.5], (a, b))}


def answers(model, sizes, before_run=lambda: None):
    with tf.Graph().as_default(), tf.Session() as session:
        fetches, feeds = model()
        session.run(tf.global_variables_initializer())
        return [(before_run(), session.run(fetches, feeds(*each))[0])[1] for each in sizes]


def assert_same_as_numpy(got, model, sizes, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "numpy")
    for ours, theirs in zip(got, answers(model, sizes), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4, strict=True)


@pytest.fixture
def traces(monkeypatch):
    """For each trace, the segment or loop that it is of."""
    owners = []

    def traced(*arguments):
        record = arguments[-1]
        owners.append(getattr(record, "func", record).__self__)
        return compiling.traced(*arguments)

    for module in (segments, loops):
        monkeypatch.setattr(module, "traced", traced)
    return owners


def distinct_sizes():
    pairs = [(a, b) for a in range(2, 18) for b in range(2, 40)]
    return np.random.default_rng(0).permutation(pairs)[:RUNS].tolist()


MODELS = [encoder, pictures, messages, recurrent, decoder, detections]


@pytest.mark.parametrize("model", MODELS)
def test_200_shapes_take_at_most_four_traces(model, traces, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    got = answers(model, distinct_sizes())
    if model is decoder:
        # Its first two iterations, with an empty cache and with one row, are segments with traces of their own.
        traces[:] = [each for each in traces if type(each) is loops.NativeLoop]
    assert 1 <= max(map(traces.count, traces)) <= 4
    assert_same_as_numpy(got, model, distinct_sizes(), monkeypatch)


@pytest.mark.parametrize("model", [encoder, messages, recurrent, decoder])
def test_by_default_changing_shapes_end_on_compiled_code(model, traces, monkeypatch):
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    monkeypatch.setattr(profiling, "active", profile := profiling.Profile())
    answers(model, distinct_sizes() * 2, lambda: [each.clear() for each in (profile.on_numpy, profile.compiled)])
    assert "MatMul" in {op.type for op in profile.compiled}
    assert 1 <= max(map(traces.count, traces)) <= 2
    # Where a value starts empty, NumPy takes the first two iterations.
    assert model is decoder or not {"MatMul", "BatchMatMulV2", "Tanh", "Softmax"} & {op.type for op in profile.on_numpy}


@pytest.mark.parametrize("model", MODELS)
def test_sizes_of_one_among_the_others(model, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    sizes = [(4, 6), (5, 9), (7, 3), (1, 5), (6, 1), (1, 1), (5, 5), (3, 8)]
    assert_same_as_numpy(answers(model, sizes), model, sizes, monkeypatch)


def test_a_shape_that_stays_hot_gets_a_program_of_its_own(traces, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    monkeypatch.setattr("stillflow.engines.policy._HOT_SECONDS", 1e-3)
    sizes = distinct_sizes()[:8] + [(9, 11)] * 100
    got = answers(messages, sizes)
    assert len(traces[-1]._general) == 1 and len(traces[-1]._exact) == 2
    assert_same_as_numpy(got, messages, sizes, monkeypatch)


@pytest.mark.parametrize("sizes", [[(2, 160)], [(2, 150), (3, 170), (2, 161), (3, 144)]])
def test_long_attention_and_its_gradient_go_head_by_head(sizes, monkeypatch):
    def attention():
        x, padding = tf.placeholder(tf.float32, [None, None, 32]), tf.placeholder(tf.float32, [None, None])

        def heads():
            split = tf.reshape(tf.tensordot(x, weight(32, 32), 1), [tf.shape(x)[0], -1, 4, 8])
            return tf.transpose(split, [0, 2, 1, 3])

        scores = tf.matmul(heads(), heads(), transpose_b=True) / 3 - 1e4 * padding[:, None, None]
        loss = tf.reduce_mean(tf.square(tf.matmul(tf.nn.dropout(tf.nn.softmax(scores), rate=0.1, seed=1), heads())))
        return trained(loss), lambda *size: {x: np.resize([1, -1, 0.5], (*size, 32)), padding: np.resize([0, 1], size)}

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    chains, tile = [], tiling.Tiler._chain
    monkeypatch.setattr(tiling.Tiler, "_chain", lambda self, chain: chains.append(tile(self, chain)) or chains[-1])
    got = answers(attention, sizes)
    by_heads = [chain for chain in chains if example(chain.rows) == sizes[:2][-1][0] * 4]
    assert sum(stage.op == "contract" for chain in by_heads for stage in chain.stages) == 6
    assert_same_as_numpy(got, attention, sizes, monkeypatch)
