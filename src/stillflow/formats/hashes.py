"""The 64-bit string hashes that decide which bucket a feature falls in, bit for bit as TensorFlow has them.

Each kernel takes a vector of bytes and fills one of int64: with the hashes' bits, or with their remainders if
`buckets` is not zero.
"""

from __future__ import annotations

from typing import Any

from stillflow.jit.scalar import MASK, scalar_kernel, signed, unsigned_mod, word

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MURMUR_FACTOR, _MURMUR_SEED = 0xC6A4A7935BD1E995, 0xDECAFCAFFE


def _rotate(value: int, right: int) -> int:
    return ((value & MASK) >> right | value << 64 - right) & MASK


def _mix(value: int) -> int:
    return value & MASK ^ (value & MASK) >> 47


def _bucket(value: int, buckets: int) -> int:
    return unsigned_mod(value, buckets) if buckets else signed(value)


def _combine(u: int, v: int, factor: int) -> int:
    return _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor & MASK


def _combine_four(a: int, b: int, c: int, d: int, extra: int, factor: int) -> tuple[int, int]:
    first = _rotate(a + b, 43) + _rotate(c, 30) + d
    return first, _combine(first, a + _rotate(b + extra, 18) + c, factor)


def _short_fingerprint(data: bytes, size: int) -> int:
    factor = _K2 + 2 * size
    if size >= 8:
        a, b = word(data, 0, 8) + _K2, word(data, size - 8, 8)
        return _combine(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _combine(size + (word(data, 0, 4) << 3), word(data, size - 4, 4), factor)
    if size:
        return _mix((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2
    return _K2


def _medium_fingerprint(data: bytes, size: int) -> int:
    factor = _K2 + 2 * size
    a = word(data, 0, 8) * (_K1 if size <= 32 else _K2)
    c, d = word(data, size - 8, 8) * factor, word(data, size - 16, 8) * _K2
    y, z = _combine_four(a, word(data, 8, 8), c, d, _K2, factor)
    if size <= 32:
        return z
    g, h = (y + word(data, size - 32, 8)) * factor, (z + word(data, size - 24, 8)) * factor
    return _combine_four(word(data, 16, 8) * factor, word(data, 24, 8), g, h, a, factor)[1]


def _weak_pair(data: bytes, start: int, a: int, b: int) -> tuple[int, int]:
    a += word(data, start, 8)
    total, last = a + word(data, start + 8, 8) + word(data, start + 16, 8), word(data, start + 24, 8)
    return (total + last) & MASK, (_rotate(b + a + last, 21) + _rotate(total, 44) + a) & MASK


def _long_fingerprint(data: bytes, size: int) -> int:
    y = (81 * _K1 + 113) & MASK
    x, z, v, w = (81 * _K2 & MASK) + word(data, 0, 8), _mix(y * _K2 + 113) * _K2, (0, 0), (0, 0)
    factor, weight = _K1, 1
    for start in range(0, size, 64):
        if start + 64 >= size:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            w = (w[0] + ((size - 1) & 63), w[1])
            v = (v[0] + w[0], v[1])
            w = (w[0] + v[0], w[1])
        at = min(start, size - 64)
        x = (_rotate(x + y + v[0] + word(data, at + 8, 8), 37) * factor ^ w[1] * weight) & MASK
        y = _rotate(y + v[1] + word(data, at + 48, 8), 42) * factor + v[0] * weight + word(data, at + 40, 8)
        z = _rotate(z + w[0], 33) * factor
        v = _weak_pair(data, at, v[1] * factor, x + w[0])
        w = _weak_pair(data, at + 32, z + w[1], y + word(data, at + 16, 8))
        x, z = z, x
    return _combine(_combine(v[0], w[0], factor) + _mix(y) * _K0 + z, _combine(v[1], w[1], factor) + x, factor)


@scalar_kernel(cost=3, byte_cost=0.1)
def fingerprint64(texts: Any, buckets: int, out: Any) -> None:
    """FarmHash's Fingerprint64 (Geoff Pike, 2014)."""
    for at in range(len(texts)):
        data = texts[at]
        if len(data) <= 16:
            value = _short_fingerprint(data, len(data))
        else:
            value = _medium_fingerprint(data, len(data)) if len(data) <= 64 else _long_fingerprint(data, len(data))
        out[at] = _bucket(value, buckets)


def _tail(data: bytes) -> int:
    """The little-endian number in the bytes after the last whole word."""
    value = 0
    for at in range(len(data) & ~7, len(data)):
        value |= data[at] << 8 * (at & 7)
    return value


def _murmur_round(state: Any, value: Any) -> Any:
    return (state ^ _mix(value * _MURMUR_FACTOR) * _MURMUR_FACTOR) * _MURMUR_FACTOR & MASK


def _murmur_end(state: Any) -> Any:
    return _mix(_mix(state) * _MURMUR_FACTOR)


@scalar_kernel(cost=2)
def join(parts: Any, key: int, buckets: int, out: Any) -> None:
    """TensorFlow's way to make one fingerprint of those in each column of `parts`."""
    for at in range(len(out)):
        state = key
        for part in range(len(parts)):
            state = _murmur_end(_murmur_round(state ^ _MURMUR_FACTOR, parts[part, at]))
        out[at] = unsigned_mod(state, buckets)


@scalar_kernel(cost=3, byte_cost=0.1)
def murmur64(texts: Any, buckets: int, out: Any) -> None:
    """MurmurHash64A (Austin Appleby, 2008), with TensorFlow's seed."""
    for at in range(len(texts)):
        data = texts[at]
        state = _MURMUR_SEED ^ len(data) * _MURMUR_FACTOR
        for start in range(0, len(data) - 7, 8):
            state = _murmur_round(state, word(data, start, 8))
        if len(data) & 7:
            state = (state ^ _tail(data)) * _MURMUR_FACTOR
        out[at] = _bucket(_murmur_end(state), buckets)


@scalar_kernel(cost=15, byte_cost=0.6)
def siphash(texts: Any, buckets: int, out: Any, low_key: int, high_key: int) -> None:
    """SipHash-2-4 (Aumasson and Bernstein, 2012)."""
    for at in range(len(texts)):
        data = texts[at]
        a, b = 0x736F6D6570736575 ^ low_key & MASK, 0x646F72616E646F6D ^ high_key & MASK
        c, d = 0x6C7967656E657261 ^ low_key & MASK, 0x7465646279746573 ^ high_key & MASK
        for start in range(0, len(data) + 9, 8):
            is_end, value = start > len(data), 0
            if is_end:
                c ^= 0xFF
            else:
                value = word(data, start, 8) if start + 8 <= len(data) else _tail(data) | (len(data) & 0xFF) << 56
            d ^= value
            for _ in range(4 if is_end else 2):
                a, c = (a + b) & MASK, (c + d) & MASK
                a, b, d = _rotate(a, 32), _rotate(b, 51) ^ a, _rotate(d, 48) ^ c
                a, c = (a + d) & MASK, (c + b) & MASK
                b, c, d = _rotate(b, 47) ^ c, _rotate(c, 32), _rotate(d, 43) ^ a
            a ^= value
        out[at] = _bucket(a ^ b ^ c ^ d, buckets)
