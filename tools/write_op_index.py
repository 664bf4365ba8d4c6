"""Writes src/stillflow/ops/index.txt: the family that defines each op type. With --check, says what is out of date."""

import argparse
import difflib
import importlib
import pkgutil
import sys
import traceback
from pathlib import Path

from stillflow import ops
from stillflow.core import registry
from stillflow.ops import families

COMMAND = "python tools/write_op_index.py"


class Definitions(dict):
    """Notes the module whose import defines each op. The kernel's module will not do: families share kernels."""

    def __init__(self):
        self.modules = {}

    def __setitem__(self, op_type, definition):
        super().__setitem__(op_type, definition)
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        self.modules[op_type] = next(frame for frame in frames if frame.f_code.co_name == "<module>").f_globals[
            "__name__"
        ]


def index_lines():
    assert not registry.DEFINITIONS, "The index can be made only in a process that has loaded no ops."
    definitions = registry.DEFINITIONS = Definitions()
    for module in pkgutil.walk_packages(ops.__path__, "stillflow.ops."):
        importlib.import_module(module.name)
    rows = [
        f"{op_type} {module.removeprefix('stillflow.ops.')}\n"
        for op_type, module in sorted(definitions.modules.items())
    ]
    return [f"# Each op type and its family. `{COMMAND}` writes this file.\n", *rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the index is out of date")
    arguments, target, lines = parser.parse_args(), Path(families.INDEX), index_lines()
    if not arguments.check:
        target.write_text("".join(lines))
    elif changes := "".join(difflib.unified_diff(target.read_text().splitlines(True), lines, "index", "ops", n=0)):
        sys.exit(f"{target} is out of date. Run `{COMMAND}`.\n{changes}")


if __name__ == "__main__":
    main()
