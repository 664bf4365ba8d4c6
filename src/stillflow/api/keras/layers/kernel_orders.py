"""Rearranges weights that were trained with another convention for kernels or for channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.layers import arguments

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from stillflow.api.keras.engine.layer import Layer
    from stillflow.api.keras.engine.model import Model

_FLIPPED = ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose")


def convert_kernel(kernel: ArrayLike) -> np.ndarray:
    """Flips a convolution's kernel along its spatial axes, from Theano's form to TensorFlow's or back."""
    if not 3 <= np.ndim(kernel) <= 5:
        raise ValueError(f"A convolution's kernel has three to five axes, not the shape {np.shape(kernel)}.")
    return np.flip(kernel, tuple(range(np.ndim(kernel) - 2))).copy()


def convert_all_kernels_in_model(model: Model) -> None:
    """Applies `convert_kernel` to each convolution layer."""
    kernels = [layer.kernel for layer in model.layers if type(layer).__name__ in _FLIPPED]
    K.batch_set_value(list(zip(kernels, map(convert_kernel, K.batch_get_value(kernels)))))


def convert_dense_weights_data_format(
    dense: Layer, previous_feature_map_shape: Sequence[int], target_data_format: str = "channels_first"
) -> None:
    """Reorders the rows of a dense layer that follows `Flatten`. The shape is given in the target format."""
    shift = 1 if arguments.normalize_data_format(target_data_format) == "channels_first" else -1
    kernel, *bias = dense.get_weights()
    old = kernel.reshape(*np.roll(previous_feature_map_shape, -shift), -1)
    dense.set_weights([old.transpose(*np.roll(range(3), shift), 3).reshape(kernel.shape), *bias])
