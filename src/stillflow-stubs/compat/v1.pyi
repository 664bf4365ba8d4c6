# Written by `python tools/write_stubs.py`.
from stillflow import *
__version__: str
