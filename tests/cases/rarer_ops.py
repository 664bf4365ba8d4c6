"""Ops and distributions that few programs use."""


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
