"""What the recorded cases cannot show: limits, damaged files, and the places where TensorFlow 1.15 is wrong."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import stillflow as tf

FILES = sorted((Path(__file__).parent.parent / "data" / "images").iterdir())


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [8200, 10_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    small = run(tf.image.encode_png(np.zeros((1, 1, 1), np.uint8)))
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than 67,108,864 pixels"):
        run(tf.image.decode_png(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]))


def test_a_file_name_in_place_of_its_contents_gives_the_fix():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"cat\.jpg.*tf\.read_file"):
        run(tf.image.decode_jpeg("cat.jpg"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_damaged_file_gives_an_image_or_a_clear_error(path):
    whole, random, contents = path.read_bytes(), np.random.default_rng(0), tf.placeholder(tf.string, [])
    image = tf.image.decode_image(contents, 3)
    with tf.Session() as session:
        for attempt in range(40):
            at = random.integers(len(whole))
            damaged = whole[:at] + (b"" if attempt % 2 else random.bytes(1) + whole[at + 1 :])
            try:
                assert session.run(image, {contents: damaged}).shape[-1] == 3
            except tf.errors.InvalidArgumentError as error:
                assert any(cause in error.message for cause in ("corrupted", "Expected image", "limit")), error.message


def test_what_a_cut_jpeg_lacks_is_recovered_as_grey():
    whole = run(tf.image.encode_jpeg(np.random.default_rng(0).integers(0, 256, (96, 32, 3), np.uint8)))
    image = run(tf.image.decode_jpeg(whole[: len(whole) // 2], try_recover_truncated=True))
    assert (image[:16] == run(tf.image.decode_jpeg(whole))[:16]).all() and (image[-32:] == 128).all()


def test_alpha_added_to_a_palette_is_opaque():
    (palette,) = (path for path in FILES if path.name == "palette.png")
    assert (run(tf.image.decode_png(palette.read_bytes(), 4))[..., 3] == 255).all()


def test_suppression_picks_each_box_once_and_ties_in_order():
    boxes = [[0, 5, 0, 6], [0, 0, 1, 1], [0, 2, 1, 3], [0, 0, 1, 1]]
    assert run(tf.image.non_max_suppression(boxes, [1.0] * 4, 9)).tolist() == [0, 1, 2]


def test_a_box_of_no_image_is_refused():
    with pytest.raises(tf.errors.OutOfRangeError, match=r"box_index .* \[0, 1\)"):
        run(tf.image.crop_and_resize(tf.zeros([1, 2, 2, 1]), [[0, 0, 1, 1]], [1], [1, 1]))


@pytest.mark.parametrize("resize", ["resize_bilinear", "resize_nearest_neighbor", "resize_bicubic"])
def test_resizing_has_a_second_gradient(resize):
    """For a linear map R, the gradient of |Rx|² along v is 2R'Rv."""
    x, v = (tf.constant(each, tf.float32) for each in np.random.default_rng(0).normal(size=(2, 1, 3, 4, 2)))

    def slope(at):
        return tf.gradients(getattr(tf.image, resize)(at, [5, 3]) ** 2, at)[0]

    np.testing.assert_allclose(*run([tf.gradients(slope(x), x, v)[0], slope(v)]), atol=1e-5)


def test_each_channel_of_a_spectrogram_is_on_its_own():
    clip = np.random.default_rng(0).uniform(-1, 1, (20, 2)).astype(np.float32)
    both, second = (tf.raw_ops.AudioSpectrogram(input=each, window_size=8, stride=5) for each in (clip, clip[:, 1:]))
    np.testing.assert_allclose(*run([both[1:], second]), rtol=1e-6)


def test_the_audio_front_end_is_also_in_contrib():
    audio_ops = tf.contrib.framework.python.ops.audio_ops
    clip = audio_ops.decode_wav(audio_ops.encode_wav(tf.zeros([16, 1]), 8000))
    features = run(audio_ops.mfcc(audio_ops.audio_spectrogram(clip.audio, 8, 8), clip.sample_rate))
    # Silence has the floor's energy in all 40 channels, so only the first coefficient is not zero.
    np.testing.assert_allclose(features, [[[np.log(1e-12) * np.sqrt(80)] + [0] * 12] * 2], atol=1e-4)
