"""Ops that TensorFlow 1.15 cannot run on a CPU, held against their twins that it can."""

from pathlib import Path

import numpy as np
import pytest

import stillflow as tf
from stillflow.ops import raw

IMAGES = Path(__file__).parent.parent / "data/images"


@pytest.mark.parametrize("name", ["rgb.png", "colour.jpg", "rgb.bmp", "moving.gif"])
@pytest.mark.parametrize("dtype", [tf.uint8, tf.float32])
def test_decode_image_is_the_function_of_that_name(name, dtype):
    contents = (IMAGES / name).read_bytes()
    found, expected = tf.Session().run(
        [raw.DecodeImage(contents, dtype=dtype), tf.image.decode_image(contents, dtype=dtype)]
    )
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_batch_fourier_transforms():
    x = np.random.RandomState(0).randn(2, 3, 4).astype(np.complex64)
    found = tf.Session().run([raw.BatchFFT(x), raw.BatchIFFT2D(x)])
    np.testing.assert_allclose(found, [np.fft.fft(x), np.fft.ifft2(x)], atol=1e-5)


def test_test_cases_compare_ragged_tensors():
    case, rows = tf.test.TestCase(), tf.ragged.constant([[1.0, 2.0], [3.0]])
    case.assertAllEqual(rows, [[1, 2], [3]])
    case.assertAllClose(rows / 3, [[1 / 3, 2 / 3], [1]])
    with pytest.raises(AssertionError):
        case.assertAllEqual(rows, [[1], [2, 3]])
