"""Set operations against Python's sets."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf


@given(st.integers(0, 3), st.integers(0, 4), st.integers(0, 4), st.booleans())
def test_each_group_is_combined_by_itself(rows, width, other_width, as_strings):
    tf.reset_default_graph()
    a, b = (np.random.default_rng(n).integers(-(rows % 2), 4, (2, rows, n)) for n in (width, other_width + 1))
    a, b = (each.astype(bytes).astype(object) if as_strings else each for each in (a, b))
    x, y = (tf.constant(each, tf.string if as_strings else tf.int64) for each in (a, b))
    results = [tf.sets.union(x, y), tf.sets.intersection(x, y), tf.sets.difference(x, y)]
    sizes, *results = tf.Session().run([tf.sets.size(results[0]), *results])
    for (indices, values, shape), combine in zip(results, (set.union, set.intersection, set.difference)):
        groups = {at: sorted(combine(set(a[at]), set(b[at]))) for at in np.ndindex(2, rows)}
        assert indices.tolist() == [[*at, column] for at, group in groups.items() for column in range(len(group))]
        assert values.tolist() == [each for group in groups.values() for each in group]
        assert shape.tolist() == [2, rows, max(map(len, groups.values()), default=0)]
    assert sizes.ravel().tolist() == [len({*a[at], *b[at]}) for at in np.ndindex(2, rows)]
