"""What the image formats share: the limit on size, and conversions between channels and depths."""

from __future__ import annotations

import numpy as np

from stillflow.core import errors

MOST_PIXELS = 2**26  # of one file, in all its frames
# libpng's weights for grey, in 15 bits.
GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)


def too_large() -> errors.OpError:
    return errors.invalid(f"The image has more than {MOST_PIXELS:,} pixels, which is the limit.")


def check_count(count: int) -> None:
    if count > MOST_PIXELS:
        raise too_large()


def grey(colour: np.ndarray) -> np.ndarray:
    return (colour @ GREY_WEIGHTS + (colour.itemsize - 1 << 14) >> 15).astype(colour.dtype)[..., None]


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """From grey or RGB, each with or without alpha, to another of these."""
    if channels in (0, image.shape[2]):
        return image
    colour, alpha = np.split(image, [1 if image.shape[2] < 3 else 3], 2)
    if channels > 2:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif colour.shape[2] == 3:
        colour = grey(colour)
    if not alpha.size:
        alpha = np.full((*colour.shape[:2], 1), np.iinfo(image.dtype).max, image.dtype)
    return np.concatenate([colour] if channels % 2 else [colour, alpha], 2)


def with_bits(image: np.ndarray, bits: int) -> np.ndarray:
    if bits == 8 * image.itemsize:
        return image
    return (image >> 8).astype(np.uint8) if bits == 8 else image * np.uint16(257)
