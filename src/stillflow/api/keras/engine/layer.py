"""The base of all layers."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Self

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine import precision
from stillflow.api.keras.engine.calls import call_context, default, has_arg, is_default, parameters_of, to_snake_case
from stillflow.api.keras.engine.input_spec import InputSpec, assert_input_compatibility
from stillflow.api.keras.engine.nodes import Connections, Node, has_history, mask_of
from stillflow.api.keras.engine.shapes import convert_shapes
from stillflow.api.keras.engine.side_outputs import SideOutputs
from stillflow.api.keras.serialization import Config
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import restore_new_variables, tracking_assignments
from stillflow.core import dtypes, nest
from stillflow.core.composites import is_tensor
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.errors import OperatorNotAllowedInGraphError
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import DTypeLike, Nest
from stillflow.core.scopes import name_scope
from stillflow.core.tensor import Tensor

_OPTIONS = ("input_shape", "batch_input_shape", "batch_size", "weights", "activity_regularizer", "autocast")
# The key, in a graph's attachments, of the number of the oldest op that gives a Keras input.
OLDEST_INPUT = "oldest_keras_input"


def _family_of(setting: str) -> Any:
    """The module that resolves and serializes a setting such as `kernel_initializer`, or None."""
    kind = setting.rpartition("_")[2]
    if kind in ("activation", "initializer", "regularizer", "constraint"):
        return importlib.import_module(f"stillflow.api.keras.{kind}s")
    return None


def _as_tensor(value: Any) -> Any:
    return convert_to_tensor(value) if isinstance(value, np.ndarray | float | int) else value


def give_history(tensors: Any) -> None:
    """Wraps the plain ops between Keras tensors and these tensors in layers."""
    if OLDEST_INPUT in get_default_graph().attachments:
        from stillflow.api.keras.engine.op_layers import create_keras_history

        create_keras_history(tensors)


_symbolic_types: list[type] = []


def register_symbolic_tensor_type(cls: type) -> None:
    """Lets instances of a class that converts to tensors pass between the layers of a model."""
    _symbolic_types.append(cls)


class Layer(SideOutputs, Connections):
    """A function with weights. Subclasses make the weights in `build`, at the first call, and the ops in `call`."""

    # The attributes that `get_config` adds, for the layers of this package.
    _config: tuple[str, ...] = ()
    _is_layer = True
    _input_spec: Any = None
    _initial_weights: Any = None
    _activity_regularizer: Any = None
    _autocast = _dynamic = False
    # Whether `call` itself attaches masks to its outputs.
    _compute_output_and_mask_jointly = False

    def __init__(
        self,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | precision.Policy | None = None,
        dynamic: bool = False,
        **kwargs: Any,
    ) -> None:
        if unknown := sorted(kwargs.keys() - _OPTIONS):
            raise TypeError(f"{type(self).__name__} has no argument called {unknown[0]!r}.")
        self._trainable, self._dynamic = trainable, dynamic
        self.built = self.supports_masking = False
        self._input_spec = None
        self._init_set_name(name)
        policy = precision.policy_for(dtype)
        self._dtype, self._casts_weights = policy.variable_dtype, policy.should_cast_variables
        self._mixed_dtype = policy.compute_dtype
        self._autocast = kwargs.get("autocast", precision.v2_dtype_behavior_enabled())
        self._activity_regularizer, self._initial_weights = kwargs.get("activity_regularizer"), kwargs.get("weights")
        if kwargs.get("batch_input_shape") is not None:
            self._batch_input_shape: Any = tuple(kwargs["batch_input_shape"])
        elif kwargs.get("input_shape") is not None:
            self._batch_input_shape = (kwargs.get("batch_size"), *kwargs["input_shape"])

    def _init_set_name(self, name: Any, zero_based: bool = True) -> None:
        self._name = name or K.unique_object_name(to_snake_case(type(self).__name__), zero_based=zero_based)

    def _keep(self, given: Mapping[str, Any]) -> None:
        """Takes a constructor's `locals()`, and stores its activations, initializers, regularizers and constraints."""
        for name, value in given.items():
            if family := _family_of(name):
                setattr(self, name, family.get(value))

    def _add_configured_weight(self, name: str, shape: Any, role: str = "", **options: Any) -> Any:
        """A weight with the settings that `_keep` stored as `kernel_initializer` and so on."""
        kinds = ("initializer", "regularizer", "constraint")
        chosen = {kind: getattr(self, f"{role or name}_{kind}") for kind in kinds}
        return self.add_weight(name, shape, trainable=True, **chosen, **options)

    @property
    def dynamic(self) -> bool:
        """Whether the layer says that it only works in eager mode."""
        return self._dynamic

    @property
    def activity_regularizer(self) -> Any:
        """The penalty on the layer's outputs, or None."""
        return self._activity_regularizer

    @activity_regularizer.setter
    def activity_regularizer(self, regularizer: Any) -> None:
        self._activity_regularizer = regularizer

    @property
    def input_spec(self) -> Any:
        """What each input must be like: an `InputSpec`, a structure of them, or None."""
        return self._input_spec

    @input_spec.setter
    def input_spec(self, value: Any) -> None:
        if not all(isinstance(each, InputSpec | None) for each in nest.flatten(value)):
            raise TypeError(f"input_spec holds InputSpec objects or None, not {value!r}.")
        self._input_spec = value

    _call_fn_args = property(lambda self: list(parameters_of(self.call).names))
    _expects_training_arg = cached_property(lambda self: has_arg(self.call, "training", accept_all=True))
    _expects_mask_arg = cached_property(lambda self: has_arg(self.call, "mask", accept_all=True))

    def build(self, input_shape: Nest) -> None:
        """Makes the weights, once the shapes of the inputs are known."""
        self.built = True

    def call(self, inputs: Nest, *args: Any, **kwargs: Any) -> Nest:
        """Builds the layer's ops."""
        return inputs

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """The shapes of the outputs for inputs of these shapes."""
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape.")

    def compute_output_signature(self, input_signature: Nest) -> Nest:
        """A `TensorSpec` for each output, given one for each input."""
        specs = nest.flatten(input_signature)
        if not all(isinstance(spec, tf.TensorSpec) for spec in specs):
            raise TypeError(f"A signature is made of TensorSpec objects, unlike {input_signature!r}.")
        shapes = self.compute_output_shape(nest.map_structure(lambda spec: spec.shape, input_signature))
        return nest.map_structure(lambda shape: tf.TensorSpec(shape, self._compute_dtype or specs[0].dtype), shapes)

    @default
    def compute_mask(self, inputs: Nest, mask: Nest = None) -> Nest:
        """The masks of the outputs. A layer that `supports_masking` passes its input's on."""
        if not self.supports_masking and any(each is not None for each in nest.flatten(mask)):
            raise TypeError(f"The layer {self.name!r} does not support masking, but was given the mask {mask}.")
        return mask if self.supports_masking else None

    def count_params(self) -> int:
        """The number of elements in all weights."""
        if not self.built:
            raise ValueError(
                f"The layer {self.name!r} has no weights to count until it is called, or built with build()."
            )
        return sum(weight.shape.num_elements() for weight in self.weights)

    def get_config(self) -> Config:
        """The arguments that make a layer like this one, as plain data."""
        config: Config = {"name": self.name, "trainable": self.trainable}
        if hasattr(self, "_batch_input_shape"):
            config["batch_input_shape"] = self._batch_input_shape
        config["dtype"] = self.dtype
        if self.dynamic:
            config["dynamic"] = True
        kind = type(self)
        for name in kind._config:
            family = _family_of(name)
            config[name] = family.serialize(getattr(self, name)) if family else getattr(self, name)
        lost = [name for name in parameters_of(kind.__init__).names[1:] if name not in (*config, "dynamic")]
        if lost and kind.get_config is Layer.get_config and not kind._config:
            raise NotImplementedError(f"{kind.__name__} must define get_config, to record its arguments {lost}.")
        return config

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """A new layer, with new weights, from what `get_config` gave."""
        return cls(**config)

    def apply(self, inputs: Nest, *args: Any, **kwargs: Any) -> Nest:
        """Another way to call the layer."""
        return self(inputs, *args, **kwargs)

    def __call__(self, inputs: Nest, *args: Any, **kwargs: Any) -> Nest:
        """Runs `call` in the layer's name scope, building first if need be. `training` and `mask` are handed down."""
        is_symbolic = all(is_tensor(each) or isinstance(each, tuple(_symbolic_types)) for each in nest.flatten(inputs))
        if not is_symbolic and any(isinstance(each, np.ndarray | float | int) for each in nest.flatten(inputs)):
            inputs = nest.map_structure(_as_tensor, inputs)
        given = dict(zip(parameters_of(self.call).names[1:], args), **kwargs)
        context = call_context()
        mask = given["mask"] if "mask" in given else self._masks_of(inputs)
        training = given.get("training", context.training)
        if "mask" not in given and mask is not None and self._expects_mask_arg:
            kwargs["mask"] = mask
        if not self._expects_training_arg:
            kwargs.pop("training", None)
            given.pop("training", None)
        elif "training" not in given and training is not None:
            training = kwargs["training"] = tf.cast(training, dtypes.bool) if is_tensor(training) else bool(training)
        if is_symbolic and not context.in_call:
            give_history(inputs)
        assert_input_compatibility(self.input_spec, inputs, self.name)
        # What `build` and `call` assign is the program's, even if the caller is one of the model's untracked methods.
        with (
            context.enter(self, inputs, True, training),
            name_scope(self._name_scope()),
            tracking_assignments(self, True),
        ):
            noted = len(context.added)
            self._maybe_build(inputs)
            del context.added[noted:]  # What `build` adds belongs to no one call.
            outputs = self._build_outputs(inputs, args, kwargs)
            if is_symbolic and all(map(has_history, nest.flatten(inputs))):
                outputs = self._record_call(inputs, outputs, given)
            self._penalize_activity(inputs, outputs)
            self._attach_masks(inputs, outputs, mask)
            if is_symbolic and hasattr(self, "_set_inputs") and not self.inputs:  # type: ignore[attr-defined]
                self._set_inputs(inputs, outputs)
        if not context.in_call:
            restore_new_variables(get_default_graph())
        return outputs

    def _name_scope(self) -> str:
        return self.name

    def _masks_of(self, inputs: Any) -> Any:
        if all(mask_of(each) is None for each in nest.flatten(inputs)):
            return None
        return nest.map_structure(mask_of, inputs)

    def _maybe_build(self, inputs: Any) -> None:
        if not self.built:
            tensors = nest.flatten(inputs)
            if self._compute_dtype is None and tensors and isinstance(getattr(tensors[0], "dtype", None), dtypes.DType):
                self._mixed_dtype = tensors[0].dtype.base_dtype.name
                self._dtype = self._dtype or self._mixed_dtype
            if not is_default(self.build):
                has_shapes = all(hasattr(each, "shape") for each in tensors)
                self.build(nest.map_structure(lambda each: each.shape, inputs) if has_shapes else None)
            self.built = True
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None

    def _build_outputs(self, inputs: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.dynamic:
            shapes = self.compute_output_shape(nest.map_structure(lambda each: each.shape, inputs))
            return nest.map_structure(lambda shape: tf.placeholder(self.dtype, shape), shapes)
        try:
            cast = precision.cast_floats(inputs, self._compute_dtype) if self._autocast else inputs
            outputs = self._call_in_each_phase(cast, args, kwargs)
        except OperatorNotAllowedInGraphError as error:
            error.add_note(
                f"Stillflow has no AutoGraph, so the `call` of {type(self).__name__} cannot use `if` or `for` on a "
                "tensor other than `training`. Use tf.cond or tf.while_loop."
            )
            raise
        if outputs is None:
            raise ValueError(f"The `call` of the layer {self.name!r} returned None, not tensors.")
        return outputs

    def _call_in_each_phase(self, inputs: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls `call`; if that asks for the truth of a tensor, then once for training and once for inference."""
        context = call_context()
        noted, training = len(context.added), context.training
        try:
            return self.call(inputs, *args, **kwargs)
        except OperatorNotAllowedInGraphError:
            from stillflow.api.keras.engine import phases

            phases.undo_side_outputs(noted)
            if not is_tensor(phase := K.learning_phase() if training is None else training):
                raise

        def call(truth: bool) -> Any:
            fixed = [truth if each is training is not None else each for each in args]
            options = kwargs | {"training": truth} if is_tensor(kwargs.get("training")) else kwargs
            follows = training is None or phase is K.learning_phase()
            with context.enter(self, context.inputs, True, None if training is None else truth):
                with K.learning_phase_scope(truth) if follows else nullcontext():
                    return self.call(inputs, *fixed, **options)

        return phases.in_both_phases(self, phase, call)

    def _record_call(self, inputs: Any, outputs: Any, arguments: dict[str, Any]) -> Any:
        """Adds a node. An input that the layer passes through is copied, since a tensor has one history."""
        passed = set(map(id, nest.flatten(inputs)))

        def own(output: Any) -> Any:
            if id(output) not in passed:
                return output
            with name_scope(self.name):
                return type(output).from_value(output) if hasattr(output, "from_value") else tf.identity(output)

        outputs = nest.map_structure(own, outputs)
        give_history([value for value in nest.flatten(arguments) if isinstance(value, Tensor)])
        Node(self, inputs, outputs, arguments).mark_outputs()
        return outputs

    def _penalize_activity(self, inputs: Any, outputs: Any) -> None:
        if self._activity_regularizer:
            with name_scope("ActivityRegularizer"):
                for output in nest.flatten(outputs):
                    total = self._activity_regularizer(output)
                    self.add_loss(total / tf.cast(tf.shape(output)[0], total.dtype), inputs)

    def _attach_masks(self, inputs: Any, outputs: Any, input_masks: Any) -> None:
        tensors = nest.flatten(outputs)
        masks = [mask_of(each) for each in tensors]
        if not self._compute_output_and_mask_jointly and any(mask is None for mask in masks):
            passes_masks = self.supports_masking or not is_default(self.compute_mask)
            computed = self.compute_mask(inputs, input_masks) if passes_masks else None
            masks = [None] * len(tensors) if computed is None else nest.flatten(computed)
        for tensor, mask in zip(tensors, masks):
            if hasattr(tensor, "__dict__"):
                tensor._keras_mask = mask
            if hasattr(mask, "__dict__"):
                # A mask is computed again whenever its layer is called, so its ops need no layers of their own.
                mask._keras_history_checked = True


class ShapeKeeping(Layer):
    """A layer whose output has the shape of its input."""

    def compute_output_shape(self, input_shape: Nest) -> Nest:
        """The same shape."""
        return convert_shapes(input_shape, to_tuples=False)
