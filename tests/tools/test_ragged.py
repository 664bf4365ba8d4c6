import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.ops import unicode

ENDS = st.none() | st.integers(-5, 5)
SLICES = st.builds(slice, ENDS, ENDS, st.sampled_from([None, 2, -1, -2]))
LEADS_AND_TAILS = st.lists(
    st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"), max_size=8
).map(bytes)


@given(st.lists(st.lists(st.integers(0, 9), max_size=4), max_size=3), SLICES, SLICES)
def test_slices_are_pythons(rows, outer, inner):
    with tf.Graph().as_default(), tf.Session() as session:
        found = session.run(tf.ragged.constant(rows, tf.int32, 1)[outer, inner]).to_list()
    assert found == [row[inner] for row in rows[outer]]


@given(st.lists(LEADS_AND_TAILS | st.text(max_size=3).map(str.encode), min_size=3, max_size=9))
def test_damaged_utf8_is_mended_as_python_does(texts):
    found = unicode.transcode(NUMPY, np.array(texts, object), input_encoding="UTF-8", output_encoding="UTF-16-BE")
    assert found.tolist() == [each.decode(errors="replace").encode("utf-16-be") for each in texts]
