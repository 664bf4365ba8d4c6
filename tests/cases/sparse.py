"""tf.sparse and tf.sets."""

import numpy as np

_INDICES = [[0, 0], [0, 2], [2, 1], [2, 2]]


def _sparse(tf, t, indices=_INDICES, shape=(3, 3), values=None, fed_shape=False):
    values = t.uniform(len(indices)) if values is None else t.feed(values)
    return tf.SparseTensor(t.feed(indices, np.int64), values, t.feed(shape, np.int64) if fed_shape else shape)


def _shown(results):
    return [(each, str(each.shape)) for each in results]


def to_and_from_dense(tf, t):
    a, words = _sparse(tf, t), _sparse(tf, t, values=["a", "b", "c", "d"], fed_shape=True)
    default = t.feed(0.5)
    dense = tf.sparse_tensor_to_dense(a, default)
    return [
        dense,
        tf.sparse.to_dense(words, "-"),
        tf.sparse.to_dense(words),
        tf.sparse_to_dense(t.feed([1, 3]), [4], 1.0),
        tf.sparse_to_dense(t.feed(1), [2], 7, -1),
        tf.sparse_to_dense(t.feed([2, 0]), [3], [1, 2], validate_indices=False),
        tf.sparse.from_dense(t.feed([[0, 2], [3, 0]])),
        tf.sparse.eye(2),
        tf.sparse.eye(t.feed(3), 2, tf.int32),
        t.gradients(dense, [a.values, default]),
    ]


def products(tf, t):
    a, b = _sparse(tf, t, shape=(3, 4)), [t.uniform(4, 2), t.uniform(3, 2), t.uniform(2, 4), t.uniform(2, 3)]
    ys = [tf.sparse_tensor_dense_matmul(a, x, i % 2 == 1, i > 1) for i, x in enumerate(b)]
    fed = tf.sparse.sparse_dense_matmul(_sparse(tf, t, fed_shape=True), b[1])
    return ys, fed, [t.gradients(y, [a.values, x]) for y, x in zip(ys, b)]


def elementwise(tf, t):
    a, b = _sparse(tf, t), _sparse(tf, t, [[0, 2], [1, 1]])
    row, column, whole = t.uniform(3, low=0.5), t.uniform(3, 1, low=0.5), t.uniform(3, 3)
    ys = [a * row, a * column, a / column, a * [2.0], tf.sparse_add(a, b), tf.sparse.softmax(a)]
    others = [
        tf.sparse_maximum(a, b),
        tf.sparse_minimum(a, b),
        _sparse(tf, t, values=[1, 2, 3, 4]) / 2,
        tf.sparse_add(a, b, thresh=9.0),
        tf.sparse.add(a, _sparse(tf, t, fed_shape=True)),
    ]
    dense = tf.sparse_add(whole, a)
    gradients = [t.gradients(y.values, [a.values, b.values, row, column]) for y in ys]
    return ys, others, dense, gradients, t.gradients(dense, [whole, a.values])


def reductions(tf, t):
    a = _sparse(tf, t)
    arguments = [(), (0,), ([-1], True), ([],)]
    sums = [tf.sparse_reduce_sum(a, *each) for each in arguments]
    kinds = (tf.sparse_reduce_max, tf.sparse_reduce_sum_sparse, tf.sparse_reduce_max_sparse)
    others = [kind(a, *each) for kind in kinds for each in arguments[1:]]
    return sums, others, [t.gradients(y, a.values) for y in sums[:3]]


def _rearrangements(tf, t, fed_shape):
    a, b = _sparse(tf, t, fed_shape=fed_shape), _sparse(tf, t, [[1, 0]], (2, 3), fed_shape=fed_shape)
    shuffled = _sparse(tf, t, _INDICES[::-1], fed_shape=fed_shape)
    filled, is_empty = tf.sparse_fill_empty_rows(a, 9)
    ys = [
        tf.sparse_reorder(shuffled),
        filled,
        tf.sparse_slice(a, [1, 1], [5, 2]),
        tf.sparse.transpose(a, [1, 0]),
        tf.sparse_retain(a, t.feed([True, False, False, True])),
    ]
    others = [
        tf.sparse_reshape(a, [-1, 1, 9]),
        tf.sparse_reshape(a, t.feed([9, -1])),
        tf.sparse_concat(0, [a, b]),
        tf.sparse.concat(-1, [a, b], expand_nonconcat_dim=True),
        *tf.sparse_split(sp_input=a, num_split=2, axis=1),
        tf.sparse_reset_shape(b),
    ]
    return _shown(others), ys, is_empty, [t.gradients(y.values, [a.values, shuffled.values]) for y in ys]


