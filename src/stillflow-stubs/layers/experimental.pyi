# Written by `python tools/write_stubs.py`.
from stillflow.api.layers.base import set_keras_style as set_keras_style
from typing import Any
def keras_style_scope() -> Any:
    """`set_keras_style` for the layers that are made inside."""
