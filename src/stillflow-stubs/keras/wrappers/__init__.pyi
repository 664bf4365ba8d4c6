# Written by `python tools/write_stubs.py`.
from stillflow.keras.wrappers import scikit_learn as scikit_learn
