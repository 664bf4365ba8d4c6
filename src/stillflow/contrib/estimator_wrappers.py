"""The wrappers of `tf.contrib.estimator` around optimizers, model functions and exports."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.api.train.optimizer import Optimizer
from stillflow.core.operation import Operation

if TYPE_CHECKING:
    from stillflow.api.estimator.estimator import Estimator, ModelFn, Path
    from stillflow.api.variables.variable import Variable


class TowerOptimizer(Optimizer):
    """Leaves everything to the optimizer that it wraps, since a process has one tower."""

    def __init__(self, optimizer_or_optimizer_fn: Optimizer | Callable[[], Optimizer]) -> None:
        given = optimizer_or_optimizer_fn
        self._optimizer = given() if callable(given) else given
        super().__init__(False, self._optimizer.get_name())

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Variable | None = None, name: str | None = None
    ) -> Operation:
        return self._optimizer.apply_gradients(grads_and_vars, global_step, name)

    def get_slot(self, var: Variable, name: str) -> Any:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Any]:
        return self._optimizer.variables()


class CrossShardOptimizer(TowerOptimizer):
    """The mean or the sum of the gradients of one shard, which are those of `opt`."""

    def __init__(
        self,
        opt: Optimizer,
        reduction: str = "weighted_mean",
        name: str = "CrossShardOptimizer",
        group_assignment: None = None,
    ) -> None:
        if group_assignment:
            raise NotImplementedError("Stillflow leaves out TPUs, so there are no shards to put into groups.")
        super().__init__(opt)


class _ClippingOptimizer(TowerOptimizer):
    def __init__(self, optimizer: Optimizer, clip_norm: float) -> None:
        super().__init__(optimizer)
        self._clip_norm = clip_norm

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Operation:
        gradients, variables = zip(*grads_and_vars)
        clipped, _ = tf.clip_by_global_norm(gradients, self._clip_norm)
        return super().apply_gradients(list(zip(clipped, variables)), global_step, name)


def clip_gradients_by_norm(optimizer: Optimizer, clip_norm: float) -> Optimizer:
    """An optimizer that first scales the gradients down to a joint norm of at most `clip_norm`."""
    return _ClippingOptimizer(optimizer, clip_norm)


def replicate_model_fn(
    model_fn: ModelFn, loss_reduction: str = "weighted_sum_by_nonzero_weights", devices: Sequence[str] | None = None
) -> ModelFn:
    """The model function itself, as one tower that takes the whole batch."""
    if len(devices or ()) > 1:
        raise NotImplementedError("A process trains on one device; use `stillflow run --workers N` for several.")
    return model_fn


def export_saved_model_for_mode(
    estimator: Estimator,
    export_dir_base: Path,
    input_receiver_fn: Callable[[], Any],
    assets_extra: Mapping[str, str] | None = None,
    as_text: bool = False,
    checkpoint_path: str | None = None,
    mode: str = "infer",
) -> bytes:
    """`Estimator.export_saved_model` for any one mode."""
    return estimator.export_saved_model(
        export_dir_base, input_receiver_fn, assets_extra, as_text, checkpoint_path, mode
    )
