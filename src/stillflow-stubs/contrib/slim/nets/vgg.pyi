# Written by `python tools/write_stubs.py`.
from stillflow.contrib.framework import arg_scope as arg_scope
from stillflow.contrib.slim.plain_nets import vgg_arg_scope as vgg_arg_scope
from stillflow.core.kinds import BoolLike, FloatLike, ScopeLike
from typing import Any
def __getattr__(name: str) -> Any: ...
def vgg_16(inputs: Any, num_classes: int = 1000, is_training: BoolLike = True, dropout_keep_prob: FloatLike = 0.5,
        spatial_squeeze: bool = True, scope: ScopeLike = 'vgg_16') -> tuple[Any, Any]:
    """Classifies images [batch, 224, 224, 3], and gives (logits [batch, num_classes], end points by name). All its
    layers are convolutions, so without `spatial_squeeze` larger images give a map of logits."""
def vgg_19(inputs: Any, num_classes: int = 1000, is_training: BoolLike = True, dropout_keep_prob: FloatLike = 0.5,
        spatial_squeeze: bool = True, scope: ScopeLike = 'vgg_19') -> tuple[Any, Any]:
    """Classifies images [batch, 224, 224, 3], and gives (logits [batch, num_classes], end points by name). All its
    layers are convolutions, so without `spatial_squeeze` larger images give a map of logits."""
def vgg_a(inputs: Any, num_classes: int = 1000, is_training: BoolLike = True, dropout_keep_prob: FloatLike = 0.5,
        spatial_squeeze: bool = True, scope: ScopeLike = 'vgg_a') -> tuple[Any, Any]:
    """Classifies images [batch, 224, 224, 3], and gives (logits [batch, num_classes], end points by name). All its
    layers are convolutions, so without `spatial_squeeze` larger images give a map of logits."""
vgg_d = vgg_16
vgg_e = vgg_19
