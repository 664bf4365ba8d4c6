# Written by `python tools/write_stubs.py`.
from stillflow.contrib.framework import arg_scope as arg_scope
from stillflow.contrib.framework.arg_scopes import add_arg_scope as add_arg_scope
from stillflow.contrib.slim.resnets import (Block as Block, conv2d_same as conv2d_same,
    resnet_arg_scope as resnet_arg_scope, subsample as subsample)
from stillflow.core.kinds import CollectionKeys
from stillflow.core.tensor import Tensor
from typing import Any
def __getattr__(name: str) -> Any: ...
def stack_blocks_dense(net: Tensor, blocks: Any, output_stride: float | None = None,
        outputs_collections: str | CollectionKeys | None = None) -> Tensor:
    """Builds the blocks in turn. The result is at most `output_stride` times smaller than `net`."""