def rearrangements(tf, t):
    return _rearrangements(tf, t, False)


def rearrangements_of_fed_shapes(tf, t):
    return _rearrangements(tf, t, True)


def new_shapes(tf, t):
    t.skip_names()
    a = _sparse(tf, t)
    expanded = [tf.sparse.expand_dims(a, *axis) for axis in ([], [0], [-2], [t.feed(1)])] + [tf.sparse_transpose(a)]
    return (
        [list(t.run(each)) for each in expanded],
        tf.sparse_reset_shape(a, [4, 3]),
        tf.sparse_reset_shape(a, t.feed([3, 5])),
    )


def ids(tf, t):
    a, weights = _sparse(tf, t, values=[3, 1, 0, 2]), _sparse(tf, t)
    merged = [tf.sparse_merge(a, weights, 4), tf.sparse_merge([a, a], weights, [4, 5], already_sorted=True)]
    return _shown(merged), tf.sparse_to_indicator(a, 4)


def crosses(tf, t):
    inputs = [_sparse(tf, t, values=["a", "b", "c", "d"]), t.feed([[1, -2]] * 3), _sparse(tf, t, values=[5, 6, 7, 8])]
    return [
        tf.sparse.cross(inputs),
        tf.sparse.cross_hashed(inputs),
        tf.sparse.cross_hashed(inputs[:2], 10, 7),
        tf.sparse.cross([inputs[1], inputs[1]]),
    ]


def sets(tf, t):
    a, b = _sparse(tf, t, values=[3, 1, 2, 2]), _sparse(tf, t, values=[1, 4, 5, 2])
    dense = t.feed([[1, 1], [0, 9], [2, 3]])
    pairs = [(a, b), (dense, a), (a, dense), (dense, dense + 1), ([["x", "y"]], [["y"]])]
    kinds = (tf.sets.intersection, tf.sets.union, tf.sets.difference, lambda x, y: tf.sets.set_difference(x, y, False))
    return [kind(*pair) for pair in pairs for kind in kinds], tf.sets.size(a)


def edit_distances(tf, t):
    def sequences(*words):
        indices = [[row, column] for row, word in enumerate(words) for column in range(len(word))]
        return _sparse(tf, t, indices, (len(words), 9), list("".join(words)))

    a, b = sequences("kitten", "", "abc", "", "flaw"), sequences("sitting", "xy", "", "", "lawn")
    numbers = [_sparse(tf, t, values=values) for values in ([1, 2, 3, 4], [2, 2, 3, 4])]
    return tf.edit_distance(a, b), tf.edit_distance(a, b, normalize=False), tf.edit_distance(*numbers)


def serialization(tf, t):
    a = _sparse(tf, t)
    one, many = tf.serialize_sparse(a), tf.serialize_many_sparse(a)
    return tf.deserialize_many_sparse(tf.stack([one, one]), tf.float32), tf.deserialize_many_sparse(many, tf.float32, 2)


def no_entries(tf, t):
    a = tf.SparseTensor(t.feed(np.zeros((0, 2), np.int64)), t.uniform(0), [2, 2])
    return [
        tf.sparse.to_dense(a),
        tf.sparse.matmul(a, t.uniform(2, 1)),
        tf.sparse_fill_empty_rows(a, 1),
        tf.sparse_add(a, a),
        tf.sparse_reshape(a, [4]),
        tf.sparse_reorder(a),
        tf.sparse_reduce_sum(a, 0),
        a * 2.0,
    ]


def mistakes(tf, t):
    t.skip_names()
    a, unordered, outside = _sparse(tf, t), _sparse(tf, t, _INDICES[::-1]), _sparse(tf, t, shape=(2, 2))
    wrong = [
        lambda: tf.sparse.to_dense(unordered),
        lambda: tf.sparse.to_dense(outside),
        lambda: tf.sparse.to_dense(a.values),
        lambda: tf.sparse.matmul(outside, t.uniform(2, 1)),
        lambda: tf.sparse.matmul(a, t.uniform(2, 1)),
        lambda: tf.sparse_reshape(a, [2, -1]),
        lambda: tf.sparse_reshape(a, t.feed([2, -1])),
        lambda: a * t.uniform(2),
        lambda: tf.sparse_add(a, outside),
        lambda: tf.sparse_split(a, 2, 0),
        lambda: tf.sparse_reset_shape(a, [1, 1]),
        lambda: tf.sets.union(a, a),
        lambda: tf.sparse_fill_empty_rows(outside, 0),
        lambda: tf.sparse_retain(a, [True]),
    ]
    return [t.raises(lambda each=each: t.run(each())) for each in wrong]
