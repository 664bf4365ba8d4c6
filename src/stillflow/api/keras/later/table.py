"""The later layers and functions, by the names that configs give them."""

from __future__ import annotations

from typing import Any

from stillflow.api.keras.later import activations, attention, operations, preprocessing, variants
from stillflow.api.public import tf

_AUGMENTATIONS = ("Flip", "Rotation", "Zoom", "Translation", "Contrast", "Brightness", "Height", "Width")
_OWN = (
    *(activations.swish, activations.gelu, activations.mish, activations.hard_sigmoid_of_keras_3),
    *(preprocessing.Identity, preprocessing.Rescaling, preprocessing.Resizing, preprocessing.Normalization),
    *(preprocessing.UnitNormalization, preprocessing.GroupNormalization, variants.Conv1DTranspose),
    *(attention.MultiHeadAttention, operations.TFOpLambda, operations.SlicingOpLambda),
)
BY_NAME: dict[str, Any] = {
    **{each.__name__: each for each in _OWN},
    **{f"Random{name}": type(f"Random{name}", (preprocessing.Augmentation,), {}) for name in _AUGMENTATIONS},
    **{name: getattr(tf.nn, name) for name in ("relu6", "leaky_relu", "log_softmax")},
    "silu": activations.swish,
    "softmax_v2": tf.nn.softmax,
    "log_softmax_v2": tf.nn.log_softmax,
}
