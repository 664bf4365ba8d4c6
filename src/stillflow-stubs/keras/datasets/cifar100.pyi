# Written by `python tools/write_stubs.py`.
from stillflow.api.keras import datasets as _api_keras_datasets
load_data = _api_keras_datasets.cifar100
