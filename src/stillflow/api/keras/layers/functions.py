"""`Lambda`: a Python function as a layer."""

from __future__ import annotations

import sys
import types
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine.calls import has_arg
from stillflow.api.keras.engine.layer import Layer
from stillflow.api.keras.engine.shapes import convert_shapes
from stillflow.api.keras.serialization import Config, deserialize_keras_object, get_custom_objects
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import BoolLike, Nest
from stillflow.core.shapes import TensorShape

# Each argument that may be a function, with the config's key for that function's module.
_MODULE_KEYS = {"function": "module", "output_shape": "output_shape_module", "mask": "mask_module"}


def _stored(key: str, value: Any) -> Config:
    from stillflow.api.keras.bytecode.storage import func_dump

    if isinstance(value, types.FunctionType):
        form, kind = func_dump(value), "lambda"
    elif callable(value):
        if not hasattr(value, "__name__"):
            raise ValueError(f"A config cannot hold {value!r}; give the Lambda a function or a lambda.")
        form, kind = value.__name__, "function"
    else:
        form, kind = value, "raw"
    return {key: form, f"{key}_type": kind, _MODULE_KEYS[key]: None if kind == "raw" else value.__module__}


def _restored(form: Any, kind: str, module: str | None, custom_objects: Mapping[str, Any]) -> Any:
    from stillflow.api.keras.bytecode.storage import func_load

    if kind == "raw":
        return form
    if kind == "function":
        return deserialize_keras_object(form, None, custom_objects, "function in Lambda layer")
    if kind != "lambda":
        raise TypeError(f"A Lambda's function is stored as 'lambda', 'function' or 'raw', not as {kind!r}.")
    usual = {"K": tf.keras.backend, "backend": tf.keras.backend, "np": np, "tf": tf}
    return func_load(form, globs={**usual, **getattr(sys.modules.get(module or ""), "__dict__", {}), **custom_objects})


def _array_or_same(value: Any) -> Any:
    return np.array(value["value"]) if isinstance(value, dict) and value.get("type") == "ndarray" else value


class Lambda(Layer):
    """Calls `function(inputs, **arguments)`, with `mask` and `training` too if it takes them."""

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Nest = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.function, self.mask, self._output_shape = function, mask, output_shape
        self.arguments = arguments or {}
        self.supports_masking = mask is not None
        self._made: dict[tuple[str | None, int], Any] = self._no_dependency({})  # type: ignore[assignment]

    def call(self, inputs: Nest, mask: Nest = None, training: BoolLike | None = None) -> Nest:
        """The variables that the function makes become the layer's, and later calls get the same ones."""
        counts: Counter[str | None] = Counter()

        def make_once(create: Callable[..., Any], **options: Any) -> Any:
            counts[options["name"]] += 1
            key = options["name"], counts[options["name"]]
            if key not in self._made:
                self._made[key] = create(**options)
                self._add_own_weight(self._made[key], self._made[key].trainable)
            return self._made[key]

        offered = {"mask": mask, "training": training}
        taken = {name: value for name, value in offered.items() if has_arg(self.function, name)}
        with tf.variable_creator_scope(make_once):
            return self.function(inputs, **self.arguments | taken)

    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        """The layer's `mask`, or its result if that is a function."""
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """Goes by `output_shape`, or else tries the function on placeholders, outside the graph."""
        if callable(self._output_shape):
            return convert_shapes(self._output_shape(convert_shapes(input_shape)), to_tuples=False)
        shapes = convert_shapes(input_shape, to_tuples=False)
        if self._output_shape is None:
            return self._traced_shapes(shapes)
        batch = nest.flatten(shapes)[0][:1] if input_shape else TensorShape([None])
        return nest.map_structure(batch.concatenate, convert_shapes(self._output_shape, to_tuples=False))

    def _traced_shapes(self, shapes: Any) -> Any:
        from stillflow.api.flow.function_graph import FunctionGraph

        known = nest.flatten(self._inbound_nodes[0].input_tensors) if self._inbound_nodes else []
        types_seen = (tensor.dtype for tensor in known)
        with FunctionGraph(get_default_graph()).as_default():
            inputs = nest.map_structure(lambda shape: tf.placeholder(next(types_seen, K.floatx()), shape), shapes)
            try:
                return nest.map_structure(lambda tensor: tensor.shape, self.call(inputs, training=False))
            except TypeError as error:
                raise NotImplementedError(
                    f"Give the layer {self.name} an output_shape; tracing failed: {error}"
                ) from error

    def get_config(self) -> Config:
        """A function is stored as its bytecode, without the globals that it uses."""
        config = super().get_config() | _stored("function", self.function) | _stored("output_shape", self._output_shape)
        return config | ({} if self.mask is None else _stored("mask", self.mask)) | {"arguments": self.arguments}

    @classmethod
    def from_config(cls, config: Config, custom_objects: Mapping[str, Any] | None = None) -> Lambda:
        """A custom object with the layer's name takes the place of the stored function."""
        options, custom = dict(config), {**get_custom_objects(), **(custom_objects or {})}
        if options.get("name") in custom:
            options.update(function=custom[options["name"]], function_type="raw")
        for key, module_key in _MODULE_KEYS.items():
            kind, module = options.pop(f"{key}_type", "raw"), options.pop(module_key, None)
            try:
                options[key] = _restored(options.get(key), kind, module, custom)
            except NotImplementedError as error:
                if key == "output_shape":
                    options[key] = None
                    continue
                advice = f"Supply it with custom_objects={{{options.get('name')!r}: function}}."
                raise ValueError(f"The {key} of a Lambda layer cannot be loaded: {error} {advice}") from None
        options["arguments"] = {key: _array_or_same(value) for key, value in (options.get("arguments") or {}).items()}
        return cls(**options)
