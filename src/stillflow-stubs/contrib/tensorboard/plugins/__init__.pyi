# Written by `python tools/write_stubs.py`.
from stillflow.contrib.tensorboard.plugins import projector as projector
