"""What `import horovod.tensorflow` gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from stillflow.api.array import packing, shaping
from stillflow.api.distributed.build import (
    ccl_built,
    cuda_built,
    ddl_built,
    gloo_built,
    gloo_enabled,
    mlsl_built,
    mpi_built,
    mpi_enabled,
    mpi_threads_supported,
    nccl_built,
    rocm_built,
)
from stillflow.api.distributed.job import (
    cross_rank,
    cross_size,
    init,
    is_homogeneous,
    is_initialized,
    local_rank,
    local_size,
    rank,
    size,
)
from stillflow.api.distributed.objects import allgather_object, broadcast_object, broadcast_object_fn
from stillflow.api.flow import grouping
from stillflow.api.math import elementwise
from stillflow.api.train.hook_protocol import SessionRunHook
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables import listing, updates
from stillflow.core import dtypes, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

__all__ = ["cross_rank", "cross_size", "init", "is_homogeneous", "is_initialized", "local_rank", "local_size", "rank"]
__all__ += ["ccl_built", "cuda_built", "ddl_built", "gloo_built", "gloo_enabled", "mlsl_built", "mpi_built"]
__all__ += ["mpi_enabled", "mpi_threads_supported", "nccl_built", "rocm_built"]
__all__ += ["allgather_object", "broadcast_object", "broadcast_object_fn", "join", "size"]
__all__ += ["Average", "BroadcastGlobalVariablesHook", "Compression", "DistributedOptimizer", "Sum", "allgather"]
__all__ += ["allreduce", "broadcast", "broadcast_global_variables", "broadcast_variables", "shutdown"]

Average, Sum = "Average", "Sum"


def shutdown() -> None:
    """A worker leaves its job when its process ends, so there is nothing to do earlier."""


class _Narrowing:
    def __init__(self, dtype: dtypes.DType | None) -> None:
        self._dtype = dtype

    def compress(self, tensor: Tensor) -> tuple[Tensor, dtypes.DType]:
        narrow = self._dtype if tensor.dtype.is_floating else None
        return tensor if narrow is None else elementwise.cast(tensor, narrow), tensor.dtype.base_dtype

    def decompress(self, tensor: Tensor, dtype: dtypes.DType) -> Tensor:
        return elementwise.cast(tensor, dtype)


class Compression:
    none, fp16 = _Narrowing(None), _Narrowing(dtypes.float16)


def _scaled(tensor: Tensor, factor: float) -> Tensor:
    if factor != 1 and tensor.dtype.is_integer:
        return elementwise.cast(elementwise.cast(tensor, dtypes.float64) * factor, tensor.dtype)
    return tensor if factor == 1 else tensor * factor


def allreduce(
    tensor: Any,
    average: bool | None = None,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Any = Compression.none,
    op: str | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    name: str | None = None,
) -> Any:
    """The mean over all workers, or the sum. Sparse rows are gathered rather than added."""
    if op not in (None, Average, Sum) or (op is not None and average is not None):
        raise ValueError("Give either average=, or op= as hvd.Average or hvd.Sum.")
    is_mean = op != Sum if average is None else average
    if isinstance(tensor, IndexedSlices):
        values = _scaled(allgather(tensor.values), prescale_factor * postscale_factor)
        return IndexedSlices(values / size() if is_mean else values, allgather(tensor.indices), tensor.dense_shape)
    narrowed, context = compression.compress(_scaled(convert_to_tensor(tensor), prescale_factor))
    total = _scaled(compression.decompress(raw.HorovodAllreduce(narrowed, name=name), context), postscale_factor)
    return (total // size() if total.dtype.is_integer else total / size()) if is_mean else total


def allgather(tensor: Any, name: str | None = None) -> Tensor:
    return raw.HorovodAllgather(tensor, name=name)


def broadcast(tensor: Any, root_rank: int, name: str | None = None) -> Tensor:
    return raw.HorovodBroadcast(tensor, root_rank=root_rank, name=name)


def join() -> Tensor:
    """Run by a worker that is out of data: it adds zeros to the others' allreduces, and gives the last rank to join."""
    return raw.HorovodJoin()


def broadcast_variables(variables: Iterable[Any], root_rank: int) -> Operation:
    return grouping.group(*(updates.assign(each, broadcast(each, root_rank)) for each in variables))


