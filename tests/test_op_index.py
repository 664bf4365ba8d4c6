"""The index leads from an op type to its family, and to no other."""

import subprocess
import sys
from pathlib import Path


def python(*arguments):
    """In a new process, since this one has loaded ops already."""
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_index_is_up_to_date():
    python(str(Path(__file__).parents[1] / "tools/write_op_index.py"), "--check")


def test_a_lookup_loads_only_what_it_needs():
    program = """
from stillflow.core.registry import DEFINITIONS, lookup
print(lookup("NoSuchOp"), len(DEFINITIONS), lookup("TensorArrayReadV3").type, "Conv2D" in DEFINITIONS)
"""
    assert python("-c", program).split() == ["None", "0", "TensorArrayReadV3", "False"]
