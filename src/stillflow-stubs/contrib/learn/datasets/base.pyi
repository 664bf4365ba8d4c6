# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import deprecated as deprecated
from stillflow.contrib.mnist import Datasets as Datasets, Dataset as Dataset, maybe_download as maybe_download
from stillflow.contrib.older_estimators.arrays import (load_csv_with_header as load_csv_with_header,
    load_csv_without_header as load_csv_without_header)
from typing import Any
def __getattr__(name: str) -> Any: ...
