"""Descriptions of a cluster, and device strings for it. They are kept in the graph; every run is local."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.core.devices import DeviceSpec
from stillflow.core.kinds import Message
from stillflow.formats import protos

_STATE_OPS = (
    "Variable", "VariableV2", "VarHandleOp", "MutableHashTable", "MutableHashTableV2", "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2", "MutableDenseHashTable", "MutableDenseHashTableV2",
)  # fmt: skip


class ClusterSpec:
    """Each job's tasks, as addresses by index."""

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif protos.is_message(cluster, "ClusterDef"):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        if not isinstance(cluster, dict) or not all(isinstance(each, list | tuple | dict) for each in cluster.values()):
            raise TypeError(
                "A cluster is a ClusterDef, or a dictionary from job names to lists or dictionaries of tasks."
            )
        self._jobs: dict[str, dict[int, str]] = {
            name: dict(tasks if isinstance(tasks, dict) else enumerate(tasks)) for name, tasks in cluster.items()
        }

    def _job(self, name: str) -> dict[int, str]:
        if name not in self._jobs:
            raise ValueError(f"No such job in cluster: {name!r}; it has {self.jobs}.")
        return self._jobs[name]

    @property
    def jobs(self) -> list[str]:
        """The names of the jobs."""
        return list(self._jobs)

    def num_tasks(self, job_name: str) -> int:
        """How many tasks a job has."""
        return len(self._job(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        """The numbers of a job's tasks, in order."""
        return sorted(self._job(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """The "host:port" of one task."""
        if task_index not in self._job(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}.")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """A job's addresses by task number, with None for a number that is not used."""
        tasks = self._job(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """A job is a list, unless its indices have gaps."""
        return {
            name: self.job_tasks(name) if tasks and max(tasks) < len(tasks) else dict(sorted(tasks.items()))
            for name, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Message:
        """The cluster as a ClusterDef."""
        return protos.ClusterDef(job=[{"name": name, "tasks": tasks} for name, tasks in sorted(self._jobs.items())])

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return self._jobs == (other._jobs if isinstance(other, ClusterSpec) else other)

    def __str__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Sequence[str] | None = None,
    ps_strategy: Callable[[Any], int] | None = None,
) -> Callable[[Any], str] | None:
    """A function for `tf.device` that deals variables to the parameter servers, or None if there are none."""
    server = DeviceSpec.from_string(ps_device or "")
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(server.job or "", ()))
    if not ps_tasks:
        return None
    if ps_strategy is not None and not callable(ps_strategy):
        raise TypeError("ps_strategy must be callable.")
    turns = itertools.cycle(range(ps_tasks))

    def choose(op: Any) -> str:
        if op.device and not merge_devices:
            return op.device
        own, base = DeviceSpec.from_string(op.device), DeviceSpec.from_string(worker_device or "")
        op_type = op.op if protos.is_message(op, "NodeDef") else op.type
        if ps_device and op_type in (_STATE_OPS if ps_ops is None else ps_ops):
            base = server
            if server.job and own.job in (None, server.job):
                base = server.replace(task=ps_strategy(op) if ps_strategy else next(turns))
        return base.make_merged_spec(own).to_string()

    return choose
