# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.decorators import make_all as make_all
from stillflow.contrib.slim.nets import (alexnet as alexnet, overfeat as overfeat, resnet_utils as resnet_utils,
    resnet_v1 as resnet_v1, resnet_v2 as resnet_v2, vgg as vgg)
from typing import Any
def __getattr__(name: str) -> Any: ...
