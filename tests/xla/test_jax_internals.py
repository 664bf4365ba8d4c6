"""Stillflow's uses of JAX's private modules."""

import ast
import functools
import importlib
import re
from pathlib import Path

import pytest

import stillflow

PACKAGE = Path(stillflow.__file__).parent
INTERNALS = PACKAGE / "engines" / "xla" / "jax_internals.py"


def private_names():
    """Each dotted name that the file reaches through what it imports from JAX."""
    nodes = list(ast.walk(ast.parse(INTERNALS.read_text(encoding="utf-8"))))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("jax")]
    modules = {alias.name: f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    paths = [ast.unparse(node).split(".") for node in nodes if isinstance(node, ast.Attribute)]
    return sorted((modules[first], ".".join(rest)) for first, *rest in paths if first in modules)


@pytest.mark.parametrize(("module", "name"), private_names())
def test_jax_still_has_the_private_name(module, name):
    jax = pytest.importorskip("jax")
    try:
        functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError):
        pytest.fail(f"JAX {jax.__version__} has moved {module}.{name}. Follow it in {INTERNALS.name}.", pytrace=False)


def test_only_one_file_uses_private_modules():
    private = re.compile(r"\bjax(\.\w+)*(\.| import )_[a-zA-Z]|(from|import) jaxlib")
    assert [path for path in PACKAGE.rglob("*.py") if private.search(path.read_text(encoding="utf-8"))] == [INTERNALS]
