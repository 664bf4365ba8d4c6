"""Frames, windows, short-time Fourier transforms and mel filters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.array import creation, gathering, packing, shaping
from stillflow.api.math import elementwise
from stillflow.api.math.elementwise import Builder, named
from stillflow.api.signal import transforms
from stillflow.api.signal.transforms import extent
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType, float32, int32
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw
from stillflow.ops.known_values import known_int


def _count(value: Any) -> Any:
    """A number if it is known, so that shapes stay static, or else a tensor."""
    if value.extents if isinstance(value, Tensor) else np.shape(value):
        raise ValueError(f"Lengths, steps and axes are scalars, not {value!r}.")
    known = known_int(value) if isinstance(value, Tensor) else int(value)
    return value if known is None else known


def _cosine_window(called: str, offset: float) -> Callable[..., Tensor]:
    def function(
        window_length: IntLike, periodic: bool | Tensor = True, dtype: DType = float32, name: str | None = None
    ) -> Tensor:
        if not dtype.is_floating:
            raise ValueError(f"A window has a float type, not {dtype.name}.")
        with name_scope(name, called, [window_length, periodic]):
            length = convert_to_tensor(_count(window_length), int32, "window_length")
            # As in TensorFlow, a window of odd length is always symmetric.
            period = elementwise.cast(length - 1 + elementwise.cast(periodic, int32) * (1 - length % 2), dtype)
            angles = 2 * math.pi * elementwise.cast(creation.range(length), dtype) / period
            return gathering.where_v2(length > 1, offset - (1 - offset) * elementwise.cos(angles), 1)

    formula = f"{offset} - {1 - offset:.2} * cos(2 * pi * i / n)"
    period = "n is the length if that is even and `periodic`, or else one less"
    return named(function, called, f"The window `{formula}` as a vector; {period}.")


hann_window, hamming_window = _cosine_window("hann_window", 0.5), _cosine_window("hamming_window", 0.54)


def _frame_places(count: Any, length: Any, step: Any) -> Tensor:
    return shaping.expand_dims(creation.range(count) * step, 1) + creation.range(length)


def frame(
    signal: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: IntLike = -1,
    name: str | None = None,
) -> Tensor:
    """Windows of `frame_length` samples, one every `frame_step`: `axis` becomes the two axes [frames, frame_length].

    Frames that pass the end are dropped, or with `pad_end` filled with `pad_value`.
    """
    with name_scope(name, "frame", [signal, frame_length, frame_step, pad_value]):
        signal, (length, step, axis) = (
            convert_to_tensor(signal, name="signal"),
            map(_count, (frame_length, frame_step, axis)),
        )
        signal.shape.with_rank_at_least(1)
        samples = extent(signal, axis) if isinstance(axis, int) else shaping.shape(signal)[axis]
        count = -(-samples // step) if pad_end else _count(elementwise.maximum(1 + (samples - length) // step, 0))
        places = _frame_places(count, length, step)
        if pad_end:
            # Every place past the end reads one added sample.
            rank = shaping.rank(signal)
            paddings = creation.one_hot(axis % rank * 2 + 1, rank * 2, dtype=int32)
            filling = convert_to_tensor(pad_value, signal.dtype)
            filling.shape.assert_has_rank(0)
            signal = shaping.pad(signal, shaping.reshape(paddings, [-1, 2]), constant_values=filling)
            places = elementwise.minimum(places, samples)
        return raw.GatherV2(signal, places, axis)


def overlap_and_add(signal: TensorLike, frame_step: IntLike, name: str | None = None) -> Tensor:
    """Adds up frames [..., frames, length] laid `frame_step` apart, to [..., (frames - 1) * frame_step + length]."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        frames, step = convert_to_tensor(signal, name="signal"), _count(frame_step)
        count, length = extent(frames, -2), extent(frames, -1)
        samples = length + step * (count - 1)
        by_place = shaping.transpose(shaping.reshape(frames, [-1, count, length]), [1, 2, 0])
        sums = shaping.transpose(raw.UnsortedSegmentSum(by_place, _frame_places(count, length, step), samples))
        return shaping.reshape(sums, packing.concat([shaping.shape(frames)[:-2], [samples]], 0))


