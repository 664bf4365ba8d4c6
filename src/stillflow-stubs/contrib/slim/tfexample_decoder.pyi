# Written by `python tools/write_stubs.py`.
from stillflow.contrib.slim.example_decoder import (BackupHandler as BackupHandler, BoundingBox as BoundingBox,
    Image as Image, ItemHandlerCallback as ItemHandlerCallback, ItemHandler as ItemHandler,
    LookupTensor as LookupTensor, SparseTensor as SparseTensor, TFExampleDecoder as TFExampleDecoder, Tensor as Tensor)
from typing import Any
def __getattr__(name: str) -> Any: ...
