# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.flags import run as run
from stillflow.app import flags as flags
