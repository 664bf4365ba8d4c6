# Written by `python tools/write_stubs.py`.
from stillflow.contrib.framework import arg_scope as arg_scope
from stillflow.contrib.framework.arg_scopes import add_arg_scope as add_arg_scope
from stillflow.contrib.slim import resnets as _contrib_slim_resnets
from stillflow.contrib.slim.resnets import resnet_arg_scope as resnet_arg_scope
from stillflow.core.kinds import BoolLike, CollectionKeys, Reuse
from stillflow.core.tensor import Tensor
from typing import Any
def __getattr__(name: str) -> Any: ...
def bottleneck(inputs: Tensor, depth: int, depth_bottleneck: int, stride: int, rate: int = 1,
        outputs_collections: str | CollectionKeys | None = None, scope: str | None = None) -> Tensor:
    """Narrows to `depth_bottleneck` channels, convolves, widens to `depth`, and adds the input."""
resnet_v1 = _contrib_slim_resnets.v1.network
def resnet_v1_101(inputs: Tensor, num_classes: int | None = None, is_training: BoolLike = True,
        global_pool: bool = True, output_stride: int | None = None, reuse: Reuse | None = None,
        scope: str | None = 'resnet_v1_101') -> tuple[Tensor, dict[str, Tensor]]:
    """A network of the papers. Each block doubles the width, and all but the last halve the image."""
def resnet_v1_152(inputs: Tensor, num_classes: int | None = None, is_training: BoolLike = True,
        global_pool: bool = True, output_stride: int | None = None, reuse: Reuse | None = None,
        scope: str | None = 'resnet_v1_152') -> tuple[Tensor, dict[str, Tensor]]:
    """A network of the papers. Each block doubles the width, and all but the last halve the image."""
def resnet_v1_200(inputs: Tensor, num_classes: int | None = None, is_training: BoolLike = True,
        global_pool: bool = True, output_stride: int | None = None, reuse: Reuse | None = None,
        scope: str | None = 'resnet_v1_200') -> tuple[Tensor, dict[str, Tensor]]:
    """A network of the papers. Each block doubles the width, and all but the last halve the image."""
def resnet_v1_50(inputs: Tensor, num_classes: int | None = None, is_training: BoolLike = True, global_pool: bool = True,
        output_stride: int | None = None, reuse: Reuse | None = None,
        scope: str | None = 'resnet_v1_50') -> tuple[Tensor, dict[str, Tensor]]:
    """A network of the papers. Each block doubles the width, and all but the last halve the image."""
resnet_v1_block = _contrib_slim_resnets.v1.block
