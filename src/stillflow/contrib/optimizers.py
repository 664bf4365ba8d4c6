"""The optimizers of `tf.contrib.opt`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.array import gathering
from stillflow.api.flow import grouping
from stillflow.api.train.moving_averages import ExponentialMovingAverage
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.train.optimizers import AdamOptimizer, MomentumOptimizer
from stillflow.api.variables import listing, updates
from stillflow.core import scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.dtypes import DType
from stillflow.core.kinds import FloatLike, IntLike, Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.saving.saver import Saver
    from stillflow.api.variables.variable import Variable


def _corrected_rate(inputs: dict[str, Tensor]) -> Tensor:
    return inputs["lr"] * raw.Sqrt(1 - inputs["beta2_power"]) / (1 - inputs["beta1_power"])


class NadamOptimizer(AdamOptimizer):
    """Adam with Nesterov momentum."""

    def _inputs(self, dtype: DType) -> dict[str, Any]:
        return {**super()._inputs(dtype), "use_nesterov": True}

    def _apply_sparse_shared(self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]) -> Any:
        """All averages decay, but only the given rows of the variable move."""
        inputs = self._inputs(var.dtype.base_dtype)

        def averaged_rows(name: str, beta: Tensor, rows: Tensor) -> Tensor:
            slot = self.get_slot(var, name)
            with scopes.control_dependencies([slot.assign(slot * beta)]):
                return raw.GatherV2(scatter_add(slot, indices, rows * (1 - beta)), indices, 0)

        beta1 = inputs["beta1"]
        ahead = grad * (1 - beta1) + beta1 * averaged_rows("m", beta1, grad)
        size = raw.Sqrt(averaged_rows("v", inputs["beta2"], grad * grad)) + inputs["epsilon"]
        return scatter_add(var, indices, -_corrected_rate(inputs) * ahead / size)


class LazyAdamOptimizer(AdamOptimizer):
    """Adam whose sparse step leaves the other rows, and their averages, as they are."""

    def _apply_sparse_shared(self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]) -> Any:
        inputs, stores = self._inputs(var.dtype.base_dtype), []

        def averaged_rows(name: str, beta: Tensor, rows: Tensor) -> Tensor:
            slot = self.get_slot(var, name)
            rows = beta * gathering.gather(slot, indices) + (1 - beta) * rows
            stores.append(updates.scatter_update(slot, indices, rows))
            return rows

        m, v = averaged_rows("m", inputs["beta1"], grad), averaged_rows("v", inputs["beta2"], grad * grad)
        change = -_corrected_rate(inputs) * m / (raw.Sqrt(v) + inputs["epsilon"])
        return grouping.group(scatter_add(var, indices, change), *stores)


class AdaMaxOptimizer(AdamOptimizer):
    """Adam with a decaying maximum of the gradients in place of their root mean square."""

    _op_type = "ApplyAdaMax"

    def __init__(
        self,
        learning_rate: FloatLike = 0.001,
        beta1: FloatLike = 0.9,
        beta2: FloatLike = 0.999,
        epsilon: FloatLike = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _get_beta_accumulators(self) -> tuple[Any, ...]:
        return super()._get_beta_accumulators()[:1]

    def _create_slots(self, var_list: list[Any]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", min(var_list, key=lambda var: var.name))
        super(AdamOptimizer, self)._create_slots(var_list)

    def _apply_sparse_shared(self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]) -> Any:
        inputs, slots = self._inputs(var.dtype.base_dtype), [self.get_slot(var, name) for name in self._slot_names]
        m, v = (gathering.gather(slot, indices) for slot in slots)
        m, v = inputs["beta1"] * m + (1 - inputs["beta1"]) * grad, raw.Maximum(inputs["beta2"] * v, raw.Abs(grad))
        change = -inputs["lr"] / (1 - inputs["beta1_power"]) * m / (v + inputs["epsilon"])
        stores = [updates.scatter_update(slot, indices, rows) for slot, rows in zip(slots, (m, v))]
        return grouping.group(scatter_add(var, indices, change), *stores)


class DecoupledWeightDecayExtension(Optimizer):
    """Listed before an optimizer among a class's bases, it shrinks each variable before that optimizer's step."""

    def __init__(self, weight_decay: FloatLike, *args: Any, **kwargs: Any) -> None:
        self._weight_decay = weight_decay
        self._decay_var_list: set[Any] = set()
        super().__init__(*args, **kwargs)

    def minimize(
        self,
        loss: Tensor | Callable[[], Tensor],
        global_step: Variable | None = None,
        var_list: Nest = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor | None = None,
        decay_var_list: Sequence[Variable] | None = None,
    ) -> Operation:
        """`Optimizer.minimize` in which only `decay_var_list` decays, or every variable if that is not given."""
        options = gate_gradients, aggregation_method, colocate_gradients_with_ops, grad_loss
        return self.apply_gradients(self.compute_gradients(loss, var_list, *options), global_step, name, decay_var_list)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
        decay_var_list: Sequence[Variable] | None = None,
    ) -> Operation:
        """`Optimizer.apply_gradients` in which only `decay_var_list` decays, or every variable if that is not given."""
        self._decay_var_list = set(decay_var_list or ())
        return super().apply_gradients(grads_and_vars, global_step=global_step, name=name)

    def _prepare(self) -> None:
        self._weight_decay_tensor = convert_to_tensor(self._call_if_callable(self._weight_decay), name="weight_decay")
        super()._prepare()

    def _after_decay(self, var: Any, indices: Tensor | None = None) -> Any:
        if self._decay_var_list and var not in self._decay_var_list:
            return scopes.control_dependencies([])
        rate = self._weight_decay_tensor if callable(self._weight_decay) else self._weight_decay
        if indices is None:
            return scopes.control_dependencies([var.assign_sub(rate * var, self._use_locking)])
        return scopes.control_dependencies([updates.scatter_sub(var, indices, rate * gathering.gather(var, indices))])

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        with self._after_decay(var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        with self._after_decay(handle):
            return super()._resource_apply_dense(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        with self._after_decay(var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        with self._after_decay(handle, indices):
            return super()._resource_apply_sparse(grad, handle, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """A subclass of an optimizer that takes `weight_decay` first, and shrinks the variables by it at each step."""
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):
    """Momentum that also takes `weight_decay * variable` away at each step, whatever the learning rate."""

    def __init__(
        self,
        weight_decay: FloatLike,
        learning_rate: FloatLike,
        momentum: FloatLike,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):
    """Adam that also takes `weight_decay * variable` away at each step, whatever the learning rate."""

    def __init__(
        self,
        weight_decay: FloatLike,
        learning_rate: FloatLike = 0.001,
        beta1: FloatLike = 0.9,
        beta2: FloatLike = 0.999,
        epsilon: FloatLike = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MovingAverageOptimizer(Optimizer):
    """Wraps an optimizer, and keeps moving averages of the variables that it trains."""

    def __init__(
        self,
        opt: Optimizer,
        average_decay: FloatLike = 0.9999,
        num_updates: IntLike | None = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(False, "MovingAverage")
        self._optimizer, self._sequential_update = opt, sequential_update
        self._ema = ExponentialMovingAverage(average_decay, num_updates)
        self._partners: dict[Any, Any] = {}

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        pairs = list(grads_and_vars)
        step = self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)
        trained = [var for grad, var in pairs if grad is not None]
        with scopes.control_dependencies([step] if self._sequential_update else []):
            averaging = self._ema.apply(trained)
        for var in trained:
            self._partners |= {var: self._ema.average(var), self._ema.average(var): var}
        return grouping.group(step, averaging, name="train_with_avg")

    def swapping_saver(self, var_list: Nest = None, name: str = "swapping_saver", **kwargs: Any) -> Saver:
        """A Saver that stores each average under its variable's name, and the other way round."""
        from stillflow.api.saving import saveables, saver

        if not self._partners:
            raise RuntimeError("Call minimize or apply_gradients before swapping_saver.")
        var_list = listing.global_variables() if var_list is None else var_list
        named = var_list if isinstance(var_list, dict) else saveables.op_list_to_dict(var_list, False)
        listed = {var for value in named.values() for var in saveables.parts_of(value) or [value]}

        def partner(var: Any) -> Any:
            if (other := self._partners.get(var, var)) not in listed:
                raise ValueError(f"var_list has {var.name}, so it must also have {other.name}.")
            return other

        swapped = {
            key: [partner(each) for each in parts] if (parts := saveables.parts_of(value)) else partner(value)
            for key, value in named.items()
        }
        return saver.Saver(swapped, name=name, **kwargs)
