"""What `import horovod.tensorflow.keras` gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from stillflow.api.distributed import horovod
from stillflow.api.distributed import keras_callbacks as callbacks
from stillflow.api.distributed.horovod import Average, Compression
from stillflow.api.keras import backend as K
from stillflow.api.public import tf

__all__ = [*horovod.__all__, "callbacks", "load_model"]


def __getattr__(name: str) -> Any:
    return getattr(horovod, name)


def _distributed(kind: type, combined: Any) -> Any:
    class Distributed(kind):
        def get_gradients(self, loss: Any, params: Any) -> list[Any]:
            return combined(super().get_gradients(loss, params))

        def _compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
            grads, variables = zip(*super()._compute_gradients(*args, **kwargs))
            return list(zip(combined(list(grads)), variables))

    # A saved model then loads without Horovod too.
    Distributed.__name__ = kind.__name__
    return Distributed


def DistributedOptimizer(
    optimizer: Any,
    name: str | None = None,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Any = Compression.none,
    sparse_as_dense: bool = False,
    gradient_predivide_factor: float = 1.0,
    op: str = Average,
    backward_passes_per_step: int = 1,
) -> Any:
    """A new Keras optimizer like `optimizer`, which averages the gradients over all workers."""
    if not hasattr(optimizer, "get_updates"):
        raise ValueError(
            f"This wraps a Keras optimizer; for {optimizer!r}, use horovod.tensorflow.DistributedOptimizer."
        )
    settings = compression, sparse_as_dense, backward_passes_per_step, op, gradient_predivide_factor
    combined = horovod.gradient_combiner(name or f"Distributed{type(optimizer).__name__}", *settings)
    return _distributed(type(optimizer), combined).from_config(optimizer.get_config())


def allreduce(value: npt.ArrayLike, name: str | None = None, average: bool | None = None, **options: Any) -> np.ndarray:
    """The mean of a value over all workers, or with `average=False` its sum."""
    return K.get_value(horovod.allreduce(tf.constant(value), average, name=name, **options))


def allgather(value: npt.ArrayLike, name: str | None = None) -> np.ndarray:
    """All workers' arrays, joined along the first axis."""
    return K.get_value(horovod.allgather(tf.constant(value), name))


def broadcast(value: npt.ArrayLike, root_rank: int, name: str | None = None) -> np.ndarray:
    """The root's value."""
    return K.get_value(horovod.broadcast(tf.constant(value), root_rank, name))


def broadcast_global_variables(root_rank: int) -> None:
    """Gives all variables in Keras's session the root's values."""
    K.get_session().run(horovod.broadcast_global_variables(root_rank))


def load_model(
    filepath: str,
    custom_optimizers: Sequence[type] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    compression: Any = Compression.none,
) -> Any:
    """A saved model whose optimizer, with its state, is made distributed."""
    from stillflow.api.keras.optimizers.lookup import BUILT_IN

    combined = horovod.gradient_combiner("Distributed", compression, False, 1, Average, 1.0)
    kinds = BUILT_IN | {each.__name__: each for each in custom_optimizers or ()}
    wrapped = {name: _distributed(kind, combined) for name, kind in kinds.items()}
    return tf.keras.models.load_model(filepath, wrapped | dict(custom_objects or {}))
