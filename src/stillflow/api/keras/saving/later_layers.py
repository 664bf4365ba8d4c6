"""Layers and activations that tf.keras gained after 1.15. They exist so that its later files open."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor


def swish(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    return x * tf.sigmoid(x)


def gelu(features: Tensor, approximate: bool = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution's share below `x`."""
    x = features
    inner = tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if approximate else tf.erf(x * math.sqrt(0.5))
    return tf.multiply(0.5 * x, 1 + inner, name)


def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return x * tf.tanh(tf.nn.softplus(x))


class _Stored(Layer):
    """A layer that only a file makes. Its settings become attributes, and `_defaults` lists them."""

    _defaults: Config = {}  # noqa: RUF012

    def __init__(self, **config: Any) -> None:
        common = {key: config.pop(key) for key in ("name", "trainable", "dtype", "batch_input_shape") if key in config}
        super().__init__(**common)
        if self._defaults and (unknown := sorted(config.keys() - self._defaults.keys())):
            raise TypeError(f"{type(self).__name__} has no argument called {unknown[0]!r}.")
        self._settings = self._no_dependency(config)
        vars(self).update(self._defaults and self._defaults | config)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def get_config(self) -> Config:
        return super().get_config() | self._settings  # type: ignore[operator]

    def _floats(self, x: Tensor) -> Tensor:
        return tf.cast(x, self.dtype if tf.as_dtype(self.dtype).is_floating else K.floatx())

    def _weight(self, name: str, shape: Sequence[int], role: str, **options: Any) -> Any:
        kinds = ("initializer", "regularizer", "constraint")
        return self.add_weight(name, shape, **{kind: getattr(self, f"{role}_{kind}") for kind in kinds}, **options)


def _weight_settings(**initializers: str) -> Config:
    others = {f"{role}_{kind}": None for role in initializers for kind in ("regularizer", "constraint")}
    return others | {f"{role}_initializer": name for role, name in initializers.items()}


class Identity(_Stored):
    """Passes its input on."""


class Rescaling(_Stored):
    """`x * scale + offset`."""

    _defaults = {"scale": 1.0, "offset": 0.0}  # noqa: RUF012

    def call(self, inputs: Any) -> Any:  # type: ignore[override]
        return self._floats(inputs) * self.scale + self.offset


class Normalization(_Stored):
    """Standardizes features with a mean and a variance that were given, or learned before training."""

    _defaults = {"axis": -1, "mean": None, "variance": None, "invert": False}  # noqa: RUF012

    def build(self, input_shape: Any) -> None:
        sizes = tf.TensorShape(input_shape).as_list()
        axes = sorted(axis % len(sizes) for axis in tf.nest.flatten(() if self.axis is None else self.axis))
        self._broadcast = tuple(size if axis in axes else 1 for axis, size in enumerate(sizes))
        shape = [sizes[axis] for axis in axes]
        if self._settings.get("mean") is None:
            self.mean = self.add_weight("mean", shape, K.floatx(), "zeros", trainable=False)
            self.variance = self.add_weight("variance", shape, K.floatx(), "ones", trainable=False)
            self.count = self.add_weight("count", (), tf.int64, "zeros", trainable=False)
        else:
            self.mean, self.variance = (np.ones(shape) * self._settings[key] for key in ("mean", "variance"))

    def call(self, inputs: Any) -> Any:  # type: ignore[override]
        mean, variance = (tf.reshape(self._floats(each), self._broadcast) for each in (self.mean, self.variance))
        x, deviation = self._floats(inputs), tf.maximum(tf.sqrt(variance), K.epsilon())
        return mean + x * deviation if self.invert else (x - mean) / deviation


class Resizing(_Stored):
    """Resizes images, as TensorFlow 2 does."""

    _defaults = {"height": 0, "width": 0, "interpolation": "bilinear", "crop_to_aspect_ratio": False}  # noqa: RUF012

    def call(self, inputs: Any) -> Any:  # type: ignore[override]
        if self.crop_to_aspect_ratio or self.interpolation not in ("bilinear", "bicubic", "nearest"):
            raise NotImplementedError(
                f"Stillflow lacks the kind of resizing that {self.name!r} does; supply the class."
            )
        resize = getattr(tf.image, "resize_" + self.interpolation.replace("nearest", "nearest_neighbor"))
        return self._floats(resize(inputs, [self.height, self.width], half_pixel_centers=True))


