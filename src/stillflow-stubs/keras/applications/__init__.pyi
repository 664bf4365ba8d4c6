# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.applications.mobile import MobileNetV2 as MobileNetV2, MobileNet as MobileNet
from stillflow.api.keras.applications.nasnet import NASNetLarge as NASNetLarge, NASNetMobile as NASNetMobile
from stillflow.core.tensor import Tensor
from stillflow.keras.applications import (densenet as densenet, imagenet_utils as imagenet_utils,
    inception_resnet_v2 as inception_resnet_v2, inception_v3 as inception_v3, mobilenet_v2 as mobilenet_v2,
    mobilenet as mobilenet, nasnet as nasnet, resnet50 as resnet50, resnet_v2 as resnet_v2, resnet as resnet,
    vgg16 as vgg16, vgg19 as vgg19, xception as xception)
from typing import Any
def DenseNet121(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """DenseNet with 121 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def DenseNet169(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """DenseNet with 169 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def DenseNet201(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """DenseNet with 201 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def InceptionResNetV2(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """Inception with shortcuts. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def InceptionV3(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """The third Inception network. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet101(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet with 101 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet101V2(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet101 with preactivation. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet152(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet with 152 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet152V2(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet152 with preactivation. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet50(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet with 50 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def ResNet50V2(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """ResNet50 with preactivation. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def VGG16(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """VGG with 16 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def VGG19(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """VGG with 19 layers. `weights` is None, a file, or "imagenet" for the file in Keras's cache folder."""
def Xception(include_top: bool = True, weights: Any = 'imagenet', input_tensor: Tensor | None = None,
        input_shape: Any = None, pooling: str | None = None, classes: int = 1000) -> Any:
    """A network of separable convolutions. `weights` is None, a file, or "imagenet" for the file in Keras's cache
    folder."""
