"""A process's place in a job of several workers, as `stillflow run`, Slurm or Open MPI gave it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

LOOPBACK = "127.0.0.1"
# For each launcher, the variables with the rank, the number of workers, and the rank on this machine.
# mpirun comes before Slurm, since it may be started from a Slurm step.
OWN_VARIABLES = ("STILLFLOW_RANK", "STILLFLOW_WORKERS", "STILLFLOW_LOCAL_RANK")
_OPEN_MPI = ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK")
_SLURM = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
COORDINATOR = "STILLFLOW_COORDINATOR"
# Below the range that Linux gives to outgoing connections.
_PORTS = range(20000, 32000)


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


def _implied_coordinator(names: tuple[str, ...], environment: Mapping[str, str]) -> str:
    get, host, job = environment.get, "", ""
    if names == _SLURM:
        host = LOOPBACK if get("SLURM_STEP_NUM_NODES") == "1" else _first_node(get("SLURM_STEP_NODELIST", ""))
        job = f"{get('SLURM_JOB_ID')}.{get('SLURM_STEP_ID')}"
    elif names == _OPEN_MPI:
        launcher = re.search(r"tcp://([\d.]+)", get("OMPI_MCA_orte_hnp_uri", ""))
        host = LOOPBACK if get("OMPI_COMM_WORLD_LOCAL_SIZE") == get(names[1]) else launcher[1] if launcher else ""
        job = get("PMIX_NAMESPACE", "")
    if not host:
        raise ValueError("Give the address of rank 0's machine, as in: stillflow run --coordinator HOST:PORT ...")
    return f"{host}:{_PORTS[int.from_bytes(job.encode()) % len(_PORTS)]}"


def membership(environment: Mapping[str, str]) -> Membership:
    for names in (OWN_VARIABLES, _OPEN_MPI, _SLURM):
        if names[0] in environment and names[1] in environment:
            texts = [environment.get(name, "0").strip() for name in names]
            if not all(map(str.isdecimal, texts)) or int(texts[0]) >= int(texts[1]):
                raise ValueError(f"{', '.join(names)} are {texts}; a rank is a number below the number of workers.")
            rank, size, local_rank = map(int, texts)
            if size == 1:
                break
            return Membership(
                rank, size, local_rank, environment.get(COORDINATOR) or _implied_coordinator(names, environment)
            )
    return Membership()
