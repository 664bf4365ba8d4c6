# Written by `python tools/write_stubs.py`.
from stillflow.api.text.tables import DenseHashTable as DenseHashTable
