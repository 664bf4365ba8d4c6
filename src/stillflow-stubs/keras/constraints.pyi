# Written by `python tools/write_stubs.py`.
from stillflow.api.keras import constraints as _api_keras_constraints
from stillflow.api.keras.constraints import (Constraint as Constraint, MaxNorm as MaxNorm, MinMaxNorm as MinMaxNorm,
    NonNeg as NonNeg, RadialConstraint as RadialConstraint, UnitNorm as UnitNorm, deserialize as deserialize,
    get as get, serialize as serialize)
max_norm = _api_keras_constraints.MaxNorm
min_max_norm = _api_keras_constraints.MinMaxNorm
non_neg = _api_keras_constraints.NonNeg
radial_constraint = _api_keras_constraints.RadialConstraint
unit_norm = _api_keras_constraints.UnitNorm
