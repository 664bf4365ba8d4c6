"""PNG files, with the pixels that libpng gives TensorFlow. Pillow inflates them, and sees no side chunk."""

from __future__ import annotations

import contextlib
import functools
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from stillflow.formats import pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
# Gammas are in units of 1/100,000. One within 5% of 1 counts as 1.
_ONE, _SRGB_GAMMA, _TOLERANCE = 100_000, 45_455, 5_000
# The CRC-32 of the ICC profiles that are published as sRGB. No other profile changes a pixel.
_SRGB_PROFILES = {0x3B8772B9, 0x427EBB21, 0x306FD8AE, 0xBBEF7812, 0x5D5129CE, 0x182EA552, 0xF29E526D}
_LONGEST_SRGB_PROFILE = 1 << 16


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's kind and all its bytes. A damaged side chunk is passed over."""
    view, start, kind = memoryview(data), len(SIGNATURE), b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise ValueError("it ends before its last chunk")
        kind = data[start + 4 : start + 8]
        is_sound = zlib.crc32(view[start + 4 : end - 4]) == int.from_bytes(view[end - 4 : end])
        if not kind.isalpha() or (kind[:1].isupper() and not (is_sound and kind in _CRITICAL)):
            raise ValueError(f"its chunk {kind!r} is damaged or unknown")
        if is_sound:
            yield kind, view[start:end]
        start = end


def _is_srgb_profile(chunk: bytes) -> bool:
    with contextlib.suppress(zlib.error):
        profile = zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], _LONGEST_SRGB_PROFILE)
        return zlib.crc32(profile) in _SRGB_PROFILES
    return False


def _gamma(side: dict[bytes, bytes]) -> int:
    gamma = None
    for kind, content in side.items():
        if (kind == b"sRGB" and len(content) == 1) or (kind == b"iCCP" and _is_srgb_profile(content)):
            gamma = _SRGB_GAMMA
        elif kind == b"gAMA" and len(content) == 4 and 16 <= (stated := int.from_bytes(content)) <= 625_000_000:
            # It may refine what sRGB has set, but not contradict it.
            gamma = stated if gamma is None or abs(gamma * _ONE / stated - _ONE) <= _TOLERANCE else gamma
    return gamma or _ONE


def _reciprocal(gamma: int) -> int:
    return int(_ONE**2 / gamma + 0.5)


@functools.lru_cache(maxsize=8)
def _curve(gamma: int, bits: int, white: int) -> np.ndarray:
    levels = np.arange(2**bits) / (2**bits - 1)
    return np.floor(white * levels ** (gamma / _ONE if abs(gamma - _ONE) > _TOLERANCE else 1) + 0.5).astype(np.uint32)


def _grey(colour: np.ndarray, side: dict[bytes, bytes], kept_bits: int) -> np.ndarray:
    """Where a file states its gamma, colours are mixed as amounts of light."""
    gamma, depth = _gamma(side), 8 * colour.itemsize
    inverse = _reciprocal(gamma)
    if max(abs(gamma - _ONE), abs(inverse - _ONE)) <= _TOLERANCE:
        return pixels.grey(colour)
    # The tables for 16 bits leave out those that the file or the result has no use for.
    significant = max(side.get(b"sBIT", b"")[:3], default=depth)
    bits = 8 if depth == 8 else max(min(significant, 11 if kept_bits == 8 else 16), 8)
    shift, white = depth - bits, 2**depth - 1
    light = _curve(inverse, bits, white)[colour >> shift] @ pixels.GREY_WEIGHTS + (1 << 14) >> 15
    mixed = _curve(_reciprocal(inverse), bits, white)[light >> shift]
    plain = colour[..., 0]
    if depth == 16:
        plain = (
            _rounded_to_8_bits(plain >> shift, bits) if kept_bits == 8 else _curve(_ONE, bits, white)[plain >> shift]
        )
    return np.where((colour == colour[..., :1]).all(2), plain, mixed).astype(colour.dtype)[..., None]


def _rounded_to_8_bits(levels: np.ndarray, bits: int) -> np.ndarray:
    bounds = ((np.arange(255) * 257 + 128) * (2**bits - 1) + 32768) // 65535 + 1
    return np.searchsorted(bounds, levels, side="right") * 257


