"""Specs, and the nests and datasets of the composite values that they describe."""

import numpy as np


def _sparse(tf):
    return tf.SparseTensor([[0, 1], [1, 0]], [1.0, 2.0], [2, 3])


def expanded_composites(tf, t):
    t.skip_names()
    slices = tf.IndexedSlices(tf.ones([1, 2]), tf.constant([3]), tf.constant([4, 2]))
    structure = {"a": _sparse(tf), "b": [slices, tf.constant(1)]}
    copied = tf.nest.map_structure(tf.identity, structure, expand_composites=True)
    kinds = [type(each).__name__ for each in tf.nest.flatten(copied)]
    unlike = t.raises(lambda: tf.nest.assert_same_structure(_sparse(tf), slices, expand_composites=True))
    return kinds, unlike, t.run(tf.nest.flatten(copied, expand_composites=True))


def compatibility(tf, t):
    narrow, wide = tf.SparseTensorSpec([2, 3]), tf.SparseTensorSpec([2, None])
    return [
        wide.is_compatible_with(_sparse(tf)),
        narrow.most_specific_compatible_type(tf.SparseTensorSpec([2, 5])) == wide,
        len({narrow, wide, tf.SparseTensorSpec([2, 3])}),
        tf.IndexedSlicesSpec([None, 2]).is_compatible_with(tf.IndexedSlicesSpec([4, 3])),
        isinstance(tf.TensorSpec([1]), tf.TypeSpec),
        t.raises(lambda: narrow.most_specific_compatible_type(tf.SparseTensorSpec([2, 3], tf.int32))),
    ]


def arrays_in_datasets(tf, t):
    t.skip_names()
    arrays = tf.data.Dataset.range(1, 4).map(
        lambda n: tf.TensorArray(tf.int64, tf.cast(n, tf.int32), element_shape=()).unstack(tf.range(n))
    )
    stacked = arrays.map(lambda array: array.stack()).make_one_shot_iterator().get_next()
    return [t.run(stacked) for _ in range(3)]


def batches_of_windows(tf, t):
    t.skip_names()
    windows = tf.data.Dataset.range(6).window(2).batch(2).apply(tf.data.experimental.unbatch())
    element = windows.flat_map(lambda window: window.batch(2)).make_one_shot_iterator().get_next()
    return [t.run(element) for _ in range(3)]


def array_as_the_state_of_a_scan(tf, t):
    t.skip_names()
    start = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[]).write(0, np.int64(-1))
    earlier = tf.data.experimental.scan(start, lambda array, x: (array.write(array.size(), x), array.stack()))
    iterator = tf.data.Dataset.range(3).apply(earlier).make_initializable_iterator()
    t.run(iterator.initializer)
    element = iterator.get_next()
    return [t.run(element) for _ in range(3)]


def slices_of_a_list_of_datasets(tf, t):
    t.skip_names()
    joined = tf.data.Dataset.from_tensor_slices([tf.data.Dataset.range(n) for n in (2, 3)]).flat_map(lambda each: each)
    return t.run(joined.batch(9).make_one_shot_iterator().get_next())
