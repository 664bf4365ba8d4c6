# Written by `python tools/write_stubs.py`.
from stillflow.autograph import experimental as experimental
