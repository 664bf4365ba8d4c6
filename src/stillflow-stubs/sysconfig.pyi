# Written by `python tools/write_stubs.py`.
MONOLITHIC_BUILD: int
