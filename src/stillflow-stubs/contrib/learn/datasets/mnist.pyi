# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.contrib.mnist import (DEFAULT_SOURCE_URL as DEFAULT_SOURCE_URL, DataSet as DataSet,
    dense_to_one_hot as dense_to_one_hot, extract_images as extract_images, extract_labels as extract_labels,
    load_mnist as load_mnist, read_data_sets as read_data_sets)
from typing import Any
def __getattr__(name: str) -> Any: ...
