"""A worker's place, from the variables that each launcher sets."""

import socket
import sys

import pytest

from stillflow.engines.xla.membership import Membership, membership

SLURM = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "1", "SLURM_JOB_ID": "77"}
NODES = {"SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NODELIST": "r[2,3]gpu[07-09,12],other"}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
HOROVOD = {"HOROVOD_RANK": "1", "HOROVOD_SIZE": "2", "HOROVOD_LOCAL_RANK": "1", "HOROVOD_GLOO_RENDEZVOUS_PORT": "4100"}
MPICH = {"PMI_RANK": "1", "PMI_SIZE": "2", "MPI_LOCALRANKID": "1"}
MVAPICH = {"MV2_COMM_WORLD_RANK": "1", "MV2_COMM_WORLD_SIZE": "2", "MV2_COMM_WORLD_LOCAL_RANK": "1"}


def place_and_host(environment):
    place = membership(environment)
    return *place[:3], place.coordinator.partition(":")[0]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (SLURM | NODES, (5, 8, 1, "r2gpu07")),
        (SLURM | {"SLURM_STEP_NUM_NODES": "1"}, (5, 8, 1, "127.0.0.1")),
        (SLURM | NODES | {"PMI_RANK": "5", "PMI_SIZE": "8"}, (5, 8, 1, "r2gpu07")),
        (SLURM | NODES | {"PMIX_RANK": "5"}, (5, 8, 1, "r2gpu07")),
        (SLURM | OPEN_MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, (1, 2, 1, "127.0.0.1")),
        (SLURM | HOROVOD | {"HOROVOD_LOCAL_SIZE": "2"}, (1, 2, 1, "127.0.0.1")),
    ],
)
def test_a_launcher_implies_the_coordinator(environment, expected):
    assert place_and_host(environment) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="asks Linux who holds a socket")
def test_mpich_on_one_machine_implies_the_coordinator():
    one, other = socket.socketpair()
    with one, other:
        environment = MPICH | {"MPI_LOCALNRANKS": "2", "PMI_FD": str(one.fileno())}
        assert place_and_host(environment) == (1, 2, 1, "127.0.0.1")


def test_two_jobs_on_one_machine_get_different_ports():
    jobs = [HOROVOD | {"HOROVOD_LOCAL_SIZE": "2", "HOROVOD_GLOO_RENDEZVOUS_PORT": port} for port in ("4100", "4101")]
    assert membership(jobs[0]).coordinator != membership(jobs[1]).coordinator


@pytest.mark.parametrize("environment", [OPEN_MPI, HOROVOD, MPICH, MVAPICH, SLURM | NODES | MPICH])
def test_a_worker_stops_unless_it_knows_the_coordinator(environment):
    with pytest.raises(ValueError, match=r"worker 1 of 2.*--coordinator"):
        membership(environment)
    assert membership(environment | {"STILLFLOW_COORDINATOR": "node0:7000"}) == (1, 2, 1, "node0:7000")


@pytest.mark.parametrize("name", ["PMIX_RANK", "PMI_ID", "PMI_RANK", "PALS_RANKID", "HOROVOD_RANK"])
def test_a_worker_stops_unless_it_knows_the_size(name):
    with pytest.raises(ValueError, match=f"{name}.*--workers"):
        membership({name: "0"})
    assert membership({name: "0", "STILLFLOW_RANK": "0", "STILLFLOW_WORKERS": "1"}) == Membership()


@pytest.mark.parametrize(
    "environment", [{}, {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, {"PMI_RANK": "0", "PMI_SIZE": "1"}]
)
def test_a_plain_process_a_batch_script_and_a_job_of_one_are_alone(environment):
    assert membership(environment) == Membership()
