# Written by `python tools/write_stubs.py`.
from stillflow.api.feature_column.layers import SequenceFeatures as SequenceFeatures
from stillflow.api.keras.optimizers.schedules import (CosineDecayRestarts as CosineDecayRestarts,
    CosineDecay as CosineDecay, LinearCosineDecay as LinearCosineDecay,
    NoisyLinearCosineDecay as NoisyLinearCosineDecay)
from stillflow.api.keras.premade import LinearModel as LinearModel, WideDeepModel as WideDeepModel
from stillflow.api.keras.recurrent.cells import PeepholeLSTMCell as PeepholeLSTMCell
from stillflow.api.keras.saving.saved_models import (export_saved_model as export_saved_model,
    load_from_saved_model as load_from_saved_model)
from stillflow.api.keras.sequences import terminate_keras_multiprocessing_pools as terminate_keras_multiprocessing_pools
