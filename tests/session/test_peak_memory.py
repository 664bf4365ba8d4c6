"""contrib.memory_stats."""

import sys

import numpy as np
import pytest

import stillflow as tf


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such statistic")
def test_peak_memory_covers_a_live_array():
    array = np.ones(2**22)
    with tf.Graph().as_default(), tf.Session() as session:
        assert array.nbytes < session.run(tf.contrib.memory_stats.MaxBytesInUse()) < 2**37
