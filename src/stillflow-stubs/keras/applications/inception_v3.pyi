# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.applications import imagenet as _api_keras_applications_imagenet
from stillflow.api.keras.applications.imagenet import decode_predictions as decode_predictions
from stillflow.keras.applications import InceptionV3 as InceptionV3
preprocess_input = _api_keras_applications_imagenet.to_unit_range