def _unpacked(file: bytes, layout: str | None = None) -> np.ndarray:
    """The samples as Pillow unpacks them, or as it does when told that they lie in another `layout`."""
    from PIL import PngImagePlugin

    picture: Any = PngImagePlugin.PngImageFile(io.BytesIO(file))
    if layout:
        picture.tile = [picture.tile[0]._replace(args=layout)]
    return np.atleast_3d(np.asarray(picture.convert("L") if picture.mode == "1" else picture))


def _samples(file: bytes, colour_type: int, depth: int) -> np.ndarray:
    if depth < 16:
        return _unpacked(file)
    if colour_type == _GREY:
        return _unpacked(file).astype(np.uint16)
    if colour_type == _GREY_ALPHA:
        return _unpacked(file, "RGBA").view(">u2").astype(np.uint16)
    # Pillow keeps the high byte of a colour; told that the bytes are in the other order, it keeps the low one.
    return _unpacked(file).astype(np.uint16) << 8 | _unpacked(file, "RGB;16L" if colour_type == _RGB else "RGBA;16L")


def _from_palette(indices: np.ndarray, palette: bytes, alphas: bytes) -> np.ndarray:
    count = min(len(palette) // 3, 256)
    if not count:
        raise ValueError("it has no palette")
    table = np.full((256, 4), (0, 0, 0, 255), np.uint8)
    table[:count, :3] = np.frombuffer(palette, np.uint8, 3 * count).reshape(-1, 3)
    if not 0 < len(alphas) <= count:
        return table[:, :3][indices]
    table[: len(alphas), 3] = list(alphas)
    return table[indices]


def _with_transparent_colour(samples: np.ndarray, key: bytes, depth: int) -> np.ndarray:
    white, highest = np.iinfo(samples.dtype).max, 2**depth - 1
    clear = (samples == (np.frombuffer(key, ">u2") & highest) * (white // highest)).all(2, keepdims=True)
    return np.concatenate([samples, np.where(clear, 0, white).astype(samples.dtype)], 2)


def encode_16_bits(image: np.ndarray, compression: int) -> bytes:
    """Pillow writes this depth only for grey."""
    height, width, channels = image.shape
    rows = np.pad(
        image.astype(">u2").view(np.uint8).reshape(height, -1), ((0, 0), (1, 0))
    )  # Each starts with no filter.
    header = struct.pack(">IIBB3x", width, height, 16, (0, 4, 2, 6)[channels - 1])
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes(), compression), b"IEND"
    return SIGNATURE + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )


def decode(data: bytes, channels: int = 0, bits: int | None = None) -> np.ndarray:
    """[height, width, channels] of 8 or 16 `bits`. By default, both are as in the file."""
    kept: list[Any] = [SIGNATURE]
    side: dict[bytes, bytes] = {}
    has_pixels = False
    for kind, chunk in _chunks(data):
        has_pixels |= kind == b"IDAT"
        if kind in _CRITICAL:
            kept.append(chunk)
        # What describes the colours counts only before the palette, and nothing counts after the pixels.
        if not has_pixels and (b"PLTE" not in side or kind == b"tRNS"):
            side.setdefault(kind, bytes(chunk[8:-4]))
    if len(side.get(b"IHDR", b"")) != 13 or not has_pixels:
        raise ValueError("it lacks its header or its pixels")
    width, height, depth, colour_type = struct.unpack_from(">IIBB", side[b"IHDR"])
    pixels.check_count(width * height)
    image, key = _samples(b"".join(kept), colour_type, depth), side.get(b"tRNS", b"")
    if colour_type == _PALETTE:
        image = _from_palette(image[..., 0], side.get(b"PLTE", b""), key)
    elif colour_type in (_GREY, _RGB) and channels in (2, 4) and len(key) == 2 * image.shape[2]:
        image = _with_transparent_colour(image, key, depth)
    bits = bits or 8 * image.itemsize
    if channels in (1, 2) and image.shape[2] > 2:
        if len(side.get(b"sBIT", b"")) != 3 + (colour_type == _RGBA):
            side.pop(b"sBIT", None)
        image = np.concatenate([_grey(image[..., :3], side, bits), image[..., 3:]], 2)
    return pixels.with_bits(pixels.with_channels(image, channels), bits)
