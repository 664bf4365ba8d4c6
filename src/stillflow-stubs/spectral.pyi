# Written by `python tools/write_stubs.py`.
from stillflow import fft2d as fft2d, fft3d as fft3d, fft as fft, ifft2d as ifft2d, ifft3d as ifft3d, ifft as ifft
from stillflow.api.signal.transforms import dct as dct, idct as idct
from stillflow.signal import (irfft2d as irfft2d, irfft3d as irfft3d, irfft as irfft, rfft2d as rfft2d,
    rfft3d as rfft3d, rfft as rfft)
