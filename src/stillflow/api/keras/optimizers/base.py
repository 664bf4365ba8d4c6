"""`keras.optimizers.Optimizer`, with the private hooks that its subclasses override."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from stillflow.api.keras import backend as K
from stillflow.api.keras import initializers
from stillflow.api.keras.engine.calls import to_snake_case
from stillflow.api.keras.optimizers.shared import CLIPPING, KerasOptimizer
from stillflow.api.public import tf
from stillflow.api.tracking.trackable import Trackable
from stillflow.api.train.optimizer import deduplicate_indexed_slices
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.api.variables.variable import Variable
from stillflow.core import nest
from stillflow.core.composites import IndexedSlices, is_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import DTypeLike, Identifier, ShapeLike, Symbolic, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

# For each device and type of variable, the numbers that a step needs.
ApplyState = dict[tuple[str, DType], dict[str, Any]]


def _is_schedule(value: object) -> bool:
    return callable(value) and isinstance(value, tf.keras.optimizers.schedules.LearningRateSchedule)


class OptimizerV2(KerasOptimizer, Trackable):
    """The base of optimizers. Hyperparameters are attributes, and become variables when first used.

    The keywords `clipnorm` and `clipvalue` limit each gradient, and `decay` divides the rate by `1 + decay * step`.
    """

    def __init__(self, name: str | None, **kwargs: Any) -> None:
        self._hyper: dict[str, Any] = {}
        self._take_options(kwargs, (*CLIPPING, "lr", "decay"))
        self._name = name or K.unique_object_name(to_snake_case(type(self).__name__), zero_based=True)
        self._use_locking, self._hypers_created = True, False
        self._initial_decay = kwargs.get("decay", 0.0)
        self._slots: dict[str, dict[str, Variable]] = {}
        self._slot_names: list[str] = []
        self._weights: list[Variable] = []
        self._iterations: Any = None

    def __getattr__(self, name: str) -> Any:
        key = "learning_rate" if name == "lr" else name
        if key not in vars(self).get("_hyper", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._get_hyper(key)

    def __setattr__(self, name: str, value: Any) -> None:
        key = "learning_rate" if name == "lr" else name
        if key in vars(self).get("_hyper", ()):
            self._set_hyper(key, value)
        else:
            super().__setattr__(name, value)

    def _set_hyper(self, name: str, value: Any) -> None:
        if isinstance(self._hyper.get(name), Variable) and not (callable(value) or is_tensor(value)):
            K.set_value(self._hyper[name], value)
            return
        if isinstance(value, Variable | Trackable):
            self._track_trackable(value, name, overwrite=True)
        self._hyper[name] = value

    def _get_hyper(self, name: str, dtype: DTypeLike | None = None) -> Any:
        self._create_hypers()
        value = self._hyper[name]
        if _is_schedule(value):
            return value
        value = self._call_if_callable(value)
        return value if dtype is None else tf.cast(value, dtype)

    def _create_hypers(self) -> None:
        if not self._hypers_created:
            self._hypers_created = True
            for name, value in sorted(self._hyper.items()):
                if not (is_tensor(value) or callable(value)):
                    self._hyper[name] = self._own_scalar(name, value)

    def _own_scalar(self, name: str, initializer: Any, dtype: DTypeLike | None = None) -> Variable:
        return self.add_weight(name, [], dtype, initializer, False, aggregation=VariableAggregation.ONLY_FIRST_REPLICA)

    def _serialize_hyperparameter(self, hyperparameter_name: str) -> Any:
        value = self._hyper[hyperparameter_name]
        if _is_schedule(value):
            return tf.keras.optimizers.schedules.serialize(value)
        return K.get_value(self._call_if_callable(value))

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    @property
    def iterations(self) -> Variable:
        """The variable that counts the steps."""
        if self._iterations is None:
            self.iterations = self._own_scalar("iter", "zeros", tf.int64)
        return self._iterations

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        if self._iterations is not None:
            raise RuntimeError("This optimizer already counts its steps; set `iterations` before its first use.")
        self._iterations = variable
        self._weights.append(variable)

    @property
    def weights(self) -> list[Variable]:
        """The step counter and the slots, in the order they were made."""
        return self._weights

    def variables(self) -> list[Variable]:
        """The same as `weights`."""
        return self._weights

    def _new_variable(
        self, name: str, shape: ShapeLike, dtype: DTypeLike, initializer: Any, **options: Any
    ) -> Variable:
        start = initializer
        if isinstance(initializer, str) or callable(initializer):
            make = initializers.get(initializer)

            def start() -> Tensor:
                return make(shape=shape, dtype=dtype)

        made = tf.Variable(start, name=name, dtype=dtype, use_resource=True, **options)
        K.track_variable(made)
        return made

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        initializer: Identifier = "zeros",
        trainable: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
    ) -> Variable:
        """A variable of the optimizer's own, which checkpoints hold under `name`."""
        options = {"trainable": trainable, "synchronization": synchronization, "aggregation": aggregation}
        made = self._new_variable(name, shape, tf.as_dtype(dtype or tf.float32), initializer, **options)
        self._track_trackable(made, name, overwrite=True)
        return made

    def add_slot(self, var: Variable, slot_name: str, initializer: Identifier = "zeros") -> Variable:
        """The variable `slot_name` that accompanies `var`, made if it is new."""
        if slot_name not in self._slot_names:
            self._slot_names.append(slot_name)
        slots = self._slots.setdefault(var._shared_name, {})
        if slot_name not in slots:
            name, dtype = f"{var._shared_name}/{slot_name}", var.dtype.base_dtype
            slots[slot_name] = self._new_variable(name, var.shape, dtype, initializer, trainable=False)
            self._weights.append(slots[slot_name])
        return slots[slot_name]

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        """A slot that `add_slot` made. There is a KeyError for any other."""
        return self._slots[var._shared_name][slot_name]

    def get_slot_names(self) -> list[str]:
        """The kinds of slot that have been made."""
        return self._slot_names

    def get_gradients(self, loss: Tensor, params: Sequence[Symbolic]) -> list[Any]:
        with K.name_scope(self._name + "/gradients"):
            return super().get_gradients(loss, params)

    def _compute_gradients(
        self, loss: Callable[[], Tensor], var_list: Any, grad_loss: TensorLike | None = None
    ) -> list[tuple[Any, Variable]]:
        if not callable(loss):
            raise TypeError("A Keras optimizer minimizes a function; pass `lambda: loss`, or use get_updates.")
        value = loss()
        variables = nest.flatten(self._call_if_callable(var_list))
        with K.name_scope(self._name + "/gradients"):
            return list(zip(self._clipped(tf.gradients(value, variables, grad_loss)), variables))

    def minimize(
        self, loss: Callable[[], Tensor], var_list: Any, grad_loss: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        """The op for one step down the gradient of `loss()`. `var_list` may be a function too."""
        return self.apply_gradients(self._compute_gradients(loss, var_list=var_list, grad_loss=grad_loss), name=name)

    def get_updates(self, loss: Tensor, params: Sequence[Variable]) -> list[Any]:
        return [self.apply_gradients(list(zip(self.get_gradients(loss, params), params)))]

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]], name: str | None = None) -> Operation:
        """The op that updates each variable by its gradient, and then counts the step."""
        given = list(grads_and_vars)
        pairs = [(grad, var) for grad, var in given if grad is not None]
        if left_out := [var.name for grad, var in given if grad is None]:
            if not pairs:
                raise ValueError(f"No gradients provided for any variable: {left_out}. The loss does not use them.")
            tf.logging.warning("These variables have no gradient, and will not change: %s", left_out)
        variables = [var for _, var in pairs]
        if unfit := [var.name for var in variables if not (hasattr(var, "handle") and var.dtype.is_floating)]:
            raise ValueError(f"Keras's optimizers update float variables made with use_resource=True, unlike {unfit}.")
        with K.name_scope(self._name):
            with tf.init_scope():
                counter = self.iterations
                self._create_hypers()
                self._create_slots(variables)
            state, steps = self._prepare(variables), []
            with K.name_scope(name or self._name):
                for grad, var in pairs:
                    with K.name_scope("update_" + var.op.name):
                        steps.append(self._update(tf.convert_to_tensor_or_indexed_slices(grad), var, state))
                with tf.control_dependencies(steps):
                    return counter.assign_add(1).op

    def _update(self, grad: Any, var: Variable, state: ApplyState) -> Any:
        def state_for(hook: Callable[..., Any]) -> dict[str, ApplyState]:
            return {"apply_state": state} if "apply_state" in inspect.signature(hook).parameters else {}

        if isinstance(grad, IndexedSlices):
            if var.constraint is not None:
                raise RuntimeError(f"{var.name} has a constraint, so it cannot take a sparse gradient.")
            options = state_for(self._resource_apply_sparse)
            return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices, **options)
        step = self._resource_apply_dense(grad, var, **state_for(self._resource_apply_dense))
        if var.constraint is None:
            return step
        with tf.control_dependencies([step]):
            return var.assign(var.constraint(var))

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Calls `add_slot` for what the rule keeps of each variable."""

    def _decayed_lr(self, var_dtype: DType) -> Tensor:
        rate = self._get_hyper("learning_rate", var_dtype)
        if _is_schedule(rate):
            rate = tf.cast(rate(tf.cast(self.iterations, var_dtype)), var_dtype)
        if self._initial_decay > 0:
            rate = rate / (1.0 + self._get_hyper("decay", var_dtype) * tf.cast(self.iterations, var_dtype))
        return rate

    def _prepare(self, var_list: list[Variable]) -> ApplyState:
        state: ApplyState = {(var.device, var.dtype.base_dtype): {} for var in var_list}
        for device, dtype in list(state):
            self._prepare_local(device, dtype, state)
        return state

    def _prepare_local(self, var_device: str, var_dtype: DType, apply_state: ApplyState) -> None:
        if "learning_rate" in self._hyper:
            apply_state[var_device, var_dtype]["lr_t"] = tf.identity(self._decayed_lr(var_dtype))

    def _fallback_apply_state(self, var_device: str, var_dtype: DType) -> dict[str, Any]:
        state: ApplyState = {(var_device, var_dtype): {}}
        self._prepare_local(var_device, var_dtype, state)
        return state[var_device, var_dtype]

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: ApplyState | None = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method _resource_apply_dense.")

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: ApplyState | None = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method _resource_apply_sparse.")

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, var: Variable, indices: Tensor, **kwargs: Any
    ) -> Any:
        rows, distinct = deduplicate_indexed_slices(grad, indices)
        return self._resource_apply_sparse(rows, var, distinct, **kwargs)

    def _resource_scatter_add(self, x: Variable, i: Tensor, v: Tensor) -> Tensor:
        return tf.scatter_add(x, i, v).read_value()

    def _resource_scatter_update(self, x: Variable, i: Tensor, v: Tensor) -> Tensor:
        return tf.scatter_update(x, i, v).read_value()

    def get_config(self) -> dict[str, Any]:
        return {"name": self._name} | super().get_config()

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        """The optimizer that `get_config` described."""
        if "lr" in config:
            config["learning_rate"] = config.pop("lr")
        arguments = dict(config)
        if isinstance(rate := arguments.get("learning_rate"), dict):
            arguments["learning_rate"] = tf.keras.optimizers.schedules.deserialize(rate, custom_objects)
        return cls(**arguments)
