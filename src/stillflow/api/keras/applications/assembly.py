"""What the applications share: their arguments, their input, their top and their weights."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor

L = tf.keras.layers
FIRST_RELEASES = "https://github.com/fchollet/deep-learning-models/releases/download/"
LATER_RELEASES = "https://github.com/keras-team/keras-applications/releases/download/"

Shape = Sequence[int | None] | None


def channel_axis(last: int = 3) -> int:
    """The axis of a batch's channels. Models differ in whether they call the last one 3 or -1."""
    return last if K.image_data_format() == "channels_last" else 1


def channels(x: Tensor) -> int:
    """How many channels a batch has."""
    return K.int_shape(x)[channel_axis()]


def height_and_width(shape: Sequence[Any]) -> tuple[Any, ...]:
    """Of the shape of a picture or of a batch."""
    return tuple(shape[-3:-1] if K.image_data_format() == "channels_last" else shape[-2:])


def padded_for_stride(x: Tensor, width: int, name: str) -> Tensor:
    """Pads as "same" would for a window with a stride of 2."""
    half = width // 2
    sides = tuple((half - (size is None or size % 2 == 0), half) for size in height_and_width(K.int_shape(x)))
    return L.ZeroPadding2D(sides, name=name)(x)


def usual_weights(folder: str, name: str, include_top: bool) -> str:
    """The address of a weight file that is named as most are."""
    return f"{folder}/{name}_weights_tf_dim_ordering_tf_kernels{'' if include_top else '_notop'}.h5"


class Assembly:
    """Checks an application's arguments and makes its input. Later it adds the top and loads the weights."""

    def __init__(self, arguments: dict[str, Any], size: int, least: int = 32, needs_size: bool = False) -> None:
        self.include_top, self.weights = arguments["include_top"], arguments["weights"]
        self.pooling, self.classes, self._given = arguments["pooling"], arguments["classes"], arguments["input_tensor"]
        self.is_pretrained = self.weights == "imagenet"
        if not (self.weights is None or self.is_pretrained or os.path.exists(self.weights)):
            raise ValueError(f'weights must be None, "imagenet" or a file, but there is no file {self.weights}.')
        if self.is_pretrained and self.include_top and self.classes != 1000:
            raise ValueError(f"ImageNet's top has 1000 classes, not {self.classes}; pass include_top=False.")
        self.shape = self._input_shape(arguments["input_shape"], size, least, needs_size or self.include_top)
        is_ready = self._given is not None and K.is_keras_tensor(self._given)
        self.input = self._given if is_ready else tf.keras.Input(self.shape, tensor=self._given)

    def _input_shape(self, given: Shape, size: int, least: int, needs_size: bool) -> tuple[int | None, ...]:
        side, is_last = size if needs_size else None, K.image_data_format() == "channels_last"
        usual = (side, side, 3) if is_last else (3, side, side)
        shape = tuple(given) if given else usual
        if len(shape) != 3:
            raise ValueError(f"input_shape has three sizes, such as {usual}, unlike {given}.")
        if self.is_pretrained and (shape != usual if needs_size else shape[2 * is_last] != 3):
            raise ValueError(f"ImageNet's weights for this model need an input_shape like {usual}, not {given}.")
        if any(each is not None and each < least for each in height_and_width(shape)):
            raise ValueError(f"This model needs pictures of at least {least}x{least}, but input_shape is {given}.")
        if needs_size and None in shape:
            raise ValueError(f"This model needs all three sizes of its input_shape, not {given}.")
        return shape

    def classified(self, x: Tensor, name: str = "predictions", pool_name: str | None = "avg_pool") -> Tensor:
        """The usual top: an average over the picture, and a dense layer."""
        return L.Dense(self.classes, "softmax", name=name)(L.GlobalAveragePooling2D(name=pool_name)(x))

    def finish(
        self,
        x: Tensor,
        name: str,
        address: str,
        top: Callable[[Tensor], Tensor] | None = None,
        names_pooling: bool = False,
        cached_as: str | None = None,
    ) -> Any:
        """The model that ends in the top, or in the pooling that was asked for."""
        if self.include_top:
            x = (top or self.classified)(x)
        elif self.pooling in ("avg", "max"):
            pool = L.GlobalAveragePooling2D if self.pooling == "avg" else L.GlobalMaxPooling2D
            x = pool(name=f"{self.pooling}_pool" if names_pooling else None)(x)
        inputs = self.input if self._given is None else tf.keras.utils.get_source_inputs(self.input)
        model = tf.keras.Model(inputs, x, name=name)
        if self.is_pretrained:
            cached_as = cached_as or address.rpartition("/")[2]
            model.load_weights(tf.keras.utils.get_file(cached_as, address, cache_subdir="models"))
        elif self.weights is not None:
            model.load_weights(self.weights)
        return model


def application(name: str, doc: str, build: Callable[[Assembly], Any], size: int = 224, least: int = 32) -> Any:
    """The public function for a model with the usual arguments."""

    def make(
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Tensor | None = None,
        input_shape: Shape = None,
        pooling: str | None = None,
        classes: int = 1000,
    ) -> Any:
        return build(Assembly(locals(), size, least))

    make.__name__ = make.__qualname__ = name
    make.__doc__ = f'{doc} `weights` is None, a file, or "imagenet" for the file in Keras\'s cache folder.'
    return make
