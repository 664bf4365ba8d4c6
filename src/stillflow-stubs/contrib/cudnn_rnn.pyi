# Written by `python tools/write_stubs.py`.
from stillflow.contrib.cudnn import (CudnnCompatibleGRUCell as CudnnCompatibleGRUCell,
    CudnnCompatibleLSTMCell as CudnnCompatibleLSTMCell, CudnnGRUSaveable as CudnnGRUSaveable, CudnnGRU as CudnnGRU,
    CudnnLSTMSaveable as CudnnLSTMSaveable, CudnnLSTM as CudnnLSTM, CudnnRNNReluSaveable as CudnnRNNReluSaveable,
    CudnnRNNRelu as CudnnRNNRelu, CudnnRNNTanhSaveable as CudnnRNNTanhSaveable, CudnnRNNTanh as CudnnRNNTanh)
from typing import Any
def __getattr__(name: str) -> Any: ...
python: Any
