# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.applications.imagenet import (decode_predictions as decode_predictions,
    preprocess_input as preprocess_input)
from stillflow.keras.applications import ResNet101 as ResNet101, ResNet152 as ResNet152, ResNet50 as ResNet50
