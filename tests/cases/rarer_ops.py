"""Ops and distributions that few programs use."""

import importlib


def joined_segments(tf, t):
    texts = t.feed([["a", "b"], ["c", "d"], ["e", "f"]])
    outside = t.raises(lambda: t.run(tf.strings.unsorted_segment_join(texts, [0, 1, 2], 2)))
    return tf.strings.unsorted_segment_join(texts, [2, 0, 2], 3, "-"), outside


def examples_from_json(tf, t):
    text = '{"features": {"feature": {"n": {"int64List": {"value": ["3", 4]}}}}}'
    parsed = tf.parse_example(tf.decode_json_example([text]), {"n": tf.FixedLenFeature([2], tf.int64)})
    return parsed["n"], t.raises(lambda: t.run(tf.decode_json_example("{]")))


def dirichlet_multinomial(tf, t):
    t.skip_names()
    counts = tf.distributions.DirichletMultinomial(3.0, [[1.0, 2.0, 0.5], [4.0, 1.0, 1.0]])
    draws = counts.sample(4, seed=1)
    quantities = [
        counts.log_prob([[1.0, 2.0, 0.0], [1.0, 1.0, 1.0]]),
        counts.mean(),
        counts.variance(),
        counts.covariance(),
    ]
    return t.run([*quantities, tf.reduce_sum(draws, -1)])


def _internal(tf, path):
    return importlib.import_module(tf.__name__.partition(".")[0] + ".python.ops." + path)


def changed_rows(tf, t):
    t.skip_names()
    ops, x = _internal(tf, "inplace_ops"), t.uniform(3, 2)
    changed = [
        ops.inplace_update(x, 1, [7.0, 8.0]),
        ops.inplace_add(x, [0, 2], tf.ones([2, 2])),
        ops.inplace_sub(x, None, x),
    ]
    return t.run([*changed, ops.empty([2], tf.int32, init=True)])


def bounded_normal_samples(tf, t):
    t.skip_names()
    sample = _internal(tf, "random_ops").parameterized_truncated_normal
    drawn = t.run(sample([2, 20000], [0.0, 1.0], [1.0, 2.0], [0.0, 13.0], [9.0, 14.0], seed=1))
    return drawn.min(1).round(1), bool(abs(drawn.mean(1) - [0.798, 13.27]).max() < 0.02), bool(drawn[1].max() <= 14)


def sums_of_operators(tf, t):
    t.skip_names()
    add, kinds = _internal(tf, "linalg.linear_operator_addition").add_operators, tf.linalg
    terms = [
        kinds.LinearOperatorIdentity(2),
        kinds.LinearOperatorScaledIdentity(2, 3.0),
        kinds.LinearOperatorDiag([1.0, 2.0]),
    ]
    terms += [kinds.LinearOperatorLowerTriangular(t.uniform(2, 2)), kinds.LinearOperatorFullMatrix(t.uniform(2, 2))]
    sums = [add(terms[:count])[0] for count in range(2, 6)]
    return [type(each).__name__ for each in sums], t.run([each.to_dense() for each in sums])
