"""Loss scaling, which keeps small gradients from vanishing in half precision."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self

from stillflow.api.flow import conditionals, grouping
from stillflow.api.math import reductions
from stillflow.api.tracking.trackable import Trackable
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.variable import Variable
from stillflow.core import dtypes, nest, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class LossScale(Trackable):
    """Gives the present factor when called."""

    def __call__(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def update(self, grads: Iterable[Tensor | IndexedSlices | None]) -> tuple[Any, Any]:
        """An op that adapts the factor to the unscaled gradients, and whether these should be applied."""
        raise NotImplementedError(f"{type(self).__name__} must define update.")

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        raise NotImplementedError(f"{type(self).__name__} must define get_config.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Undoes `get_config`."""
        return cls(**config)


class FixedLossScale(LossScale):
    """A constant factor."""

    def __init__(self, loss_scale_value: float) -> None:
        if not isinstance(loss_scale_value, int | float) or loss_scale_value < 1:
            raise ValueError(f"The loss scale must be a number of at least 1, not {loss_scale_value!r}.")
        self._value = float(loss_scale_value)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._value)

    def update(self, grads: Iterable[Tensor | IndexedSlices | None]) -> tuple[Operation, bool]:
        return raw.NoOp(), True

    def get_config(self) -> dict[str, Any]:
        return {"loss_scale_value": self._value}

    def __repr__(self) -> str:
        return f"FixedLossScale({self._value})"


class DynamicLossScale(LossScale):
    """Grows after `increment_period` finite steps in a row, and shrinks at a step that is not, which is skipped."""

    def __init__(
        self, initial_loss_scale: float = 2**15, increment_period: int = 2000, multiplier: float = 2.0
    ) -> None:
        self.initial_loss_scale, self.multiplier = float(initial_loss_scale), float(multiplier)
        self.increment_period = int(increment_period)
        self._state = {
            name: Variable(first, False, name=name, dtype=dtype, use_resource=True)
            for name, first, dtype in (
                ("current_loss_scale", self.initial_loss_scale, dtypes.float32),
                ("good_steps", 0, dtypes.int64),
            )
        }

    def _checkpoint_children(self) -> dict[str, Any]:
        return dict(self._state)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._state["current_loss_scale"])

    def update(self, grads: Iterable[Tensor | IndexedSlices | None]) -> tuple[Operation, Tensor]:
        values = [each.values if isinstance(each, IndexedSlices) else each for each in nest.flatten(grads)]
        is_finite = reductions.reduce_all(
            [reductions.reduce_all(raw.IsFinite(each)) for each in values if each is not None]
        )
        scale, good_steps = self._state.values()
        with scopes.control_dependencies([is_finite]):
            now, steps = scale.read_value(), good_steps + 1
        is_due, larger = steps >= self.increment_period, now * self.multiplier
        grown = raw.Select(is_due & raw.IsFinite(larger), larger, now)
        changes = (
            scale.assign(raw.Select(is_finite, grown, raw.Maximum(now / self.multiplier, 1))),
            good_steps.assign(raw.Select(is_finite & ~is_due, steps, raw.ZerosLike(steps))),
        )
        return grouping.group(*changes), is_finite

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("initial_loss_scale", "increment_period", "multiplier")}

    def __repr__(self) -> str:
        return f"DynamicLossScale({', '.join(f'{name}={value}' for name, value in self.get_config().items())})"


def get(identifier: LossScale | float | str | None) -> Any:
    """The loss scale that a number or "dynamic" stands for."""
    if identifier is None or isinstance(identifier, LossScale):
        return identifier
    if isinstance(identifier, int | float):
        return FixedLossScale(identifier)
    if identifier != "dynamic":
        raise ValueError(f"A loss scale is a number, 'dynamic' or a LossScale, not {identifier!r}.")
    return DynamicLossScale()


class MixedPrecisionLossScaleOptimizer(Optimizer):
    """Has another optimizer differentiate the scaled loss, and scales the gradients back."""

    def __init__(self, opt: Optimizer, loss_scale: LossScale | float | str) -> None:
        if not isinstance(opt, Optimizer) or loss_scale is None:
            raise ValueError(f"Give a tf.train.Optimizer and a loss scale, not {opt!r} and {loss_scale!r}.")
        super().__init__(opt._use_locking, opt.get_name())
        self._optimizer, self._loss_scale = opt, get(loss_scale)

    def _checkpoint_children(self) -> dict[str, Any]:
        return {"base_optimizer": self._optimizer, "loss_scale": self._loss_scale}

    def compute_gradients(
        self,
        loss: Tensor | Callable[[], Tensor],
        var_list: Nest = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> list[tuple[Any, Any]]:
        scale = self._loss_scale()
        options = var_list, gate_gradients, aggregation_method, colocate_gradients_with_ops, grad_loss
        pairs = self._optimizer.compute_gradients(self._call_if_callable(loss) * scale, *options)

        def unscaled(grad: Any) -> Any:
            if isinstance(grad, IndexedSlices):
                return IndexedSlices(grad.values / scale, grad.indices, grad.dense_shape)
            return None if grad is None else grad / scale

        return [(unscaled(grad), var) for grad, var in pairs]

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        pairs, name = list(grads_and_vars), name or self.get_name()
        if not isinstance(self._loss_scale, DynamicLossScale):
            return self._optimizer.apply_gradients(pairs, global_step, name)
        update, is_finite = self._loss_scale.update([grad for grad, _ in pairs])
        step = conditionals.cond(
            is_finite, lambda: self._optimizer.apply_gradients(pairs, global_step, f"{name}-wrapped"), raw.NoOp
        )
        return grouping.group(step, update, name=name)


def enable_mixed_precision_graph_rewrite(opt: Optimizer, loss_scale: LossScale | float | str = "dynamic") -> Optimizer:
    """Gives the optimizer with loss scaling. Ops keep their types, as TensorFlow's do on a CPU."""
    if isinstance(opt, MixedPrecisionLossScaleOptimizer):
        raise ValueError("This optimizer scales its loss already.")
    return MixedPrecisionLossScaleOptimizer(opt, loss_scale)


def disable_mixed_precision_graph_rewrite() -> None:
    """Does nothing, since no op's type is ever changed."""
