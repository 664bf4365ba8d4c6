"""How many cores the process may use, and how many threads a session may."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any


class _Thread(threading.local):
    # Whether it is one of several that already share the cores, so that it should run its kernels by itself.
    works_alone = False


this_thread = _Thread()


def usable_cores() -> int:
    """The cores that the process may run on, or fewer if its container's CPU quota pays for fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _quota("/proc/self") or allowed)


def thread_count(config: Any = None) -> int:
    """`usable_cores()`, capped by the `intra_op_parallelism_threads` of a `ConfigProto`."""
    asked = config.intra_op_parallelism_threads if config is not None else 0
    return min(usable_cores(), asked) if asked > 0 else usable_cores()


@cache
def _quota(process: str) -> int | None:
    """The tightest quota in cores, rounded up. It is read once, since results may depend on the number of threads."""
    quotas = []
    for folder in _control_groups(process):
        fields = (_text(f"{folder}/cpu.max") or _text(f"{folder}/cpu.cfs_quota_us")).split()
        # Without a quota, version 2 says "max" and version 1 says -1.
        if fields and fields[0].isdecimal():
            period = fields[1] if len(fields) > 1 else _text(f"{folder}/cpu.cfs_period_us").strip()
            if period.isdecimal() and int(period):
                quotas.append(max(-(-int(fields[0]) // int(period)), 1))
    return min(quotas, default=None)


def _control_groups(process: str) -> Iterator[str]:
    """The folders of the process's CPU control groups and of their visible ancestors, whose quotas bind it too."""
    groups = {}
    for line in _text(f"{process}/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = path
    for line in _text(f"{process}/mountinfo").splitlines():
        mount, _, system = (part.split() for part in line.partition(" - "))
        if len(mount) < 5 or not system or system[0] not in groups:
            continue
        if system[0] == "cgroup2" or "cpu" in system[-1].split(","):
            root, folder = (each.replace("\\040", " ").replace("\\134", "\\") for each in mount[3:5])
            # A container's mount often starts at its own group.
            path, root = groups[system[0]] + "/", root.rstrip("/") + "/"
            yield folder
            for name in filter(None, path[len(root) :].split("/")) if path.startswith(root) else ():
                folder += "/" + name
                yield folder


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
