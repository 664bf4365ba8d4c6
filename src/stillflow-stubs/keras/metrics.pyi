# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.losses import functions as _api_keras_losses_functions
from stillflow.api.keras.losses.functions import (binary_crossentropy as binary_crossentropy,
    categorical_crossentropy as categorical_crossentropy, cosine_proximity as cosine_proximity, hinge as hinge,
    kullback_leibler_divergence as kullback_leibler_divergence, mean_absolute_error as mean_absolute_error,
    mean_absolute_percentage_error as mean_absolute_percentage_error, mean_squared_error as mean_squared_error,
    mean_squared_logarithmic_error as mean_squared_logarithmic_error, poisson as poisson,
    sparse_categorical_crossentropy as sparse_categorical_crossentropy, squared_hinge as squared_hinge)
from stillflow.api.keras.metrics.base import Metric as Metric
from stillflow.api.keras.metrics.classes import (Accuracy as Accuracy, BinaryAccuracy as BinaryAccuracy,
    BinaryCrossentropy as BinaryCrossentropy, CategoricalAccuracy as CategoricalAccuracy,
    CategoricalCrossentropy as CategoricalCrossentropy, CategoricalHinge as CategoricalHinge,
    CosineSimilarity as CosineSimilarity, Hinge as Hinge, KLDivergence as KLDivergence, LogCoshError as LogCoshError,
    MeanAbsoluteError as MeanAbsoluteError, MeanAbsolutePercentageError as MeanAbsolutePercentageError,
    MeanSquaredError as MeanSquaredError, MeanSquaredLogarithmicError as MeanSquaredLogarithmicError,
    Poisson as Poisson, SparseCategoricalAccuracy as SparseCategoricalAccuracy,
    SparseCategoricalCrossentropy as SparseCategoricalCrossentropy,
    SparseTopKCategoricalAccuracy as SparseTopKCategoricalAccuracy, SquaredHinge as SquaredHinge,
    TopKCategoricalAccuracy as TopKCategoricalAccuracy)
from stillflow.api.keras.metrics.confusion import (AUC as AUC, FalseNegatives as FalseNegatives,
    FalsePositives as FalsePositives, MeanIoU as MeanIoU, Precision as Precision, Recall as Recall,
    SensitivityAtSpecificity as SensitivityAtSpecificity, SpecificityAtSensitivity as SpecificityAtSensitivity,
    TrueNegatives as TrueNegatives, TruePositives as TruePositives)
from stillflow.api.keras.metrics.functions import (binary_accuracy as binary_accuracy,
    categorical_accuracy as categorical_accuracy, sparse_categorical_accuracy as sparse_categorical_accuracy,
    sparse_top_k_categorical_accuracy as sparse_top_k_categorical_accuracy,
    top_k_categorical_accuracy as top_k_categorical_accuracy)
from stillflow.api.keras.metrics.lookup import deserialize as deserialize, get as get, serialize as serialize
from stillflow.api.keras.metrics.means import (MeanRelativeError as MeanRelativeError, MeanTensor as MeanTensor,
    Mean as Mean, RootMeanSquaredError as RootMeanSquaredError, Sum as Sum)
KLD = _api_keras_losses_functions.kullback_leibler_divergence
MAE = _api_keras_losses_functions.mean_absolute_error
MAPE = _api_keras_losses_functions.mean_absolute_percentage_error
MSE = _api_keras_losses_functions.mean_squared_error
MSLE = _api_keras_losses_functions.mean_squared_logarithmic_error
cosine = _api_keras_losses_functions.cosine_proximity
kld = _api_keras_losses_functions.kullback_leibler_divergence
mae = _api_keras_losses_functions.mean_absolute_error
mape = _api_keras_losses_functions.mean_absolute_percentage_error
mse = _api_keras_losses_functions.mean_squared_error
msle = _api_keras_losses_functions.mean_squared_logarithmic_error
