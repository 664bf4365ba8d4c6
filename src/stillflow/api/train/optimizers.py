"""The optimizers of `tf.train`. Their private attributes keep TensorFlow's names, since programs read them."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Callable
from typing import Any, ClassVar

from stillflow.api.array import creation
from stillflow.api.flow import grouping
from stillflow.api.math import elementwise
from stillflow.api.random import seeds
from stillflow.api.train import slots
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables import initializers, updates
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor
from stillflow.core.kinds import FloatLike
from stillflow.core.tensor import Tensor
from stillflow.ops import optimizer_steps, raw  # noqa: F401 (defines op types that no file spells out)

_RATE = {"lr": "learning_rate"}
_PENALTIES = {"l1": "l1_regularization_strength", "l2": "l2_regularization_strength"}


class _ShowsOptimizerAsBase(ABCMeta):
    """GPflow takes only optimizers whose `__base__` is `Optimizer`, as TensorFlow's is."""

    @property  # type: ignore[misc]
    def __base__(cls) -> type:
        return Optimizer if cls.__bases__ == (_OneOpOptimizer,) else vars(type)["__base__"].__get__(cls)


class _OneOpOptimizer(Optimizer, metaclass=_ShowsOptimizerAsBase):
    """An optimizer whose step is one of the Apply ops."""

    _op_type: str
    # The slots, in the order of the op's inputs.
    _slot_names: tuple[str, ...] = ()
    # For each scalar input of the op, the attribute (less its underscore) that holds the setting.
    _settings: ClassVar[dict[str, str]] = _RATE
    _tensor_suffix = "_tensor"
    _grad_input = "grad"

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            for name in self._slot_names:
                self._create_slot(var, name)

    def _create_slot(self, var: Variable, name: str) -> None:
        self._zeros_slot(var, name, self._name)

    def _filled_slot(self, var: Variable, name: str, initializer: initializers.Initializer, value: float) -> None:
        dtype = var.dtype.base_dtype
        if var.shape.is_fully_defined():
            self._get_or_make_slot_with_initializer(var, initializer, var.shape, dtype, name, self._name)
        elif self.get_slot(var, name) is None:
            filled = creation.fill(slots.shape_at_start(var), constant(value, dtype))
            self._get_or_make_slot(var, filled, name, self._name)

    def _constant_slot(self, var: Variable, name: str, value: float, op_name: str | None = None) -> None:
        self._get_or_make_slot(var, constant(value, var.dtype, var.shape), name, op_name or self._name)

    def _prepare(self) -> None:
        for setting in self._settings.values():
            value = self._call_if_callable(getattr(self, "_" + setting))
            setattr(self, f"_{setting}{self._tensor_suffix}", convert_to_tensor(value, name=self._tensor_name(setting)))

    def _tensor_name(self, setting: str) -> str:
        return setting

    def _inputs(self, dtype: dtypes.DType) -> dict[str, Any]:
        """The op's inputs other than variables and gradient, and its attrs."""
        return {
            name: elementwise.cast(getattr(self, f"_{setting}{self._tensor_suffix}"), dtype)
            for name, setting in self._settings.items()
        }

    def _step(self, grad: Tensor, var: Variable, indices: Tensor | None = None) -> Any:
        variables = [each._ref() for each in (var, *(self.get_slot(var, name) for name in self._slot_names))]
        op_type = "Resource" * updates.is_resource_variable(var) + "Sparse" * (indices is not None) + self._op_type
        gradient = {self._grad_input: grad} if indices is None else {"grad": grad, "indices": indices}
        inputs = self._inputs(var.dtype.base_dtype)
        step = getattr(raw, op_type)(*variables, **gradient, **inputs, use_locking=self._use_locking)
        return step.op if isinstance(step, Tensor) else step

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._step(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._step(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._step(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._step(grad, handle, indices)


def _check_positive(name: str, value: float, or_zero: bool = False) -> None:
    if value < 0 or (value == 0 and not or_zero):
        raise ValueError(f"{name} must be positive{' or zero' * or_zero}, not {value}.")


class GradientDescentOptimizer(_OneOpOptimizer):
    """Plain descent: `variable -= learning_rate * gradient`."""

    _op_type, _grad_input = "ApplyGradientDescent", "delta"
    _settings: ClassVar[dict[str, str]] = {"alpha": "learning_rate"}

    def __init__(self, learning_rate: FloatLike, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        change = grad.values * self._inputs(var.dtype.base_dtype)["alpha"]
        return updates.scatter_sub(var, grad.indices, change, self._use_locking)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return raw.ResourceScatterSub(handle.handle, indices, grad * self._inputs(handle.dtype)["alpha"])


class ProximalGradientDescentOptimizer(_OneOpOptimizer):
    """Plain descent, then shrinking by L1 and L2 penalties. The L1 penalty makes small weights exactly zero."""

    _op_type, _grad_input = "ApplyProximalGradientDescent", "delta"
    _settings: ClassVar[dict[str, str]] = {"alpha": "learning_rate", **_PENALTIES}

    def __init__(
        self,
        learning_rate: FloatLike,
        l1_regularization_strength: FloatLike = 0.0,
        l2_regularization_strength: FloatLike = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength


class MomentumOptimizer(_OneOpOptimizer):
    """Descent along `velocity = momentum * velocity + gradient`.

    With `use_nesterov`, the step is along `gradient + momentum * velocity`.
    """

    _op_type, _slot_names = "ApplyMomentum", ("momentum",)
    _settings: ClassVar[dict[str, str]] = {**_RATE, "momentum": "momentum"}

    def __init__(
        self,
        learning_rate: FloatLike,
        momentum: FloatLike,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov

    def _inputs(self, dtype: dtypes.DType) -> dict[str, Any]:
        return {**super()._inputs(dtype), "use_nesterov": bool(self._use_nesterov)}


class AdagradOptimizer(_OneOpOptimizer):
    """Divides each element's step by the root of the sum of its squared gradients so far."""

    _op_type, _slot_names = "ApplyAdagrad", ("accumulator",)

    def __init__(
        self,
        learning_rate: FloatLike,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name)
        _check_positive("initial_accumulator_value", initial_accumulator_value)
        self._learning_rate, self._initial_accumulator_value = learning_rate, initial_accumulator_value

    def _create_slot(self, var: Variable, name: str) -> None:
        value = self._initial_accumulator_value
        self._filled_slot(var, name, initializers.Constant(value), value)


class ProximalAdagradOptimizer(_OneOpOptimizer):
    """Adagrad's step, then shrinking by L1 and L2 penalties."""

    _op_type, _slot_names = "ApplyProximalAdagrad", ("accumulator",)
    _settings: ClassVar[dict[str, str]] = _RATE | _PENALTIES

    def __init__(
        self,
        learning_rate: FloatLike,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: FloatLike = 0.0,
        l2_regularization_strength: FloatLike = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        super().__init__(use_locking, name)
        _check_positive("initial_accumulator_value", initial_accumulator_value)
        self._learning_rate, self._initial_accumulator_value = learning_rate, initial_accumulator_value
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _create_slot(self, var: Variable, name: str) -> None:
        self._constant_slot(var, name, self._initial_accumulator_value)


class AdagradDAOptimizer(_OneOpOptimizer):
    """Adagrad by dual averaging: sets each weight from the sums of its gradients and of their squares.

    It suits sparse linear models.
    """

    _op_type, _slot_names = "ApplyAdagradDA", ("gradient_accumulator", "gradient_squared_accumulator")
    _settings: ClassVar[dict[str, str]] = _RATE | _PENALTIES

    def __init__(
        self,
        learning_rate: FloatLike,
        global_step: Variable,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: FloatLike = 0.0,
        l2_regularization_strength: FloatLike = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        super().__init__(use_locking, name)
        _check_positive("initial_gradient_squared_accumulator_value", initial_gradient_squared_accumulator_value)
        self._learning_rate, self._global_step = learning_rate, global_step
        self._initial_gradient_squared_accumulator_value = initial_gradient_squared_accumulator_value
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _create_slot(self, var: Variable, name: str) -> None:
        self._constant_slot(var, name, self._initial_gradient_squared_accumulator_value if "squared" in name else 0.0)

    def _prepare(self) -> None:
        super()._prepare()
        self._global_step_on_worker = raw.Identity(self._global_step) + 1

    def _inputs(self, dtype: dtypes.DType) -> dict[str, Any]:
        return {**super()._inputs(dtype), "global_step": self._global_step_on_worker}


class AdadeltaOptimizer(_OneOpOptimizer):
    """Scales each gradient by the root mean square of recent updates over that of recent gradients."""

    _op_type, _slot_names, _tensor_suffix = "ApplyAdadelta", ("accum", "accum_update"), "_t"
    _settings: ClassVar[dict[str, str]] = {name: name for name in ("lr", "rho", "epsilon")}

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        rho: FloatLike = 0.95,
        epsilon: FloatLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._rho, self._epsilon = learning_rate, rho, epsilon


class RMSPropOptimizer(_OneOpOptimizer):
    """Divides each gradient by `sqrt(mean square + epsilon)`, where the moving mean starts at 1.

    `centered` uses the variance instead.
    """

    _settings: ClassVar[dict[str, str]] = {**_RATE, "rho": "decay", "momentum": "momentum", "epsilon": "epsilon"}

    def __init__(
        self,
        learning_rate: FloatLike,
        decay: FloatLike = 0.9,
        momentum: FloatLike = 0.0,
        epsilon: FloatLike = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum, self._epsilon = learning_rate, decay, momentum, epsilon
        self._centered = centered
        self._op_type = "ApplyCenteredRMSProp" if centered else "ApplyRMSProp"
        self._slot_names = ("mg", "rms", "momentum") if centered else ("rms", "momentum")

    def _create_slots(self, var_list: list[Variable]) -> None:
        # Checkpoints number the slots in this order, which is not the op's.
        for var in var_list:
            self._filled_slot(var, "rms", initializers.Ones(), 1.0)
            for name in ("mg", "momentum") if self._centered else ("momentum",):
                self._create_slot(var, name)


class FtrlOptimizer(_OneOpOptimizer):
    """Follow the regularized leader: a rate for each element, with L1 and L2 penalties, for sparse linear models."""

    _slot_names = ("accum", "linear")
    _settings: ClassVar[dict[str, str]] = {
        **_RATE,
        **_PENALTIES,
        "l2_shrinkage": "l2_shrinkage_regularization_strength",
        "lr_power": "learning_rate_power",
    }

    def __init__(
        self,
        learning_rate: FloatLike,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        super().__init__(use_locking, name)
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power must be negative or zero, not {learning_rate_power}.")
        for setting, value in {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }.items():
            _check_positive(setting, value, or_zero=True)
            setattr(self, "_" + setting, value)
        self._learning_rate, self._learning_rate_power = learning_rate, learning_rate_power
        self._initial_accumulator_value = initial_accumulator_value
        self._accum_name, self._linear_name = accum_name, linear_name
        self._op_type = "ApplyFtrlV2" if l2_shrinkage_regularization_strength else "ApplyFtrl"

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._constant_slot(var, "accum", self._initial_accumulator_value, self._accum_name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _inputs(self, dtype: dtypes.DType) -> dict[str, Any]:
        inputs = super()._inputs(dtype)
        if self._op_type == "ApplyFtrl":
            del inputs["l2_shrinkage"]
        return inputs


class AdamOptimizer(_OneOpOptimizer):
    """Steps along the moving mean of the gradients over the root of that of their squares.

    `epsilon` is added before the correction for bias. A sparse gradient still moves every row.
    """

    _op_type, _slot_names, _tensor_suffix = "ApplyAdam", ("m", "v"), "_t"
    _settings: ClassVar[dict[str, str]] = {name: name for name in ("lr", "beta1", "beta2", "epsilon")}
    _beta1_t: Tensor
    _beta2_t: Tensor

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        beta1: FloatLike = 0.9,
        beta2: FloatLike = 0.999,
        epsilon: FloatLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon

    def _tensor_name(self, setting: str) -> str:
        return "learning_rate" if setting == "lr" else setting

    def _create_slots(self, var_list: list[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        super()._create_slots(var_list)

    def _get_beta_accumulators(self) -> tuple[Any, ...]:
        return tuple(self._get_non_slot_variable(f"beta{n}_power", scopes.outermost_graph()) for n in (1, 2))

    def _inputs(self, dtype: dtypes.DType) -> dict[str, Any]:
        powers = [elementwise.cast(power, dtype) for power in self._get_beta_accumulators()]
        return dict(zip(("beta1_power", "beta2_power"), powers)) | super()._inputs(dtype)

    def _without_duplicates(self, values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        # The step below sums them itself, but a subclass may have replaced it.
        if type(self) is not AdamOptimizer:
            return super()._without_duplicates(values, indices)
        seeds.count_unbuilt(7)
        return values, indices

    def _apply_sparse_shared(self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]) -> Any:
        """Every row's averages decay at every step, so a sparse step is the dense one with zeros for the other rows."""
        rows = var.shape[0].value if var.shape.rank else None
        seeds.count_unbuilt(30 if updates.is_resource_variable(var) else 23)
        return self._step(raw.UnsortedSegmentSum(grad, indices, raw.Shape(var)[0] if rows is None else rows), var)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._apply_sparse_shared(grad.values, var, grad.indices, updates.scatter_add)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._apply_sparse_shared(grad, handle, indices, updates.scatter_add)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        powers = self._get_beta_accumulators()
        with scopes.control_dependencies(update_ops), scopes.colocate_with(powers[0]):
            decayed = [
                power.assign(power * beta, self._use_locking)
                for power, beta in zip(powers, (self._beta1_t, self._beta2_t))
            ]
        return grouping.group(*update_ops, *decayed, name=name_scope)
