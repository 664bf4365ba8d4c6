"""The JPEG decoder of Windows on ARM, against the one that other platforms have."""

import io

import numpy as np
import pytest
from PIL import Image

from stillflow.formats import jpeg

simplejpeg = pytest.importorskip("simplejpeg")


def files():
    random = np.random.default_rng(0)
    for shape in (33, 47), (32, 16), (9, 8):
        noise = random.integers(256, size=(*shape, 3), dtype=np.uint8)
        for sampling in "444", "422", "420", "440", "411", "Gray":
            yield simplejpeg.encode_jpeg(noise, 90, colorsubsampling=sampling)
        for mode, options in ("CMYK", {}), ("RGB", {"progressive": True}):
            Image.fromarray(noise).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
            yield file.getvalue()


@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
@pytest.mark.parametrize(("fancy", "fast"), [(True, True), (True, False), (False, True)])
def test_pillow_gives_the_same_pixels(monkeypatch, fancy, fast, ratio):
    cases = [(jpeg.parse(data), channels, ratio, fancy, fast) for data in files() for channels in (0, 1, 3)]
    expected = [jpeg.decode(*each) for each in cases]
    monkeypatch.setattr(jpeg, "HAS_SIMPLEJPEG", False)
    for case, pixels in zip(cases, expected):
        np.testing.assert_array_equal(jpeg.decode(*case), pixels, strict=True)
