# Written by `python tools/write_stubs.py`.
from stillflow.api.rnn.base import LSTMStateTuple as LSTMStateTuple, LayerRNNCell as LayerRNNCell, RNNCell as RNNCell
from stillflow.api.rnn.blocks import (GRUBlockCellV2 as GRUBlockCellV2, GRUBlockCell as GRUBlockCell,
    LSTMBlockCell as LSTMBlockCell, LSTMBlockFusedCell as LSTMBlockFusedCell)
from stillflow.api.rnn.cells import (BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell, GRUCell as GRUCell,
    LSTMCell as LSTMCell, MultiRNNCell as MultiRNNCell)
from stillflow.api.rnn.projections import (AttentionCellWrapper as AttentionCellWrapper,
    EmbeddingWrapper as EmbeddingWrapper, HighwayWrapper as HighwayWrapper,
    InputProjectionWrapper as InputProjectionWrapper, OutputProjectionWrapper as OutputProjectionWrapper)
from stillflow.api.rnn.stacks import (FusedRNNCellAdaptor as FusedRNNCellAdaptor, FusedRNNCell as FusedRNNCell,
    TimeReversedFusedRNN as TimeReversedFusedRNN, stack_bidirectional_dynamic_rnn as stack_bidirectional_dynamic_rnn,
    stack_bidirectional_rnn as stack_bidirectional_rnn)
from stillflow.api.rnn.stepping import (best_effort_input_batch_size as best_effort_input_batch_size,
    transpose_batch_time as transpose_batch_time)
from stillflow.api.rnn.unrolled import (static_bidirectional_rnn as static_bidirectional_rnn, static_rnn as static_rnn,
    static_state_saving_rnn as static_state_saving_rnn)
from stillflow.api.rnn.variants import (Conv1DLSTMCell as Conv1DLSTMCell, Conv2DLSTMCell as Conv2DLSTMCell,
    Conv3DLSTMCell as Conv3DLSTMCell, ConvLSTMCell as ConvLSTMCell, LayerNormBasicLSTMCell as LayerNormBasicLSTMCell,
    NASCell as NASCell, UGRNNCell as UGRNNCell)
from stillflow.api.rnn.wrappers import (DeviceWrapper as DeviceWrapper, DropoutWrapper as DropoutWrapper,
    ResidualWrapper as ResidualWrapper)
from typing import Any
def __getattr__(name: str) -> Any: ...
python: Any
