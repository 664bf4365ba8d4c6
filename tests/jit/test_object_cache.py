"""A process that dies while it stores a kernel leaves nothing that lasts."""

import os
import subprocess
import sys

from stillflow.jit import object_cache

KILLED_WHILE_WRITING = """
import os
from stillflow.jit import object_cache
object_cache._seal = lambda key, code: os._exit(9)
object_cache.store("key", b"code")
"""


def test_a_killed_store_leaves_no_stray_file(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLFLOW_CACHE", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING]).returncode == 9
    assert object_cache.load("key") is None
    object_cache.store("key", b"code")
    assert object_cache.load("key") == b"code" and os.listdir(tmp_path / "kernels") == ["key"]


def test_half_an_entry_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLFLOW_CACHE", str(tmp_path))
    object_cache.store("key", bytes(100))
    os.truncate(tmp_path / "kernels" / "key", 80)
    assert object_cache.load("key") is None
