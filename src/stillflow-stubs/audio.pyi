# Written by `python tools/write_stubs.py`.
from typing import Any
def decode_wav(contents: Any, desired_channels: Any = -1, desired_samples: Any = -1, name: Any = None) -> Any:
    """Builds one DecodeWav op. Inputs: contents (string). Outputs: audio (float32), sample_rate (int32)."""
def encode_wav(audio: Any, sample_rate: Any, name: Any = None) -> Any:
    """Builds one EncodeWav op. Inputs: audio (float32), sample_rate (int32). Outputs: contents (string)."""
