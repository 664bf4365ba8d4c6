"""The update rules of `keras.optimizers`, with TensorFlow 1.15's slot names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.optimizers.base import ApplyState, OptimizerV2
from stillflow.api.public import tf
from stillflow.api.variables.variable import Variable
from stillflow.core.dtypes import DType
from stillflow.core.kinds import FloatLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

Numbers = dict[str, Any]


def _as_dense(rows: Tensor, indices: Tensor, var: Variable) -> Tensor:
    return tf.unsorted_segment_sum(rows, indices, var.shape.as_list()[0])


class _Rule(OptimizerV2):
    """An optimizer with one `_step` for whole variables and for some of their rows."""

    # Attributes that are part of the config without being hyperparameters.
    _settings: ClassVar[tuple[str, ...]] = ("epsilon",)
    # Whether the rule is right for a gradient that lists a row more than once.
    _takes_repeats = False
    # Whether it passes over whole slots anyway, and may write one row several times with the same value.
    _fades_all_rows = False
    _slot_kinds: Sequence[str] = ()

    def __init__(self, name: str, options: Mapping[str, Any], learning_rate: FloatLike, **hyperparameters: Any) -> None:
        super().__init__(name, **options)
        given = {"learning_rate": options.get("lr", learning_rate), "decay": self._initial_decay, **hyperparameters}
        for key, value in given.items():
            self._set_hyper(key, value)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for kind in self._slot_kinds:
            for var in var_list:
                self.add_slot(var, kind, self._slot_start())

    def _slot_start(self) -> Any:
        return "zeros"

    def _prepare_local(self, var_device: str, var_dtype: DType, apply_state: ApplyState) -> None:
        super()._prepare_local(var_device, var_dtype, apply_state)
        numbers = apply_state[var_device, var_dtype]
        for name in list(self._hyper)[2:]:
            numbers[name] = numbers[name + "_t"] = self._get_hyper(name, var_dtype)
        if "epsilon" in self._settings:
            numbers["epsilon"] = tf.convert_to_tensor(self.epsilon, var_dtype)
        self._derive(numbers, var_dtype)

    def _derive(self, numbers: Numbers, dtype: DType) -> None:
        """Adds what all variables of one type share in a step."""

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        raise NotImplementedError

    def _numbers(self, var: Variable, apply_state: ApplyState | None) -> Numbers:
        key = var.device, var.dtype.base_dtype
        return (apply_state or {}).get(key) or self._fallback_apply_state(*key)

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: ApplyState | None = None) -> Any:
        return self._step(var, grad, None, self._numbers(var, apply_state))

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: ApplyState | None = None
    ) -> Any:
        return self._step(var, grad, indices, self._numbers(var, apply_state))

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, var: Variable, indices: Tensor, **kwargs: Any
    ) -> Any:
        is_overridden = type(self)._resource_apply_sparse is not _Rule._resource_apply_sparse
        if is_overridden or not (self._takes_repeats or self._fades_all_rows):
            return super()._resource_apply_sparse_duplicate_indices(grad, var, indices, **kwargs)
        if self._fades_all_rows:
            # Each repeat gets the sum of all. Unlike with Unique, no size depends on the data, so the step compiles.
            grad = tf.gather(_as_dense(grad, indices, var), indices)
        return self._resource_apply_sparse(grad, var, indices, **kwargs)

    def _fused(
        self, rule: str, var: Any, slots: Sequence[str], inputs: Sequence[Any], indices: Tensor | None, **attrs: Any
    ) -> Any:
        """One op for the whole update. Among `inputs`, the gradient is a list of one."""
        changed: list[Any] = [var, *(self.get_slot(var, kind) for kind in slots)]
        operands = [each.handle for each in changed]
        for each in inputs:
            operands += [*each, *[indices] * (indices is not None)] if isinstance(each, list) else [each]
        op_type = ("ResourceApply" if indices is None else "ResourceSparseApply") + rule
        return getattr(raw, op_type)(*operands, use_locking=self._use_locking, **attrs)

    def _averaged(
        self, var: Variable, kind: str, rate: str, numbers: Numbers, new: Tensor, indices: Tensor | None
    ) -> Tensor:
        """Moves a slot towards `new`, and gives its rows at `indices`. All the other rows move towards zero."""
        slot, decay = self.get_slot(var, kind), numbers[rate]
        faded, added = slot * decay, new * numbers[f"one_minus_{rate}_t"]
        if indices is None:
            return slot.assign(faded + added).read_value()
        rows = tf.gather(slot, indices) * decay + added
        with tf.control_dependencies([rows]), tf.control_dependencies([slot.assign(faded)]):
            with tf.control_dependencies([tf.scatter_update(slot, indices, rows)]):
                return tf.identity(rows)

    def _lowered(self, var: Variable, amount: Tensor, indices: Tensor | None) -> Any:
        if indices is None:
            return var.assign_sub(amount).op
        return tf.scatter_update(var, indices, tf.gather(var, indices) - amount).op

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        # Standalone Keras saves no step counter for some rules.
        super().set_weights([np.array(0), *weights] if len(weights) + 1 == len(self.weights) else weights)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {name: self._serialize_hyperparameter(name) for name in self._hyper}
        return config | {name.lstrip("_"): getattr(self, name) for name in self._settings}


def _has_momentum(momentum: Any) -> bool:
    if tf.is_tensor(momentum) or callable(momentum):
        return True
    if not 0 <= momentum <= 1:
        raise ValueError(f"momentum lies between 0 and 1, and {momentum} does not.")
    return bool(momentum > 0)


def _not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if value < 0:
            raise ValueError(f"{name} cannot be negative, but is {value}.")


class SGD(_Rule):
    """Gradient descent, with plain or Nesterov momentum."""

    _settings = ("nesterov",)

    def __init__(
        self,
        learning_rate: FloatLike = 0.01,
        momentum: FloatLike = 0.0,
        nesterov: bool = False,
        name: str = "SGD",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, momentum=momentum)
        self.nesterov, self._momentum = nesterov, _has_momentum(momentum)
        self._slot_kinds, self._takes_repeats = ["momentum"] * self._momentum, not self._momentum

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        rate = numbers["lr_t"]
        if self._momentum:
            inputs = rate, [grad], numbers["momentum"]
            return self._fused("KerasMomentum", var, ["momentum"], inputs, indices, use_nesterov=self.nesterov)
        if indices is None:
            return self._fused("GradientDescent", var, (), (rate, grad), None)
        return tf.scatter_add(var, indices, -grad * rate).op


class RMSprop(_Rule):
    """Divides each gradient by the root of its running mean square, or with `centered` of its running variance."""

    _settings = ("epsilon", "centered")

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        rho: FloatLike = 0.9,
        momentum: FloatLike = 0.0,
        epsilon: float | None = 1e-7,
        centered: bool = False,
        name: str = "RMSprop",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, rho=rho, momentum=momentum)
        self.epsilon, self.centered, self._momentum = epsilon or K.epsilon(), centered, _has_momentum(momentum)
        self._slot_kinds = ["rms"] + ["momentum"] * self._momentum + ["mg"] * bool(centered)
        self._fades_all_rows = not self._momentum

    def _derive(self, numbers: Numbers, dtype: DType) -> None:
        numbers["one_minus_rho_t"] = 1 - numbers["rho"]

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        rate, rho, epsilon = numbers["lr_t"], numbers["rho"], numbers["epsilon"]
        if self._momentum:
            rule, slots = ("CenteredRMSProp", ["mg"]) if self.centered else ("RMSProp", [])
            inputs = rate, rho, numbers["momentum"], epsilon, [grad]
            return self._fused(rule, var, [*slots, "rms", "momentum"], inputs, indices)
        spread = self._averaged(var, "rms", "rho", numbers, tf.square(grad), indices)
        if self.centered:
            spread -= tf.square(self._averaged(var, "mg", "rho", numbers, grad, indices))
        return self._lowered(var, rate * grad / (tf.sqrt(spread) + epsilon), indices)


class Adagrad(_Rule):
    """Divides each gradient by the root of the sum of all its squares so far."""

    _settings = ("_initial_accumulator_value", "epsilon")
    _slot_kinds = ("accumulator",)

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float | None = 1e-7,
        name: str = "Adagrad",
        **kwargs: Any,
    ) -> None:
        _not_negative(initial_accumulator_value=initial_accumulator_value)
        super().__init__(name, kwargs, learning_rate)
        self._initial_accumulator_value, self.epsilon = initial_accumulator_value, epsilon or K.epsilon()

    def _slot_start(self) -> Any:
        return tf.constant_initializer(self._initial_accumulator_value)

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        return self._fused("AdagradV2", var, self._slot_kinds, (numbers["lr_t"], numbers["epsilon"], [grad]), indices)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        # Standalone Keras starts its sums at zero, and does not say so.
        config.setdefault("initial_accumulator_value", 0.0)
        return super().from_config(config, custom_objects)


class Adadelta(_Rule):
    """Scales each gradient by the ratio of recent steps to recent gradients."""

    _slot_kinds = ("accum_grad", "accum_var")

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        rho: FloatLike = 0.95,
        epsilon: float | None = 1e-7,
        name: str = "Adadelta",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, rho=rho)
        self.epsilon = epsilon or K.epsilon()

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        inputs = numbers["lr_t"], numbers["rho"], numbers["epsilon"], [grad]
        return self._fused("Adadelta", var, self._slot_kinds, inputs, indices)


class _Moments(_Rule):
    """Keeps running averages `m` of the gradient and `v` of its size."""

    _slot_kinds: Sequence[str] = ("m", "v")

    def __init__(
        self,
        learning_rate: FloatLike,
        beta_1: FloatLike,
        beta_2: FloatLike,
        epsilon: float | None,
        name: str,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(name, options, learning_rate, beta_1=beta_1, beta_2=beta_2)
        self.epsilon = epsilon or K.epsilon()

    def _derive(self, numbers: Numbers, dtype: DType) -> None:
        numbers["step"] = tf.cast(self.iterations + 1, dtype)
        for beta in ("beta_1", "beta_2"):
            numbers[f"{beta}_power"] = tf.pow(numbers[beta], numbers["step"])
            numbers[f"one_minus_{beta}_t"] = 1 - numbers[beta]


class Adam(_Moments):
    """Steps along the mean gradient over its root mean square. With `amsgrad`, that root never shrinks."""

    _settings = ("epsilon", "amsgrad")
    _takes_repeats = True

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        beta_1: FloatLike = 0.9,
        beta_2: FloatLike = 0.999,
        epsilon: float | None = 1e-7,
        amsgrad: bool = False,
        name: str = "Adam",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, name, kwargs)
        self.amsgrad, self._slot_kinds = amsgrad, ["m", "v"] + ["vhat"] * bool(amsgrad)

    def _derive(self, numbers: Numbers, dtype: DType) -> None:
        super()._derive(numbers, dtype)
        numbers["lr"] = numbers["lr_t"] * (tf.sqrt(1 - numbers["beta_2_power"]) / (1 - numbers["beta_1_power"]))

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        if indices is not None:
            # Every row moves anyway, and one pass over all three variables is the cheapest way.
            grad = _as_dense(grad, indices, var)
        if not self.amsgrad:
            inputs = [numbers[key] for key in ("beta_1_power", "beta_2_power", "lr_t", "beta_1", "beta_2", "epsilon")]
            return self._fused("Adam", var, ("m", "v"), [*inputs, grad], None)
        mean = self._averaged(var, "m", "beta_1", numbers, grad, None)
        squares, peak = self._averaged(var, "v", "beta_2", numbers, tf.square(grad), None), self.get_slot(var, "vhat")
        root = tf.sqrt(peak.assign(tf.maximum(peak, squares)))
        return self._lowered(var, numbers["lr"] * mean / (root + numbers["epsilon"]), None)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        # Standalone Keras saves a third slot for each variable even without amsgrad.
        own = len(self.weights)
        OptimizerV2.set_weights(self, weights[:own] if 2 * (len(weights) - 1) == 3 * (own - 1) else weights)


class Adamax(_Moments):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        beta_1: FloatLike = 0.9,
        beta_2: FloatLike = 0.999,
        epsilon: float | None = 1e-7,
        name: str = "Adamax",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, name, kwargs)

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        inputs = [numbers[key] for key in ("beta_1_power", "lr_t", "beta_1", "beta_2", "epsilon")]
        if indices is None:
            return self._fused("AdaMax", var, ("m", "v"), [*inputs, grad], None)
        power, rate, beta_1, beta_2, epsilon = inputs
        means, peaks = self.get_slot(var, "m"), self.get_slot(var, "v")
        mean = tf.gather(means, indices) * beta_1 + grad * (1 - beta_1)
        peak = tf.maximum(tf.gather(peaks, indices) * beta_2, tf.abs(grad))
        lowered = self._lowered(var, rate / (1 - power) * (mean / (peak + epsilon)), indices)
        return tf.group(lowered, tf.scatter_update(means, indices, mean), tf.scatter_update(peaks, indices, peak))


class Nadam(_Moments):
    """Adam with Nesterov momentum, which warms up at the pace `schedule_decay`."""

    _fades_all_rows = True

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        beta_1: FloatLike = 0.9,
        beta_2: FloatLike = 0.999,
        epsilon: float | None = 1e-7,
        name: str = "Nadam",
        **kwargs: Any,
    ) -> None:
        if isinstance(kwargs.get("lr", learning_rate), tf.keras.optimizers.schedules.LearningRateSchedule):
            raise ValueError("Nadam takes no schedule as its learning rate; use the LearningRateScheduler callback.")
        kwargs["decay"] = kwargs.pop("schedule_decay", 0.004)
        super().__init__(learning_rate, beta_1, beta_2, epsilon, name, kwargs)
        self._m_cache: Any = None

    def _create_slots(self, var_list: list[Variable]) -> None:
        if self._m_cache is None:
            self._m_cache = self.add_weight("momentum_cache", [], var_list[0].dtype.base_dtype, "ones", False)
            self._weights.append(self._m_cache)
        super()._create_slots(var_list)

    def _decayed_lr(self, var_dtype: DType) -> Tensor:
        return self._get_hyper("learning_rate", var_dtype)

    def _derive(self, numbers: Numbers, dtype: DType) -> None:
        super()._derive(numbers, dtype)
        steps, base = (numbers["step"], numbers["step"] + 1), tf.cast(0.96, dtype)
        now, ahead = (numbers["beta_1"] * (1.0 - 0.5 * tf.pow(base, self._initial_decay * each)) for each in steps)
        product = tf.cast(self._m_cache.read_value(), dtype) * now
        if dtype is self._m_cache.dtype:
            product = self._m_cache.assign(product).read_value()
        numbers["of_gradient"], numbers["of_mean"] = (1 - now) / (1 - product), ahead / (1 - product * ahead)

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        mean = self._averaged(var, "m", "beta_1", numbers, grad, indices)
        squares = self._averaged(var, "v", "beta_2", numbers, tf.square(grad), indices) / (1 - numbers["beta_2_power"])
        direction = numbers["of_gradient"] * grad + numbers["of_mean"] * mean
        return self._lowered(var, numbers["lr_t"] * direction / (tf.sqrt(squares) + numbers["epsilon"]), indices)


class Ftrl(_Rule):
    """Follow the regularized leader, which makes weights exactly zero under an L1 penalty."""

    _settings = ("_initial_accumulator_value", "_l2_shrinkage_regularization_strength")

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        name: str = "Ftrl",
        l2_shrinkage_regularization_strength: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power cannot be positive, but is {learning_rate_power}.")
        penalties = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
        }
        _not_negative(
            initial_accumulator_value=initial_accumulator_value,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
            **penalties,
        )
        super().__init__(name, kwargs, learning_rate, learning_rate_power=learning_rate_power, **penalties)
        self._initial_accumulator_value = initial_accumulator_value
        self._l2_shrinkage_regularization_strength = l2_shrinkage_regularization_strength

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self.add_slot(var, "accumulator", tf.constant_initializer(self._initial_accumulator_value))
            self.add_slot(var, "linear")

    def _step(self, var: Variable, grad: Tensor, indices: Tensor | None, numbers: Numbers) -> Any:
        shrinkage = self._l2_shrinkage_regularization_strength
        inputs = [[grad], numbers["lr_t"], numbers["l1_regularization_strength"], numbers["l2_regularization_strength"]]
        inputs += [shrinkage] * (shrinkage > 0) + [numbers["learning_rate_power"]]
        return self._fused("FtrlV2" if shrinkage > 0 else "Ftrl", var, ("accumulator", "linear"), inputs, indices)
