"""First and second derivatives against central differences, in float64, whatever is known of the shapes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes

import stillflow as tf

STEP = 1e-6
quick = settings(max_examples=4, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**16)
knowledge = st.sampled_from(["all", "rank", "nothing"])


def check_gradients(function, input_shapes, known, seed):
    """Compares each derivative along one random direction. Inputs lie in [0.5, 1.5]."""
    random = np.random.default_rng(seed)
    values = [random.uniform(0.5, 1.5, shape) for shape in input_shapes]
    directions = [random.normal(size=shape) for shape in input_shapes]
    with tf.Graph().as_default(), tf.Session() as session:
        static = [{"all": shape, "rank": [None] * len(shape), "nothing": None}[known] for shape in input_shapes]
        xs = [tf.placeholder(tf.float64, shape) for shape in static]

        def at(tensors, distance):
            return session.run(tensors, {x: v + distance * d for x, v, d in zip(xs, values, directions)})

        y = function(*xs)
        total = tf.reduce_sum(tf.sin(y) * random.normal(size=np.shape(at(y, 0))))
        for _ in range(2):
            gradients = tf.gradients(total, xs, unconnected_gradients="zero")
            assert [np.shape(each) for each in at([each * 1 for each in gradients], 0)] == list(input_shapes)
            slope = tf.add_n([tf.reduce_sum(each * d) for each, d in zip(gradients, directions)])
            numeric = (at(total, STEP) - at(total, -STEP)) / (2 * STEP)
            np.testing.assert_allclose(at(slope, 0), numeric, rtol=1e-4, atol=1e-5)
            total = slope


def dense(function):
    """Adding to them turns sparse gradients of the inputs into tensors."""
    return lambda *xs: function(*(x + 0 * x for x in xs))


BINARY = ["Add", "Sub", "Mul", "RealDiv", "DivNoNan", "Pow", "Maximum", "Minimum", "SquaredDifference", "Xlogy"]
BINARY += ["Xdivy", "Atan2", "FloorMod", "Mod"]


@pytest.mark.parametrize("op_type", BINARY)
@quick
@given(shapes.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), knowledge, seeds)
def test_broadcasting(op_type, pair, known, seed):
    check_gradients(lambda x, y: getattr(tf.raw_ops, op_type)(x=x, y=y), pair.input_shapes, known, seed)


def test_scalars_of_unknown_rank():
    check_gradients(tf.minimum, [(), ()], "nothing", 0)


@quick
@given(shapes.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=3), knowledge, seeds)
def test_selection(triple, known, seed):
    check_gradients(lambda c, x, y: tf.where_v2(c > 1, x, y), triple.input_shapes, known, seed)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min", "logsumexp"])
@quick
@given(shapes.array_shapes(max_dims=3, max_side=3), st.data(), st.booleans(), knowledge, seeds)
def test_reductions(name, shape, data, keepdims, known, seed):
    axes = data.draw(st.none() | shapes.valid_tuple_axes(len(shape), min_size=1))
    check_gradients(lambda x: getattr(tf.math, "reduce_" + name)(x, axes, keepdims), [shape], known, seed)


@quick
@given(shapes.mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3), st.data(), knowledge, seeds)
def test_matrix_products(batches, data, known, seed):
    flips = data.draw(st.tuples(st.booleans(), st.booleans()))
    sides = [(2, 3)[:: -1 if flips[0] else 1], (3, 4)[:: -1 if flips[1] else 1]]
    input_shapes = [batch + side for batch, side in zip(batches.input_shapes, sides)]
    check_gradients(lambda a, b: tf.matmul(a, b, *flips), input_shapes, known, seed)


def positive_definite(m):
    return tf.matmul(m, m, adjoint_b=True) + np.diag([1.0, 2.0, 3.0])


OF_MATRICES = {
    "inverse": lambda m: tf.matrix_inverse(m + 3 * np.eye(3), adjoint=True),
    "determinant": tf.matrix_determinant,
    "log determinant": lambda m: tf.linalg.slogdet(m + 3 * np.eye(3))[1],
    "cholesky": lambda m: tf.cholesky(positive_definite(m)),
    "solve": lambda m: tf.matrix_solve(m + 3 * np.eye(3), m, adjoint=True),
    "triangular solve": lambda m: tf.matrix_triangular_solve(m + 2 * np.eye(3), m, lower=False),
    "exponential": lambda m: tf.linalg.expm(m / 3),
    "eigenvectors": lambda m: tf.self_adjoint_eig(positive_definite(m))[1] ** 2,
    "singular vectors": lambda m: tf.svd(m[:, :2] * [1.0, 2.0, 3.0])[2] ** 2,
    "qr": lambda m: tf.matmul(*tf.qr(m + 3 * np.eye(3)), adjoint_a=True),
    "band": lambda m: tf.matrix_set_diag(m, tf.matrix_diag_part(m * m, k=(0, 1)), k=(-1, 0)),
    "einsum op": lambda m: tf.raw_ops.Einsum(inputs=[m, m], equation="bij,bkj->ik"),
    "running product": lambda m: tf.cumprod(m, 1, exclusive=True, reverse=True),
    "clip": lambda m: tf.raw_ops.ClipByValue(t=m, clip_value_min=m[0, 0, 0] / 2 + 0.3, clip_value_max=1.3),
    "segment product": lambda m: tf.segment_prod(m, [1, 1]),
    "segment maximum": lambda m: tf.unsorted_segment_max(m, [[0, -1, 1], [1, 0, 0]], 2),
    "sparse segment mean": lambda m: tf.sparse_segment_mean(m, [1, 0, 1], [0, 2, 2]),
    "fourier": lambda m: tf.abs(tf.fft2d(tf.complex(m, m * m))),
}


@pytest.mark.parametrize("name", OF_MATRICES)
def test_functions_of_matrices(name):
    def function(m):
        m.set_shape([None, 3, 3])
        return OF_MATRICES[name](m)

    check_gradients(dense(function), [(2, 3, 3)], "rank", 0)
