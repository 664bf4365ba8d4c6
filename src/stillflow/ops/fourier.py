"""Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.conversion import to_tensor
from stillflow.core.dtypes import COMPLEX, DType, float32
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape, merge
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_shape
from stillflow.ops.shape_rules import same_shape, with_rank


def zero_padded(x: Tensor, shape: Tensor) -> Tensor:
    missing = shape - raw.Shape(x)
    return raw.Pad(x, raw.Pack([raw.ZerosLike(missing), missing], axis=1))


def _count(lengths: Tensor, dtype: DType) -> Tensor:
    return raw.Cast(raw.Cast(raw.Prod(lengths, 0), DstT=dtype.real_dtype), DstT=dtype)


def _check_lengths(extents: Sequence[int], needed: Sequence[int]) -> None:
    if any(0 < extent < length for extent, length in zip(extents, needed)):
        raise errors.invalid(
            f"The transform needs the last extents {list(needed)}, not {list(extents)}; pad the input."
        )


def _transform_ops(rank: int, forward: str, inverse: str, real_forward: str, real_inverse: str) -> None:
    axes = tuple(range(-rank, 0))
    on_complex = "input: Tcomplex=complex64 -> output: Tcomplex"
    options: dict[str, Any] = {"shape": same_shape, "types": {"Tcomplex": COMPLEX}, "host": True}

    def real_shape(op: Operation) -> Shape:
        shape, lengths = op.inputs[0].extents, list(with_rank(known_shape(op.inputs[1]), rank))
        merge(op.inputs[1].extents, (rank,))
        if op.type == real_forward and lengths[-1]:
            lengths[-1] = lengths[-1] // 2 + 1
        return None if shape is None else (*shape[:-rank], *lengths)

    @op(forward, on_complex, **options)
    def fft(xp: Arrays, input: Array) -> Array:
        return np.fft.fftn(input, axes=axes) if input.size else input

    @op(inverse, on_complex, **options)
    def ifft(xp: Arrays, input: Array) -> Array:
        return np.fft.ifftn(input, axes=axes) if input.size else input

    @op(real_forward, "input: float32, fft_length: int32 -> output: complex64", shape=real_shape, host=True)
    def rfft(xp: Arrays, input: Array, fft_length: Array) -> Array:
        _check_lengths(input.shape[-rank:], fft_length.tolist())
        return np.fft.rfftn(input, fft_length.tolist(), axes)

    @op(real_inverse, "input: complex64, fft_length: int32 -> output: float32", shape=real_shape, host=True)
    def irfft(xp: Arrays, input: Array, fft_length: Array) -> Array:
        *others, last = fft_length.tolist()
        _check_lengths(input.shape[-rank:], [*others, last // 2 + 1])
        return np.fft.irfftn(input, fft_length.tolist(), axes)

    fft.gradient(lambda op, grad: getattr(raw, inverse)(grad) * _count(raw.Shape(grad)[-rank:], grad.dtype))
    ifft.gradient(lambda op, grad: getattr(raw, forward)(grad) / _count(raw.Shape(grad)[-rank:], grad.dtype))

    @rfft.gradient
    def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
        (x, lengths), grad = op.inputs, to_tensor(grad)
        spectrum = zero_padded(grad, raw.ConcatV2([raw.Shape(grad)[:-rank], lengths], 0))
        return [zero_padded(raw.Real(getattr(raw, inverse)(spectrum)) * _count(lengths, float32), raw.Shape(x)), None]

    @irfft.gradient
    def _(op: Operation, grad: Tensor) -> list[Tensor | None]:
        x, lengths = op.inputs
        # Each bin stands for its mirror image too, unless it is its own.
        bins = raw.Range(0, lengths[-1] // 2 + 1, 1)
        uses = raw.SelectV2(raw.Equal(bins * 2 % lengths[-1], 0), 1.0, 2.0) / _count(lengths, float32)
        spectrum = getattr(raw, real_forward)(grad, lengths) * raw.Cast(uses, DstT=x.dtype)
        return [zero_padded(spectrum, raw.Shape(x)), None]


_transform_ops(1, "FFT", "IFFT", "RFFT", "IRFFT")
_transform_ops(2, "FFT2D", "IFFT2D", "RFFT2D", "IRFFT2D")
_transform_ops(3, "FFT3D", "IFFT3D", "RFFT3D", "IRFFT3D")
