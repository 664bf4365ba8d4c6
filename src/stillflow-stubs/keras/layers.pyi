# Written by `python tools/write_stubs.py`.
from collections.abc import Sequence
from stillflow.api.feature_column.layers import DenseFeatures as DenseFeatures
from stillflow.api.keras.engine.input_layer import InputLayer as InputLayer, Input as Input
from stillflow.api.keras.engine.input_spec import InputSpec as InputSpec
from stillflow.api.keras.engine.layer import Layer as Layer
from stillflow.api.keras.layers import (convolution as _api_keras_layers_convolution,
    pooling as _api_keras_layers_pooling, separable as _api_keras_layers_separable)
from stillflow.api.keras.layers.attention import AdditiveAttention as AdditiveAttention, Attention as Attention
from stillflow.api.keras.layers.batch_normalization import BatchNormalization as BatchNormalization
from stillflow.api.keras.layers.convolution import (Conv1D as Conv1D, Conv2DTranspose as Conv2DTranspose,
    Conv2D as Conv2D, Conv3DTranspose as Conv3DTranspose, Conv3D as Conv3D)
from stillflow.api.keras.layers.dense import Dense as Dense, Embedding as Embedding
from stillflow.api.keras.layers.elementwise import (Activation as Activation,
    ActivityRegularization as ActivityRegularization, ELU as ELU, LeakyReLU as LeakyReLU, Masking as Masking,
    PReLU as PReLU, ReLU as ReLU, Softmax as Softmax, ThresholdedReLU as ThresholdedReLU)
from stillflow.api.keras.layers.functions import Lambda as Lambda
from stillflow.api.keras.layers.layer_normalization import LayerNormalization as LayerNormalization
from stillflow.api.keras.layers.local import (LocallyConnected1D as LocallyConnected1D,
    LocallyConnected2D as LocallyConnected2D)
from stillflow.api.keras.layers.merge import (Add as Add, Average as Average, Concatenate as Concatenate, Dot as Dot,
    Maximum as Maximum, Minimum as Minimum, Multiply as Multiply, Subtract as Subtract)
from stillflow.api.keras.layers.noise import (AlphaDropout as AlphaDropout, Dropout as Dropout,
    GaussianDropout as GaussianDropout, GaussianNoise as GaussianNoise, SpatialDropout1D as SpatialDropout1D,
    SpatialDropout2D as SpatialDropout2D, SpatialDropout3D as SpatialDropout3D)
from stillflow.api.keras.layers.pooling import (AveragePooling1D as AveragePooling1D,
    AveragePooling2D as AveragePooling2D, AveragePooling3D as AveragePooling3D,
    GlobalAveragePooling1D as GlobalAveragePooling1D, GlobalAveragePooling2D as GlobalAveragePooling2D,
    GlobalAveragePooling3D as GlobalAveragePooling3D, GlobalMaxPooling1D as GlobalMaxPooling1D,
    GlobalMaxPooling2D as GlobalMaxPooling2D, GlobalMaxPooling3D as GlobalMaxPooling3D, MaxPooling1D as MaxPooling1D,
    MaxPooling2D as MaxPooling2D, MaxPooling3D as MaxPooling3D)
from stillflow.api.keras.layers.registry import deserialize as deserialize, serialize as serialize
from stillflow.api.keras.layers.reshaping import (Cropping1D as Cropping1D, Cropping2D as Cropping2D,
    Cropping3D as Cropping3D, Flatten as Flatten, Permute as Permute, RepeatVector as RepeatVector, Reshape as Reshape,
    UpSampling1D as UpSampling1D, UpSampling2D as UpSampling2D, UpSampling3D as UpSampling3D,
    ZeroPadding1D as ZeroPadding1D, ZeroPadding2D as ZeroPadding2D, ZeroPadding3D as ZeroPadding3D)
from stillflow.api.keras.layers.separable import (DepthwiseConv2D as DepthwiseConv2D,
    SeparableConv1D as SeparableConv1D, SeparableConv2D as SeparableConv2D)
from stillflow.api.keras.recurrent.cell_base import (AbstractRNNCell as AbstractRNNCell,
    StackedRNNCells as StackedRNNCells)
from stillflow.api.keras.recurrent.cells import GRUCell as GRUCell, LSTMCell as LSTMCell, SimpleRNNCell as SimpleRNNCell
from stillflow.api.keras.recurrent.convolutional import ConvLSTM2D as ConvLSTM2D
from stillflow.api.keras.recurrent.cudnn import CuDNNGRU as CuDNNGRU, CuDNNLSTM as CuDNNLSTM
from stillflow.api.keras.recurrent.rnn import RNN as RNN
from stillflow.api.keras.recurrent.standard import GRU as GRU, LSTM as LSTM, SimpleRNN as SimpleRNN
from stillflow.api.keras.recurrent.wrappers import (Bidirectional as Bidirectional, TimeDistributed as TimeDistributed,
    Wrapper as Wrapper)
from stillflow.core.tensor import Tensor
from typing import Any
AvgPool1D = _api_keras_layers_pooling.AveragePooling1D
AvgPool2D = _api_keras_layers_pooling.AveragePooling2D
AvgPool3D = _api_keras_layers_pooling.AveragePooling3D
Convolution1D = _api_keras_layers_convolution.Conv1D
Convolution2D = _api_keras_layers_convolution.Conv2D
Convolution2DTranspose = _api_keras_layers_convolution.Conv2DTranspose
Convolution3D = _api_keras_layers_convolution.Conv3D
Convolution3DTranspose = _api_keras_layers_convolution.Conv3DTranspose
GlobalAvgPool1D = _api_keras_layers_pooling.GlobalAveragePooling1D
GlobalAvgPool2D = _api_keras_layers_pooling.GlobalAveragePooling2D
GlobalAvgPool3D = _api_keras_layers_pooling.GlobalAveragePooling3D
GlobalMaxPool1D = _api_keras_layers_pooling.GlobalMaxPooling1D
GlobalMaxPool2D = _api_keras_layers_pooling.GlobalMaxPooling2D
GlobalMaxPool3D = _api_keras_layers_pooling.GlobalMaxPooling3D
MaxPool1D = _api_keras_layers_pooling.MaxPooling1D
MaxPool2D = _api_keras_layers_pooling.MaxPooling2D
MaxPool3D = _api_keras_layers_pooling.MaxPooling3D
SeparableConvolution1D = _api_keras_layers_separable.SeparableConv1D
SeparableConvolution2D = _api_keras_layers_separable.SeparableConv2D
def add(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Add` layer of the other arguments, and calls it on `inputs`."""
def average(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Average` layer of the other arguments, and calls it on `inputs`."""
def concatenate(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Concatenate` layer of the other arguments, and calls it on `inputs`."""
def dot(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Dot` layer of the other arguments, and calls it on `inputs`."""
def maximum(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Maximum` layer of the other arguments, and calls it on `inputs`."""
def minimum(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Minimum` layer of the other arguments, and calls it on `inputs`."""
def multiply(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Multiply` layer of the other arguments, and calls it on `inputs`."""
def subtract(inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Makes a `Subtract` layer of the other arguments, and calls it on `inputs`."""
