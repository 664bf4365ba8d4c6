"""BMP files. TensorFlow takes whole bytes as they lie, so a fourth one is alpha whatever the header says."""

from __future__ import annotations

import io
import struct

import numpy as np

from stillflow.formats import pixels

SIGNATURE = b"BM"
_HEADER = struct.Struct("<10xIIiiHHI")
_UNCOMPRESSED, _BIT_FIELDS, _SHORTEST_HEADER = 0, 3, 40


def _through_pillow(data: bytes) -> np.ndarray:
    from PIL import BmpImagePlugin

    picture = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    pixels.check_count(picture.width * picture.height)
    return np.atleast_3d(np.asarray(picture.convert("L" if picture.mode in ("1", "L") else "RGB")))


def decode(data: bytes, channels: int = 0) -> np.ndarray:
    if len(data) < _HEADER.size:
        raise ValueError("it ends inside its header")
    start, header_size, width, height, _, bits, compression = _HEADER.unpack_from(data)
    stored = bits // 8
    is_plain = header_size >= _SHORTEST_HEADER and compression in (_UNCOMPRESSED, _BIT_FIELDS) and bits in (8, 24, 32)
    # TensorFlow refuses or garbles these. One byte a pixel is the index into the palette, as masks are stored.
    if not is_plain or (stored == 1 and channels > 1):
        return pixels.with_channels(_through_pillow(data), channels)
    pixels.check_count(width * abs(height))
    row_size = (stored * width + 3) // 4 * 4
    if width <= 0 or not height or start + (abs(height) - 1) * row_size + stored * width > len(data):
        raise ValueError(f"it does not hold the {width} by {abs(height)} pixels that it declares")
    rows = np.ndarray((abs(height), width, stored), np.uint8, data, start, (row_size, stored, 1))
    image = rows[:: -1 if height > 0 else 1].take([2, 1, 0, 3][:stored] if stored > 1 else [0], 2)
    return pixels.with_channels(image, channels)
