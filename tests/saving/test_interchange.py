"""Files that TensorFlow wrote (tools/interchange.py --fixtures) restore, run and train on here."""

import runpy
import tarfile
from pathlib import Path

import pytest

import stillflow as tf

HERE = Path(__file__).parent
INTERCHANGE = runpy.run_path(str(HERE.parent.parent / "tools" / "interchange.py"))


@pytest.mark.parametrize(
    ("version", "style"),
    [("1.15.5", "ref"), ("1.15.5", "resource"), ("2.21.0", "ref"), ("2.21.0", "resource"), ("2.21.0", "functional")],
)
def test_files_written_by_tensorflow(tmp_path, version, style):
    with tarfile.open(HERE / "fixtures" / f"tensorflow-{version}.tar.xz") as archive:
        archive.extraction_filter = lambda member, path: member
        archive.extractall(tmp_path)
    INTERCHANGE["check"](tf, str(tmp_path / style), style)


@pytest.mark.parametrize("style", ["ref", "resource"])
def test_files_written_here(tmp_path, style):
    INTERCHANGE["write"](tf, str(tmp_path), style)
    INTERCHANGE["check"](tf, str(tmp_path), style)
