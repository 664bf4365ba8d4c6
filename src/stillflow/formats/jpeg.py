"""JPEG files, with the pixels that libjpeg gives TensorFlow.

Pillow cannot combine the fast inverse DCT with smooth upsampling, which those pixels come from, so simplejpeg decodes.
"""

from __future__ import annotations

import re
import struct
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from stillflow.formats import pixels

HAS_SIMPLEJPEG = find_spec("simplejpeg") is not None
SIGNATURE = b"\xff\xd8\xff"
_END = b"\xff\xd9"
# Not a stuffed zero, a restart or padding.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE = (0xC2, 0xCA)
# Of the segments for applications and comments, only two bear on the colours.
_IGNORED = {*range(0xE0, 0xF0), 0xFE} - {_JFIF, _ADOBE}
# libjpeg stops this far before the end of cut data, since it reads ahead.
_BYTES_READ_AHEAD = 8


class Jpeg(NamedTuple):
    """A file's image, less stray bytes, metadata, its end marker and whatever follows that."""

    body: bytes
    height: int
    width: int
    components: int
    block_height: int  # the lines that are coded together
    is_adobe: bool
    is_whole: bool
    has_one_scan: bool


def parse(data: bytes) -> Jpeg:
    kept, frame, at, scans, is_adobe, is_progressive = [data[:2]], b"", 2, 0, False, False
    marker = _MARKER.search(data, at)
    while marker and marker[0] != _END:
        start, kind = marker.start(), marker[0][1]
        at = start + 2 + max(int.from_bytes(data[start + 2 : start + 4]), 2)
        marker = _MARKER.search(data, at)
        if at > len(data):
            break
        if kind == _SCAN:
            scans, at = scans + 1, marker.start() if marker else len(data)
        elif kind in _FRAMES and not frame:
            frame, is_progressive = data[start + 4 : at], kind in _PROGRESSIVE
        is_adobe |= kind == _ADOBE and data.startswith(b"Adobe", start + 4)
        if kind == _JFIF and data.startswith(b"JFIF\0", start + 4):
            # libjpeg warns of any version but 1, and simplejpeg takes a warning in the header for an error.
            kept.append(data[start : start + 9] + b"\1" + data[start + 10 : at] if at > start + 9 else b"")
        elif kind not in _IGNORED:
            kept.append(data[start:at])
    if len(frame) < 9 or not scans:
        raise ValueError("it ends before its pixels begin")
    height, width, components = struct.unpack_from(">HHB", frame, 1)
    block_height = 8 * (max(factors & 15 or 1 for factors in frame[7::3]) if components > 1 else 1)
    has_one_scan = scans == 1 and not is_progressive
    return Jpeg(b"".join(kept), height, width, components, block_height, is_adobe, bool(marker), has_one_scan)


def decode(file: Jpeg, channels: int = 0, ratio: int = 1, fancy: bool = True, fast: bool = True) -> np.ndarray:
    """What a cut file lacks comes out grey."""
    pixels.check_count(file.height * file.width)
    space = "CMYK" if file.components == 4 else "GRAY" if (channels or file.components) == 1 else "RGB"
    if HAS_SIMPLEJPEG:
        import simplejpeg

        height, width = (-(-extent // ratio) for extent in (file.height, file.width))
        smaller = {"min_height": height, "min_width": width} if ratio > 1 else {}
        image = simplejpeg.decode_jpeg(file.body + _END, space, fast, not fancy, strict=False, **smaller)
    else:
        from stillflow.formats import pillow_jpeg

        image = pillow_jpeg.decode(file.body + _END, space, ratio, fancy, fast)
    if space != "CMYK":
        return image
    inks = image.astype(np.uint16) if file.is_adobe else 255 - image.astype(np.uint16)
    return pixels.with_channels((inks[..., :3] * inks[..., 3:] // 255).astype(np.uint8), channels)


def lines_held(file: Jpeg, ratio: int, smooths_lines: bool) -> int:
    """How many lines of a cut file can be decoded: those that do not depend on how it would go on."""
    if not file.has_one_scan:
        raise ValueError("it ends inside one of its passes; try_recover_truncated decodes what is there")
    body = file.body[:-_BYTES_READ_AHEAD].rstrip(b"\xff")
    one, other = (decode(file._replace(body=body + sequel), fancy=False) for sequel in (b"", b"\xaa\x55\xe3" * 64))
    differing = np.flatnonzero((one != other).any((1, 2)))
    lines = (int(differing[0]) if differing.size else file.height - 1) // file.block_height * file.block_height // ratio
    # Smooth upsampling holds back the last lines of a block until it has the next one.
    return max(lines - 2 * (smooths_lines and file.block_height == 16 and ratio == 1), 0)
