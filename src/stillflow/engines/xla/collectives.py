"""Sums and gathers across the workers of a job, on `jax.distributed`: Gloo between CPUs, NCCL between GPUs."""

from __future__ import annotations

import atexit
import contextlib
import ipaddress
import os
import socket
import sys
import threading
import zlib
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from stillflow.arrays.primitives import Array
from stillflow.core import dtypes, errors
from stillflow.engines import selection
from stillflow.engines.xla import hardware, jax_internals
from stillflow.engines.xla.membership import Membership, host_and_port

_SECONDS_OF_SILENCE = 20
# Rank 0 may evaluate and export long after the others have finished.
_SECONDS_TO_WAIT_AT_EXIT = 7 * 24 * 3600
# Announced in place of a call's checksum.
_LEAVING, _JOINED = -1, -2
_RELAUNCH = "Launch the job again to resume from its last checkpoint."


def _address_towards(host: str, port: int) -> str:
    """This machine's address on the way to the coordinator. Connecting a datagram socket sends nothing."""
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return probe.getsockname()[0]


def _connect(place: Membership) -> None:
    if jax_internals.has_started():
        raise RuntimeError("Call hvd.init() before anything that looks for GPUs, runs a session or uses JAX.")
    host, port = host_and_port(place.coordinator)
    own_address = _address_towards(host, port)
    on_loopback = ipaddress.ip_address(own_address).is_loopback
    if on_loopback:
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    # gRPC would otherwise reach the coordinator through any web proxy that is set.
    os.environ.setdefault("no_grpc_proxy", host)
    has_own_gpu = len(os.environ.get("CUDA_VISIBLE_DEVICES", ",").split(",")) == 1
    with jax_internals.without_preemption_service():
        jax.distributed.initialize(
            place.coordinator,
            place.size,
            place.rank,
            local_device_ids=[0 if has_own_gpu else place.local_rank],
            cluster_detection_method="deactivate",
            heartbeat_timeout_seconds=_SECONDS_OF_SILENCE,
            shutdown_timeout_seconds=_SECONDS_TO_WAIT_AT_EXIT,
            coordinator_bind_address=place.coordinator,
        )
    jax_internals.make_gloo_listen_on(own_address)
    hardware.local_devices()


class _Team:
    """One device of each worker."""

    def __init__(self, platform: str, place: Membership) -> None:
        devices = [jax.local_devices(rank, platform)[0] for rank in range(place.size)]
        self._own, self._size = devices[place.rank], place.size
        mesh, each, everywhere = Mesh(np.array(devices), ("workers",)), PartitionSpec("workers"), PartitionSpec()
        self._sharding = NamedSharding(mesh, each)
        self._programs = {
            name: jax.jit(jax.shard_map(body, mesh=mesh, in_specs=each, out_specs=everywhere, check_vma=False))
            for name, body in {
                "sum": lambda x: jax.lax.psum(x, "workers"),
                "gather": lambda x: jax.lax.all_gather(x, "workers"),
            }.items()
        }

    def run(self, name: str, vector: Array) -> Array:
        with jax.enable_x64(True):
            parts = [jax.device_put(vector, self._own)]
            whole = jax.make_array_from_single_device_arrays((self._size * len(vector),), self._sharding, parts)
            result = self._programs[name](whole).addressable_data(0).block_until_ready()
        return result if isinstance(vector, jax.Array) else np.array(result)


def _bytes_of(value: Array) -> np.ndarray:
    return np.array(value, order="C").reshape(-1).view(np.uint8)


class _Announcement(NamedTuple):
    """What a worker tells the others before each collective."""

    code: int
    number: int = 0
    # Of an allreduce, as a DataType's number, so that a worker that has joined can add zeros to it.
    summed_type: int = 0


