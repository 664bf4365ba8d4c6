# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.engine.input_layer import Input as Input
from stillflow.api.keras.engine.model import Model as Model
from stillflow.api.keras.engine.sequential import Sequential as Sequential
from stillflow.keras import (activations as activations, applications as applications, backend as backend,
    callbacks as callbacks, constraints as constraints, datasets as datasets, estimator as estimator,
    experimental as experimental, initializers as initializers, layers as layers, losses as losses, metrics as metrics,
    mixed_precision as mixed_precision, models as models, optimizers as optimizers, preprocessing as preprocessing,
    regularizers as regularizers, utils as utils, wrappers as wrappers)
