# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.applications.imagenet import (decode_predictions as decode_predictions,
    preprocess_input as preprocess_input)
from stillflow.keras.applications import ResNet50 as ResNet50
