# Written by `python tools/write_stubs.py`.
from stillflow.api.text.table_initializers import tables_initializer as tables_initializer
from stillflow.api.variables import initializers as _api_variables_initializers, listing as _api_variables_listing
from stillflow.api.variables.initializers import (he_normal as he_normal, he_uniform as he_uniform,
    lecun_normal as lecun_normal, lecun_uniform as lecun_uniform)
constant = _api_variables_initializers.Constant
global_variables = _api_variables_listing.global_variables_initializer
glorot_normal = _api_variables_initializers.GlorotNormal
glorot_uniform = _api_variables_initializers.GlorotUniform
identity = _api_variables_initializers.Identity
local_variables = _api_variables_listing.local_variables_initializer
ones = _api_variables_initializers.Ones
orthogonal = _api_variables_initializers.Orthogonal
random_normal = _api_variables_initializers.RandomNormal
random_uniform = _api_variables_initializers.RandomUniform
truncated_normal = _api_variables_initializers.TruncatedNormal
uniform_unit_scaling = _api_variables_initializers.UniformUnitScaling
variables = _api_variables_listing.variables_initializer
variance_scaling = _api_variables_initializers.VarianceScaling
zeros = _api_variables_initializers.Zeros
