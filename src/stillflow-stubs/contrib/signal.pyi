# Written by `python tools/write_stubs.py`.
from stillflow.api.signal.spectrograms import (frame as frame, inverse_stft_window_fn as inverse_stft_window_fn,
    inverse_stft as inverse_stft, linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms, overlap_and_add as overlap_and_add,
    stft as stft)
from stillflow.signal import hamming_window as hamming_window, hann_window as hann_window
from typing import Any
def __getattr__(name: str) -> Any: ...
