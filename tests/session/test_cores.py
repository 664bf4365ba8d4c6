"""Counting cores under affinity, container quotas and a session's config."""

import os

import pytest

import stillflow as tf
from stillflow.core import cores

V1 = "cgroup cgroup rw,cpu,cpuacct", "3:cpuset:/other\n2:cpu,cpuacct:/pod/job\n0::/"
V2 = "cgroup2 cgroup2 rw", "0::/pod/job"
PERIOD = {"cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    "version, root, files, expected",
    [
        (V2, "/", {"pod/job/cpu.max": "250000 100000\n"}, 3),
        (V2, "/", {"pod/job/cpu.max": "max 100000\n", "pod/cpu.max": "200000 100000\n"}, 2),
        (V2, "/pod/job", {"cpu.max": "5000 100000\n"}, 1),
        (V2, "/pod", {"job/cpu.max": "400000 100000\n", "cpu.max": "900000 100000\n"}, 4),
        (V2, "/", {"cpu.max": "max 100000\n"}, None),
        (V2, "/", {"cpu.max": "1 0"}, None),
        (V1, "/pod/job", {"cpu.cfs_quota_us": "200000\n", **PERIOD}, 2),
        (V1, "/", {"cpu.cfs_quota_us": "-1\n", **PERIOD}, None),
        (V1, "/", {}, None),
    ],
)
def test_quotas(tmp_path, version, root, files, expected):
    mount = tmp_path / "control groups"
    for name, text in files.items():
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(text)
    (tmp_path / "cgroup").write_text(version[1])
    escaped = mount.as_posix().replace(" ", "\\040")
    (tmp_path / "mountinfo").write_text(f"1 0 0:1 / / rw - ext4 disk rw\n2 1 0:2 {root} {escaped} rw - {version[0]}\n")
    assert cores._quota(str(tmp_path)) == expected


def test_a_system_without_control_groups(tmp_path):
    assert cores._quota(str(tmp_path)) is None


@pytest.mark.parametrize("quota, asked, expected", [(None, 0, 8), (3, 0, 3), (20, -1, 8), (3, 2, 2), (3, 16, 3)])
def test_the_smallest_limit_wins(monkeypatch, quota, asked, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(8)), raising=False)
    monkeypatch.setattr(cores, "_quota", lambda process: quota)
    assert cores.thread_count(tf.ConfigProto(intra_op_parallelism_threads=asked)) == expected
    assert cores.thread_count(None) == cores.usable_cores()
