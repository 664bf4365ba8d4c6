# Written by `python tools/write_stubs.py`.
from stillflow.contrib import (checkpoint as checkpoint, crf as crf, cudnn_rnn as cudnn_rnn, data as data,
    distributions as distributions, estimator as estimator, factorization as factorization,
    feature_column as feature_column, framework as framework, graph_editor as graph_editor, image as image,
    layers as layers, learn as learn, legacy_seq2seq as legacy_seq2seq, lookup as lookup, losses as losses,
    memory_stats as memory_stats, metrics as metrics, nn as nn, opt as opt, predictor as predictor,
    quantize as quantize, rnn as rnn, saved_model as saved_model, seq2seq as seq2seq, signal as signal, slim as slim,
    staging as staging, stateless as stateless, summary as summary, tensor_forest as tensor_forest,
    tensorboard as tensorboard, tfprof as tfprof, tpu as tpu, training as training, util as util)
from typing import Any
def __getattr__(name: str) -> Any: ...
