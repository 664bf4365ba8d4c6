# Written by `python tools/write_stubs.py`.
from stillflow.contrib.seq2seq.attending import (AttentionWrapperState as AttentionWrapperState,
    AttentionWrapper as AttentionWrapper)
from stillflow.contrib.seq2seq.attention import (AttentionMechanism as AttentionMechanism,
    BahdanauAttention as BahdanauAttention, BahdanauMonotonicAttention as BahdanauMonotonicAttention,
    LuongAttention as LuongAttention, LuongMonotonicAttention as LuongMonotonicAttention, hardmax as hardmax,
    monotonic_attention as monotonic_attention, safe_cumprod as safe_cumprod)
from stillflow.contrib.seq2seq.beam_search import (BeamSearchDecoderOutput as BeamSearchDecoderOutput,
    BeamSearchDecoderState as BeamSearchDecoderState, BeamSearchDecoder as BeamSearchDecoder,
    FinalBeamSearchDecoderOutput as FinalBeamSearchDecoderOutput, tile_batch as tile_batch)
from stillflow.contrib.seq2seq.decoding import (BasicDecoderOutput as BasicDecoderOutput, BasicDecoder as BasicDecoder,
    Decoder as Decoder, dynamic_decode as dynamic_decode)
from stillflow.contrib.seq2seq.feeding import (CustomHelper as CustomHelper,
    GreedyEmbeddingHelper as GreedyEmbeddingHelper, Helper as Helper, InferenceHelper as InferenceHelper,
    SampleEmbeddingHelper as SampleEmbeddingHelper,
    ScheduledEmbeddingTrainingHelper as ScheduledEmbeddingTrainingHelper,
    ScheduledOutputTrainingHelper as ScheduledOutputTrainingHelper, TrainingHelper as TrainingHelper)
from stillflow.contrib.seq2seq.weighted_loss import sequence_loss as sequence_loss
from typing import Any
def __getattr__(name: str) -> Any: ...
def gather_tree(step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Any = None) -> Any:
    """Builds one GatherTree op. Inputs: step_ids (T), parent_ids (T), max_sequence_lengths (int32), end_token (T).
    Outputs: beams (T)."""
python: Any
