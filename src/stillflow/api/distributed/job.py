"""The job that this process belongs to, and the ops that reach its other workers."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.arrays.primitives import Array, Arrays
from stillflow.core import dtypes, errors
from stillflow.core.operation import Operation
from stillflow.core.registry import op
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.engines.xla import hardware
from stillflow.engines.xla.membership import Membership, membership
from stillflow.ops import raw
from stillflow.ops.context import Context
from stillflow.ops.shape_rules import same_shape

if TYPE_CHECKING:
    from stillflow.engines.xla.collectives import Job

_place: Membership | None = None
# None for a lone worker, which needs no JAX.
_job: Job | None = None


def init(comm: Any = None) -> None:
    global _place, _job
    if comm is not None:
        raise NotImplementedError("hvd.init() takes no communicator or list of ranks: all workers take part.")
    if _place is None:
        place = membership(os.environ)
        if place.size > 1:
            hardware.require_collectives()
            from stillflow.engines.xla.collectives import Job

            _job = Job(place)
        _place = place


def is_initialized() -> bool:
    return _place is not None


def _own_place() -> Membership:
    if _place is None:
        raise ValueError("Horovod has not been initialized; call hvd.init() first.")
    return _place


def rank() -> int:
    return _own_place().rank


def size() -> int:
    return _own_place().size


def local_rank() -> int:
    return _own_place().local_rank


def _machines() -> list[int]:
    job = others()
    return job.machines if job else [0]


def local_size() -> int:
    return _machines().count(_machines()[rank()])


def _peers_across_machines() -> list[int]:
    """The ranks that have the same place on their machines as this one."""
    machines = _machines()
    places = [machines[:each].count(machine) for each, machine in enumerate(machines)]
    return [each for each, place in enumerate(places) if place == places[rank()]]


def cross_rank() -> int:
    """This worker's place among those with its local rank."""
    return _peers_across_machines().index(rank())


def cross_size() -> int:
    """How many machines have a worker with this one's local rank."""
    return len(_peers_across_machines())


def is_homogeneous() -> bool:
    """Whether all machines have equally many workers."""
    return len(set(map(_machines().count, _machines()))) == 1


def check_root(root_rank: int) -> None:
    if not 0 <= root_rank < size():
        raise errors.invalid(f"root_rank is {root_rank}, but the ranks are 0 to {size() - 1}.")


def others() -> Job | None:
    _own_place()
    return _job


_SIGNATURE = "tensor: T -> output: T"
_COLLECTIVE: dict[str, Any] = {"host": True, "stateful": True, "collective": True}
_PLAIN_TYPES = (*dtypes.NUMBERS, dtypes.bool)


@op("HorovodAllreduce", "tensor: T -> sum: T", shape=same_shape, types=dtypes.NUMBERS, **_COLLECTIVE)
def _allreduce(xp: Arrays, tensor: Array, *, ctx: Context) -> Array:
    job = others()
    return job.allreduce(ctx.op.name, tensor) if job else tensor


@_allreduce.gradient
def _allreduce_gradient(op: Operation, grad: Tensor) -> Tensor:
    return raw.HorovodAllreduce(grad)


def _any_rows(op: Operation) -> Shape:
    shape = op.inputs[0].extents
    if shape == ():
        raise ValueError("hvd.allgather joins tensors along their first axis, so it cannot take a scalar.")
    return shape and (None, *shape[1:])


@op("HorovodAllgather", _SIGNATURE, shape=_any_rows, types=_PLAIN_TYPES, **_COLLECTIVE)
def _allgather(xp: Arrays, tensor: Array, *, ctx: Context) -> Array:
    if not tensor.ndim:
        raise errors.invalid("A scalar cannot be gathered: it has no first axis.")
    job = others()
    return job.allgather(ctx.op.name, tensor) if job else tensor


@_allgather.gradient
def _allgather_gradient(op: Operation, grad: Tensor) -> Tensor:
    counts = raw.HorovodAllgather(raw.Shape(op.inputs[0])[:1])
    return raw.SplitV(raw.HorovodAllreduce(grad), counts, np.int32(0), num_split=size())[rank()]


@op("HorovodBroadcast", _SIGNATURE, shape=same_shape, types=_PLAIN_TYPES, **_COLLECTIVE)
def _broadcast(xp: Arrays, tensor: Array, *, ctx: Context, root_rank: int) -> Array:
    check_root(root_rank)
    job = others()
    return job.broadcast(ctx.op.name, tensor, root_rank) if job else tensor


@_broadcast.gradient
def _broadcast_gradient(op: Operation, grad: Tensor) -> Tensor:
    return raw.HorovodAllreduce(grad) * int(rank() == op.attrs["root_rank"])


@op("HorovodJoin", "-> output: int32", shape=lambda op: (), differentiable=False, **_COLLECTIVE)
def _join(xp: Arrays) -> Array:
    job = others()
    return np.array(job.join() if job else 0, np.int32)
