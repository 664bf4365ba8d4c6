# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.optimizers import base as _api_keras_optimizers_base
from stillflow.api.keras.optimizers.lookup import deserialize as deserialize, get as get, serialize as serialize
from stillflow.api.keras.optimizers.rules import (Adadelta as Adadelta, Adagrad as Adagrad, Adamax as Adamax,
    Adam as Adam, Ftrl as Ftrl, Nadam as Nadam, RMSprop as RMSprop, SGD as SGD)
from stillflow.keras.optimizers import schedules as schedules
Optimizer = _api_keras_optimizers_base.OptimizerV2
