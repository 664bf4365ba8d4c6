# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.signatures import GPU as GPU, SERVING as SERVING, TPU as TPU, TRAINING as TRAINING
