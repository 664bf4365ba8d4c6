"""The audio front end: WAV files, spectrograms and mel-frequency cepstral coefficients."""

from __future__ import annotations

import io
import math
import wave
from functools import lru_cache
from typing import Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import errors
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.formats import wav
from stillflow.ops.shape_rules import (
    scalars,
    with_rank,
)
from stillflow.ops.string_tensors import host_op, only, scalar

_FULL_SCALE = 32768
_LEAST_ENERGY = 1e-12


def _clip_shapes(op: Operation) -> list[Shape]:
    with_rank(op.inputs[0].extents, 0)
    wanted = (op.attrs["desired_samples"], op.attrs["desired_channels"])
    return [tuple(None if extent < 0 else extent for extent in wanted), ()]


@host_op("DecodeWav", "contents: string -> audio: float32, sample_rate: int32", shape=_clip_shapes)
def decode_wav(xp: Arrays, contents: Array, *, desired_channels: int = -1, desired_samples: int = -1) -> Any:
    try:
        samples, rate = wav.decode(only(contents, "contents"))
    except ValueError as error:
        raise errors.invalid(f"The data is not a whole WAV file of 16-bit PCM: {error}.") from None
    length, channels = samples.shape
    audio = np.zeros(
        (length if desired_samples < 0 else desired_samples, channels if desired_channels < 0 else desired_channels),
        np.float32,
    )
    # Further channels repeat the last one, and further samples are silent.
    audio[:length] = samples[: len(audio), np.arange(audio.shape[1]).clip(max=channels - 1)] / _FULL_SCALE
    return audio, np.array(rate, np.int32)


@host_op("EncodeWav", "audio: float32, sample_rate: int32 -> contents: string", shape=scalars)
def encode_wav(xp: Arrays, audio: Array, sample_rate: Array) -> Array:
    if audio.ndim != 2 or not 0 < audio.shape[1] < _FULL_SCALE or sample_rate <= 0:
        raise errors.invalid(f"Audio is [samples, channels] at a positive rate, not {audio.shape} at {sample_rate}.")
    levels = np.trunc(audio.astype(float) * _FULL_SCALE + np.copysign(0.5, audio)).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    contents = io.BytesIO()
    with wave.open(contents, "wb") as file:
        file.setparams((audio.shape[1], 2, int(sample_rate), len(audio), "NONE", ""))
        file.writeframes(levels.astype(np.int16).tobytes())
    return scalar(contents.getvalue())


def _spectrogram_shape(audio: Shape, window_size: int, stride: int) -> tuple[Any, ...]:
    length, channels = with_rank(audio, 2)
    if window_size < 2 or stride < 1:
        raise ValueError(f"window_size must be at least 2 and stride at least 1, not {window_size} and {stride}")
    frames = length and max((length - window_size) // stride + 1, 0)
    return channels, frames, (1 << (window_size - 1).bit_length()) // 2 + 1


@host_op(
    "AudioSpectrogram",
    "input: float32 -> spectrogram: float32",
    shape=lambda op: _spectrogram_shape(op.inputs[0].extents, op.attrs["window_size"], op.attrs["stride"]),
)
def audio_spectrogram(
    xp: Arrays, input: Array, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Array:
    _, frames, bins = _spectrogram_shape(input.shape, window_size, stride)
    windows = input.T[:, np.arange(frames)[:, None] * stride + np.arange(window_size)]
    magnitudes = np.abs(np.fft.rfft(windows * np.hanning(window_size + 1)[:-1], 2 * (bins - 1)))
    return (magnitudes**2 if magnitude_squared else magnitudes).astype(np.float32)


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


@lru_cache(maxsize=16)
def _mel_filters(bins: int, rate: int, lowest: float, highest: float, count: int) -> np.ndarray:
    """[bins, count]: triangles, evenly spaced in mels, that each reach to the peaks of their neighbours."""
    bin_width = 0.5 * rate / (bins - 1)
    places = (_mel(np.arange(bins) * bin_width) - _mel(lowest)) / (_mel(highest) - _mel(lowest)) * (count + 1)
    filters = (1 - np.abs(places[:, None] - np.arange(1, count + 1))).clip(0)
    filters[: int(1.5 + lowest / bin_width)] = 0
    return filters


@host_op(
    "Mfcc",
    "spectrogram: float32, sample_rate: int32 -> output: float32",
    shape=lambda op: (*with_rank(op.inputs[0].extents, 3)[:2], op.attrs["dct_coefficient_count"]),
    blas=True,
)
def mfcc(
    xp: Arrays,
    spectrogram: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Array:
    bins, rate, count = with_rank(spectrogram.shape, 3)[2], only(sample_rate, "sample rate"), filterbank_channel_count
    if (
        bins < 2
        or rate <= 0
        or not 0 <= lower_frequency_limit < upper_frequency_limit
        or not 0 < dct_coefficient_count <= count
    ):
        raise errors.invalid(
            "Mfcc needs two or more bins, a positive sample rate, a lower frequency limit below the upper one, and "
            "no more coefficients than filterbank channels."
        )
    energies = np.sqrt(spectrogram.astype(float)) @ _mel_filters(
        bins, rate, lower_frequency_limit, upper_frequency_limit, count
    )
    cosines = np.cos(np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * (np.pi / count))
    return (np.log(np.maximum(energies, _LEAST_ENERGY)) @ cosines * math.sqrt(2 / count)).astype(np.float32)
