# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.losses import functions as _api_keras_losses_functions
from stillflow.api.keras.losses.classes import (BinaryCrossentropy as BinaryCrossentropy,
    CategoricalCrossentropy as CategoricalCrossentropy, CategoricalHinge as CategoricalHinge,
    CosineSimilarity as CosineSimilarity, Hinge as Hinge, Huber as Huber, KLDivergence as KLDivergence,
    LogCosh as LogCosh, Loss as Loss, MeanAbsoluteError as MeanAbsoluteError,
    MeanAbsolutePercentageError as MeanAbsolutePercentageError, MeanSquaredError as MeanSquaredError,
    MeanSquaredLogarithmicError as MeanSquaredLogarithmicError, Poisson as Poisson,
    SparseCategoricalCrossentropy as SparseCategoricalCrossentropy, SquaredHinge as SquaredHinge)
from stillflow.api.keras.losses.functions import (binary_crossentropy as binary_crossentropy,
    categorical_crossentropy as categorical_crossentropy, categorical_hinge as categorical_hinge,
    cosine_proximity as cosine_proximity, hinge as hinge, kullback_leibler_divergence as kullback_leibler_divergence,
    logcosh as logcosh, mean_absolute_error as mean_absolute_error,
    mean_absolute_percentage_error as mean_absolute_percentage_error, mean_squared_error as mean_squared_error,
    mean_squared_logarithmic_error as mean_squared_logarithmic_error, poisson as poisson,
    sparse_categorical_crossentropy as sparse_categorical_crossentropy, squared_hinge as squared_hinge)
from stillflow.api.keras.losses.lookup import deserialize as deserialize, get as get, serialize as serialize
KLD = _api_keras_losses_functions.kullback_leibler_divergence
MAE = _api_keras_losses_functions.mean_absolute_error
MAPE = _api_keras_losses_functions.mean_absolute_percentage_error
MSE = _api_keras_losses_functions.mean_squared_error
MSLE = _api_keras_losses_functions.mean_squared_logarithmic_error
cosine = _api_keras_losses_functions.cosine_proximity
cosine_similarity = _api_keras_losses_functions.cosine_proximity
kld = _api_keras_losses_functions.kullback_leibler_divergence
mae = _api_keras_losses_functions.mean_absolute_error
mape = _api_keras_losses_functions.mean_absolute_percentage_error
mse = _api_keras_losses_functions.mean_squared_error
msle = _api_keras_losses_functions.mean_squared_logarithmic_error
