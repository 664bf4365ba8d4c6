# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.regularizers import (L1L2 as L1L2, Regularizer as Regularizer, deserialize as deserialize,
    get as get, l1_l2 as l1_l2, l1 as l1, l2 as l2, serialize as serialize)
