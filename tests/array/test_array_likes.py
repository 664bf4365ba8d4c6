"""Whatever NumPy takes as an array becomes the same constant, also where TensorFlow refuses it."""

import array
from collections import UserList, deque
from fractions import Fraction

import numpy as np
import pytest

import stillflow as tf


class Indexable:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return [1.5, 2.5][index]


class Struct:
    held = np.arange(2.0)
    __array_struct__ = held.__array_struct__


@pytest.mark.parametrize(
    "value", [Indexable(), Struct(), deque([1, 2]), UserList([[1], [2]]), array.array("d", [1, 2]), Fraction(1, 2)]
)
def test_alone_and_in_a_list(value):
    for given in (value, [value, value]):
        for dtype in (None, tf.float64):
            np.testing.assert_array_equal(tf.get_static_value(tf.convert_to_tensor(given, dtype)), np.array(given))


@pytest.mark.parametrize("value", [{0: 1}, {1}, iter([1]), deque([1, "a"])])
def test_what_is_no_array(value):
    with pytest.raises(TypeError):
        tf.convert_to_tensor(value)
