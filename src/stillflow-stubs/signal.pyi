# Written by `python tools/write_stubs.py`.
from stillflow import fft2d as fft2d, fft3d as fft3d, fft as fft, ifft2d as ifft2d, ifft3d as ifft3d, ifft as ifft
from stillflow.api.signal.spectrograms import (frame as frame, inverse_stft_window_fn as inverse_stft_window_fn,
    inverse_stft as inverse_stft, linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms, overlap_and_add as overlap_and_add,
    stft as stft)
from stillflow.api.signal.transforms import dct as dct, fftshift as fftshift, idct as idct, ifftshift as ifftshift
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.tensor import Tensor
from typing import Any
def hamming_window(window_length: IntLike, periodic: bool | Tensor = True, dtype: Any = ...,
        name: str | None = None) -> Tensor:
    """The window `0.54 - 0.46 * cos(2 * pi * i / n)` as a vector; n is the length if that is even and `periodic`, or
    else one less."""
def hann_window(window_length: IntLike, periodic: bool | Tensor = True, dtype: Any = ...,
        name: str | None = None) -> Tensor:
    """The window `0.5 - 0.5 * cos(2 * pi * i / n)` as a vector; n is the length if that is even and `periodic`, or else
    one less."""
def irfft(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Float32 signals from complex64 spectra over the last axis; k bins give 2 * (k - 1) samples. `fft_length` is a
    vector of the signals' extents; the input is cut or padded with zeros to suit it."""
def irfft2d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Float32 signals from complex64 spectra over the last 2 axes; k bins give 2 * (k - 1) samples. `fft_length` is a
    vector of the signals' extents; the input is cut or padded with zeros to suit it."""
def irfft3d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Float32 signals from complex64 spectra over the last 3 axes; k bins give 2 * (k - 1) samples. `fft_length` is a
    vector of the signals' extents; the input is cut or padded with zeros to suit it."""
def rfft(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Complex64 spectra of float32 signals over the last axis; n samples give n // 2 + 1 bins. `fft_length` is a vector
    of the signals' extents; the input is cut or padded with zeros to suit it."""
def rfft2d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Complex64 spectra of float32 signals over the last 2 axes; n samples give n // 2 + 1 bins. `fft_length` is a
    vector of the signals' extents; the input is cut or padded with zeros to suit it."""
def rfft3d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Tensor:
    """Complex64 spectra of float32 signals over the last 3 axes; n samples give n // 2 + 1 bins. `fft_length` is a
    vector of the signals' extents; the input is cut or padded with zeros to suit it."""