def broadcast_global_variables(root_rank: int) -> Operation:
    return broadcast_variables(listing.global_variables(), root_rank)


class BroadcastGlobalVariablesHook(SessionRunHook):
    """Starts every worker from the root's variables, whether it initialized or restored them."""

    def __init__(self, root_rank: int, device: str = "") -> None:
        self.root_rank, self.device = root_rank, device
        self.bcast_op: Operation | None = None

    def begin(self) -> None:
        if self.bcast_op is None or self.bcast_op.graph is not get_default_graph():
            with get_default_graph().device(self.device):
                self.bcast_op = broadcast_global_variables(self.root_rank)

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self.bcast_op)


def _reduced_together(tensors: list[Tensor], **options: Any) -> list[Tensor]:
    """One collective for all, so that a step is one compiled segment before it and one after."""
    flat = [shaping.reshape(each, [-1]) for each in tensors]
    sizes = packing.stack([shaping.size(each) for each in tensors])
    pieces = raw.SplitV(allreduce(packing.concat(flat, 0), **options), sizes, 0, num_split=len(tensors))
    return [shaping.reshape(piece, shaping.shape(each)) for piece, each in zip(pieces, tensors)]


def gradient_combiner(
    name: str, compression: Any, sparse_as_dense: bool, backward_passes_per_step: int, op: str, predivide: float
) -> Callable[[list[Any]], list[Any]]:
    """A function from this worker's gradients to those of all workers together."""
    if backward_passes_per_step != 1:
        raise NotImplementedError("backward_passes_per_step must be 1; add the gradients up in a variable instead.")
    if predivide != 1 and (op != Average or not predivide > 0):
        raise ValueError("gradient_predivide_factor must be above 0, and goes with op=hvd.Average only.")
    options = {"compression": compression, "op": op, "prescale_factor": 1 / predivide, "postscale_factor": predivide}

    def combined(own: list[Any]) -> list[Any]:
        if size() == 1:
            return own
        grads, dense = list(own), dict[dtypes.DType, dict[int, Tensor]]()
        with scopes.name_scope(f"{name}_Allreduce"):
            for place, grad in enumerate(grads):
                if isinstance(grad, IndexedSlices) and not sparse_as_dense:
                    grads[place] = allreduce(grad, **options)
                elif grad is not None:
                    dense.setdefault(grad.dtype.base_dtype, {})[place] = convert_to_tensor(grad)
            for group in dense.values():
                for place, grad in zip(group, _reduced_together(list(group.values()), **options)):
                    grads[place] = grad
        return grads

    return combined


class DistributedOptimizer(Optimizer):
    """Averages the gradients over all workers, and leaves the rest to `optimizer`."""

    def __new__(
        cls, optimizer: Any = None, name: str | None = None, use_locking: bool = False, *args: Any, **kwargs: Any
    ) -> Any:
        if hasattr(optimizer, "get_updates"):
            from stillflow.api.distributed import keras

            return keras.DistributedOptimizer(optimizer, name, *args, **kwargs)
        return super().__new__(cls)

    def __init__(
        self,
        optimizer: Optimizer,
        name: str | None = None,
        use_locking: bool = False,
        device_dense: str = "",
        device_sparse: str = "",
        compression: Any = Compression.none,
        sparse_as_dense: bool = False,
        backward_passes_per_step: int = 1,
        op: str = Average,
        gradient_predivide_factor: float = 1.0,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ValueError(f"DistributedOptimizer wraps a tf.train.Optimizer, not {optimizer!r}.")
        super().__init__(use_locking, name or f"Distributed{type(optimizer).__name__}")
        self._optimizer = optimizer
        self._combined = gradient_combiner(
            self._name, compression, sparse_as_dense, backward_passes_per_step, op, gradient_predivide_factor
        )

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        pairs = self._optimizer.compute_gradients(*args, **kwargs)
        grads = self._combined([grad for grad, _ in pairs])
        return [(grad, variable) for grad, (_, variable) in zip(grads, pairs)]

    def apply_gradients(self, *args: Any, **kwargs: Any) -> Operation:
        return self._optimizer.apply_gradients(*args, **kwargs)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Any]:
        return self._optimizer.variables()
