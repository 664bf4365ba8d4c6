# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import do_not_convert as do_not_convert
