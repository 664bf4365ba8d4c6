"""The 64-bit string hashes that decide which bucket a feature falls in, bit for bit as TensorFlow has them."""

from __future__ import annotations

import struct
from collections.abc import Sequence

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _words(data: bytes, start: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}Q", data, start)


def _rotate(value: int, right: int) -> int:
    value &= _MASK
    return (value >> right | value << 64 - right) & _MASK


def _mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _combine(u: int, v: int, factor: int) -> int:
    return _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor & _MASK


def _combine_four(a: int, b: int, c: int, d: int, extra: int, factor: int) -> tuple[int, int]:
    first = _rotate(a + b, 43) + _rotate(c, 30) + d
    return first, _combine(first, a + _rotate(b + extra, 18) + c, factor)


def _short_fingerprint(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        a, b = _words(data, 0, 1)[0] + _K2, _words(data, -8, 1)[0]
        return _combine(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _combine(size + (int.from_bytes(data[:4], "little") << 3), int.from_bytes(data[-4:], "little"), factor)
    if size:
        return _mix((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _weak_pair(words: Sequence[int], a: int, b: int) -> tuple[int, int]:
    w, x, y, z = words
    a += w
    total = a + x + y
    return (total + z) & _MASK, (_rotate(b + a + z, 21) + _rotate(total, 44) + a) & _MASK


def _long_fingerprint(data: bytes) -> int:
    y = (81 * _K1 + 113) & _MASK
    x, z, v, w = 81 * _K2 + _words(data, 0, 1)[0], _mix(y * _K2 + 113) * _K2, (0, 0), (0, 0)
    factor, weight = _K1, 1
    for start in [*range(0, (len(data) - 1) // 64 * 64, 64), -64]:
        if start < 0:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            w = (w[0] + ((len(data) - 1) & 63), w[1])
            v = (v[0] + w[0], v[1])
            w = (w[0] + v[0], w[1])
        block = _words(data, start, 8)
        x = (_rotate(x + y + v[0] + block[1], 37) * factor ^ w[1] * weight) & _MASK
        y = _rotate(y + v[1] + block[6], 42) * factor + v[0] * weight + block[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = _weak_pair(block[:4], v[1] * factor, x + w[0]), _weak_pair(block[4:], z + w[1], y + block[2])
        x, z = z, x
    return _combine(_combine(v[0], w[0], factor) + _mix(y) * _K0 + z, _combine(v[1], w[1], factor) + x, factor)


def fingerprint64(data: bytes) -> int:
    """FarmHash's Fingerprint64 (Geoff Pike, 2014)."""
    size = len(data)
    if size <= 16:
        return _short_fingerprint(data)
    if size > 64:
        return _long_fingerprint(data)
    factor = _K2 + 2 * size
    (a, b), (d, c) = _words(data, 0, 2), _words(data, -16, 2)
    a *= _K1 if size <= 32 else _K2
    y, z = _combine_four(a, b, c * factor, d * _K2, _K2, factor)
    if size <= 32:
        return z
    (e, f), (g, h) = _words(data, 16, 2), _words(data, -32, 2)
    return _combine_four(e * factor, f, (y + g) * factor, (z + h) * factor, a, factor)[1]


def murmur64(data: bytes, seed: int = 0xDECAFCAFFE) -> int:
    """MurmurHash64A (Austin Appleby, 2008), with TensorFlow's seed."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8
    state = seed ^ len(data) * factor
    for word in _words(data, 0, whole):
        state = (state ^ _mix(word * factor) * factor) * factor & _MASK
    if len(data) % 8:
        state = (state ^ int.from_bytes(data[8 * whole :], "little")) * factor
    return _mix(_mix(state) * factor)


def siphash(data: bytes, key: Sequence[int]) -> int:
    """SipHash-2-4 (Aumasson and Bernstein, 2012)."""
    constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = (constant ^ key[index % 2] & _MASK for index, constant in enumerate(constants))
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) & 0xFF])
    for word in [*_words(padded, 0, len(padded) // 8), None]:
        if word is None:
            c ^= 0xFF
        d ^= word or 0
        for _ in range(4 if word is None else 2):
            a, c = (a + b) & _MASK, (c + d) & _MASK
            a, b, d = _rotate(a, 32), _rotate(b, 51) ^ a, _rotate(d, 48) ^ c
            a, c = (a + d) & _MASK, (c + b) & _MASK
            b, c, d = _rotate(b, 47) ^ c, _rotate(c, 32), _rotate(d, 43) ^ a
        a ^= word or 0
    return a ^ b ^ c ^ d