class _Augmentation(_Stored):
    """Changes images at random in training, and otherwise not at all."""

    def call(self, inputs: Any, training: Any = None) -> Any:  # type: ignore[override]
        def refuse() -> Tensor:
            advice = f"Stillflow runs {type(self).__name__} only for inference; augment the data before training."
            with tf.control_dependencies([tf.Assert(False, [advice])]):
                return tf.identity(images)

        images = self._floats(inputs)
        return K.in_train_phase(refuse, images, training)


class UnitNormalization(_Stored):
    """Scales to a length of one along some axes."""

    _defaults = {"axis": -1}  # noqa: RUF012

    def call(self, inputs: Any) -> Any:  # type: ignore[override]
        return tf.nn.l2_normalize(inputs, self.axis)


class GroupNormalization(_Stored):
    """Standardizes each sample's channels, in groups."""

    _defaults = {"groups": 32, "axis": -1, "epsilon": 1e-3, "center": True, "scale": True}  # noqa: RUF012
    _defaults |= _weight_settings(gamma="ones", beta="zeros")

    def build(self, input_shape: Any) -> None:
        channels = [int(input_shape[self.axis])]
        self.gamma = self._weight("gamma", channels, "gamma") if self.scale else 1.0
        self.beta = self._weight("beta", channels, "beta") if self.center else 0.0

    def call(self, inputs: Any) -> Any:  # type: ignore[override]
        order = list(range(K.ndim(inputs)))
        order[self.axis], order[-1] = order[-1], order[self.axis]
        x = tf.transpose(inputs, order)
        channels = int(x.shape[-1])
        groups = channels if self.groups == -1 else self.groups
        grouped = tf.reshape(x, [tf.shape(x)[0], -1, groups, channels // groups])
        mean, variance = tf.nn.moments(grouped, [1, 3], keep_dims=True)
        standard = tf.reshape((grouped - mean) * tf.rsqrt(variance + self.epsilon), tf.shape(x))
        standard.set_shape(x.shape)
        return tf.transpose(standard * self.gamma + self.beta, order)


class Conv1DTranspose(tf.keras.layers.Conv2DTranspose):
    """The transposed convolution of a sequence, as that of an image with one row."""

    def __init__(self, **config: Any) -> None:
        self._given = self._no_dependency(config)
        sizes = {key: (1, *config[key]) for key in ("kernel_size", "strides", "dilation_rate")}
        padding = config.get("output_padding") and (0, *tf.nest.flatten(config["output_padding"]))
        super().__init__(**config | sizes | {"output_padding": padding})
        self.input_spec, self._row_axis = None, 1 + (self.data_format == "channels_first")

    def add_weight(self, name: str, shape: Any, **options: Any) -> Any:
        return super().add_weight(name, shape[1:] if name == "kernel" else shape, **options)

    def build(self, input_shape: Any) -> None:
        sizes = tf.TensorShape(input_shape).as_list()
        super().build(tf.TensorShape([*sizes[: self._row_axis], 1, *sizes[self._row_axis :]]))
        self.input_spec = None

    def call(self, inputs: Any) -> Any:
        kernel = vars(self)["kernel"]
        vars(self)["kernel"] = kernel[None]
        try:
            return tf.squeeze(super().call(tf.expand_dims(inputs, self._row_axis)), self._row_axis)
        finally:
            vars(self)["kernel"] = kernel

    def get_config(self) -> Config:
        return dict(self._given)


class MultiHeadAttention(_Stored):
    """Attention with several heads, over sequences."""

    _defaults = {"num_heads": 1, "key_dim": 1, "value_dim": None, "dropout": 0.0, "use_bias": True}  # noqa: RUF012
    _defaults |= dict.fromkeys(("output_shape", "attention_axes", "query_shape", "key_shape", "value_shape"))
    _defaults |= _weight_settings(kernel="glorot_uniform", bias="zeros") | {"activity_regularizer": None}

    def _projection(self, role: str, rows: Sequence[int], columns: Sequence[int]) -> tuple[Any, Any]:
        with tf.name_scope(role):
            kernel = self._weight("kernel", [*rows, *columns], "kernel")
            return kernel, self._weight("bias", columns, "bias") if self.use_bias else 0.0

    def _build_for(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        if any(K.ndim(each) != 3 for each in (query, key, value)):
            raise NotImplementedError(f"{self.name!r} attends over more than one axis; supply the class.")
        mixed = [self.num_heads, self.value_dim or self.key_dim]
        width = tf.nest.flatten(self._settings.get("output_shape") or int(query.shape[-1]))
        self._projections = (
            self._projection("query", [int(query.shape[-1])], [self.num_heads, self.key_dim]),
            self._projection("key", [int(key.shape[-1])], [self.num_heads, self.key_dim]),
            self._projection("value", [int(value.shape[-1])], mixed),
            self._projection("attention_output", mixed, width),
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return [mask, None] if self._gives_scores else mask

    def call(  # type: ignore[override]
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        attention_mask: Any = None,
        return_attention_scores: bool = False,
        training: Any = None,
        use_causal_mask: bool = False,
    ) -> Any:
        sources = query, value if key is None else key, value
        if not self.weights:
            self._build_for(*sources)
        self._gives_scores = return_attention_scores
        q, k, v = (tf.tensordot(x, kernel, 1) + bias for x, (kernel, bias) in zip(sources, self._projections))
        scores = tf.einsum("bqhd,bkhd->bhqk", q / math.sqrt(self.key_dim), k)
        masks = [] if attention_mask is None else [tf.expand_dims(attention_mask, -3)]
        for source, axes in zip(sources, (np.s_[:, None, :, None], *[np.s_[:, None, None, :]] * 2)):
            if (mask := getattr(source, "_keras_mask", None)) is not None:
                masks.append(mask[axes])
        if use_causal_mask:
            masks.append(tf.linalg.band_part(tf.ones(tf.shape(scores)[2:]), -1, 0))
        if masks:
            scores -= 1e9 * (1 - functools.reduce(operator.mul, (tf.cast(each, scores.dtype) for each in masks)))
        shares = used = tf.nn.softmax(scores)
        if self.dropout:
            used = K.in_train_phase(lambda: K.dropout(shares, self.dropout), shares, training)
        kernel, bias = self._projections[3]
        output = tf.tensordot(tf.einsum("bhqk,bkhd->bqhd", used, v), kernel, 2) + bias
        return (output, shares) if return_attention_scores else output


def _index(part: Any) -> Any:
    return slice(part.get("start"), part.get("stop"), part.get("step")) if isinstance(part, dict) else part


def _getitem(tensor: Tensor, slice_spec: Any, var: None = None) -> Tensor:
    return tensor[tuple(map(_index, slice_spec)) if isinstance(slice_spec, list | tuple) else _index(slice_spec)]


_OWN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "__operators__.getitem": _getitem,
    "__operators__.add": lambda x, y, name=None: x + y,
    "__operators__.eq": lambda x, other: tf.equal(x, other),
    "__operators__.ne": lambda x, other: tf.not_equal(x, other),
    "nn.gelu": gelu,
    "nn.silu": lambda x, beta=1.0: x * tf.sigmoid(beta * x),
}
# A file may name only functions that compute on tensors.
_COMPUTING = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal)\.[a-z]\w*|(broadcast_to|cast|clip_by_(value|norm)|concat|"
    r"convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?|identity|norm|one_hot|ones(_like)?|pad|range|repeat|"
    r"reshape|reverse|roll|shape|size|slice|sort|argsort|split|squeeze|stack|stop_gradient|strided_slice|tensordot|"
    r"tile|transpose|unstack|where|zeros(_like)?|space_to_depth|depth_to_space)(_v2)?)"
)


class TFOpLambda(_Stored):
    """One of TensorFlow 2's functions, which was called on Keras tensors."""

    _defaults = {"function": ""}  # noqa: RUF012

    def _function(self) -> Callable[..., Any]:
        if self.function in _OWN_FUNCTIONS:
            return _OWN_FUNCTIONS[self.function]
        if _COMPUTING.fullmatch(self.function):
            home = tf if self.function.startswith("compat.") else tf.compat.v2
            with contextlib.suppress(AttributeError):
                return operator.attrgetter(self.function)(home)
        raise ValueError(
            f"The layer {self.name!r} calls {self.function!r}, which Stillflow does not run from a file. "
            f"Pass custom_objects={{{self.name!r}: a_function}}."
        )

    def call(self, inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        for handed_down in ("training", "mask"):
            kwargs.pop(handed_down, None)
        return self._function()(kwargs.pop("first_argument", inputs), **kwargs)


class SlicingOpLambda(TFOpLambda):
    """A Keras tensor that was indexed."""


def _keeping_axes(pooling: Any) -> type:
    class KeepingAxes(pooling):
        def __init__(self, keepdims: bool, **config: Any) -> None:
            super().__init__(**config)

        def call(self, inputs: Any, mask: Any = None) -> Any:
            pooled = super().call(inputs) if mask is None else super().call(inputs, mask)
            for _ in range(K.ndim(inputs) - 2):
                pooled = tf.expand_dims(pooled, 1 if self.data_format == "channels_last" else -1)
            return pooled

        def get_config(self) -> Config:
            return super().get_config() | {"keepdims": True}

    return type(pooling.__name__, (KeepingAxes,), {})


def _in_groups(convolution: Any) -> type:
    class InGroups(convolution):
        def __init__(self, groups: int, **config: Any) -> None:
            super().__init__(**config)
            self.groups = groups

        def add_weight(self, name: str, shape: Any, **options: Any) -> Any:
            narrowed = (*shape[:-2], shape[-2] // self.groups, shape[-1]) if name == "kernel" else shape
            return super().add_weight(name, narrowed, **options)

        def call(self, inputs: Any) -> Any:
            axis, convolve = -1 if self.data_format == "channels_last" else 1, getattr(K, f"conv{self.rank}d")
            strides, rates = (each[0] if self.rank == 1 else each for each in (self.strides, self.dilation_rate))
            pairs = zip(tf.split(inputs, self.groups, axis), tf.split(self.kernel, self.groups, -1))
            sums = tf.concat([convolve(*pair, strides, self.padding, self.data_format, rates) for pair in pairs], axis)
            return self.activation(K.bias_add(sums, self.bias, self.data_format) if self.use_bias else sums)

        def get_config(self) -> Config:
            return super().get_config() | {"groups": self.groups}

    return type(convolution.__name__, (InGroups,), {})


def _calling(function: Callable[..., Any]) -> type:
    return type("TFOpLambda", (TFOpLambda,), {"_function": lambda self: function})


def choose_variant(layer: Config, custom: dict[str, Any]) -> None:
    """Points a layer that has an argument which 1.15's class lacks at a class that honours it."""
    kind, config = layer["class_name"], layer["config"]
    if re.fullmatch(r"Global(Average|Max)Pooling[123]D", kind) and config.get("keepdims"):
        variant = _keeping_axes(getattr(tf.keras.layers, kind))
    elif re.fullmatch(r"Conv[123]D", kind) and "groups" in config:
        variant = _in_groups(getattr(tf.keras.layers, kind))
    elif kind == "TFOpLambda" and str(config.get("name")) in custom:
        variant = _calling(custom[config["name"]])
    else:
        return
    layer["class_name"] = f"{kind} {len(custom)}"
    custom[layer["class_name"]] = variant


_AUGMENTATIONS = ("Flip", "Rotation", "Zoom", "Translation", "Contrast", "Brightness", "Height", "Width")
BY_NAME: dict[str, Any] = {
    **{each.__name__: each for each in (swish, gelu, mish, Identity, Rescaling, Normalization, Resizing)},
    **{each.__name__: each for each in (UnitNormalization, GroupNormalization, Conv1DTranspose, MultiHeadAttention)},
    **{each.__name__: each for each in (TFOpLambda, SlicingOpLambda)},
    **{f"Random{name}": type(f"Random{name}", (_Augmentation,), {}) for name in _AUGMENTATIONS},
    **{name: getattr(tf.nn, name) for name in ("relu6", "leaky_relu", "log_softmax")},
    "silu": swish,
    "softmax_v2": tf.nn.softmax,
    "log_softmax_v2": tf.nn.log_softmax,
}
