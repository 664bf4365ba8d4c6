# Written by `python tools/write_stubs.py`.
from stillflow.contrib.summary import summary as summary
