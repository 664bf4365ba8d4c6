"""Horovod's questions about how it was built. Programs ask them before `hvd.init()` too, so none starts JAX."""

from __future__ import annotations

from stillflow.engines.xla import hardware


def cuda_built() -> bool:
    """Whether JAX's plugin for NVIDIA's GPUs is installed."""
    return hardware.has_plugin("cuda")


def rocm_built() -> bool:
    """Whether JAX's plugin for AMD's GPUs is installed."""
    return hardware.has_plugin("rocm")


def nccl_built() -> bool:
    """Whether collectives can run between GPUs."""
    return cuda_built() or rocm_built()


def gloo_built() -> bool:
    """True: Gloo carries the collectives between CPUs, whichever launcher started the job."""
    return True


def mpi_built() -> bool:
    """False: no collective goes through this library."""
    return False


def mpi_threads_supported() -> bool:
    """True: a program is free to use mpi4py, since Stillflow makes no MPI call that could clash with it."""
    return True


gloo_enabled = gloo_built
mpi_enabled = ccl_built = ddl_built = mlsl_built = mpi_built
