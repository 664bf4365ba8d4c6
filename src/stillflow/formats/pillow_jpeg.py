"""Decodes JPEG where simplejpeg has no wheel, which is Windows on ARM.

Pillow has one switch for the fast inverse DCT and plain upsampling. TensorFlow's default is the fast one with smooth
upsampling, so there Pillow gives the stored planes, and the upsampling and colours are worked out here as libjpeg does.
"""

from __future__ import annotations

import io

import numpy as np
from PIL import Image, JpegImagePlugin


def _doubled(plane: np.ndarray, axis: int) -> np.ndarray:
    """Each sample becomes two, weighted 3 to 1 with the neighbour on that side, and not yet divided."""
    lines = np.moveaxis(plane, axis, 0)
    padded = np.concatenate([lines[:1], lines, lines[-1:]])
    pairs = np.stack([3 * lines + padded[:-2], 3 * lines + padded[2:]], 1)
    return np.moveaxis(pairs.reshape(-1, lines.shape[1]), 0, axis)


def _smoothed(repeated: np.ndarray, down: int, across: int) -> np.ndarray:
    """From a plane whose samples were merely repeated."""
    plane = repeated[::down, ::across]
    if (down, across) == (1, 2) and plane.shape[1] > 2:
        plane = _doubled(plane, 1) + np.tile([1, 2], plane.shape[1]) >> 2
    elif (down, across) == (2, 2) and plane.shape[1] > 2:
        plane = _doubled(_doubled(plane, 0), 1) + np.tile([8, 7], plane.shape[1]) >> 4
    elif (down, across) == (2, 1):
        plane = _doubled(plane, 0) + np.tile([1, 2], len(plane))[:, None] >> 2
    else:
        return repeated
    return plane[: repeated.shape[0], : repeated.shape[1]]


def _rgb(luma: np.ndarray, blue: np.ndarray, red: np.ndarray) -> np.ndarray:
    """JFIF's matrix, in 16 fractional bits."""
    blue, red = blue - 128, red - 128
    offsets = np.stack([91881 * red, -22554 * blue - 46802 * red, 116130 * blue], 2)
    return np.clip(luma[..., None] + (offsets + (1 << 15) >> 16), 0, 255).astype(np.uint8)


def decode(data: bytes, space: str, ratio: int, fancy: bool, fast: bool) -> np.ndarray:
    """To "GRAY", "RGB" or "CMYK". With `fancy` and `fast` both off, subsampled colours come out smooth."""

    def decoded(mode: str, is_draft: bool) -> np.ndarray:
        return np.atleast_3d(np.array(Image.frombytes(mode, size, data, "jpeg", mode, "", ratio, is_draft)))

    try:
        header = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        size = -(-header.width // ratio), -(-header.height // ratio)
        (_, across, down, _), *chroma = header.layer
        factors = [(down // each[2], across // each[1]) for each in chroma]
    except (SyntaxError, ZeroDivisionError) as error:
        raise ValueError(f"its header is damaged ({error})") from None
    # When scaling down, libjpeg enlarges evenly subsampled planes in the inverse DCT. At 1/8, it smooths nothing.
    if ratio > 1:
        factors = [(down // min(down, across), across // min(down, across)) for down, across in factors]
    if space != "RGB" or not (fancy and fast) or ratio == 8 or set(factors) <= {(1, 1)}:
        return decoded("L" if space == "GRAY" else space, fast)
    luma, *planes = np.moveaxis(decoded("YCbCr", True).astype(np.int32), 2, 0)
    return _rgb(luma, *(_smoothed(plane, *factor) for plane, factor in zip(planes, factors)))
