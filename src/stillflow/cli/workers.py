"""`stillflow run --workers N`: starts the workers of a job on this machine, or makes this process one of them."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import subprocess
import sys
import time

from stillflow.engines.xla import hardware, membership

_SECONDS_BETWEEN_LOOKS = 0.1
# For the others to report what they saw, and then to obey SIGTERM.
_SECONDS_OF_GRACE = 5


def _free_address() -> str:
    with socket.create_server((membership.LOOPBACK, 0)) as server:
        return f"{membership.LOOPBACK}:{server.getsockname()[1]}"


def _share_cores(process: int, rank: int, count: int) -> None:
    """Each worker's threads keep to cores of their own, if there are enough."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) >= count:
        os.sched_setaffinity(process, cores[rank * len(cores) // count : (rank + 1) * len(cores) // count])


def _wait(workers: list[subprocess.Popen[bytes]], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end and any(worker.poll() is None for worker in workers):
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _supervise(workers: list[subprocess.Popen[bytes]]) -> int | str:
    while not any(statuses := [worker.poll() for worker in workers]):
        if None not in statuses:
            return 0
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    # A worker that was killed makes the others fail, so it is the cause.
    status, rank = min((status, rank) for rank, status in enumerate(statuses) if status)
    _wait(workers, _SECONDS_OF_GRACE)
    fate = f"exited with status {status}" if status > 0 else f"was ended by a signal ({signal.strsignal(-status)})"
    return f"stillflow run: worker {rank} {fate}, so the job was stopped. Launch it again to resume from a checkpoint."


def _launch(count: int, coordinator: str) -> int | str:
    workers: list[subprocess.Popen[bytes]] = []
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        for rank in range(count):
            place = dict(zip(membership.OWN_VARIABLES, map(str, (rank, count, rank))))
            environment = {**os.environ, **place, membership.COORDINATOR: coordinator}
            command = [sys.executable, "-m", "stillflow", "run", f"--rank={rank}", *sys.argv[2:]]
            workers.append(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL if rank else None))
            _share_cores(workers[-1].pid, rank, count)
        return _supervise(workers)
    except KeyboardInterrupt:
        _wait(workers, _SECONDS_OF_GRACE)
        return 128 + signal.SIGINT
    finally:
        for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
            for worker in workers:
                stop(worker)
            _wait(workers, _SECONDS_OF_GRACE)


def start(options: argparse.Namespace) -> int | str | None:
    """The job's exit status; or None if this process is a worker, and should go on to run the program."""
    try:
        if options.coordinator:
            membership.host_and_port(options.coordinator)
            os.environ[membership.COORDINATOR] = options.coordinator
        if options.workers is not None and options.workers < 1:
            raise ValueError("--workers must be 1 or more.")
        if options.rank is None and options.local_rank is not None:
            raise ValueError("--local-rank needs --rank.")
        if options.rank is not None:
            if options.workers is None or not 0 <= options.rank < options.workers:
                raise ValueError("--rank needs --workers, the number of workers in the job, and must be below it.")
            for name, value in zip(membership.OWN_VARIABLES, (options.rank, options.workers, options.local_rank)):
                os.environ.update({} if value is None else {name: str(value)})
        if (options.workers or 1) > 1:
            hardware.require_collectives()
        if options.rank is not None or options.workers is None:
            membership.membership(os.environ)
            return None
    except (ValueError, NotImplementedError, ImportError) as error:
        return f"stillflow run: {error}"
    return _launch(options.workers, options.coordinator or _free_address())
