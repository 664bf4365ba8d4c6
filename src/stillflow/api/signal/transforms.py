"""Fourier transforms of real signals, and cosine transforms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import complex_numbers, elementwise
from stillflow.api.math.elementwise import named
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import complex64, float32, int32
from stillflow.core.kinds import Ints, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.fourier import zero_padded
from stillflow.ops.known_values import known_shape


def extent(x: Tensor, axis: int) -> Any:
    """A number if it is known, or else a tensor."""
    return x.shape[axis].value if x.shape[axis].value is not None else shaping.shape(x)[axis]


def at_least(x: Tensor, lengths: list[Any]) -> Tensor:
    """`x` with zeros added to those of its last axes that are shorter than `lengths`."""
    have = [x.shape[axis].value for axis in range(-len(lengths), 0)]
    if all(
        isinstance(wanted, int) and length is not None and length >= wanted for length, wanted in zip(have, lengths)
    ):
        return x
    shape = shaping.shape(x)
    padded = zero_padded(x, elementwise.maximum(shape, packing.concat([shape[: -len(lengths)], lengths], 0)))
    if x.extents is not None:
        padded.set_shape(x.extents[: -len(lengths)] + (None,) * len(lengths))
    return padded


def _real_transform(op_type: str, rank: int) -> Callable[..., Tensor]:
    is_inverse = op_type.startswith("I")

    def function(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as name:
            x = convert_to_tensor(input_tensor, complex64 if is_inverse else float32)
            x.shape.with_rank_at_least(rank)
            if fft_length is None:
                lengths = [extent(x, axis) for axis in range(-rank, 0)]
                lengths[-1] = 2 * (lengths[-1] - 1) if is_inverse else lengths[-1]
                return getattr(raw, op_type)(x, lengths, name=name)
            fft_length = convert_to_tensor(fft_length, int32)
            lengths = [known or fft_length[axis] for axis, known in enumerate(known_shape(fft_length) or [None] * rank)]
            lengths[-1] = lengths[-1] // 2 + 1 if is_inverse else lengths[-1]
            return getattr(raw, op_type)(at_least(x, lengths), fft_length, name=name)

    axes = "axis" if rank == 1 else f"{rank} axes"
    if is_inverse:
        summary = f"Float32 signals from complex64 spectra over the last {axes}; k bins give 2 * (k - 1) samples."
    else:
        summary = f"Complex64 spectra of float32 signals over the last {axes}; n samples give n // 2 + 1 bins."
    lengths = "`fft_length` is a vector of the signals' extents; the input is cut or padded with zeros to suit it."
    return named(function, op_type.lower(), f"{summary}\n\n{lengths}")


rfft, rfft2d, rfft3d = _real_transform("RFFT", 1), _real_transform("RFFT2D", 2), _real_transform("RFFT3D", 3)
irfft, irfft2d, irfft3d = _real_transform("IRFFT", 1), _real_transform("IRFFT2D", 2), _real_transform("IRFFT3D", 3)


def _shift(called: str, direction: int, x: TensorLike, axes: Ints | None, name: str | None) -> Tensor:
    with name_scope(name, called, [x]) as name:
        x = convert_to_tensor(x)
        axes = range(len(x.shape)) if axes is None else [axes] if isinstance(axes, int) else axes
        return shaping.roll(x, [direction * (extent(x, axis) // 2) for axis in axes], list(axes), name)


def fftshift(x: TensorLike, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """Rolls a spectrum by half of each of `axes`, or of all, which puts the zero frequency in the middle."""
    return _shift("fftshift", 1, x, axes, name)


def ifftshift(x: TensorLike, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """Undoes `fftshift`, from which it differs along axes of odd extent."""
    return _shift("ifftshift", -1, x, axes, name)


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The cosine transform of type 1, 2 or 3 of float32 signals, along the last axis only, scaled as SciPy's is.

    `n` cuts or pads the signals first, and `norm="ortho"` makes types 2 and 3 orthonormal.
    """
    if axis != -1:
        raise NotImplementedError("A cosine transform runs over the last axis; transpose the input.")
    if type not in (1, 2, 3) or norm not in (None, "ortho") or (type == 1 and norm) or (n is not None and n < 1):
        raise ValueError("type must be 1, 2 or 3, n positive, and norm None or, for types 2 and 3, 'ortho'.")
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, float32)
        x, count = (x, extent(x, -1)) if n is None else (at_least(x, [n])[..., :n], n)
        if type == 1:
            if count == 1:
                raise ValueError("A cosine transform of type 1 needs two samples or more.")
            return complex_numbers.real(rfft(packing.concat([x, x[..., -2:0:-1]], -1)))
        size, bins = elementwise.cast(count, float32), elementwise.cast(creation.range(count), float32)
        turns = 2 * elementwise.exp(complex_numbers.complex(0.0, bins * (math.pi / 2) / size))
        scale = elementwise.rsqrt(gathering.where_v2(bins > 0, 2.0, 4.0) * size)
        if type == 2:
            result = complex_numbers.real(rfft(x, [2 * count])[..., :count] * elementwise.conj(turns))
            return result * scale if norm else result
        x *= 0.5 / scale if norm else size
        return irfft(elementwise.cast(x, complex64) * turns, [2 * count])[..., :count]


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes a `dct` of the same `type`: exactly with `norm="ortho"`, and otherwise up to a constant factor."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
