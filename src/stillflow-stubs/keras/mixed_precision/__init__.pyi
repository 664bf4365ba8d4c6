# Written by `python tools/write_stubs.py`.
from stillflow.keras.mixed_precision import experimental as experimental
