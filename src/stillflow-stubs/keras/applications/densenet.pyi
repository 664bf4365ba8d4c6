# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.applications import imagenet as _api_keras_applications_imagenet
from stillflow.api.keras.applications.imagenet import decode_predictions as decode_predictions
from stillflow.keras.applications import (DenseNet121 as DenseNet121, DenseNet169 as DenseNet169,
    DenseNet201 as DenseNet201)
preprocess_input = _api_keras_applications_imagenet.standardized
