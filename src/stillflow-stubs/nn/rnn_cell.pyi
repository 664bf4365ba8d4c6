# Written by `python tools/write_stubs.py`.
from stillflow.api.rnn.base import LSTMStateTuple as LSTMStateTuple, RNNCell as RNNCell
from stillflow.api.rnn.cells import (BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell, GRUCell as GRUCell,
    LSTMCell as LSTMCell, MultiRNNCell as MultiRNNCell)
from stillflow.api.rnn.wrappers import (DeviceWrapper as DeviceWrapper, DropoutWrapper as DropoutWrapper,
    ResidualWrapper as ResidualWrapper)
