"""The stubs show editors the names that load lazily."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STUBS = ROOT / "src/stillflow-stubs"


def test_the_stubs_are_up_to_date():
    result = subprocess.run([sys.executable, ROOT / "tools/write_stubs.py", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_stub_parses():
    assert all(ast.parse(stub.read_text("utf-8"), stub).body for stub in STUBS.rglob("*.pyi"))


def exported(stub):
    for node in ast.parse(stub.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            yield from (each.name for each in node.names if each.asname == each.name)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            yield (node.targets[0] if isinstance(node, ast.Assign) else node.target).id


@pytest.mark.parametrize("path", ["nn", "train", "keras/layers", "contrib/slim", "saved_model/builder", "explore"])
def test_a_stub_has_the_names_of_its_module(path):
    module = importlib.import_module("stillflow." + path.replace("/", "."))
    stub = STUBS / f"{path}.pyi" if (STUBS / f"{path}.pyi").exists() else STUBS / path / "__init__.pyi"
    names = set(exported(stub)) - {"__getattr__"}
    assert names >= set(module.__all__)
    assert all(hasattr(module, name) for name in names)
