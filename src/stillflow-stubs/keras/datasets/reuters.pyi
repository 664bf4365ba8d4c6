# Written by `python tools/write_stubs.py`.
from stillflow.api.keras import datasets as _api_keras_datasets
get_word_index = _api_keras_datasets.reuters_word_index
load_data = _api_keras_datasets.reuters
