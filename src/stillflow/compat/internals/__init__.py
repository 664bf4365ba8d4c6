"""The parts of `tensorflow.python` that only libraries reach for. `names/internals.txt` lists them."""
