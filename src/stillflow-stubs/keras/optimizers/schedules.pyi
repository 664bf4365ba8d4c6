# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.optimizers.schedules import (ExponentialDecay as ExponentialDecay,
    InverseTimeDecay as InverseTimeDecay, LearningRateSchedule as LearningRateSchedule,
    PiecewiseConstantDecay as PiecewiseConstantDecay, PolynomialDecay as PolynomialDecay, deserialize as deserialize,
    serialize as serialize)
