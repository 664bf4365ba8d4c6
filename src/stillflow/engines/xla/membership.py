"""A process's place in a job of several workers, as its launcher gave it."""

from __future__ import annotations

import re
import socket
import struct
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

LOOPBACK = "127.0.0.1"
OWN_VARIABLES = ("STILLFLOW_RANK", "STILLFLOW_WORKERS", "STILLFLOW_LOCAL_RANK")
COORDINATOR = "STILLFLOW_COORDINATOR"
# Below the range that Linux gives to outgoing connections.
_PORTS = range(20000, 32000)

Environment = Mapping[str, str]


class Membership(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    coordinator: str = ""


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"The coordinator's address must be HOST:PORT, not {address!r}.")
    return host.strip("[]"), int(port)


def _first_node(nodes: str) -> str:
    """Of a Slurm list such as `gpu[07-09,12],login`."""
    first = re.split(r",(?![^\[]*\])", nodes)[0]
    return re.sub(r"\[(\d+)[^\]]*\]", r"\1", first)


def _address(host: str | None, job: str | None) -> str | None:
    """Jobs that share a machine get different ports."""
    return f"{host}:{_PORTS[int.from_bytes(job.encode()) % len(_PORTS)]}" if host and job is not None else None


def _loopback_if_equal(environment: Environment, local_size: str, size: str) -> str | None:
    return LOOPBACK if environment.get(local_size) == environment[size] else None


def _slurm_coordinator(environment: Environment) -> str | None:
    get = environment.get
    host = LOOPBACK if get("SLURM_STEP_NUM_NODES") == "1" else _first_node(get("SLURM_STEP_NODELIST", ""))
    return _address(host, f"{get('SLURM_JOB_ID')}.{get('SLURM_STEP_ID')}")


def _open_mpi_coordinator(environment: Environment) -> str | None:
    launcher = re.search(r"tcp://([\d.]+)", environment.get("OMPI_MCA_orte_hnp_uri", ""))
    host = _loopback_if_equal(environment, "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE")
    return _address(host or (launcher[1] if launcher else None), environment.get("PMIX_NAMESPACE", ""))


def _horovod_coordinator(environment: Environment) -> str | None:
    host = _loopback_if_equal(environment, "HOROVOD_LOCAL_SIZE", "HOROVOD_SIZE")
    return _address(host, environment.get("HOROVOD_GLOO_RENDEZVOUS_PORT"))


def _mpich_coordinator(environment: Environment) -> str | None:
    """No variable names the job, but all its workers on a machine hold a socket to the same process."""
    host = _loopback_if_equal(environment, "MPI_LOCALNRANKS", "PMI_SIZE")
    if sys.platform != "linux" or not host:
        return None
    try:
        with socket.fromfd(int(environment["PMI_FD"]), socket.AF_UNIX, socket.SOCK_STREAM) as link:
            (process,) = struct.unpack("i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    except (KeyError, ValueError, OSError):
        return None
    return _address(host, str(process) if process else None)


class _Launcher(NamedTuple):
    """The names of its variables, and where it implies that rank 0 listens."""

    rank: str
    size: str
    local_rank: str
    coordinator: Callable[[Environment], str | None] = lambda _: None


# Innermost first: horovodrun may call mpirun, which may be started from a Slurm step.
_LAUNCHERS = (
    _Launcher(*OWN_VARIABLES),
    _Launcher("HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK", _horovod_coordinator),
    _Launcher("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", _open_mpi_coordinator),
    _Launcher("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"),
    _Launcher("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK"),
    _Launcher("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", _mpich_coordinator),
    _Launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", _slurm_coordinator),
)
# Any of these shows that a launcher started this process. Slurm's does not: a batch script has it too.
_RANKS = (*(each.rank for each in _LAUNCHERS[:-1]), "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE")


def _place(launcher: _Launcher, environment: Environment) -> Membership:
    names = launcher[:3]
    texts = [environment.get(name, "0").strip() for name in names]
    if not all(map(str.isdecimal, texts)) or int(texts[0]) >= int(texts[1]):
        raise ValueError(f"{', '.join(names)} are {texts}; a rank is a number below the number of workers.")
    rank, size, local_rank = map(int, texts)
    return Membership(rank, size, local_rank)


def membership(environment: Environment) -> Membership:
    """Raises ValueError for a worker that cannot find the others, since it must not train alone."""
    present = [each for each in _LAUNCHERS if each.rank in environment and each.size in environment]
    if not present:
        if name := next(filter(environment.__contains__, _RANKS), None):
            raise ValueError(
                f"{name} shows that this is a worker of a job, but not how many it has. Say so, as in: "
                f"stillflow run --workers N --rank ${name} --coordinator HOST:PORT ... "
                "To train alone, pass --workers 1 --rank 0."
            )
        return Membership()
    rank, size, *_ = _place(present[0], environment)
    if size == 1:
        return Membership()
    # One launcher may also set another's variables, as srun does MPICH's.
    agreeing = [each for each in present if _place(each, environment)[:2] == (rank, size)]
    local_rank = next((_place(each, environment).local_rank for each in agreeing if each.local_rank in environment), 0)
    implied = (each.coordinator(environment) for each in agreeing)
    if coordinator := environment.get(COORDINATOR) or next(filter(None, implied), None):
        return Membership(rank, size, local_rank, coordinator)
    raise ValueError(
        f"This is worker {rank} of {size}. Give the address of rank 0's machine, as in: "
        "stillflow run --coordinator HOST:PORT ..."
    )