def _fft_length(given: Any, frame_length: Any) -> Any:
    """By default the smallest power of two that holds a frame."""
    if given is not None:
        return _count(given)
    if isinstance(frame_length, int):
        return 1 << (frame_length - 1).bit_length()
    bits = elementwise.log(elementwise.to_double(frame_length) - 0.5) / math.log(2)
    return elementwise.to_int32(2 ** elementwise.ceil(bits))


def stft(
    signals: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    fft_length: IntLike | None = None,
    window_fn: Builder | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The short-time Fourier transform: float32 [..., samples] gives complex64 [..., frames, fft_length // 2 + 1].

    `fft_length` is by default the smallest power of two that holds a frame.
    """
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(convert_to_tensor(frame_length), dtype=frames.dtype)
        return transforms.rfft(frames, [_fft_length(fft_length, _count(frame_length))])


def inverse_stft(
    stfts: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    fft_length: IntLike | None = None,
    window_fn: Builder | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Signals [..., samples] from complex64 spectra [..., frames, bins], by overlapping and adding.

    To undo `stft`, make `window_fn` with `inverse_stft_window_fn`.
    """
    with name_scope(name, "inverse_stft", [stfts]):
        length = _count(frame_length)
        frames = transforms.at_least(transforms.irfft(stfts, [_fft_length(fft_length, length)]), [length])[..., :length]
        if isinstance(length, int):
            frames.set_shape(frames.shape[:-1].concatenate([length]))
        if window_fn is not None:
            frames *= window_fn(convert_to_tensor(frame_length), dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: IntLike, forward_window_fn: Builder = hann_window, name: str | None = None
) -> Builder:
    """The `window_fn` with which `inverse_stft` undoes an `stft` that used `forward_window_fn` and `frame_step`."""

    def window_fn(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_length]):
            window, phases = forward_window_fn(frame_length, dtype=dtype), creation.range(frame_length) % frame_step
            return window / gathering.gather(raw.UnsortedSegmentSum(window * window, phases, frame_step), phases)

    return window_fn


def _mels(hertz: Tensor) -> Tensor:
    return 1127.0 * elementwise.log1p(hertz / 700.0)


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: IntLike = 129,
    sample_rate: float | Tensor = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: DType = float32,
    name: str | None = None,
) -> Tensor:
    """Triangular filters [num_spectrogram_bins, num_mel_bins] on HTK's mel scale; multiply a spectrogram by them."""
    nyquist = None if isinstance(sample_rate, Tensor) else sample_rate / 2
    if num_mel_bins <= 0 or not 0 <= lower_edge_hertz < upper_edge_hertz <= (math.inf if nyquist is None else nyquist):
        raise ValueError("Mel filters need some bins, and 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2.")
    if not dtype.is_floating or (not isinstance(num_spectrogram_bins, Tensor) and num_spectrogram_bins <= 0):
        raise ValueError("Mel filters need a float type, and a positive num_spectrogram_bins.")
    with name_scope(name, "linear_to_mel_weight_matrix") as name:
        zero, low, high = (convert_to_tensor(float(each), dtype) for each in (0, lower_edge_hertz, upper_edge_hertz))
        hertz = creation.linspace(zero, elementwise.cast(sample_rate, dtype) / 2, _count(num_spectrogram_bins))
        mels, edges = _mels(hertz)[:, None], creation.linspace(_mels(low), _mels(high), num_mel_bins + 2)
        rising, falling = (
            (mels - edges[:-2]) / (edges[1:-1] - edges[:-2]),
            (edges[2:] - mels) / (edges[2:] - edges[1:-1]),
        )
        return elementwise.maximum(elementwise.minimum(rising, falling), zero, name)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: TensorLike, name: str | None = None) -> Tensor:
    """Cepstral coefficients of float32 [..., mel bins], as many as there are bins: a type 2 DCT with HTK's scaling."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms, float32)
        if x.shape[-1] == 0:
            raise ValueError("The spectrograms need at least one mel bin.")
        return transforms.dct(x) * elementwise.rsqrt(elementwise.to_float(extent(x, -1)) * 2)
