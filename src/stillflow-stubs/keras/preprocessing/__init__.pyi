# Written by `python tools/write_stubs.py`.
from stillflow.keras.preprocessing import image as image, sequence as sequence, text as text