class Job:
    """Every worker makes the same calls in the same order. Each call first checks that, so a slip cannot hang."""

    def __init__(self, place: Membership) -> None:
        _connect(place)
        self._place, self._lock = place, threading.RLock()
        self._hosts = _Team("cpu", place)
        self._devices = _Team("gpu", place) if selection.usable_gpus() else self._hosts
        self._ending: str | None = None
        self._is_broken = False
        # One number for each rank, the same for those on one machine.
        self.machines = self._announce("hvd.init", zlib.crc32(socket.gethostname().encode()))
        atexit.register(self._leave, os.getpid())

    def _run(self, team: _Team, name: str, vector: Array) -> Array:
        try:
            return team.run(name, vector)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            self._is_broken = True
            self._ending = f"Another worker has died or cannot be reached. {_RELAUNCH} The cause: {error}"
            # Not AbortedError, after which a monitored session would try again for ever.
            raise errors.UnknownError.of(self._ending) from None

    def _exchange(self, call: str, own: _Announcement) -> list[_Announcement]:
        """Each worker's announcement, once all that have not joined are at the same call."""
        if self._ending:
            raise errors.UnknownError.of(self._ending)
        heard = [_Announcement(*row) for row in self._run(self._hosts, "gather", np.array(own, np.int64)).tolist()]
        codes = [each.code for each in heard]
        if _LEAVING in codes:
            self._ending = f"Worker {codes.index(_LEAVING)} has exited, while this one waits for it in {call}."
            raise errors.UnknownError.of(self._ending)
        if len(set(codes) - {_JOINED}) > 1:
            other = next(rank for rank, code in enumerate(codes) if code not in (own.code, _JOINED))
            raise errors.FailedPreconditionError.of(
                f"Worker {self._place.rank} is at {call}, but worker {other} is not. All workers must run the "
                "same collectives, in the same order, on tensors of the same type and shape."
            )
        if _JOINED in codes and any(each.code != _JOINED and not each.summed_type for each in heard):
            raise errors.FailedPreconditionError.of(
                f"Worker {codes.index(_JOINED)} waits in hvd.join(), where it takes part in allreduces only, but "
                "another is at an allgather or a broadcast. For sparse gradients, pass sparse_as_dense=True."
            )
        return heard

    def _announce(self, call: str, number: int = 0, summed_type: int = 0) -> list[int]:
        """Each worker's `number`."""
        heard = self._exchange(call, _Announcement(zlib.crc32(call.encode()), number, summed_type))
        return [each.number for each in heard]

    def _sum(self, value: Array) -> Array:
        with jax.enable_x64(True):
            return self._run(self._devices, "sum", value.reshape(-1)).reshape(value.shape) if value.size else value

    def allreduce(self, name: str, value: Array) -> Array:
        with self._lock:
            summed_type = dtypes.as_dtype(value.dtype).as_datatype_enum
            self._announce(f"the allreduce {name} of {value.dtype}{list(value.shape)}", value.size, summed_type)
            return self._sum(value)

    def join(self) -> int:
        """Adds zeros to the others' allreduces until all have joined. Gives the last to do so, the highest if tied."""
        with self._lock:
            waited = 0
            while True:
                heard = self._exchange("hvd.join", _Announcement(_JOINED, waited))
                busy = next((each for each in heard if each.code != _JOINED), None)
                if busy is None:
                    return max(rank for rank, each in enumerate(heard) if each.number == 0)
                self._sum(np.zeros(busy.number, dtypes.as_dtype(busy.summed_type).numpy))
                waited += 1

    def allgather(self, name: str, value: Array) -> Array:
        with self._lock:
            counts = self._announce(f"the allgather {name} of rows of {value.dtype}{list(value.shape[1:])}", len(value))
            # Rounded up, so that ever-changing numbers of rows need few programs.
            rows = np.zeros((1 << max(counts).bit_length(), *value.shape[1:]), value.dtype)
            rows[: len(value)] = value
            gathered = self._run(self._devices, "gather", _bytes_of(rows)) if rows.size else rows
        parts = gathered.view(value.dtype).reshape(len(counts), *rows.shape)
        return np.concatenate([part[:count] for part, count in zip(parts, counts)])

    def broadcast(self, name: str, value: Array, root: int) -> Array:
        with self._lock:
            self._announce(f"the broadcast {name} of {value.dtype}{list(value.shape)} from rank {root}")
            if not value.size:
                return value
            # A sum of bytes, all zero but the root's, keeps every bit of every type.
            summed = self._run(self._devices, "sum", _bytes_of(value) * np.uint8(self._place.rank == root))
        return summed.view(value.dtype).reshape(value.shape)

    def _leave(self, process: int) -> None:
        if process != os.getpid():
            return
        if self._is_broken or (hasattr(sys, "last_value") and not self._ending):
            # JAX's own exit would wait for workers that will never come.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1)
        if not self._ending:
            with contextlib.suppress(errors.UnknownError):
                self._run(self._hosts, "gather", np.array(_Announcement(_LEAVING), np.int64))
