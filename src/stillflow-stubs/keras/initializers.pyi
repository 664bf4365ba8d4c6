# Written by `python tools/write_stubs.py`.
from stillflow.api.keras import initializers as _api_keras_initializers
from stillflow.api.keras.initializers import (RandomNormal as RandomNormal, RandomUniform as RandomUniform,
    TruncatedNormal as TruncatedNormal, deserialize as deserialize, get as get, serialize as serialize)
from stillflow.api.variables import initializers as _api_variables_initializers
from stillflow.api.variables.initializers import (Constant as Constant, Identity as Identity,
    Initializer as Initializer, Ones as Ones, Orthogonal as Orthogonal, VarianceScaling as VarianceScaling,
    Zeros as Zeros, he_normal as he_normal, he_uniform as he_uniform, lecun_normal as lecun_normal,
    lecun_uniform as lecun_uniform)
constant = _api_variables_initializers.Constant
glorot_normal = _api_variables_initializers.GlorotNormal
glorot_uniform = _api_variables_initializers.GlorotUniform
identity = _api_variables_initializers.Identity
normal = _api_keras_initializers.RandomNormal
ones = _api_variables_initializers.Ones
orthogonal = _api_variables_initializers.Orthogonal
random_normal = _api_keras_initializers.RandomNormal
random_uniform = _api_keras_initializers.RandomUniform
truncated_normal = _api_keras_initializers.TruncatedNormal
uniform = _api_keras_initializers.RandomUniform
zeros = _api_variables_initializers.Zeros
